"""Choosing how a fit goes over a network's pairs, and what its formula learns from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.fitting.design import evaluate
from waxglm.fitting.from_network import MAX_SAMPLE, NetworkPairs, network_pairs
from waxglm.fitting.from_sample import SampledPairs
from waxglm.fitting.from_summary import SummarisedPairs
from waxglm.fitting.observed import Observed
from waxglm.geometry.metrics import Given
from waxglm.network.located import MAX_PAIR_ROWS
from waxglm.pairs.blocks import BLOCK_PAIRS, COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.pairs.summary import DistanceSummary
from waxglm.pairs.thinning import Thinning, Tree

SUMMARY_FROM_PAIRS = COMPILE_FROM_PAIRS
PILOT_FROM_PAIRS = 1_000_000
SAMPLE_PER_LINK = 5
LEAST_SAMPLE = 5_000_000

_FIRST_EFFORT = 10.0


def quickest(pairs: NetworkPairs, cuts: Iterable[float] = ()) -> Observed:
    """Return the quickest route that can serve; a summary gets bin edges at `cuts`."""
    formula, space = pairs.formula, pairs.located.pairs.space
    curve = formula.is_curve_of("distance") and space.symmetric
    if not pairs.is_affordable and not isinstance(space, Given):
        # In more dimensions, cells are as wide as the gaps between them.
        curve &= space.values.shape[1] <= 3
    if not curve or pairs.budget.sample or pairs.about.n_pairs < SUMMARY_FROM_PAIRS:
        return pair_by_pair(pairs)
    steps = np.array(formula.steps)
    cuts = [*cuts, *steps, *np.nextafter(steps, np.inf)]
    return SummarisedPairs(pairs, cuts, None if pairs.is_affordable else _thinning(pairs))


def pair_by_pair(pairs: NetworkPairs) -> Observed:
    """Return the pairs themselves, or a sample of them if they are too many."""
    size = pairs.budget.sample
    if size is None and not pairs.is_affordable:
        size = min(max(SAMPLE_PER_LINK * len(pairs.lengths()), LEAST_SAMPLE), MAX_SAMPLE)
    return pairs if size is None or size >= pairs.about.n_pairs else _sample(pairs, size)


def pilot(observed: Observed) -> Observed | None:
    """Return a sample whose fit is a good start for that of all the pairs, if it is far smaller."""
    if not isinstance(observed, NetworkPairs) or observed.n_rows < PILOT_FROM_PAIRS:
        return None
    size = min(max(4 * len(observed.lengths()), observed.n_rows // 100), LEAST_SAMPLE)
    return _sample(observed, size) if 4 * size < observed.n_rows else None


def lesson_of(observed: Observed) -> Callable[[], Iterable[pd.DataFrame]]:
    """Return what the formula learns from: the pairs, or random ones if those cannot serve.

    A sample is not spread like all the pairs, and a spline holds all that it learns from.
    """
    formula, pairs = observed.formula, network_pairs(observed)
    too_many = formula.has_splines and observed.n_rows > MAX_PAIR_ROWS
    if pairs is None or not formula.learns or not (too_many or observed.route == "sample"):
        return observed.lesson
    tables = [pairs.table(block) for block in _random_blocks(pairs)]
    inputs = [code for factor in formula.factors for code in factor.spline_inputs]

    def extremes(table: pd.DataFrame) -> pd.DataFrame:
        values = [np.asarray(evaluate(code, table), float) for code in inputs]
        values = [np.where(np.isfinite(each), each, np.nan) for each in values]
        rows = [find(each) for each in values for find in (np.nanargmin, np.nanargmax)]
        return table.iloc[np.array(rows, int) % len(table)]

    if inputs:
        (found,) = observed.total(lambda block: ([extremes(pairs.table(block))],))
        found += [extremes(table) for table in tables]
        found += [extremes(pairs.table(_corners(pairs)))] if observed.route == "sample" else []
        tables.append(extremes(pd.concat(found, ignore_index=True)))
    return lambda: [pd.concat(tables, ignore_index=True)]


def _thinning(pairs: NetworkPairs) -> Thinning | None:
    """Return a first, rough thinning. A matrix of distances has no cells, and is read whole."""
    space = pairs.located.pairs.space
    return None if isinstance(space, Given) else Thinning(Tree(space), _FIRST_EFFORT)


def _sample(pairs: NetworkPairs, size: int) -> SampledPairs:
    rough = DistanceSummary.of(pairs.located.pairs, pairs.about.window.cuts, _thinning(pairs))
    return SampledPairs(pairs, rough, size)


def _random_blocks(pairs: NetworkPairs) -> Iterator[Block]:
    """Yield about a million pairs of the window, each as likely as any other."""
    everyone, count = PairSet.unlinked(pairs.located.pairs.space), 0
    rng, n = np.random.default_rng(0), everyone.n_nodes
    for _ in range(400):
        first = rng.integers(n, size=BLOCK_PAIRS)
        second = (first + rng.integers(1, n, BLOCK_PAIRS)) % n
        block = everyone.block_of(first, second, *np.zeros((2, 1, BLOCK_PAIRS), bool))
        if len(block := pairs.about.window.apply(block)):
            yield block
        if (count := count + len(block)) > 1_000_000:
            return
    yield pairs.listed_block


def _corners(pairs: NetworkPairs) -> Block:
    """Return made-up pairs at the extremes of distance and of each attribute.

    With these in its range, a spline can also be read at the pairs that were not sampled.
    """
    numbers = pairs.located.attributes.select_dtypes("number").reset_index(drop=True)
    numbers = numbers.dropna(axis=1)
    nodes = np.unique([0, *numbers.idxmin(), *numbers.idxmax()])
    first, second = (np.tile(end.ravel(), 2) for end in np.meshgrid(nodes, nodes))
    space = pairs.located.pairs.space
    span = (0, space.bound) if isinstance(space, Given) else Tree(space).span
    block = PairSet.unlinked(space).block_of(first, second, *np.zeros((2, 1, len(first)), bool))
    ends = np.clip(span, *pairs.about.window.cuts)
    return replace(block, distance=np.repeat(ends, len(first) // 2))
