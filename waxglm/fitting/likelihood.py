"""The Bernoulli likelihood of all the pairs."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from waxglm.fitting.design import Design, Predictors
from waxglm.fitting.links import Link
from waxglm.fitting.observed import Observed
from waxglm.fitting.rows import AllRows, Rows
from waxglm.fitting.solver import Limits
from waxglm.pairs.workers import added

Evaluation = tuple[float, np.ndarray, np.ndarray]


class Likelihood(AllRows):
    """The log-likelihood as a function of `theta`.

    Attributes
    ----------
    guess : ndarray or None
        The coefficients of a finite optimum for some of these pairs, if one is known.
    """

    def __init__(
        self, observed: Observed, design: Design, link: Link, guess: np.ndarray | None = None
    ) -> None:
        super().__init__(observed, design)
        self.link, self.guess = link, guess
        self._last: tuple[np.ndarray, Evaluation] | None = None

    def evaluate(self, theta: np.ndarray) -> Evaluation:
        """Return the log-likelihood, its gradient and minus its Hessian.

        Under the log link, it is up to the caller to keep p <= 1 at the linked pairs.
        """
        if self._last is None or not np.array_equal(self._last[0], theta):
            parts = [self._at_links(theta), self.total(partial(_at_unlinked, self.link, theta))]
            value, gradient, hessian = added(parts)
            self._last = theta, (float(value), gradient, hessian)
        return self._last[1]

    def value(self, theta: np.ndarray) -> float:
        """Return the log-likelihood with p capped at 1; -inf if an unlinked pair is certain."""
        link = self.link

        def at_unlinked(rows: Rows) -> tuple:
            return (sum((w * link.unlinked(eta)[0]).sum() for _, w, eta in rows.unlinked(theta)),)

        at_links = np.minimum(link.linked(self.links.eta(theta))[0], 0).sum()
        return float(at_links + self.total(at_unlinked)[0])

    def weighted_square(
        self, weigh: Callable[[np.ndarray], np.ndarray], theta: np.ndarray
    ) -> np.ndarray:
        """Return the sum over all pairs of ``weigh(eta) * x x'``."""

        def square(rows: Rows) -> tuple:
            return added(
                (weighted_square(x.matrix, weight * weigh(x.eta(theta))),)
                for x, weight in rows.chunks()
            )

        return self.total(square)[0]

    def start(self) -> np.ndarray:
        """Return a `theta` with no slopes, and p < 1 everywhere; there must be an intercept."""
        level = self.link.predictor(self.n_links / self.n_pairs)
        if self.design.offsets:
            (tops, sums) = self.total(_offsets)
            level -= np.logaddexp.reduce(sums) - np.log(self.n_pairs)
            level = min(level, -0.1 - max(tops)) if self.link.capped else level
        return self.coordinates(level * (np.array(self.design.names) == "Intercept"))

    def bounds(self, nonpositive: bool) -> np.ndarray:
        """Return constraints on `theta` that keep every coefficient at most 0, or none."""
        rows = self.basis if nonpositive else self.basis[:0]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def limits(self, nonpositive: bool) -> Limits:
        """Return all constraints on `theta`. An unlinked pair needs none: p = 1 rules it out."""
        matrix, bounds = self.links.matrix, self.bounds(nonpositive)
        if not self.link.capped:
            return Limits.through_zero(bounds)
        if self.design.names[0] == "Intercept" and len(self.basis) == 2 and not self.design.offsets:
            # A straight line is highest at one of its ends.
            links = self.links.take(np.array([matrix[:, 1].argmin(), matrix[:, 1].argmax()]))
        else:
            links = self.links.take(np.flatnonzero(matrix.any(axis=1)))
        return Limits(np.vstack([links.matrix, bounds]), np.append(-links.offset, 0 * bounds[:, 0]))

    def _at_links(self, theta: np.ndarray) -> Evaluation:
        if self.link.capped:  # log p is the predictor itself.
            total = self._link_totals
            return total.eta(theta)[0], total.matrix[0], np.zeros_like(self.basis)
        parts = []
        for start in range(0, self.n_links, 1 << 15):
            links = self.links.take(slice(start, start + (1 << 15)))
            value, slope, curvature = self.link.linked(links.eta(theta))
            square = weighted_square(links.matrix, -curvature)
            parts.append((value.sum(), slope @ links.matrix, square))
        return added(parts)

    @cached_property
    def _link_totals(self) -> Predictors:
        return Predictors(*(each.sum(axis=0, keepdims=True) for each in self.links))


def weighted_square(matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the sum over rows x of weight * x x'."""
    return (matrix.T * weight) @ matrix


def _at_unlinked(link: Link, theta: np.ndarray, rows: Rows) -> Evaluation:
    total, gradient, hessian = 0.0, np.zeros(len(theta)), np.zeros((len(theta),) * 2)
    for matrix, weight, eta in rows.unlinked(theta):
        if eta.max() > link.ceiling:
            return -np.inf, gradient, hessian
        value, slope, curvature = link.unlinked(eta)
        total += (weight * value).sum()
        gradient += (weight * slope) @ matrix
        hessian -= weighted_square(matrix, weight * curvature)
    return total, gradient, hessian


def _offsets(rows: Rows) -> tuple:
    """Return the greatest offset, and the log of the weighted sum of their exponentials."""
    offset = rows.predictors.offset
    top = offset.max()
    return [top], [top + np.log((rows.block.weight * np.exp(offset - top)).sum() + 1e-300)]
