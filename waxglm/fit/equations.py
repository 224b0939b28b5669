"""Estimating equations that are sums over pairs, and a one-step jackknife of their nodes.

A fit bends towards a node that holds much of the information on some term, so that node's summed
score understates how far it moves the estimate. Its share of the information is read off the edges,
which needs no pass over the pairs and is the same on every route.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from waxglm import constants
from waxglm.errors import EstimationError
from waxglm.fit.hessian import conjugate_gradients
from waxglm.observed.data import Route
from waxglm.pairs import Columns, Groups, Pairs, PairSums, Rows, Values
from waxglm.predictor.predictor import Coefficients


class Score(NamedTuple):
    """A pair's term in the equations is u = ``residual * x @ coding``.

    `information` is minus the expected derivative of the residual by the pair's predictor, and
    `variance` is the residual's under the model.
    """

    x: Columns
    residual: Values
    information: Values = 0.0
    variance: Values = 0.0


class SandwichComponents(NamedTuple):
    """Minus the derivative of some equations, and their variance if pairs are independent.

    `implied` is the covariance of their root that the objective's own curvature implies.
    """

    bread: np.ndarray
    meat: np.ndarray
    implied: np.ndarray

    @classmethod
    def of(cls, bread: np.ndarray, meat: np.ndarray) -> "SandwichComponents":
        """Return those of score equations, which imply the inverse of the bread."""
        return cls(bread, meat, np.linalg.pinv(bread, 1e-14))


class NodeScores(NamedTuple):
    """What each node (rows) does to the estimating equations.

    Attributes
    ----------
    scores : ndarray
        U_i, the sum of u over the node's pairs, raised to what dropping the node would do.
    weights : ndarray
        The sum of u over its edges less U_i, which is about its expected value. These are the
        nodes' weights in Satterthwaite's degrees of freedom.
    own : ndarray
        The sum of u u' over the dyads, which the `scores` hold twice.
    """

    scores: np.ndarray
    weights: np.ndarray
    own: np.ndarray


@dataclass(frozen=True, eq=False)
class Equations:
    """Estimating equations ``sum u = 0`` on a `route`, for coordinates theta.

    Attributes
    ----------
    cov_type : str
        The kind of covariance that is wanted; see `covariance.KINDS`.
    sums : PairSums
        The pairs that their variance is summed over.
    score : callable
        Gives the `Score` of some pairs.
    basis : ndarray
        The derivatives of the coefficients by theta.
    components : callable
        Gives the `SandwichComponents`, from the sums of x x' times the information and times the
        variance.
    node_scores : callable, optional
        Gives the `NodeScores` in place of `jackknife`, from the same arguments.
    bias : ndarray or float
        About how far thinning the pairs moves the equations on average.
    totals : tuple
        Their `route_sums`, if the solver's last pass took those.
    """

    route: Route
    cov_type: str
    sums: PairSums
    score: Callable[[Pairs], Score]
    coding: np.ndarray
    basis: np.ndarray
    components: Callable[[np.ndarray, np.ndarray], SandwichComponents]
    node_scores: Callable[[np.ndarray, np.ndarray], NodeScores] | None = None
    bias: np.ndarray | float = 0.0
    totals: tuple = ()

    def jackknife(self, sums: np.ndarray, own: np.ndarray) -> NodeScores:
        """Start from the `sums` of u at the nodes, and the sum of u u' over the dyads."""
        data, coding = self.route.data.pairs, self.coding
        with np.errstate(all="ignore"):
            x, residual, *_ = self.score(edges := data.edges)
        weight, nodes = data.family.edge_information(edges, residual), data.groups("node")
        # On a boundary the scores do not sum to zero, and their mean is no part of their variance.
        sums = sums - np.ones(len(sums)) @ sums / len(sums)
        information = _Information(edges, x, np.abs(weight), coding)
        # An edge is dropped with either of its nodes, so what its leverage adds counts twice too.
        growth = (1 - constants.DROPPED * information.leverages()) ** -2 - 1
        own = own + coding.T @ edges.gram(growth * residual**2, x) @ coding
        weights = edges.sum(weight, x, nodes) @ coding - sums
        return NodeScores(information.without_each_node(sums, nodes), weights, own)


def pearson(route: Route, at: Coefficients) -> float:
    """Return Pearson's statistic over its degrees of freedom, in the family's unit."""
    family, count = route.data.family, len(at.params) + (at.effects.n_params if at.effects else 0)

    def squares(pairs: Pairs) -> Values:
        score = family.of_one_trial(pairs.response, eta := at.eta(pairs)).score
        return pairs.trials * score * (score / np.maximum(family.information(eta), 1e-300))

    if route.n_pairs <= count:
        raise EstimationError(
            f"The model has {count:,} parameters for {route.n_pairs:,} values, so "
            "nothing is left to show how they vary. Use fewer terms, or no node effects."
        )
    return max(float(route.sums.add_up(squares)) / (route.n_pairs - count), 1e-30)


def dispersion_for(route: Route, at: Coefficients) -> float:
    """Return the variance of a score over its information, if the model is right."""
    family = route.data.family
    return 1 / family.unit if family.has_zeros else pearson(route, at)


class _Information:
    """G, the sum of ``weight * x x'`` over the edges, in coordinates that make it the identity."""

    def __init__(self, edges: Rows, x: Columns, weight: Values, coding: np.ndarray) -> None:
        whole = coding.T @ edges.gram(weight, x) @ coding
        scale = np.sqrt(np.maximum(whole.diagonal(), 1e-300))[:, None]
        values, vectors = np.linalg.eigh(whole / scale / scale.T)
        seen = values > 1e-12 * values[-1]
        vectors, sizes = vectors[:, seen], np.sqrt(values[seen])
        self._into, self._back = vectors / sizes / scale, (vectors * sizes * scale).T
        self._edges, self._x, self._weight, self._coding = edges, x, weight, coding @ self._into

    def leverages(self) -> np.ndarray:
        """Return each edge's share of G, in its own direction."""
        inverse = self._coding @ self._coding.T
        parts = (x * self._times(inverse, start + code) for start, (x, code, _) in self._x.parts())
        return np.minimum(self._weight * sum(parts), 1)

    def without_each_node(self, sums: np.ndarray, nodes: Groups) -> np.ndarray:
        """Return ``G (G - DROPPED G_i)^-1 U_i``, for node i's part of G and its row of `sums`."""
        edges, ends, right = self._edges, self._edges.codes(nodes), sums @ self._into

        def times(rows: np.ndarray) -> np.ndarray:
            table = self._coding @ rows.T
            image = sum(
                edges.sum(self._weight * self._times(table, end), self._x, Groups(len(rows), end))
                for end in ends
            )
            return rows - constants.DROPPED * (image @ self._coding)

        solved, _ = conjugate_gradients(times, lambda rows: rows, right, 1e-8, 20)
        return sums + (solved - right) @ self._back

    def _times(self, table: np.ndarray, column: np.ndarray | int) -> np.ndarray:
        """Return each edge's x times its own `column` of a table of coefficients."""
        parts = (x * table[start + code, column] for start, (x, code, _) in self._x.parts())
        return reduce(np.add, parts)
