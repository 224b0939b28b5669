"""Link functions, and for a probability the log-likelihoods of a success and of a failure.

statsmodels' own links lose all precision in the tails and floor the log-likelihood, so these work
in logs throughout. Whatever a pair with no edge needs is written with functions that the tile
kernel has. A new link for probabilities is a `ProbabilityLink` in `PROBABILITY_LINKS`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, exprel, logit, ndtri

from waxglm.pairs.expressions import Values, odds


class Derivatives(NamedTuple):
    """A log-likelihood, its derivative by the predictor, and minus its second derivative."""

    loglike: np.ndarray
    score: np.ndarray
    weight: np.ndarray


class Link:
    """A function g with g(mean) = predictor; on its own, the log.

    Attributes
    ----------
    stretch : float
        What the predictor is multiplied by, to be on the scale of the coefficients.
    ceiling : float
        The greatest predictor that an edge may have.
    """

    name, stretch, ceiling = "log", 1.0, np.inf

    def __call__(self, mean: Values) -> np.ndarray:
        """Return the predictor."""
        return np.log(mean)

    def inverse(self, eta: np.ndarray) -> np.ndarray:
        """Return the mean, which stays finite."""
        return np.exp(np.minimum(eta, min(self.ceiling, 300.0)))

    def slope(self, eta: np.ndarray) -> np.ndarray:
        """Return the derivative of `inverse`, as if it had no ceiling."""
        return self.inverse(eta)

    def halving(self, eta: Values) -> Values:
        """Return the fall from `eta` at which the mean is half as large."""
        return np.log(2)


rate = Link().inverse


@dataclass(frozen=True)
class Identity(Link):
    """The mean in units of `stretch`, so that the response's own unit never reaches the solver."""

    stretch: float = 1.0
    name = "identity"

    def __call__(self, mean: Values) -> np.ndarray:  # noqa: D102
        return np.divide(mean, self.stretch)

    def inverse(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.stretch * eta

    def slope(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return np.full_like(eta, self.stretch)


class ProbabilityLink(Link, ABC):
    """A link for a probability p. `title` and `text` are those of the model in distance alone."""

    title: str
    text: str

    @abstractmethod
    def success(self, eta: np.ndarray) -> Derivatives:
        """Return log p."""

    @abstractmethod
    def failure(self, eta: np.ndarray) -> Derivatives:
        """Return log(1 - p)."""

    def information(self, eta: np.ndarray) -> np.ndarray:
        """Return p'^2 / (p (1 - p)), the product of the sizes of the two scores."""
        return -self.success(eta).score * self.failure(eta).score

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """Return p'' / p' - 1, which drives the bias that node effects give other terms."""
        _, score, weight = self.failure(eta)
        return score - weight / np.minimum(score, -1e-300) - 1

    def inverse(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return -np.expm1(self.failure(eta).loglike)

    def slope(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        loglike, score, _ = self.failure(eta)
        return -score * np.exp(loglike)

    def halving(self, eta: Values) -> Values:  # noqa: D102
        eta = np.maximum(eta, self(1e-9))
        return eta - self(self.inverse(eta) / 2)


class Log(ProbabilityLink):
    """p = exp(eta), which is a probability only up to a predictor of 0."""

    title, text, ceiling = "Waxman model", "p = q exp(-s d)", 0.0
    inverse, slope, halving = Link.inverse, Link.slope, Link.halving

    def success(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        return Derivatives(eta, np.broadcast_to(1.0, eta.shape), np.broadcast_to(0.0, eta.shape))

    def failure(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        ratio = odds(eta)
        return Derivatives(-np.log1p(ratio), -ratio, ratio * ratio + ratio)

    def information(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return odds(eta)


class CLogLog(ProbabilityLink):
    """p = 1 - exp(-exp(eta))."""

    name, title, text = "cloglog", "DASTB model", "p = 1 - exp(-q exp(-s d))"

    def __call__(self, mean: Values) -> np.ndarray:  # noqa: D102
        return np.log(-np.log1p(-mean))

    def success(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        eta = np.minimum(eta, 7)  # Beyond this, 1 - p is below the smallest float.
        score = 1 / exprel(mean := np.exp(eta))
        low = eta - mean - np.log(np.maximum(score, 1e-300))
        loglike = np.where(eta < 0, low, np.log1p(-np.exp(-np.maximum(mean, 1))))
        return Derivatives(loglike, score, np.maximum(score * (mean + score - 1), 0))

    def failure(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        loglike = -(mean := rate(eta))
        return Derivatives(loglike, loglike, mean)

    def information(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        mean = rate(eta)
        with np.errstate(over="ignore"):
            return mean * (mean / np.expm1(np.maximum(mean, 1e-300)))


class Logit(ProbabilityLink):
    """p / (1 - p) = exp(eta)."""

    name, title, text = "logit", "Logistic model", "p / (1 - p) = q exp(-s d)"

    def __call__(self, mean: Values) -> np.ndarray:  # noqa: D102
        return logit(mean)

    def success(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        loglike, score, weight = self.failure(-eta)
        return Derivatives(loglike, -score, weight)

    def failure(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        rest = 1 / (1 + (ratio := rate(eta)))
        p = ratio * rest
        return Derivatives(-np.log1p(ratio) - np.maximum(eta - 300.0, 0.0), -p, p * rest)

    def information(self, eta: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.failure(eta).weight


# (1 - Phi(x)) exp(x^2 / 2) / t for x >= 0, as a polynomial in 2 t - 1, with t = 5 / (5 + x).
_TAIL = Chebyshev.interpolate(lambda u: erfcx(5 * (1 - u) / (1 + u) / 2**0.5) / (1 + u), 23)
_POWERS = _TAIL.convert(kind=Polynomial).coef[::-1].tolist()


class Probit(ProbabilityLink):
    """p = Phi(eta), the standard normal distribution function."""

    name, title, text = "probit", "Probit model", "p = Phi(log q - s d)"

    def __call__(self, mean: Values) -> np.ndarray:  # noqa: D102
        return ndtri(mean)

    success = Logit.success  # Both are symmetric: p(eta) = 1 - p(-eta).

    def failure(self, eta: np.ndarray) -> Derivatives:  # noqa: D102
        t, power = 5 / (5 + abs(eta)), eta * eta * -0.5
        u, height = 2 * t - 1, np.exp(power)
        scaled = t * reduce(lambda total, c: total * u + c, _POWERS)
        tail, above = height * scaled, eta > 0
        hazard = np.where(above, 1 / scaled, height / (1 - tail)) * (2 * np.pi) ** -0.5
        loglike = np.where(above, power + np.log(scaled), np.log1p(-tail))
        return Derivatives(loglike, -hazard, np.clip(hazard * (hazard - eta), 0.0, 1.0))


PROBABILITY_LINKS: dict[str, ProbabilityLink] = {
    link.name: link for link in (Log(), CLogLog(), Logit(), Probit())
}
