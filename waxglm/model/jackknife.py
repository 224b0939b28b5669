"""A one-step jackknife of the nodes, which refits nothing.

A fit bends towards a node that holds much of the information on some term, so that node's summed
score understates how far it moves the estimate. Its share of the information is read off the links,
which needs no pass over the pairs and is the same on every route.
"""

from typing import Any, NamedTuple

import numpy as np

from waxglm.model.families import BINOMIAL, Family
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
        cls,
        sums: np.ndarray,
        own: np.ndarray,
        links: Chunk,
        terms: tuple,
        coding: np.ndarray,
        family: Family = BINOMIAL["log"],
    ) -> "NodeScores":
        """Start from the `sums` at the nodes of ``u = residual * x @ coding``.

        `terms` holds x and the residual of the `links`.
        """
        x, residual = terms[:2]
        weight = family.link_information(links, residual)
        loads = links.node_sums(residual if family.is_binary else weight, x) @ coding
        # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
        sums = sums - np.ones(len(sums)) @ sums / len(sums)
        information = _Information(links, x, weight, coding)
        # A link is dropped with either of its nodes, so what its leverage adds counts twice too.
        growth = (1 - DROPPED * information.leverages()) ** -2 - 1
        own = own + coding.T @ links.gram(growth * residual**2 * links.trials, x) @ coding
        return cls(information.without_each_node(sums), loads - sums, own)


class _Information:
    """G, the sum of ``weight * x x'`` over the links, in coordinates that make it the identity."""

    def __init__(self, links: Chunk, x: Columns, weight: Any, coding: np.ndarray) -> None:
        whole = coding.T @ links.gram(weight, x) @ coding
        scale = np.sqrt(np.maximum(whole.diagonal(), 1e-300))[:, None]
        values, vectors = np.linalg.eigh(whole / scale / scale.T)
        seen = values > 1e-12 * values[-1]
        vectors, sizes = vectors[:, seen], np.sqrt(values[seen])
        self._into, self._back = vectors / sizes / scale, (vectors * sizes * scale).T
        self._links, self._x, self._weight, self._coding = links, x, weight, coding @ self._into

    def leverages(self) -> np.ndarray:
        """Return each link's share of G, in its own direction."""
        inverse, total = self._coding @ self._coding.T, 0.0
        for start, (value, code, _) in self._x.parts():
            row = start if code is None else start + code
            total = total + value * self._times(inverse, row)
        return np.minimum(self._weight * self._links.trials * total, 1)

    def without_each_node(self, sums: np.ndarray) -> np.ndarray:
        """Return ``G (G - DROPPED G_i)^-1 U_i``, for node i's part of G and its row of `sums`."""
        links, right = self._links, sums @ self._into

        def times(rows: np.ndarray) -> np.ndarray:
            by_node = self._coding @ rows.T
            image = sum(
                links.sum(self._weight * self._times(by_node, end), self._x, (end, len(rows)))
                for end in links.block.ends
            )
            return rows - DROPPED * (image @ self._coding)

        solved, _ = conjugate_gradients(times, lambda rows: rows, right, 1e-8, 20)
        return sums + (solved - right) @ self._back

    def _times(self, table: np.ndarray, column: Any) -> Any:
        """Return each link's x times its own `column` of a table of coefficients."""
        return sum(
            value * (table[start].take(column) if code is None else table[start + code, column])
            for start, (value, code, _) in self._x.parts()
        )
