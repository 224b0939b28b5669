"""Drawing independent edges whose probability depends on distance, exactly and in linear time."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import NORM_ORDERS, WGS84_SLACK, Planar, Spherical
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet, distance_cells
from waxglm.parallel import in_threads
from waxglm.seeds import streams

MAX_EDGES = 50_000_000
MAX_PROPOSALS = 2_000_000_000

Probability = Callable[[np.ndarray], np.ndarray]
PairProbability = Callable[[Block], np.ndarray]

_PROPOSALS_AT_ONCE = 1 << 16
# Room for a smooth curve to peak between two tabulated distances, at most 1.6% apart.
_HEADROOM = 1.02
_FEWER = (
    "Use fewer nodes, a lower q or a higher s (per unit of distance); "
    "Waxman.from_mean_degree chooses q for you."
)


def require_few_edges(expected: float, how_many: str = "about", remedy: str = _FEWER) -> None:
    """Refuse a simulation that is expected to exceed `MAX_EDGES`."""
    if expected > MAX_EDGES:
        raise DataError(
            f"The simulation would make {how_many} {expected:,.0f} links, and the limit is "
            f"{MAX_EDGES:,}. {remedy}"
        )


def draw_edges(
    pairs: PairSet,
    curve: Probability,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
    probability: PairProbability | None = None,
) -> np.ndarray:
    """Link each pair independently, and return the ends (rows) of the edges.

    A pair's probability is the `curve` at its distance, which must be smooth but for steps at the
    distances `jumps`. If another `probability` is given, the curve should bound it; where a pair
    is found above it, the draw starts again under a higher one.
    """
    parts, steps = [], np.array(list(jumps), float)
    for a, _, b, stop in pairs.rectangles.tolist():
        space = pairs.space.take(np.arange(a, stop)) if pairs.stack else pairs.space
        own = PairSet.unlinked(space, pairs.directed, b - a)

        def shifted(block: Block, a: int = a) -> np.ndarray:
            if probability is None:
                return curve(block.distance)
            return probability(Block.unlinked(block.distance, *(end + a for end in block.ends)))

        edges, lift = None, 1.0
        while edges is None and _has_cells(own):
            edges, lift = _by_cells(own, curve, probability and shifted, lift, rng, steps), 3 * lift
        if edges is None:
            edges = _toss(own.blocks(), shifted, rng)
        parts.append(a + edges if a else edges)
    return np.hstack(parts) if pairs.stack else parts[0]


def _toss(
    blocks: Iterable[Block], probability: PairProbability, rng: np.random.Generator
) -> np.ndarray:
    parts, count = [], 0
    for block in blocks:
        parts.append(np.array(block[rng.random(len(block)) < probability(block)].ends))
        require_few_edges(count := count + parts[-1].shape[1], "at least")
    return np.concatenate(parts, axis=1)


def _has_cells(pairs: PairSet) -> bool:
    worthwhile = pairs.n_pairs >= COMPILE_FROM_PAIRS and (not pairs.first or pairs.is_mostly_across)
    return worthwhile and isinstance(pairs.space, Planar | Spherical)


def _by_cells(
    pairs: PairSet,
    curve: Probability,
    probability: PairProbability | None,
    lift: float,
    rng: np.random.Generator,
    jumps: np.ndarray,
) -> np.ndarray | None:
    """Propose pairs at a rate that bounds `lift` times `curve`, and thin them by rejection.

    The probability is the curve itself, unless it is given. Returns None if it breaks the bound.
    """
    from waxglm.pairs.cells import plan, propose

    space, ways = pairs.space, pairs.multiplicity
    flat = space.flat
    first_cell, edges = distance_cells(flat)
    edges[0] = 0
    least = (space.arcs(edges) if isinstance(space, Spherical) else edges) * (1 - 1e-12)
    least *= 1 - WGS84_SLACK if space.metric == "wgs84" else 1
    jumps = jumps[(jumps >= 0) & (jumps < np.inf)]
    grid = np.sort(np.concatenate([least, jumps, np.nextafter(jumps, np.inf)]))
    onwards = np.maximum.accumulate(curve(grid)[::-1])[::-1]
    envelope = np.minimum(lift * _HEADROOM * onwards[np.searchsorted(grid, least)], 1)

    norm = float(NORM_ORDERS[flat.metric])
    assert isinstance(flat, Planar)
    points = np.vstack([flat.axes, np.arange(len(flat))])
    most = MAX_EDGES if probability is None else MAX_PROPOSALS
    ranges, bounds, expected = plan(points, norm, envelope, first_cell, most / ways)
    if probability is None:
        require_few_edges(ways * expected, "at least")
    elif ways * expected > most:
        raise DataError(
            "Some pairs are so much likelier than others at the same distance that a simulation "
            f"would have to try more than {most:,} of them. Simulate a fit to fewer nodes, or one "
            "whose covariates have shorter tails."
        )
    order = points[-1].astype(np.uint32)
    ordered = replace(space, values=points[:-1].T) if flat is space else space.take(order)
    sizes = (ranges[:, 1] - ranges[:, 0]) * (ranges[:, 3] - ranges[:, 2])
    totals = np.concatenate([[0], np.cumsum(sizes * bounds)])
    cuts = np.searchsorted(totals, np.arange(0, totals[-1], _PROPOSALS_AT_ONCE))
    runs = [(way, *run) for way in range(ways) for run in pairwise(np.unique([*cuts, len(bounds)]))]

    def draw(task: tuple[tuple[int, int, int], np.random.Generator]) -> np.ndarray | None:
        (way, start, stop), rng = task
        mean = totals[stop] - totals[start]
        room = int(mean + 15 * np.sqrt(mean) + 100)
        first, second, patch = propose(ranges[start:stop], bounds[start:stop], room, rng)
        distance, bound = ordered.distances(first, second), bounds[start:].take(patch)
        first, second = order.take(first), order.take(second)
        ends = np.array([np.minimum(first, second), np.maximum(first, second)])[:: 1 - 2 * way]
        if pairs.first:  # Only a node of each mode makes a pair.
            across = pairs.has(*ends)
            distance, bound, ends = distance[across], bound[across], ends[:, across]
        block = Block.unlinked(distance, *ends)
        ratio = (curve(distance) if probability is None else probability(block)) / bound
        if (ratio > 1).any():
            return None
        return ends.compress(rng.random(len(ratio)) < ratio, axis=1)

    parts = [np.empty((2, 0), np.int64)]
    # Each run has its own stream, so the number of threads changes nothing.
    for part in in_threads(draw, list(zip(runs, streams(rng, len(runs)), strict=True)), "links"):
        if part is None:
            return None
        parts.append(part)
    return np.concatenate(parts, axis=1)
