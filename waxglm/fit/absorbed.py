"""A likelihood with effects, whose many coordinates need sparse second derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from waxglm.fit.equations import Equations
from waxglm.fit.existence import require_optimum
from waxglm.fit.hessian import SparseInformation
from waxglm.fit.influence import Influence
from waxglm.fit.interior_point import InteriorPoint
from waxglm.fit.likelihood import Likelihood, leverage
from waxglm.fit.solver import Point, Stepper
from waxglm.pairs import Block, Columns, Pairs, Rows
from waxglm.predictor.effects import Effects
from waxglm.predictor.predictor import Coefficients

# Pairs to keep for each effect: more while they are few in all, and fewer as memory requires.
_FEW, _MANY, _USUAL, _LEAST = 50_000, 10_000_000, 30, 12
_PER_TERM, _NEAR = 3_000, 1.5
# Rough pairs get a correction right to some percent, which will do up to these standard errors.
_LONG_STEP = 0.2
# One step will do if the likelihood falls along it as a parabola does, within this share.
_BENT = 0.25


@dataclass(eq=False)
class AbsorbedLikelihood(Likelihood):
    """A `Likelihood` whose predictor has `Effects`."""

    _kept: tuple[np.ndarray, Rows] | None = field(default=None, init=False)
    least_room, binding_room = 0.0, 1e-6

    @cached_property
    def effects(self) -> Effects:
        """That term."""
        effects = self.predictor.find(Effects)
        assert effects is not None
        return effects

    def sampled(
        self, weigh: Callable, diagonal: np.ndarray, vector: np.ndarray
    ) -> SparseInformation:
        """Return the sum of weights times J J' at `vector`, from a sample of the pairs.

        `weigh` gives the weights from pairs and their predictor, and `diagonal` is their sum in
        each group. A small sample for a Poisson likelihood serves again nearby.
        """
        predictor, route, groups = self.predictor, self.route, self.effects.groups
        if len(groups.codes) == 1:  # No pair has two effects, so sums by group give it all.

            def sums(pairs: Pairs) -> tuple:
                eta, x = predictor.linearize(pairs, vector)
                return pairs.gram(weight := weigh(pairs, eta), x), pairs.sum(weight, x, groups)

            (gram, mixed) = route.for_information.total(sums)
            none = sparse.coo_array((groups.size,) * 2)
            return SparseInformation.from_sums(predictor.coding, gram, mixed, none)
        each = max(_FEW / groups.size, min(_USUAL, _MANY / groups.size), _LEAST)
        by_group, count = each / np.maximum(diagonal, 1e-100), _PER_TERM * predictor.size
        by_term = count / self.scale * leverage(predictor, vector, route.edges)

        def integrand(pairs: Pairs) -> tuple:
            eta, x = predictor.linearize(pairs, vector)
            share = pairs.at(groups, by_group) + x.squared() @ by_term
            return (pairs.sample(weigh(pairs, eta) * share, each * groups.size + count),)

        drawn_at, rows = self._kept or (np.inf, route.edges)
        if np.abs(vector - drawn_at).max() > _NEAR:
            (kept,) = route.for_information.total(integrand)
            rows = route.data.pairs.rows(Block.joined([route.edges.block[:0], *kept]))
            if route.data.family.name == "poisson" and rows.cost < _MANY:
                self._kept = vector, rows
        eta, x = predictor.linearize(rows, vector)
        return SparseInformation.of(groups, predictor.coding, rows, x, weigh(rows, eta), diagonal)

    def observed(self, point: Point) -> SparseInformation:
        """Return the `sampled` observed information."""

        def weigh(pairs: Pairs, eta: np.ndarray) -> np.ndarray:
            return self.family.derivatives(pairs, eta).weight

        return self.sampled(weigh, point.information, point.vector)

    def maximum(self, guess: np.ndarray, is_near: bool = True) -> Point:  # noqa: D102
        if not self.predictor.linear.from_edges:
            require_optimum(self.route, self.predictor.linear, self.family, False)
        return self.maximize(self.start(guess, is_near))

    def information(self, point: Point) -> np.ndarray:
        """Return that on the coordinates that have columns, with the effects free to follow."""
        return self.observed(point).partial_out(1e-10)

    def near(self, vector: np.ndarray, size: float) -> Likelihood:
        """Return itself, since every node needs its pairs."""
        return self

    def equations(self, at: Coefficients) -> Equations:  # noqa: D102
        return Influence(self, at).equations(at)

    def debiased(self, at: Coefficients) -> tuple[Coefficients, Influence]:
        """Return the coefficients after one step that takes the first-order bias off the slopes.

        The intercept and the effects follow them, so that the degrees stay matched. With them comes
        the influence that gave the step.
        """
        own = replace(self, predictor=self.predictor.linearized(at.vector))
        influence, sums = Influence(self, at), self.route.for_information
        step = influence.bias()
        force = np.linalg.solve(influence.covariance[1:, 1:], step)
        if self.route.hessian_subsample is not None and step @ force > _LONG_STEP**2:
            return replace(self, route=replace(self.route, hessian_subsample=None)).debiased(at)
        change, length = force @ influence.rows[1:], step @ force

        def fall(pairs: Pairs) -> np.ndarray:
            eta, x = own.predictor.linearize(pairs, at.vector)
            rise = self.predictor.jvp(pairs, x, change)
            before, after = (self.family.derivatives(pairs, each) for each in (eta, eta + rise))
            return before.loglike + before.score * rise - after.loglike

        if not length > _LONG_STEP**2 / 100 or abs(2 * sums.add_up(fall) / length - 1) < _BENT:
            return Coefficients(self.predictor, self.limits.restore(at.vector + change)), influence
        # Near separation the likelihood is far from a parabola, and the step would overshoot. So
        # the force behind it tilts the likelihood, whose new maximum is found.
        tilt = np.pad(force, (1, self.effects.size))
        own.tilt = -tilt @ at.vector - length, tilt
        at = Coefficients(self.predictor, self.limits.restore(own.maximize(at.vector).vector))
        return at, Influence(self, at)

    def stepper(self) -> Stepper:  # noqa: D102
        return InteriorPoint(self)

    def _information_sums(self, pairs: Pairs, x: Columns, weight: np.ndarray) -> tuple:
        return () if self._zeros else self.effects.vjp(pairs, weight)

    def _information(self, sums: tuple, gradient: np.ndarray) -> np.ndarray:
        # A Poisson zero's weight is minus its score.
        return sums[0] if sums else -gradient[self.predictor.size :]

    def _improve_start(self, guess: np.ndarray) -> np.ndarray:
        """Move a count's effects towards matching their totals, as proportional fitting does.

        Newton's method would move them by only 1 a step.
        """
        if self.family.name != "poisson" or (point := self.evaluate(guess)).value == -np.inf:
            return guess
        effects, count = self.effects, self.predictor.size
        ratio = 1 + point.gradient[count:] / np.maximum(point.information, 1e-300)
        change = np.log(np.clip(ratio, 1e-10, 1e100))
        # What all the groups lack alike, each of a pair's effects makes up only its share of.
        change -= np.average(change, weights=effects.degree) * (1 - 1 / len(effects.groups.codes))
        return guess + np.pad(change, (count, 0)) if abs(change).max() > 0.3 else guess
