"""The log-likelihood of a family and a predictor, summed over some route's pairs."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from waxglm.errors import EstimationError
from waxglm.families.family import Family
from waxglm.fit.active_set import ActiveSet, Limits
from waxglm.fit.covariance import route_sums
from waxglm.fit.equations import Equations, SandwichComponents, Score, dispersion_for
from waxglm.fit.existence import inner_point, require_optimum
from waxglm.fit.solver import NO_PENALTY, Penalty, Point, Stepper, newton
from waxglm.observed.data import Route
from waxglm.pairs import Block, Columns, Covariates, Pairs, Rows, Values
from waxglm.parallel import added
from waxglm.predictor.effects import Effects
from waxglm.predictor.predictor import Coefficients, Predictor

# Separation leaves a direction with far less information than this, where an edge has about 1.
_FIRM = 1e-2


@dataclass(eq=False)
class Likelihood:
    """The log-likelihood as a function of a vector; see `Predictor`.

    Attributes
    ----------
    family : Family
        That of the data, or a working one with the same mean.
    is_bounded : bool
        Whether it keeps to q <= 1 and s >= 0.
    is_start : bool
        Whether its maximum is only the start on a better route, and may be rough.
    cov_type : str
        That of its `equations`.
    takes_sandwich : bool
        Whether each pass takes their sums too. Compiled, that is quicker than another pass.
    tilt : (float, ndarray), optional
        A constant and a gradient to add.
    """

    route: Route
    predictor: Predictor
    family: Family
    is_bounded: bool = False
    cov_type: str = "model"
    is_start: bool = False
    takes_sandwich: bool = False
    tilt: tuple[float, np.ndarray] | None = None
    _last: Point | None = field(default=None, init=False)
    # How far below its limit a predictor must be, and within how much of it the limit binds.
    least_room, binding_room = -1e-12, 1e-9

    @cached_property
    def limits(self) -> Limits:
        """The constraints. A pair with no edge needs none, since p = 1 makes it impossible."""
        data, pairs = self.route.data, self.route.edges
        if not self.is_bounded:
            pairs = pairs if self.family.link.ceiling == 0 else pairs.take(slice(0))
            if not data.design.has_intercept:  # Then some predictors may not move.
                used = np.abs(self.predictor.coding).sum(axis=1)
                pairs = pairs.take(np.flatnonzero(pairs.x.squared() @ used))
            return Limits(self.predictor, pairs)
        if self.predictor.others:  # A curve is at most 1 at distance 0, and at each edge.
            distance = np.append(0, pairs.distance)[: None if data.estimable[0] else 0]
            intercepts = pairs.covariates.take(np.zeros(len(distance), int))
            return Limits(self.predictor, Rows(Block.unlinked(distance), intercepts))
        # The predictor at distance 0, and its change from there to the mean length.
        ends = data.at_distances(np.array([0, pairs.distance.mean()]))
        changes = Covariates(Columns(np.diff(np.asarray(ends.x.dense), prepend=0)))
        return Limits(self.predictor, Rows(ends.block, changes).take(data.estimable))

    @cached_property
    def scale(self) -> float:
        """About the information on each coordinate: the number of edges, with their trials."""
        return float(self.route.edges.sum(self.route.edges.trials))

    @cached_property
    def accuracy(self) -> float:
        """By how many standard errors the solver may miss the maximum, to save a pass."""
        if self.is_start:
            return 2e-2
        if self.route.is_long:
            return 2e-5 if self.route.is_exact else 2e-3
        return 3e-8 if self.route.is_exact and not self.predictor.is_curved.any() else 1e-5

    def evaluate(self, vector: np.ndarray) -> Point:
        """Return the log-likelihood with its derivatives; the caller keeps to the `limits`."""
        if self._last is None or not np.array_equal(self._last.vector, vector):
            with np.errstate(invalid="ignore", over="ignore"):
                point = self._evaluate(vector)
            parts = point.value, point.gradient, point.information
            is_finite = all(np.isfinite(part).all() for part in parts)
            self._last = point if is_finite else replace(point, value=-np.inf)
        return self._last

    def value(self, vector: np.ndarray) -> float:
        """Return the log-likelihood with p capped at 1; -inf if a pair with no edge is certain."""
        return float(self.route.sums.add_up(partial(self.values, vector=vector)))

    def values(self, pairs: Pairs, vector: np.ndarray) -> np.ndarray:
        """Return the terms of that sum."""
        eta = self.predictor.eta(pairs, vector)
        return np.minimum(self.family.derivatives(pairs, eta).loglike, 0.0)

    def null_value(self) -> float:
        """Return the log-likelihood if all pairs are alike, as in the Erdos-Renyi graph."""
        family, edges, count = self.family, self.route.edges, self.route.n_pairs
        if self.route.data.family.trials is not None:
            count = self.route.sums.add_up(lambda pairs: pairs.trials)
        eta = np.full(edges.cost, family.link(edges.sum(edges.trials * edges.response) / count))
        value = edges.sum(family.derivatives(edges, eta).loglike)
        if count > self.scale:
            value += (count - self.scale) * family.of_one_trial(False, eta[:1]).loglike[0]
        return float(value)

    def maximize(self, start: np.ndarray, penalty: Penalty = NO_PENALTY) -> Point:
        """Return the maximum within the limits that lies uphill of a feasible `start`."""
        return newton(self.evaluate, start, self.stepper(), penalty)

    def maximum(self, guess: np.ndarray, is_near: bool = True) -> Point:
        """Return the maximum, from the `start`; raise unless there is a single one."""
        linear = self.predictor.linear
        separation = partial(require_optimum, self.route, linear, self.family, self.is_bounded)
        if not linear.from_edges:
            separation()
        try:
            best = self.maximize(self.start(guess, is_near))
        except EstimationError:
            separation()
            raise
        information = best.information[: linear.size, : linear.size]
        if np.linalg.eigvalsh(information)[0] < _FIRM + 30 * self.accuracy:
            separation()
            binding = self.limits.binding(best.vector)[:, : linear.size]
            firmness = np.linalg.eigvalsh(information + self.scale * binding.T @ binding)
            if self.limits.pairs.cost and firmness[0] < 1e-13 * firmness[-1]:
                raise EstimationError(
                    "Many estimates fit equally well, because there are too few distinct unlinked "
                    "pairs to pin down the terms. Use fewer terms, or more data."
                )
        return best

    def start(self, guess: np.ndarray, is_near: bool = True) -> np.ndarray:
        """Return a vector with a finite likelihood: close to a `guess` that `is_near`, or flat."""
        if is_near and self.is_feasible(guess := self._improve_start(guess)):
            return guess
        flat = self._flat(guess)
        # A guess from other pairs may give one of these p > 1.
        mixes = (guess + share * (flat - guess) for share in (0.003, 0.03, 0.3) if is_near)
        if self.evaluate(start := next(filter(self.is_feasible, mixes), flat)).value == -np.inf:
            self.route.check()
        return start

    def is_feasible(self, vector: np.ndarray) -> bool:
        """Whether `vector` is within the limits, and makes no pair impossible."""
        return self._room(vector) > self.least_room and self.evaluate(vector).value > -np.inf

    def coefficients(self, vector: np.ndarray) -> Coefficients:
        """Return those at a maximum, with whether one of the limits binds."""
        return Coefficients(self.predictor, vector, self._room(vector) < self.binding_room)

    def information(self, point: Point) -> np.ndarray:
        """Return the observed information on the coordinates that have columns."""
        return point.information

    def is_settled(self, point: Point, step: np.ndarray, decrement: float) -> bool:
        """Whether a `step` of squared length `decrement`, in standard errors, may end the search.

        Newton's step errs by at most `decrement`; away from p = 1, by about its length times what
        it changes the predictors by. Any sums for the covariance are as of before the step.
        """
        if decrement < self.accuracy**2 or not (self.is_start or self.route.is_long):
            return decrement < self.accuracy**2
        eta, x = self.predictor.linearize(edges := self.route.edges, point.vector)
        moved = np.abs(self.predictor.jvp(edges, x, step)).max()
        if eta.max() > self.family.link.ceiling - 0.5 or moved > 0.02:
            return decrement < self.accuracy
        bend = 1 / 300 if self.predictor.is_curved.any() else 0  # The information lacks a curve's.
        return np.sqrt(decrement) * (moved + bend) < self.accuracy

    def near(self, vector: np.ndarray, size: float) -> "Likelihood":
        """Return a stand-in on about `size` pairs, with the same value and gradient at `vector`."""
        route = self.route
        if route.sums.cost <= 20 * size:
            return self
        point = self.evaluate(vector)
        weights = (
            leverage(self.predictor, vector, route.edges) / point.information.diagonal().mean()
        )

        def integrand(pairs: Pairs) -> tuple:
            eta, x = self.predictor.linearize(pairs, vector)
            share = self.family.derivatives(pairs, eta).weight * (x.squared() @ weights)
            return (pairs.sample(size * (0.9 * share + 0.1 / route.n_pairs), size),)

        rows = route.data.pairs.rows(Block.joined(route.sums.total(integrand)[0]))
        other = replace(self, route=route.over(rows))
        own = other.evaluate(vector)
        gradient = point.gradient - own.gradient
        return replace(other, tilt=(point.value - own.value - gradient @ vector, gradient))

    def equations(self, at: Coefficients) -> Equations:
        """Return the score equations, which the coefficients `at` solve."""
        family, route, true = self.family, self.route, self.route.data.family
        # Where an edge has p = 1 the expected information is infinite, but the observed is not.
        working = family.unbounded if at.at_boundary else family

        def score(pairs: Pairs) -> Score:
            eta, x = at.linearize(pairs)
            _, residual, weight = family.derivatives(pairs, eta)
            variance: Values
            variance = information = working.expected(pairs, eta)
            if family is not true:  # The score is Poisson's, y - mu.
                variance = pairs.trials * true.variance(family.information(eta))
            return Score(x, residual, information, weight if at.at_boundary else variance)

        def components(information: np.ndarray, variance: np.ndarray) -> SandwichComponents:
            bread = variance if at.at_boundary else information
            return SandwichComponents.of(bread, variance * dispersion_for(route, at))

        sums = route.hessian_subsample or route.sums
        return Equations(
            route, self.cov_type, sums, score, self.predictor.coding, at.basis, components
        )

    def _room(self, vector: np.ndarray) -> float:
        return float(self.limits.room(vector).min(initial=1))

    def stepper(self) -> Stepper:
        """Return what finds Newton's steps within the `limits`."""
        return ActiveSet(self.limits, self.scale, self.is_settled)

    def _improve_start(self, guess: np.ndarray) -> np.ndarray:
        """Return a better start than a `guess` from other pairs, if one is easy to see."""
        return self.limits.restore(guess) if self.predictor.is_curved.any() else guess

    def _flat(self, guess: np.ndarray) -> np.ndarray:
        """Return the other terms as in a `guess`, with no slopes, and with p < 1 everywhere."""
        family, route, edges = self.family, self.route, self.route.edges
        if not route.data.design.has_intercept:
            if self.limits.pairs.cost:
                return inner_point(route, self.predictor.linear, self.is_feasible)
            return 0 * guess
        predictor = self.predictor.replaced(self.predictor.find(Effects), None)
        flat, sums = guess.copy(), route.zero_response_sums or route.sums
        flat[: predictor.linear.size] = 0
        eta = partial(predictor.eta, vector=flat)
        if family.link.name == "identity":
            return predictor.raised(flat, np.mean(family.link(edges.response) - eta(edges)))
        top = sums.greatest(eta)
        total = sums.add_up(lambda pairs: pairs.trials * np.exp(eta(pairs) - top))
        mean = edges.sum(edges.trials * edges.response) / total
        level = float(family.link(min(mean, 0.9) if family.name == "binomial" else mean))
        flat[predictor.size :] = flat[predictor.size :].clip(max=(family.link.ceiling - level) / 4)
        return self.limits.restore(predictor.raised(flat, level - top))

    def _information_sums(self, pairs: Pairs, x: Columns, weight: np.ndarray) -> tuple:
        return (pairs.gram(weight, x),)

    def _information(self, sums: tuple, gradient: np.ndarray) -> np.ndarray:
        return self.predictor.coding.T @ sums[0] @ self.predictor.coding

    @cached_property
    def _zeros(self) -> tuple[float, np.ndarray] | None:
        """What the edges add to the Poisson log-likelihood of zeros, if that is the way to sum.

        It is linear in the predictor, so it is a constant and a gradient.
        """
        predictor = self.predictor
        if self.route.zero_response_sums is None or predictor.is_curved.any():
            return None
        origin = np.zeros(sum(term.size for term in (predictor.linear, *predictor.others)))

        def integrand(edges: Pairs) -> tuple:
            (eta, x), values = predictor.linearize(edges, origin), edges.response / self.family.unit
            constant = edges.sum(values * (1 + eta - np.log(edges.response)))
            return constant, predictor.vjp(edges, x, values)

        constant, sums = self.route.edges.total(integrand)
        return constant, predictor.gradient(sums)

    def _evaluate(self, vector: np.ndarray) -> Point:
        predictor, route = self.predictor, self.route
        few = None if predictor.size < len(vector) else route.hessian_subsample
        equations = self.takes_sandwich and self.equations(Coefficients(predictor, vector))

        def integrand(pairs: Pairs) -> tuple:
            eta, x = predictor.linearize(pairs, vector)
            loglike, score, weight = self.family.derivatives(pairs, eta)
            second = () if few else self._information_sums(pairs, x, weight)
            totals = route_sums(equations, pairs) if equations else ()
            return pairs.sum(loglike), predictor.vjp(pairs, x, score), second, totals

        visited = (self._zeros and route.zero_response_sums) or route.sums
        value, sums, second, totals = visited.total(integrand)
        gradient = predictor.gradient(sums)
        if few:
            rough = replace(self, route=route.over(few)).evaluate(vector)
            information, totals = rough.information, added([totals, rough.totals])
        else:
            information = self._information(second, gradient)
        for constant, slope in filter(None, [self.tilt, self._zeros]):
            value, gradient = value + constant + slope @ vector, gradient + slope
        return Point(vector, float(value), gradient, information, totals)


def leverage(predictor: Predictor, vector: np.ndarray, edges: Rows) -> np.ndarray:
    """Return weights for the squares of a pair's columns, whose sum is 1 for a typical edge."""
    squares = edges.sum(edges.trials, predictor.linearize(edges, vector)[1].squared())
    size = edges.sum(edges.trials) / np.count_nonzero(squares)
    return np.divide(size, squares, out=np.zeros_like(squares), where=squares > 0)
