"""A one-step jackknife of the nodes, which refits nothing.

A fit bends towards a node that holds much of the information on some term, so that node's summed
score understates how far it moves the estimate. Its share of the information is read off the links,
which needs no pass over the pairs and is the same on every route.
"""

from typing import Any, NamedTuple

import numpy as np

from waxglm.model.hessian import conjugate_gradients
from waxglm.pairs.columns import Columns
from waxglm.pairs.rows import Chunk

# The part of a node's information that leaves with it; a term on one node alone must stay finite.
DROPPED = 0.95


class NodeScores(NamedTuple):
    """What each node (rows) does to the estimating equations.

    Attributes
    ----------
    scores : ndarray
        The change in the equations that is worth as much as dropping the node.
    loads : ndarray
        The change that it would make by being busier in all its pairs alike.
    own : ndarray
        The sum of u u' over the dyads, which the `scores` hold twice.
    """

    scores: np.ndarray
    loads: np.ndarray
    own: np.ndarray

    @classmethod
    def of(
        cls, sums: np.ndarray, own: np.ndarray, links: Chunk, terms: tuple, coding: np.ndarray
    ) -> "NodeScores":
        """Start from the `sums` at the nodes of ``u = residual * x @ coding``.

        `terms` holds x and the residual of the `links`.
        """
        x, residual = terms[:2]
        # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
        sums = sums - np.ones(len(sums)) @ sums / len(sums)
        loads = links.node_sums(residual, x) @ coding - sums
        return cls(_without_leverage(sums, links, x, np.abs(residual), coding), loads, own)


def _without_leverage(
    sums: np.ndarray, links: Chunk, x: Columns, weight: Any, coding: np.ndarray
) -> np.ndarray:
    """Return ``G (G - DROPPED G_i)^-1 U_i``, where G_i sums ``weight * x x'`` at node i's links."""
    whole = coding.T @ links.gram(weight, x) @ coding
    scale = np.sqrt(np.maximum(whole.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(whole / np.outer(scale, scale))
    seen = values > 1e-12 * values[-1]
    vectors, sizes = vectors[:, seen], np.sqrt(values[seen])
    whiten = vectors / sizes / scale[:, None]
    columns, right = coding @ whiten, sums @ whiten

    def times(rows: np.ndarray) -> np.ndarray:
        by_node, image = columns @ rows.T, 0.0
        for end in links.block.ends:
            change = sum(
                value * (by_node[start].take(end) if code is None else by_node[start + code, end])
                for start, (value, code, _) in x.parts()
            )
            image = image + links.sum(weight * change, x, (end, len(rows)))
        return rows - DROPPED * (image @ columns)

    solved, _ = conjugate_gradients(times, lambda rows: rows, right, 1e-8, 20)
    return sums + (solved - right) @ (vectors * sizes * scale[:, None]).T
