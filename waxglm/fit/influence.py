"""What estimating an effect for each node does to the other terms: their variance, and a bias."""

from functools import partial
from typing import Any

import numpy as np

from waxglm.constants import MOST_LEVERAGE
from waxglm.errors import EstimationError
from waxglm.fit.equations import Equations, NodeScores, SandwichComponents, Score, dispersion_for
from waxglm.fit.hessian import Hessian, conjugate_gradients
from waxglm.pairs import Columns, Pairs
from waxglm.predictor.predictor import Coefficients

# A slope with this variance, per standard deviation of its term over the edges, is unknown.
_LOST = 1e5
# Effects that grow without limit keep this much information, so that the slopes' can be found.
_LEAST_INFORMATION = 1e-8


class Influence:
    """The first rows of the inverse information of an `AbsorbedLikelihood`, `at` its maximum.

    Their product with a pair's Jacobian is its column with the effects partialled out, scaled so
    that its product with the pair's score is the pair's influence on the estimate.

    Attributes
    ----------
    rows : ndarray
        One for each coordinate that has a column; the first is the intercept plus the mean effect.
    covariance : ndarray
        The inverse information of those.
    """

    def __init__(self, likelihood: Any, at: Coefficients) -> None:
        self._likelihood, self._at, self._groups = likelihood, at, likelihood.effects.groups
        self._sums, family = likelihood.route.for_information, likelihood.family
        self._family = family.unbounded if at.at_boundary else family
        diagonal = self._sums.add_up(
            lambda each: self._family.expected(each, at.eta(each)), self._groups
        )
        self._inverse = 1 / (diagonal + _LEAST_INFORMATION)
        self.rows, self.covariance = self._inverse_information(diagonal)
        if self.covariance.diagonal()[1 : at.predictor.linear.size].max(initial=0) > _LOST:
            raise EstimationError(
                "No finite estimate exists, because of separation: together with the node "
                "effects, the terms can mark out the links. Drop a term or the node effects, or "
                "fit more data."
            )

    def bias(self) -> np.ndarray:
        """Return minus the slopes' first-order bias: the sum of h (p'' / p') z / 2.

        Here h is a pair's leverage through its effects, and z its partialled column.
        """

        def integrand(pairs: Pairs) -> tuple:
            eta, z = self._partial_out(pairs)
            leverage = self._family.expected(pairs, eta) * pairs.at(self._groups, self._inverse)
            return (pairs.sum(leverage * self._family.link.curvature(eta) / 2, z),)

        return self._sums.total(integrand)[0][1:]

    def equations(self, at: Coefficients) -> Equations:
        """Return the equations of the influences `at` the maximum, or close to it."""
        route, family, groups = self._likelihood.route, self._family, self._groups
        unit, cov_type = np.eye(len(self.rows)), self._likelihood.cov_type
        # Values are mended for leverage pair by pair, which takes the place of the jackknife.
        by_leverage = cov_type == "dyadic" and route.data.family.dispersion is None

        def score(pairs: Pairs) -> Score:
            eta, z = self._partial_out(pairs)
            own = eta if at is self._at else at.eta(pairs)
            residual = family.derivatives(pairs, own).score
            information, surplus = family.expected(pairs, own), 0.0
            if by_leverage:
                residual = residual / (1 - self._leverage(pairs, z, information))
            if self._likelihood.family is not route.data.family:
                # A count varies more than an edge, by p squared; that less the effects' noise.
                signal = np.maximum(1 - pairs.at(groups, self._inverse), 0.0)
                surplus = information * np.minimum(family.information(own), 1.0) * signal
            return Score(z, residual, information, surplus)

        def components(information: np.ndarray, surplus: np.ndarray) -> SandwichComponents:
            bread, meat = unit, self.covariance
            if route.hessian_subsample is not None or at is not self._at:
                # The influence was solved for on other pairs or values, which this corrects.
                bread, meat = information @ np.linalg.pinv(self.covariance, 1e-14), information
            meat = (meat - surplus) * dispersion_for(route, at)
            return SandwichComponents(bread, meat, np.linalg.solve(bread, self.covariance))

        def by_group(pairs: Pairs) -> tuple:
            z, residual, *_ = score(pairs)
            return pairs.sum(residual, z, groups), pairs.sum(residual, by=groups)

        # Noise in a group's sums moves its effect, and the two errors multiply.
        noise = route.sums.half_differences().total(by_group)
        bias = noise[1] * self._inverse @ noise[0] if noise else 0.0
        nodes = (lambda sums, own: NodeScores(sums, sums, own)) if by_leverage else None
        return Equations(
            route, cov_type, route.sums, score, unit, at.basis, components, nodes, bias
        )

    def _partial_out(self, pairs: Pairs) -> tuple[np.ndarray, Columns]:
        eta, x = self._at.linearize(pairs)
        return eta, Columns.of([self._at.predictor.jvp(pairs, x, row) for row in self.rows])

    def _leverage(self, pairs: Pairs, z: Columns, weight: np.ndarray) -> np.ndarray:
        """Return w (a + b - w a b + z' V^-1 z), for the inverse information a and b of two effects.

        A few heavy pairs hold most of a node's total, and a fit all but erases their residuals.
        """
        effects = pairs.at(self._groups, self._inverse)
        if len(self._groups.codes) > 1:
            effects = effects - weight * np.exp(pairs.at(self._groups, np.log(self._inverse)))
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance[1:, 1:]))
        slopes = sum(each * each for each in (z @ np.append(0, row) for row in whiten))
        return np.minimum(weight * (effects + slopes), MOST_LEVERAGE)

    def _inverse_information(self, diagonal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `rows` and `covariance`.

        The sparse stand-in gives a first answer, and passes over all the pairs correct it.
        """
        likelihood, at, predictor = self._likelihood, self._at, self._at.predictor
        goal = np.linalg.solve(at.basis, predictor.report(at.vector)[1])
        ridge = _LEAST_INFORMATION * max(len(diagonal) / 300, 1) ** 1.25

        def times(rows: np.ndarray) -> np.ndarray:
            def integrand(pairs: Pairs) -> tuple:
                eta, x = at.linearize(pairs)
                weight = self._family.expected(pairs, eta)
                moves = (weight * predictor.jvp(pairs, x, row) for row in rows)
                return tuple(predictor.vjp(pairs, x, move) for move in moves)

            image = np.array([predictor.gradient(each) for each in self._sums.total(integrand)])
            image[:, predictor.size :] += ridge * rows[:, predictor.size :]
            return image

        # A sample cannot show a curvature far below the diagonal, and must not make it seem less.
        floor = 1e-3 * diagonal if likelihood.route.is_long else 0.0
        hessian = Hessian(
            likelihood.sampled(self._family.expected, diagonal, at.vector), ridge + floor
        )
        tolerance = np.clip(likelihood.accuracy / 20, 1e-9, 1e-3)
        precondition = partial(hessian.solve, tolerance=1e-3)
        rows, solved = conjugate_gradients(times, precondition, goal, tolerance, 100)
        if not solved:
            raise EstimationError(
                "The data barely constrain the terms beside the node effects, so they have no "
                "standard errors. Use fewer terms, or more data."
            )
        return rows, (rows @ goal.T + goal @ rows.T) / 2
