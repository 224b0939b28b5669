"""The likelihood with one effect for each node, and its maximum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from waxglm.errors import DataError, EstimationError, listing
from waxglm.fitting.curvature import Curvature, Sieve, indicator_rows
from waxglm.fitting.effects import NodeEffects, at_both, infinite_effects, places
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import Link
from waxglm.fitting.rows import Rows
from waxglm.pairs.workers import added, progress

MAX_ITERATIONS = 200

_LONGEST_STEP = 3.0
_DRIFT = 0.03
_FIRST_BARRIER, _LAST_BARRIER = 0.03, 1e-9
_ON_BOUNDARY = 1e-6
_PERFECT = 1e-3
# Effects that grow without limit keep this much information, so that the slopes' can be found.
_LEAST_INFORMATION = 1e-8


@dataclass(frozen=True, eq=False)
class Point:
    """The slopes and then the effects, with the log-likelihood there and what it is made of."""

    vector: np.ndarray
    value: float
    gradient: np.ndarray
    link_eta: np.ndarray
    link_weight: np.ndarray
    sifted: tuple


class NodeLikelihood:
    """The log-likelihood as a function of the slopes in `theta`, and of the node effects.

    The effects include the intercept, which is their mean over the ends of the links.

    Attributes
    ----------
    to_theta : ndarray
        The matrix that turns the slopes and effects into the likelihood's `theta`.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        about, self.likelihood = likelihood.observed.about, likelihood
        if likelihood.design.names[0] != "Intercept":
            raise DataError("Node effects include an intercept. Leave out the formula's '- 1'.")
        assert about.n_nodes is not None
        self.shift, self.terms = about.n_nodes * about.directed, len(likelihood.basis) - 1
        self.size = size = about.n_nodes + self.shift
        (links,) = likelihood.total(partial(_link_ends, self.shift))
        self._ends = ends = tuple(np.hstack(links))
        self.links = indicator_rows(likelihood.links.matrix[:, 1:], ends, size)
        self._infinite = infinite_effects(
            likelihood, ends, self.shift, size, likelihood.link.capped
        )
        free = self._infinite == 0
        self._degree = at_both(ends, free[ends[0]] & free[ends[1]], size)
        if not self._degree.any():
            raise EstimationError(
                "The nodes' degrees alone determine every link, as in a star, so node effects "
                "leave nothing to estimate. Fit without them."
            )
        self.to_theta = np.zeros((self.terms + 1, self.terms + size))
        self.to_theta[0, self.terms :] = 2 * self._degree / self._degree.sum()
        self.to_theta[0] /= likelihood.basis[0, 0]
        self.to_theta[1:, : self.terms] = np.eye(self.terms)

    def effects(self, vector: np.ndarray) -> NodeEffects:
        """Return the effects less the intercept; senders' and receivers' are centred apart."""
        about = self.likelihood.observed.about
        values = vector[self.terms :].reshape(1 + about.directed, -1)
        degree = self._degree.reshape(values.shape)
        values = values - (values * degree).sum(axis=1, keepdims=True) / degree.sum(axis=1)[:, None]
        (sources, targets) = self.likelihood.total(partial(_roles, self.shift, self.size))
        two_sided = not (sources * targets).any()
        return NodeEffects(values.ravel(), self.shift, self.size - 1 - two_sided)

    def start(self) -> Point:
        """Return a point with no slopes, and about the right degrees."""
        likelihood = self.likelihood
        level = (likelihood.basis @ likelihood.start())[0] / 2
        effects = level + np.log(np.maximum(self._degree, 0.5) / self._degree.mean())
        if likelihood.link.capped:
            effects = np.minimum(effects, level if likelihood.design.offsets else level / 4)
        effects = np.where(self._infinite == 0, effects, self._infinite)
        vector = np.concatenate([np.zeros(self.terms), effects])
        point = self.evaluate(vector, Sieve.after(self._degree, likelihood.n_links))
        assert point is not None
        self._require_identified(point)
        return point

    def at(self, theta: np.ndarray, effects: NodeEffects) -> Point:
        """Return the point of an estimate, lowered by a hair to keep p < 1 through rounding."""
        level = theta[0] * self.likelihood.basis[0, 0] - _LAST_BARRIER
        vector = np.concatenate([theta[1:], effects.values + level / 2])
        point = self.evaluate(vector, Sieve.after(self._degree, self.likelihood.n_links))
        assert point is not None
        return point

    def evaluate(
        self, vector: np.ndarray, sieve: Sieve | Point, floor: float = -np.inf
    ) -> Point | None:
        """Return the point at `vector`, or None if it is impossible or below `floor`.

        In place of a `sieve`, a point nearby can lend its curvature, which halves the work.
        """
        link = self.likelihood.link
        eta = self.links @ vector + self.likelihood.links.offset
        if link.capped and eta.max() >= 0:
            return None
        value, slope, curvature = link.linked(eta)
        fresh = None if isinstance(sieve, Point) else sieve
        part = partial(_at_unlinked, link, vector, self.shift, fresh, floor - value.sum())
        total, gradient, *sifted = self.likelihood.total(part)
        if not (total := total + value.sum()) > floor:
            return None
        parts = sieve.sifted if isinstance(sieve, Point) else tuple(sifted)
        return Point(vector, total, gradient + slope @ self.links, eta, -curvature, parts)

    def maximize(
        self, point: Point, springs: np.ndarray | None = None, targets: np.ndarray | float = 0.0
    ) -> Point:
        """Maximise the log-likelihood less half of ``|springs @ theta - targets|^2``.

        Under the log link, a barrier that fades away keeps p < 1 at the links; this is a
        primal-dual interior-point method.
        """
        springs = self.to_theta[:0] if springs is None else springs @ self.to_theta
        capped, links = self.likelihood.link.capped, self.links
        barrier = _FIRST_BARRIER * capped
        if capped and point.link_eta.max() > -_ON_BOUNDARY * 1e3:
            lowered = point.vector - _FIRST_BARRIER * (np.arange(links.shape[1]) >= self.terms)
            point = self.evaluate(lowered, self._sieve(point)) or point
        force, drift = barrier / _slack(point, capped), 0.0

        def merit(point: Point) -> float:
            stretch = springs @ point.vector - targets
            held = barrier * np.log(_slack(point, capped)).sum()
            return float(point.value + held - stretch @ stretch / 2)

        for _ in progress(range(MAX_ITERATIONS), None, "node effects"):
            slack = _slack(point, capped)
            gradient = point.gradient - (barrier / slack) @ links
            gradient -= (springs @ point.vector - targets) @ springs
            # This damping vanishes at the maximum, and keeps any one effect from leaping.
            ridge = np.abs(gradient) / _LONGEST_STEP * (np.arange(len(gradient)) >= self.terms)
            weight = point.link_weight + force / slack
            step = Curvature(point.sifted, links, weight, ridge, springs).solve(gradient)
            gain, rise = gradient @ step, links @ step
            if point.value > -_PERFECT and not len(springs):
                raise EstimationError(
                    "No finite estimate exists, because of separation: the node effects, with "
                    f"{listing(self.likelihood.design.names)}, can fit every pair exactly, as in "
                    "a star or a chain. Fit without them."
                )
            if gain < 1e-10 and barrier <= _LAST_BARRIER:
                self._require_settled(step)
                return point
            size = min(1, 0.99 / max((rise / slack).max(), 1e-300)) if capped else 1
            before, noise = merit(point), 1e-12 * abs(point.value)
            floor, drift = 2 * before - 100, drift + size * np.abs(step).max()
            sieve, drift = (point, drift) if drift < _DRIFT else (self._sieve(point), 0.0)
            for _ in range(60):
                trial = self.evaluate(point.vector + size * step, sieve, floor)
                if trial is not None and merit(trial) >= before + 1e-4 * size * gain - noise:
                    break
                size /= 2
            else:
                break
            point = trial
            change = (barrier + force * rise) / slack - force
            force = np.maximum(force + change, 0.01 * force)
            if size > 0.5 and gain < barrier * len(slack) and barrier > _LAST_BARRIER:
                barrier = max(barrier * min(0.2, barrier**0.25), _LAST_BARRIER)
        raise EstimationError(
            "The fit with node effects did not converge. Together with the other terms, they "
            "probably come close to separating the linked pairs from the rest. Use fewer terms."
        )

    def is_on_boundary(self, point: Point) -> bool:
        """Whether some link has p = 1 under the log link."""
        return self.likelihood.link.capped and bool(point.link_eta.max() > -_ON_BOUNDARY)

    def influence(
        self, point: Point, weigh: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return how `theta` moves with each entry of the gradient, and its covariance.

        `weigh` gives a pair's information from its predictor. The sparse stand-in for the
        information gives a first answer, and passes over all the pairs correct it.
        """
        goal, pairs = self.to_theta.T, partial(_pieces, point.vector, self.shift)
        sieve = self._sieve(point)
        sifted = self.likelihood.total(
            lambda rows: added(sieve.sift(x, ends, weigh(eta)) for x, ends, eta, _ in pairs(rows))
        )
        ridge = _LEAST_INFORMATION * (np.arange(len(goal)) >= self.terms)
        unweighted = np.zeros(self.links.shape[0])
        curvature = Curvature(sifted, self.links, unweighted, ridge, self.to_theta[:0])
        answer, missing = np.zeros_like(goal), goal
        for _ in range(50):
            change = np.column_stack([curvature.solve(column, 1e-8) for column in missing.T])
            covariance = answer.T @ (goal + missing)
            if ((change * missing).sum(axis=0) < 1e-8 * covariance.diagonal()).all():
                covariance += change.T @ missing
                return answer + change, (covariance + covariance.T) / 2
            answer = answer + change
            missing = goal - self.likelihood.total(partial(_times, pairs, weigh, answer))[0]
            missing -= ridge[:, None] * answer
        raise EstimationError(
            "The data barely constrain the terms beside the node effects, so they have no "
            "standard errors. Use fewer terms, or more data."
        )

    def _sieve(self, point: Point) -> Sieve:
        return Sieve.after(point.sifted[0], self.likelihood.n_links)

    def _require_identified(self, point: Point) -> None:
        """Raise if the node effects can stand in for some mix of the terms."""
        if not (terms := self.terms):
            return
        free = self._infinite == 0
        weight = 0.1 * (free[self._ends[0]] & free[self._ends[1]])
        ridge = np.zeros(self.links.shape[1])
        whole = Curvature(point.sifted, self.links, weight, ridge, self.to_theta[:0]).matrix
        diagonal, _, _, kept = point.sifted
        nodes = Curvature(
            (diagonal, np.zeros((0, 0)), np.zeros((0, self.size)), kept),
            indicator_rows(np.zeros((len(weight), 0)), self._ends, self.size),
            weight,
            ridge[terms:],
            np.zeros((0, self.size)),
        )
        square, mixed = np.hsplit(whole[:terms].toarray(), [terms])
        left = square - mixed @ np.column_stack([nodes.solve(row, 1e-10) for row in mixed])
        sizes, directions = np.linalg.eigh(left)
        if sizes[0] < 1e-8 * square.trace():
            raise EstimationError(
                f"The node effects already account for {listing(self._names(directions[:, 0]))}, "
                "as they do for any term that is a sum of one part for each node, such as "
                "total(a) or a_source. Drop the term, or the node effects."
            )

    def _require_settled(self, step: np.ndarray) -> None:
        """Raise if the slopes still move, though the likelihood has all but stopped rising."""
        if np.abs(step[: self.terms]).max(initial=0) > 1e-2:
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                f"effects, {listing(self._names(step[: self.terms]))} can mark out pairs that are "
                "all linked or all unlinked. Drop the term or the node effects, or fit more data."
            )

    def _names(self, direction: np.ndarray) -> list[str]:
        basis, names = self.likelihood.basis[1:, 1:], self.likelihood.design.names[1:]
        share = np.abs(basis @ direction) / np.linalg.norm(basis, axis=1)
        return [name for name, each in zip(names, share, strict=True) if each > 0.01 * share.max()]


def _slack(point: Point, capped: bool) -> np.ndarray:
    return -point.link_eta if capped else np.ones(len(point.link_eta))


def _link_ends(shift: int, rows: Rows) -> tuple:
    return ([np.array(places(rows.block[rows.block.linked], shift))],)


def _roles(shift: int, size: int, rows: Rows) -> tuple:
    return tuple(np.bincount(end, minlength=size) > 0 for end in places(rows.block, shift))


def _pieces(vector: np.ndarray, shift: int, rows: Rows) -> Iterator[tuple]:
    """Yield the slopes' predictors, the effects' places, the linear predictor, and the links."""
    for part, links in rows.parts:
        x, ends = rows.predictors.take(part), places(rows.block[part], shift)
        yield x.matrix[:, 1:], ends, along(vector, x.matrix[:, 1:], ends) + x.offset, links


def _at_unlinked(
    link: Link, vector: np.ndarray, shift: int, sieve: Sieve | None, floor: float, rows: Rows
) -> tuple:
    """Return the unlinked pairs' log-likelihood, gradient and sifted curvature."""
    parts = []
    for matrix, ends, eta, links in _pieces(vector, shift, rows):
        eta[links] = -np.inf
        value, slope, curvature = link.unlinked(eta)
        # A hopeless point could fill memory with pairs of high curvature.
        if eta.max() > link.ceiling or not value.sum() > floor:
            return (-np.inf, 0.0, 0.0, 0.0, 0.0, [])[: 2 if sieve is None else 6]
        at_nodes = at_both(ends, slope, len(vector) - matrix.shape[1])
        sifted = () if sieve is None else sieve.sift(matrix, ends, -curvature)
        parts.append((value.sum(), np.concatenate([slope @ matrix, at_nodes]), *sifted))
    return added(parts)


def _times(
    pairs: Callable[[Rows], Iterator[tuple]],
    weigh: Callable[[np.ndarray], np.ndarray],
    columns: np.ndarray,
    rows: Rows,
) -> tuple:
    """Return these pairs' information times `columns`."""
    total = np.zeros(columns.shape[::-1])
    for matrix, ends, eta, _ in pairs(rows):
        weight, terms = weigh(eta), matrix.shape[1]
        for column, result in zip(np.ascontiguousarray(columns.T), total, strict=True):
            moved = weight * along(column, matrix, ends)
            result[:terms] += moved @ matrix
            result[terms:] += at_both(ends, moved, len(column) - terms)
    return (total.T,)


def along(vector: np.ndarray, matrix: np.ndarray, ends: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return what a change by `vector` in the slopes and effects adds to each pair's predictor."""
    slopes, effects = np.split(vector, [matrix.shape[1]])
    return matrix @ slopes + effects.take(ends[0]) + effects.take(ends[1])
