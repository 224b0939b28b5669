"""Sums over a network's unlinked pairs, in tiles that are never stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from waxglm.arrays import aligned
from waxglm.geometry.metrics import Given
from waxglm.pairs.blocks import BLOCK_PAIRS, Block, PairSet
from waxglm.pairs.columns import Columns, Covariates
from waxglm.pairs.expressions import Expression, NotTraceable, evaluate
from waxglm.pairs.operations import PADDING, SIDE, STRIP
from waxglm.pairs.recorder import Output, Recorder
from waxglm.pairs.rows import Rows
from waxglm.pairs.sums import REPLICATES, WHOLE, Integrand, PairSums
from waxglm.parallel import added, in_threads, spread

_MOST_TASKS = 64


@dataclass(frozen=True, eq=False)
class Plan:
    """Which of the pairs of `pairs` to visit.

    Attributes
    ----------
    order : ndarray or None
        The nodes in the order that the other attributes count in; None for their own.
    listed : (starts, partners)
        Each node's sorted partners in the pairs to skip, as a compressed sparse row matrix.
    patches : ndarray
        A row (start, stop, start, stop, groups, tiles, replicate) for each two ranges of nodes.
        Both are dealt into `groups`, and a tile is all the pairs between a group of one and the
        same group of the other. The first `tiles` are visited. With a single group, a pair counts
        only if its second node comes after its first.
    weights : ndarray
        For each patch, how many pairs a visited one stands for.
    seed : int
        Chooses how the nodes are dealt.
    """

    pairs: PairSet
    order: np.ndarray | None
    listed: tuple[np.ndarray, np.ndarray]
    patches: np.ndarray
    weights: np.ndarray
    seed: int = 0

    @classmethod
    def everything(cls, pairs: PairSet) -> "Plan":
        """Return the plan that visits each pair that is not among the `dyads`, once."""
        rows = [
            (start, min(start + step, a_stop), max(start, b), b_stop, 1, 1, WHOLE)
            for a, a_stop, b, b_stop in pairs.rectangles.tolist()
            for step in [min(max((a_stop - a) // 32, 16), 128)]
            for start in range(a, a_stop, step)
        ]
        listed = np.searchsorted(pairs.dyads.low, np.arange(pairs.n_nodes + 1)), pairs.dyads.high
        return cls(pairs, None, listed, np.array(rows, np.int64), np.ones(len(rows)))

    @cached_property
    def work(self) -> np.ndarray:
        """About how many pairs come before each patch, and in all."""
        a, a_stop, b, b_stop, groups, tiles, _ = self.patches.T
        overlap = (a_stop - a) * ((a == b) & (groups == 1))
        each = (a_stop - a) * (b_stop - b - overlap / 2) / groups * tiles / groups
        return np.append(0, np.cumsum(each))

    def split(self, count: float) -> list[slice]:
        """Cut the patches into about `count` runs of equal work."""
        cuts = np.searchsorted(self.work, np.linspace(0, self.work[-1], max(int(count), 1) + 1))
        return [slice(*ends) for ends in pairwise(np.unique([*cuts[:-1], len(self.patches)]))]

    def half_differences(self) -> "Plan":
        """Return the plan whose sums are the differences between those of the two halves."""
        replicate = self.patches[:, 6]
        halves = replicate < WHOLE
        signs = np.where(replicate[halves] < REPLICATES, 1, -1)
        return replace(self, patches=self.patches[halves], weights=self.weights[halves] * signs)

    def finer(self) -> "Plan":
        """Return a plan that visits up to eight times as many pairs of each patch."""
        patches, before = self.patches.copy(), self.patches[:, 5] / self.patches[:, 4] ** 2
        # Within one range, groups meet each pair in both orders, but a single group would not.
        fewest = 1 + (patches[:, 0] == patches[:, 2])
        patches[:, 4] = groups = np.clip(np.ceil(1 / (8 * before)), fewest, patches[:, 4])
        patches[:, 5] = tiles = np.minimum(np.ceil(8 * before * groups**2), groups)
        return replace(self, patches=patches, weights=self.weights * before * groups**2 / tiles)


class NoCovariates:
    """The covariates of sums that need none."""

    traced = Covariates(Columns([]))

    def __call__(self, block: Block) -> Covariates:
        """Return no columns for the pairs of `block`."""
        return self.traced.spelled_out(len(block))


@dataclass(frozen=True, eq=False)
class Tiles(PairSums):
    """The pairs of a `plan` at which `mask`, if any, is true. All are unlinked.

    `covariates` has their expressions as its attribute ``traced``. Where that is None, or the
    kernel lacks one of its functions, the pairs are listed and summed as rows.
    """

    plan: Plan
    covariates: Any
    mask: Expression | None = None

    @property
    def cost(self) -> float:  # noqa: D102
        return self.plan.work[-1] * self.plan.pairs.multiplicity

    def total(self, integrand: Integrand) -> tuple:  # noqa: D102
        if not len(self.plan.patches):
            return ()
        if self.covariates.traced is not None:
            recorder = Recorder(self.plan.pairs, self.covariates.traced, self.mask)
            try:
                results = integrand(recorder)
            except NotTraceable:
                pass
            else:
                return _resolved(results, _run(self.plan, recorder))
        tasks = self.plan.split(min(self.cost / BLOCK_PAIRS, _MOST_TASKS))
        return added(spread(partial(self._total_of_rows, integrand), tasks, "pairs"))

    def chunks(self, part: slice = slice(None)) -> Iterator[Rows]:  # noqa: D102
        pairs = self.plan.pairs
        plan = replace(self.plan, patches=self.plan.patches[part], weights=self.plan.weights[part])
        everything = Recorder(replace(pairs, directed=False), NoCovariates.traced, None)
        everything.sample(np.inf, 0)
        arguments = _arguments(plan, everything)
        for some in plan.split(plan.work[-1] / BLOCK_PAIRS):
            room = 1.1 * (plan.work[some.stop] - plan.work[some.start])
            *_, kept = _task(arguments, room, (plan.patches[some], plan.weights[some]))
            block = _block(plan, kept.repeat(pairs.multiplicity, axis=0), both=pairs.directed)
            block = block if self.mask is None else block[evaluate(self.mask, block, {})]
            yield from Rows(block, self.covariates(block)).chunks()

    def with_covariates(self, covariates: Callable) -> "Tiles":  # noqa: D102
        return replace(self, covariates=covariates)

    def half_differences(self) -> "Tiles":  # noqa: D102
        return replace(self, plan=self.plan.half_differences())

    def finer(self) -> "Tiles":  # noqa: D102
        return replace(self, plan=self.plan.finer())

    def _total_of_rows(self, integrand: Integrand, patches: slice) -> tuple:
        return added(chunk.total(integrand) for chunk in self.chunks(patches))


def _resolved(results: tuple, output: Output) -> tuple:
    return tuple(_resolved(r, output) if isinstance(r, tuple) else r(output) for r in results)


def _run(plan: Plan, recorder: Recorder) -> Output:
    """Run a recorded program over the plan, in tasks that do not depend on the workers."""
    n, work, arguments = plan.pairs.n_nodes, plan.work[-1], _arguments(plan, recorder)
    outputs = sum(map(len, recorder.first_values)) + n * recorder.node_outputs
    worthwhile = min(np.sqrt(work / 500_000), work / (50 * outputs + 1))
    count = 2 * np.clip(round(worthwhile), 1, _MOST_TASKS // 2)
    tasks = [(plan.patches[part], plan.weights[part]) for part in plan.split(count)]
    task = partial(_task, arguments, min(recorder.expected * 4 / count, 2 * work))
    # Sending a matrix of distances to another process would take longer than reading it.
    results = (in_threads if isinstance(plan.pairs.space, Given) else spread)(task, tasks, "pairs")
    flats, at_nodes, kept = [arguments[3]], np.zeros((n, recorder.node_outputs)), []
    for flat, sums, rows in results:
        flats.append(flat)
        at_nodes += sums
        if len(rows):
            kept.append(replace(_block(plan, rows), replicate=None))
    if plan.order is not None and recorder.node_outputs:
        at_nodes[plan.order] = at_nodes.copy()
    return Output(flats, at_nodes, kept)


def _arguments(plan: Plan, recorder: Recorder) -> tuple:
    *code, registers = recorder.program.finish()
    space = plan.pairs.space
    given = space.values.ravel() if isinstance(space, Given) else np.zeros(0)
    table = np.array([*recorder.program.node_columns.values()], float).reshape(-1, len(space)).T
    table = table.copy() if plan.order is None else table.take(plan.order, axis=0)
    program = (*code, table, given)
    first = np.concatenate(recorder.first_values)
    return plan.listed, program, registers, first, recorder.node_outputs, plan.seed


def _task(arguments: tuple, room: float, patches: tuple) -> tuple[np.ndarray, ...]:
    """Return the flat output, the sums at the nodes and the kept pairs of some patches."""
    from waxglm.pairs.kernel import run

    listed, program, first_registers, first, node_outputs, seed = arguments
    n, columns = program[3].shape
    registers = aligned(len(first_registers), STRIP + PADDING + 8)
    registers[:] = first_registers[:, None]
    sides, sums = (aligned(2, k, SIDE + PADDING + 8) for k in (columns, node_outputs))
    nodes, bounds = np.zeros((2, 2, SIDE + 1), np.int64)
    work = registers, sides, sums, nodes, np.zeros((STRIP, 4), np.int64), bounds
    flat, at_nodes, kept = first.copy(), np.zeros((n, node_outputs)), np.empty((int(room), 4))
    state = np.array([0, seed])
    run(*patches, listed, program, work, (flat, kept, state), at_nodes)
    if state[0] > len(kept):
        return _task(arguments, state[0], patches)
    return flat, at_nodes, kept[: state[0]]


def _block(plan: Plan, kept: np.ndarray, both: bool = False) -> Block:
    """Turn the kernel's rows into a block; with `both`, every second row is reversed."""
    ends = kept[:, :2].astype(np.int64)
    if both:
        ends[1::2] = ends[1::2, ::-1]
    source, target = ends.T.copy() if plan.order is None else plan.order.take(ends.T)
    distance, unlinked = plan.pairs.space.distances(source, target), np.zeros(len(kept), bool)
    return Block(distance, unlinked, kept[:, 2].copy(), source, target, kept[:, 3].astype(np.int64))
