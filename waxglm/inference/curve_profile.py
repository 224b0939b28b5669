"""Profile intervals for the parameters of a decay curve, and one-sided ones for where it ends."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from waxglm.fit.curve_search import binned
from waxglm.geometry.lengths import FUZZ
from waxglm.inference.profile import Profile, Quantity
from waxglm.model.fit import Fit
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Groups, Pairs, Rows
from waxglm.pairs.expressions import DISTANCE, count_below
from waxglm.predictor.curve import CurveTerm

# An interval has no end if it reaches this far, in logs, from 1 or from the longest edge.
_ENDLESS = np.arcsinh(40.0)
_STEP = 1e-5


class CurveProfile(Profile):
    """The profile of "q", "scale", "shape" and "half_distance", all in logs, in the class `group`.

    It is taken on merged pairs with the other terms held. It is then widened until its curvature
    agrees with the fit's covariance, which allows for those terms and for shared nodes.
    """

    enough = 50

    def __init__(self, fit: Fit, term: CurveTerm, group: int) -> None:
        whole = fit.model.likelihood(fit.route, fit.coefficients.predictor)
        if fit.objective is not None:  # A correction for bias may have fitted another family.
            whole = replace(whole, family=fit.objective.family)
        super().__init__(*binned(whole, fit.coefficients.vector, slice(group, group + 1)))
        self._fit, self._term, self._group, self._curve = fit, term, group, term.curve
        self._own = term.of_class(slice(group, group + 1))
        self._free, self._longest = term.free[:, group], term.longest[group]

    def estimate(self, name: str, vector: np.ndarray | None = None) -> float:
        """Return the log of a quantity, by default at the fit."""
        vector, edges = self._start if vector is None else vector, self.likelihood.route.edges
        if name in self._curve.smooth:
            return float(self._own.logs(vector[1:, None])[0][self._curve.smooth.index(name), 0])
        logs, _, centres = self._own.at(vector[1:])
        intercept = vector[0] - centres[0, 0] / self._term.stretch
        if name == "q":
            return float(intercept)
        offset = np.average(edges.offset, weights=edges.block.weight * abs(edges.response))
        fall = self._fit.family.link.halving(intercept + offset)
        if self._curve.end:  # As if the curve went on, since the profile needs a smooth quantity.
            logs = np.vstack([logs[:-1], [700.0]])
        return float(np.clip(self._curve.log_reach(logs[:, 0], float(fall)), -700, 700))

    def interval(self, name: str, quantile: Callable[[np.ndarray], float]) -> tuple[float, float]:
        """Return the limits of the log of a quantity; `quantile` gives t for its coefficients."""
        row, inflation = self._spread(name)
        low, high = self._values(name, self._ends(name, quantile(row) * np.sqrt(inflation)))
        return min(low, self.estimate(name)), max(high, self.estimate(name))

    def points(self, name: str, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Return values of the log of a quantity, and their signed roots out to about `reach`."""
        root = np.sqrt(self._spread(name)[1])
        low, high = np.clip(self._ends(name, reach * root), -_ENDLESS, _ENDLESS)
        places, roots = self.trace(self._quantity(name), (low, high))
        # Beyond this, the profile of a parameter that is not identified is flat.
        bends = np.flatnonzero(np.abs(np.diff(roots)) > 1e-3 * root)
        shown = slice(bends[0], bends[-1] + 2) if len(bends) else slice(None)
        return self._values(name, places[shown]), roots[shown] / root

    def end_limit(self, alpha: float) -> float:
        """Return the end at which so long a gap after the last edge has probability `alpha`."""
        fit, data, family = self._fit, self._fit.data, self._fit.family
        end = self._longest * (1 + FUZZ)
        if (high := data.span[1]) <= end:
            return np.inf
        edges, at = end + (high - end) * np.geomspace(1e-9, 1 + 1e-9, 3000), fit.coefficients
        logs, _, centres = self._term.at(at[self._term])
        others = at.predictor.replaced(self._term, None)
        rest = np.delete(at.vector, at.predictor.part(self._term))

        def eta(pairs: Pairs) -> np.ndarray:  # As if the curve went on.
            own = self._curve(pairs.distance, [*logs[:-1, self._group], np.log(2 * high)])[0]
            return others.eta(pairs, rest) + own - centres[0, self._group]

        def expected(pairs: Pairs) -> np.ndarray:
            capped = np.minimum(eta(pairs), family.link.ceiling - 1e-9)
            counted = pairs.trials * (pairs.distance > end) * (pairs.classes == self._group)
            return -counted * family.of_one_trial(False, capped).loglike

        if isinstance(data, Lengths):
            rule = data.region.rule(end, high, edges[::60])
            mass = data.n_candidates * np.exp(rule.log_weight + eta(data.at_distances(rule.t)))
            return float(np.interp(-np.log(alpha), np.cumsum(mass), rule.t, right=np.inf))
        # Heavy flows bunch the edges, so a gap is likelier than their mean says.
        bunching = 1.0
        if data.has_values:
            bunching = max(fit.covariance.inflations(fit.edge_means(self._group)[None])[0], 1)
        counts = fit.route.sums.add_up(
            expected, Groups(len(edges) + 1, count_below(edges, DISTANCE))
        )
        beyond = np.cumsum(counts) > -np.log(alpha) * bunching
        return float(edges[min(np.argmax(beyond), len(edges) - 1)]) if beyond.any() else np.inf

    def _quantity(self, name: str) -> Quantity:
        """Return the arcsinh of the log, in which a walk soon crosses a flat stretch."""
        middle = self._middle(name)

        @cache
        def known(vector: bytes) -> np.ndarray:
            return np.arcsinh([self.estimate(name, np.frombuffer(vector)) - middle])

        values = lambda vector: known(vector.tobytes())  # noqa: E731
        return Quantity(values, partial(_gradient, values))

    def _middle(self, name: str) -> float:
        return np.log(self._longest) if name in ("scale", "half_distance") else 0.0

    def _values(self, name: str, places: np.ndarray) -> np.ndarray:
        """Undo `_quantity`. The top is off the estimate by any correction, and by merging rows."""
        shift = self.estimate(name) - self.estimate(name, self.optimum.vector)
        return np.sinh(places) + self._middle(name) + (shift if self._free.all() else 0.0)

    def _ends(self, name: str, reach: float) -> np.ndarray:
        quantity, ends, box = self._quantity(name), [], self.likelihood.predictor.box
        slope = quantity.rows(self.optimum.vector)[0]
        variance = max(slope @ np.linalg.pinv(self.optimum.information) @ slope, 0)
        step = np.clip(reach * np.sqrt(variance), 1e-4, 0.4)
        for side in (-1, 1):
            at, vector = self.limit(
                quantity, side * reach, step, step / 2 / reach, 2e-3, 0.8, _ENDLESS
            )
            ratio = 2 * (self.optimum.value - self.likelihood.evaluate(vector).value)
            is_open = name != "q" and (abs(vector - box) < 1e-3).any() and ratio < 0.99 * reach**2
            ends.append(side * np.inf if is_open else at)
        return np.array(ends)

    def _spread(self, name: str) -> tuple[np.ndarray, float]:
        """Return a quantity's weights on the coefficients, and its variance over that here."""
        fit, at, few = self._fit, self._fit.coefficients, self.likelihood
        kept, edges = np.append(True, self._free), few.route.edges
        # The first coordinate here is the edges' mean predictor, and the others are the fit's own.
        places = np.linalg.inv(at.basis)[at.predictor.part(self._term)]
        places = places[self._term.index[1] == self._group]
        columns = self._own.linearize(edges, self._start[1:])[1]
        centres = (edges.sum(1.0, columns) @ self._own.coding)[self._free] / edges.sum(1.0)
        (gradient,) = _gradient(lambda v: np.array([self.estimate(name, v)]), self._start)[:, kept]
        if not np.abs(gradient).max() > 1e-6:  # It is held, so any parameter must stand for it.
            gradient = np.eye(len(gradient))[-1]
        row = gradient @ np.vstack([fit.edge_means(self._group) - centres @ places, places])
        rows = few.route.sums
        assert isinstance(rows, Rows)
        eta, x = few.predictor.linearize(rows, self._start)
        # The expected information is infinite where p = 1, which a row may reach beside effects.
        if at.at_boundary or isinstance(fit.data, Lengths) or eta.max() >= few.family.link.ceiling:
            information = few.evaluate(few.start(self._start)).information
        else:
            coding = few.predictor.coding
            information = coding.T @ rows.gram(few.family.information(eta), x) @ coding
        with np.errstate(all="ignore"):
            here = gradient @ np.linalg.pinv(information[np.ix_(kept, kept)]) @ gradient
            inflation = row @ fit.covariance.matrix @ row / here
        least = 0.0 if fit.data.has_values or at.effects else 1.0
        return row, max(inflation, least) if 0 < inflation < np.inf else 1.0


def _gradient(function: Callable[[np.ndarray], np.ndarray], vector: np.ndarray) -> np.ndarray:
    """Return derivatives (rows) by forward differences."""
    changes = [function(vector + h) - function(vector) for h in _STEP * np.eye(len(vector))]
    return np.transpose(changes) / _STEP
