"""Choosing the routes over a large network's pairs: a pilot, thinned tiles, and all tiles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from waxglm.errors import DataError, check_count, check_flag
from waxglm.geometry.metrics import Given
from waxglm.observed.base import ObservedPairs, Progress, Route
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet, unit_weights
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import Expression, evaluate, is_node_value, walk
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Joined, Pairs, PairSums
from waxglm.pairs.thinning import Tree
from waxglm.pairs.tiles import Plan, Tiles
from waxglm.seeds import Seed, generator

MAX_EXACT_PAIRS = 500_000_000
MAX_SAMPLE = 40_000_000

# Pairs for each link on the first thinned route, without node effects and with them.
_FIRST_WORK = {False: 6.0, True: 60.0}
_ROUGH_WORK = {False: 24.0, True: 100.0}
# For a curve in distance, a pass that bins this many pairs is a quicker start than a tree.
_MOST_BINNED, _BINS = 30_000_000, 2048
_MOST_PILOT_PAIRS = 1 << 16
# If same(a) holds for less than this share of the pairs, those get a tree of their own.
_RARE = 0.04


@dataclass(frozen=True)
class Budget:
    """How many pairs a fit may visit.

    Attributes
    ----------
    most_exact : float
        Up to this many, it visits them all.
    most_listed : float
        Below this many, it lists them, which is quicker than loading compiled code.
    most_thinned : float
        If thinning would keep more than this share of them, it visits them all.
    sample : int or None
        The size of a random sample to fit instead, drawn with `seed`.
    """

    most_exact: float = MAX_EXACT_PAIRS
    most_listed: float = COMPILE_FROM_PAIRS
    most_thinned: float = 0.5
    sample: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, exact: bool = False, sample: int | None = None, seed: Seed = 0) -> "Budget":
        """Check an estimator's arguments."""
        if check_flag("exact", exact) and sample is not None:
            raise DataError("Pass either exact=True or sample=, but not both.")
        if sample is None:
            return cls(np.inf) if exact else cls()
        sample = check_count("sample", sample, 1000, MAX_SAMPLE)
        return cls(sample=sample, seed=int(generator(seed).integers(2**62)))

    def lists_all(self, pairs: PairSet) -> bool:
        """Whether to hold all of `pairs` as rows."""
        return pairs.n_pairs < self.most_listed and not self.samples(pairs)

    def visits_all(self, pairs: PairSet) -> bool:
        """Whether to visit all of `pairs`. A matrix of distances has no cells to thin."""
        return pairs.n_pairs <= self.most_exact or isinstance(pairs.space, Given)

    def samples(self, pairs: PairSet) -> bool:
        """Whether to fit a sample of `pairs`."""
        return self.sample is not None and self.sample < pairs.n_pairs


@dataclass(frozen=True, eq=False)
class _Stratum:
    """The pairs that a `tree` covers and a `mask` leaves, with a `pilot` sample of them."""

    tree: Tree
    mask: Expression | None
    pilot: Chunk


@dataclass(frozen=True, eq=False)
class Router:
    """The routes over the pairs where `mask` is true, of which the `listed` ones are rows."""

    observed: ObservedPairs
    pairs: PairSet
    listed: Rows
    predictors: Any
    mask: Expression | None
    budget: Budget

    def routes(self, progress: Progress) -> Iterator[Route]:
        """Yield ever better routes."""
        pairs, budget, links = self.pairs, self.budget, len(self.observed.links)
        if pairs.n_pairs < min(budget.most_exact, _MOST_BINNED) and self._is_curve(progress):
            yield self._route("histogram", [self._histogram()], is_final=False)
            yield self._route("exact", [self._everything])
            return
        self._check_closest()
        strata = list(self._strata(progress.by_node))
        pilots = [Rows(self.observed.checked(stratum.pilot)) for stratum in strata]
        yield self._route("sample", pilots, is_final=False, is_pilot=True)
        first = links * _FIRST_WORK[progress.by_node]
        if budget.samples(pairs):
            yield from self._sampled(strata, progress, max(16 * first, 30 * (budget.sample or 0)))
            return
        if budget.visits_all(pairs):
            work = min(pairs.n_pairs / 32, 50 * first)
            for each in (each for each in (work / 30, work) if each >= first):
                yield self._route("tree", self._thinned(strata, progress, each)[0], is_final=False)
        else:
            tiles, work = self._thinned(strata, progress, first)
            yield self._route("tree", tiles, is_final=False, is_gauged=not progress.by_node)
            tiles, work = self._thinned(strata, progress, work, progress.excess_error(), 5.0)
            rough = None
            while sum(part.cost for part in tiles) < pairs.n_pairs * budget.most_thinned:
                if work > 2 * (enough := _ROUGH_WORK[progress.by_node] * links):
                    fewer = self._thinned(strata, progress, enough)[0]
                    rough = Joined([self.listed, *fewer])
                yield self._route("tree", tiles, rough=rough)
                if (excess := progress.excess_error()) <= 1:
                    return
                tiles, work = self._thinned(strata, progress, work, excess, 1.5)
        yield self._route("exact", [self._everything])

    def _is_curve(self, progress: Progress) -> bool:
        formula = self.observed.formula
        return formula.is_curve_of("distance") and not progress.by_node and not self.budget.sample

    def _histogram(self) -> Rows:
        """Return a row at the mean of each narrow bin of distance, weighted by its pairs."""
        scale, count = _BINS / max(self.pairs.space.bound, 1e-300), _BINS + 1

        def sums(pairs: Pairs) -> tuple:
            return (
                pairs.sum(
                    1.0,
                    Columns.of([1.0, pairs.distance]),
                    (np.floor(scale * pairs.distance), count),
                ),
            )

        (totals,) = self._everything.total(sums) or (np.zeros((0, 2)),)
        weight, total = totals[totals[:, 0] > 0].T
        distance = np.clip(total / weight, *self.observed.meta.window.cuts)
        return Rows.of(Block(distance, weight < 0, weight), self.predictors, self.pairs.n_nodes)

    def _check_closest(self) -> None:
        """Try the formula on the closest pair, if it is undefined at 0 and pairs go unvisited."""
        pairs, observed = self.pairs, self.observed
        at_zero = replace(observed.links[:1], distance=np.zeros(1))
        if self.budget.visits_all(pairs) or not len(observed.meta.window.apply(at_zero)):
            return
        if self.predictors.traced is None or observed.design.first_not_finite(
            self.predictors(at_zero)
        ):
            closest = Tree(pairs.space).extreme_pair(-1)
            observed.checked(
                observed.chunk(pairs.unlinked_block(*closest[:, ~pairs.is_listed(*closest)]))
            )

    def _route(self, name: str, unlinked: list, **options: Any) -> Route:
        return Route(name, Joined([self.listed, *unlinked]), self.observed, **options)

    def _sampled(self, strata: list[_Stratum], progress: Progress, work: float) -> Iterator[Route]:
        """Yield a sample in which each unlinked pair is drawn by its importance."""
        size, pairs = self.budget.sample or 0, self.pairs
        source: PairSums = self._everything
        if not self.budget.visits_all(pairs) and work < pairs.n_pairs / 2:
            source = Joined(self._thinned(strata, progress, work)[0])
        weight, importance = (
            np.concatenate(each)
            for each in zip(
                *((s.pilot.block.weight, progress.importance(s.pilot)) for s in strata), strict=True
            )
        )
        even = 0.1 * size / max(weight.sum(), 1)
        effort = _effort(weight, importance, 0.9 * size)[0]
        (blocks,) = source.total(
            lambda each: (
                each.sample(effort * progress.importance(each) + even, size, self.budget.seed),
            )
        )
        block = Block.joined(blocks)
        block = block[block.by_dyad(pairs.n_nodes)] if pairs.directed else block
        sample = Rows.of(block, self.predictors, pairs.n_nodes, sampled=True)
        yield self._route("sample", [sample], n_sampled=len(block))

    def _thinned(
        self,
        strata: list[_Stratum],
        progress: Progress,
        work: float,
        excess: float = 0.0,
        growth: float = 1.0,
    ) -> tuple[list[Tiles], float]:
        """Return tiles and their work, which has at least that `growth` and removes an `excess` of error."""
        everyone = np.arange(self.pairs.n_nodes)
        activity = progress.activity(self._alone(everyone))
        importances = [progress.importance(stratum.pilot) for stratum in strata]
        weight = np.concatenate([stratum.pilot.block.weight for stratum in strata])
        effort, work = _effort(weight, np.concatenate(importances), work, excess, growth)
        plans = [
            s.tree.thinned(self.pairs, s.pilot.block, importance, activity, effort, work)
            for s, importance in zip(strata, importances, strict=True)
        ]
        return [
            Tiles(plan, self.predictors, s.mask) for plan, s in zip(plans, strata, strict=True)
        ], work

    def _alone(self, nodes: np.ndarray) -> Chunk:
        """Return each node paired with itself, at the distance of a link."""
        nodes = nodes if self.predictors.nodes else nodes[:1]
        distance = np.broadcast_to(self.listed.whole.distance[0], len(nodes))
        block = Block(distance, np.zeros(len(nodes), bool), unit_weights(len(nodes)), nodes, nodes)
        return Chunk(block, self.predictors(block), self.pairs.n_nodes)

    def _strata(self, by_node: bool) -> Iterator[_Stratum]:
        """Yield the pairs within the groups of each rare same(a), and then the others."""
        pairs, mask, n, lengths = self.pairs, self.mask, self.pairs.n_nodes, self.observed.lengths()
        rare = {id(e.args[0].args[0]): e for e in self._expressions if _is_rare_match(e)}
        values = {id(e.args[0]): e.args[0] for e in self._expressions if is_node_value(e)}
        attributes = [each for key, each in values.items() if key not in rare]
        if by_node:
            attributes.append(
                np.log1p(np.bincount(np.append(pairs.source, pairs.target), minlength=n))
            )
        attributes = [_coordinate(each) for each in attributes]
        unit = float(np.median(lengths[:: len(lengths) // 1000 + 1]))
        count = int(np.clip(2 * len(lengths), 2048, _MOST_PILOT_PAIRS))
        for match in [*rare.values(), None]:
            tree = Tree(
                pairs.space, attributes, unit, None if match is None else match.args[0].args[0]
            )
            block, own = tree.pilot(pairs, count), _both(mask, match)
            block = block if own is None else block[evaluate(own, block, {})]
            yield _Stratum(tree, mask, Chunk(block, self.predictors(block), n))
            mask = mask if match is None else _both(mask, ~match)

    @property
    def _everything(self) -> Tiles:
        return Tiles(Plan.everything(self.pairs), self.predictors, self.mask)

    @cached_property
    def _expressions(self) -> list[Expression]:
        if (traced := self.predictors.traced) is None:
            return []
        parts = [part for _, term in traced.x.parts() for part in term[:2]]
        return [each for part in (*parts, traced.offset) for each in walk(part)]


def _both(*masks: Expression | None) -> Expression | None:
    known = [mask for mask in masks if mask is not None]
    return reduce(np.bitwise_and, known) if known else None


def _is_rare_match(expression: Expression) -> bool:
    if expression.function is not np.equal or not all(map(is_node_value, expression.args)):
        return False
    source, target = (arg.args[0] for arg in expression.args)
    counts = np.unique(source[:: len(source) // 10_000 + 1], return_counts=True)[1]
    return source is target and (counts @ counts) / counts.sum() ** 2 < _RARE


def _coordinate(values: Any) -> np.ndarray:
    """Scale an attribute to order the nodes by, in units of a link's length.

    One with few values is stretched, so that the tree tells those apart first.
    """
    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    few = len(np.unique(values[:: len(values) // 1000 + 1])) <= 1 / _RARE
    return np.clip((values - values.mean()) / max(values.std(), 1e-300), -4, 4) * (
        5 if few else 0.5
    )


def _effort(
    weight: np.ndarray,
    importance: np.ndarray,
    work: float,
    excess: float = 0.0,
    growth: float = 1.0,
) -> tuple[float, float]:
    """Return the effort and the work that remove the `excess` of error which `work` has left.

    A pair is visited with the probability ``effort * importance``. The error falls about as
    work**-0.8; but where decay is steep, a little more work takes in all the pairs that matter.
    """
    place = np.clip(20 - 2 * np.log2(np.maximum(importance, 1e-30)), 0, 139).astype(int)
    counts, sizes = np.bincount(place, weight, 140), 2 ** ((19.5 - np.arange(140)) / 2)
    efforts = 2.0 ** np.arange(-8, 24, 0.125)
    shares = np.minimum(np.outer(efforts, sizes), 1)
    works, variances = shares @ counts, (1 / shares - 1) @ (counts * sizes**2)
    now, fall = min(np.searchsorted(works, work), len(efforts) - 1), min(1.3 * excess, 60)
    enough = (works >= fall**1.25 * work) | (variances * fall**1.5 <= variances[now])
    enough &= efforts >= growth * efforts[now]
    chosen = enough.argmax() if enough.any() else -1
    return float(efforts[chosen]), max(float(works[chosen]), work * min(growth, 1.5))
