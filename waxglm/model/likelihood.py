"""The log-likelihood of a family and a predictor, summed over some route's pairs."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import xlog1py, xlogy

from waxglm.model.active_set import Limits
from waxglm.model.families import Family
from waxglm.model.predictor import Predictor
from waxglm.model.scoring import Scoring
from waxglm.model.solver import Penalty, Point, newton
from waxglm.observed.base import Route
from waxglm.pairs.blocks import Block
from waxglm.pairs.expressions import log
from waxglm.pairs.rows import Rows
from waxglm.pairs.sums import Pairs


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log-likelihood as a function of a vector of parameters; see `Predictor`.

    Attributes
    ----------
    route : Route
    predictor : Predictor
    family : Family
    nonpositive : bool
        Whether every coefficient is kept at most 0.
    scoring : Scoring, optional
        Makes the sums for a covariance too, in each pass.
    tilt : (float, ndarray), optional
        A constant and a gradient, which correct a stand-in for the route; see `near`.
    """

    route: Route
    predictor: Predictor
    family: Family
    nonpositive: bool = False
    scoring: Scoring | None = None
    tilt: tuple[float, np.ndarray] | None = None

    @cached_property
    def limits(self) -> Limits:
        """The constraints on `theta`."""
        return self.predictor.limits(self.family.capped, self.nonpositive)

    def is_settled(self, point: Point, step: np.ndarray, decrement: float) -> bool:
        """Whether a `step` of squared length `decrement`, in standard errors, may end the search.

        Newton's step errs by at most `decrement`; away from p = 1, by about its length times what
        it changes the predictors by. A covariance taken at `point` errs by that change.
        """
        predictor, route = self.predictor, self.route
        if decrement < route.accuracy**2 or (route.is_final and not route.is_long):
            return decrement < route.accuracy**2
        moved = np.abs(predictor.change(predictor.links, step)).max()
        if (
            route.is_exact
            and route.is_final
            and moved > np.clip(route.sums.cost / 3e11, 3e-6, 6e-4)
        ):
            return False
        steep = self.family.capped and predictor.eta(predictor.links, point.vector).max() > -0.5
        return (decrement if steep or moved > 0.02 else np.sqrt(decrement) * moved) < route.accuracy

    def evaluate(self, vector: np.ndarray) -> Point:
        """Return the log-likelihood with its derivatives; the caller keeps to the `limits`."""
        last = vars(self).get("_last")
        if last is None or not np.array_equal(last.vector, vector):
            last = vars(self)["_last"] = self._evaluate(vector)
        return last

    def value(self, vector: np.ndarray) -> float:
        """Return the log-likelihood with p capped at 1; -inf if an unlinked pair is certain."""

        def integrand(pairs: Pairs) -> tuple:
            value = self.family.terms(self.predictor.eta(pairs, vector), pairs.response)[0]
            return (pairs.sum(np.minimum(value, 0.0)),)

        return float(self.route.sums.total(integrand)[0])

    def is_feasible(self, vector: np.ndarray) -> bool:
        """Whether `vector` is within the limits, and makes no pair impossible."""
        return (
            self.predictor.is_inside(self.limits, vector) and self.evaluate(vector).value > -np.inf
        )

    def maximize(self, start: np.ndarray, penalty: Penalty | None = None) -> Point:
        """Return the maximum within the limits, from a feasible `start`."""
        penalty = penalty or Penalty(np.empty((0, len(start))))
        return newton(self.evaluate, start, self.predictor.stepper(self, penalty), penalty)

    def flat(self) -> np.ndarray:
        """Return parameters with no slopes, and p < 1 everywhere; there must be an intercept."""
        family, links, sums = self.family, self.predictor.links, self.route.blind or self.route.sums
        if family.name == "identity":
            level = links.sum(family.predictor(links.response) - links.offset) / links.sum(1.0)
            return self.predictor.flat(level, False)
        offsets = self.predictor.design.has_offset
        top = max(sums.total(lambda pairs: (pairs.maxima(pairs.offset),))[0]) if offsets else 0.0
        (total,) = sums.total(lambda pairs: (pairs.sum(np.exp(pairs.offset - top)),))
        mean = links.sum(1.0 * links.response) / total
        level = float(np.log(min(mean, 0.9) if family.kind == "binomial" else mean)) - top
        return self.predictor.flat(level, family.capped)

    def null_value(self) -> float:
        """Return the log-likelihood if all pairs are alike, as in the Erdos-Renyi graph."""
        family, links = self.family, self.predictor.links
        total, count = links.sum(1.0 * links.response), self.route.n_pairs
        if family.kind == "binomial":
            count = count if family.is_binary else self.route.sums.total(lambda p: (p.sum(1.0),))[0]
            return float(xlogy(total, total / count) + xlog1py(count - total, -total / count))
        eta, others = (
            np.full(len(links.block), family.predictor(total / count)),
            count - len(links.block),
        )
        value = links.sum(family.terms(eta, links.response)[0])
        return float(value + (others and others * family.terms(eta[:1], False)[0][0]))

    def near(self, vector: np.ndarray, size: int) -> "Likelihood":
        """Return a stand-in on about `size` pairs, with the same value and gradient at `vector`."""
        predictor, sums = self.predictor, self.route.sums
        if sums.cost <= 20 * size or predictor.by_node:
            return self
        point = self.evaluate(vector)
        observed, total = self.route.observed.pairs, point.curvature.diagonal().mean()

        def integrand(pairs: Pairs) -> tuple:
            curvature = self.family.terms(predictor.eta(pairs, point.vector), pairs.response)[2]
            share = curvature * (pairs.x.squared() @ predictor.leverage) / total
            return (pairs.sample(size * (0.9 * share + 0.1 / self.route.n_pairs), size),)

        rows = Rows(observed.chunk(Block.joined(sums.total(integrand)[0])))
        other = replace(self, route=Route("exact", rows, observed), scoring=None)
        own = other.evaluate(point.vector)
        gradient = point.gradient - own.gradient
        return replace(other, tilt=(point.value - own.value - gradient @ point.vector, gradient))

    @cached_property
    def _linear_part(self) -> tuple[float, np.ndarray]:
        """What the links add to a Poisson likelihood of `blind` sums: a constant and a gradient."""

        def integrand(links: Pairs) -> tuple:
            values = links.response / self.family.unit
            constant = links.sum(values * (1 + links.offset - log(links.response)))
            return constant, self.predictor.gradient_sums(links, values)

        constant, sums = Rows(self.predictor.links).total(integrand)
        return constant, self.predictor.gradient(*sums)

    def _evaluate(self, vector: np.ndarray) -> Point:
        predictor, family, scoring = self.predictor, self.family, self.scoring
        blind = None if scoring else self.route.blind
        is_known = blind is not None and predictor.by_node  # Then it is minus the slope's sums.

        def integrand(pairs: Pairs, first: bool, second: bool) -> tuple:
            eta = predictor.eta(pairs, vector)
            value, slope, curvature = family.terms(eta, pairs.response)
            sums: tuple = ()
            if first:
                noise = scoring.noise_sums(pairs, pairs.x, slope) if scoring else ()
                sums += pairs.sum(value), predictor.gradient_sums(pairs, slope), noise
            if second:
                variance = scoring and scoring.variance(eta)
                scores = scoring.sums(pairs, pairs.x, slope, variance) if scoring else ()
                sums += () if is_known else predictor.curvature_sum(pairs, curvature), scores
            return sums

        route, rough = self.route, None if predictor.by_node else self.route.rough
        sums = (blind or route.sums).total(partial(integrand, first=True, second=rough is None))
        if rough is not None:
            sums += rough.total(partial(integrand, first=False, second=True))
        value, gradient, noise, curvature, scores = sums
        curvature = -gradient[1] if is_known else curvature
        with np.errstate(invalid="ignore", over="ignore"):
            gradient, curvature = predictor.gradient(*gradient), predictor.curvature(curvature)
        for tilt in filter(None, [self.tilt, self._linear_part if blind else None]):
            value, gradient = value + tilt[0] + tilt[1] @ vector, gradient + tilt[1]
        finite = np.isfinite(value) and np.isfinite(gradient).all() and np.isfinite(curvature).all()
        value = float(value) if finite else -np.inf
        return Point(vector, value, gradient, curvature, (noise, scores) if scoring else ())
