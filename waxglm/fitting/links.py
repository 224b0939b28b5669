"""Link functions, as the log-probabilities of a link and of no link.

statsmodels' own lose all precision in the tails and floor the log-likelihood, so these
work in logs throughout. Each function returns a log-probability with its first and second
derivatives by the predictor.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, exprel, log_expit, logit

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Link:
    """A link function. If it is `capped`, p <= 1 holds only for predictors of at most 0."""

    name: str
    predictor: Callable[[float], float]
    linked: Callable[[np.ndarray], Terms]
    unlinked: Callable[[np.ndarray], Terms]
    capped: bool = False

    @property
    def ceiling(self) -> float:
        """The highest predictor that a solver may try at an unlinked pair.

        A step that ended within rounding of p = 1 could never leave again.
        """
        return -1e-13 if self.capped else np.inf

    def probability(self, eta: np.ndarray) -> np.ndarray:
        """Return the chance of a link, at most 1."""
        return np.exp(np.minimum(self.linked(eta)[0], 0))

    def terms(self, eta: np.ndarray, linked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log-likelihood, and its derivative by the predictor."""
        value, slope, _ = (np.array(term) for term in self.unlinked(eta))
        value[linked], slope[linked], _ = self.linked(eta[linked])
        return np.minimum(value, 0), slope

    def information(self, eta: np.ndarray) -> np.ndarray:
        """Return each row's expected information on the predictor."""
        return -self.linked(eta)[1] * self.unlinked(eta)[1]


def _log_linked(eta: np.ndarray) -> Terms:
    return eta, np.ones_like(eta), np.zeros_like(eta)


def _log_unlinked(eta: np.ndarray) -> Terms:
    eta = np.minimum(eta, 0)
    p = np.exp(eta)
    rest, near = 1 - p, np.flatnonzero(p > 0.5)
    rest[near] = np.abs(np.expm1(eta[near]))
    with np.errstate(divide="ignore", over="ignore"):
        p *= -1
        value = np.log1p(p)
        value[near] = np.log(rest[near])
        p /= rest
        return value, p, p / rest


def _cloglog_linked(eta: np.ndarray) -> Terms:
    eta = np.minimum(eta, 7)  # Beyond this, 1 - p is below the smallest float.
    rate = np.exp(eta)
    slope = 1 / exprel(rate)
    value = np.where(eta < 0, eta + np.log(exprel(-rate)), np.log1p(-np.exp(-np.maximum(rate, 1))))
    return value, slope, np.minimum(slope * (1 - rate - slope), 0)


def _cloglog_unlinked(eta: np.ndarray) -> Terms:
    value = -np.exp(np.minimum(eta, 300))
    return value, value, value


def _cloglog(p: float) -> float:
    return float(np.log(-np.log1p(-p)))


def _logit_linked(eta: np.ndarray) -> Terms:
    rest = expit(-eta)
    return log_expit(eta), rest, -rest * expit(eta)


def _logit_unlinked(eta: np.ndarray) -> Terms:
    value, slope, curvature = _logit_linked(-eta)
    return value, -slope, curvature


LINKS = {
    "log": Link("log", np.log, _log_linked, _log_unlinked, capped=True),
    "cloglog": Link("cloglog", _cloglog, _cloglog_linked, _cloglog_unlinked),
    "logit": Link("logit", logit, _logit_linked, _logit_unlinked),
}


def _poisson_linked(eta: np.ndarray) -> Terms:
    value, slope, curvature = _cloglog_unlinked(eta)
    return eta + value, 1 + slope, curvature


# Not a link that users choose: this is the likelihood that matching the mean length maximises.
POISSON = Link("poisson", np.log, _poisson_linked, _cloglog_unlinked)
