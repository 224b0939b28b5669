"""The statsmodels model behind every fit."""

import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.data import handle_data
from statsmodels.base.model import LikelihoodModel
from statsmodels.tools.numdiff import approx_fprime

from waxglm.curves import CURVES, Curve
from waxglm.errors import DataError, EstimationError, UndefinedError, check_choice
from waxglm.formula.bent import Tangent
from waxglm.model.conditioned import check_connected, given_connected
from waxglm.model.curve_search import CurveSearch, check_curve
from waxglm.model.effects import NodePredictor
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import BINOMIAL, Family
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import maximum_likelihood
from waxglm.model.predictor import Predictor
from waxglm.model.search import Search
from waxglm.observed.base import Observed, Route
from waxglm.pairs.sums import Pairs


class PairModel(LikelihoodModel):
    """A model for each pair of nodes; ``fit.model`` is one.

    There is no table of the pairs, so ``endog`` and ``exog`` are None. `loglike`, `score` and
    `hessian` take coefficients like ``fit.params``, and hold any node effects at their estimates.

    Attributes
    ----------
    exog_names : list of str
        The names of the coefficients.
    endog_names : str
        The response.
    """

    estimator = "glm"
    nonpositive = False
    endog = exog = None

    def __init__(
        self,
        observed: Observed,
        family: Family = BINOMIAL["log"],
        node_effects: bool | str = False,
        debias: bool = True,
        curve: Curve | None = None,
        connected: int | None = None,
    ) -> None:
        if node_effects and observed.meta.ids is None:
            raise DataError(
                "node_effects=True needs to know the two nodes of each pair. Name their columns "
                "with source= and target=."
            )
        if isinstance(node_effects, str) and not (observed.meta.directed or observed.meta.first):
            raise DataError(
                f"node_effects={node_effects!r} needs pairs whose ends differ, but the network is "
                "undirected. Use node_effects=True, or build it with directed=True."
            )
        self.observed, self.family, self.node_effects = observed, family, node_effects
        self.debias = bool(debias and node_effects) and family.kind == "binomial"
        self.by_counts = self.debias and family.capped
        self.curve = None if curve is CURVES["exponential"] else curve
        self.connected = connected
        self._solution: tuple[Route, Coefficients] | None = None
        if self.curve is not None:
            check_curve(self.curve, observed, family)

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "data"}

    @cached_property
    def data(self) -> Any:
        """The names, in the form in which statsmodels looks for them."""
        design = self.observed.design
        exog = pd.DataFrame(np.eye(len(design.names)), columns=design.names)
        endog = pd.Series(0.0, exog.index, name=design.formula.response.code)
        data = handle_data(endog, exog, "none", False)
        data.design_info = data.model_spec = None if design.has_offset else design.info
        return data

    def loglike(self, params: ArrayLike) -> float:
        """Return the log-likelihood of all pairs; -inf if some probability would exceed 1.

        For links with values, it is minus half the deviance.
        """
        return self._derivatives(params)[0]

    def score(self, params: ArrayLike) -> np.ndarray:
        """Return the gradient of `loglike`."""
        return self._derivatives(params)[1]

    def hessian(self, params: ArrayLike) -> np.ndarray:
        """Return the matrix of second derivatives of `loglike`."""
        if self.curve is not None:
            return approx_fprime(np.asarray(params, float), self.score, 1e-7, centered=True)
        return -self._derivatives(params)[2]

    def solve(self, dyadic: bool) -> tuple[Route, Estimate]:
        """Estimate on ever better routes, and return the last; `dyadic` asks for sums by node.

        :meta private:
        """
        if self.connected is not None:
            check_connected(self.observed, self.family, self.node_effects)

        def is_needed(route: Route) -> bool:  # Only the sums by pair show how much values vary.
            return route.is_final or (route.is_gauged and not self.family.is_binary)

        search = Search(self.observed, self.family, bool(self.node_effects))
        route, estimate = search.run(
            lambda route, guess: self.estimate(route, guess, dyadic and is_needed(route))
        )
        if self.connected is not None:
            estimate = given_connected(
                lambda at: self.likelihood(route.bent(at.design.tangent)),
                (lambda at: at) if self.curve is None else self.curve_search(route).moved,
                estimate.coefficients,
                dyadic,
                self.connected,
            )
            route = route.bent(estimate.coefficients.design.tangent)
        self._solution, self.observed = (route, estimate.coefficients), route.observed
        return route, estimate

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:
        """Estimate on one route, starting near a `guess`.

        :meta private:
        """
        debias = self.debias and route.is_final
        if self.curve is None:
            return self.linear_estimate(route, guess, dyadic, debias)
        search = self.curve_search(route)
        found = search.run(partial(self.linear_estimate, dyadic=dyadic, debias=False), guess)
        if not debias:
            return found
        if self.by_counts:
            counts = PairModel(
                self.observed.plain,
                self.family.away_from_cap(),
                self.node_effects,
                False,
                self.curve,
            )
            other = counts.estimate(route, found.coefficients, dyadic)
        else:
            tangent = found.coefficients.design.tangent
            other = self.linear_estimate(route.bent(tangent), found.coefficients, dyadic, True)
            other = replace(other, coefficients=search.moved(other.coefficients))
        return replace(other, llf=found.llf, maximum=found.coefficients)

    def linear_estimate(
        self, route: Route, guess: Coefficients | None, dyadic: bool, debias: bool
    ) -> Estimate:
        """Do as `estimate` for the route's own predictors, which are linear.

        :meta private:
        """
        return maximum_likelihood(self.likelihood(route), guess, dyadic, debias=debias)

    def curve_search(self, route: Route) -> CurveSearch:
        """Return the search for the decay curve on a route.

        :meta private:
        """
        assert self.curve is not None
        return CurveSearch(
            self.curve, route, self.family, self.nonpositive and self.observed.knows_q
        )

    def likelihood(self, route: Route) -> Likelihood:
        """Return the likelihood on a route.

        :meta private:
        """
        pairs = route.observed.pairs
        if self.family.is_binary and route.is_final and route.n_pairs <= len(pairs.links):
            where = "" if pairs.meta.window.is_open else " within the truncation"
            raise EstimationError(
                f"All {len(pairs.links):,} pairs{where} are linked, so nothing shows what makes a "
                "link less likely. The data must hold the unlinked pairs too, as net.pairs() does; "
                'for links with values, see family="poisson".'
            )
        predictor = Predictor.of(pairs.design, pairs.link_chunk, route)
        if self.node_effects and not route.is_pilot:
            predictor = NodePredictor(predictor, route, self.family, self.node_effects)
        return Likelihood(route, predictor, self.family, self.nonpositive)

    def own_likelihood(self, route: Route, details: dict) -> Likelihood:
        """Return the likelihood that the estimator maximised, given its `Estimate.details`.

        :meta private:
        """
        likelihood = self.likelihood(route)
        return (
            replace(likelihood, family=self.family.away_from_cap())
            if self.by_counts
            else likelihood
        )

    def with_data(self, observed: Observed) -> Self:
        """Return the same model of other data.

        :meta private:
        """
        other = copy.copy(self)
        other.observed, other._solution = observed, None
        return other

    def exponential(self) -> Self:
        """Return the same model with the plain term in distance.

        :meta private:
        """
        other = self.with_data(self.observed.plain)
        other.curve = None
        return other

    def choose_cov_type(self, cov_type: str | None) -> str:
        """Check `cov_type`; by default it is dyadic wherever the nodes are known.

        :meta private:
        """
        named = self.observed.meta.ids is not None
        clustered = ["cluster"] * (self.observed.meta.cluster is not None)
        check_choice("cov_type", cov_type or "model", [*clustered, "dyadic", "model"])
        if cov_type == "dyadic" and not named:
            raise DataError(
                'cov_type="dyadic" needs to know the two nodes of each pair. Pass the whole '
                "Network, name a frame's columns with source= and target=, or use "
                'cov_type="model".'
            )
        return cov_type or ("cluster" if clustered else "dyadic" if named else "model")

    def _solved(self, params: ArrayLike) -> tuple[Route, Coefficients]:
        """Return the fit's route, and `params` with its node effects."""
        if self.connected is not None:
            raise UndefinedError(
                "With connected=True the likelihood is known only by simulation. See fit.llf."
            )
        if self._solution is None:
            self.solve(False)
        assert self._solution is not None
        (route, fitted), params = self._solution, np.asarray(params, float)
        if params.shape != fitted.params.shape:
            raise DataError(f"params must hold {len(fitted.params)} numbers, like fit.params.")
        if (tangent := fitted.design.tangent) is None:
            return route, fitted._replace(params=params)
        logs, own = tangent.logs.copy(), fitted.design.of_curve
        logs[[*tangent.free]] = params[own]
        route = route.bent(Tangent.of(tangent.curve, logs, tangent.free, self.observed.lengths()))
        return route, Coefficients(route.observed.design, params * ~own, fitted.effects)

    def _derivatives(self, params: ArrayLike) -> tuple[float, np.ndarray, np.ndarray]:
        (route, at), family = self._solved(params), self.family

        def integrand(pairs: Pairs) -> tuple:
            value, slope, curvature = family.terms(at.eta(pairs), pairs.response)
            return pairs.sum(value), pairs.sum(slope, pairs.x), pairs.gram(curvature, pairs.x)

        (value, gradient, curvature), coding = route.sums.total(integrand), at.design.coding
        outside = family.capped and at.eta(route.observed.pairs.link_chunk).max() > 1e-9
        with np.errstate(invalid="ignore"):
            return (
                -np.inf if outside else float(value * family.unit),
                gradient @ coding * family.unit,
                coding.T @ curvature @ coding * family.unit,
            )
