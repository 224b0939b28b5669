"""The spatially embedded random network with any decay curve: its theory, and simulation."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from waxglm.curves import Curve, Decay, choose_curve
from waxglm.errors import (
    DataError,
    UndefinedError,
    check_choice,
    check_count,
    check_flag,
    check_number,
)
from waxglm.families.links import PROBABILITY_LINKS, Derivatives
from waxglm.geometry.boxes import Square
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.neighbours import edge_sum_variance
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region, check_region, elementwise
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in, simulate_on
from waxglm.pairs.extent import far_distance
from waxglm.seeds import Seed, generator

Link = Literal["log", "cloglog"]
UNIT_SQUARE = Square(1)


@dataclass(frozen=True)
class SERN:
    """Nodes fall uniformly in a region, and link independently with a probability set by distance.

    Parameters
    ----------
    decay : str or callable
        The curve f, as for `glm`.
    q : float
        Its height at distance 0: above 0, and under the log link at most 1.
    scale : float
        In the region's unit of length.
    shape : float, optional
        For "stretched", "power" and "hill".
    end : float, optional
        For "cutoff", the distance beyond which there are no links.
    region : Region
        By default the unit square.
    link : {"log", "cloglog"}
        "log" gives ``p = q * f(d)``, and "cloglog" ``p = 1 - exp(-q * f(d))``.

    Examples
    --------
    >>> model = SERN("cauchy", q=0.5, scale=0.05)
    >>> print(f"{model.probability(0.05):.2f} {model.mean_degree(1000):.2f}")
    0.25 15.54
    """

    decay: Decay
    q: float = field(kw_only=True)
    scale: float = field(kw_only=True)
    shape: float | None = field(default=None, kw_only=True)
    end: float | None = field(default=None, kw_only=True)
    region: Region = field(default=UNIT_SQUARE, kw_only=True)
    link: Link = field(default="log", kw_only=True)
    _sized_by_region: bool = field(default=False, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_region(self.region)
        check_choice("link", self.link, ["log", "cloglog"])
        object.__setattr__(self, "q", check_number("q", self.q, positive=True))
        for name in ("scale", "shape", "end"):
            value, curve = getattr(self, name), self._curve
            if (value is None) == (name in curve.params):
                raise DataError(
                    f"The {curve.name} curve, {curve.text}, takes "
                    f"{' and '.join(f'{each}=' for each in curve.params)}. "
                    f"{'Give' if value is None else 'Leave out'} {name}=."
                )
            if value is not None and (name, value) != ("scale", np.inf):
                object.__setattr__(self, name, check_number(name, value, positive=True))
        if self.link == "log" and self.q > 1:
            raise DataError(
                f"q={self.q:g} is the chance of a link at distance 0, so it must be at most 1."
            )

    @classmethod
    def from_mean_degree(cls, mean_degree: float, *, n: int, **model: Any) -> Self:
        """Build the model whose q gives a mean degree (mean out-degree, if directed).

        Parameters
        ----------
        mean_degree : float
        n : int
            The number of nodes.
        **model
            The class's other arguments, such as ``s=``, or ``decay=`` and ``scale=``.

        Returns
        -------
        SERN or Waxman

        Raises
        ------
        DataError
            If no valid q reaches that mean degree.
        """
        wanted = check_number("mean_degree", mean_degree, positive=True)
        one = cls(q=1.0, _sized_by_region=True, **model)
        by_log = one.link == "log"
        most = (one if by_log else replace(one, q=1e300)).mean_degree(n)
        if wanted > most * (1 + 1e-12) or (not by_log and wanted >= most):
            raise DataError(
                f"A mean degree of {wanted:g} is out of reach: with n={n:,} and a scale of "
                f"{one.scale:g} in {one.region}, even {'q = 1' if by_log else 'the largest q'} "
                f"gives only {most:.4g}. Ask for less, or use more nodes or a slower decay."
            )
        if by_log:
            return replace(one, q=min(wanted / most, 1.0))
        log_q = brentq(
            lambda x: replace(one, q=np.exp(x)).mean_degree(n) - wanted, -700, 691, xtol=1e-13
        )
        return replace(one, q=float(np.exp(log_q)))

    def probability(self, distance: ArrayLike) -> Any:
        """Return the chance of a link between two nodes at `distance`, in the region's unit."""
        if (np.asarray(distance, float) < 0).any():
            raise DataError("A distance cannot be negative.")
        return elementwise(self._probability, distance)

    def mean_degree(self, n: int, *, large_s: bool = False) -> float:
        """Return the expected degree (out-degree, if directed) among `n` nodes.

        For the exponential, `large_s` gives the form for steep decay, which ignores the boundary.
        """
        return (check_count("n", n, 2) - 1) * float(np.exp(self._edges(large_s)[1]))

    def expected_links(self, n: int, *, directed: bool = False, large_s: bool = False) -> float:
        """Return the expected number of links among `n` nodes; see `mean_degree`."""
        return self.mean_degree(n, large_s=large_s) * n / (1 if directed else 2)

    def length_pdf(self, t: ArrayLike) -> Any:
        """Return the density of link length at `t`, per unit of length."""
        log_mean = self._edges()[1]

        def density(t: np.ndarray) -> np.ndarray:
            with np.errstate(divide="ignore"):
                log_pdf = np.log(self.region.pdf(t))
                return np.exp(log_pdf + self._log_probability(np.abs(t)) - log_mean)

        return elementwise(density, t)

    def mean_length(self, *, large_s: bool = False) -> float:
        """Return the mean length of a link; `large_s` gives dimension / s under the log link."""
        rule, _, share = self._edges(large_s)
        return float((share * rule.t).sum())

    def divergence(self, *, large_s: bool = False) -> float:
        """Return how far link lengths are from those of the Erdos-Renyi graph, in nats.

        This is the Kullback-Leibler divergence KL(pair distances || link lengths). Under the
        log link it is ``s * region.mean() + log(region.laplace(s))``; `large_s` takes the
        transform's form for steep decay.
        """
        rule = self._rule
        if self._jumps and self._jumps[0] < self.region.diameter:
            return np.inf
        return float(self._edges(large_s)[1] - rule.tilt(0)[1] @ self._log_probability(rule.t))

    def fisher_information(self, n: int, *, directed: bool = False) -> float:
        """Return the information in the link lengths on the scale; for `Waxman`, on s.

        It takes q and any shape as unknown, and links as independent. For `Waxman` under the log
        link, it is the expected number of links times the variance of their lengths.
        """
        _, share, terms = self._terms()
        return self.expected_links(n, directed=directed) * float((share * terms**2).sum())

    def cramer_rao(self, n: int, *, directed: bool = False) -> float:
        """Return the Cramer-Rao bound for the scale, or `Waxman`'s s, as a standard deviation.

        It is ``fisher_information(n) ** -0.5``, to be set beside an RMS error.
        """
        information = self.fisher_information(n, directed=directed)
        return information**-0.5 if information else np.inf

    def variance_factor(self, n: int, *, directed: bool = False) -> float:
        """Return c, by which random positions raise the variance of a fit to lengths.

        Links that share a node are dependent, since a node near the boundary has longer ones.
        It is 1 on a sphere, and grows with the mean degree. Estimators that use the observed
        positions are free of it.
        """
        rule, share, terms = self._terms()
        edges = self.expected_links(n, directed=directed)
        reverse = self._probability(rule.t) * directed
        total = edge_sum_variance(self.region, rule.t, share, terms[:, None], edges, n, reverse)
        return float(total[0, 0] / self.fisher_information(n, directed=directed))

    def simulate(
        self,
        n: int | Network,
        seed: Seed = None,
        *,
        directed: bool | None = None,
        connected: bool = False,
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
        connected : bool
            Draw the links given that they connect the nodes, whatever their direction. The nodes
            are placed first, so they stay uniform. This takes a Markov chain over all the pairs.

        Returns
        -------
        Network

        Raises
        ------
        DataError
            If more than 50 million links are expected.
        """
        check_flag("directed", directed)
        rest = generator(seed), self._jumps, check_flag("connected", connected)
        if not isinstance(n, Network):
            if np.ndim(n):
                raise DataError("To simulate on given positions, pass a Network of those nodes.")
            return simulate_in(self.region, n, self._probability, bool(directed), *rest)
        check_region(self.region, n.unit)
        far = far_distance(n.located().pairs.space)
        if self._sized_by_region and not 0.5 < far / self.region.diameter < 2:
            raise DataError(
                f"The model's parameters were worked out for {self.region}, of diameter "
                f"{self.region.diameter:.4g}, but these nodes lie up to {far:.4g} apart. Build it "
                'with region=wg.Empirical(net.pairs()["distance"]), or from s and q.'
            )
        directed = n.directed if directed is None else directed
        return simulate_on(n, self._probability, directed, *rest)

    @cached_property
    def _curve(self) -> Curve:
        return choose_curve(self.decay)

    @property
    def _logs(self) -> np.ndarray:
        return np.log([getattr(self, name) for name in self._curve.params])

    @property
    def _jumps(self) -> list[float]:
        """The distance beyond which there are no edges, if there is one."""
        ends = self._curve.end is not None or self._curve.form == "bounded"
        return [(self.end or self.scale) * (1 + FUZZ)] if ends else []

    @property
    def _rule(self) -> Rule:
        """The region's distances; finer about the scale, where a curve may be steep."""
        if self.decay == "exponential":
            return self.region.rule()
        cuts = self.scale * (1 + np.outer([-1, 1], 3.0 ** -np.arange(1, 6)).ravel())
        return self.region.rule(cuts=np.unique([*cuts, self.scale, self.end or self.scale]))

    def _eta(self, t: np.ndarray) -> np.ndarray:
        return np.log(self.q) + self._curve(t, self._logs)[0]

    def _probability(self, t: np.ndarray) -> np.ndarray:
        return PROBABILITY_LINKS[self.link].inverse(self._eta(t))

    def _success(self, t: np.ndarray) -> Derivatives:
        """Return log p, and its derivatives by the predictor."""
        return PROBABILITY_LINKS[self.link].success(self._eta(t))

    def _log_probability(self, t: np.ndarray) -> np.ndarray:
        return np.minimum(self._success(t).loglike, 0)

    def _edges(self, large_s: bool = False) -> tuple[Rule, float, np.ndarray]:
        """Return a rule, the log of the mean probability, and the edges' share at each t."""
        if large_s and self.decay != "exponential":
            raise UndefinedError("large_s=True is for the exponential curve. Leave it out.")
        if large_s:
            rule = self.region.unbounded_rule(check_number("s", 1 / self.scale, True))
        else:
            rule = self._rule
        return rule, *rule.tilt(self._log_probability(rule.t))

    def _slopes(self, t: np.ndarray) -> list[np.ndarray]:
        """Return the derivatives of log f by the scale, and by the log of any shape."""
        if not self._curve.smooth:
            raise UndefinedError(
                "A threshold's estimate is not regular, so it has no Fisher information."
            )
        first, *others = self._curve(t, self._logs)[1:]
        return [first / self.scale, *others]

    def _terms(self) -> tuple[Rule, np.ndarray, np.ndarray]:
        """Return a rule, the edges' shares, and an edge's efficient score for the first slope."""
        rule, _, share = self._edges()
        gradient = [*self._slopes(rule.t), np.ones_like(share)]
        first, *others = self._success(rule.t).score * np.where(share > 0, gradient, 0)
        root, columns = np.sqrt(share + 1e-300), np.transpose(others)
        projection = np.linalg.lstsq(columns * root[:, None], first * root, rcond=None)[0]
        return rule, share, first - columns @ projection
