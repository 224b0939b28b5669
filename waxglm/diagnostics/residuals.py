"""Residuals of pairs and of nodes, and the links and nodes that stand out."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtri, rel_entr

from waxglm.errors import EstimationError, UndefinedError
from waxglm.fitting.covariance import node_part
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import FramePairs
from waxglm.fitting.links import LINKS
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block

PAIR_KINDS = ("response", "pearson", "deviance", "quantile")


def signed_deviance(links: np.ndarray, trials: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Return the deviance residuals of binomial counts."""
    expected = trials * chance
    deviance = 2 * (rel_entr(links, expected) + rel_entr(trials - links, trials - expected))
    return np.sign(links - expected) * np.sqrt(np.maximum(deviance, 0))


def pair_residuals(fit: Fit, kind: str, rng: np.random.Generator) -> pd.Series:
    """Return one of `PAIR_KINDS` for every pair."""
    table, index, block = fit.pairs.listed()
    eta, linked = fit.predictors(table, block).eta(fit.params), block.linked
    # The log of the chance of what happened keeps its precision in both tails.
    log_chance = LINKS[fit.link].terms(eta, linked)[0]
    with np.errstate(over="ignore"):
        if kind == "response":
            size = -np.expm1(log_chance)
        elif kind == "pearson":
            size = np.sqrt(np.expm1(-log_chance))
        elif kind == "deviance":
            size = np.sqrt(-2 * log_chance)
        else:
            size = -ndtri((1 - rng.random(len(linked))) * np.exp(log_chance))
    return pd.Series(np.where(linked, size, -size) + 0.0, index=index, name=kind)


def node_residuals(fit: Fit) -> pd.DataFrame:
    """Return each node's degree, its expectation, and their standardised difference."""
    return node_table(fit).drop(columns="noise")


def node_table(fit: Fit) -> pd.DataFrame:
    """Return `node_residuals` with ``noise``, the variance that sampling adds to ``expected``."""
    observed = fit.pairs
    ids = _ids(fit)

    def sums(block: Block) -> tuple:
        p = fit.chances(observed.table(block), block)
        values = np.array([block.linked, p, p * (1 - p), sampling_noise(fit, block, p)]).T
        return node_part(observed, block, values)[:1]

    degree, expected, variance, noise = observed.total(sums)[0].T
    residual = (degree - expected) / np.sqrt(np.maximum(variance + noise, 1e-300))
    columns = {"degree": degree.round().astype(int), "expected": expected, "residual": residual}
    return pd.DataFrame(columns | {"noise": noise}, index=ids.rename("node"))


def sampling_noise(fit: Fit, block: Block, chances: np.ndarray) -> np.ndarray:
    """Return values whose weighted sum is the variance that sampling adds to that of `chances`."""
    return (block.weight - 1) * chances**2 * (fit.pairs.route == "sample")


def surprising_links(fit: Fit) -> pd.DataFrame:
    """Return all links, the least likely first."""
    (links, table), about = fit.pairs.links(), fit.observed.about
    eta = fit.predictors(table, links).eta(fit.params)
    log_chance = np.minimum(LINKS[fit.link].linked(eta)[0], 0)
    columns = (
        {}
        if about.ids is None
        else {"source": about.ids[links.source], "target": about.ids[links.target]}
    )
    if about.distance is not None:
        columns["distance"] = links.distance
    columns |= {"probability": np.exp(log_chance), "bits": 0.0 - log_chance / np.log(2)}
    return pd.DataFrame(columns).sort_values(
        "bits", ascending=False, kind="stable", ignore_index=True
    )


def influential_nodes(fit: Fit) -> pd.DataFrame:
    """Return all nodes with the effect of dropping each, the largest first."""
    table = node_residuals(fit)
    shifts = _shifts(fit)
    errors = np.sqrt(fit.cov.diagonal())
    known = np.flatnonzero(errors > 0)
    scaled = shifts[:, known] / errors[known]
    correlation = fit.cov[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    table["cooks_distance"] = ((scaled @ np.linalg.pinv(correlation)) * scaled).sum(axis=1) / len(
        errors
    )
    table[[f"change_{name}" for name in fit.design.names]] = shifts
    return table.sort_values("cooks_distance", ascending=False, kind="stable")


def _shifts(fit: Fit) -> np.ndarray:
    """Return the change in the coefficients without each node: by refitting, if that is quick."""
    observed = fit.observed
    shifts = fit.shifts if fit.shifts is not None else fit.refit(observed, "dyadic").shifts
    assert shifts is not None
    # A refit would learn other centres and knots, and so change what the coefficients mean.
    small = observed.about.n_pairs < COMPILE_FROM_PAIRS and not observed.formula.learns
    if not small or fit.effects or not isinstance(observed, Observed) or observed.is_thinned:
        return shifts
    block, shifts = next(observed.blocks()), shifts.copy()
    table = observed.table(block)
    for node in range(len(shifts)):
        keep = (np.array([block.source, block.target]) != node).all(axis=0)
        rows = table[keep].reset_index(drop=True)
        rest = FramePairs(observed.about, observed.formula, block[keep], rows, rows.index, np.nan)
        # Where there is no estimate without the node, the approximation stays.
        with suppress(EstimationError):
            if (
                rest.block.linked.any()
                and (other := fit.refit(rest, "model")).design.names == fit.design.names
            ):
                shifts[node] = other.params - fit.params
    return shifts


def _ids(fit: Fit) -> pd.Index:
    ids = fit.pairs.about.ids
    if ids is None or fit.observed.about.ids is None:
        raise UndefinedError(
            "This needs the two nodes of every pair. Fit a Network without sample=, or name a "
            "frame's columns with source= and target=."
        )
    return ids
