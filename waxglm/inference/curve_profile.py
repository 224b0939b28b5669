"""Profile intervals for the parameters of a decay curve, and one-sided ones for where it ends."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from waxglm.inference.fit import Fit
from waxglm.model.families import Binomial
from waxglm.model.sketch import Pull, Sketch, Top, gradient_of
from waxglm.observed.lengths import Lengths
from waxglm.pairs.expressions import count_below
from waxglm.pairs.sums import Pairs

# An interval has no end if it reaches this far, in logs, from 1 or from the longest link.
_ENDLESS = np.arcsinh(40.0)


class CurveProfile:
    """The profile likelihood of "q", "scale", "shape" and "half_distance", all in logs.

    It is taken on the fit's `Sketch`, and then widened until its curvature agrees with the fit's
    covariance, which allows for the other terms and for shared nodes.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit, self.tangent = fit, fit.design.tangent
        self._search = fit.model.curve_search(fit.route)

    def estimate(self, name: str) -> float:
        """Return the log of a quantity."""
        return self._function(name)(self._fitted)

    def interval(self, name: str, quantile: Callable[[np.ndarray], float]) -> tuple[float, float]:
        """Return the limits of the log of a quantity; `quantile` gives t for its coefficients."""
        row, inflation = self._spread(name)
        reach, own = quantile(row) * np.sqrt(inflation), self.estimate(name)
        low, high = (self._path(name, side * reach)[-1][0] for side in (-1, 1))
        return min(low, own), max(high, own)

    def points(self, name: str, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Return values of the log of a quantity, and their signed roots out to about `reach`."""
        root = np.sqrt(self._spread(name)[1])
        points = [p for side in (-1, 1) for p in self._path(name, side * reach * root, 8)]
        values, roots = np.array(sorted(point for point in points if np.isfinite(point[0]))).T
        # Beyond this, the profile of a parameter that is not identified is flat.
        bends = np.flatnonzero(np.abs(np.diff(roots)) > 1e-3 * root)
        shown = slice(bends[0], bends[-1] + 2) if len(bends) else slice(None)
        return values[shown], roots[shown] / root

    def end_limit(self, alpha: float) -> float:
        """Return the end at which so long a gap after the last link has probability `alpha`."""
        fit, (end,) = self.fit, self.tangent.ends
        if (high := fit.observed.span[1]) <= end:
            return np.inf
        edges = end + (high - end) * np.geomspace(1e-9, 1 + 1e-9, 3000)
        curve, logs = self.tangent.curve, np.append(self.tangent.logs[:-1], np.log(2 * high))
        rest = self._search.rest(fit.coefficients)
        data = fit.observed

        def expected(pairs: Pairs) -> tuple:
            eta = fit.params[0] + rest.eta(pairs) + curve(pairs.distance, logs)[0]
            mean = -fit.family.terms(np.minimum(eta, -1e-9) if fit.family.capped else eta, False)[0]
            groups = count_below(edges, pairs.distance), len(edges) + 1
            return (pairs.sum((pairs.distance > end) * mean, by=groups),)

        if isinstance(data, Lengths):
            rule = data.region.rule(end, high, edges[::60])
            mass = data.n_candidates * np.exp(
                rule.log_weight + fit.params[0] + curve(rule.t, logs)[0]
            )
            return float(np.interp(-np.log(alpha), np.cumsum(mass), rule.t, right=np.inf))
        (counts,) = fit.route.sums.total(expected)
        # Hubs and heavy flows bunch the links, so a gap is likelier than their mean says.
        bunching = max(fit.covariance.inflations(fit.link_means[None])[0], 1) * fit.family.unit
        beyond = np.cumsum(counts) * fit.family.unit > -np.log(alpha) * (
            1 if fit.family.is_binary else bunching
        )
        return float(edges[min(np.argmax(beyond), len(edges) - 1)]) if beyond.any() else np.inf

    @cached_property
    def _sketch(self) -> Sketch:
        return self._search.sketch(self.fit.coefficients).fine

    @cached_property
    def _fitted(self) -> np.ndarray:
        """The fit's own `theta`."""
        place = self._search.chart.place(self.tangent.logs)
        return self._sketch.theta(self.fit.params[0] / self.fit.family.stretch, place, exactly=True)

    @cached_property
    def _top(self) -> Top:
        return self._sketch.from_place(self._fitted[1:])

    def _function(self, name: str) -> Callable[[np.ndarray], float]:
        sketch, chart = self._sketch, self._search.chart
        if name == "q":
            return sketch.intercept
        if name in chart.curve.smooth:
            return lambda theta: float(chart.logs(theta[1:])[chart.curve.smooth.index(name)])
        family, rest = self.fit.family, 0.0
        if family.name not in ("log", "identity"):
            rest = sketch.mean_offset

        def half(theta: np.ndarray) -> float:
            fall = np.log(2)
            if family.name not in ("log", "identity"):
                assert isinstance(family, Binomial)
                top = np.array([max(sketch.intercept(theta) + rest, -20.0)])
                fall = (top - family.link(np.exp(family.linked(top)[0]) / 2))[0]
            return float(np.clip(chart.curve.log_reach(chart.logs(theta[1:]), fall), -700, 700))

        return half

    def _spread(self, name: str) -> tuple[np.ndarray, float]:
        """Return a quantity's weights on the coefficients, and its variance over the sketch's."""
        fit, sketch, theta = self.fit, self._sketch, self._fitted
        kept = [0, *(k + 1 for k in self.tangent.free)]
        # Each of the free coordinates of `theta`, as a combination of the coefficients.
        to_theta = np.zeros((len(kept), len(fit.params)))
        to_theta[0, 0] = 1
        to_theta[0, fit.design.of_curve] = self.tangent.centres[1:]
        to_theta[0] /= fit.family.stretch
        slopes = self._search.chart.slopes(theta[1:])[np.ix_(self.tangent.free, self.tangent.free)]
        to_theta[1:, fit.design.of_curve] = np.linalg.inv(slopes)
        if fit.coefficients.n_params > len(kept) and name != "q":
            to_theta[0] = fit.link_means
        gradient = gradient_of(self._function(name), theta)[kept]
        if not np.abs(gradient).max() > 1e-6:  # It is held, so any parameter must stand for it.
            gradient = np.eye(len(kept))[-1]
        information = sketch.information(theta, fit.at_boundary)[np.ix_(kept, kept)]
        row = gradient @ to_theta
        with np.errstate(all="ignore"):
            inflation = row @ fit.cov @ row / (gradient @ np.linalg.pinv(information) @ gradient)
        least = 1.0 if fit.family.is_binary and fit.effects is None else 0.0
        return row, max(inflation, least) if 0 < inflation < np.inf else 1.0

    def _path(self, name: str, reach: float, pieces: int = 1) -> list[tuple[float, float]]:
        """Return values and their signed roots, from the top to where that is `reach`, if anywhere.

        A quantity is drawn towards targets by a stiff penalty, and wherever it comes to rest is on
        the profile. The walk is in the arcsinh of its log, so that it soon crosses a flat stretch.
        """
        sketch, top, function, side = self._sketch, self._top, self._function(name), np.sign(reach)
        middle = np.log(self._search.chart.longest) * (name in ("scale", "half_distance"))
        # The top is off the estimate by the correction for bias, and by the merging of rows.
        shift = 0.0 if self.tangent.held else self.estimate(name) - function(top.theta)

        def place(theta: np.ndarray) -> float:
            return float(side * np.arcsinh(function(theta) - middle))

        def point(at: float, root: float) -> tuple[float, float]:
            return float(np.sinh(side * at) + middle + shift), side * root

        slope = gradient_of(place, top.theta)
        variance = slope @ np.linalg.pinv(sketch.information(top.theta, True)) @ slope
        step = np.clip(abs(reach) * np.sqrt(max(variance, 0)) / pieces, 1e-6, 0.4)
        (inner, inner_root), outer, theta = (place(top.theta), 0.0), None, top.theta
        points = [point(inner, 0.0)]
        for _ in range(60):
            if inner > _ENDLESS:
                return [*points, (side * np.inf, reach)]
            pull = Pull(place, inner + step, max(step, 1e-4) / 30)
            found = sketch.climb(theta, pull, 1e-5)
            at, root = place(found.theta), np.sqrt(2 * max(top.value - found.value, 0))
            if abs(root - abs(reach)) < 1e-3 * abs(reach):
                return [*points, point(at, root)]
            if root > abs(reach):
                outer = at, root
            elif at < inner + 1e-3 * step and outer is None:  # A limit holds it back.
                at_edge = name != "q" and (abs(found.theta[1:] - sketch.chart.box) < 1e-3).any()
                return [*points, (side * np.inf, reach) if at_edge else point(at, root)]
            else:
                rate = (root - inner_root) / max(at - inner, 1e-300)
                step = min(
                    2 * step if pieces == 1 else 1.2 * step,
                    (abs(reach) - root) / max(rate, 1e-9),
                    0.8,
                )
                inner, inner_root, theta = at, root, found.theta
                points.append(point(at, root))
            if outer is not None:
                share = (abs(reach) - inner_root) / (outer[1] - inner_root)
                if outer[0] - inner < 1e-7 or outer[1] - inner_root < 0.03 * abs(reach):
                    return [*points, point(inner + share * (outer[0] - inner), abs(reach))]
                step = max(share, 0.1) * (outer[0] - inner)
        return [*points, point(inner, inner_root)]
