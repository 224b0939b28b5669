"""The model of link lengths in a region: its likelihood, and the variance of sums over links."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlog1py

from waxglm.geometry.neighbours import link_sum_variance
from waxglm.model.active_set import Limits
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import POISSON
from waxglm.model.jackknife import NodeScores
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import coefficients_at
from waxglm.model.model import PairModel
from waxglm.model.predictor import Predictor
from waxglm.model.scoring import Variation
from waxglm.model.solver import Point
from waxglm.observed.base import Route
from waxglm.observed.lengths import Lengths
from waxglm.pairs.blocks import Block
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.rows import Chunk, Rows

# Gives the terms of estimating equations (rows) for links of some lengths.
LinkTerms = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class LengthLikelihood(Likelihood):
    """The paper's likelihood, ``e log q - s sum(d) + (N - e) log(1 - q G(s))``, for N pairs.

    The sum over the region's quadrature points gives q G(s). If N is unknown, the link count is
    taken as Poisson with a free mean, which leaves the lengths alone to inform s.
    """

    @property
    def data(self) -> Lengths:
        """The lengths and their region."""
        assert isinstance(self.route.observed, Lengths)
        return self.route.observed

    @property
    def limits(self) -> Limits:
        """The constraints s >= 0 and, where q has a meaning, q <= 1."""
        signed = ~self.predictor.design.of_curve
        signed[0] = self.data.knows_q
        return Limits(None, self.predictor.coding, self.predictor.basis[signed])

    def matching(self, slopes: Any) -> np.ndarray:
        """Return `theta` for these `slopes`, and the q that expects the observed links."""
        data, params = self.data, np.zeros(len(self.predictor.basis))
        params[1:] = slopes
        level = np.log(data.n_links / data.meta.n_pairs) if data.knows_q else 0.0
        params[0] = level - data.rule.tilt(self._eta(self.predictor.vector(params)))[0]
        return self.predictor.vector(params)

    def flat(self) -> np.ndarray:  # noqa: D102
        params = self.predictor.basis @ self.matching(0)
        return self.predictor.vector(np.minimum(params, 0) if self.data.knows_q else params)

    def value(self, vector: np.ndarray) -> float:
        """Return the log-likelihood; with no node count, relative to the region's own lengths."""
        return self.evaluate(vector).value - (0 if self.data.knows_q else self.null_value())

    def null_value(self) -> float:  # noqa: D102
        data, log_mass = self.data, self.data.rule.tilt(0)[0]
        if not data.knows_q:
            return -data.n_links * log_mass
        share = data.n_links / data.meta.n_pairs
        return float(
            data.meta.n_pairs * (share * (np.log(share) - log_mass) + xlog1py(1 - share, -share))
        )

    def columns(self, distance: np.ndarray) -> np.ndarray:
        """Return the predictors (rows) at `distance`; over the links they sum to (e, 0, ...)."""
        return self.data.at(distance).x.times(self.predictor.coding).T

    def link_shares(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the mean probability, and along the rule the links' share and `columns`."""
        log_mean, share = self.data.rule.tilt(self._eta(theta))
        return float(np.exp(min(log_mean, 700))), share, self.columns(self.data.rule.t)

    def variation_at(self, vector: np.ndarray | None, dyadic: bool) -> Variation:
        """Return how the score varies if `vector` is true; if None, with no decay."""
        vector = self.matching(0) if vector is None else vector
        # One more link adds its own predictors to the score, and takes away one unlinked pair.
        (mean, share, columns), counted = self.link_shares(vector), self.data.knows_q
        shift = (mean / (1 - mean) if counted else 0) * (columns @ share)[:, None]
        along = self.data.rule.t, share, np.exp(np.minimum(self._eta(vector), 700))
        return self.variation(
            lambda t: self.columns(t) + shift, self.evaluate(vector).curvature, *along, dyadic
        )

    def _eta(self, theta: np.ndarray) -> np.ndarray:
        """Return the predictor along the rule."""
        return self.predictor.eta(self.data.at(self.data.rule.t), theta)

    def variation(
        self,
        terms: LinkTerms,
        bread: np.ndarray,
        t: np.ndarray,
        share: np.ndarray,
        probability: np.ndarray,
        dyadic: bool,
    ) -> Variation:
        """Return the variation of a sum of `terms` over the links.

        `share` of the links lie at each distance `t`, where a pair links with `probability`. The
        sums at each node run over its links alone.
        """
        data, meta, values = self.data, self.data.meta, terms(t)
        n_nodes: Any = meta.n_nodes
        if n_nodes is None:
            # Links share nodes most if those are fewest, which is at q = 1.
            if data.design.tangent is None:
                s = np.clip(data.rule.decay_for(float(share @ t)), 0, 1e6 / data.mean)
                probability, log_mean = np.exp(-s * t), data.rule.moments(s)[0]
            else:
                probability = probability / probability.max()
                log_mean = np.log(probability @ np.exp(data.rule.log_weight))
            dyads = data.n_links * np.exp(min(-log_mean, 100)) / (1 + meta.directed)
            n_nodes = max(0.5 + np.sqrt(2 * dyads + 0.25), 2)
        reverse = np.minimum(probability, 1) * meta.directed
        meat = link_sum_variance(data.region, t, share, values.T, data.n_links, n_nodes, reverse)
        inside, mean = data.n_links / meta.n_links, values @ share
        each = inside * (values * share) @ values.T - inside**2 * np.outer(mean, mean)
        meat = meat + meta.n_links * (meta.n_links / data.tally.read - 1) * each
        if not dyadic:
            return Variation(bread, meat)
        block, n = data.pairs.links, meta.n_nodes or 0
        links = Chunk(block, Predictors(Columns(terms(block.distance)), 0.0), n)
        total = links.sum(1.0, links.x)
        own = links.dyad_gram(1.0, links.x) - np.outer(total, total) / (n * (n - 1) / 2)
        sums, unit = links.node_sums(1.0, links.x), np.eye(len(own))
        return Variation(bread, meat, 0.0, NodeScores.of(sums, own, links, (links.x, 1.0), unit))

    def _evaluate(self, vector: np.ndarray) -> Point:
        point, data = super()._evaluate(vector), self.data
        mean, links = -point.value, data.n_links
        if mean >= (1 if data.knows_q else np.inf):
            return replace(point, value=-np.inf)
        value, slope, curvature = links * (1 - mean), links, 0.0
        if data.knows_q:
            unlinked = data.meta.n_pairs - links
            value, slope, curvature = (
                unlinked * np.log1p(-mean),
                unlinked / (1 - mean),
                unlinked / (1 - mean) ** 2,
            )
        square = slope * point.curvature + curvature * np.outer(point.gradient, point.gradient)
        value += links * (vector[0] + np.sum(self.predictor.links.offset))
        return Point(vector, value, links * np.eye(len(vector))[0] + slope * point.gradient, square)


class LengthModel(PairModel):
    """A model of link lengths in a region, whose `loglike` is the paper's likelihood."""

    observed: Lengths

    def likelihood(self, route: Route) -> LengthLikelihood:  # noqa: D102
        data = route.observed
        assert isinstance(data, Lengths)
        means, spreads, offset = np.array([data.mean]), np.array([data.mean]), 0.0
        if (tangent := data.design.tangent) is not None:
            links = Rows(data.at(data.lengths()))
            sums = links.total(
                lambda p: (p.sum(1.0, p.x), p.sum(1.0, p.x.squared()), p.sum(p.offset))
            )
            means, squares, offset = (each / links.cost for each in sums)
            means, spreads = means[1:], np.sqrt(squares[1:]) + 1e-300
        basis = np.diag(np.append(1, 1 / spreads))
        basis[0, 1:] = -(means + (0 if tangent is None else tangent.centres[1:])) / spreads
        block = Block(np.array([data.mean]), np.ones(1, bool), np.array([data.n_links]))
        x = Columns(np.append(1, means)[:, None])
        predictor = Predictor(data.design, Chunk(block, Predictors(x, offset), 0), basis, True)
        return LengthLikelihood(route, predictor, POISSON, self.nonpositive and data.knows_q)

    def linear_estimate(  # noqa: D102
        self, route: Route, guess: Coefficients | None, dyadic: bool, debias: bool
    ) -> Estimate:
        likelihood = self.likelihood(route)
        best = likelihood.maximize(likelihood.flat())
        at_boundary = likelihood.predictor.is_on_boundary(likelihood.limits, best.vector)
        found = coefficients_at(likelihood, best.vector, at_boundary)
        vary = partial(likelihood.variation_at, best.vector, dyadic)
        return Estimate(found, likelihood.predictor.basis, vary, at_boundary)

    def _derivatives(self, params: ArrayLike) -> tuple[float, Any, Any]:
        route, at = self._solved(params)
        likelihood = self.likelihood(route)
        theta = (
            likelihood.predictor.vector(at.params)
            if self.observed.knows_q
            else likelihood.matching(at.params[1:])
        )
        point, inverse = likelihood.evaluate(theta), np.linalg.inv(likelihood.predictor.basis)
        return (
            likelihood.value(theta),
            point.gradient @ inverse,
            inverse.T @ point.curvature @ inverse,
        )
