"""What estimating an effect for each node does to the other terms: their variance, and a bias."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from waxglm.errors import EstimationError
from waxglm.model.effects import NodePredictor
from waxglm.model.families import POISSON
from waxglm.model.hessian import Blocks, Hessian, conjugate_gradients
from waxglm.model.likelihood import Likelihood
from waxglm.model.scoring import Scoring, Variation
from waxglm.pairs.columns import Columns
from waxglm.pairs.sums import Pairs

# A slope with this variance, per standard deviation of its term over the links, is unknown.
_LOST = 1e5
# Effects that grow without limit keep this much information, so that the slopes' can be found.
_LEAST_INFORMATION = 1e-8


class Influence:
    """Each pair's influence on `theta` at the maximum `vector`, once the effects have moved too."""

    def __init__(
        self, likelihood: Likelihood, vector: np.ndarray, dyadic: bool, at_boundary: bool
    ) -> None:
        assert isinstance(likelihood.predictor, NodePredictor)
        self._likelihood, self._predictor, self._vector = likelihood, likelihood.predictor, vector
        route = likelihood.route
        self._sums, self._rough = route.rough or route.sums, route.rough is not None
        self._scoring = Scoring(route, dyadic, self._score)
        # At p = 1 the information is infinite. That of a Poisson count is never above the true one.
        self._family = POISSON if at_boundary else likelihood.family
        (self._diagonal,) = self._sums.total(
            lambda pairs: (self._predictor.curvature_sum(pairs, self._weigh(pairs)),)
        )
        self._rows, self._covariance = self._inverse_information()
        if self._covariance.diagonal()[1:].max(initial=0) > _LOST:
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                "effects, the terms can mark out the links. Drop a term or the node effects, or "
                "fit more data."
            )

    @cached_property
    def variation(self) -> Variation:
        """How the influences vary."""
        predictor, unit = self._predictor, np.eye(len(self._covariance))

        def at_nodes(pairs: Pairs) -> tuple:
            (x, slope, _), shift = self._score(pairs), predictor.shift
            return pairs.node_sums(slope, x, shift), pairs.node_sums(slope, shift=shift)

        gaps = self._likelihood.route.sums.gaps().total(at_nodes)
        at_ends = tuple(
            each.reshape(-1, predictor.links.n_nodes, len(unit)).sum(0) for each in gaps[:1]
        )
        meat = None if self._rough else self._covariance
        variation = self._scoring.variation(self._totals[0], unit, unit, meat, at_ends)
        if self._rough:
            # The influence was solved for on fewer pairs. Its variance on all of these corrects it.
            bread = variation.meat @ np.linalg.pinv(self._covariance, 1e-14)
            variation = variation._replace(bread=bread)
        if not gaps:
            return variation
        # Noise in a node's sums moves its effect, and the two errors multiply.
        return variation._replace(bias=gaps[1] / (self._diagonal + _LEAST_INFORMATION) @ gaps[0])

    def debiased(self) -> np.ndarray:
        """Return the parameters after one step that takes the first-order bias off the slopes.

        The intercept and the effects follow them, so that the degrees stay matched.
        """
        step = np.linalg.solve(self.variation.bread, self._totals[1] / 2)[1:]
        return self._vector + np.linalg.solve(self._covariance[1:, 1:], step) @ self._rows[1:]

    def _weigh(self, pairs: Pairs) -> Any:
        return self._family.information(self._predictor.eta(pairs, self._vector))

    def _score(self, pairs: Pairs) -> tuple:
        eta = self._predictor.eta(pairs, self._vector)
        x = Columns.of([self._predictor.change(pairs, row) for row in self._rows])
        variance = self._family.information(eta) if self._rough else 0.0
        return x, self._family.terms(eta, pairs.response)[1], variance

    @cached_property
    def _totals(self) -> tuple:
        """The sums for a covariance, and that of each influence times its leverage and bend."""
        predictor, bend = self._predictor, self._family.bend
        inverse = 1 / (self._diagonal + _LEAST_INFORMATION)

        def integrand(pairs: Pairs) -> tuple:
            x, *_ = terms = self._score(pairs)
            if bend is None:
                return self._scoring.both_sums(pairs, *terms), ()
            leverage = self._weigh(pairs) * pairs.at_ends(inverse, predictor.shift)
            pull = leverage * bend(predictor.eta(pairs, self._vector))
            return self._scoring.both_sums(pairs, *terms), pairs.sum(pull, x)

        return self._likelihood.route.sums.total(integrand)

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
        hessian = Hessian(Blocks.sampled(self._likelihood, self._weigh, diagonal), ridge + floor)
        roughly: Callable = partial(hessian.solve, tolerance=1e-3)
        tolerance = np.clip(route.accuracy / 20, 1e-9, 1e-3)
        rows, solved = conjugate_gradients(times, roughly, goal, tolerance, 100)
        if not solved:
            raise EstimationError(
                "The data barely constrain the terms beside the node effects, so they have no "
                "standard errors. Use fewer terms, or more data."
            )
        return rows, (rows @ goal.T + goal @ rows.T) / 2
