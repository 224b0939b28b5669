"""Sandwich covariances: for independent pairs, and for pairs that share nodes."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from waxglm.fitting.from_network import SummarisedPairs
from waxglm.fitting.likelihood import weighted_square
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block


def node_totals(
    observed: Observed, values: Callable[[Block], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums U of `values` (columns) over each node's pairs, and the sum of u u'.

    Here u adds the values of both directions between two nodes.
    """
    assert observed.about.ids is not None
    totals = [np.zeros(1), np.zeros(1)]
    for block in observed.blocks():
        if block.source is None:
            assert isinstance(observed, SummarisedPairs)
            summary, each = observed.summary, values(block)
            own = summary.pairs.multiplicity * weighted_square(each, block.weight)
            parts = summary.node_sums(each), own
        else:
            parts = at_nodes_and_own(block, values(block), len(observed.about.ids))
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    return totals[0], totals[1]


def dyadic_parts(
    basis: np.ndarray, bread: np.ndarray, at_nodes: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dyadic meat, sum U U' - sum u u', and each node's pull on the coefficients.

    The meat estimates the variance of the summed scores when pairs that share a node may be
    dependent. The pull is the one-step change if the node were dropped.
    """
    # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
    at_nodes = at_nodes - at_nodes.mean(axis=0)
    return at_nodes.T @ at_nodes - own, -at_nodes @ (basis @ np.linalg.pinv(bread, 1e-14)).T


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
