"""The likelihood of a decay curve alone, on a few rows, and the search for its global maximum.

The other terms and any node effects are held as an offset. Beyond some thousands, pairs that are
alike in that and in distance are merged, so the search costs the same for any network.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from waxglm.model.active_set import constrained_step
from waxglm.model.chart import Chart
from waxglm.model.effects import HUGE
from waxglm.model.families import Family
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.expressions import log
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Pairs, PairSums

# Up to so many rows are kept as they are: for the estimate, for climbing, and for the first grid.
EXACT_ROWS, _FINE_ROWS, _COARSE_ROWS = 30_000, 2_500, 400
_OCTAVES, _DEPTH = 20, 24
# The data do not bound a parameter whose coordinate has a standard error above this.
_UNBOUNDED = 20.0


class Pull(NamedTuple):
    """A penalty of half the square of ``(function(theta) - target) / width``."""

    function: Callable[[np.ndarray], float]
    target: float
    width: float


class Top(NamedTuple):
    """Parameters `theta`, and the log-likelihood there."""

    theta: np.ndarray
    value: float


@dataclass(frozen=True, eq=False)
class Sketch:
    """The log-likelihood of `rows`, whose offset is all of their predictor but the curve.

    `theta` holds the links' mean of the intercept plus log f, and then a place on the `chart`. If
    it `limits_q`, the intercept is at most 0.
    """

    chart: Chart
    family: Family
    rows: Chunk
    limits_q: bool = False

    @classmethod
    def of(
        cls,
        chart: Chart,
        family: Family,
        sums: PairSums,
        rest: Callable[[Pairs], Any],
        extent: tuple[float, float],
        limits_q: bool,
    ) -> "Sketch":
        """Sketch `sums`; `rest` gives the pairs' offset, which has that `extent` at the links."""
        if sums.cost > EXACT_ROWS:
            return cls(chart, family, _merged(sums, rest, extent, chart.longest, 64), limits_q)
        chunks = list(sums.chunks())
        distance, weight, value, offset = (
            np.concatenate([np.broadcast_to(field(c), len(c.block)) for c in chunks])
            for field in (
                lambda c: c.distance,
                lambda c: c.block.weight,
                lambda c: c.response,
                rest,
            )
        )
        finite = abs(offset) < HUGE / 2
        rows = _rows(distance[finite], weight[finite], value[finite], offset[finite])
        return cls(chart, family, rows, limits_q)

    @cached_property
    def fine(self) -> "Sketch":
        """The same with fewer rows, which still give all but the same maximum."""
        return self._fewer(_FINE_ROWS, 48)

    def intercept(self, theta: np.ndarray) -> float:
        """Return what is added to log f."""
        return float(theta[0] - self._shares @ self._curve(theta[1:])[0])

    def theta(self, intercept: float, place: np.ndarray, exactly: bool = False) -> np.ndarray:
        """Undo `intercept`: `exactly`, or as far as the limits allow."""
        theta = np.append(intercept + self._shares @ self._curve(place)[0], place)
        return theta if exactly else self._inside(theta)

    @property
    def mean_offset(self) -> float:
        """The links' mean offset."""
        return float(self._shares @ self._offset)

    def search(self, known: np.ndarray | None = None) -> Top:
        """Return the best of the climbs from the peaks of a grid, and from a `known` place."""
        lengths = self.rows.distance[(self._shares[:-1] > 0) & (self.rows.distance > 0)]
        grid = self.chart.grid(max(lengths.min(), self.chart.longest * 1e-6))
        places = grid.reshape(grid[..., :1].size or 1, -1)
        values = self.fine._fewer(_COARSE_ROWS, 12)._levelled(places)[1]
        around = maximum_filter(values.reshape(grid.shape[:-1] or 1), 3).ravel()
        peaks = np.flatnonzero((values >= around) & (values > values.max() - 25))
        starts = [*places[peaks[np.argsort(-values[peaks])[:4]]], *[known] * (known is not None)]
        tops = [self.fine.from_place(start) for start in starts or places[:1]]  # type: ignore[arg-type]
        best = max(tops, key=lambda top: top.value)
        if self.fine is self:
            return best
        close = {round(top.value, 2): top for top in tops if top.value > best.value - 1}
        return max(
            (self.from_place(top.theta[1:]) for top in close.values()), key=lambda t: t.value
        )

    def from_place(self, place: np.ndarray, tolerance: float = 1e-9) -> Top:
        """Return the maximum that lies uphill of a `place`."""
        return self.climb(np.append(self._levelled(place[None])[0], place), None, tolerance)

    def climb(self, theta: np.ndarray, pull: Pull | None = None, tolerance: float = 1e-9) -> Top:
        """Return the maximum, less any `pull`, by Newton's method with Levenberg's damping."""
        size, damping = len(theta), 1e-3
        sides = np.vstack([np.eye(size)[1:], -np.eye(size)[1:]])

        def merit(top: Top) -> float:
            gap = 0.0 if pull is None else (pull.function(top.theta) - pull.target) / pull.width
            return top.value - gap * gap / 2

        top = Top(theta, self.value(theta))
        before = merit(top)
        for _ in range(200 if top.value > -np.inf else 0):
            gradient, hessian, limits, room = self._quadratic(top.theta)
            if pull is not None:
                slope = gradient_of(pull.function, top.theta) / pull.width
                gap = (pull.target - pull.function(top.theta)) / pull.width
                gradient, hessian = gradient + gap * slope, hessian + np.outer(slope, slope)
            hessian += np.diag(1e-13 * hessian.diagonal())
            low, high = self.chart.box
            limits = np.vstack([limits, sides])
            room = np.concatenate([room, high - top.theta[1:], top.theta[1:] - low])
            while True:
                step = constrained_step(gradient, hessian + damping * np.eye(size), limits, room)
                if not (hope := gradient @ step) > tolerance and damping > 1e-8:
                    return top
                binds = (limits @ step > room - 1e-10)[: len(room) - len(sides)].any()
                trial = self._inside(top.theta + step, binds)
                after = merit(found := Top(trial, self.value(trial)))
                if after > before or not hope > tolerance:
                    break
                damping = max(4 * damping, hope / (step @ step))
            if not hope > tolerance:
                return top
            damping = max(damping / (8 if after - before > hope / 4 else 1), 1e-10)
            top, before = found, after
        return top

    def value(self, theta: np.ndarray) -> float:
        """Return the log-likelihood."""
        value = self._terms(self._expanded(theta)[0])[0] @ self.rows.block.weight
        return float(value) if np.isfinite(value) else -np.inf

    def information(self, theta: np.ndarray, observed: bool) -> np.ndarray:
        """Return the `observed` or the expected information on `theta`, for the tangent there."""
        eta, columns = self._expanded(theta)
        with np.errstate(all="ignore"):
            weight = self._terms(eta)[2] if observed else self.family.information(eta[:-1])
        return columns[:, :-1] * (weight * self.rows.block.weight) @ columns[:, :-1].T

    def free(self, theta: np.ndarray) -> tuple[int, ...]:
        """Return the parameters that the data bound; if either of two would do, the scale."""
        information, place = self.information(theta, True), theta[1:]
        information += np.eye(len(theta)) * 1e-12
        information[0, 0] += 1e-6
        inside = (place > self.chart.box[0] + 1e-6) & (place < self.chart.box[1] - 1e-6)
        _, _, limits, room = self._quadratic(theta)
        information += 1e3 * limits[room < 1e-9].T @ limits[room < 1e-9]
        for free in [(0, 1), (0,), (1,)]:
            if free[-1] < len(place) and inside[[*free]].all():
                kept = [0, *(k + 1 for k in free)]
                own = information[np.ix_(kept, kept)]
                rest = own[1:, 1:] - np.outer(own[0, 1:], own[0, 1:]) / own[0, 0]
                if np.linalg.eigvalsh(rest)[0] > _UNBOUNDED**-2 + 1e-10 * rest.trace():
                    return free
        return ()

    @cached_property
    def _distance(self) -> np.ndarray:
        """The rows' distances, and 0 for one more row that stands for q."""
        return np.append(self.rows.distance, 0.0)

    @cached_property
    def _offset(self) -> np.ndarray:
        return np.append(self.rows.offset, 0.0)

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each row's share of the links."""
        block = self.rows.block
        counts = block.weight * (1.0 if self.family.has_dispersion else block.response)
        return np.append(counts / counts.sum(), 0.0)

    @cached_property
    def _limited(self) -> np.ndarray:
        """The rows whose predictor may reach 0, and no more."""
        return np.flatnonzero(
            np.append((self.rows.block.response == 1) & self.family.capped, self.limits_q)
        )

    def _curve(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log f, and its derivatives by the coordinates (rows)."""
        known = vars(self).get("_known")
        if known is None or not np.array_equal(known[0], place):
            values = np.array(self.chart.curve(self._distance, self.chart.logs(place)))
            values = np.maximum(np.minimum(values / self.family.stretch, 1e50), -1e50)
            known = vars(self)["_known"] = place, values[0], self.chart.slopes(place).T @ values[1:]
        return known[1], known[2]

    def _expanded(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictors, and their derivatives by `theta` (rows)."""
        value, slopes = self._curve(theta[1:])
        columns = np.ones((len(theta), len(value)))
        np.subtract(slopes, (slopes @ self._shares)[:, None], out=columns[1:])
        return value + (theta[0] - self._shares @ value) + self._offset, columns

    def _terms(self, eta: np.ndarray) -> tuple:
        """Return the family's terms for one row of predictors or several."""
        shape, response = eta[..., :-1].shape, self.rows.block.response
        with np.errstate(all="ignore"):
            terms = self.family.terms(
                eta[..., :-1].ravel(), np.broadcast_to(response, shape).ravel()
            )
        return tuple(np.reshape(term, shape) for term in terms)

    def _inside(self, theta: np.ndarray, binds: bool = False) -> np.ndarray:
        """Return `theta` within the limits, or on one if it `binds`."""
        theta = np.append(theta[0], np.clip(theta[1:], *self.chart.box))
        excess = self._expanded(theta)[0][self._limited].max(initial=-np.inf)
        theta[0] -= excess if binds else max(excess, 0)
        return theta

    def _quadratic(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the gradient, a positive curvature, and the nearest limits with their room."""
        eta, columns = self._expanded(theta)
        _, slope, curvature = (np.append(t * self.rows.block.weight, 0.0) for t in self._terms(eta))
        gradient, hessian = columns @ slope, columns * curvature @ columns.T
        nearest = self._limited[np.argsort(-eta[self._limited])[:8]]
        if len(nearest) and eta[nearest[0]] > -1e-9:  # The limit bends too.
            slope[nearest[0]] -= max(gradient[0], 0)
        bend, at = np.zeros_like(hessian), columns @ slope
        for k in range(1, len(theta)):
            bend[k] = (
                self._expanded(theta + 1e-6 * (np.arange(len(theta)) == k))[1] @ slope - at
            ) / 1e-6
        scale = np.sqrt(np.abs(hessian.diagonal()) + np.abs(bend.diagonal()) + 1e-12)
        sizes, axes = np.linalg.eigh((hessian - (bend + bend.T) / 2) / np.outer(scale, scale))
        root = axes * np.sqrt(np.abs(sizes)) * scale[:, None]
        return gradient, root @ root.T, columns[:, nearest].T, np.maximum(-eta[nearest], 0)

    def _levelled(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return about the best ``theta[0]`` at each of `places`, and the values there."""
        block, family = self.rows.block, self.family
        eta = np.array([self.chart.curve(self._distance, self.chart.logs(p))[0] for p in places])
        eta = np.maximum(eta / family.stretch, -1e50)
        eta += self._offset - (eta @ self._shares)[:, None]
        if family.has_dispersion:
            level = np.full(
                len(eta), self._shares[:-1] @ (family.predictor(block.response) - self.rows.offset)
            )
        else:
            top = eta[:, :-1].max(axis=1)
            expected = np.exp(eta[:, :-1] - top[:, None]) @ block.weight
            level = np.log(block.weight @ block.response / expected) - top
        most = -eta[:, self._limited].max(axis=1, initial=-np.inf)
        wall = -eta[:, :-1][:, (block.response < 1) & family.capped].max(axis=1, initial=-np.inf)
        level = np.minimum(np.minimum(level, most), wall - 0.1)
        for _ in range(3):
            _, slope, curvature = (t @ block.weight for t in self._terms(eta + level[:, None]))
            step = (np.nan_to_num(slope) / np.nan_to_num(curvature).clip(1e-9)).clip(-3, 3)
            level = np.minimum(level + np.minimum(step, 0.8 * (wall - level)), most)
        values = self._terms(eta + level[:, None])[0] @ block.weight
        return level, np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)

    def _fewer(self, most: int, per_octave: int) -> "Sketch":
        if len(self.rows.block) <= most:
            return self
        linked = self._offset[self._shares > 0]
        extent, longest = (linked.min(), linked.max()), self.chart.longest
        return replace(
            self, rows=_merged(Rows(self.rows), lambda p: p.offset, extent, longest, per_octave)
        )


def gradient_of(function: Callable[[np.ndarray], float], theta: np.ndarray) -> np.ndarray:
    """Return a gradient by forward differences."""
    here = function(theta)
    return np.array([function(theta + h) - here for h in 1e-6 * np.eye(len(theta))]) / 1e-6


def _merged(
    sums: PairSums, rest: Callable, extent: tuple[float, float], longest: float, per_octave: int
) -> Chunk:
    """Return a row at the means of the links, and of the other pairs, by distance and offset."""
    varies = extent[1] > extent[0]
    per_octave, steps = (per_octave // 2, per_octave / 24) if varies else (per_octave, 0)
    count, levels = 2 * _OCTAVES * per_octave, int(_DEPTH * steps) + 1

    def integrand(pairs: Pairs) -> tuple:
        offset, octaves = rest(pairs), log(pairs.distance * (1 / longest)) / np.log(2)
        # A cell ends just beyond the longest link, as a threshold would.
        cell = np.floor(np.clip((octaves - 1e-11 + _OCTAVES) * per_octave, 0.0, count - 1.0))
        if varies:
            depth = np.clip((extent[1] + 3 - offset) * steps, 0.0, levels - 1.0)
            cell = cell * levels + np.floor(depth)
        cell = 2 * cell + (pairs.response != 0)
        columns = Columns.of([1.0, pairs.distance, 1.0 * pairs.response, offset])
        return (pairs.sum(1.0 * (abs(offset) < HUGE / 2), columns, (cell, 2 * count * levels)),)

    (totals,) = sums.total(integrand)
    weight, *others = totals[totals[:, 0] > 0].T
    distance, value, offset = others / weight
    return _rows(distance, weight, value, offset if varies else np.full(len(weight), extent[0]))


def _rows(distance: np.ndarray, weight: np.ndarray, value: np.ndarray, offset: np.ndarray) -> Chunk:
    block = Block(distance, value != 0, weight, value=None if value.dtype == bool else value)
    return Chunk(block, Predictors(Columns(np.empty((0, len(block)))), 1.0 * offset), 0)
