"""The likelihood of link lengths in a region, and the variance of sums over the links."""

from collections.abc import Callable

import numpy as np

from waxglm.fitting.covariance import at_nodes_and_own, covariance, dyadic_parts
from waxglm.fitting.from_lengths import Lengths
from waxglm.fitting.likelihood import weighted_square
from waxglm.fitting.solver import Limits
from waxglm.geometry.neighbours import link_sum_variance

Terms = Callable[[np.ndarray], np.ndarray]


class LengthLikelihood:
    """The paper's likelihood, ``e log q - s sum(d) + (N - e) log(1 - q G(s))``, for N pairs.

    It is concave in `theta`, where (log q, -s) is ``basis @ theta``. If N is unknown, the link
    count is taken as Poisson with a free mean, which leaves the lengths alone to inform s.
    """

    def __init__(self, data: Lengths) -> None:
        self.data, self.n_links = data, data.n_links
        self.counted = data.about.n_nodes is not None
        self.n_pairs = data.about.n_pairs if self.counted else data.n_links
        self.basis = np.array([[1, -1], [0, 1 / data.mean]])

    def predictors(self, distance: np.ndarray) -> np.ndarray:
        """Return the predictors of pairs at `distance`; over the links they sum to (e, 0)."""
        return np.array([np.ones(len(distance)), distance / self.data.mean - 1]).T

    def coordinates(self, params: np.ndarray) -> np.ndarray:
        """Return the `theta` that gives the coefficients `params`."""
        return np.linalg.solve(self.basis, params)

    def limits(self, nonpositive: bool) -> Limits:
        """Return the constraints s >= 0 and, where q has a meaning, q <= 1."""
        rows = self.basis[0 if self.counted else 1 :]
        return Limits.through_zero(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def matching(self, s: float) -> np.ndarray:
        """Return (log q, -s), with the q at which the expected number of links is the observed."""
        return np.array([np.log(self.n_links / self.n_pairs) - self.data.rule.moments(s)[0], -s])

    def links_at(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the mean chance of a link, and the links' share and predictors along the rule."""
        matrix = self.predictors(self.data.rule.t)
        log_mean, share = self.data.rule.tilt(matrix @ theta)
        return float(np.exp(min(log_mean, 700))), share, matrix

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log-likelihood, its gradient and minus its Hessian."""
        chance, share, matrix = self.links_at(theta)
        mean, square = share @ matrix, weighted_square(matrix, share)
        if self.counted and chance >= 1:
            return -np.inf, mean, square
        value, rate, odds = self.n_links * (1 - chance), self.n_links * chance, 0.0
        if self.counted:
            unlinked, odds = self.n_pairs - self.n_links, chance / (1 - chance)
            value, rate = unlinked * np.log1p(-chance), unlinked * odds
        gradient = np.array([self.n_links, 0]) - rate * mean
        return (
            self.n_links * theta[0] + value,
            gradient,
            rate * (square + odds * np.outer(mean, mean)),
        )

    def meat(
        self, t: np.ndarray, share: np.ndarray, terms: np.ndarray, chance: np.ndarray
    ) -> np.ndarray:
        """Return the model's variance of a sum over links of `terms`, given at the distances `t`.

        `share` of the links lie at each distance, where a pair links with `chance`.
        """
        data, about = self.data, self.data.about
        reverse = np.minimum(chance, 1) * about.directed
        total = link_sum_variance(
            data.region, t, share, terms, self.n_links, about.n_nodes, reverse
        )
        inside, mean = self.n_links / about.n_links, share @ terms
        each = inside * weighted_square(terms, share) - inside**2 * np.outer(mean, mean)
        return total + about.n_links * (about.n_links / data.tally.read - 1) * each

    def start(self) -> np.ndarray:
        """Return a feasible `theta`, with no decay."""
        return self.coordinates(np.minimum(self.matching(0), 0))

    def equations(self, theta: np.ndarray) -> tuple[Terms, np.ndarray, np.ndarray]:
        """Return the score at `theta` as a link's terms, with its bread and its model's meat."""
        # One more link adds its own predictors to the score, and takes away one unlinked pair.
        chance, share, matrix = self.links_at(theta)
        shift = (chance / (1 - chance) if self.counted else 0) * share @ matrix
        curve = np.exp(matrix @ theta) * self.counted
        meat = self.meat(self.data.rule.t, share, matrix + shift, curve)
        return lambda length: self.predictors(length) + shift, self.evaluate(theta)[2], meat

    def sandwich(
        self, terms_at: Terms, bread: np.ndarray, meat: np.ndarray, dyadic: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the coefficients' covariance and, if it is `dyadic`, each node's pull on them.

        The sums at each node run over its links alone, so this takes O(links).
        """
        if not dyadic:
            return covariance(self.basis, bread, meat, None), None
        network, n = self.data.network, self.data.about.n_nodes
        assert network is not None and n is not None
        links = network.links()[0]
        terms = terms_at(links.distance)
        (at_nodes, own), total = at_nodes_and_own(links, terms, n), terms.sum(axis=0)
        own -= np.outer(total, total) / (n * (n - 1) / 2)
        estimated, shifts = dyadic_parts(self.basis, bread, at_nodes, own)
        return covariance(self.basis, bread, meat, estimated), shifts

    def covariances(self, theta: np.ndarray, dyadic: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance if `theta` is the truth, and what the likelihood alone implies."""
        terms, bread, meat = self.equations(theta)
        return self.sandwich(terms, bread, meat, dyadic)[0], covariance(
            self.basis, bread, bread, None
        )
