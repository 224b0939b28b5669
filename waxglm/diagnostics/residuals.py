"""Residuals of pairs and of nodes, and the edges and nodes that stand out."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtri

from waxglm.errors import EstimationError
from waxglm.fit.covariance import variances
from waxglm.model.fit import Fit
from waxglm.pairs import Pairs, Rows, Values
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS
from waxglm.refusals import refusal

PAIR_KINDS = ("response", "pearson", "deviance", "quantile")


def pair_residuals(fit: Fit, kind: str, rng: np.random.Generator) -> pd.Series:
    """Return one of `PAIR_KINDS` for every pair."""
    rows, family = fit.data.pairs.everything, fit.family
    # Like the deviance, those that stem from the likelihood are taken at its maximum.
    eta = (fit.coefficients if kind == "response" else fit.maximum).eta(rows)
    y = rows.block.response
    values = y - (mean := family.link.inverse(eta))
    if kind == "quantile":
        values = normal_scores(fit, rows, mean, rng.random(len(y)))
    elif kind != "response":
        with np.errstate(all="ignore"):
            loglike, score, _ = family.of_one_trial(y, eta)
            pearson = score / np.maximum(family.information(eta), 1e-300) * score
        deviance = 2 * np.maximum(family.perfect(1.0 * y) - loglike, 0)
        squares = np.where(np.isnan(pearson), np.inf, pearson) if kind == "pearson" else deviance
        values = np.sign(score) * np.sqrt(squares * rows.trials * family.unit)
    return pd.Series(values + 0.0, fit.data.pairs.index, name=kind)


def normal_scores(
    fit: Fit, rows: Rows, mean: np.ndarray, ties: Values, given: Values = 1.0
) -> np.ndarray:
    """Return the normal scores of the responses, `given` an event of that probability.

    The share `ties` of the probability of a response counts as that of greater ones.
    """
    above, from_it = fit.distribution.tails(rows.block.response, mean, rows.trials)
    return -ndtri(np.clip((above + ties * (from_it - above)) / given, 1e-300, 1 - 1e-16))


def node_residuals(fit: Fit) -> pd.DataFrame:
    """Return each node's degree or strength, its expectation, and their standardised difference."""
    if fit.data.pairs.meta.ids is None or fit.meta.ids is None:
        raise refusal("nodes' results with no nodes")
    nodes = fit.data.pairs.groups("node")

    def sums(pairs: Pairs) -> tuple:
        mean, trials = fit.mean(pairs), pairs.trials
        values = pairs.response, mean, fit.distribution.variance(mean, trials) * trials
        return tuple(pairs.sum(trials * each, by=nodes) for each in values)

    # One node's sum rests on far fewer of the visited pairs than a coefficient does.
    total, expected, variance = fit.pair_route.sums.finer().total(sums)
    residual = (total - expected) / np.sqrt(np.maximum(variance, 1e-300))
    columns = {"strength": total} if fit.data.has_values else {"degree": total.round().astype(int)}
    columns |= {"expected": expected, "residual": residual}
    return pd.DataFrame(columns, fit.meta.nodes.labels)


def surprising_links(fit: Fit) -> pd.DataFrame:
    """Return all edges, the least likely first."""
    edges, mean, columns = fit.edges, fit.mean(fit.edges), fit.data.pairs.label(fit.edges.block)
    columns |= {"value": edges.block.value, "fitted": mean} if fit.data.has_values else {}
    probability = fit.distribution.tails(edges.block.response, mean, edges.trials)[1].clip(1e-300)
    table = pd.DataFrame(columns | {"probability": probability, "bits": 0.0 - np.log2(probability)})
    return table.sort_values("bits", ascending=False, kind="stable", ignore_index=True)


def influential_nodes(fit: Fit) -> pd.DataFrame:
    """Return all nodes with the effect of dropping each, the largest first."""
    table, changes, cov = node_residuals(fit), _dfbeta(fit), fit.covariance.matrix
    known = np.flatnonzero((errors := fit.errors) > 0)
    correlation = cov[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    squares = variances(changes[:, known] / errors[known], np.linalg.pinv(correlation))
    table["cooks_distance"] = squares / len(errors)
    table[[f"change_{name}" for name in fit.names]] = changes
    return table.sort_values("cooks_distance", ascending=False, kind="stable")


def _dfbeta(fit: Fit) -> np.ndarray:
    """Return the change in the coefficients without each node: by refitting, if that is quick."""
    data = fit.data.pairs
    dyadic = fit if fit.cov_type == "dyadic" else fit.refit(fit.data, "dyadic")
    changes = np.array(dyadic.covariance.dfbeta)
    is_small = data.held and fit.meta.n_pairs < COMPILE_FROM_PAIRS and fit.route.name == "exact"
    if not is_small or fit.model.node_effects or fit.model.connected is not None:
        return changes
    for node in range(len(changes)):
        # Where there is no estimate without the node, the approximation stays.
        with suppress(EstimationError):
            rest = data.without(node)
            if rest.n_edges and (other := fit.refit(rest)).names == fit.names:
                changes[node] = other.params - fit.params
    return changes
