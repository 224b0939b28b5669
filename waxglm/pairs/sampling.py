"""Drawing independent links whose chance depends on distance, exactly and in linear time."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import NORM_ORDERS, Planar, Space, Spherical
from waxglm.geometry.region import streams
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.pairs.sweep import distance_cells, threads

MAX_LINKS = 50_000_000

Chance = Callable[[np.ndarray], np.ndarray]
Ends = tuple[np.ndarray, np.ndarray]

_PROPOSALS_AT_ONCE = 1 << 16
# A geodesic on the WGS84 ellipsoid is never shorter than this share of the great circle.
_WGS84_LEAST = 0.994
# Room for a smooth curve to peak between two tabulated distances, at most 1.6% apart.
_HEADROOM = 1.02


def require_few_links(expected: float, how_many: str = "about") -> None:
    """Refuse a simulation that is expected to exceed `MAX_LINKS`."""
    if expected > MAX_LINKS:
        raise DataError(
            f"The simulation would make {how_many} {expected:,.0f} links, and the limit is "
            f"{MAX_LINKS:,}. Use fewer nodes, a lower q or a higher s (per unit of distance); "
            "Waxman.from_mean_degree chooses q for you."
        )


def toss(
    blocks: Iterable[Block], chance: Callable[[Block], np.ndarray], rng: np.random.Generator
) -> Ends:
    """Toss a coin for every pair of `blocks`, and return the ends of the links."""
    parts, count = [np.empty((2, 0), np.int64)], 0
    for block in blocks:
        links = block[rng.random(len(block)) < chance(block)]
        parts.append(np.array([links.source, links.target]))
        count += len(links)
        require_few_links(count, "at least")
    source, target = np.concatenate(parts, axis=1)
    return source, target


def draw_links(
    space: Space,
    chance: Chance,
    directed: bool,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
) -> Ends:
    """Link each pair of points independently with the `chance` of its distance.

    `chance` must be smooth, but for steps at the distances `jumps`.
    """
    pairs = PairSet.unlinked(space, directed)
    if pairs.n_pairs >= COMPILE_FROM_PAIRS and isinstance(space, Planar | Spherical):
        links = _by_cells(space, chance, pairs.multiplicity, rng, np.array(list(jumps), float))
        if links is not None:
            return links
    return toss(pairs.blocks(), lambda block: chance(block.distance), rng)


def _by_cells(
    space: Planar | Spherical,
    chance: Chance,
    ways: int,
    rng: np.random.Generator,
    jumps: np.ndarray,
) -> Ends | None:
    """Propose pairs at a rate that bounds their chance, and keep each with the ratio of the two.

    Returns None if the curve turns out to break its bound.
    """
    from waxglm.pairs.cells import plan, propose

    flat = space.chords if isinstance(space, Spherical) else space
    first_cell, edges = distance_cells(flat)
    edges[0] = 0
    least = (space.arcs(edges) if isinstance(space, Spherical) else edges) * (1 - 1e-12)
    least *= _WGS84_LEAST if space.metric == "wgs84" else 1
    jumps = jumps[(jumps >= 0) & (jumps < np.inf)]
    grid = np.sort(np.concatenate([least, jumps, np.nextafter(jumps, np.inf)]))
    onwards = np.maximum.accumulate(chance(grid)[::-1])[::-1]
    envelope = np.minimum(_HEADROOM * onwards[np.searchsorted(grid, least)], 1)

    norm = float(NORM_ORDERS[flat.metric])
    axes = flat.axes.copy()
    order, ranges, bounds, expected = plan(axes, norm, envelope, first_cell, MAX_LINKS / ways)
    require_few_links(ways * expected, "at least")
    ordered = replace(space, values=axes.T) if flat is space else space.take(order)
    sizes = (ranges[:, 1] - ranges[:, 0]) * (ranges[:, 3] - ranges[:, 2])
    totals = np.concatenate([[0], np.cumsum(sizes * bounds)])
    cuts = np.searchsorted(totals, np.arange(0, totals[-1], _PROPOSALS_AT_ONCE))
    runs = [(way, *run) for way in range(ways) for run in pairwise(np.unique([*cuts, len(bounds)]))]

    def draw(run: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray | None:
        way, start, stop = run
        mean = totals[stop] - totals[start]
        room = int(mean + 15 * np.sqrt(mean) + 100)
        first, second, bound = propose(ranges[start:stop], bounds[start:stop], room, rng)
        ratio = chance(ordered.distances(first, second)) / bound
        if (ratio > 1).any():
            return None
        keep = np.flatnonzero(rng.random(len(ratio)) < ratio)
        first, second = order.take(first.take(keep)), order.take(second.take(keep))
        return np.array([np.minimum(first, second), np.maximum(first, second)])[:: 1 - 2 * way]

    # Each run has its own stream, so the number of threads changes nothing.
    parts = list(threads().map(draw, runs, streams(rng, len(runs))))
    if any(part is None for part in parts):
        return None
    ends = [np.empty((2, 0), np.int64), *(part for part in parts if part is not None)]
    source, target = np.concatenate(ends, axis=1)
    return source, target
