"""Residuals of pairs and of nodes, and the links and nodes that stand out."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtri, rel_entr

from waxglm.errors import EstimationError, UndefinedError
from waxglm.inference.fit import Fit
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block
from waxglm.pairs.sums import Pairs

PAIR_KINDS = ("response", "pearson", "deviance", "quantile")


def signed_deviance(links: np.ndarray, trials: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Return the deviance residuals of binomial counts."""
    expected = trials * probability
    deviance = 2 * (rel_entr(links, expected) + rel_entr(trials - links, trials - expected))
    return np.sign(links - expected) * np.sqrt(np.maximum(deviance, 0))


def pair_residuals(fit: Fit, kind: str, rng: np.random.Generator) -> pd.Series:
    """Return one of `PAIR_KINDS` for every pair."""
    block, index = fit.observed.pairs.listed()
    # Like the deviance, those that stem from the likelihood are taken at its maximum.
    coefficients = fit.coefficients if kind == "response" else fit.uncorrected
    eta, linked = coefficients.eta(fit.observed.pairs.chunk(block)), block.linked
    if not fit.family.is_binary:
        return pd.Series(_of_values(fit, block, eta, kind, rng), index=index, name=kind)
    # The log of the probability of what happened keeps its precision in both tails.
    log_probability = np.minimum(fit.model.family.terms(eta, linked)[0], 0)
    with np.errstate(over="ignore"):
        if kind == "response":
            size = -np.expm1(log_probability)
        elif kind == "pearson":
            size = np.sqrt(np.expm1(-log_probability))
        elif kind == "deviance":
            size = np.sqrt(-2 * log_probability)
        else:
            size = -ndtri((1 - rng.random(len(linked))) * np.exp(log_probability))
    return pd.Series(np.where(linked, size, -size) + 0.0, index=index, name=kind)


def _of_values(
    fit: Fit, block: Block, eta: np.ndarray, kind: str, rng: np.random.Generator
) -> np.ndarray:
    family, value, trials = fit.family, block.response, block.weight
    mean = family.mean(eta)
    if kind == "response":
        return value - mean
    if kind == "quantile":
        return normal_scores(*fit.law.tails(value, mean, trials), rng)
    with np.errstate(all="ignore"):
        if family.kind == "binomial":
            squares = (value - mean) ** 2 / np.maximum(mean * (1 - mean), 1e-300)
            lost = rel_entr(value, mean) + rel_entr(1 - value, 1 - mean)
        else:
            gain, slope, _ = family.terms(eta, value)
            squares, lost = slope**2 / np.maximum(family.information(eta), 1e-300), -gain
    size = squares if kind == "pearson" else 2 * np.maximum(lost, 0)
    return np.sign(value - mean) * np.sqrt(size * trials * family.unit)


def normal_scores(above: np.ndarray, from_it: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return standard normal scores of values with those `Law.tails`; ties are broken at random."""
    return -ndtri(np.clip(above + rng.random(len(above)) * (from_it - above), 1e-300, 1 - 1e-16))


def link_residuals(fit: Fit) -> np.ndarray:
    """Return the normal score of each link's value; for a link alone, of its being there."""
    links = fit.observed.pairs.link_chunk
    mean, block = fit.mean(links), links.block
    tails = (
        (0 * mean, mean)
        if fit.family.is_binary
        else fit.law.tails(block.response, mean, block.weight)
    )
    return -ndtri(np.clip(np.mean(tails, axis=0), 1e-300, 1 - 1e-16))


def node_residuals(fit: Fit) -> pd.DataFrame:
    """Return each node's degree or strength, its expectation, and their standardised difference."""
    ids, is_binary = _ids(fit), fit.family.is_binary

    def sums(pairs: Pairs) -> tuple:
        p = fit.mean(pairs)
        variance = p * (1 - p) if is_binary else fit.law.variance(p, pairs.trials) * pairs.trials
        return tuple(map(pairs.node_sums, (1.0 * pairs.response, p, variance)))

    # One node's sum rests on far fewer of the visited pairs than a coefficient does.
    degree, expected, variance = fit.pair_route.sums.finer().total(sums)
    residual = (degree - expected) / np.sqrt(np.maximum(variance, 1e-300))
    observed = {"degree": degree.round().astype(int)} if is_binary else {"strength": degree}
    return pd.DataFrame(observed | {"expected": expected, "residual": residual}, index=ids)


def surprising_links(fit: Fit) -> pd.DataFrame:
    """Return all links, the least likely first."""
    pairs, meta = fit.observed.pairs, fit.meta
    links, eta = pairs.links, fit.coefficients.eta(pairs.link_chunk)
    columns = (
        {}
        if meta.ids is None
        else {"source": meta.ids[links.source], "target": meta.ids[links.target]}
    )
    if meta.distance is not None:
        columns["distance"] = links.distance
    if fit.family.is_binary:
        log_probability = np.minimum(fit.family.terms(eta, True)[0], 0)
    else:
        columns |= {"value": links.response, "fitted": (mean := fit.family.mean(eta))}
        log_probability = np.log(
            np.maximum(fit.law.tails(links.response, mean, links.weight)[1], 1e-300)
        )
    columns |= {"probability": np.exp(log_probability), "bits": 0.0 - log_probability / np.log(2)}
    return pd.DataFrame(columns).sort_values(
        "bits", ascending=False, kind="stable", ignore_index=True
    )


def influential_nodes(fit: Fit) -> pd.DataFrame:
    """Return all nodes with the effect of dropping each, the largest first."""
    table = node_residuals(fit)
    changes = _dfbeta(fit)
    errors = np.sqrt(fit.cov.diagonal())
    known = np.flatnonzero(errors > 0)
    scaled = changes[:, known] / errors[known]
    correlation = fit.cov[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    table["cooks_distance"] = ((scaled @ np.linalg.pinv(correlation)) * scaled).sum(axis=1) / len(
        errors
    )
    table[[f"change_{name}" for name in fit.design.names]] = changes
    return table.sort_values("cooks_distance", ascending=False, kind="stable")


def _dfbeta(fit: Fit) -> np.ndarray:
    """Return the change in the coefficients without each node: by refitting, if that is quick."""
    observed, changes = fit.observed, fit.covariance.dfbeta
    changes = (
        changes if fit.cov_type == "dyadic" else fit.refit(observed, "dyadic").covariance.dfbeta
    )
    assert changes is not None
    changes = changes.copy()
    # A refit would learn other centres and knots, and so change what the coefficients mean.
    small = fit.meta.n_pairs < COMPILE_FROM_PAIRS and not observed.formula.learns
    if not small or fit.effects or fit.conditioned or fit.route.name != "exact":
        return changes
    for node in range(len(changes)):
        rest = observed.pairs.without(node)
        # Where there is no estimate without the node, the approximation stays.
        with suppress(EstimationError):
            if rest.n_links and (other := fit.refit(rest)).design.names == fit.design.names:
                changes[node] = other.reported - fit.reported
    return changes


def _ids(fit: Fit) -> pd.Index:
    ids = fit.observed.pairs.meta.ids
    if ids is None or fit.meta.ids is None:
        raise UndefinedError(
            "This needs the two nodes of every pair. Fit a Network without sample=, or name a "
            "frame's columns with source= and target=."
        )
    return fit.meta.nodes.labels
