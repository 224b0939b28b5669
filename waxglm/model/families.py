"""Families: the log-likelihood of a pair's response, as a function of its linear predictor.

statsmodels' own links lose all precision in the tails and floor the log-likelihood, so these
work in logs throughout. Each function returns a value with its first derivative and minus its
second. Those for an unlinked pair also run on expressions, and so in the tile kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, exprel, log_expit
from statsmodels.genmod.families import links

from waxglm.errors import check_choice
from waxglm.pairs.expressions import exp, log1p, odds

Terms = tuple[Any, Any, Any]


@dataclass(frozen=True)
class Family:
    """A law for the response with a link function.

    Attributes
    ----------
    name : str
        That of the link function.
    link : statsmodels link
    linked, unlinked : callable
        The terms of a response of 1, and of 0.
    information : callable
        The expected value of the third term.
    capped : bool
        Whether p <= 1 holds only for predictors of at most 0.
    saturates : bool
        Whether a linked pair keeps gaining as its predictor rises.
    bend : callable, optional
        The second derivative of the probability over its first, less 1; None if that is 0.
    """

    name: str
    link: links.Link
    linked: Callable[[np.ndarray], Terms]
    unlinked: Callable[[Any], Terms]
    information: Callable[[Any], Any]
    capped: bool = False
    saturates: bool = False
    bend: Callable[[Any], Any] | None = None

    def terms(self, eta: Any, response: Any) -> Terms:
        """Return the terms of each pair; `response` is an array, or one value for all."""
        if not np.ndim(response):
            return self.linked(eta) if response else self.unlinked(eta)
        rows, terms = np.flatnonzero(response), list(self.unlinked(eta))
        terms[1] = terms[1].copy() if terms[1] is terms[0] else terms[1]
        for term, own in zip(terms, self.linked(eta[rows]), strict=True):
            term[rows] = own
        return terms[0], terms[1], terms[2]

    def probability(self, eta: Any) -> Any:
        """Return the probability of a link, at most 1."""
        if self.capped:
            return exp(np.minimum(eta, 0.0))
        return -np.expm1(self.unlinked(eta)[0])

    def mean_slope(self, eta: Any) -> Any:
        """Return the derivative of `probability`, as if it had no cap."""
        if self.capped:
            return self.probability(eta)
        value, slope, _ = self.unlinked(eta)
        return -slope * np.exp(value)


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


def _rate(eta: Any) -> Any:
    return exp(np.minimum(eta, 300.0))


def _cloglog_unlinked(eta: Any) -> Terms:
    rate = _rate(eta)
    value = -rate
    return value, value, rate


def _cloglog_information(eta: Any) -> Any:
    rate = _rate(eta)
    with np.errstate(over="ignore"):
        return rate * (rate / np.expm1(np.maximum(rate, 1e-300)))


def _cloglog_bend(eta: Any) -> Any:
    return -_rate(eta)


def _logit_linked(eta: np.ndarray) -> Terms:
    rest = expit(-eta)
    return log_expit(eta), rest, rest * expit(eta)


def _logit_unlinked(eta: Any) -> Terms:
    ratio = _rate(eta)
    rest = 1 / (1 + ratio)
    p = ratio * rest
    return -log1p(ratio) - np.maximum(eta - 300.0, 0.0), -p, p * rest


def _logit_information(eta: Any) -> Any:
    return _logit_unlinked(eta)[2]


def _logit_bend(eta: Any) -> Any:
    return 2 * _logit_unlinked(eta)[1]


def _poisson_linked(eta: np.ndarray) -> Terms:
    rate = _rate(eta)
    return eta - rate, 1 - rate, rate


BINOMIAL = {
    "log": Family("log", links.Log(), _log_linked, _log_unlinked, odds, capped=True),
    "cloglog": Family(
        "cloglog",
        links.CLogLog(),
        _cloglog_linked,
        _cloglog_unlinked,
        _cloglog_information,
        saturates=True,
        bend=_cloglog_bend,
    ),
    "logit": Family(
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
POISSON = Family("log", links.Log(), _poisson_linked, _cloglog_unlinked, _rate)


def binomial(link: Any) -> Family:
    """Return the family for a link function, given by its name or as one of statsmodels'."""
    kind = link if isinstance(link, type) else type(link)
    for family in BINOMIAL.values():
        if kind is type(family.link):
            return family
    check_choice("link", kind.__name__ if issubclass(kind, links.Link) else link, BINOMIAL)
    return BINOMIAL[link]
