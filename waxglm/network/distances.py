"""A matrix of distances: checking it, and leaving out the pairs that it lacks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, plural, quote
from waxglm.geometry.metrics import Given
from waxglm.network.labels import ROUNDING, aligned, refuse_entries, require_room
from waxglm.network.links import Links
from waxglm.network.modes import NodeIds
from waxglm.pairs.blocks import pair_keys


def given_space(
    distances: Any, nodes: NodeIds, links: Links, directed: bool, unit: str | None
) -> Given:
    """Check a matrix of distances. A node whose distances are all missing is unlocated."""
    if sparse.issparse(distances):
        raise DataError("The distance matrix must be dense: unlinked pairs need distances too.")
    (ids, first), matrix = nodes, aligned(distances, *nodes.sides, "distance matrix")
    if first:
        require_room(len(ids), len(ids), "Give positions, or fit a frame of the pairs.")
        matrix = np.pad(matrix, [(0, len(ids) - first), (first, 0)], constant_values=np.nan)
    np.fill_diagonal(matrix, np.nan)
    gaps = np.isnan(matrix)
    if not directed or np.triu(~gaps).sum() * np.tril(~gaps).sum() == 0:  # One half will do.
        matrix = np.where(gaps, matrix.T, matrix)
    located = ~(np.isnan(matrix).all(axis=0) & np.isnan(matrix).all(axis=1))
    np.fill_diagonal(matrix, np.where(located, 0, np.nan))

    def refuse(bad: np.ndarray, fault: str, remedy: str) -> None:
        refuse_entries(
            (*np.nonzero(bad), matrix[bad]), (ids, ids), f"distance matrix {fault}", remedy
        )

    refuse(
        np.isinf(matrix) | (matrix < 0),
        "has infinite or negative entries",
        "Distances must be finite and at least 0.",
    )
    linked = np.eye(len(ids), dtype=bool)
    linked[links.source, links.target] = linked[links.target, links.source] = True
    if first:
        linked[:first, :first] = linked[first:, first:] = True
    if not linked.all() and not (matrix[~linked] > 0).any():
        raise DataError(
            "The distance matrix is 0 or NaN for every unlinked pair, so it seems to hold only the "
            "links' lengths. Fill in the distances between all nodes."
        )
    uneven = np.abs(matrix - matrix.T) > ROUNDING * matrix
    if not directed:
        refuse(
            uneven,
            "is not symmetric",
            "Fill both triangles alike, or pass directed=True if the two directions differ.",
        )
    _require_true_zeros(matrix, ids)
    if not uneven.any():
        matrix = np.where(np.isnan(matrix.T), matrix, (matrix + matrix.T) / 2)
    return Given(matrix, "given", unit)


def _require_true_zeros(matrix: np.ndarray, ids: pd.Index) -> None:
    """Refuse two nodes at distance 0 that differ, beyond rounding, in their distance to a third."""
    zeros, positive = (matrix == 0) | (matrix.T == 0), matrix[matrix > 0]
    np.fill_diagonal(zeros, False)
    nodes = np.flatnonzero(zeros.any(axis=1))
    if not len(nodes) or not len(positive):
        return
    twins = zeros[nodes].argmax(axis=1)
    differ = np.abs(matrix[nodes] - matrix[twins]) > min(positive.min(), positive.max() / 100)
    if differ.any():
        row, third = np.unravel_index(differ.argmax(), differ.shape)
        first, second = nodes[row], twins[row]
        raise DataError(
            f"The distance matrix has zeros that cannot be distances: {quote(ids[first])} and "
            f"{quote(ids[second])} are 0 apart, but {matrix[first, third]:g} and "
            f"{matrix[second, third]:g} from {quote(ids[third])}. If 0 stands for no measurement, "
            "as in a matrix of tract lengths, give the distances between the nodes' positions, or "
            "write NaN there to leave those pairs out."
        )


def without_gaps(
    space: Given, links: Links, hidden: np.ndarray, directed: bool, first: int
) -> tuple[Links, np.ndarray]:
    """Return the links and the unobserved pairs, once pairs with no distance count among those."""
    located = ~np.isnan(space.values.diagonal())
    gaps = np.isnan(space.values) & located & located[:, None]
    if first:
        gaps[first:] = gaps[:, :first] = False
    hidden = np.hstack([hidden, np.nonzero(gaps)])
    once = np.unique(pair_keys(hidden[0], hidden[1], len(gaps), directed), return_index=True)[1]
    if (lost := gaps[links.source, links.target]).any():
        removed = (*links.removed, f"{plural(lost.sum(), 'link')} with no distance")
        links = replace(links.take(~lost), removed=removed)
    return links, hidden[:, np.sort(once)]
