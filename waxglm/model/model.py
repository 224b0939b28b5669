"""A model of some data, and its estimate on one route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from waxglm.curves import Curve
from waxglm.errors import DataError, EstimationError, check_choice
from waxglm.families.family import Poisson
from waxglm.fit.absorbed import AbsorbedLikelihood
from waxglm.fit.curve_search import curve_maximum
from waxglm.fit.equations import Equations
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.likelihood import Likelihood
from waxglm.observed.data import Data, Route
from waxglm.observed.source import too_few_clusters
from waxglm.predictor.curve import CurveTerm
from waxglm.predictor.effects import Effects
from waxglm.predictor.predictor import Coefficients, Predictor
from waxglm.predictor.term import Linear
from waxglm.refusals import refusal

# On more pairs, the solver's passes take the sandwich's sums too. Those are then as of before its
# last step, which can move a standard error in its fourth digit.
_FUSED_FROM = 10_000_000


class Estimate(NamedTuple):
    """What an estimator hands back.

    Attributes
    ----------
    equations : callable
        Gives those that the `coefficients` solve.
    objective : Likelihood or None
        What the estimator maximised, if anything.
    maximum : Coefficients
        The coefficients before any correction for bias.
    value : float or None
        The log-likelihood there, if finding them gave it.
    title : str
        The method, for the summary, if it depends on the data.
    """

    equations: Callable[[], Equations]
    coefficients: Coefficients
    objective: Likelihood | None
    maximum: Coefficients
    value: float | None = None
    title: str = ""
    notes: tuple[str, ...] = ()


def maximum_likelihood(likelihood: Likelihood, guess: np.ndarray, is_near: bool) -> Estimate:
    """Maximise `likelihood`; see `Likelihood.start`. Every estimator is such a function."""
    if likelihood.predictor.find(CurveTerm):
        likelihood, best = curve_maximum(likelihood, guess, is_near)
    else:
        best = likelihood.maximum(guess, is_near)
    at, plain = likelihood.coefficients(best.vector), replace(likelihood, takes_sandwich=False)
    totals = () if at.at_boundary else best.totals
    return Estimate(lambda: replace(plain.equations(at), totals=totals), at, plain, at, best.value)


def bias_corrected(likelihood: Likelihood, guess: np.ndarray, is_near: bool) -> Estimate:
    """Do the same for probabilities, and take off the bias that effects give the other terms."""
    plain = maximum_likelihood(likelihood, guess, is_near)
    if not isinstance(objective := plain.objective, AbsorbedLikelihood) or objective.is_start:
        return plain
    if objective.limits.pairs.cost:
        # The Poisson score has no such bias, and no cap to flatten the curve between hubs.
        other = maximum_likelihood(replace(objective, family=Poisson()), plain.maximum.vector, True)
        return other._replace(maximum=plain.maximum, value=plain.value)
    at, influence = objective.debiased(plain.maximum)
    return plain._replace(coefficients=at, equations=partial(influence.equations, at))


@dataclass(frozen=True, eq=False)
class Model:
    """What to fit to some `data`, and how.

    Attributes
    ----------
    name, title : str
        The function that users called, and the method in words.
    estimator : callable
        See `maximum_likelihood`.
    connected : int or None
        The seed, if the estimate is given that the graph is connected.
    is_bounded : bool
        Whether it keeps to q <= 1 and s >= 0.
    """

    data: Data
    name: str = "glm"
    title: str = ""
    estimator: Callable[[Likelihood, np.ndarray, bool], Estimate] = maximum_likelihood
    node_effects: bool | str = False
    curve: Curve | None = None
    connected: int | None = None
    is_bounded: bool = False
    cov_type: str = "model"

    def __post_init__(self) -> None:
        meta, effects = self.data.meta, self.node_effects
        if effects and meta.ids is None:
            raise refusal("node effects with no nodes")
        if isinstance(effects, str) and not (meta.directed or meta.first):
            raise refusal("effects at one end with no direction")
        if self.curve and self.curve.end and not self.data.family.has_zeros:
            raise refusal("a curve that ends with gamma or gaussian")
        if self.connected is not None:
            require_graph(self.data)
            if effects or self.data.pairs.budget.sample:
                raise refusal("connected=True with node effects or sample=")

    def starting(
        self, route: Route, guess: Coefficients | None, with_effects: bool = True
    ) -> Coefficients:
        """Return the predictor for a `route`, at a `guess` from another or else with no slopes."""
        design = self.data.design
        if guess is not None:
            predictor = guess.predictor.replaced(guess.effects, None)
            vector = guess.vector[: predictor.size]
        else:
            curves = (CurveTerm.of(self.curve, self.data),) if self.curve else ()
            linear = Linear.of(route, ~(design.is_slope & bool(curves)))
            predictor = Predictor(linear, curves, int(design.is_slope.argmax()))
            vector = np.zeros(predictor.size)
        if not (self.node_effects and with_effects):
            return Coefficients(predictor, vector)
        effects = Effects.of(route, self.node_effects, predictor.linear.size)
        known = guess[guess.effects] if guess and guess.effects else None
        vector = np.append(vector, effects.start(known))
        return Coefficients(predictor.replaced(None, effects), vector)

    def likelihood(self, route: Route, predictor: Predictor) -> Likelihood:
        """Return the likelihood on a route."""
        kind = AbsorbedLikelihood if predictor.find(Effects) else Likelihood
        family = route.data.family
        if route.name == "lengths":  # Its sum over the region is that of Poisson zeros.
            kind, family = LengthLikelihood, Poisson()
        return kind(route, predictor, family, self.is_bounded, self.cov_type)

    def estimate(
        self,
        route: Route,
        guess: Coefficients | None,
        is_start: bool = False,
        with_effects: bool = True,
    ) -> Estimate:
        """Estimate on one route, near any `guess`; roughly, if it `is_start` for another."""
        data = self.data
        if route.name == "exact" and not data.has_values and route.n_pairs <= data.n_edges:
            where = "" if data.meta.window.is_open else " within the truncation"
            raise EstimationError(
                f"All {data.n_edges:,} pairs{where} are linked, so nothing shows what makes a "
                "link less likely. The data must hold the unlinked pairs too, as net.pairs() does; "
                'for links with values, see family="poisson".'
            )
        at = self.starting(route, guess, with_effects)
        likelihood = self.likelihood(route, at.predictor)
        likelihood.is_start = is_start
        if data.tiles and not (is_start or at.effects or route.zero_response_sums):
            likelihood.takes_sandwich = route.sums.cost > _FUSED_FROM
        return self.estimator(likelihood, at.vector, guess is not None)

    def choose_cov_type(self, cov_type: str | None) -> str:
        """Check `cov_type`. By default it is by cluster, or dyadic, as far as the data allow."""
        meta, choices = self.data.meta, ["dyadic", "model"]
        if meta.cluster is not None:
            choices.insert(0, "cluster")
            if (count := self.data.pairs.source.clusters.size) < 3 and cov_type == "cluster":
                raise too_few_clusters(count, meta.cluster)
            cov_type = cov_type or ("cluster" if count > 2 else None)
        check_choice("cov_type", cov_type or "model", choices)
        if cov_type == "dyadic" and meta.ids is None:
            raise DataError(
                'cov_type="dyadic" needs to know the two nodes of each pair. Pass the whole '
                "Network, name a frame's columns with source= and target=, or use "
                'cov_type="model".'
            )
        return cov_type or ("model" if meta.ids is None else "dyadic")

    @property
    def quickest(self) -> str:
        """The quickest kind of covariance that shows how large errors of the `cov_type` are."""
        return "model" if self.data.family.dispersion else self.cov_type


def require_graph(data: Data) -> None:
    """Raise unless it makes sense to ask whether the data's edges connect their nodes."""
    if data.has_values:
        raise refusal("connected=True with values")
    if data.meta.n_nodes is None:
        raise refusal("connected=True with no nodes")
