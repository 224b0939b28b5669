"""The distribution of a response about its mean, with as much overdispersion as the data show.

Estimates and their errors rest on the mean alone. These serve draws, envelopes and residuals.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.optimize import brentq, lsq_linear
from scipy.special import betainc, betaln, gammainc, gammaincc, gammaln, ndtr

from waxglm.pairs import Pairs, Rows, Values

Tails = tuple[np.ndarray, np.ndarray]


class Fitted(Protocol):
    """What a distribution may be estimated from; see `Fit`."""

    edges: Rows
    nobs: int
    n_params: int
    dispersion: float
    mean: Callable[[Pairs], np.ndarray]
    total: Callable
    add_up: Callable


class Distribution(ABC):
    """Values, or shares of `trials`, with given means."""

    @abstractmethod
    def variance(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:
        """Return the variance of each value."""

    def draw_edges(self, mean: np.ndarray, trials: Values, rng: np.random.Generator) -> np.ndarray:
        """Draw the responses of pairs that are known to be edges."""
        return np.ones_like(mean)

    @abstractmethod
    def tails(self, value: np.ndarray, mean: np.ndarray, trials: Values) -> Tails:
        """Return the probabilities of more than each `value`, and of at least it."""

    def edge_probability(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:
        """Return the probability that a value is not 0."""
        return np.ones_like(mean)


class Coin(Distribution):
    """Responses of 0 or 1."""

    def variance(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return mean * (1 - mean)

    def tails(self, value: np.ndarray, mean: np.ndarray, trials: Values) -> Tails:  # noqa: D102
        return np.where(value, 0.0, mean), np.where(value, mean, 1.0)

    def edge_probability(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return mean


@dataclass(frozen=True)
class Normal(Distribution):
    """Values with one `dispersion`, which is their variance."""

    dispersion: float

    def variance(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return np.full_like(mean, self.dispersion)

    def draw_edges(self, mean: np.ndarray, trials: Values, rng: np.random.Generator) -> np.ndarray:  # noqa: D102
        return rng.normal(mean, np.sqrt(self.dispersion))

    def tails(self, value: np.ndarray, mean: np.ndarray, trials: Values) -> Tails:  # noqa: D102
        above = ndtr((mean - value) / np.sqrt(self.dispersion))
        return above, above


@dataclass(frozen=True)
class BetaBinomial(Distribution):
    """Shares of trials, any two of which have that `correlation` within a pair."""

    correlation: float

    def variance(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return mean * (1 - mean) * (1 + (trials - 1) * self.correlation) / trials

    def draw_edges(self, mean: np.ndarray, trials: Values, rng: np.random.Generator) -> np.ndarray:  # noqa: D102
        # Most edges come by rejection, and the rare ones by adding up the masses from 1.
        trials = np.broadcast_to(trials, len(mean))
        count = rng.binomial(trials.astype(np.int64), rng.beta(*self._shapes(mean)))
        rows = np.flatnonzero(count == 0)
        left = rng.random(len(mean)) * self.edge_probability(mean, trials)
        while len(rows):
            count[rows] += 1
            left[rows] -= self._mass(count[rows], mean[rows], trials[rows])
            rows = rows[(left[rows] > 0) & (count[rows] < trials[rows])]
        return count / trials

    def tails(self, value: np.ndarray, mean: np.ndarray, trials: Values) -> Tails:  # noqa: D102
        count, above = (value * trials).round(), np.zeros(len(mean))
        trials = np.broadcast_to(trials, len(mean))
        rows, step = np.flatnonzero(count < trials), 1
        while len(rows):
            above[rows] += self._mass(count[rows] + step, mean[rows], trials[rows])
            rows, step = rows[count[rows] + step < trials[rows]], step + 1
        return above, above + self._mass(count, mean, trials)

    def edge_probability(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return 1 - self._mass(0, mean, trials)

    def _mass(self, count: Values, mean: np.ndarray, trials: Values) -> np.ndarray:
        (a, b), rest = self._shapes(mean), trials - count
        ways = gammaln(trials + 1) - gammaln(count + 1) - gammaln(rest + 1)
        return np.exp(ways + betaln(count + a, rest + b) - betaln(a, b))

    def _shapes(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size, mean = 1 / np.clip(self.correlation, 1e-7, 0.99) - 1, np.clip(mean, 1e-15, 1 - 1e-15)
        return mean * size, (1 - mean) * size


@dataclass(frozen=True, eq=False)
class Flows(Distribution):
    """Values of at least 0, whose variance is ``linear * mean + square * mean**2``.

    A pair is linked as often as a negative binomial count with `rate` times its mean is not 0. Its
    value is then 1 plus such a count if the values are `whole`, and otherwise a gamma variate.
    `count_edges` gives the share by which some probabilities of a link overstate their number; it
    is None if all pairs are linked.
    """

    linear: float
    square: float
    whole: bool = False
    count_edges: Callable[[Callable], float] | None = None

    @classmethod
    def fitted(cls, fit: Fitted) -> "Flows":
        """Match the squared residuals, with weights that keep any one of them from ruling."""
        values, nobs = fit.edges.block.response, fit.nobs
        typical, whole, full = values.mean(), (values % 1 == 0).all(), len(values) == nobs

        def sums(pairs: Pairs) -> tuple:
            mean = fit.mean(pairs) * (1 / typical)
            gap, small = pairs.response * (1 / typical) - mean, 1 / (1 + mean)
            weights = small * small, small * small * (1 - small)
            parts = mean, mean * mean, gap * gap
            return tuple(pairs.sum(weight * part) for weight in weights for part in parts)

        system = np.reshape(fit.total(sums), (2, 3)) + 1e-300
        system /= system[:, :1] + system[:, 1:2]
        least = whole / typical
        most = np.nextafter(least, 1) if full and not whole else np.inf
        squares = system[:, 2] * nobs / max(nobs - fit.n_params, 1)
        linear, square = lsq_linear(system[:, :2], squares, ([least, 0], [most, np.inf]), "bvls").x

        def count_edges(probability: Callable) -> float:
            return np.log(fit.add_up(lambda pairs: probability(fit.mean(pairs))) / len(values))

        return cls(linear * typical, max(square, 1e-9), whole, None if full else count_edges)

    @cached_property
    def rate(self) -> float:
        """The factor that gives as many links as were seen; for whole values at most 1."""
        count_edges = self.count_edges
        assert count_edges is not None

        def excess(log_rate: float) -> float:
            return count_edges(lambda mean: self._nonzero(mean, np.exp(log_rate)))

        low = high = 0.0 if self.whole else -np.log(max(self.linear, 1e-100))
        while excess(low) > 0:
            high, low = low, low - 3
        while not self.whole and excess(high) < 0 and high < low + 600:
            high += 3 + high - low
        return float(np.exp(brentq(excess, low, high, xtol=1e-3) if excess(high) > 0 else high))

    def variance(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return mean * (self.linear + self.square * mean)

    def edge_probability(self, mean: np.ndarray, trials: Values = 1.0) -> np.ndarray:  # noqa: D102
        return 1.0 * (mean > 0) if self.count_edges is None else self._nonzero(mean, self.rate)

    def draw_edges(self, mean: np.ndarray, trials: Values, rng: np.random.Generator) -> np.ndarray:  # noqa: D102
        values = rng.gamma(*self._gamma(mean))
        if self.whole:
            return 1.0 + rng.poisson(np.minimum(values, 1e18))
        return np.maximum(values, 1e-300)

    def tails(self, value: np.ndarray, mean: np.ndarray, trials: Values) -> Tails:  # noqa: D102
        (shape, scale), linked = self._gamma(mean), self.edge_probability(mean)
        if self.whole:
            counts = np.maximum([value, value - 1], 0)
            mixed = betainc(np.maximum(counts, 1), shape, scale / (1 + scale))
            tails = np.where(shape < 1e7, mixed, gammainc(np.maximum(counts, 1), shape * scale))
            above, from_it = np.where(counts > 0, tails, 1)
        else:
            above = from_it = gammaincc(shape, value / scale)
        return linked * above, np.where(value > 0, linked * from_it, 1)

    def _nonzero(self, mean: np.ndarray, rate: float) -> np.ndarray:
        spread = min(self.square, 1.0)  # Beyond this, a few large values would rule out all links.
        return -np.expm1(np.log1p(mean * (rate * spread)) * (-1 / spread))

    def _gamma(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shape and scale of a link's value, or of the mean of its count."""
        mean = np.maximum(mean, 1e-150)
        linked = np.maximum(self.edge_probability(mean), 1e-300)
        given = mean / linked
        variance = self.variance(mean) / linked + given * (mean - given)
        given = np.maximum(given - self.whole, 1e-12 * given)
        scale = np.maximum(variance / given - self.whole, 1e-9 * given if self.whole else 0)
        if not self.whole:  # Where zeros alone would give all the variance, values still vary.
            scale = np.maximum(scale, min(self.square, 0.1) * given)
        return given / scale, scale
