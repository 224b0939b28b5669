"""The path from pairs to a finished fit, which all three estimators follow."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError, check_choice, listing
from waxglm.fitting.covariance import covariance, dyadic_parts, node_totals
from waxglm.fitting.design import Design
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.fit import Fit, Scores, choose_cov_type, coefficients
from waxglm.fitting.from_frame import FramePairs, observe_frame
from waxglm.fitting.from_network import NetworkPairs, SummarisedPairs, observe_network
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import LINKS
from waxglm.fitting.observed import Observed, Truncation, Window
from waxglm.network.columns import column_unit, find_column
from waxglm.network.network import Network

# The most that a summary may err by: in standard errors, in log-likelihood per link, and in the
# share of the scores' variance that the per-node sums miss.
_SCORE_TOLERANCE = 1e-5
_LLF_TOLERANCE = 1e-9
_VARIANCE_TOLERANCE = 1e-7
_MOST_PASSES = 8


def observe(
    data: Network | pd.DataFrame, formula: str, truncate: Truncation, **columns: Hashable
) -> Observed:
    """Return the pairs that an estimator will see; there must be a link among them."""
    window = Window.of(truncate)
    observed: Observed
    if isinstance(data, pd.DataFrame):
        observed = observe_frame(data, formula, window, **columns)
    elif not isinstance(data, Network):
        raise DataError(
            f"The data must be a Network or a DataFrame of pairs, not a {type(data).__name__}. "
            "See Network, Network.from_networkx, Network.from_matrix and read_network. "
            "mle and loglinear also take link lengths, with region=."
        )
    elif any(name is not None for name in columns.values()):
        raise DataError(f"{', '.join(columns)} name the columns of a frame; a Network needs none.")
    else:
        observed = observe_network(data, formula, window)
    about = observed.about
    if not about.n_links:
        raise EstimationError(
            f"There are no links among the {about.n_pairs:,} pairs, so there is nothing to fit. "
            "Check that the links were loaded, and that their nodes have positions."
        )
    if not len(observed.lengths()):
        raise EstimationError(
            f"There are no links within truncate={truncate}; all {about.n_links:,} lie outside. "
            f"Widen the range, which is in terms of {about.label}."
        )
    return observed


def observe_waxman(data: Network | pd.DataFrame, truncate: Truncation) -> Observed:
    """Return the pairs for an estimator that takes no formula."""
    if isinstance(data, pd.DataFrame):
        distance = find_column(data.columns, "distance")
        if distance is None or "edge" not in data.columns:
            raise DataError(
                "A frame of pairs needs the columns 'edge' (0 or 1) and 'distance', but this has "
                f"{listing(data.columns)}. Rename them."
            )
        data = data.rename(columns={distance: "distance"})
        observed = observe(data, "edge ~ distance", truncate)
        assert isinstance(observed, FramePairs)
        unit = observed.about.unit or column_unit(distance)
        return replace(observed, about=replace(observed.about, unit=unit))
    return observe(data, "edge ~ distance", truncate)


def run(
    estimator: str,
    observed: Observed,
    solve: Callable[[Likelihood], Estimate],
    *,
    cov_type: str | None,
    link: str = "log",
    nonpositive: bool = False,
    cuts: Iterable[float] = (),
) -> Fit:
    """Fit `observed` with `solve`, through a summary of the distances wherever that is as good.

    `nonpositive` says that `solve` keeps every coefficient at most 0, and `cuts` lists the
    distances at which its scores jump.
    """
    check_choice("link", link, LINKS)
    cov_type = choose_cov_type(cov_type, observed)
    if isinstance(observed, NetworkPairs):
        observed = observed.quickest(cuts)
    observed, design, row_by_row = _design(observed)
    for passes in range(1, _MOST_PASSES + 2):
        likelihood = Likelihood(observed, design, LINKS[link])
        estimate = solve(likelihood)
        llf = likelihood.value(estimate.theta)
        if not isinstance(observed, SummarisedPairs):
            break
        rough = _rough_bins(observed, likelihood, estimate, llf)
        if not rough.any():
            break
        finer = observed.summary.finer_cuts(rough)
        observed = observed.cut(finer) if passes < _MOST_PASSES else observed.exact.exactly()

    sandwich = likelihood.basis, estimate.bread, estimate.meat
    model_cov = cov = covariance(*sandwich, None)
    if np.isnan(cov).any() and not estimate.at_boundary:
        raise EstimationError(
            "The data barely constrain the terms, so they have no standard errors. They are "
            "close to collinear, or close to separating the links. Use fewer terms, or more data."
        )
    shifts = None
    if cov_type == "dyadic":
        sums = node_totals(observed, lambda b: estimate.score(b, likelihood.predictors(b)))
        dyadic, shifts = dyadic_parts(likelihood.basis, estimate.bread, *sums)
        cov = covariance(*sandwich, dyadic)
    about = observed.about
    pairs, links = about.n_pairs - likelihood.n_pairs, about.n_links - likelihood.n_links
    truncated = f"{pairs:,} of {about.n_pairs:,} pairs by truncation ({links:,} of them linked)"
    return Fit(
        estimator=estimator,
        observed=observed,
        design=design,
        row_by_row=row_by_row,
        link=link,
        params=coefficients(likelihood.basis, estimate.theta, estimate.at_boundary, nonpositive),
        cov=cov,
        model_cov=model_cov,
        cov_type=cov_type,
        known_scores=Scores.of_pairs(likelihood, llf),
        left_out=about.left_out + (truncated,) * bool(pairs),
        n_links=likelihood.n_links,
        at_boundary=estimate.at_boundary,
        nonpositive=nonpositive,
        details=estimate.details,
        shifts=shifts,
    )


def _design(observed: Observed) -> tuple[Observed, Design, bool]:
    """Learn the design. A term that looks at whole columns gets all the pairs in one block."""
    formula = observed.formula
    design = Design(formula, observed.lesson)
    row_by_row = formula.smooth or design.is_row_by_row(next(observed.lesson()))
    if not row_by_row:
        observed = observed.in_one_block()
        design = Design(formula, observed.lesson)
    about = observed.about
    if isinstance(observed, NetworkPairs) and not about.directed:
        _require_symmetry(observed, design)
    return observed, design, row_by_row


def _require_symmetry(observed: NetworkPairs, design: Design) -> None:
    """Refuse a term whose value depends on which end of an undirected pair is listed first."""
    if set(observed.formula.variables) <= {"distance"}:
        return
    for block in observed.blocks():
        swapped = replace(block, source=block.target, target=block.source)
        one = design.matrix(observed.table(block))
        try:
            other = design.matrix(observed.table(swapped))
        except DataError:  # The other end has a level that this one lacks.
            other = np.where(np.array(design.names) == "Intercept", one, np.nan)
        differs = ~np.isclose(one, other, rtol=1e-9, atol=1e-12, equal_nan=True)
        if differs.any():
            row, column = np.argwhere(differs)[0]
            raise DataError(
                f"{design.names[column]} changes when the two nodes of a pair swap places (first: "
                f"{observed.instance(block, row)}), and an undirected network gives them no "
                "order. Treat both ends alike, as in I(a_source + a_target) or "
                "I(a_source == a_target), or build the network with directed=True."
            )


def _rough_bins(
    observed: SummarisedPairs, likelihood: Likelihood, estimate: Estimate, llf: float
) -> np.ndarray:
    """Mark the bins to split if the summary's error at the estimate is above the tolerances."""
    summary = observed.summary
    if not len(summary.bins):
        return np.zeros(0, bool)
    variance = np.maximum(estimate.meat.diagonal(), 1e-6)
    scores, values = [], []
    with np.errstate(invalid="ignore"):
        for rule in (summary.lobatto, summary.gauss):
            matrix = likelihood.predictors(rule)
            scores.append(estimate.score(rule, matrix) / np.sqrt(variance))
            value = likelihood.link.unlinked(matrix @ estimate.theta)[0][:, None]
            values.append(value if np.isfinite(llf) else np.zeros_like(value))
        shares = [
            summary.errors(*scores) / _SCORE_TOLERANCE,
            summary.errors(*values) / (_LLF_TOLERANCE * (likelihood.n_links + 100)),
            summary.bends(scores[0]) / _VARIANCE_TOLERANCE,
        ]
    errors = np.nan_to_num(np.abs(np.hstack(shares)), nan=2, posinf=2)
    return (errors.max(axis=1) > 0.5 / len(errors)) & (errors.sum(axis=0).max() > 1)
