"""Families for links with values: flows and counts, strengths, and choosing any family by name.

Each log-likelihood is minus half the deviance, in a `unit` that makes a typical link's curvature 1.
So the unit of the response never reaches the solver.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from statsmodels.genmod import families

from waxglm.errors import DataError, check_choice
from waxglm.model.families import BINOMIAL, Family, Terms, binomial, rate
from waxglm.observed.base import Observed
from waxglm.pairs.expressions import log
from waxglm.pairs.rows import Chunk


@dataclass(frozen=True)
class Poisson(Family):
    """A pseudo-likelihood for any values of at least 0, with the log link."""

    unit: float = 1.0

    kind = "poisson"

    def scaled(self, observed: Observed) -> Family:  # noqa: D102
        return Poisson(float(observed.pairs.links.response.mean()))

    def terms(self, eta: Any, response: Any) -> Terms:  # noqa: D102
        mean = self.information(eta)
        if not np.ndim(response):
            value = -mean
            return value, value, mean
        scaled = response * (1 / self.unit)
        slope = scaled - mean
        return scaled * (eta - log(np.maximum(response, 1e-300))) + slope, slope, mean

    def information(self, eta: Any) -> Any:  # noqa: D102
        return rate(eta - np.log(self.unit))

    def link_information(self, links: Chunk, slope: Any) -> Any:  # noqa: D102
        return links.response / self.unit


@dataclass(frozen=True)
class Gamma(Family):
    """Positive values whose spread is in proportion to their mean, with the log link."""

    kind, has_dispersion = "gamma", True

    def terms(self, eta: Any, response: Any) -> Terms:  # noqa: D102
        gap = log(response) - eta
        ratio = rate(gap)
        return gap + 1 - ratio, ratio - 1, ratio

    def information(self, eta: Any) -> Any:  # noqa: D102
        return np.ones_like(eta)


@dataclass(frozen=True)
class Gaussian(Family):
    """Values with one variance. The predictor is their mean over the root of the `unit`."""

    unit: float = 1.0

    kind, name, has_dispersion = "gaussian", "identity", True

    def scaled(self, observed: Observed) -> Family:  # noqa: D102
        return Gaussian(observed.design.stretch**2)

    def terms(self, eta: Any, response: Any) -> Terms:  # noqa: D102
        gap = response / self.stretch - eta
        return gap * gap * -0.5, gap, np.ones_like(gap)

    def information(self, eta: Any) -> Any:  # noqa: D102
        return np.ones_like(eta)

    def mean(self, eta: Any) -> Any:  # noqa: D102
        return self.stretch * eta

    def mean_slope(self, eta: Any) -> Any:  # noqa: D102
        return np.full_like(eta, self.stretch)

    def predictor(self, mean: Any) -> Any:  # noqa: D102
        return mean / self.stretch

    @property
    def stretch(self) -> float:  # noqa: D102
        return float(np.sqrt(self.unit))


_VALUED = {"poisson": Poisson, "gamma": Gamma, "gaussian": Gaussian}
_LINKS = {"log": families.links.Log, "identity": families.links.Identity}


def choose_family(family: Any, link: Any, has_trials: bool) -> Family:
    """Check the arguments of `glm`; either may be a name, or one of statsmodels' objects."""
    family = (
        family() if isinstance(family, type) and issubclass(family, families.Family) else family
    )
    if isinstance(family, families.Family):
        if link is not None:
            raise DataError("A statsmodels family holds its own link. Leave out link=.")
        family, link = type(family).__name__, family.link
    family = family.lower() if isinstance(family, str) else family
    check_choice("family", family, ["binomial", *_VALUED])
    if family == "binomial":
        return replace(
            BINOMIAL["log"] if link is None else binomial(link), is_binary=not has_trials
        )
    if has_trials:
        raise DataError(
            f'trials= is for family="binomial". With {family}, use offset(log(trials)).'
        )
    chosen = _VALUED[family]()
    own = _LINKS[chosen.name]
    if link is not None and link not in (chosen.name, own) and type(link) is not own:
        given = link if isinstance(link, str) else getattr(link, "__name__", type(link).__name__)
        raise DataError(
            f"The {family} family takes the {chosen.name} link here, not {given}. Pass "
            f'family="{family}" and no link, or give statsmodels\' family links.{own.__name__}().'
        )
    return chosen
