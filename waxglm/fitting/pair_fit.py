"""The path from pairs to a finished fit, which all three estimators follow."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError, check_choice, listing
from waxglm.fitting import accuracy, routes
from waxglm.fitting.covariance import covariance, dyadic_parts, node_part, sampling_part
from waxglm.fitting.design import Design
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.fit import Fit, Scores, choose_cov_type, coefficients
from waxglm.fitting.from_frame import FramePairs, observe_frame
from waxglm.fitting.from_network import Budget, NetworkPairs, observe_network
from waxglm.fitting.from_sample import SampledPairs
from waxglm.fitting.from_summary import SummarisedPairs
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import LINKS, Link
from waxglm.fitting.observed import Observed, Truncation, Window
from waxglm.fitting.rows import Rows
from waxglm.fitting.terms import PAIR_FUNCTIONS
from waxglm.network.columns import column_unit, find_column
from waxglm.network.network import Network

Solve = Callable[[Likelihood], Estimate]

_MOST_PASSES = 8


def observe(
    data: Network | pd.DataFrame,
    formula: str,
    truncate: Truncation,
    budget: Budget,
    **columns: Hashable,
) -> Observed:
    """Return the pairs that an estimator will see; there must be a link among them."""
    window = Window.of(truncate)
    observed: Observed
    if isinstance(data, pd.DataFrame):
        if budget.sample is not None:
            raise DataError("sample= draws from the pairs of a Network; a frame is fitted whole.")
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
        observed = observe_network(data, formula, window, budget)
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


def observe_waxman(data: Network | pd.DataFrame, truncate: Truncation, exact: bool) -> Observed:
    """Return the pairs for an estimator that takes no formula."""
    if isinstance(data, pd.DataFrame):
        distance = find_column(data.columns, "distance")
        if distance is None or "edge" not in data.columns:
            raise DataError(
                "A frame of pairs needs the columns 'edge' (0 or 1) and 'distance', but this has "
                f"{listing(data.columns)}. Rename them."
            )
        data = data.rename(columns={distance: "distance"})
        observed = observe(data, "edge ~ distance", truncate, Budget.of(exact))
        assert isinstance(observed, FramePairs)
        unit = observed.about.unit or column_unit(distance)
        return replace(observed, about=replace(observed.about, unit=unit))
    return observe(data, "edge ~ distance", truncate, Budget.of(exact))


def run(
    estimator: str,
    observed: Observed,
    solve: Solve,
    *,
    cov_type: str | None,
    link: str = "log",
    nonpositive: bool = False,
    cuts: Iterable[float] = (),
    by_node: bool = False,
) -> Fit:
    """Fit `observed` with `solve`, by the quickest route that is as good.

    `nonpositive` says that `solve` keeps every coefficient at most 0, `cuts` lists the distances
    at which its scores jump, and `by_node` says that it needs the two nodes of every pair.
    """
    check_choice("link", link, LINKS)
    cov_type = choose_cov_type(cov_type, observed)
    if isinstance(observed, NetworkPairs) and not by_node:
        observed = routes.quickest(observed, cuts)
    observed, design, row_by_row = _design(observed)
    likelihood, estimate = _solved(observed, design, LINKS[link], solve, by_node)
    observed = likelihood.observed
    if isinstance(observed, SampledPairs):
        accuracy.require_enough(observed, likelihood, estimate.theta)
    llf = likelihood.value(estimate.theta) if estimate.llf is None else estimate.llf
    cov, model_cov, shifts, details = _covariances(likelihood, estimate, cov_type == "dyadic")
    about = observed.about
    pairs, links = about.n_pairs - likelihood.n_pairs, about.n_links - likelihood.n_links
    truncated = "about " * observed.is_thinned
    truncated += f"{pairs:,} of {about.n_pairs:,} pairs by truncation ({links:,} of them linked)"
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
        details=estimate.details | details,
        shifts=shifts,
        effects=estimate.effects,
    )


def _design(observed: Observed) -> tuple[Observed, Design, bool]:
    """Learn the design. A term that looks at whole columns gets all the pairs in one block."""
    formula = observed.formula
    design = Design(formula, routes.lesson_of(observed))
    row_by_row = formula.smooth or design.is_row_by_row(next(observed.lesson()))
    if not row_by_row:
        for factor in formula.factors:
            if factor.steps is None and factor.calls & {*PAIR_FUNCTIONS}:
                raise DataError(
                    f"{factor.code} may look at a whole column, which here has each node once for "
                    "every pair. Work the value out as a column of the node table, and use that."
                )
        observed = observed.in_one_block()
        design = Design(formula, observed.lesson)
    return observed, design, row_by_row


def _solved(
    observed: Observed, design: Design, link: Link, solve: Solve, by_node: bool
) -> tuple[Likelihood, Estimate]:
    """Solve on ever better stand-ins for the pairs, each time from the last estimate."""
    guess = None
    if not by_node and (pilot := routes.pilot(observed)) is not None:
        # Whatever is wrong with the data, the full pass describes it better.
        with suppress(DataError, EstimationError):
            likelihood = Likelihood(pilot, design, link)
            guess = likelihood.basis @ solve(likelihood).theta
    for passes in range(1, _MOST_PASSES + 2):
        likelihood = Likelihood(observed, design, link, guess)
        estimate = solve(likelihood)
        if not isinstance(observed, SummarisedPairs):
            break
        if (better := accuracy.refined(observed, likelihood, estimate)) is None:
            break
        guess = likelihood.basis @ estimate.theta if observed.is_thinned else None
        observed = better if passes < _MOST_PASSES else routes.pair_by_pair(observed.exact)
    return likelihood, estimate


def _covariances(
    likelihood: Likelihood, estimate: Estimate, dyadic: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, dict]:
    """Return the covariance, what the likelihood alone implies, the nodes' pulls, and details."""
    basis, bread, meat = likelihood.basis, estimate.bread, estimate.meat
    observed, score = likelihood.observed, estimate.score
    details: dict[str, float] = {}
    model_cov = cov = covariance(basis, bread, meat, None)
    if np.isnan(cov).any() and not estimate.at_boundary:
        raise EstimationError(
            "The data barely constrain the terms, so they have no standard errors. They are "
            "close to collinear, or close to separating the links. Use fewer terms, or more data."
        )
    sampled = isinstance(observed, SampledPairs)
    if not dyadic and not sampled:
        return cov, model_cov, None, details

    def parts(rows: Rows) -> tuple:
        values, n = score(rows.block, rows.predictors), observed.about.n_nodes or 0
        sampling = sampling_part(rows.block, values, n) if sampled else 0.0
        return sampling, *(node_part(observed, rows.block, values, rough=True) if dyadic else ())

    sampling, *sums = likelihood.total(parts)
    # The weights put the sampling variance into the dyadic meat, so its floor must have it too.
    estimated, shifts = dyadic_parts(basis, bread, *sums) if dyadic else (None, None)
    cov = covariance(basis, bread, meat + sampling, estimated)
    if sampled:
        added = covariance(basis, bread, meat + sampling, None) - model_cov
        details["sampling_share"] = float(np.nan_to_num(added.diagonal() / cov.diagonal()).max())
    return cov, model_cov, shifts, details
