"""The record of a finished fit, from pairs or from lengths."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from waxglm.errors import DataError, UndefinedError, check_choice, plural
from waxglm.fitting.design import Design, Predictors
from waxglm.fitting.effects import NodeEffects
from waxglm.fitting.from_lengths import Lengths
from waxglm.fitting.length_likelihood import LengthLikelihood
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import LINKS
from waxglm.fitting.observed import Data, Observed
from waxglm.fitting.routes import quickest
from waxglm.pairs.blocks import Block

# A summary leaves out the scores of a fit to a network's lengths, and tests that need another
# fit, where they would take long.
_QUICK_PAIRS = 200_000_000
_QUICK_ROWS, _QUICK_ROWS_WITH_EFFECTS = 5_000_000, 200_000


@dataclass(frozen=True)
class Scores:
    """The log-likelihood at the estimate and at s = 0, and the number of observations."""

    llf: float
    llnull: float
    nobs: int

    @classmethod
    def of_pairs(cls, likelihood: Likelihood, llf: float) -> "Scores":
        """Complete the Bernoulli log-likelihood `llf` of all pairs."""
        links, pairs = likelihood.n_links, likelihood.n_pairs
        return cls(
            llf, float(xlogy(links, links / pairs) + xlog1py(pairs - links, -links / pairs)), pairs
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that a `Results` is computed from.

    `model_cov` is the covariance of the "model" kind, `n_links` counts those in
    the window, and `nonpositive` says that the estimator keeps every coefficient at most 0.
    `shifts` is about how far each node's removal would move the coefficients; it comes with the
    dyadic covariance.
    """

    estimator: str
    observed: Data
    design: Design
    row_by_row: bool
    link: str
    params: np.ndarray
    cov: np.ndarray
    model_cov: np.ndarray
    cov_type: str
    known_scores: Scores | None
    n_links: int
    left_out: tuple[str, ...]
    at_boundary: bool
    nonpositive: bool
    details: dict
    shifts: np.ndarray | None
    effects: NodeEffects | None = None
    recipe: Callable[..., "Fit"] | None = None

    @classmethod
    def by(cls, recipe: Callable[..., "Fit"], data: Data, cov_type: str | None) -> "Fit":
        """Fit `data` with `recipe`, and remember that for other data."""
        return replace(recipe(data, cov_type=cov_type), recipe=recipe)

    def refit(self, data: Data, cov_type: str) -> "Fit":
        """Apply the same estimator and options to `data`."""
        assert self.recipe is not None
        return self.recipe(data, cov_type=cov_type)

    def describe(self) -> str:
        """Name the data in a few words."""
        about = self.observed.about
        nodes = "" if about.n_nodes is None else f"{plural(about.n_nodes, 'node')}, "
        counts = nodes + plural(self.n_links, "link")
        return f"{about.name} ({counts})" if about.name else counts

    def predictors(self, table: pd.DataFrame, block: Block | None) -> Predictors:
        """Return the predictors for rows of the formula's variables.

        The offset includes the effects of the nodes in `block`. Without one, they are typical.
        """
        matrix, offset = self.design.predictors(table)
        if self.effects is not None and block is not None:
            offset = offset + self.effects.at(block)
        return Predictors(matrix, offset)

    def chances(self, table: pd.DataFrame, block: Block | None) -> np.ndarray:
        """Return the fitted chance of a link at each row of `predictors`."""
        return LINKS[self.link].probability(self.predictors(table, block).eta(self.params))

    @property
    def is_curve(self) -> bool:
        """Whether the chance of a link is a smooth function of distance alone."""
        return self.effects is None and self.design.formula.is_curve_of(
            self.observed.about.distance
        )

    @property
    def needs_profile(self) -> bool:
        """Whether intervals and tests come from the profile likelihood by default."""
        return self.at_boundary and self.effects is None

    @property
    def refits_quickly(self) -> bool:
        """Whether maximising the likelihood again takes no more than a few seconds."""
        if not isinstance(self.observed, Observed):
            return True
        if self.effects is not None:
            return self.observed.about.n_pairs <= _QUICK_ROWS_WITH_EFFECTS
        return self.observed.n_rows <= _QUICK_ROWS

    @property
    def slope_name(self) -> str | None:
        """The coefficient that is -s, if distance enters the formula as one plain term."""
        name = self.design.formula.slope_of(self.observed.about.distance)
        return name if name in self.design.names else None

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest distance in the window."""
        return self.observed.span()

    @cached_property
    def pairs(self) -> Observed:
        """The pairs. A fit to a network's lengths visits them only now."""
        if isinstance(self.observed, Observed):
            return self.observed
        assert isinstance(self.observed, Lengths)
        if self.observed.network is None:
            raise UndefinedError(
                "This needs the pairs, and a fit to link lengths does not know them. Fit a "
                "Network; or give predict() distances, and ask for the binned residuals."
            )
        return quickest(self.observed.network)

    @cached_property
    def ceiling(self) -> tuple[np.ndarray, np.ndarray]:
        """The upper ends of ranges of distance, and the highest chance in each or beyond it."""
        pairs, ends = self.pairs, self.span[1] * 2.0 ** np.arange(-40, 0.1, 0.125)

        def highest(block: Block) -> tuple:
            heights = np.zeros(len(ends))
            chances = self.chances(pairs.table(block), block)
            np.maximum.at(heights, np.searchsorted(ends[:-1], block.distance), chances)
            return ([heights],)

        heights = np.max(pairs.total(highest)[0], axis=0)
        # Pairs that were not sampled may be likelier still.
        heights *= 3 if pairs.is_thinned else 1
        return ends, np.maximum.accumulate(heights[::-1])[::-1]

    @property
    def knows_q(self) -> bool:
        """Whether the intercept has a meaning; from lengths with no node count it has none."""
        return not isinstance(self.observed, Lengths) or self.observed.about.n_nodes is not None

    @property
    def scores_are_quick(self) -> bool:
        """Whether `scores` can be had without a long pass over all pairs."""
        return self.known_scores is not None or self.observed.about.n_pairs <= _QUICK_PAIRS

    @cached_property
    def scores(self) -> Scores:
        """The scores. Those of a network's lengths need its pairs, so they wait until asked for."""
        if self.known_scores is not None:
            return self.known_scores
        likelihood = Likelihood(self.pairs, self.design, LINKS[self.link])
        return Scores.of_pairs(likelihood, likelihood.value(likelihood.coordinates(self.params)))

    def likelihood(self) -> Likelihood | LengthLikelihood:
        """Build the likelihood again; it is too large to keep."""
        if isinstance(self.observed, Lengths):
            return LengthLikelihood(self.observed)
        return Likelihood(self.pairs, self.design, LINKS[self.link])


def coefficients(
    basis: np.ndarray, theta: np.ndarray, at_boundary: bool, nonpositive: bool
) -> np.ndarray:
    """Return the coefficients, with those that a bound holds at zero exactly zero."""
    params = basis @ theta
    if at_boundary:
        params[np.abs(params) < 1e-11 * np.linalg.norm(basis, axis=1)] = 0
    return np.minimum(params, 0) if nonpositive else params


def choose_cov_type(cov_type: str | None, data: Data) -> str:
    """Check `cov_type`; by default it is dyadic wherever the nodes are known."""
    named = data.about.ids is not None
    if cov_type is None:
        return "dyadic" if named else "model"
    check_choice("cov_type", cov_type, ["dyadic", "model"])
    if cov_type == "dyadic" and not named:
        remedy = (
            "Pass the whole Network"
            if isinstance(data, Lengths)
            else "Name their columns with source= and target="
        )
        raise DataError(
            f'cov_type="dyadic" needs to know the two nodes of each pair. {remedy}, or use '
            'cov_type="model".'
        )
    return cov_type
