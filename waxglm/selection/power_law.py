"""The power-law random graph: degrees from a power law, and their stubs matched at random."""

from dataclasses import asdict, astuple, dataclass, fields
from typing import Self

import numpy as np
from scipy.special import gammaln, log_softmax, softmax

from waxglm.errors import DataError, check_count, check_flag, check_number
from waxglm.pairs.sampling import require_few_edges
from waxglm.seeds import Seed
from waxglm.selection.graph import Graph, GraphLike
from waxglm.selection.model import BuiltIn, Score, check_probability, falling_root

MAX_BETA = 20.0

_MOST_WORK = 2_000_000_000
_MOST_TOTALS = 20_000_000


@dataclass(frozen=True)
class DegreeDistribution:
    """A power law up to `cutoff` (by default n - 1), shifted unless degree 0 has its own share."""

    beta: float
    cutoff: int | None
    zero: float | None

    def __post_init__(self) -> None:
        check_number("beta", self.beta)
        if self.cutoff is not None:
            check_count("cutoff", self.cutoff, 1, _MOST_TOTALS)
        if self.zero is not None:
            check_probability("zero", self.zero, ends=True)

    @classmethod
    def fit(cls, degrees: np.ndarray, zero: bool) -> "DegreeDistribution":
        """Return the law under which `degrees` are most likely."""
        sizes = degrees[degrees > 0] if zero else degrees + 1
        logs, seen = np.log(np.arange(1, sizes.max() + 1)), np.log(sizes).mean()

        def slope(beta: float) -> float:
            return softmax(-beta * logs) @ logs - seen

        beta = falling_root(slope, 0.0, MAX_BETA)
        return cls(beta, int(degrees.max()), float(np.mean(degrees == 0)) if zero else None)

    def logs(self, n: int) -> np.ndarray:
        """Return the log-probabilities of the degrees from 0 to the cutoff."""
        cutoff = n - 1 if self.cutoff is None else int(self.cutoff)
        logs = log_softmax(-self.beta * np.log(np.arange(cutoff + (self.zero is None)) + 1))
        if self.zero is None:
            return logs
        with np.errstate(divide="ignore"):
            return np.append(np.log(self.zero), np.log1p(-self.zero) + logs)


@dataclass(frozen=True)
class PowerLaw(BuiltIn):
    """Each node draws its degree from a power law, and the ends of links are matched at random.

    A pair of values, for indegree and outdegree, makes the model directed; a single value
    beside a pair serves for both. If the stubs cannot be matched the process gives the empty
    graph, which `score` allows for. `simulate` draws again until they can.

    Parameters
    ----------
    beta : float, or a pair
        The exponent.
    cutoff : int, or a pair, optional
        The highest degree. The default, n - 1, gives every graph a positive probability.
    zero : float, or a pair, optional
        The probability of degree 0, with other degrees d in proportion to ``d ** -beta``. Without
        it, all degrees from 0 are in proportion to ``(d + 1) ** -beta``.
    """

    title = "power-law"

    beta: float | tuple[float, float]
    cutoff: int | tuple[int, int] | None = None
    zero: float | tuple[float, float] | None = None

    def __post_init__(self) -> None:
        values = [getattr(self, field.name) for field in fields(self)]
        if any(np.shape(value) not in ((), (2,)) for value in values):
            raise DataError(
                f"{self} needs one value for each parameter, or two: for indegree and outdegree."
            )
        object.__setattr__(self, "directed", any(np.ndim(value) for value in values))
        self._laws()

    @classmethod
    def fit(cls, graph: GraphLike, seed: Seed = None, *, zero: bool = False) -> Self:
        """Return the most likely model for a graph.

        Parameters
        ----------
        graph : Network or networkx.Graph
        seed : optional
            Unused.
        zero : bool
            Give degree 0 a share of its own, instead of shifting the law.

        Returns
        -------
        PowerLaw
            Its cutoff is the highest degree, and its exponent lies from 0 to 20.
        """
        own, zero = cls.checked(graph), check_flag("zero", zero)
        laws = [astuple(DegreeDistribution.fit(degrees, zero)) for degrees in own.degrees]
        values = [
            pair if own.directed and None not in pair else pair[0]
            for pair in zip(*laws, strict=True)
        ]
        return cls(*values)

    @property
    def params(self) -> dict[str, float]:  # noqa: D102
        sides = ("_in", "_out") if self.directed else ("",)
        return {
            name + side: value
            for side, law in zip(sides, self._laws(), strict=True)
            for name, value in asdict(law).items()
            if value is not None
        }

    @property
    def at_boundary(self) -> tuple[str, ...]:  # noqa: D102
        return tuple(k for k, v in self.params.items() if "beta" in k and v in (0, MAX_BETA))

    def draw(self, n: int, rng: np.random.Generator) -> Graph:  # noqa: D102
        logs = [law.logs(n) for law in self._laws()]
        probabilities = _with_equal_means(*logs) if self.directed else np.exp(logs)
        degrees = [np.arange(len(each)) for each in probabilities]
        edges = n * (probabilities[0] @ degrees[0]) / (1 if self.directed else 2)
        require_few_edges(edges, remedy="Use fewer nodes, a lower cutoff or a higher beta.")
        width, batch, work = max(map(len, probabilities)), 1, 0
        while (work := work + batch * (width + 200)) < _MOST_WORK:
            counts = [rng.multinomial(n, each, batch) for each in probabilities]
            totals = [count @ degree for count, degree in zip(counts, degrees, strict=True)]
            matched = totals[0] == totals[1] if self.directed else totals[0] % 2 == 0
            if matched.any():
                stubs = [
                    np.repeat(rng.permutation(n), np.repeat(degree, count[np.argmax(matched)]))
                    for count, degree in zip(counts, degrees, strict=True)
                ]
                first = rng.permutation(stubs[0])
                target, source = (first, stubs[1]) if self.directed else first.reshape(2, -1)
                return Graph(n, source, target, self.directed)
            batch = min(4 * batch, 1_000_000 // width + 1)
        raise DataError(
            f"With {n:,} nodes, the stubs of {self} almost never match up. Lower the cutoff if "
            "it is high, or allow even degrees if it is 1."
        )

    def _laws(self) -> list[DegreeDistribution]:
        values = (getattr(self, field.name) for field in fields(self))
        columns = (v if np.ndim(v) else [v, v] if self.directed else [v] for v in values)
        return [DegreeDistribution(*row) for row in zip(*columns, strict=True)]

    def _score(
        self, graph: Graph, rng: np.random.Generator, effort: float, n_jobs: int | None
    ) -> Score:
        e, laws = graph.e, [law.logs(graph.n) for law in self._laws()]
        # The log of the number of matchings is that of e! if directed, and else of (2e - 1)!!.
        llf = -gammaln(e + 1)
        if not self.directed:
            llf = gammaln(e + 1) + e * np.log(2) - gammaln(2 * e + 1)
        for logs, degrees in zip(laws, graph.degrees, strict=True):
            own = np.append(logs, -np.inf).take(degrees, mode="clip")
            llf += (own + gammaln(degrees + 1)).sum()
        if not e:
            with np.errstate(divide="ignore"):
                llf = np.logaddexp(llf, np.log(_mismatch([np.exp(logs) for logs in laws], graph.n)))
        return Score.exact(llf, e)


def _mismatch(probabilities: list[np.ndarray], n: int) -> float:
    """Return the probability that the stubs of `n` nodes cannot be matched."""
    if len(probabilities) == 1:
        return (1 - (probabilities[0][::2].sum() - probabilities[0][1::2].sum()) ** n) / 2
    size = n * max(map(len, probabilities))
    if size > _MOST_TOTALS:
        raise DataError(
            f"To score an empty graph, nodes times cutoff must be at most {_MOST_TOTALS:,}; it is "
            f"about {size:,}. Lower the cutoff."
        )
    incoming, outgoing = (np.fft.irfft(np.fft.rfft(f, size) ** n, size) for f in probabilities)
    return max(1 - float(incoming @ outgoing), 0)


def _with_equal_means(incoming: np.ndarray, outgoing: np.ndarray) -> list[np.ndarray]:
    """Tilt the log-laws of indegree and outdegree together, so that their totals can match.

    Among the degrees whose totals do match, opposite tilts cancel, so nothing else changes.
    """

    def tilted(logs: np.ndarray, tilt: float) -> np.ndarray:
        return softmax(logs + tilt * np.arange(len(logs)))

    def mean(logs: np.ndarray, tilt: float) -> float:
        return tilted(logs, tilt) @ np.arange(len(logs))

    tilt = falling_root(lambda tilt: mean(outgoing, -tilt) - mean(incoming, tilt), -60, 60)
    return [tilted(incoming, tilt), tilted(outgoing, -tilt)]
