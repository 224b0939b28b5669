"""The Waxman random graph: its theory, and simulation from it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import exprel

from waxglm.errors import DataError, check_choice, check_count, check_flag, check_number
from waxglm.geometry.boxes import Square
from waxglm.geometry.neighbours import link_sum_variance
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region, check_region, elementwise
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in, simulate_on
from waxglm.pairs.extent import far_distance
from waxglm.seeds import Seed, generator

Link = Literal["log", "cloglog"]

_UNIT_SQUARE = Square(1)


@dataclass(frozen=True)
class Waxman:
    """Nodes fall uniformly in a region, and link independently with a probability set by distance.

    Parameters
    ----------
    s : float
        The rate of decay, at least 0, per unit of the region's length.
    q : float
        The height of the curve at distance 0: above 0, and under the log link at most 1.
    region : Region
        By default the unit square.
    link : {"log", "cloglog"}
        "log" gives Waxman's ``p = q * exp(-s * d)``, and "cloglog" the DASTB model,
        ``p = 1 - exp(-q * exp(-s * d))``.

    Examples
    --------
    >>> model = Waxman.from_mean_degree(3, n=1000, s=4)
    >>> print(f"{model.q:.4f} {model.mean_length():.4f} {model.cramer_rao(1000):.4f}")
    0.0155 0.3165 0.1313
    """

    s: float
    q: float
    region: Region = field(default=_UNIT_SQUARE, kw_only=True)
    link: Link = field(default="log", kw_only=True)
    _sized_by_region: bool = field(default=False, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_region(self.region)
        check_choice("link", self.link, ["log", "cloglog"])
        object.__setattr__(self, "s", check_number("s", self.s))
        object.__setattr__(self, "q", check_number("q", self.q, positive=True))
        if self.link == "log" and self.q > 1:
            raise DataError(
                f"q={self.q:g} is the chance of a link at distance 0, so it must be at most 1. "
                "The arguments are (s, q); for alpha and beta, use Waxman.from_alpha_beta."
            )

    @classmethod
    def from_mean_degree(
        cls,
        mean_degree: float,
        *,
        n: int,
        s: float,
        region: Region = _UNIT_SQUARE,
        link: Link = "log",
    ) -> Self:
        """Build the model whose q gives a mean degree (mean out-degree, if directed).

        Parameters
        ----------
        mean_degree : float
        n : int
            The number of nodes.
        s, region, link
            As for `Waxman`.

        Returns
        -------
        Waxman

        Raises
        ------
        DataError
            If no valid q reaches that mean degree.
        """
        wanted = check_number("mean_degree", mean_degree, positive=True)
        model = cls(s, 1.0, region=region, link=link, _sized_by_region=True)
        top = model if link == "log" else replace(model, q=1e300)
        if wanted > (most := top.mean_degree(n)) * (1 + 1e-12) or (
            link != "log" and wanted >= most
        ):
            raise DataError(
                f"A mean degree of {wanted:g} is out of reach: with n={n:,} and s={s:g} in "
                f"{region}, even {'q = 1' if link == 'log' else 'the largest q'} gives only "
                f"{most:.4g}. Ask for less, or use more nodes or a lower s."
            )
        if link == "log":
            return replace(model, q=min(wanted / most, 1.0))
        log_q = brentq(
            lambda x: replace(model, q=np.exp(x)).mean_degree(n) - wanted, -700, 691, xtol=1e-13
        )
        return replace(model, q=float(np.exp(log_q)))

    @classmethod
    def from_alpha_beta(
        cls, *, alpha: float, beta: float, region: Region = _UNIT_SQUARE, link: Link = "log"
    ) -> Self:
        """Build the model ``p = beta * exp(-d / (alpha * L))`` of Waxman and networkx.

        BRITE, and about half of the literature, swap the two names: pass BRITE's alpha as
        `beta`, and its beta as `alpha`.

        Parameters
        ----------
        alpha : float
            The range of the links, as a share of L, the region's diameter.
        beta : float
            The chance of a link at distance 0.
        region, link
            As for `Waxman`.

        Returns
        -------
        Waxman
        """
        if link == "log" and check_number("beta", beta, positive=True) > 1:
            raise DataError(
                f"beta={beta:g} is the chance of a link at distance 0, so it must be at most 1. "
                "If your source follows BRITE, swap alpha and beta."
            )
        scale = np.inf if alpha == np.inf else check_number("alpha", alpha, positive=True)
        return cls(
            1 / (scale * check_region(region).diameter),
            beta,
            region=region,
            link=link,
            _sized_by_region=True,
        )

    @property
    def alpha(self) -> float:
        """Waxman's and networkx's alpha (BRITE's beta), or 1 / (s * the region's diameter)."""
        return 1 / (self.s * self.region.diameter) if self.s else np.inf

    @property
    def beta(self) -> float:
        """Waxman's and networkx's beta (BRITE's alpha), which is q."""
        return self.q

    def probability(self, distance: ArrayLike) -> Any:
        """Return the chance of a link between two nodes at `distance`, in the region's unit."""
        if (np.asarray(distance, float) < 0).any():
            raise DataError("A distance cannot be negative.")
        return elementwise(self._probability, distance)

    def mean_degree(self, n: int, *, large_s: bool = False) -> float:
        """Return the expected degree (out-degree, if directed) among `n` nodes.

        `large_s` gives the form for steep decay, which ignores the boundary.
        """
        return (check_count("n", n, 2) - 1) * float(np.exp(self._links(large_s)[1]))

    def expected_links(self, n: int, *, directed: bool = False, large_s: bool = False) -> float:
        """Return the expected number of links among `n` nodes; see `mean_degree`."""
        return self.mean_degree(n, large_s=large_s) * n / (1 if directed else 2)

    def length_pdf(self, t: ArrayLike) -> Any:
        """Return the density of link length at `t`, per unit of length."""
        log_mean = self._links()[1]

        def density(t: np.ndarray) -> np.ndarray:
            with np.errstate(divide="ignore"):
                return np.exp(
                    np.log(self.region.pdf(t)) + self._log_probability(np.abs(t)) - log_mean
                )

        return elementwise(density, t)

    def mean_length(self, *, large_s: bool = False) -> float:
        """Return the mean length of a link; `large_s` gives dimension / s under the log link."""
        rule, _, share = self._links(large_s)
        return float((share * rule.t).sum())

    def divergence(self, *, large_s: bool = False) -> float:
        """Return how far link lengths are from those of the Erdos-Renyi graph, in nats.

        This is the Kullback-Leibler divergence KL(pair distances || link lengths). Under the
        log link it is ``s * region.mean() + log(region.laplace(s))``; `large_s` takes the
        transform's form for steep decay.
        """
        rule = self.region.rule()
        return float(
            self._links(large_s)[1] - (rule.tilt(0)[1] * self._log_probability(rule.t)).sum()
        )

    def fisher_information(self, n: int, *, directed: bool = False) -> float:
        """Return the information on s in the link lengths, in units of length squared.

        Under the log link it is the expected number of links times the variance of their
        lengths. It takes q as unknown, and links as independent.
        """
        _, share, terms = self._terms()
        return self.expected_links(n, directed=directed) * float((share * terms**2).sum())

    def cramer_rao(self, n: int, *, directed: bool = False) -> float:
        """Return the Cramer-Rao bound for s as a standard deviation, per unit of length.

        It is ``fisher_information(n) ** -0.5``, to be set beside an RMS error.
        """
        information = self.fisher_information(n, directed=directed)
        return information**-0.5 if information else np.inf

    def variance_factor(self, n: int, *, directed: bool = False) -> float:
        """Return c, by which random positions raise the variance of s from lengths and a region.

        Links that share a node are dependent, since a node near the boundary has longer ones.
        It is 1 on a sphere, and grows with the mean degree. Estimators that use the observed
        positions are free of it.
        """
        rule, share, terms = self._terms()
        links, probability = self.expected_links(n, directed=directed), self._probability(rule.t)
        total = link_sum_variance(
            self.region, rule.t, share, terms[:, None], links, n, probability * directed
        )
        return float(total[0, 0] / self.fisher_information(n, directed=directed))

    def simulate(
        self, n: int | Network, seed: Seed = None, *, directed: bool | None = None
    ) -> Network:
        """Draw a graph, exactly, in time about linear in its nodes and links.

        Parameters
        ----------
        n : int or Network
            How many nodes to place in the region; or a network whose nodes, metric and unit
            are used instead of the region's.
        seed : int or numpy.random.Generator, optional
        directed : bool, optional
            Whether each ordered pair is linked independently. By default, as the network is,
            and otherwise not.

        Returns
        -------
        Network

        Raises
        ------
        DataError
            If more than 50 million links are expected.
        """
        check_flag("directed", directed)
        if not isinstance(n, Network):
            if np.ndim(n):
                raise DataError("To simulate on given positions, pass a Network of those nodes.")
            return simulate_in(self.region, n, self._probability, bool(directed), generator(seed))
        check_region(self.region, n.unit)
        far = far_distance(n.located().pairs.space)
        if self._sized_by_region and not 0.5 < far / self.region.diameter < 2:
            raise DataError(
                f"The model's s and q were worked out for {self.region}, of diameter "
                f"{self.region.diameter:.4g}, but these nodes lie up to {far:.4g} apart. Build it "
                'with region=wg.Empirical(net.pairs()["distance"]), or from s and q.'
            )
        return simulate_on(
            n, self._probability, n.directed if directed is None else directed, generator(seed)
        )

    def _probability(self, t: np.ndarray) -> np.ndarray:
        rate = self.q * np.exp(-self.s * t) if self.s else np.full(len(t), self.q)
        return rate if self.link == "log" else -np.expm1(-rate)

    def _log_probability(self, t: np.ndarray) -> np.ndarray:
        eta = np.log(self.q) - self.s * t
        return eta if self.link == "log" else np.minimum(eta + np.log(exprel(-np.exp(eta))), 0)

    def _links(self, large_s: bool = False) -> tuple[Rule, float, np.ndarray]:
        """Return a rule, the log of the mean chance of a link, and the links' share at each t."""
        if large_s:
            rule = self.region.unbounded_rule(check_number("s", self.s, positive=True))
        else:
            rule = self.region.rule()
        return rule, *rule.tilt(self._log_probability(rule.t))

    def _terms(self) -> tuple[Rule, np.ndarray, np.ndarray]:
        """Return a rule, the links' shares, and a link's score for s once q is accounted for."""
        rule, _, share = self._links()
        slope = 1 / exprel(self.q * np.exp(-self.s * rule.t)) if self.link == "cloglog" else 1.0
        centre = np.average(rule.t, weights=share * slope**2 + 1e-300)
        return rule, share, slope * (rule.t - centre)
