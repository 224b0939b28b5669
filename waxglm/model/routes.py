"""Fitting on ever better routes over the pairs, each from the estimate on the one before."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from waxglm.errors import EstimationError
from waxglm.fit.covariance import Covariance, vcov
from waxglm.model.model import Estimate, Model
from waxglm.model.strata import Strata
from waxglm.observed.data import PairData, Route
from waxglm.pairs import Block, Joined, Pairs
from waxglm.pairs.extent import spread_pairs
from waxglm.pairs.thinning import Tree
from waxglm.predictor.predictor import Coefficients, Predictor
from waxglm.predictor.term import Linear

# Thinning may add this much error, in standard errors: noise with that standard deviation, and
# with effects a bias. Together they stay within the 0.02 that the manual states. The standard
# errors themselves may have noise of the third share, which keeps them within 2%.
NOISE_TOLERANCE, BIAS_TOLERANCE, SE_TOLERANCE = 0.0055, 0.007, 0.005
# A route holds only while no effect has risen by more than this since it was planned.
_RISE = 4.0
# Pairs for each edge, without effects and with them: on the first thinned route, and for second
# derivatives on the later ones. An effect needs no more because its node has many edges.
_FIRST_WORK, _HESSIAN_WORK, _MOST_DEGREE = (6.0, 60.0), (24.0, 100.0), 8
# However few the edges, standard errors need this many pairs.
_LEAST_FOR_ERRORS = 300_000
# Many rows are first fitted on about this many of their edges, and as many others.
_PILOT_ROWS = 30_000


class Search:
    """The way to the estimate of a `model`; `known` holds the best coefficients so far."""

    def __init__(self, model: Model, known: Coefficients | None = None) -> None:
        self.model, self.known, self._effects = model, known, bool(model.node_effects)

    def run(self) -> tuple[Route, Estimate, Covariance | None]:
        """Return the last route, the estimate on it, and any covariance that the route needed."""
        data = self.model.data
        if not isinstance(data, PairData):
            return data.exact, self.model.estimate(data.exact, None), None
        if data.tiles is None:
            if data.listed.cost > 8 * _PILOT_ROWS:
                self._start(Route.of_rows("sample", data, data.listed.thinned(_PILOT_ROWS)), False)
        elif data.budget.samples(graph := data.implicit) or not data.budget.visits_all(graph):
            if found := self._on_the_tree(data):
                return found
        elif data.exact.zero_response_sums is not None:  # Many pairs are edges, so any will do.
            some = spread_pairs(graph, _PILOT_ROWS // 2)
            rows = data.listed.thinned(_PILOT_ROWS // 2)
            weight = some.weight * (graph.n_pairs - data.listed.cost) / len(some)
            sums = Joined([rows, data.rows(data.meta.window.apply(replace(some, weight=weight)))])
            self._start(replace(Route.of_rows("sample", data, rows), sums=sums), False)
        else:
            self._start(data.route("sample", self._strata.pilot), False)
            work = min(graph.n_pairs / 16, 50 * self._work(_FIRST_WORK))
            if work >= self._work(_FIRST_WORK):
                self._start(data.route("tree", self.thinned(work)[0]))
        return data.exact, self.model.estimate(data.exact, self.known), None

    def whole(self) -> Route:
        """Return a route that a fit could end on, for the `known` coefficients."""
        data = self.model.data.pairs
        if data.tiles is None or data.budget.visits_all(data.implicit):
            return data.exact
        return data.route("tree", self.thinned(self._work(_FIRST_WORK), 0.0, 5.0)[0])

    def thinned(self, work: float, excess: float = 0.0, growth: float = 1.0) -> tuple:
        """Do as `Strata.thinned` at what is known, or else at a model with no slopes."""
        data, at = self.model.data.pairs, self.known
        if at is None:
            linear = Linear(data.design.names, np.eye(len(data.design.names)), data.design.coding)
            level = np.log(data.family.unit * data.meta.n_edges / data.meta.n_pairs)
            level *= data.design.has_intercept
            at = Coefficients(Predictor(linear), level * linear.basis[0])
        if self._effects and at.effects is None:
            at = self.model.starting(data.route("tree", Joined([])), at)
        return self._strata.thinned(at, work, excess, growth)

    def _start(self, route: Route, with_effects: bool = True) -> Estimate | None:
        # Whatever is wrong with the data, the next route describes it better.
        with suppress(EstimationError):
            estimate = self.model.estimate(route, self.known, True, with_effects)
            self.known = estimate.maximum
            return estimate
        return None

    def _on_the_tree(self, data: PairData) -> tuple | None:
        """Thin ever less until the error is small enough, unless that grows too much work."""
        self._start(data.route("sample", self._strata.pilot), False)
        _check_closest(data)
        sums, work = self.thinned(self._work(_FIRST_WORK))
        first, excess = self._start(data.route("tree", sums)), 0.0
        enough = max(self._work(_HESSIAN_WORK), _LEAST_FOR_ERRORS)
        if data.budget.samples(data.implicit):
            return self._sampled(data)
        if self._effects:  # This is about what the first route leaves.
            excess = 10 * (data.n_edges / 150_000) ** 0.2
        elif first is not None:
            excess = _excess_error(vcov(replace(first.equations(), cov_type=self.model.quickest)))
        sums, work = self.thinned(work, excess, 5.0)
        while sums.cost < data.meta.n_pairs * data.budget.most_thinned:
            few = Joined([data.listed, self.thinned(enough)[0]]) if work > 2 * enough else None
            route, planned = replace(data.route("tree", sums), hessian_subsample=few), self.known
            estimate = self.model.estimate(route, planned)
            covariance, self.known = vcov(estimate.equations()), estimate.maximum
            excess, se_excess = _excess_error(covariance), covariance.se_noise / SE_TOLERANCE
            if planned and (effects := planned.effects):
                rise = (self.known.vector[-effects.size :] - planned[effects]).max()
                excess = max(excess, 1.01) if rise > _RISE else excess
            if max(excess, se_excess) <= 1:
                return route, estimate, covariance
            enough *= 1 if se_excess <= 1 else 2 * se_excess**1.25
            sums, work = self.thinned(work, excess if few else max(excess, se_excess), 1.5)
        return None

    def _sampled(self, data: PairData) -> tuple | None:
        """Fit about the asked number of pairs; more, while another would have p > 1."""
        work = data.budget.sample or 0
        while work < data.meta.n_pairs:
            route = data.route("sample", self.thinned(work)[0])
            estimate = self.model.estimate(route, self.known)
            self.known = estimate.maximum
            if data.family.link.ceiling > 0:
                return route, estimate, None
            others = (data.exact if data.budget.visits_all(data.implicit) else route).sums.finer()
            if others.greatest(partial(_overshoot, self.known)) < 0:
                return route, estimate, None
            work *= 2
        return None

    def _work(self, each: tuple[float, float]) -> float:
        most = _MOST_DEGREE * len(self.model.data.pairs.source.node_of) if self._effects else np.inf
        return min(self.model.data.n_edges, most) * each[self._effects]

    @cached_property
    def _strata(self) -> Strata:
        return Strata(self.model.data.pairs, self._effects)


def _overshoot(at: Coefficients, pairs: Pairs) -> np.ndarray:
    return at.eta(pairs) - pairs.response


def _excess_error(covariance: Covariance) -> float:
    """Return the error that thinning gave the estimate, as a multiple of what may be."""
    errors = np.sqrt(np.maximum(covariance.model.diagonal(), 1e-300))
    # As pairs are added, the bias falls more than twice as fast as the noise does.
    bias = (np.abs(covariance.bias) / errors / BIAS_TOLERANCE) ** 0.4
    noise = np.sqrt(abs(covariance.noise.diagonal())) / errors / NOISE_TOLERANCE
    return float(np.nanmax([0, *bias, *noise]))


def _check_closest(data: PairData) -> None:
    """Try the formula on the closest pair, which may go unvisited, if it is undefined at 0."""
    graph, window = data.implicit, data.meta.window
    at_zero = window.apply(Block.unlinked(np.zeros(1), *data.edges.block[:1].ends))
    if data.covariates.traced is None or data.design.first_not_finite(data.covariates(at_zero)):
        ends = Tree(graph).extreme_pair(-1)
        closest = graph.unlinked_block(*ends[:, graph.is_implicit(*ends)])
        data.checked(data.rows(window.apply(closest)))
