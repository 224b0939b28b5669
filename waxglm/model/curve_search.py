"""The maximum of a likelihood that has a decay curve, beside any other terms and node effects.

A `Sketch` finds the best curve for the other terms as they are. Fits of its tangent then move all
the parameters together, as in the Gauss-Newton method, until the curve stays where it is.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from waxglm.curves import Curve
from waxglm.errors import DataError, EstimationError
from waxglm.formula.bent import BentDesign, Tangent
from waxglm.model.chart import Chart
from waxglm.model.effects import HUGE
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import Family
from waxglm.model.sketch import Sketch
from waxglm.model.valued import Poisson
from waxglm.observed.base import Observed, Route
from waxglm.observed.lengths import Lengths
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Joined

# A tangent is trusted for a step of this much in any coordinate.
_REACH = 0.3
_MOST_STEPS, _MOST_ROUNDS = 25, 8
# Maximises the linear model on a route, from a guess.
Maximizer = Callable[[Route, Coefficients | None], Estimate]


def check_curve(curve: Curve, observed: Observed, family: Family) -> None:
    """Raise unless `curve` can take the place of a term of the formula."""
    design, distance = observed.design, observed.meta.distance
    if distance is None:
        raise DataError(
            "decay= needs to know the frame's column of distances. Name it with distance=."
        )
    if design.formula.slope_of(distance) not in design.names or not design.has_intercept:
        raise DataError(
            "decay= takes the place of the term distance, so the formula needs an intercept and "
            f'that plain term, once, as in "edge ~ distance + same(a)"; {design.formula.text!r} '
            "does not have them. For a curve in each class of pair, use fit_many."
        )
    if curve.end is not None and family.has_dispersion:
        raise DataError(
            f"The {curve.name} curve says where links end, but the {family.kind} family sees only "
            'the links. Use another curve, or family="poisson".'
        )
    if not observed.lengths().max() > 0:
        raise EstimationError(
            "All the links have length 0, so the curve would be infinitely steep. Check that the "
            "nodes' positions differ."
        )


class CurveSearch:
    """The search for a `curve` on one `route`; `limits_q` keeps the intercept at most 0."""

    def __init__(self, curve: Curve, route: Route, family: Family, limits_q: bool) -> None:
        self.route, self.family, self.limits_q = route.plain, family, limits_q
        self.observed, self._lengths = self.route.observed, route.observed.lengths()
        self.chart = Chart(curve, float(self._lengths.max()))

    def run(self, maximize: Maximizer, guess: Coefficients | None) -> Estimate:
        """Return the estimate, starting from a `guess` if there is one."""
        route, design = self.route, self.observed.design
        has_others = len(design.names) > 2 or bool(design.offsets)
        if guess is None:
            guess = Coefficients(design, np.zeros(len(design.names)))
            with suppress(EstimationError):  # A clean cutoff has no exponential fit.
                guess = maximize(route, None).coefficients if has_others else guess

        def is_trusted(at: Coefficients) -> bool:  # With so many pairs, a curve stays where it was.
            return route.is_long and at.design.tangent is not None and not at.design.tangent.held

        start = guess if is_trusted(guess) else self._searched(guess)
        for count in range(_MOST_ROUNDS):
            estimate, settled = self._steps(maximize, start, patient=count > 1)
            found = estimate.coefficients
            is_alone = not has_others and found.effects is None
            if not route.is_final or (settled and (is_alone or is_trusted(found))):
                return estimate
            if (start := self._searched(found, only_better=settled)) is found:
                return estimate
        raise EstimationError(
            f"The {self.chart.curve.name} curve did not converge: the data cannot tell it apart "
            "from the other terms. Use a curve with no shape, or fewer terms."
        )

    def sketch(self, at: Coefficients) -> Sketch:
        """Return the sketch that holds the other terms and the effects as they are `at`."""
        data, route = self.observed, self.route
        if isinstance(data, Lengths):
            sums = _as_counts(data)
            return Sketch.of(self.chart, Poisson(), sums, lambda _: 0.0, (0, 0), self.limits_q)
        rest = self.rest(at)
        linked = np.broadcast_to(rest.eta(data.pairs.link_chunk), len(self._lengths))
        linked = linked[abs(linked) < HUGE / 2]
        extent = linked.min(), linked.max()
        return Sketch.of(self.chart, self.family, route.sums, rest.eta, extent, self.limits_q)

    def moved(self, found: Coefficients, share: float = 1.0) -> Coefficients:
        """Return the curve that a fit of a tangent points to, or that `share` of the way there."""
        design, chart = found.design, self.chart
        assert isinstance(design, BentDesign)
        old, change = design.tangent, found.params[design.of_curve]
        step = self._step(found)
        share = min(share, 1 / max(np.abs(step).max(initial=0), 1e-300))
        place = np.clip(chart.place(old.logs) + share * step, *chart.box)
        rest = self.rest(found)
        new = self._at(rest, 0.0, place, old.free)
        assert new.design.tangent is not None
        # The links keep their mean predictor, and stay within the limits.
        new.params[0] = found.params[0] + old.centres @ [1, *change] - new.design.tangent.centres[0]
        if self.limits_q:
            new.params[0] = 0.0 if found.params[0] == 0 else min(new.params[0], 0)
        elif self.family.capped and not isinstance(self.observed, Lengths):
            links = self.observed.pairs.link_chunk
            new.params[0] -= max(new.eta(links).max() - max(found.eta(links).max(), 0), 0)
        return new

    def _steps(
        self, maximize: Maximizer, start: Coefficients, patient: bool
    ) -> tuple[Estimate, bool]:
        """Fit tangents, and say whether they settled; unless `patient`, give up at a long step."""
        route, share, before = self.route, 1.0, None
        tolerance = max(1e-3 if route.is_long else 1e-5, (10 * route.accuracy) ** 2)
        for _ in range(_MOST_STEPS):
            estimate = self._fitted(maximize, start)
            found = estimate.coefficients
            change = np.where(found.design.of_curve, found.params, 0)
            # In standard errors, about: `theta` is orthonormal over the links.
            in_errors = np.linalg.inv(estimate.basis)[1:] * np.sqrt(len(self._lengths))
            length, size = in_errors @ change, np.abs(self._step(found)).max(initial=1e-300)
            if length @ length < (tolerance if route.is_final else 1.0) and size < _REACH:
                return replace(estimate, coefficients=self.moved(found, min(share, 1))), True
            if length @ length < 1e-6:
                return replace(estimate, coefficients=self.moved(found, 0.0)), True
            if size > _REACH and not patient:
                break
            # Where the curve fits badly, steps overshoot or fall short; Aitken's rule scales them.
            if before is not None and len(before) == len(change):
                gap = (last := in_errors @ before) - length
                ratio = last @ gap / max(gap @ gap, 1e-300)
                share = min(share * ratio, 3) if ratio > 0 else 1.0
            share = min(share, _REACH / size)
            start, before = self.moved(found, share), change
        return replace(estimate, coefficients=self.moved(found, 0.0)), False

    def _fitted(self, maximize: Maximizer, start: Coefficients) -> Estimate:
        """Fit the tangent; if it has no single estimate, with one more parameter held."""
        tangent = start.design.tangent
        assert tangent is not None
        try:
            return maximize(self.route.bent(tangent), start)
        except EstimationError:
            if not tangent.free:
                raise
        place, free = self.chart.place(tangent.logs), tangent.free[:-1]
        return self._fitted(maximize, self._at(self.rest(start), start.params[0], place, free))

    def _searched(self, at: Coefficients, only_better: bool = False) -> Coefficients:
        """Return the best curve beside the other terms; with `only_better`, `at` if that is it."""
        sketch, tangent = self.sketch(at), at.design.tangent
        known = None if tangent is None else self.chart.place(tangent.logs)
        top = sketch.search(known)
        if top.value == -np.inf:
            raise EstimationError(
                f"No scale or shape lets the {self.chart.curve.name} curve give each link a chance "
                "above 0. Check the function."
            )
        if only_better and tangent is not None and known is not None:
            exact = len(sketch.rows.block) == self.route.sums.cost
            own = sketch.value(sketch.theta(at.params[0] / self.family.stretch, known))
            if top.value < (own + 1e-6 if exact else sketch.from_place(known).value + 1e-2):
                return at
        intercept = sketch.intercept(top.theta) * self.family.stretch
        return self._at(self.rest(at), intercept - 1e-11, top.theta[1:], sketch.free(top.theta))

    def rest(self, at: Coefficients) -> Coefficients:
        """Return the other terms and the effects alone, on the plain design."""
        design, params = self.observed.design, at.params
        if isinstance(at.design, BentDesign):
            params = at.design.without_distance(params)
        params = params * ~design.columns_using(self.observed.meta.distance)
        return Coefficients(design, np.append(0, params[1:]), at.effects)

    def _at(
        self, rest: Coefficients, intercept: float, place: np.ndarray, free: Any
    ) -> Coefficients:
        tangent = Tangent.of(self.chart.curve, self.chart.logs(place), free, self._lengths)
        design = BentDesign(rest.design, self.observed.meta.distance, tangent)
        return Coefficients(
            design, np.append(intercept, design.carried(rest.params)[1:]), rest.effects
        )

    def _step(self, found: Coefficients) -> np.ndarray:
        """Return the change in the coordinates that a fit of a tangent asks for."""
        tangent = found.design.tangent
        assert tangent is not None
        place, change = self.chart.place(tangent.logs), np.zeros(len(self.chart.curve.smooth))
        change[[*tangent.free]] = found.params[found.design.of_curve]
        step = np.linalg.solve(self.chart.slopes(place), change)
        return step * np.isin(np.arange(len(step)), tangent.free)


def _as_counts(data: Lengths) -> Joined:
    """Return lengths in a region as Poisson counts: the region's pairs, and links among none."""
    lengths, rule = data.lengths(), data.rule
    weight = np.broadcast_to(1e-12 * data.n_links / len(lengths), len(lengths))
    blocks = [
        Block(lengths, lengths >= 0, weight, value=np.broadcast_to(1e12, len(lengths))),
        Block(rule.t, rule.t < 0, data.n_candidates * np.exp(rule.log_weight), value=0 * rule.t),
    ]
    return Joined(
        [Rows(Chunk(b, Predictors(Columns(np.empty((0, len(b)))), 0.0), 0)) for b in blocks]
    )
