"""Link lengths with a region: all that a fit needs of them, read in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import (
    DataError,
    EstimationError,
    UndefinedError,
    check_count,
    check_flag,
    check_number,
)
from waxglm.families.family import Bernoulli
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.geometry.lengths import FUZZ, as_lengths, check_lengths
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region, check_region
from waxglm.network.network import Network
from waxglm.observed.bins import Bins
from waxglm.observed.data import Data, PairData, Route
from waxglm.observed.metadata import Budget, Metadata, Truncation, Window
from waxglm.observed.networks import Networks
from waxglm.observed.placement import check_placement
from waxglm.pairs import Block, Columns, Covariates, Rows
from waxglm.pairs.blocks import count_pairs
from waxglm.refusals import refusal
from waxglm.seeds import Seed, generator

FORMULA = "edge ~ distance"
MAX_GRID = 100_000
KEPT_FOR_PLOTS = 1 << 15

_CHUNK, _CUTS = 1 << 16, [*np.linspace(0.1, 0.9, 9), 0.97, 0.99, 1]


@dataclass(frozen=True, eq=False)
class LengthSummary:
    """Of `read` lengths, `count` lay in the window and sum to `total`; `kept` samples those."""

    read: int
    count: int
    total: float
    kept: np.ndarray


@dataclass(frozen=True, eq=False)
class Lengths(Data):
    """Link lengths, with a region in place of the other pairs.

    The lengths that were read may be a sample of the ``meta.n_edges``. `network` is where they
    came from, if known. The rule is finer if it is `for_curves`, which may be steep anywhere.
    """

    meta: Metadata
    region: Region
    grid: int | None
    summary: LengthSummary
    network: Networks | None
    for_curves: bool = False
    family = Bernoulli()

    @cached_property
    def n_edges(self) -> float:
        """The number of links in the window; from a sample, an estimate."""
        return self.summary.count / self.share_read

    @property
    def n_candidates(self) -> float:
        """The pairs that the intercept is a rate for; with no node count, the links stand in."""
        return self.n_edges if self.meta.n_nodes is None else self.meta.n_pairs

    @property
    def mean(self) -> float:
        """The mean length in the window."""
        return self.summary.total / self.summary.count

    @cached_property
    def share_read(self) -> float:  # noqa: D102
        return self.summary.read / self.meta.n_edges

    @cached_property
    def rule(self) -> Rule:
        """The region's pair distances in the window, as shares of all its pairs."""
        cuts = np.quantile(self.summary.kept, _CUTS) if self.for_curves else ()
        rule = self.region.rule(self.meta.window.low, self.meta.window.high, cuts)
        if self.grid is None or not len(rule.t):
            return rule
        log_mass = rule.tilt(0)[0]
        below = self.region.cdf(np.nextafter(self.meta.window.cuts[0], -1))
        levels = below + np.exp(log_mass) * (np.arange(self.grid) + 0.5) / self.grid
        t = self.region.quantile(np.minimum(levels, 1))
        return Rule(t, np.full(self.grid, log_mass - np.log(self.grid)))

    @cached_property
    def design(self) -> Design:  # noqa: D102
        table = pd.DataFrame({"distance": [0.0, 1.0]})
        return Design(Formula.parse(FORMULA, ["edge", "distance"]), table, table, "distance")

    @cached_property
    def pairs(self) -> PairData:  # noqa: D102
        if self.network is None:
            raise refusal("pairs' results from lengths")
        return self.network.observe(FORMULA, self.family, self.meta.window, Budget(), self.design)

    @cached_property
    def edges(self) -> Rows:
        """The edges; for a straight line, two rows with their number and their mean length."""
        t = self.lengths if self.for_curves else np.array([0, 2 * self.mean])
        block = Block(t, t >= 0, np.full(len(t), self.n_edges / len(t)))
        return Rows(block, self.at_distances(t).covariates)

    @cached_property
    def exact(self) -> Route:
        """The points of the `rule`, with each one's share of the pairs in logs as its offset."""
        points = self.at_distances(self.rule.t)
        points = Rows(points.block, points.covariates._replace(offset=self.rule.log_weight))
        return Route("lengths", self, points, self.edges)

    @property
    def estimable(self) -> np.ndarray:
        """With no count of the nodes, nothing is known of the intercept."""
        return np.array([self.meta.n_nodes is not None, True])

    @cached_property
    def span(self) -> tuple[float, float]:  # noqa: D102
        return self.meta.window.low, min(self.meta.window.high, self.diameter)

    @cached_property
    def diameter(self) -> float:  # noqa: D102
        return self.region.diameter

    @property
    def scored(self) -> Data:  # noqa: D102
        return self if self.network is None else self.pairs

    @cached_property
    def lengths(self) -> np.ndarray:  # noqa: D102
        if not len(self.summary.kept):
            raise UndefinedError(
                "The fit was given only the number and mean of the lengths. Pass the lengths."
            )
        return self.summary.kept

    def truncated(self, route: Route) -> tuple[str, ...]:  # noqa: D102
        outside = self.summary.read - self.summary.count
        return (f"{outside:,} of {self.summary.read:,} lengths by truncation",) if outside else ()

    def at_distances(self, distance: np.ndarray) -> Rows:  # noqa: D102
        return Rows(Block.unlinked(distance), Covariates(Columns.of([1.0, distance])))

    def of_network(self, network: Network, rng: np.random.Generator) -> "Lengths":
        """Read a simulated network as these lengths were read."""
        window, sample = self.meta.window, self.summary.count if self.share_read < 1 else None
        options: dict = {"keep": np.inf, "grid": self.grid, "sample": sample, "seed": rng}
        other = observe_lengths(network, self.region, (window.low, window.high), **options)
        return replace(other, for_curves=self.for_curves)

    def histogram(self, bins: Bins) -> tuple[Rule, np.ndarray, np.ndarray, np.ndarray]:
        """Return a rule cut at `bins`, and by place: share of pairs, kept links, mean distance."""
        rule = self.region.rule(self.meta.window.low, self.meta.window.high, bins.edges)
        place, weight, size = bins.place(rule.t), np.exp(rule.log_weight), len(bins.edges) + 1
        mass, total = (np.bincount(place, w, size) for w in (weight, weight * rule.t))
        links = np.bincount(bins.place(self.lengths), minlength=size).astype(float)
        return rule, mass, links, total / np.maximum(mass, 1e-300)


def observe_lengths(
    data: Any,
    region: Region | None,
    truncate: Truncation,
    *,
    keep: float,
    n_nodes: int | None = None,
    n_edges: int | None = None,
    directed: bool | None = None,
    mean_length: float | None = None,
    grid: int | None = None,
    sample: int | None = None,
    seed: Seed = None,
) -> Lengths:
    """Check the arguments of a fit to lengths, and read them, keeping about `keep` at most."""
    if region is None:
        raise DataError(
            "Without region=, the data must be a Network or a DataFrame of pairs, and the options "
            "for lengths do not apply. For link lengths, pass the region in which the nodes lie, "
            "as in region=wg.Square(1)."
        )
    window, network = Window.of(truncate), None
    check_region(region, data.unit if isinstance(data, Network) else None)
    if isinstance(data, Network):
        if (n_nodes, n_edges, directed) != (None, None, None):
            raise DataError("A Network knows its n_nodes, n_edges and direction. Leave them out.")
        network = Networks.of(data)
        pairs = network.located.pairs
        if pairs.first:
            raise DataError("A region stands for the pairs of one mode. Leave out region=.")
        if pairs.hidden.size:
            raise DataError(
                f"A region stands for all the pairs, but {pairs.hidden.shape[1]:,} of this "
                "network's were not observed. Leave out region=."
            )
        check_placement(pairs.space, region)
        n_nodes, n_edges, directed = pairs.n_nodes, len(pairs.source), pairs.directed
        chosen = _choose(n_edges, sample, seed)
        data = pairs.space.distances(pairs.source[chosen], pairs.target[chosen])
    elif hasattr(data, "adjacency"):
        raise DataError("To fit a networkx graph, pass Network.from_networkx(graph).")
    elif sample is not None:
        if data is None or _is_stream(data):
            raise DataError("sample= draws from an array of lengths or a Network. Leave it out.")
        data = as_lengths(data, "lengths")
        data, n_edges = data[_choose(len(data), sample, seed)], n_edges or len(data)

    if (data is None) == (mean_length is None) or (data is None and n_edges is None):
        raise DataError("Pass either the lengths, or both n_edges= and mean_length=.")
    if mean_length is None:
        summary = _read(data, region, window, keep)
    else:
        count = check_count("n_edges", n_edges, 1)
        summary = _read([check_number("mean_length", mean_length)], region, window, 1)
        if not summary.count:
            raise DataError(
                f"mean_length={mean_length} lies outside truncate={truncate}. "
                "Pass the number and mean of the links within it."
            )
        summary = LengthSummary(count, count * summary.count, count * summary.total, np.empty(0))
    meta = _metadata(region, window, summary, n_nodes, n_edges, check_flag("directed", directed))
    if network is not None:
        meta = network.describe(window)
        meta = meta if summary.read == n_edges else replace(meta, ids=None)
    grid = None if grid is None else check_count("grid", grid, 2, MAX_GRID)
    lengths = Lengths(meta, region, grid, summary, network)
    if not len(lengths.rule.t):
        raise EstimationError(f"{region} has no pairs within truncate={truncate}. Widen the range.")
    return lengths


def _choose(count: int, sample: int | None, seed: Seed) -> np.ndarray | slice:
    if sample is None or check_count("sample", sample, 1) >= count:
        return slice(None)
    return generator(seed).choice(count, int(sample), replace=False)


def _is_stream(data: object) -> bool:
    """Whether `data` is an iterator, or a list of arrays; a list of lists may be a matrix."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(data, Iterator) or isinstance(first, np.ndarray | pd.Series)


def _read(data: Any, region: Region, window: Window, keep: float) -> LengthSummary:
    """Check and sum the lengths, a cache-sized piece at a time."""
    read, count, total, stride, kept = 0, 0, 0.0, 1, [np.empty(0)]
    for part in data if _is_stream(data) else [data]:
        lengths = as_lengths(part, "lengths")
        for start in range(0, len(lengths), _CHUNK):
            piece = lengths[start : start + _CHUNK]
            longest = check_lengths(piece, "lengths", read)
            if longest > region.diameter * (1 + FUZZ):
                raise DataError(
                    f"A length of {longest:g} (at position {read + piece.argmax():,}) cannot fit "
                    f"in {region}, whose diameter is {region.diameter:g}. The lengths and the "
                    "region are probably in different units; otherwise enlarge the region."
                )
            read += len(piece)
            piece = piece if window.is_open else piece[window.contains(piece)]
            if len(chosen := piece[-count % stride :: stride]):
                kept.append(chosen.copy())
            count, total = count + len(piece), total + float(piece.sum())
            while count > keep * stride:
                stride, kept = 2 * stride, [np.concatenate(kept)[::2].copy()]
    return LengthSummary(read, count, total, np.concatenate(kept))


def _metadata(
    region: Region,
    window: Window,
    summary: LengthSummary,
    n_nodes: int | None,
    n_edges: int | None,
    directed: bool,
) -> Metadata:
    if not summary.read:
        raise DataError("There are no lengths, so there is nothing to fit. Pass one for each link.")
    if not summary.count:
        raise EstimationError(
            f"There are no links within the truncation, from {window.low:g} to {window.high:g}. "
            "Widen the range."
        )
    if not summary.total:
        raise DataError(
            "All lengths are zero, so the decay would be infinitely steep. Check that they were "
            "not rounded, and that the nodes' positions differ."
        )
    count = summary.read if n_edges is None else check_count("n_edges", n_edges, 1)
    if count < summary.read:
        raise DataError(
            f"n_edges={count:,} counts all the links, but there are {summary.read:,} lengths. "
            "Leave it out, unless the lengths are a sample."
        )
    n_pairs = count
    if n_nodes is not None:
        n_nodes = check_count("n_nodes", n_nodes, 2)
        n_pairs = count_pairs(n_nodes, directed)
        if count > n_pairs:
            raise DataError(
                f"There are more links ({count:,}) than pairs ({n_pairs:,} for {n_nodes:,} "
                "nodes). Check n_nodes, list each link once, or pass directed=True."
            )
        if count == n_pairs:
            raise EstimationError(
                f"All {n_pairs:,} pairs are linked, so nothing shows what makes a link less likely."
            )
    return Metadata(region.label, region.unit, n_nodes, directed, n_pairs, count, window)
