"""Sandwich covariances: for independent pairs, and for pairs that share nodes."""

import numpy as np
import pandas as pd

from waxglm.fitting.estimate import Estimate
from waxglm.fitting.from_network import SummarisedPairs
from waxglm.fitting.likelihood import Likelihood, weighted_square
from waxglm.pairs.blocks import Block


def dyadic_meat(likelihood: Likelihood, estimate: Estimate) -> np.ndarray:
    """Estimate the variance of the summed scores when pairs that share a node may be dependent.

    With u the score of two nodes (both directions added) and U the sum of u at one node,
    this is sum U U' - sum u u'.
    """
    observed, size = likelihood.observed, len(estimate.theta)
    assert observed.about.ids is not None
    n = len(observed.about.ids)
    at_nodes, own = np.zeros((n, size)), np.zeros((size, size))
    for block in observed.blocks():
        score = estimate.score(block, likelihood.predictors(block))
        if block.source is None or block.target is None:
            assert isinstance(observed, SummarisedPairs)
            at_nodes += observed.summary.node_sums(score)
            own += observed.summary.pairs.multiplicity * weighted_square(score, block.weight)
            continue
        parts = at_nodes_and_own(block, score, n)
        at_nodes, own = at_nodes + parts[0], own + parts[1]
    # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
    at_nodes -= at_nodes.mean(axis=0)
    return at_nodes.T @ at_nodes - own


def at_nodes_and_own(block: Block, score: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a block's part of U at each of the `n` nodes, and its part of sum u u'."""
    assert block.source is not None and block.target is not None
    at_nodes = _sums(block.source, score, n) + _sums(block.target, score, n)
    keys = np.minimum(block.source, block.target) * n + np.maximum(block.source, block.target)
    if not (keys[1:] > keys[:-1]).all():
        dyad, distinct = pd.factorize(keys)
        score = _sums(dyad, score, len(distinct))
    return at_nodes, score.T @ score


def covariance(
    basis: np.ndarray, bread: np.ndarray, meat: np.ndarray, dyadic: np.ndarray | None
) -> np.ndarray:
    """Return the covariance of the coefficients; NaN for those on which there is no curvature.

    On a small graph the `dyadic` meat is too small, even negative, so in each direction it
    is raised to at least the model's `meat`.
    """
    scale = np.sqrt(np.maximum(meat.diagonal(), 1e-12 * meat.max()))
    values, vectors = np.linalg.eigh(meat / np.outer(scale, scale))
    informed = values > 1e-12 * values[-1]
    root = scale[:, None] * vectors[:, informed] * np.sqrt(values[informed])
    if dyadic is not None:
        inverse = vectors[:, informed] / np.sqrt(values[informed]) / scale[:, None]
        ratios, directions = np.linalg.eigh(inverse.T @ dyadic @ inverse)
        root = root @ directions * np.sqrt(np.maximum(ratios, 1))
    if informed.all():
        spread = basis @ np.linalg.solve(bread, root)
    else:
        spread = basis @ np.linalg.pinv(bread, 1e-12) @ root
        flat = basis / scale
        spread[np.abs(flat @ vectors[:, ~informed]).max(axis=1) > 1e-6 * abs(flat).max(axis=1)] = (
            np.nan
        )
    return spread @ spread.T


def _sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])
