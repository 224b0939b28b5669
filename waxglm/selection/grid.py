"""The small world given the nodes' places on its grid, and sums over those places."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt, perm
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from waxglm.selection.annealing import Chain
from waxglm.selection.graph import Graph
from waxglm.selection.model import falling_root

MAX_BETA, MAX_ALPHA = 12.0, 1 - 1e-6
MAX_EXACT_PLACINGS = 1_000_000
_MOVES = 4096  # How many different moves a site may try.


def side_for(n: int) -> int:
    """Return the side of the smallest square grid that holds `n` nodes."""
    return isqrt(n - 1) + 1


class Board(NamedTuple):
    """A grid in the corner of one of twice the side, so that two cells' difference fixes their gap.

    `cells` has each site's cell. Adding one of the random `moves` to a cell, and looking the sum up
    in `wrapped`, gives a site nearby; a move that leaves the grid comes back at the other side. The
    distance between cells a and b is ``gaps[centre + a - b]``.
    """

    cells: np.ndarray
    wrapped: np.ndarray
    moves: np.ndarray
    gaps: np.ndarray
    centre: np.uint64


@dataclass(frozen=True, eq=False)
class Grid:
    """A graph and its grid. Spare nodes with no edges fill the other sites.

    A placing gives each node, the spare ones last, its site. Sites are numbered row by row.
    """

    graph: Graph

    @property
    def side(self) -> int:
        """The number of rows, and of columns."""
        return side_for(self.graph.n)

    @cached_property
    def linked(self) -> np.ndarray:
        """The nodes that have an edge."""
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

    @cached_property
    def board(self) -> Board:
        """The sites as `kernels.rearrange` takes them."""
        side, rng = self.side, np.random.default_rng(0)
        cells = np.arange(2 * side**2, dtype=np.uint32).reshape(side, -1)[:, :side]
        radii = np.minimum(side ** rng.random(_MOVES + side**2), side // 2).astype(int)
        moves = cells[rng.integers(-radii, radii + 1), rng.integers(-radii, radii + 1)]
        gap = np.minimum(np.abs(np.arange(2 * side) - side + 1), side - 1)
        gaps = np.add.outer(gap, gap).ravel()
        wrapped = np.tile(cells, (2, 2)).ravel()
        return Board(cells.ravel(), wrapped, moves, gaps, np.uint64(cells[-1, -1]))

    def lengths(self, placing: np.ndarray) -> np.ndarray:
        """Return the number of edges at each distance from 1 up."""
        source, target = self.graph.source, self.graph.target
        gaps = sum(np.abs(each[source] - each[target]) for each in np.divmod(placing, self.side))
        return np.bincount(gaps - 1, minlength=len(self.pairs)).astype(float)

    def terms(self, alpha: float, beta: float) -> tuple[np.ndarray, float]:
        """Return an edge's log-odds by distance from 1 up, and the log-probability of no edges."""
        log_probability = np.log(alpha) - beta * self.log_distance
        log_rest = np.log(-np.expm1(log_probability))
        return log_probability - log_rest, float(self.pairs @ log_rest)

    def given(self, lengths: np.ndarray, alpha: float, beta: float) -> float:
        """Return the log-probability of one graph on the sites, with edges of these `lengths`."""
        odds, empty = self.terms(alpha, beta)
        return float(empty + lengths @ odds)

    def alone(self, placing: np.ndarray, odds: np.ndarray, empty: float) -> float:
        """Return the log-probability of the graph with one placing or its mirror images."""
        square = np.full((self.side, self.side), -1)
        square.flat[placing[self.linked]] = self.linked
        images = {np.rot90(each, k).tobytes() for each in (square, square.T) for k in range(4)}
        labellings = gammaln(self.graph.n + 1) - gammaln(self.graph.n - len(self.linked) + 1)
        return float(empty + self.lengths(placing) @ odds + np.log(len(images)) - labellings)

    def matching_alpha(self, beta: float) -> float:
        """Return the alpha that expects as many edges as there are, if it can."""
        return float(
            min(self.graph.e / (self.pairs @ np.exp(-beta * self.log_distance)), MAX_ALPHA)
        )

    def likeliest(self, lengths: np.ndarray) -> tuple[float, float]:
        """Return the alpha and beta under which edges with these `lengths` are most likely."""
        unlinked, top = self.pairs - lengths, np.log(MAX_ALPHA)

        def slopes(log_alpha: float, beta: float) -> np.ndarray:
            return lengths - unlinked / np.expm1(beta * self.log_distance - log_alpha)

        def best_level(beta: float) -> float:
            # No odds exceed p / (1 - alpha), which bounds the root from below.
            low = -np.log1p(unlinked @ np.exp(-beta * self.log_distance) / lengths.sum())
            return falling_root(lambda level: slopes(level, beta).sum(), min(low, top), top)

        beta = falling_root(lambda b: -slopes(best_level(b), b) @ self.log_distance, 0.0, MAX_BETA)
        return float(np.exp(best_level(beta))), beta

    @property
    def is_small(self) -> bool:
        """Whether all placings can be listed."""
        return len(self.linked) < 10 and perm(self.side**2, len(self.linked)) <= MAX_EXACT_PLACINGS

    def exactly(self, alpha: float, beta: float) -> float:
        """Return the log-probability of the graph, from all placings of its linked nodes."""
        odds, empty = self.terms(alpha, beta)
        sites, placings = np.arange(self.side**2), np.empty((1, 0), np.int64)
        for _ in self.linked:
            rows, free = np.nonzero((placings[:, :, None] != sites).all(axis=1))
            placings = np.column_stack([placings[rows], free])
        x, y = np.divmod(placings.T, self.side)
        energy = np.zeros(len(placings))
        for u, v in np.searchsorted(self.linked, [self.graph.source, self.graph.target]).T:
            energy += odds[abs(x[u] - x[v]) + abs(y[u] - y[v]) - 1]
        return float(self.padding + empty + logsumexp(energy) - np.log(len(energy)))


class GridChain(Chain):
    """A placing, whose energy is the sum of its edges' log-odds."""

    def __init__(self, grid: Grid, alpha: float, beta: float, placing: np.ndarray) -> None:
        self.grid, self._place = grid, grid.board.cells[placing]
        self._odds, self._empty = grid.terms(alpha, beta)
        self._energy = grid.lengths(placing) @ self._odds

    @property
    def state(self) -> np.ndarray:  # noqa: D102
        return np.searchsorted(self.grid.board.cells, self._place)

    def remainder(self) -> float:  # noqa: D102
        return self.grid.padding + self._empty

    def release(self, sweeps: int, rng: np.random.Generator) -> float:
        """Estimate the log-probability outwards from this placing; it errs low.

        Every node is tied to its site, and the ties are slowly loosened. That counts the placings
        around this one, which a run from a random placing may never reach.
        """
        sites, alone = len(self._place), self.grid.alone(self.state, self._odds, self._empty)
        pulls = np.linspace(np.log(sites) + 3, 0, sweeps + 2)[1:]
        arrivals = self._pulled(np.ones(sweeps), pulls, rng)[1]
        weight = self._energy + np.diff(pulls) @ np.cumsum(arrivals) - gammaln(sites + 1)
        return max(float(weight + self.remainder()), alone)

    def _sweeps(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._pulled(schedule, np.zeros_like(schedule), rng)[0]

    def _pulled(
        self, schedule: np.ndarray, pulls: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        from waxglm.selection.kernels import rearrange

        board, neighbours = tuple(self.grid.board), self.grid.neighbours
        return rearrange(self._place, board, neighbours, self._odds, schedule, pulls, rng)
