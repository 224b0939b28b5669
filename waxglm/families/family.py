"""The families: what a response may be, its log-likelihood, and how it varies about its mean."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlog1py, xlogy
from statsmodels.genmod import families

from waxglm.errors import DataError, check_choice
from waxglm.families.distributions import BetaBinomial, Coin, Distribution, Fitted, Flows, Normal
from waxglm.families.links import PROBABILITY_LINKS, Derivatives, Identity, Link, ProbabilityLink
from waxglm.network.columns import refuse_rows
from waxglm.pairs import Pairs, Rows, Values

_ZEROS = 'For pairs with zeros too, model the value itself with family="poisson".'


@dataclass(frozen=True)
class Family(ABC):
    """An exponential family with its link function.

    The log-likelihood that is maximised leaves out constants, and is in a `unit` that makes the
    weight of a typical edge about 1.

    Attributes
    ----------
    trials
        The number of trials of each pair, or the name of their column.
    name, title, noun : str
        What to call the family, its models, and its mean.
    has_zeros : bool
        Whether pairs with no edge take part, with a response of 0. If not, the log-likelihood
        has a scale parameter.
    dispersion : float or None
        The variance over what `variance` gives, if the mean settles that; else the data must.
    saturates : bool
        Whether a response of 1 keeps gaining as its predictor rises.
    """

    link: Link = field(default_factory=Link)
    unit: float = 1.0
    trials: Any = None
    name: ClassVar[str]
    dispersion: ClassVar[float | None] = None
    title, noun, has_zeros = "Link strength model", "mean value of a link", False

    @abstractmethod
    def of_one_trial(self, y: Values, eta: np.ndarray) -> Derivatives:
        """Return the log-likelihood of the responses `y`: an array, or True or False for all."""

    @abstractmethod
    def distribution(self, fit: Fitted) -> Distribution:
        """Return how responses vary about the means of a `fit`, for draws and residuals."""

    @abstractmethod
    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:
        """Return the log-likelihood with all its constants, from the `value` that is maximised."""

    def derivatives(self, pairs: Pairs, eta: np.ndarray) -> Derivatives:
        """Return the log-likelihood of each of `pairs`, with all its trials."""
        each, trials = self.of_one_trial(pairs.response, eta), pairs.trials
        if isinstance(trials, float) and trials == 1:
            return each
        return Derivatives(*(trials * part for part in each))

    def information(self, eta: np.ndarray) -> np.ndarray:
        """Return the expected weight of one trial."""
        return np.ones_like(eta)

    def expected(self, pairs: Pairs, eta: np.ndarray) -> np.ndarray:
        """Return that of each of `pairs`, with all its trials."""
        return pairs.trials * self.information(eta)

    def variance(self, mean: np.ndarray) -> Values:
        """Return the variance of one trial, at a dispersion of 1."""
        return 1.0

    def perfect(self, y: np.ndarray) -> Values:
        """Return the greatest log-likelihood that one trial with the response `y` can have."""
        return 0.0

    def deviance(self, value: float, edges: Rows) -> float:
        """Return twice what the maximised `value` falls short of a perfect fit."""
        best = edges.sum(edges.trials * self.perfect(1.0 * edges.block.response))
        return max(float(2 * (best - value) * self.unit), 0.0)

    def edge_information(self, edges: Rows, score: Values) -> Values:
        """Return weights for the `edges` whose sum stands for the information in all the pairs."""
        return edges.trials * edges.block.response / self.unit if self.has_zeros else 1.0

    def scaled(self, values: np.ndarray) -> "Family":
        """Return the family in a unit that suits edges with these `values`."""
        return self

    @property
    def method(self) -> str:
        """What to call fitting it."""
        return f"{self.name} GLM"

    @property
    def saturates(self) -> bool:  # noqa: D102
        return isinstance(self.link, ProbabilityLink) and self.link.ceiling > 0

    @property
    def unbounded(self) -> "Family":
        """A family with this mean whose information stays finite at p = 1: there, Poisson's."""
        return self if self.link.ceiling > 0 else Poisson()

    def read(self, values: pd.Series, trials: Values) -> tuple[np.ndarray, np.ndarray | None]:
        """Check the responses, which `values` is named after; return the `linked` and `value`."""
        y = _numbers(values)
        _require(np.isfinite(y), values, "finite", f"Correct or drop those. {_ZEROS}")
        if self.link.name == "log":
            _require(y >= 0, values, "at least 0", 'Use family="gaussian".')
            _require((y > 0) | self.has_zeros, values, "above 0", f"Keep only the links. {_ZEROS}")
        return (y > 0) | (not self.has_zeros), y


@dataclass(frozen=True)
class Binomial(Family):
    """The share of some trials that succeed."""

    link: ProbabilityLink = PROBABILITY_LINKS["log"]
    name, title, noun, has_zeros = "binomial", "Link probability model", "chance of success", True

    def of_one_trial(self, y: Values, eta: np.ndarray) -> Derivatives:  # noqa: D102
        if not isinstance(y, np.ndarray):
            return self.link.success(eta) if y else self.link.failure(eta)
        rows, terms = np.flatnonzero(y), list(self.link.failure(eta))
        terms[1] = terms[1].copy() if terms[1] is terms[0] else terms[1]
        for term, own in zip(terms, self.link.success(eta[rows]), strict=True):
            if y.dtype != bool:
                own = y[rows] * own + (1 - y[rows]) * np.where(y[rows] < 1, term[rows], 0)
            term[rows] = own
        return Derivatives(*terms)

    def information(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.link.information(eta)

    def variance(self, mean: np.ndarray) -> Values:  # noqa: D102
        return mean * (1 - mean)

    def perfect(self, y: np.ndarray) -> Values:  # noqa: D102
        return xlogy(y, y) + xlog1py(1 - y, -y)

    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:  # noqa: D102
        n, count = edges.trials, (edges.block.response * edges.trials).round()
        return value + float(np.sum(gammaln(n + 1) - gammaln(count + 1) - gammaln(n - count + 1)))

    def distribution(self, fit: Fitted) -> Distribution:  # noqa: D102
        trials = fit.add_up(lambda pairs: pairs.trials)
        return BetaBinomial(max(fit.dispersion - 1, 0) / max(trials / fit.nobs - 1, 1e-9))

    def read(self, values: pd.Series, trials: Values) -> tuple[np.ndarray, np.ndarray | None]:  # noqa: D102
        y, remedy = _numbers(values), "Give the number of successes, and not their share."
        fits = (y % 1 == 0) & (y >= 0) & (y <= trials)
        _require(fits, values, "a whole number from 0 to the trials", remedy)
        return y > 0, y / np.maximum(trials, 1)


class Bernoulli(Binomial):
    """Edges that are there or not. It is the one family whose mean settles its distribution."""

    noun, dispersion = "chance of a link", 1.0

    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:  # noqa: D102
        return value

    def deviance(self, value: float, edges: Rows) -> float:  # noqa: D102
        return -2 * value

    def edge_information(self, edges: Rows, score: Values) -> Values:  # noqa: D102
        return score

    def distribution(self, fit: Fitted) -> Distribution:  # noqa: D102
        return Coin()

    def read(self, values: pd.Series, trials: Values) -> tuple[np.ndarray, np.ndarray | None]:  # noqa: D102
        linked = np.asarray(values == 1)
        remedy = f'Make it a comparison, such as I({values.name} == "yes").'
        if values.dtype.kind in "iuf":
            remedy = (
                'For flows or counts pass family="poisson", and for successes trials=. For '
                f"whether there is a link, write I({values.name} > 0)."
            )
        _require(linked | (values == 0), values, "0 or 1 (or False or True)", remedy)
        return linked, None


class Poisson(Family):
    """A pseudo-likelihood for any values of at least 0: y log(mu / y) + y - mu, over the unit."""

    name, title, noun, has_zeros = "poisson", "Flow model", "mean value of a pair", True
    method = "Poisson pseudo-likelihood"

    def of_one_trial(self, y: Values, eta: np.ndarray) -> Derivatives:  # noqa: D102
        mean = self.information(eta)
        if y is False:
            return Derivatives(loglike := -mean, loglike, mean)
        score = (scaled := y * (1 / self.unit)) - mean
        return Derivatives(scaled * (eta - np.log(np.maximum(y, 1e-300))) + score, score, mean)

    def information(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.link.inverse(eta - np.log(self.unit))

    def variance(self, mean: np.ndarray) -> Values:  # noqa: D102
        return mean

    def scaled(self, values: np.ndarray) -> Family:  # noqa: D102
        return replace(self, unit=float(values.mean()))

    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:  # noqa: D102
        y = edges.block.response
        return float((xlogy(y, y) - y - gammaln(y + 1)).sum() + value * self.unit)

    def distribution(self, fit: Fitted) -> Distribution:  # noqa: D102
        return Flows.fitted(fit)


class Gamma(Family):
    """Positive values whose spread is in proportion to their mean: log(y / mu) + 1 - y / mu."""

    name = "gamma"

    def of_one_trial(self, y: Values, eta: np.ndarray) -> Derivatives:  # noqa: D102
        ratio = self.link.inverse(gap := np.log(y) - eta)
        return Derivatives(gap + 1 - ratio, ratio - 1, ratio)

    def variance(self, mean: np.ndarray) -> Values:  # noqa: D102
        return mean * mean

    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:  # noqa: D102
        k, y = 1 / dispersion, edges.block.response
        return float(len(y) * (k * np.log(k) - k - gammaln(k)) + k * value - np.log(y).sum())

    def distribution(self, fit: Fitted) -> Distribution:  # noqa: D102
        return Flows(0.0, fit.dispersion)


@dataclass(frozen=True)
class Gaussian(Family):
    """Values with one variance, which its log-likelihood takes at its maximum, as R does."""

    link: Link = field(default_factory=Identity)
    name = "gaussian"

    def of_one_trial(self, y: Values, eta: np.ndarray) -> Derivatives:  # noqa: D102
        gap = self.link(y) - eta
        return Derivatives(gap * gap * -0.5, gap, np.ones_like(gap))

    def scaled(self, values: np.ndarray) -> Family:  # noqa: D102
        spread = float(values.std()) or 1.0
        return Gaussian(Identity(spread), spread**2)

    def loglike(self, value: float, edges: Rows, dispersion: float) -> float:  # noqa: D102
        variance = max(self.deviance(value, edges), 1e-300) / edges.cost
        return float(-edges.cost / 2 * (np.log(2 * np.pi * variance) + 1))

    def distribution(self, fit: Fitted) -> Distribution:  # noqa: D102
        return Normal(fit.dispersion)


FAMILIES: dict[str, Family] = {f.name: f for f in (Bernoulli(), Poisson(), Gamma(), Gaussian())}


def choose_family(family: object, link: object, trials: Hashable) -> Family:
    """Check the arguments of `glm`; either may be a name, or one of statsmodels' objects."""
    if isinstance(family, type) and issubclass(family, families.Family):
        family = family()
    if isinstance(family, families.Family):
        if link is not None:
            raise DataError("A statsmodels family holds its own link. Leave out link=.")
        link, family = family.link, type(family).__name__
    family = family.lower() if isinstance(family, str) else family
    check_choice("family", family, FAMILIES)
    chosen, kind = FAMILIES[str(family)], link if isinstance(link, type) else type(link)
    given = kind.__name__ if issubclass(kind, families.links.Link) else link
    name = chosen.link.name if link is None else link if given is link else str(given).lower()
    if isinstance(chosen, Binomial):
        check_choice("link", name, PROBABILITY_LINKS)
        own = PROBABILITY_LINKS[str(name)]
        return Bernoulli(own) if trials is None else Binomial(own, trials=trials)
    if trials is not None:
        raise DataError(
            f'trials= is for family="binomial". With {family}, use offset(log(trials)).'
        )
    if name != chosen.link.name:
        raise DataError(
            f"The {family} family takes the {chosen.link.name} link here, not {given}. Pass "
            f'family="{family}" and no link, or give statsmodels\' family '
            f"links.{chosen.link.name.title()}()."
        )
    return chosen


def _numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        numbers = pd.to_numeric(values, errors="coerce")
        _require(numbers.notna(), values, "a number", "Write it as a plain number.")
        values = numbers
    return values.to_numpy(float, copy=True)


def _require(good: object, values: pd.Series, what: str, remedy: str) -> None:
    message = "The response {name} must be {what}, but {count:,} of {total:,} values are not "
    refuse_rows(
        values, ~np.asarray(good), message + "(first: {first}). {way}", what=what, way=remedy
    )
