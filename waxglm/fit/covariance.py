"""Sandwich covariances: for independent pairs, for pairs that share nodes, and for clusters."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigvalsh

from waxglm import constants
from waxglm.errors import DataError
from waxglm.families.family import Poisson
from waxglm.fit.equations import Equations, SandwichComponents, Score
from waxglm.observed.data import MAX_ENTRIES
from waxglm.pairs import Groups, Pairs
from waxglm.pairs.sums import REPLICATES, WHOLE

_HEAVY = 10_000
# A cluster with all but this much of the information in some direction shows no variance there.
_ALONE = 1e-6


class SatterthwaiteWeights(NamedTuple):
    """The weight w of each node, or pair, on the coefficients: those that matter `most`.

    Of the `others`, only `rest` is kept, the sum of w w'.
    """

    most: np.ndarray
    rest: np.ndarray
    others: int

    @classmethod
    def of(cls, weights: np.ndarray, meat: np.ndarray, change: np.ndarray) -> Self:
        """Keep the rows that are largest beside the `meat`; `change` makes coefficients."""
        sizes, weights = variances(weights, np.linalg.pinv(meat, 1e-14)), weights @ change.T
        kept = constants.HEAVY_NODES + constants.HEAVY_NODES_PER_TERM * len(change)
        count = max(len(weights) - kept, 0)
        most = weights[np.argpartition(sizes, count)[count:]]
        return cls(most, weights.T @ weights - most.T @ most, count)

    def concentration(self, rows: np.ndarray, jointly: bool = False) -> np.ndarray:
        """Return sum(w^4) / sum(w^2)^2 along each of the `rows`, or along them all."""
        most, rest = (rows @ self.most.T) ** 2, np.maximum(variances(rows, self.rest), 0)
        if jointly:
            most, rest = most.sum(axis=0, keepdims=True), rest.sum(keepdims=True)
        squares = (most * most).sum(axis=1) + 3 * rest**2 / max(self.others, 1)
        return squares / np.maximum((most.sum(axis=1) + rest) ** 2, 1e-300)


class ClusterShares(NamedTuple):
    """Each cluster's part of the coefficients' covariance, if pairs were independent."""

    parts: np.ndarray

    def concentration(self, rows: np.ndarray, jointly: bool = False) -> np.ndarray:
        """Return one over the degrees of freedom of each of the `rows`, or of them all."""
        shares = np.array([variances(rows, part) for part in self.parts])
        shares = shares.sum(axis=1, keepdims=True) if jointly else shares
        count = shares.sum(axis=0) ** 2 / np.maximum((shares**2).sum(axis=0), 1e-300)
        return 1 / np.maximum(count - constants.CLUSTERS_SPENT, 1)


class Covariance(NamedTuple):
    """The covariance `matrix` of the coefficients, and what goes with it.

    Attributes
    ----------
    model : ndarray
        That for independent pairs, all of which are visited.
    noise, bias : ndarray
        The variance and the mean that thinning the pairs adds.
    implied, nominal : ndarray
        That which the estimator's objective implies, and that which the fit's `llf` does.
    dfbeta : ndarray or None
        The one-step change in the coefficients if each node, or cluster, were dropped.
    estimated : tuple
        Each part of `matrix` that is a sum of squares, with what gives their `concentration`.
    se_noise : float
        The greatest relative error that thinning gives a standard error.
    """

    matrix: np.ndarray
    model: np.ndarray
    noise: np.ndarray
    bias: np.ndarray
    implied: np.ndarray
    nominal: np.ndarray
    dfbeta: np.ndarray | None = None
    estimated: tuple[tuple[np.ndarray, SatterthwaiteWeights | ClusterShares], ...] = ()
    se_noise: float = 0.0

    def inflations(self, rows: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        """Return the eigenvalues of the covariance of ``rows @ params`` over the `nominal` one."""
        robust = _of(rows, self.matrix)
        plain = _of(rows, self.nominal if reference is None else reference)
        if not (plain.diagonal() > 0).all():
            return np.ones(len(rows))
        scale = np.outer(plain.diagonal(), plain.diagonal()) ** -0.5
        return eigvalsh(robust * scale, plain * scale)

    def df(self, rows: np.ndarray, jointly: bool = False) -> np.ndarray:
        """Return the degrees of freedom of the variance of each of ``rows @ params``, or their sum.

        By Satterthwaite's rule, 1 / df is the sum over the `estimated` parts of their
        concentration times the square of their share of the variance.
        """
        if len(rows) > 4096 and not jointly:
            return np.concatenate([*map(self.df, np.array_split(rows, len(rows) // 4096 + 1))])
        total = variances(rows, np.nan_to_num(self.matrix))
        error = np.zeros(1 if jointly else len(rows))
        for part, weights in self.estimated:
            own = variances(rows, np.nan_to_num(part))
            share = own.sum() / total.sum() if jointly else own / np.maximum(total, 1e-300)
            error += weights.concentration(rows, jointly) * share**2
        return np.divide(1, error, out=np.full(len(error), np.inf), where=error > 1e-12)

    def joint_df(self, rows: np.ndarray, relative_to: np.ndarray) -> float:
        """Do as `df` for the sum of the rows' variances, `relative_to` another covariance."""
        if not self.estimated or not ((metric := _of(rows, relative_to)).diagonal() > 0).all():
            return np.inf
        return float(self.df(np.linalg.solve(np.linalg.cholesky(metric), rows), jointly=True)[0])


class Kind(NamedTuple):
    """A kind of covariance: its own `sums` over pairs, and the `covariance` that they give."""

    sums: Callable[[Equations, Pairs, Score], tuple]
    covariance: Callable[..., Covariance]


def variances(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the diagonal of ``rows @ matrix @ rows.T``."""
    return ((rows @ matrix) * rows).sum(axis=1)


def vcov(equations: Equations) -> Covariance:
    """Return the covariance of the coefficients, of the kind that the `equations` name."""
    route, coding, basis = equations.route, equations.coding, equations.basis
    replicates, sums = equations.totals or route.sums.total(partial(route_sums, equations))
    *grams, own = sums or equations.sums.total(partial(_sandwich_sums, equations))
    parts = equations.components(*(coding.T @ gram @ coding for gram in grams))
    noise = np.zeros_like(parts.bread)
    for each in replicates:
        halves = (each[:REPLICATES] - each[REPLICATES:WHOLE]) @ coding
        noise = halves.T @ halves
    change = basis @ np.linalg.pinv(parts.bread, 1e-14)
    model, implied = sandwich(basis, parts.bread, parts.meat), basis @ parts.implied @ basis.T
    added, bias = change @ noise @ change.T, change @ (equations.bias + np.zeros(len(basis)))
    nominal = model if route.data.family.dispersion else implied
    plain = Covariance(model + added, model, added, bias, implied, nominal)
    return KINDS[equations.cov_type].covariance(equations, parts, change, own, plain)


def route_sums(equations: Equations, pairs: Pairs) -> tuple:
    """Return what `vcov` needs of the route's own pairs, so that the solver's pass can take it.

    That is the score in each half of a thinned part; and the sandwich's sums, unless those are
    taken over other pairs.
    """
    route = equations.route
    is_own = equations.sums is route.sums
    if route.is_exact:
        return (), _sandwich_sums(equations, pairs) if is_own else ()
    score = equations.score(pairs)
    replicates = pairs.sum(score.residual, score.x, Groups(WHOLE + 1, pairs.replicate))
    return (replicates,), _sandwich_sums(equations, pairs, score) if is_own else ()


def _sandwich_sums(equations: Equations, pairs: Pairs, score: Score | None = None) -> tuple:
    x, _, information, variance = score = score or equations.score(pairs)
    bread = pairs.gram(information, x)
    meat = bread if variance is information else pairs.gram(variance, x)
    return bread, meat, KINDS[equations.cov_type].sums(equations, pairs, score)


def _node_sums(equations: Equations, pairs: Pairs, score: Score) -> tuple:
    data = equations.route.data.pairs
    (x, residual, *_), dyads = score, data.source.dyads
    own = pairs.dyad_gram(residual, x) if dyads is None else pairs.sum(residual, x, dyads)
    return pairs.sum(residual, x, data.groups("node")), own


def _dyadic(
    equations: Equations,
    parts: SandwichComponents,
    change: np.ndarray,
    totals: tuple,
    plain: Covariance,
) -> Covariance:
    """Take as the meat sum U U' over the nodes less sum u u' over the dyads, which that has twice.

    That estimates the variance of the summed scores if pairs that share a node may be dependent.
    """
    data, coding, basis = equations.route.data.pairs, equations.coding, equations.basis
    (bread, meat, _), (sums, own) = parts, totals

    def integrand(pairs: Pairs) -> tuple:
        x, residual, *_ = equations.score(pairs)
        return (pairs.sum(residual, x, data.groups("node")),)

    # Thinning adds noise to each node's sum, which would pass for dependence.
    halves = (equations.sums.half_differences().total(integrand) or [sums[:0]])[0] @ coding
    own = coding.T @ (own if data.source.dyads is None else own.T @ own) @ coding
    nodes = (equations.node_scores or equations.jackknife)(sums @ coding, own + halves.T @ halves)
    if data.family.dispersion is None:  # Only the squares show how much values vary.
        meat = nodes.own - halves.T @ halves + 1e-30 * bread
        plain = plain._replace(model=sandwich(basis, bread, meat))
    matrix = sandwich(basis, bread, meat, nodes.scores.T @ nodes.scores - nodes.own) + plain.noise
    excess, dfbeta = matrix - plain.model - plain.noise, nodes.scores @ -change.T
    estimated = [(excess, SatterthwaiteWeights.of(nodes.weights, meat, change))]
    if isinstance(data.family, Poisson):  # The rest then rests on the largest flows.
        others = max(data.edges.cost - _HEAVY, 0)
        heavy = data.edges.take(np.argpartition(data.edges.response, others)[others:])
        x, _, information, _ = equations.score(heavy)
        weights = np.reshape(information, (-1, 1)) * x.times(coding)
        estimated.append((matrix - excess, SatterthwaiteWeights.of(weights, meat, change)))
    errors = np.linalg.norm(dfbeta[: len(halves)] * (halves @ change.T), axis=0)
    error = np.nanmax(errors / np.maximum(matrix.diagonal(), 1e-300), initial=0)
    return plain._replace(matrix=matrix, dfbeta=dfbeta, estimated=tuple(estimated), se_noise=error)


def _cluster_sums(equations: Equations, pairs: Pairs, score: Score) -> tuple:
    (x, residual, information, _), coding = score, equations.coding
    by = equations.route.data.pairs.source.clusters
    if by.size * len(coding) ** 2 > MAX_ENTRIES / 10:
        raise DataError(
            f"{by.size:,} clusters and {len(coding):,} terms would not fit in memory. Use fewer."
        )
    shares = tuple(pairs.sum(information * (x @ column), x, by) for column in coding.T)
    return pairs.sum(residual, x, by), shares


def _clustered(
    equations: Equations,
    parts: SandwichComponents,
    change: np.ndarray,
    totals: tuple,
    plain: Covariance,
) -> Covariance:
    """Take as the meat the sum of the clusters' squares, as Bell and McCaffrey correct them.

    A cluster's score is multiplied by (I - H)^-1/2, for its share H of the information.
    """
    scores, shares = totals[0] @ equations.coding, np.stack(totals[1], axis=1) @ equations.coding
    white = np.linalg.inv(root := np.linalg.cholesky(shares.sum(axis=0)))
    leverage, directions = np.linalg.eigh(white @ shares @ white.T)
    alone = leverage > 1 - _ALONE
    along = np.einsum("cij,ci->cj", directions, (scores - scores.mean(axis=0)) @ white.T)
    raised = along * ~alone / np.sqrt(np.maximum(1 - leverage, _ALONE))
    scores = np.einsum("cij,cj->ci", directions, raised) @ root.T
    # Where one cluster decides alone, only the variance of its pairs is known.
    lone = np.einsum("cij,cj,ckj->ik", directions, alone, directions)
    known = root @ lone @ white @ parts.meat @ white.T @ lone @ root.T
    # With fewer clusters than terms, a sliver keeps it from being singular.
    matrix = change @ (scores.T @ scores + known) @ change.T + 1e-9 * plain.model
    estimated = ((matrix, ClusterShares(change @ shares @ change.T)),)
    return plain._replace(matrix=matrix, dfbeta=scores @ -change.T, estimated=estimated)


KINDS = {
    "model": Kind(lambda *_: (), lambda *given: given[-1]),
    "dyadic": Kind(_node_sums, _dyadic),
    "cluster": Kind(_cluster_sums, _clustered),
}


def _of(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the covariance of some rows, which a NaN at a coefficient they lack must not spoil."""
    used = rows.any(axis=0)
    return rows[:, used] @ matrix[np.ix_(used, used)] @ rows[:, used].T


def sandwich(
    basis: np.ndarray, bread: np.ndarray, meat: np.ndarray, dyadic: np.ndarray | None = None
) -> np.ndarray:
    """Return the covariance of the coefficients; NaN for those on which there is no curvature.

    On a small graph the `dyadic` meat is too small, even negative, so in each direction it
    is raised to at least the model's `meat`.
    """
    scale = np.sqrt(np.maximum(meat.diagonal(), 1e-12 * meat.max() + 1e-150))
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
        unknown = np.abs(flat @ vectors[:, ~informed]).max(axis=1) > 1e-6 * abs(flat).max(axis=1)
        spread = np.column_stack([spread, np.where(unknown, np.nan, 0.0)])
        spread[unknown] = np.nan
    return spread @ spread.T
