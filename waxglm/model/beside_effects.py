"""What estimating an effect for each node does to the other terms: their variance, and a bias."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from waxglm.errors import EstimationError
from waxglm.model.effects import NodePredictor
from waxglm.model.families import POISSON, Binomial
from waxglm.model.hessian import Blocks, Hessian, conjugate_gradients
from waxglm.model.likelihood import Likelihood
from waxglm.model.scoring import Scoring, Variation
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import exp
from waxglm.pairs.sums import Pairs

# A slope with this variance, per standard deviation of its term over the links, is unknown.
_LOST = 1e5
# Effects that grow without limit keep this much information, so that the slopes' can be found.
_LEAST_INFORMATION = 1e-8
# Rough pairs get a correction right to some percent, which will do up to these standard errors.
_LONG_STEP = 0.2
# One step will do if the likelihood falls along it as a parabola does, within this share.
_BENT = 0.25
MOST_LEVERAGE = 0.95


class Influence:
    """Each pair's influence on `theta` at the maximum `vector`, once the effects have moved too.

    It is solved for on the route's rough pairs, if it has any.
    """

    def __init__(self, likelihood: Likelihood, vector: np.ndarray, at_boundary: bool) -> None:
        assert isinstance(likelihood.predictor, NodePredictor)
        self._likelihood, self._predictor, self._vector = likelihood, likelihood.predictor, vector
        self._sums, family = likelihood.route.for_curvature, likelihood.family
        self._family = family.away_from_cap() if at_boundary else family
        (self._diagonal,) = self._sums.total(
            lambda pairs: (self._predictor.curvature_sum(pairs, self._weigh(pairs)),)
        )
        self._diagonal = self._predictor.curvature(self._diagonal)
        self._inverse = self._predictor.active / (self._diagonal + _LEAST_INFORMATION)
        self._rows, self._covariance = self._inverse_information()
        if self._covariance.diagonal()[1:].max(initial=0) > _LOST:
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                "effects, the terms can mark out the links. Drop a term or the node effects, or "
                "fit more data."
            )

    def debiased(self) -> tuple[np.ndarray, "Influence"]:
        """Return the parameters after one step that takes the first-order bias off the slopes.

        The intercept and the effects follow them, so that the degrees stay matched. With them comes
        the influence that gave the step.
        """
        predictor, route = self._predictor, self._likelihood.route
        assert isinstance(self._family, Binomial) and self._family.bend is not None
        bend = self._family.bend

        def integrand(pairs: Pairs) -> tuple:
            leverage = self._weigh(pairs) * pairs.at_ends(self._inverse, predictor.shift)
            pull = leverage * bend(predictor.eta(pairs, self._vector)) / 2
            return (pairs.sum(pull, self._columns(pairs)),)

        step = self._sums.total(integrand)[0][1:]
        force = np.linalg.solve(self._covariance[1:, 1:], step)
        if route.rough is not None and step @ force > _LONG_STEP**2:
            finer = replace(self._likelihood, route=replace(route, rough=None))
            return Influence(finer, self._vector, False).debiased()
        vector = self._vector + force @ self._rows[1:]

        def fall(pairs: Pairs) -> tuple:
            before, after = (
                self._family.terms(predictor.eta(pairs, each), pairs.response)
                for each in (self._vector, vector)
            )
            rise = before[1] * predictor.change(pairs, vector - self._vector)
            return (pairs.sum(before[0] + rise - after[0]),)

        if not step @ force > _LONG_STEP**2 / 100 or (
            abs(2 * self._sums.total(fall)[0] / (step @ force) - 1) < _BENT
        ):
            return vector, self
        # Near separation the likelihood is far from a parabola, and the step would overshoot. So
        # the force behind it tilts the likelihood, whose new maximum is found.
        tilt = np.pad(force, (1, len(self._diagonal)))
        tilted = replace(self._likelihood, tilt=(-tilt @ self._vector - step @ force, tilt))
        vector = tilted.maximize(self._vector).vector
        return vector, Influence(self._likelihood, vector, False)

    def variation(self, vector: np.ndarray, dyadic: bool) -> Variation:
        """Return how the influences vary at `vector`, which is the maximum or close to it."""
        predictor, route, family = self._predictor, self._likelihood.route, self._family
        own, unit = self._likelihood.family, np.eye(len(self._covariance))
        by_counts = isinstance(own, Binomial) and own.linked is POISSON.linked
        elsewhere = route.rough is not None or vector is not self._vector
        by_leverage = dyadic and not family.is_binary

        def equations(pairs: Pairs) -> tuple:
            eta = predictor.eta(pairs, vector)
            return (
                self._columns(pairs),
                family.terms(eta, pairs.response)[1],
                family.information(eta),
            )

        def score(pairs: Pairs) -> tuple:
            x, slope, information = equations(pairs)
            if by_leverage:
                slope = slope / (1 - self._leverage(pairs, x, information))
            return x, slope, information if elsewhere else 0.0

        def integrand(pairs: Pairs) -> tuple:
            x, *_ = terms = score(pairs)
            surplus = pairs.gram(self._squares(pairs), x) if by_counts else ()
            return scoring.both_sums(pairs, *terms), surplus

        def at_nodes(pairs: Pairs) -> tuple:
            (x, slope, _), shift = score(pairs), predictor.shift
            return pairs.node_sums(slope, x, shift), pairs.node_sums(slope, shift=shift)

        scoring, gaps = (
            Scoring(route, dyadic, score, family=family),
            route.sums.gaps().total(at_nodes),
        )
        at_ends = tuple(
            each.reshape(-1, predictor.links.n_nodes, len(unit)).sum(0) for each in gaps[:1]
        )
        totals, surplus = route.sums.total(integrand)
        meat = None if elsewhere else self._covariance
        # If the influence was solved for on other pairs or values, its variance here corrects it.
        bread = totals[1][0] @ np.linalg.pinv(self._covariance, 1e-14) if elsewhere else unit
        variation = scoring.variation(totals, unit, bread, meat, at_ends, not by_leverage)
        variation = variation._replace(equations=(equations, unit))
        if by_counts or not family.is_binary:
            variation = variation._replace(implied=np.linalg.solve(bread, self._covariance))
        if by_counts and not by_leverage:
            variation = variation._replace(meat=variation.meat - surplus)
        # Noise in a node's sums moves its effect, and the two errors multiply.
        return variation._replace(bias=gaps[1] * self._inverse @ gaps[0]) if gaps else variation

    def _weigh(self, pairs: Pairs) -> Any:
        return self._family.information(self._predictor.eta(pairs, self._vector))

    def _columns(self, pairs: Pairs) -> Columns:
        return Columns.of([self._predictor.change(pairs, row) for row in self._rows])

    def _leverage(self, pairs: Pairs, x: Columns, information: Any) -> Any:
        """Return the share of each pair's fit that is its own doing, through effects and slopes.

        A few heavy pairs hold most of a node's total, and a fit all but erases their residuals.
        """
        shift, weight = self._predictor.shift, information * pairs.trials
        both = pairs.at_ends(self._inverse, shift)
        product = exp(pairs.at_ends(np.log(np.maximum(self._inverse, 1e-150)), shift))
        whiten = np.linalg.inv(np.linalg.cholesky(self._covariance[1:, 1:]))
        slopes = sum(z * z for z in (x @ np.append(0, row) for row in whiten))
        return np.minimum(weight * (both - weight * product + slopes), MOST_LEVERAGE)

    def _squares(self, pairs: Pairs) -> Any:
        """Return p squared, by which a count varies more than a link, less the effects' noise."""
        mean, noise = self._weigh(pairs), pairs.at_ends(self._inverse, self._predictor.shift)
        return mean * np.minimum(mean, 1.0) * np.maximum(1 - noise, 0.0)

    def _inverse_information(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the inverse information that belong to `theta`, and its covariance.

        The sparse stand-in gives a first answer, and passes over all the pairs correct it.
        """
        predictor, route, diagonal = self._predictor, self._likelihood.route, self._diagonal
        count, goal = len(predictor.basis), predictor.to_theta
        ridge = _LEAST_INFORMATION * max(len(diagonal) / 300, 1) ** 1.25

        def times(rows: np.ndarray) -> np.ndarray:
            def integrand(pairs: Pairs) -> tuple:
                weight = self._weigh(pairs)
                return tuple(
                    predictor.gradient_sums(pairs, weight * predictor.change(pairs, row))
                    for row in rows
                )

            image = np.array([predictor.gradient(*each) for each in self._sums.total(integrand)])
            image[:, count:] += ridge * rows[:, count:]
            return image

        # A sample cannot show a curvature far below the diagonal, and must not make it seem less.
        floor = 1e-3 * diagonal * route.is_long
        hessian = Hessian(
            Blocks.sampled(self._likelihood, self._weigh, diagonal, self._vector), ridge + floor
        )
        roughly = partial(hessian.solve, tolerance=1e-3)
        tolerance = np.clip(route.accuracy / 20, 1e-9, 1e-3)
        rows, solved = conjugate_gradients(times, roughly, goal, tolerance, 100)
        if not solved:
            raise EstimationError(
                "The data barely constrain the terms beside the node effects, so they have no "
                "standard errors. Use fewer terms, or more data."
            )
        return rows, (rows @ goal.T + goal @ rows.T) / 2
