"""Families: the log-likelihood of a pair's response, as a function of its linear predictor.

statsmodels' own links lose all precision in the tails and floor the log-likelihood, so these
work in logs throughout. Each function returns a value with its first derivative and minus its
second. Those for an unlinked pair also run on expressions, and so in the tile kernel.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, exprel, log_expit
from statsmodels.genmod.families import links

from waxglm.errors import check_choice
from waxglm.observed.base import Observed
from waxglm.pairs.expressions import exp, log1p, odds
from waxglm.pairs.rows import Chunk

Terms = tuple[Any, Any, Any]


class Family(ABC):
    """A law for the response with a link function.

    Attributes
    ----------
    kind, name : str
        Those of the law, and of the link function.
    unit : float
        The deviance is minus twice the log-likelihood times this.
    is_binary : bool
        Whether a response is just 0 or 1, so that its mean settles its variance.
    has_dispersion : bool
        Whether the law has a dispersion of its own to estimate.
    capped : bool
        Whether p <= 1 holds only for predictors of at most 0.
    saturates : bool
        Whether a linked pair keeps gaining as its predictor rises.
    """

    kind: str
    name = "log"
    unit = 1.0
    is_binary = has_dispersion = capped = saturates = False

    @abstractmethod
    def terms(self, eta: Any, response: Any) -> Terms:
        """Return the terms of each pair; `response` is an array, or True or False for all."""

    @abstractmethod
    def information(self, eta: Any) -> Any:
        """Return the expected value of the third term."""

    def scaled(self, observed: Observed) -> "Family":
        """Return the family in a `unit` that suits these data."""
        return self

    def mean(self, eta: Any) -> Any:
        """Return the expected response."""
        return rate(eta)

    def mean_slope(self, eta: Any) -> Any:
        """Return the derivative of `mean`, as if it had no cap."""
        return self.mean(eta)

    def predictor(self, mean: Any) -> Any:
        """Undo `mean`."""
        return np.log(mean)

    def link_information(self, links: Chunk, slope: Any) -> Any:
        """Return weights for the `links` whose sum stands for the information in all pairs."""
        return np.ones(len(links.block))

    def away_from_cap(self) -> "Family":
        """Return a family like this one whose information stays finite at p = 1."""
        return self

    @property
    def stretch(self) -> float:
        """What the predictor is multiplied by, to be on the scale of the coefficients."""
        return 1.0


@dataclass(frozen=True)
class Binomial(Family):
    """Links that are there or not, or the share of some trials that succeed.

    Attributes
    ----------
    link : statsmodels link
    linked, unlinked : callable
        The terms of a response of 1, and of 0.
    expected : callable
        The `information`.
    bend : callable, optional
        The second derivative of the probability over its first, less 1; None if that is 0.
    """

    name: str = field()
    link: links.Link
    linked: Callable[[np.ndarray], Terms]
    unlinked: Callable[[Any], Terms]
    expected: Callable[[Any], Any]
    capped: bool = False
    saturates: bool = False
    bend: Callable[[Any], Any] | None = None
    is_binary: bool = True

    kind = "binomial"

    def terms(self, eta: Any, response: Any) -> Terms:  # noqa: D102
        if not np.ndim(response):
            return self.linked(eta) if response else self.unlinked(eta)
        rows, terms = np.flatnonzero(response), list(self.unlinked(eta))
        terms[1] = terms[1].copy() if terms[1] is terms[0] else terms[1]
        for term, own in zip(terms, self.linked(eta[rows]), strict=True):
            if response.dtype != bool:
                share = response[rows]
                own = share * own + (1 - share) * np.where(share < 1, term[rows], 0)
            term[rows] = own
        return terms[0], terms[1], terms[2]

    def information(self, eta: Any) -> Any:  # noqa: D102
        return self.expected(eta)

    def mean(self, eta: Any) -> Any:
        """Return the probability of a link, at most 1."""
        if self.capped:
            return exp(np.minimum(eta, 0.0))
        return -np.expm1(self.unlinked(eta)[0])

    def mean_slope(self, eta: Any) -> Any:  # noqa: D102
        if self.capped:
            return self.mean(eta)
        value, slope, _ = self.unlinked(eta)
        return -slope * np.exp(value)

    def predictor(self, mean: Any) -> Any:  # noqa: D102
        return self.link(mean)

    def link_information(self, links: Chunk, slope: Any) -> Any:  # noqa: D102
        return np.abs(slope) if self.is_binary else links.response

    def away_from_cap(self) -> Family:
        """Return a Poisson count under the log link; its information is never above the true."""
        return replace(POISSON, is_binary=self.is_binary) if self.capped else self


def _log_linked(eta: np.ndarray) -> Terms:
    return eta, np.broadcast_to(1.0, eta.shape), np.broadcast_to(0.0, eta.shape)


def _log_unlinked(eta: Any) -> Terms:
    ratio = odds(eta)
    return -log1p(ratio), -ratio, ratio * ratio + ratio


def _cloglog_linked(eta: np.ndarray) -> Terms:
    eta = np.minimum(eta, 7)  # Beyond this, 1 - p is below the smallest float.
    rate = np.exp(eta)
    slope = 1 / exprel(rate)
    value = np.where(
        eta < 0,
        eta - rate - np.log(np.maximum(slope, 1e-300)),
        np.log1p(-np.exp(-np.maximum(rate, 1))),
    )
    return value, slope, np.maximum(slope * (rate + slope - 1), 0)


def rate(eta: Any) -> Any:
    """Return exp(eta), which stays finite."""
    return exp(np.minimum(eta, 300.0))


def _cloglog_unlinked(eta: Any) -> Terms:
    mean = rate(eta)
    value = -mean
    return value, value, mean


def _cloglog_information(eta: Any) -> Any:
    mean = rate(eta)
    with np.errstate(over="ignore"):
        return mean * (mean / np.expm1(np.maximum(mean, 1e-300)))


def _cloglog_bend(eta: Any) -> Any:
    return -rate(eta)


def _logit_linked(eta: np.ndarray) -> Terms:
    rest = expit(-eta)
    return log_expit(eta), rest, rest * expit(eta)


def _logit_unlinked(eta: Any) -> Terms:
    ratio = rate(eta)
    rest = 1 / (1 + ratio)
    p = ratio * rest
    return -log1p(ratio) - np.maximum(eta - 300.0, 0.0), -p, p * rest


def _logit_information(eta: Any) -> Any:
    return _logit_unlinked(eta)[2]


def _logit_bend(eta: Any) -> Any:
    return 2 * _logit_unlinked(eta)[1]


def _poisson_linked(eta: np.ndarray) -> Terms:
    mean = rate(eta)
    return eta - mean, 1 - mean, mean


BINOMIAL = {
    "log": Binomial("log", links.Log(), _log_linked, _log_unlinked, odds, capped=True),
    "cloglog": Binomial(
        "cloglog",
        links.CLogLog(),
        _cloglog_linked,
        _cloglog_unlinked,
        _cloglog_information,
        saturates=True,
        bend=_cloglog_bend,
    ),
    "logit": Binomial(
        "logit",
        links.Logit(),
        _logit_linked,
        _logit_unlinked,
        _logit_information,
        saturates=True,
        bend=_logit_bend,
    ),
}
# Matching the number and the mean length of the links maximises this likelihood.
POISSON = Binomial("log", links.Log(), _poisson_linked, _cloglog_unlinked, rate)


def binomial(link: Any) -> Binomial:
    """Return the family for a link function, given by its name or as one of statsmodels'."""
    kind = link if isinstance(link, type) else type(link)
    for family in BINOMIAL.values():
        if kind is type(family.link):
            return family
    check_choice("link", kind.__name__ if issubclass(kind, links.Link) else link, BINOMIAL)
    return BINOMIAL[link]
