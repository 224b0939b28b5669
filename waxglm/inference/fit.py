"""The record of a finished fit."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import EstimationError, plural
from waxglm.formula.design import Design
from waxglm.inference.clusters import clustered
from waxglm.inference.covariance import Covariance, covariance, heavy_pairs
from waxglm.inference.laws import BetaBinomial, Flows, Law, Normal
from waxglm.model.conditioned import check_pairs
from waxglm.model.effects import NodeEffects
from waxglm.model.estimate import Coefficients
from waxglm.model.families import Family
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import pearson
from waxglm.model.model import PairModel
from waxglm.model.search import Search
from waxglm.observed.base import Observed, Route
from waxglm.observed.lengths import Lengths
from waxglm.observed.metadata import Metadata
from waxglm.observed.network import NetworkPairs
from waxglm.pairs.blocks import Block, unit_weights
from waxglm.pairs.connected import Chain, require_few_pairs
from waxglm.pairs.expressions import count_below
from waxglm.pairs.rows import Chunk
from waxglm.pairs.sums import REPLICATES, WHOLE, Pairs

# A summary leaves out what would need a pass, or another fit, over more pairs than these.
QUICK_PASS, QUICK_FIT, QUICK_FIT_WITH_EFFECTS = 200_000_000, 5_000_000, 200_000
_MANY_TO_PLOT = 2_000_000


@dataclass(frozen=True)
class Scores:
    """The log-likelihood at the estimate, and the number of observations."""

    llf: float
    nobs: int


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that a `Results` is computed from.

    `llf` is that on the `route`, if known. It belongs to the `uncorrected` coefficients, which
    differ from the others only if those were corrected for bias. Draws from it are given that the
    graph is connected, if it is `conditioned`.
    """

    model: PairModel
    route: Route
    coefficients: Coefficients
    covariance: Covariance
    cov_type: str
    at_boundary: bool
    llf: float | None
    details: dict
    uncorrected: Coefficients
    conditioned: bool = False

    @classmethod
    def of(cls, model: PairModel, cov_type: str | None) -> "Fit":
        """Fit `model`."""
        cov_type = model.choose_cov_type(cov_type)
        route, estimate = model.solve(cov_type == "dyadic")
        cov = covariance(estimate.basis, estimate.variation)
        cov = cov._replace(is_quasi=not model.family.is_binary)
        if cov_type == "dyadic" and model.family.kind == "poisson":
            links = route.observed.pairs.link_chunk
            cov = cov._replace(heavy=heavy_pairs(estimate.basis, estimate.variation, links))
        if cov_type == "cluster":
            cov = clustered(estimate.basis, estimate.variation, route, cov)
        if np.isnan(cov.model).any() and not estimate.at_boundary:
            raise EstimationError(
                "The data barely constrain the terms, so they have no standard errors. They are "
                "close to collinear, or to separating the links. Use fewer terms, or more data."
            )
        known = estimate.at_boundary, estimate.llf, estimate.details
        uncorrected = estimate.maximum or estimate.coefficients
        return cls(
            model,
            route,
            estimate.coefficients,
            cov,
            cov_type,
            *known,
            uncorrected,
            model.connected is not None,
        )

    def terms_of(self, other: "Fit") -> np.ndarray:
        """Return the reported coefficients of `other`, for this fit's terms."""
        if (tangent := self.design.tangent) is None:
            return other.params
        params = other.design.without_distance(other.params)  # type: ignore[attr-defined]
        return self.design.carried(params, other.design.tangent.logs[[*tangent.free]])  # type: ignore[attr-defined]

    def refit(self, observed: Observed, cov_type: str | None = None) -> "Fit":
        """Apply the same estimator to other data; by default, with the quickest errors."""
        # A tree visits as many pairs as the errors call for, and the model's are often too small.
        cov_type = cov_type or (
            self.cov_type if self.route.name == "tree" and not self.family.is_binary else "model"
        )
        return Fit.of(self.model.with_data(observed.plain), cov_type)

    @property
    def observed(self) -> Observed:
        """The data."""
        return self.model.observed

    @property
    def meta(self) -> Metadata:
        """What the data are."""
        return self.model.observed.meta

    @property
    def design(self) -> Design:
        """The formula, with what it learned."""
        return self.coefficients.design

    @property
    def params(self) -> np.ndarray:
        """The coefficients; those of a decay curve are 0, and count from `Design.origin`."""
        return self.coefficients.params

    @property
    def reported(self) -> np.ndarray:
        """The coefficients as users see them."""
        return self.params + self.design.origin

    @property
    def ceilings(self) -> np.ndarray:
        """The greatest value that each coefficient may have."""
        return np.where(~self.design.of_curve & self.model.nonpositive, 0, np.inf)

    @cached_property
    def exponential(self) -> "Fit":
        """The fit with the plain term in distance, in place of any other curve."""
        return self if self.model.curve is None else Fit.of(self.model.exponential(), self.cov_type)

    @property
    def effects(self) -> NodeEffects | None:
        """The node effects, if any."""
        return self.coefficients.effects

    @property
    def cov(self) -> np.ndarray:
        """The covariance of the coefficients."""
        return self.covariance.matrix

    @property
    def link_means(self) -> np.ndarray:
        """The mean over the links of each column of the design matrix."""
        links = self.observed.pairs.link_chunk
        return links.sum(1.0, links.x) @ self.design.coding / links.sum(1.0)

    @property
    def n_links(self) -> int:
        """The number of links in the window."""
        return round(self.observed.n_links)

    @property
    def n_params(self) -> int:
        """The number of coefficients, node effects and other parameters of a curve."""
        return self.coefficients.n_params + self.n_irregular

    @property
    def n_irregular(self) -> int:
        """How many of a decay curve's parameters have no coefficient."""
        tangent = self.design.tangent
        return 0 if tangent is None else len(tangent.logs) - len(tangent.free)

    @property
    def family(self) -> Family:
        """The family."""
        return self.model.family

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate of the dispersion, in the response's own unit."""
        return pearson(self.pair_route, self.family, self.uncorrected) * self.family.unit

    @cached_property
    def law(self) -> Law:
        """How values vary about their means."""
        if self.family.kind == "poisson":
            return Flows.fitted(self)
        if self.family.has_dispersion:
            gamma = self.family.kind == "gamma"
            return Flows(0.0, self.dispersion) if gamma else Normal(self.dispersion)
        (trials,) = self.total(lambda pairs: (pairs.sum(1.0),))
        return BetaBinomial(max(self.dispersion - 1, 0) / max(trials / self.scores.nobs - 1, 1e-9))

    def inflation(self, pairs: Pairs) -> Any:
        """Return the variance of each pair's score over its information, under `cov_type`."""
        family = self.family
        if family.is_binary or family.has_dispersion or self.cov_type == "model":
            return (self.dispersion if family.has_dispersion else 1.0) / family.unit
        mean = np.maximum(self.mean(pairs), 1e-150)
        plain = (
            mean
            if family.kind == "poisson"
            else np.maximum(mean * (1 - mean), 1e-150) / pairs.trials
        )
        return self.law.variance(mean, pairs.trials) / plain * (1 / family.unit)

    def __getstate__(self) -> dict:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("law", "otherwise", "for_plots")
        }

    @property
    def left_out(self) -> tuple[str, ...]:
        """In words, each part of the data that the fit did not use."""
        return self.meta.left_out + self.observed.truncated(self._scored_route)

    def describe(self) -> str:
        """Name the data in a few words."""
        nodes = "" if self.meta.n_nodes is None else f"{plural(self.meta.n_nodes, 'node')}, "
        counts = nodes + plural(self.n_links, "link")
        return f"{self.meta.name} ({counts})" if self.meta.name else counts

    def mean(self, pairs: Pairs) -> Any:
        """Return the expected response of `pairs`, such as the probability of a link."""
        return self.model.family.mean(self.coefficients.eta(pairs))

    def probability(self, block: Block) -> np.ndarray:
        """Return the fitted probability of each of the fit's own pairs in `block`."""
        mean = self.mean(self.observed.pairs.chunk(block))
        return mean if self.family.is_binary else self.law.link_probability(mean)

    def draw(self, block: Block, rng: np.random.Generator, linked: bool = False) -> Block:
        """Return some of the fit's own pairs with new responses; all may be `linked`."""
        if self.conditioned:  # Then `block` holds them all.
            return replace(
                block, linked=np.bincount(self.chain.draw(rng), minlength=len(block)) > 0
            )
        mean = self.mean(self.observed.pairs.chunk(block))
        if self.family.is_binary:
            return replace(block, linked=rng.random(len(block)) < mean)
        law = self.law
        value = (
            law.draw_linked(mean, rng)
            if linked and isinstance(law, Flows)
            else law.draw(mean, block.weight, rng)
        )
        return replace(block, linked=(value > 0) | self.family.has_dispersion, value=value)

    @cached_property
    def chain(self) -> Chain:
        """The chain on the connected graphs of the fit's pairs."""
        pairs = self.observed.pairs
        check_pairs(pairs, self.family)
        require_few_pairs(self.meta.n_pairs)
        block = pairs.listed()[0]
        return Chain.of(self.meta.n_nodes or 0, *block.ends, self.probability(block))

    @cached_property
    def otherwise(self) -> "Fit":
        """The same fit, whose draws are `conditioned` if this one's are not, and the reverse."""
        if not self.family.is_binary:
            check_pairs(self.observed, self.family)
        return replace(self, conditioned=not self.conditioned)

    def curve(self, distance: np.ndarray) -> np.ndarray:
        """Return the fitted probability at each distance, which is 0 outside the window."""
        # No pair lies outside the span, and there the formula may not be defined.
        table = pd.DataFrame({"distance": np.clip(distance, *self.observed.span)}, copy=False)
        return self.mean(self.new_pairs(table)) * self.meta.window.contains(distance)

    def new_pairs(self, table: pd.DataFrame, ends: tuple = ()) -> Chunk:
        """Return pairs with the formula's variables in `table`, between the nodes `ends`."""
        ones = unit_weights(len(table))
        distance = np.asarray(table[self.meta.distance], float) if self.design.tangent else ones
        predictors = self.observed.plain.design.predictors(table)
        return self.design.bend(Chunk(Block(distance, ones < 0, ones, *ends), predictors, 0))

    @property
    def is_curve(self) -> bool:
        """Whether the probability of a link is a piecewise smooth function of distance alone."""
        return self.effects is None and self.design.formula.is_curve_of(self.meta.distance)

    @property
    def needs_profile(self) -> bool:
        """Whether intervals and tests come from the profile likelihood by default."""
        return self.at_boundary and self.effects is None and self.model.connected is None

    @property
    def refits_quickly(self) -> bool:
        """Whether maximising the likelihood again takes no more than a few seconds."""
        return self.route.sums.cost <= (
            QUICK_FIT if self.effects is None else QUICK_FIT_WITH_EFFECTS
        )

    @property
    def slope_name(self) -> str | None:
        """The coefficient that is -s, if distance enters the formula as one plain term."""
        name = self.design.formula.slope_of(self.meta.distance)
        return name if name in self.design.names else None

    @property
    def main_term(self) -> str:
        """The slope in distance, a curve's first coefficient, or else the last of all."""
        own = np.array(self.design.names)[self.design.of_curve].tolist()
        return self.slope_name or [*own, self.design.names[-1]][0]

    @cached_property
    def pair_route(self) -> Route:
        """The route over the pairs. A fit to a sample or to lengths visits them only now."""
        pairs = self.observed.pairs
        if pairs is self.observed and not self.route.n_sampled:
            return self.route
        known = self.coefficients._replace(design=pairs.design)
        return Search(pairs.unsampled(), self.model.family, False, known).final_route()

    @cached_property
    def for_plots(self) -> "Fit":
        """The same fit on fewer pairs, if it has so many that no eye could tell."""
        other = replace(self)
        vars(other).update(
            {
                k: v
                for k, v in vars(self).items()
                if k in ("pair_route", "law", "scores", "dispersion")
            }
        )
        if isinstance(self.observed, NetworkPairs) and self.pair_route.sums.cost > _MANY_TO_PLOT:
            search = Search(self.observed, self.family, self.effects is not None, self.coefficients)
            if (route := self.observed.plain.glimpse(search)) is not None:
                vars(other)["pair_route"] = route.bent(self.design.tangent)
        return other

    def total(self, integrand: Any) -> tuple:
        """Sum `integrand` over the pairs; see `PairSums.total`."""
        return self.pair_route.sums.total(integrand)

    @cached_property
    def ceiling(self) -> tuple[np.ndarray, np.ndarray]:
        """The upper ends of ranges of distance, and the highest probability in each or beyond."""
        ends = self.observed.span[1] * 2.0 ** np.arange(-40, 0.1, 0.125)
        (heights,) = self.total(
            lambda pairs: (
                pairs.maxima(
                    self.mean(pairs),
                    (count_below(ends[:-1] * (1 + 1e-13), pairs.distance), len(ends)),
                ),
            )
        )
        # Pairs that were not visited may be likelier still.
        heights = np.max(heights, axis=0).clip(0) * (1 + 1e-9 if self.pair_route.is_exact else 3)
        heights = heights if self.family.is_binary else self.law.link_probability(heights)
        return ends, np.maximum.accumulate(heights[::-1])[::-1]

    @property
    def scores_are_quick(self) -> bool:
        """Whether `scores` can be had without a long pass over pairs that the fit did not visit."""
        return self.observed.scored is self.observed or self.meta.n_pairs <= QUICK_PASS

    @cached_property
    def scores(self) -> Scores:
        """The scores: of all the pairs if those are known, and otherwise of the lengths."""
        likelihood, llf = self._scored_likelihood, self.llf
        if isinstance(self.observed.scored, Lengths):
            llf = likelihood.value(likelihood.predictor.vector(self.params))
        elif llf is None or likelihood.route is not self.route:
            at = (
                self.uncorrected._replace(design=likelihood.predictor.design)
                if self.effects is None
                else self.uncorrected
            )
            llf = float(likelihood.route.sums.total(partial(self._values, at))[0].sum())
        if self.model.connected is not None:
            llf -= self.chain.log_probability(np.random.default_rng(self.model.connected))
        return Scores(llf, self.observed.scored.nobs(likelihood.route))

    @cached_property
    def llnull(self) -> float:
        """The greatest log-likelihood with only an intercept, and any offsets."""
        if not self.design.offsets and self.model.connected is None:
            return self._scored_likelihood.null_value() if self.observed.knows_q else 0.0
        formula = self.design.formula
        offsets = [term for term in formula.terms if any(factor.is_offset for factor in term)]
        pairs = self.observed.pairs.plain.unsampled().with_formula(
            replace(formula, terms=((), *offsets))
        )
        assert pairs is not None
        return Fit.of(
            PairModel(pairs, self.family, connected=self.model.connected), "model"
        ).scores.llf

    def bracket(self) -> tuple[float, float]:
        """Return limits for the log-likelihood of all the pairs, which meet if all were visited.

        Thinned pairs are summed afresh and more finely, since a fit follows the noise of its own.
        """
        if self.pair_route.is_exact:
            return self.scores.llf, self.scores.llf

        (parts,) = self.pair_route.sums.finer().total(partial(self._values, self.uncorrected))
        margin = 4 * np.linalg.norm(parts[:REPLICATES] - parts[REPLICATES:WHOLE])
        return float(parts.sum() - margin), float(parts.sum() + margin)

    def _values(self, at: Coefficients, pairs: Pairs) -> tuple:
        """Sum the log-likelihood by replicate, with p capped at 1."""
        value = self.family.terms(at.eta(pairs), pairs.response)[0]
        return (pairs.sum(np.minimum(value, 0.0), by=(pairs.replicate, WHOLE + 1)),)

    @property
    def _scored_route(self) -> Route:
        return self.pair_route if self.route.n_sampled else self.route

    @cached_property
    def _scored_likelihood(self) -> Likelihood:
        scored = self.observed.scored
        if scored is not self.observed:
            return PairModel(scored).likelihood(self.pair_route)
        return self.model.likelihood(self._scored_route)
