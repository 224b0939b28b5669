"""Choosing the routes over a large network's pairs, from a first look to the last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from waxglm.errors import DataError, check_count, check_flag
from waxglm.geometry.metrics import Given
from waxglm.observed.base import ObservedPairs, Progress, Route
from waxglm.observed.strata import Strata
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.pairs.extent import distance_histogram, spread_pairs
from waxglm.pairs.rows import Rows, thinned
from waxglm.pairs.sums import Joined, PairSums
from waxglm.pairs.thinning import Tree
from waxglm.pairs.tiles import Tiles
from waxglm.seeds import Seed, generator

MAX_EXACT_PAIRS = 500_000_000
MAX_SAMPLE = 40_000_000
_MOST_SAMPLES, _PILOT = 10, 15_000

# Pairs for each link, without node effects and with them: on the first thinned route, and for
# second derivatives on the later ones.
_FIRST_WORK, _ROUGH_WORK = (6.0, 60.0), (24.0, 100.0)
_MOST_DEGREE = 8
# However few the links, standard errors need this many pairs.
_LEAST_ROUGH = 300_000
# For a curve in distance, a pass that bins this many pairs is a quicker start than a tree.
_MOST_BINNED, _BINS = 30_000_000, 2048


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
        """Whether to visit all of `pairs`. A tree can thin neither a matrix nor two modes."""
        return pairs.n_pairs <= self.most_exact or isinstance(pairs.space, Given) or pairs.first > 0

    def samples(self, pairs: PairSet) -> bool:
        """Whether to fit a sample of `pairs`."""
        return self.sample is not None and self.sample < pairs.n_pairs


@dataclass(frozen=True, eq=False)
class Router:
    """The routes over the pairs of `observed`: the `listed` rows, and the others in `tiles`."""

    observed: ObservedPairs
    listed: Rows
    tiles: Tiles
    budget: Budget
    blind: PairSums | None

    def routes(self, progress: Progress) -> Iterator[Route]:
        """Yield ever better routes."""
        pairs, budget = self.tiles.plan.pairs, self.budget
        curve = self.observed.formula.is_curve_of("distance") and not progress.by_node
        if pairs.first or (self.blind is not None and budget.visits_all(pairs)):
            some = self.observed.meta.window.apply(spread_pairs(pairs, _PILOT))
            some = replace(some, weight=some.weight * (pairs.n_pairs - self.listed.cost) / _PILOT)
            pilot = [Rows(thinned(self.listed.whole, _PILOT)), Rows(self.observed.chunk(some))]
            yield Route("sample", Joined(pilot), self.observed, is_final=False, is_pilot=True)
            yield self._route("exact", self.tiles, blind=self.blind)
            return
        if curve and pairs.n_pairs < min(budget.most_exact, _MOST_BINNED) and not budget.sample:
            yield self._route("histogram", self._histogram(), is_final=False)
            yield self._route("exact", self.tiles)
            return
        strata = Strata(self.observed, self.tiles, progress)
        yield self._route("sample", strata.pilot, is_final=False, is_pilot=True)
        first = self._links(progress) * _FIRST_WORK[progress.by_node]
        if budget.visits_all(pairs):
            work = min(pairs.n_pairs / 32, 50 * first)
            for each in (each for each in (work / 30, work) if each >= first):
                yield self._route("tree", strata.thinned(each)[0], is_final=False)
        else:
            self._check_closest()
            tiles, work = strata.thinned(first)
            yield self._route("tree", tiles, is_final=False, is_gauged=not progress.by_node)
            if not budget.samples(pairs) and (yield from self._refined(strata, progress, work)):
                return
        if budget.samples(pairs):
            yield from self._samples(strata, progress)
        else:
            yield self._route("exact", self.tiles)

    def _refined(self, strata: Strata, progress: Progress, work: float) -> Any:
        """Yield finer thinnings; return whether one was good enough before they grew too large."""
        tiles, work = strata.thinned(work, progress.excess_error(), 5.0)
        enough = max(self._links(progress) * _ROUGH_WORK[progress.by_node], _LEAST_ROUGH)
        while tiles.cost < self.tiles.cost * self.budget.most_thinned:
            rough = Joined([self.listed, strata.thinned(enough)[0]]) if work > 2 * enough else None
            yield self._route("tree", tiles, rough=rough)
            if (excess := progress.excess_error()) <= 1:
                return True
            tiles, work = strata.thinned(work, excess, 1.5)
        return False

    def _links(self, progress: Progress) -> float:
        """The links to plan for. An effect needs no more pairs because its node has many links."""
        most = _MOST_DEGREE * self.tiles.plan.pairs.n_nodes if progress.by_node else np.inf
        return min(self.observed.n_links, most)

    def _histogram(self) -> Rows:
        """Return a row at the mean of each narrow bin of distance, weighted by its pairs."""
        weight, total = distance_histogram(self.tiles, self.tiles.plan.pairs.space.bound, _BINS)
        distance = np.clip(total / weight, *self.observed.meta.window.cuts)
        return Rows(self.observed.chunk(Block(distance, weight < 0, weight)))

    def _samples(self, strata: Strata, progress: Progress) -> Iterator[Route]:
        """Yield a sample in which each unlinked pair is drawn by its importance.

        While its fit gives p > 1 to a pair that was left out, another takes in all such pairs.
        """
        pairs, size = self.tiles.plan.pairs, self.budget.sample or 0
        work, source = max(100 * self.observed.n_links, 30 * size), self.tiles
        if not self.budget.visits_all(pairs) and work < pairs.n_pairs / 2:
            source = strata.thinned(work)[0]
        caps: list[Callable] = []
        for _ in range(_MOST_SAMPLES):
            block = strata.sample(source, size, self.budget.seed, caps)
            block = block[block.by_dyad(pairs.n_nodes)] if pairs.directed else block
            rows = Rows.of(block, self.tiles.predictors, pairs.n_nodes, sampled=True)
            yield self._route("sample", rows, n_sampled=len(block))
            if (cap := progress.cap()) is None:
                return
            caps.append(cap)
            if max(source.total(lambda each: (each.maxima(caps[-1](each)),))[0]) < 0:
                return
        yield self._route("exact", self.tiles)

    def _check_closest(self) -> None:
        """Try the formula on the closest pair, which may go unvisited, if it is undefined at 0."""
        pairs, observed, predictors = self.tiles.plan.pairs, self.observed, self.tiles.predictors
        at_zero = observed.meta.window.apply(replace(observed.links[:1], distance=np.zeros(1)))
        if predictors.traced is None or observed.design.first_not_finite(predictors(at_zero)):
            ends = Tree(pairs.space).extreme_pair(-1)
            closest = pairs.unlinked_block(*ends[:, ~pairs.is_listed(*ends)])
            observed.checked(observed.chunk(observed.meta.window.apply(closest)))

    def _route(self, name: str, unlinked: PairSums, **options: Any) -> Route:
        return Route(name, Joined([self.listed, unlinked]), self.observed, **options)
