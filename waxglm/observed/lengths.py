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
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.geometry.lengths import FUZZ, as_lengths, check_lengths
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region, check_region
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in
from waxglm.observed.base import Fitted, Observed, Progress, Route
from waxglm.observed.bins import Bins
from waxglm.observed.metadata import Metadata, Truncation, Window
from waxglm.observed.network import NetworkPairs, observe_network
from waxglm.observed.placement import check_placement
from waxglm.pairs.blocks import Block, unit_weights
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.rows import Chunk, Rows
from waxglm.seeds import Seed, generator

FORMULA = Formula.parse("edge ~ distance", ["edge", "distance"])
MAX_GRID = 100_000
KEPT_FOR_PLOTS = 1 << 15

_CHUNK, _CUTS = 1 << 16, [*np.linspace(0.1, 0.9, 9), 0.97, 0.99, 1]


@dataclass(frozen=True, eq=False)
class Tally:
    """Of `read` lengths, `count` lay in the window and sum to `total`; `kept` samples those."""

    read: int
    count: int
    total: float
    kept: np.ndarray


@dataclass(frozen=True, eq=False)
class Lengths(Observed):
    """Link lengths, with a region in place of the other pairs.

    The lengths that were read may be a sample of the ``meta.n_links``. `network` is where they
    came from, if known. The rule is finer if it is `for_curves`, which may be steep anywhere.
    """

    meta: Metadata
    formula: Formula
    region: Region
    grid: int | None
    tally: Tally
    network: NetworkPairs | None
    for_curves: bool = False

    @property
    def n_links(self) -> float:
        """The number of links in the window; from a sample, an estimate."""
        return self.tally.count * self.meta.n_links / self.tally.read

    @property
    def n_candidates(self) -> float:
        """The pairs that the intercept is a rate for; with no node count, the links stand in."""
        return self.meta.n_pairs if self.knows_q else self.n_links

    @property
    def mean(self) -> float:
        """The mean length in the window."""
        return self.tally.total / self.tally.count

    @property
    def is_sample(self) -> bool:
        """Whether only some of the links were read."""
        return self.tally.read < self.meta.n_links

    @cached_property
    def rule(self) -> Rule:
        """The region's pair distances in the window, as shares of all its pairs."""
        cuts = np.quantile(self.tally.kept, _CUTS) if self.for_curves else ()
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
        return Design(self.formula, table, table)

    @property
    def pairs(self) -> NetworkPairs:  # noqa: D102
        if self.network is None:
            raise UndefinedError(
                "This needs the pairs, and a fit to link lengths does not know them. Fit a "
                "Network; or give predict() distances, and ask for the binned residuals."
            )
        return self._bent_network or self.network

    @cached_property
    def _bent_network(self) -> NetworkPairs | None:
        return self.network and self.design.tangent and self.network.bent(self.design.tangent)

    @property
    def knows_q(self) -> bool:  # noqa: D102
        return self.meta.n_nodes is not None

    @property
    def span(self) -> tuple[float, float]:  # noqa: D102
        return self.meta.window.low, min(self.meta.window.high, self.region.diameter)

    @property
    def scored(self) -> Observed:  # noqa: D102
        return self if self.network is None else self.pairs

    def nobs(self, route: Route) -> int:  # noqa: D102
        return self.meta.n_pairs if self.knows_q else self.tally.count

    def truncated(self, route: Route) -> tuple[str, ...]:  # noqa: D102
        outside = self.tally.read - self.tally.count
        return (f"{outside:,} of {self.tally.read:,} lengths by truncation",) if outside else ()

    def routes(self, progress: Progress) -> Iterator[Route]:
        """Yield the `rule`, with each point's share of the pairs in logs as its offset."""
        yield Route("lengths", Rows(self.at(self.rule.t, self.rule.log_weight)), self)

    def at(self, t: np.ndarray, offset: Any = 0.0) -> Chunk:
        """Return unlinked pairs at the distances `t`."""
        block = Block(t, np.zeros(len(t), bool), unit_weights(len(t)))
        return self.design.bend(Chunk(block, Predictors(Columns.of([1.0, t]), offset), 0))

    def lengths(self) -> np.ndarray:  # noqa: D102
        if not len(self.tally.kept):
            raise UndefinedError(
                "The fit was given only the number and mean of the lengths. Pass the lengths."
            )
        return self.tally.kept

    def diameter(self) -> float:  # noqa: D102
        return self.region.diameter

    def simulate(self, fitted: Fitted, rng: np.random.Generator) -> Network:  # noqa: D102
        if self.meta.n_nodes is None:
            raise UndefinedError("To simulate, the fit must know q. Fit again with n_nodes=.")
        return simulate_in(
            self.region,
            self.meta.n_nodes,
            fitted.curve,
            self.meta.directed,
            rng,
            self.jumps,
            fitted.conditioned,
        )

    def resample(self, fitted: Fitted, rng: np.random.Generator) -> "Lengths":  # noqa: D102
        window, sample = self.meta.window, self.tally.count if self.is_sample else None
        options: dict = {"keep": np.inf, "grid": self.grid, "sample": sample, "seed": rng}
        drawn = self.simulate(fitted, rng)
        other = observe_lengths(drawn, self.region, (window.low, window.high), **options)
        return replace(other, for_curves=self.for_curves)

    def histogram(self, bins: Bins) -> tuple[Rule, np.ndarray, np.ndarray, np.ndarray]:
        """Return a rule cut at `bins`, and by place: share of pairs, kept links, mean distance."""
        rule = self.region.rule(self.meta.window.low, self.meta.window.high, bins.edges)
        place, weight, size = bins.place(rule.t), np.exp(rule.log_weight), len(bins.edges) + 1
        mass, total = (np.bincount(place, w, size) for w in (weight, weight * rule.t))
        links = np.bincount(bins.place(self.lengths()), minlength=size).astype(float)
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
        network = observe_network(data, FORMULA.text, window)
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
        tally = _read(data, region, window, keep)
    else:
        count = check_count("n_edges", n_edges, 1)
        tally = _read([check_number("mean_length", mean_length)], region, window, 1)
        if not tally.count:
            raise DataError(
                f"mean_length={mean_length} lies outside truncate={truncate}. "
                "Pass the number and mean of the links within it."
            )
        tally = Tally(count, count * tally.count, count * tally.total, np.empty(0))
    meta = _metadata(region, window, tally, n_nodes, n_edges, check_flag("directed", directed))
    if network is not None:
        meta = replace(network.meta, ids=network.meta.ids if tally.read == n_edges else None)
    grid = None if grid is None else check_count("grid", grid, 2, MAX_GRID)
    lengths = Lengths(meta, FORMULA, region, grid, tally, network)
    if not len(lengths.rule.t):
        raise EstimationError(f"{region} has no pairs within truncate={truncate}. Widen the range.")
    return lengths


def _choose(count: int, sample: int | None, seed: Seed) -> np.ndarray | slice:
    if sample is None or check_count("sample", sample, 1) >= count:
        return slice(None)
    return generator(seed).choice(count, int(sample), replace=False)


def _is_stream(data: Any) -> bool:
    """Whether `data` is an iterator, or a list of arrays; a list of lists may be a matrix."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(data, Iterator) or isinstance(first, np.ndarray | pd.Series)


def _read(data: Any, region: Region, window: Window, keep: float) -> Tally:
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
    return Tally(read, count, total, np.concatenate(kept))


def _metadata(
    region: Region, window: Window, tally: Tally, n_nodes: Any, n_edges: Any, directed: bool
) -> Metadata:
    if not tally.read:
        raise DataError("There are no lengths, so there is nothing to fit. Pass one for each link.")
    if not tally.count:
        raise EstimationError(
            f"There are no links within the truncation, from {window.low:g} to {window.high:g}. "
            "Widen the range."
        )
    if not tally.total:
        raise DataError(
            "All lengths are zero, so the decay would be infinitely steep. Check that they were "
            "not rounded, and that the nodes' positions differ."
        )
    n_links = tally.read if n_edges is None else check_count("n_edges", n_edges, 1)
    if n_links < tally.read:
        raise DataError(
            f"n_edges={n_links:,} counts all the links, but there are {tally.read:,} lengths. "
            "Leave it out, unless the lengths are a sample."
        )
    n_pairs = n_links
    if n_nodes is not None:
        n_nodes = check_count("n_nodes", n_nodes, 2)
        n_pairs = n_nodes * (n_nodes - 1) // (1 if directed else 2)
        if n_links > n_pairs:
            raise DataError(
                f"There are more links ({n_links:,}) than pairs ({n_pairs:,} for {n_nodes:,} "
                "nodes). Check n_nodes, list each link once, or pass directed=True."
            )
        if n_links == n_pairs:
            raise EstimationError(
                f"All {n_pairs:,} pairs are linked, so nothing shows what makes a link less likely."
            )
    return Metadata(
        name=None,
        distance="distance",
        label=region.label,
        unit=region.unit,
        n_nodes=n_nodes,
        ids=None,
        directed=directed,
        n_pairs=n_pairs,
        n_links=n_links,
        window=window,
        left_out=(),
    )
