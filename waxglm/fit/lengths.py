"""The likelihood of edge lengths in a region, and the variance of sums over edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlog1py

from waxglm.fit.equations import Equations, NodeScores, SandwichComponents, Score
from waxglm.fit.likelihood import Likelihood
from waxglm.fit.solver import Point
from waxglm.geometry.neighbours import edge_sum_variance
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Columns, Pairs, Values
from waxglm.predictor.predictor import Coefficients


@dataclass(eq=False)
class LengthLikelihood(Likelihood):
    """The paper's likelihood, ``sum(eta) + (N - e) log(1 - G)``, for e edges among N pairs.

    G is the mean probability over the region, which the sum over its quadrature points gives. If N
    is unknown, the count of edges is taken as Poisson with a free mean, so the last term is
    ``e (1 - G)``; that leaves the lengths alone to inform the decay.
    """

    @property
    def data(self) -> Lengths:
        """The lengths and their region."""
        assert isinstance(self.route.data, Lengths)
        return self.route.data

    def matching(self, vector: np.ndarray) -> np.ndarray:
        """Return `vector` with the intercept at which the observed edges are expected."""
        level = np.log(self.data.n_edges / self.data.n_candidates)
        return self.predictor.raised(vector, level - self.along_rule(vector)[0])

    def line(self, s: float) -> Coefficients:
        """Return the exponential curve with the rate `s` that expects the observed edges."""
        vector = np.linalg.solve(self.predictor.linear.basis, [0, -s])
        return Coefficients(self.predictor, self.matching(vector))

    def along_rule(self, vector: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """Return log G; and at the rule's points the edges' share, eta and its gradient (rows)."""
        eta, x = self.predictor.linearize(self.data.at_distances(self.data.rule.t), vector)
        return *self.data.rule.tilt(eta), eta, x.times(self.predictor.coding).T

    def value(self, vector: np.ndarray) -> float:
        """Return the log-likelihood; with no node count, relative to the region's own lengths."""
        if self.data.estimable[0]:
            return self.evaluate(vector).value
        return self.evaluate(self.matching(vector)).value - self.null_value()

    def null_value(self) -> float:  # noqa: D102
        data, log_mass = self.data, self.data.rule.tilt(0)[0]
        share = data.n_edges / data.n_candidates
        rest = xlog1py(1 - share, -share) * data.n_candidates
        return float(data.n_edges * (np.log(share) - log_mass) + rest)

    def maximum(self, guess: np.ndarray, is_near: bool = True) -> Point:  # noqa: D102
        return self.maximize(self.start(guess, is_near))

    def equations(self, at: Coefficients) -> Equations:
        """Return the score equations, with their variance if the coefficients `at` are true."""
        data, (log_mean, share, eta, columns) = self.data, self.along_rule(at.vector)
        # One more edge adds its own columns to the score, and takes away one pair with none.
        odds = 1 / np.expm1(min(-log_mean, 700)) if data.estimable[0] else 0.0

        def terms(t: np.ndarray) -> np.ndarray:
            x = at.linearize(data.at_distances(t))[1]
            return (x.times(self.predictor.coding) + odds * (columns @ share)).T

        bread = self.evaluate(at.vector).information
        along = data.rule.t, share, np.exp(np.minimum(eta, 700))
        return self.edge_equations(at, terms, bread, along)

    def edge_equations(
        self, at: Coefficients, terms: Callable, bread: np.ndarray, along: tuple, more: Values = 0.0
    ) -> Equations:
        """Return equations that are a sum over the edges of some `terms` (rows) of their length.

        `along` has distances, the share of the edges at each, and the probability there. The meat
        allows for the nodes' random places, and has `more` added.
        """
        data, meta, (t, share, probability) = self.data, self.data.meta, along
        values, n_nodes = terms(t), meta.n_nodes or 0.0
        if not n_nodes:  # Edges share nodes most if those are fewest, which is at q = 1.
            if not self.predictor.others:
                s = np.clip(data.rule.decay_for(float(share @ t)), 0, 1e6 / data.mean)
                probability, log_mean = np.exp(-s * t), data.rule.moments(s)[0]
            else:
                probability = probability / probability.max()
                log_mean = np.log(probability @ np.exp(data.rule.log_weight))
            dyads = data.n_edges * np.exp(min(-log_mean, 100)) / (1 + meta.directed)
            n_nodes = max(0.5 + np.sqrt(2 * dyads + 0.25), 2)
        reverse = np.minimum(probability, 1) * meta.directed
        meat = edge_sum_variance(data.region, t, share, values.T, data.n_edges, n_nodes, reverse)
        inside, mean = data.n_edges / meta.n_edges, values @ share
        each = inside * (values * share) @ values.T - inside**2 * np.outer(mean, mean)
        meat = meat + meta.n_edges * (meta.n_edges / data.summary.read - 1) * each + more

        def score(pairs: Pairs) -> Score:
            return Score(Columns(terms(pairs.distance)), 1.0 * pairs.response)

        def node_scores(sums: np.ndarray, own: np.ndarray) -> NodeScores:
            total = sums.sum(axis=0) / 2
            dyads = n_nodes * (n_nodes - 1) / 2
            return equations.jackknife(sums, own - np.outer(total, total) / dyads)

        sums = data.pairs.listed if self.cov_type == "dyadic" else data.edges.take(slice(1))
        known = SandwichComponents.of(bread, meat)
        equations = Equations(
            self.route,
            self.cov_type,
            sums,
            score,
            np.eye(len(bread)),
            at.basis,
            lambda *_: known,
            node_scores,
        )
        return equations

    def _flat(self, guess: np.ndarray) -> np.ndarray:
        count = self.predictor.linear.size
        return self.limits.restore(self.matching(np.append(np.zeros(count), guess[count:])))

    def _evaluate(self, vector: np.ndarray) -> Point:
        point, data, predictor = super()._evaluate(vector), self.data, self.predictor

        def integrand(edges: Pairs) -> tuple:
            eta, x = predictor.linearize(edges, vector)
            return edges.sum(eta), predictor.vjp(edges, x, 1.0)

        (total, sums), mean = self.route.edges.total(integrand), -point.value
        value, slope, curvature = data.n_edges * (1 - mean), data.n_edges, 0.0
        if data.estimable[0]:
            if mean >= 1:
                return replace(point, value=-np.inf)
            slope = (others := data.meta.n_pairs - data.n_edges) / (1 - mean)
            value, curvature = others * np.log1p(-mean), slope / (1 - mean)
        gradient = predictor.gradient(sums)
        outer = np.outer(point.gradient, point.gradient)
        information = slope * point.information + curvature * outer
        return Point(vector, total + value, gradient + slope * point.gradient, information)
