"""Thinning a network's unlinked pairs for a formula: which trees to grow, and how much to visit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from waxglm.observed.base import ObservedPairs, Progress
from waxglm.pairs.blocks import Block, unit_weights
from waxglm.pairs.expressions import Expression, evaluate, is_node_value, walk
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Joined, Pairs, PairSums
from waxglm.pairs.thinning import Tree
from waxglm.pairs.tiles import Tiles

_LEAST_PILOT, _MOST_PILOT = 2048, 1 << 16
# If same(a) holds for less than this share of the pairs, those get a tree of their own.
_RARE = 0.04


class Strata:
    """The pairs of `tiles`, split into those within the groups of each rare same(a), and the rest.

    Each stratum has a tree, a mask that leaves out the earlier ones, and a pilot sample.
    """

    def __init__(self, observed: ObservedPairs, tiles: Tiles, progress: Progress) -> None:
        self._observed, self._tiles, self._progress = observed, tiles, progress
        pairs, mask, lengths = tiles.plan.pairs, tiles.mask, observed.lengths()
        parts = _expressions(tiles.predictors.traced)
        rare = {id(part.args[0].args[0]): part for part in parts if _is_rare_match(part)}
        values = {id(part.args[0]): part.args[0] for part in parts if is_node_value(part)}
        attributes = [_coordinate(each) for key, each in values.items() if key not in rare]
        if progress.by_node:
            attributes.append(_coordinate(np.log1p(observed.link_chunk.node_sums(1.0))))
        unit = float(np.median(lengths[:: len(lengths) // 1000 + 1]))
        count = int(np.clip(2 * len(lengths), _LEAST_PILOT, _MOST_PILOT))
        self._strata: list[tuple[Tree, Expression | None, Chunk]] = []
        for match in [*rare.values(), None]:
            tree = Tree(
                pairs.space, attributes, unit, None if match is None else match.args[0].args[0]
            )
            block, own = tree.pilot(pairs, count), _both(mask, match)
            block = block if own is None else block[evaluate(own, block, {})]
            self._strata.append((tree, mask, observed.checked(observed.chunk(block))))
            mask = mask if match is None else _both(mask, ~match)
        self._weights = np.concatenate([pilot.block.weight for *_, pilot in self._strata])

    @property
    def pilot(self) -> PairSums:
        """The pilot samples."""
        return Joined([Rows(pilot) for *_, pilot in self._strata])

    def thinned(self, work: float, excess: float = 0.0, growth: float = 1.0) -> tuple[Any, float]:
        """Return thinned tiles and their work, enough to remove the `excess` error of `work`."""
        pairs, activity = self._tiles.plan.pairs, self._progress.activity(self._alone())
        importances = [self._progress.importance(pilot) for *_, pilot in self._strata]
        effort, work = _effort(self._weights, np.concatenate(importances), work, excess, growth)
        tiles = []
        for (tree, mask, pilot), importance in zip(self._strata, importances, strict=True):
            plan = tree.thinned(pairs, pilot.block, importance, activity, effort, work)
            tiles.append(replace(self._tiles, plan=plan, mask=mask))
        return Joined(tiles), work

    def sample(self, source: PairSums, size: int, seed: int, caps: list[Callable]) -> Block:
        """Draw about `size` pairs from `source`: a tenth evenly, and the rest by importance.

        Those that some predictor in `caps` takes near p = 1 are all drawn.
        """
        importance = np.concatenate(
            [self._progress.importance(pilot) for *_, pilot in self._strata]
        )
        effort, even = (
            _effort(self._weights, importance, 0.9 * size)[0],
            0.1 * size / max(self._weights.sum(), 1),
        )

        def integrand(pairs: Pairs) -> tuple:
            certain = sum(1.0 * (cap(pairs) > -0.2) for cap in caps)
            probability = effort * self._progress.importance(pairs) + even + certain
            return (pairs.sample(probability, size, seed),)

        return Block.joined([self._observed.links[:0], *source.total(integrand)[0]])

    def _alone(self) -> Chunk:
        """Return each node paired with itself, at a link's distance; one node, if all are alike."""
        nodes = np.arange(self._tiles.plan.pairs.n_nodes if self._tiles.predictors.nodes else 1)
        distance = np.broadcast_to(self._observed.lengths()[0], len(nodes))
        return self._observed.chunk(
            Block(distance, nodes < 0, unit_weights(len(nodes)), nodes, nodes)
        )


def _expressions(traced: Any) -> list[Expression]:
    if traced is None:
        return []
    parts = [part for _, term in traced.x.parts() for part in term[:2]]
    return [each for part in (*parts, traced.offset) for each in walk(part)]


def _both(one: Expression | None, other: Expression | None) -> Expression | None:
    return other if one is None else one if other is None else one & other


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
    scale = 5 if len(np.unique(values[:: len(values) // 1000 + 1])) <= 1 / _RARE else 0.5
    return scale * np.clip((values - values.mean()) / max(values.std(), 1e-300), -4, 4)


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
    now, fall = min(int(np.searchsorted(works, work)), len(efforts) - 1), min(1.3 * excess, 60)
    enough = (works >= fall**1.25 * work) | (variances * fall**1.5 <= variances[now])
    enough &= efforts >= growth * efforts[now]
    chosen = int(enough.argmax()) if enough.any() else -1
    return float(efforts[chosen]), max(float(works[chosen]), work * min(growth, 1.5))
