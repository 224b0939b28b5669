"""Sandwich covariances: for independent pairs, and for pairs that share nodes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigvalsh

from waxglm.model.scoring import Variation
from waxglm.pairs.rows import Chunk

_HEAVY = 10_000


class Loads(NamedTuple):
    """How the coefficients would move if each node were busier: the nodes that matter `most`.

    Of the `count` others, only `rest` is kept, the sum of their rows' squares.
    """

    most: np.ndarray
    rest: np.ndarray
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, loads: np.ndarray, sizes: np.ndarray) -> "Loads":
        """Keep the rows with the greatest `sizes`, some for each coefficient."""
        count = max(len(loads) - 100 - 16 * loads.shape[1], 0)
        most = loads[np.argpartition(sizes, count)[count:]]
        return cls(most, loads.T @ loads - most.T @ most, count)

    def concentration(self, rows: np.ndarray, jointly: bool = False) -> np.ndarray:
        """Return one over the effective number of nodes behind each row, or behind them all."""
        most, rest = (rows @ self.most.T) ** 2, np.maximum(((rows @ self.rest) * rows).sum(1), 0)
        if jointly:
            most, rest = most.sum(axis=0, keepdims=True), rest.sum(keepdims=True)
        squares = (most * most).sum(axis=1) + 3 * rest**2 / max(self.count, 1)
        return squares / np.maximum((most.sum(axis=1) + rest) ** 2, 1e-300)


class Covariance(NamedTuple):
    """The covariance of the coefficients, and what goes with it.

    Attributes
    ----------
    matrix : ndarray
        Dyadic, if the sums at the nodes were made.
    model : ndarray
        For independent pairs, all of which are visited.
    noise : ndarray
        What thinning or sampling the pairs adds to that.
    implied : ndarray or None
        What the estimator's likelihood takes it to be, if that is not the true law's.
    dfbeta : ndarray or None
        The one-step change in the coefficients if each node were dropped.
    loads : Loads or None
        Or, if it `is_clustered`, the clusters' `Shares`; then `dfbeta` has a row for each.
    heavy : Loads or None
        The same for the heaviest pairs, if `model` too is estimated from their squares.
    is_quasi : bool
        Whether the likelihood is only right about the mean, so that `implied` is its measure.
    """

    matrix: np.ndarray
    model: np.ndarray
    noise: np.ndarray
    implied: np.ndarray | None = None
    dfbeta: np.ndarray | None = None
    loads: Any = None
    heavy: Loads | None = None
    is_quasi: bool = False
    is_clustered: bool = False

    @property
    def excess(self) -> np.ndarray:
        """The part of `matrix` that is there because pairs share nodes."""
        return self.matrix - self.model - self.noise

    @property
    def _estimated(self) -> np.ndarray:
        return self.matrix if self.is_clustered else self.excess

    def inflations(self, rows: np.ndarray) -> np.ndarray:
        """Return the eigenvalues of the covariance of ``rows @ params`` over the model's."""
        plain = self.implied if self.is_quasi and self.implied is not None else self.model
        robust, model = (_of(rows, matrix) for matrix in (self.matrix, plain))
        if not (model.diagonal() > 0).all():
            return np.ones(len(rows))
        scale = np.outer(model.diagonal(), model.diagonal()) ** -0.5
        return eigvalsh(robust * scale, model * scale)

    def degrees(self, rows: np.ndarray) -> np.ndarray:
        """Return the degrees of freedom of the variance of each of ``rows @ params``.

        This is Satterthwaite's rule: the `excess` is estimated from a square for each node, and
        the rest is known unless it rests on `heavy` pairs.
        """
        if self.loads is None:
            return np.full(len(rows), np.inf)
        matrix, excess, errors = np.nan_to_num(self.matrix), np.nan_to_num(self._estimated), []
        for part in np.array_split(rows, len(rows) // 4096 + 1):
            total, own = (((part @ each) * part).sum(axis=1) for each in (matrix, excess))
            share = own / np.maximum(total, 1e-300)
            errors.append(self.loads.concentration(part) * share**2)
            if self.heavy is not None:
                errors[-1] += self.heavy.concentration(part) * (1 - share) ** 2
        return _inverse(np.concatenate(errors))

    def joint_degrees(self, rows: np.ndarray, relative_to: np.ndarray) -> float:
        """Do as `degrees` for the sum of the rows' variances, `relative_to` another covariance."""
        metric = _of(rows, relative_to)
        if self.loads is None or not (metric.diagonal() > 0).all():
            return np.inf
        rows = np.linalg.solve(np.linalg.cholesky(metric), rows)
        share = _of(rows, self._estimated).trace() / _of(rows, self.matrix).trace()
        error = self.loads.concentration(rows, jointly=True) * share**2
        if self.heavy is not None:
            error += self.heavy.concentration(rows, jointly=True) * (1 - share) ** 2
        return float(_inverse(error)[0])


def _of(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the covariance of some rows, which a NaN at a coefficient they lack must not spoil."""
    used = rows.any(axis=0)
    return rows[:, used] @ matrix[np.ix_(used, used)] @ rows[:, used].T


def _inverse(errors: np.ndarray) -> np.ndarray:
    return np.divide(1, errors, out=np.full(len(errors), np.inf), where=errors > 1e-12)


def covariance(basis: np.ndarray, variation: Variation) -> Covariance:
    """Return the covariance of ``basis @ theta``.

    The dyadic meat, sum U U' - sum u u', estimates the variance of the summed scores when pairs
    that share a node may be dependent. A sample's weights put its noise into that meat.
    """
    bread, meat, noise, nodes, _, implied, _ = variation
    implied = None if implied is None else basis @ implied @ basis.T
    model = noisy = sandwich(basis, bread, meat, None)
    if np.ndim(noise):
        noisy = sandwich(basis, bread, meat + noise, None)
    if nodes is None:
        return Covariance(noisy, model, noisy - model, implied)
    matrix = sandwich(basis, bread, meat + noise, nodes.scores.T @ nodes.scores - nodes.own)
    change = (basis @ np.linalg.pinv(bread, 1e-14)).T
    sizes = np.einsum("ij,ij->i", nodes.loads @ np.linalg.pinv(meat, 1e-14), nodes.loads)
    loads = Loads.of(nodes.loads @ change, sizes)
    return Covariance(matrix, model, noisy - model, implied, nodes.scores @ -change, loads)


def heavy_pairs(basis: np.ndarray, variation: Variation, links: Chunk) -> Loads:
    """Return how the coefficients would move if each of the largest flows were doubled."""
    others, (score, coding) = max(len(links.block) - _HEAVY, 0), variation.equations
    x, _, information = score(links.take(np.argpartition(links.response, others)[others:]))
    rows = information[:, None] * x.times(coding)
    sizes = np.einsum("ij,ij->i", rows @ np.linalg.pinv(variation.meat, 1e-14), rows)
    return Loads.of(rows @ (basis @ np.linalg.pinv(variation.bread, 1e-14)).T, sizes)


def sandwich(
    basis: np.ndarray, bread: np.ndarray, meat: np.ndarray, dyadic: np.ndarray | None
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
