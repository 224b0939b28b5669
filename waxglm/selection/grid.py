"""The small world given the nodes' places on its grid, and sums over those places."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt, perm

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, gammaln, logsumexp

from waxglm.arrays import inverse
from waxglm.selection.annealing import Chain, SideBySide
from waxglm.selection.graph import Graph
from waxglm.selection.model import falling_root

MAX_BETA, MAX_ALPHA = 12.0, 1 - 1e-6
MAX_EXACT_PLACINGS = 1_000_000
_SHIFTS = -0.875, 0.5  # Any lower, and the kernel's products could overflow.


def side_for(n: int) -> int:
    """Return the side of the smallest square grid that holds `n` nodes."""
    return isqrt(n - 1) + 1


@dataclass(frozen=True, eq=False)
class Grid:
    """A graph and its grid. Spare nodes with no links fill the other sites.

    A placing gives each node, the spare ones last, its site. Sites are numbered row by row.
    """

    graph: Graph

    @property
    def side(self) -> int:
        """The number of rows, and of columns."""
        return side_for(self.graph.n)

    @cached_property
    def linked(self) -> np.ndarray:
        """The nodes that have a link."""
        return np.flatnonzero(self.graph.degrees.any(axis=0))

    @cached_property
    def pairs(self) -> np.ndarray:
        """The number of pairs of sites at each distance from 1 up."""
        along = np.append(self.side, 2.0 * np.arange(self.side - 1, 0, -1))
        return np.convolve(along, along)[1:] / (1 if self.graph.directed else 2)

    @cached_property
    def log_distance(self) -> np.ndarray:
        """The logs of those distances."""
        return np.log(np.arange(len(self.pairs)) + 1)

    @cached_property
    def padding(self) -> float:
        """The log of how many sets of sites the linked nodes may take, for each set of labels."""
        sizes = np.array([self.side**2, self.graph.n])
        return float((gammaln(sizes + 1) - gammaln(sizes - len(self.linked) + 1)) @ [1, -1])

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each node's neighbours start, and the neighbours."""
        starts, others, _ = self.graph.neighbours
        return np.pad(starts, (0, self.side**2 - self.graph.n), "edge"), others

    def lengths(self, placing: np.ndarray) -> np.ndarray:
        """Return the number of links at each distance from 1 up."""
        source, target = self.graph.source, self.graph.target
        gaps = sum(np.abs(each[source] - each[target]) for each in np.divmod(placing, self.side))
        return np.bincount(gaps - 1, minlength=len(self.pairs)).astype(float)

    def terms(self, alpha: float, beta: float) -> tuple[np.ndarray, float]:
        """Return a link's log-odds by distance from 1 up, and the log-probability of no links."""
        log_probability = np.log(alpha) - beta * self.log_distance
        log_rest = np.log(-np.expm1(log_probability))
        return log_probability - log_rest, float(self.pairs @ log_rest)

    def given(self, lengths: np.ndarray, alpha: float, beta: float) -> float:
        """Return the log-probability of one graph on the sites, with links of these `lengths`."""
        odds, empty = self.terms(alpha, beta)
        return float(empty + lengths @ odds)

    def alone(self, placing: np.ndarray, odds: np.ndarray, empty: float) -> float:
        """Return the log-probability of the graph with one placing or its mirror images."""
        sites, place = self.side**2, np.divmod(placing[self.linked], self.side)
        rows, columns = ((each, self.side - 1 - each) for each in place)
        images = {
            np.array(pair).tobytes() for x in rows for y in columns for pair in ((x, y), (y, x))
        }
        placings = gammaln(sites + 1) - gammaln(sites - len(self.linked) + 1)
        own = self.padding + empty + self.lengths(placing) @ odds
        return float(own + np.log(len(images)) - placings)

    def matching_alpha(self, beta: float) -> float:
        """Return the alpha that expects as many links as there are, if it can."""
        return float(
            min(self.graph.e / (self.pairs @ np.exp(-beta * self.log_distance)), MAX_ALPHA)
        )

    def likeliest(self, lengths: np.ndarray) -> tuple[float, float]:
        """Return the alpha and beta under which links with these `lengths` are most likely."""
        unlinked, top = self.pairs - lengths, np.log(MAX_ALPHA)

        def slopes(log_alpha: float, beta: float) -> np.ndarray:
            return lengths - unlinked / np.expm1(beta * self.log_distance - log_alpha)

        def best_level(beta: float) -> float:
            # Newton's method falls to the root from where as many links are expected as there are.
            level = min(
                np.log(lengths.sum() / max(unlinked @ np.exp(-beta * self.log_distance), 1e-300)),
                top,
            )
            for _ in range(100):
                odds = 1 / np.expm1(beta * self.log_distance - level)
                excess = unlinked @ odds - lengths.sum()
                if excess < 1e-9:
                    break
                level -= excess / (unlinked @ (odds + odds * odds))
            return level

        beta = falling_root(lambda b: -slopes(best_level(b), b) @ self.log_distance, 0.0, MAX_BETA)
        return float(np.exp(best_level(beta))), beta

    @property
    def is_small(self) -> bool:
        """Whether all placings can be listed."""
        return len(self.linked) < 10 and perm(self.side**2, len(self.linked)) <= MAX_EXACT_PLACINGS

    def exactly(self, alpha: float, beta: float) -> float:
        """Return the log-probability of the graph, from all placings of its linked nodes."""
        (odds, empty), sites = self.terms(alpha, beta), np.arange(self.side**2)
        placings = np.empty((1, 0), np.int64)
        for _ in self.linked:
            rows, free = np.nonzero((placings[:, :, None] != sites).all(axis=1))
            placings = np.column_stack([placings[rows], free])
        (x, y), energy = np.divmod(placings.T, self.side), np.zeros(len(placings))
        for u, v in np.searchsorted(self.linked, [self.graph.source, self.graph.target]).T:
            energy += odds[abs(x[u] - x[v]) + abs(y[u] - y[v]) - 1]
        return float(self.padding + empty + logsumexp(energy) - np.log(len(energy)))


class GridChain(Chain):
    """A placing, whose energy is the sum of its links' log-odds."""

    def __init__(self, grid: Grid, alpha: float, beta: float, placing: np.ndarray) -> None:
        self.grid, self._placing = grid, placing.copy()
        odds, self._empty = grid.terms(alpha, beta)
        self._odds = np.append(0.0, odds)

    @property
    def state(self) -> np.ndarray:  # noqa: D102
        return self._placing.copy()

    def run(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:  # noqa: D102
        return self._sweeps(schedule, np.zeros(len(schedule)), rng)[0]

    def remainder(self) -> float:  # noqa: D102
        return self.grid.padding + self._empty

    def release(self, sweeps: int, rng: np.random.Generator) -> float:
        """Estimate the log-probability outwards from this placing; it errs low.

        Every node is tied to its site, and the ties are slowly loosened. That counts the placings
        around this one, which a run from a random placing may never reach.
        """
        sites, alone = len(self.state), self.grid.alone(self.state, self._odds[1:], self._empty)
        pulls = np.linspace(np.log(sites) + 3, 0, sweeps + 2)
        energies, home = self._sweeps(np.ones(sweeps), pulls[1:-1], rng)
        weight = energies[0] + (np.diff(pulls) * (home - sites)).sum() - gammaln(sites + 1)
        return max(float(weight + self.remainder()), alone)

    def _sweeps(
        self, schedule: np.ndarray, pulls: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        from waxglm.selection.kernels import rearrange

        grid, seed = self.grid, np.uint64(rng.integers(2**63))
        schedule = np.ascontiguousarray(schedule)
        return rearrange(
            self._placing, grid.side, grid.neighbours, self._odds, schedule, pulls, seed
        )


@dataclass(frozen=True)
class StandIn:
    """The curve of `kernels.scatter` that is closest to a link's log-odds, and needs no table.

    `misfit` is about the standard deviation, in nats, of what it leaves out of a graph's energy.
    """

    curve: tuple[float, float, float]
    values: np.ndarray
    misfit: float

    @classmethod
    def closest(cls, grid: Grid, alpha: float, beta: float) -> "StandIn":
        """Fit it by least squares, with each length weighed by the variance of its links' count."""
        odds = grid.terms(alpha, beta)[0]
        # Lengths that are never seen at the end of a run still matter on the way.
        weight = np.sqrt(grid.pairs * expit(odds) * expit(-odds) + 1e-6)
        d = np.arange(len(odds)) + 1

        def fit(shift: float) -> StandIn:
            terms = np.column_stack([np.log(d + shift), d == 1, np.ones(len(d))])
            best = np.linalg.lstsq(terms * weight[:, None], odds * weight, rcond=None)[0]
            misfit = float(np.linalg.norm(weight * (terms @ best - odds)))
            return cls((float(best[0]), float(shift), float(best[1])), terms @ best, misfit)

        return fit(minimize_scalar(lambda shift: fit(shift).misfit, bounds=_SHIFTS).x)


class Scattering(SideBySide):
    """Placings in lanes, where any two nodes may swap; energy sums their links' `StandIn`."""

    def __init__(self, grid: Grid, alpha: float, beta: float, placings: np.ndarray) -> None:
        from waxglm.selection.lanes import rows

        graph, label = grid.graph.by_degree
        self.grid, self._ranked = grid, Grid(graph)
        self._label = np.append(label, np.arange(graph.n, grid.side**2))
        self._odds, self._empty = grid.terms(alpha, beta)
        self._stand_in = StandIn.closest(grid, alpha, beta)
        self._energy = np.array([grid.lengths(each) @ self._stand_in.values for each in placings])
        self._places = rows(np.array(np.divmod(placings.T[inverse(self._label)], grid.side)))

    @property
    def state(self) -> np.ndarray:  # noqa: D102
        row, column = self._places[:, self._label]
        return (row * self.grid.side + column).T.astype(np.int64)

    def remainder(self) -> np.ndarray:  # noqa: D102
        exact = np.array([self.grid.lengths(each) @ self._odds for each in self.state])
        return self.grid.padding + self._empty + exact - self._energy

    def _sweeps(self, schedule: np.ndarray, seed: np.uint64) -> np.ndarray:
        from waxglm.selection.kernels import scatter

        return scatter(self._places, self._ranked.neighbours, self._stand_in.curve, schedule, seed)
