"""The record of a finished fit."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from waxglm.errors import EstimationError, plural
from waxglm.families.distributions import Distribution
from waxglm.families.family import Family
from waxglm.fit.connected import chain_of, check_connected, given_connected
from waxglm.fit.covariance import Covariance, vcov
from waxglm.fit.equations import pearson
from waxglm.fit.likelihood import Likelihood
from waxglm.formula.design import Design
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.metrics import Given
from waxglm.model.model import Estimate, Model
from waxglm.model.routes import Search
from waxglm.observed.data import Data, Route
from waxglm.observed.metadata import Metadata
from waxglm.pairs import Groups, Pairs, Rows, Values
from waxglm.pairs.connected import Chain
from waxglm.pairs.expressions import DISTANCE, count_below
from waxglm.pairs.sums import REPLICATES, WHOLE, Integrand
from waxglm.predictor.predictor import Coefficients

# A summary leaves out what would need a pass, or another fit, over more pairs than these.
QUICK_PASS, QUICK_FIT, QUICK_FIT_WITH_EFFECTS = 200_000_000, 5_000_000, 200_000
_MANY_TO_PLOT = 2_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that a `Results` is computed from; see `Estimate` for most of it.

    Sums that describe the fit are taken on the `coarse` route, if there is one.
    """

    model: Model
    route: Route
    covariance: Covariance
    coefficients: Coefficients
    objective: Likelihood | None
    maximum: Coefficients
    known_value: float | None
    title: str
    notes: tuple[str, ...]
    coarse: Route | None = None

    @classmethod
    def of(cls, model: Model, cov_type: str | None = None) -> Self:
        """Fit `model`."""
        model = replace(model, cov_type=model.choose_cov_type(cov_type))
        if model.connected is not None:
            check_connected(model.data.pairs)
        route, estimate, covariance = Search(model).run()
        if model.connected is not None and estimate.objective is not None:
            likelihood, start = estimate.objective, estimate.maximum.vector
            at, equations = given_connected(likelihood, start, model.connected)
            link = model.data.family.link.name
            title = f"maximum likelihood given that the network is connected, {link} link"
            estimate = Estimate(lambda: equations, at, None, at, title=title)
        covariance = covariance or vcov(estimate.equations())
        if np.isnan(covariance.model).any() and not estimate.coefficients.at_boundary:
            raise EstimationError(
                "The data barely constrain the terms, so they have no standard errors. They are "
                "close to collinear, or to separating the links. Use fewer terms, or more data."
            )
        if route.name in ("sample", "lengths"):
            estimate = estimate._replace(value=None)
        return cls(model, route, covariance, *estimate[1:])

    def __reduce__(self) -> tuple:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    def refit(self, data: Data, cov_type: str | None = None) -> Self:
        """Apply the same estimator to other data; by default, with the quickest errors."""
        # A tree visits as many pairs as the errors call for, and the model's are often too small.
        quickest = self.model.quickest if self.route.name == "tree" else "model"
        return self.of(replace(self.model, data=data), cov_type or quickest)

    @cached_property
    def exponential(self) -> Self:
        """The fit with the plain term in distance, in place of any other curve."""
        return self.of(replace(self.model, curve=None), self.cov_type) if self.model.curve else self

    @property
    def data(self) -> Data:
        """The data."""
        return self.model.data

    @property
    def cov_type(self) -> str:
        """The kind of covariance."""
        return self.model.cov_type

    @property
    def meta(self) -> Metadata:
        """What the data are."""
        return self.model.data.meta

    @property
    def design(self) -> Design:
        """The formula, with what it learned."""
        return self.model.data.design

    @property
    def family(self) -> Family:
        """The family."""
        return self.model.data.family

    @cached_property
    def edges(self) -> Rows:
        """The edges with their nodes, which a fit to bare lengths lacks."""
        return self.data.pairs.edges

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self.coefficients.predictor.names

    @cached_property
    def of_curve(self) -> np.ndarray:
        """Marks the coefficients of a decay curve."""
        return self.coefficients.predictor.order >= self.coefficients.predictor.linear.size

    @cached_property
    def estimable(self) -> np.ndarray:
        """Marks the coefficients that the data say something of."""
        return np.append(self.data.estimable[0], np.ones(len(self.names) - 1, bool))

    @cached_property
    def ceilings(self) -> np.ndarray:
        """The greatest value that each coefficient may have."""
        return np.where(~self.of_curve & self.model.is_bounded, 0, np.inf)

    @cached_property
    def params(self) -> np.ndarray:
        """The coefficients."""
        return np.minimum(self.coefficients.params, np.where(self.estimable, self.ceilings, np.inf))

    @property
    def errors(self) -> np.ndarray:
        """Their standard errors."""
        return np.sqrt(self.covariance.matrix.diagonal())

    @cached_property
    def n_irregular(self) -> int:
        """How many of a decay curve's parameters have no coefficient."""
        curve = self.coefficients.curve
        return len(curve.curve.params) * len(curve.classes) - curve.size if curve else 0

    @property
    def held(self) -> list[str]:
        """The smooth parameters of a decay curve that the data do not bound, by class."""
        curve = self.coefficients.curve
        if curve is None:
            return []
        return [curve.curve.smooth[j] + curve.suffix(k) for k, j in np.argwhere(~curve.free.T)]

    @cached_property
    def n_params(self) -> int:
        """The number of coefficients, effects and other parameters of a curve."""
        effects = self.coefficients.effects
        return len(self.params) + self.n_irregular + (effects.n_params if effects else 0)

    @cached_property
    def nobs(self) -> int:
        """The number of pairs; from lengths with no node count, of lengths."""
        if not self.estimable[0]:
            return round(self.data.n_edges * self.data.share_read)
        return self.meta.n_pairs if self.meta.window.is_open else self.scored.route.n_pairs

    def edge_means(self, group: int | None = None) -> np.ndarray:
        """Return the mean derivative of the predictor by the coefficients, over a class's edges."""
        edges = self.data.edges
        weight = edges.trials * (1.0 if group is None else edges.classes == group)
        _, x = self.coefficients.linearize(edges)
        return edges.sum(weight, x) @ self.coefficients.coding / edges.sum(weight)

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate of the dispersion, in the response's own unit."""
        return pearson(self.pair_route, self.maximum) * self.family.unit

    @cached_property
    def distribution(self) -> Distribution:
        """How responses vary about their means."""
        return self.family.distribution(self)  # type: ignore[arg-type]

    def inflation(self, pairs: Pairs) -> Values:
        """Return the variance of each pair's score over its information, under `cov_type`."""
        family, mean = self.family, np.maximum(self.mean(pairs), 1e-150)
        if family.has_zeros and self.cov_type == "model":
            return 1 / family.unit
        variance = np.maximum(self.distribution.variance(mean, pairs.trials) * pairs.trials, 1e-150)
        return variance / np.maximum(family.variance(mean), 1e-150) * (1 / family.unit)

    @property
    def left_out(self) -> tuple[str, ...]:
        """In words, each part of the data that the fit did not use."""
        is_cut = self.route.name == "sample" and not self.meta.window.is_open
        return self.meta.left_out + self.data.truncated(self.pair_route if is_cut else self.route)

    def describe(self) -> str:
        """Name the data in a few words."""
        nodes = "" if self.meta.n_nodes is None else f"{plural(self.meta.n_nodes, 'node')}, "
        counts = nodes + plural(round(self.data.n_edges), "link")
        return f"{self.meta.name} ({counts})" if self.meta.name else counts

    def mean(self, pairs: Pairs) -> np.ndarray:
        """Return the expected response of `pairs`, such as the probability of an edge."""
        return self.family.link.inverse(self.coefficients.eta(pairs))

    def total(self, integrand: Integrand) -> tuple:
        """Sum `integrand` over the pairs; see `PairSums.total`."""
        return self.pair_route.sums.total(integrand)

    def add_up(self, values: Callable[[Pairs], Values], by: Groups | None = None) -> np.ndarray:
        """Do the same for one sum; see `PairSums.add_up`."""
        return self.pair_route.sums.add_up(values, by)

    @property
    def is_curve(self) -> bool:
        """Whether the mean is a piecewise smooth function of distance alone."""
        return not self.model.node_effects and self.design.formula.is_curve_of(self.meta.distance)

    @property
    def jumps(self) -> list[float]:
        """The distances at which such a function may jump."""
        curve = self.coefficients.curve
        ends = curve.longest * (1 + FUZZ) if curve and curve.curve.end else []
        return [*self.data.span, *self.meta.window.cuts, *self.design.formula.steps, *ends]

    @property
    def needs_profile(self) -> bool:
        """Whether intervals and tests come from the profile likelihood by default."""
        return (
            self.coefficients.at_boundary and bool(self.objective) and not self.model.node_effects
        )

    @property
    def refits_quickly(self) -> bool:
        """Whether maximising the likelihood again takes no more than a few seconds."""
        most = QUICK_FIT_WITH_EFFECTS if self.model.node_effects else QUICK_FIT
        return self.route.sums.cost <= most

    @property
    def slope_name(self) -> str | None:
        """The coefficient that is -s, if distance enters the formula as one plain term."""
        name = self.design.formula.slope_of(self.meta.distance)
        return name if name in self.names else None

    @property
    def main_term(self) -> str:
        """The slope in distance, a curve's first coefficient, or else the last of all."""
        return self.slope_name or self.names[int(self.of_curve.argmax()) or -1]

    @cached_property
    def pair_route(self) -> Route:
        """The route over the pairs. A fit to a sample or to lengths visits them only now."""
        if self.coarse is not None or self.route.name in ("exact", "tree"):
            return self.coarse or self.route
        return Search(replace(self.model, data=self.data.pairs), self.coefficients).whole()

    @cached_property
    def for_plots(self) -> Self:
        """The same fit on fewer pairs, if it has so many that no eye could tell."""
        work = max(8.0 * self.data.n_edges, 500_000)
        if self.data.tiles is None or isinstance(self.data.pairs.implicit.space, Given):
            return self
        if self.pair_route.sums.cost <= max(_MANY_TO_PLOT, 4 * work):
            return self
        sums = Search(self.model, self.coefficients).thinned(work)[0]
        return replace(self, coarse=self.data.pairs.route("tree", sums))

    @cached_property
    def chain(self) -> Chain:
        """The chain on the connected graphs of the fit's pairs."""
        return chain_of(self.data.pairs, self.mean)

    @cached_property
    def envelope(self) -> tuple[np.ndarray, np.ndarray]:
        """The upper ends of ranges of distance, and a bound on the probability from there on."""
        ends = self.data.span[1] * 2.0 ** np.arange(-40, 0.1, 0.125)
        route = self.pair_route
        groups = Groups(len(ends), count_below(ends[:-1] * (1 + 1e-13), DISTANCE))
        heights = route.sums.greatest(lambda pairs: pairs.trials * self.mean(pairs), groups).clip(0)
        heights *= 1 + 1e-9 if route.is_exact else 3  # Pairs that were not visited may be likelier.
        return ends, np.maximum.accumulate(self.distribution.edge_probability(heights)[::-1])[::-1]

    @property
    def scores_are_quick(self) -> bool:
        """Whether `value` can be had without a long pass over pairs that the fit did not visit."""
        is_long = self.route.name == "lengths" and self.meta.n_pairs > QUICK_PASS
        return not is_long or self.data.scored is self.data

    @cached_property
    def scored(self) -> Likelihood:
        """The likelihood on which all estimators are scored: of the pairs, if those are known."""
        is_own = self.data.scored is self.data and self.route.name != "sample"
        route = self.route if is_own else self.pair_route
        return self.model.likelihood(route, self.maximum.predictor)

    @cached_property
    def value(self) -> float:
        """That likelihood at the `maximum`, without its constants; see `Family`."""
        if (value := self.known_value) is None:
            value = self.scored.value(self.maximum.vector)
        if self.model.connected is not None:
            value -= self.chain.log_probability(np.random.default_rng(self.model.connected))
        return value

    @cached_property
    def null_value(self) -> float:
        """The greatest `value` with only an intercept, and any offsets."""
        if not self.design.offsets and self.model.connected is None:
            return self.scored.null_value() if self.estimable[0] else 0.0
        formula = self.design.formula
        offsets = [term for term in formula.terms if any(factor.is_offset for factor in term)]
        data = self.data.pairs.with_formula(replace(formula, terms=((), *offsets)))
        return self.of(Model(data, connected=self.model.connected), "model").value

    def loglike(self, value: float, dispersion: float | None = None) -> float:
        """Return the log-likelihood with all its constants, by default as statsmodels does."""
        own = 1.0 if self.family.has_zeros else dispersion or self.dispersion
        return self.family.loglike(value, self.data.edges, own)

    def deviance(self, value: float) -> float:
        """Return twice what a `value` loses against a perfect fit, at a dispersion of 1."""
        return self.family.deviance(value, self.data.edges)

    def bracket(self) -> tuple[float, float]:
        """Return limits for the log-likelihood of all the pairs, which meet if all were visited.

        Thinned pairs are summed afresh and more finely, since a fit follows the noise of its own.
        """
        if self.pair_route.is_exact:
            return self.value, self.value

        def integrand(pairs: Pairs) -> tuple:
            values = self.scored.values(pairs, self.maximum.vector)
            return (pairs.sum(values, by=Groups(WHOLE + 1, pairs.replicate)),)

        (parts,) = self.pair_route.sums.finer().total(integrand)
        margin = 4 * np.linalg.norm(parts[:REPLICATES] - parts[REPLICATES:WHOLE])
        return float(parts.sum() - margin), float(parts.sum() + margin)
