"""Sandwich covariances: for independent pairs, and for pairs that share nodes."""

import numpy as np
import pandas as pd

from waxglm.fitting.from_summary import SummarisedPairs
from waxglm.fitting.likelihood import weighted_square
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block, pair_keys, sums_by


def node_part(
    observed: Observed, block: Block, values: np.ndarray, rough: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return a block's part of the sums U of `values` (columns) at each node, and of sum u u'.

    Here u adds the values of both directions between two nodes. For `rough`, see
    `DistanceSummary.node_sums`.
    """
    assert observed.about.ids is not None
    if block.source is None:
        assert isinstance(observed, SummarisedPairs)
        own = observed.summary.pairs.multiplicity * weighted_square(values, block.weight)
        return observed.summary.node_sums(values, rough), own
    weighted = values * block.weight[:, None] if observed.is_thinned else values
    return at_nodes_and_own(block, weighted, len(observed.about.ids))


def sampling_part(block: Block, score: np.ndarray, n: int) -> np.ndarray:
    """Return a block's part of the variance that sampling adds to a score, with `n` nodes."""
    return _dyad_square(block, score * np.sqrt(block.weight * (block.weight - 1))[:, None], n)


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
    at_nodes = (sums_by(block.source, score.T, n) + sums_by(block.target, score.T, n)).T
    return at_nodes, _dyad_square(block, score, n)


def _dyad_square(block: Block, score: np.ndarray, n: int) -> np.ndarray:
    assert block.source is not None and block.target is not None
    keys, half = pair_keys(block.source, block.target, n), len(block) // 2
    if np.array_equal(keys[:half], keys[half:]):  # As the blocks of a directed network come.
        keys, score = keys[:half], score[:half] + score[half:]
    if not (keys[1:] > keys[:-1]).all():
        dyad, distinct = pd.factorize(keys)
        score = sums_by(dyad, score.T, len(distinct)).T
    return score.T @ score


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
