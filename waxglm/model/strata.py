"""Thinning the implicit pairs for a fit: which trees to grow, and how much of each to visit."""

from dataclasses import replace

import numpy as np

from waxglm.fit.likelihood import leverage
from waxglm.observed.data import PairData
from waxglm.pairs import Block, Covariates, Joined, PairSums, Rows
from waxglm.pairs.expressions import Expression, evaluate, is_node_value, walk
from waxglm.pairs.thinning import Tree
from waxglm.predictor.predictor import Coefficients

_LEAST_PILOT, _MOST_PILOT = 2048, 1 << 16
# If same(a) holds for less than this share of the pairs, those get a tree of their own.
_RARE = 0.04


class Strata:
    """The implicit pairs, split into those within the groups of each rare same(a), and the rest.

    Each stratum has a tree, a mask that leaves out the earlier ones, and a pilot sample. With
    `effects`, the trees sort the nodes by their degrees too.
    """

    def __init__(self, data: PairData, effects: bool) -> None:
        assert data.tiles is not None
        self._data, self._tiles, mask, lengths = data, data.tiles, data.tiles.mask, data.lengths
        parts = _expressions(data.covariates.traced)
        rare = {id(part.args[0].args[0]): part for part in parts if _is_rare_match(part)}
        values = {id(part.args[0]): part.args[0] for part in parts if is_node_value(part)}
        attributes = [_coordinate(each) for key, each in values.items() if key not in rare]
        if effects:
            attributes.append(_coordinate(np.log1p(data.edges.sum(1.0, by=data.source.vertices))))
        unit = float(np.median(lengths[:: len(lengths) // 1000 + 1]))
        self._strata: list[tuple[Tree, Expression | None, Rows]] = []
        for match in [*rare.values(), None]:
            groups = None if match is None else match.args[0].args[0]
            tree, own = Tree(data.implicit, attributes, unit, groups), _both(mask, match)
            block = tree.pilot(int(np.clip(2 * len(lengths), _LEAST_PILOT, _MOST_PILOT)))
            block = block if own is None else block[evaluate(own, block, {})]
            self._strata.append((tree, mask, data.checked(data.rows(block))))
            mask = mask if match is None else _both(mask, ~match)

    @property
    def pilot(self) -> PairSums:
        """The pilot samples."""
        return Joined([pilot for *_, pilot in self._strata])

    def thinned(
        self, at: Coefficients, work: float, excess: float = 0.0, growth: float = 1.0
    ) -> tuple[PairSums, float]:
        """Return thinned tiles and their work, enough to remove the `excess` error of `work`.

        A pair's importance is how far it moves the estimate `at`, which is 1 for a typical edge:
        its score times the length of its scaled columns.
        """
        data = self._data
        family = self._data.family
        weights = leverage(at.predictor, at.vector, self._data.edges)

        def importance(pairs: Rows) -> np.ndarray:
            eta, x = at.linearize(pairs)
            score = family.derivatives(pairs, np.minimum(eta, np.log(family.unit) - 0.1)).score
            return -score * np.sqrt(x.squared() @ weights)

        importances = [importance(pilot) for *_, pilot in self._strata]
        counts = np.concatenate([pilot.block.weight for *_, pilot in self._strata])
        effort, work = _effort(counts, np.concatenate(importances), work, excess, growth)
        levels, sizes = activity(data, at, weights)
        factors = np.exp(np.minimum(levels, 100)) * np.sqrt(sizes / np.median(sizes)).clip(1)
        tiles = []
        for (tree, mask, pilot), each in zip(self._strata, importances, strict=True):
            plan = tree.thinned(pilot.block, each, factors, effort, work, data.budget.seed)
            tiles.append(replace(self._tiles, plan=plan, mask=mask))
        return Joined(tiles), work


def activity(
    data: PairData, at: Coefficients, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's part in its pairs' predictors, and in their columns' weighted squares.

    Both come from the point's pair with itself, at the length of a typical edge.
    """
    n = len(data.source.node_of)
    points = np.arange(n if data.covariates.variables.columns else 1)
    typical = np.full(len(points), np.median(data.lengths[:1000]))
    alone = data.rows(Block.unlinked(typical, points, points))
    with np.errstate(invalid="ignore"):
        eta, x = at.typical.linearize(alone)
        levels = np.nan_to_num(eta / 2, posinf=0, neginf=0)
        sizes = x.squared() @ (np.ones(x.size) if weights is None else weights)
    levels = np.clip(levels - np.median(levels[:: len(levels) // 1000 + 1]), -4, 20)
    levels = levels + (at.effects.at_points(at[at.effects]) if at.effects else 0)
    return np.broadcast_to(levels, n), np.nan_to_num(sizes, nan=1, posinf=1) + 1e-9


def _expressions(traced: Covariates | None) -> list[Expression]:
    if traced is None:
        return []
    parts = [part for _, term in traced.x.parts() for part in term[:2]]
    return [each for part in (*parts, traced.offset) for each in walk(part)]


def _both(one: Expression | None, other: Expression | None) -> Expression | None:
    return other if one is None else one if other is None else one & other  # type: ignore[return-value]


def _is_rare_match(expression: Expression) -> bool:
    if expression.function is not np.equal or not all(map(is_node_value, expression.args)):
        return False
    source, target = (arg.args[0] for arg in expression.args)
    counts = np.unique(source[:: len(source) // 10_000 + 1], return_counts=True)[1]
    return source is target and (counts @ counts) / counts.sum() ** 2 < _RARE


def _coordinate(values: np.ndarray) -> np.ndarray:
    """Scale an attribute to order the nodes by, in units of an edge's length.

    One with few values is stretched, so that the tree tells those apart first.
    """
    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    scale = 5 if len(np.unique(values[:: len(values) // 1000 + 1])) <= 1 / _RARE else 0.5
    return scale * np.clip((values - values.mean()) / max(values.std(), 1e-300), -4, 4)


def _effort(
    weight: np.ndarray, importance: np.ndarray, work: float, excess: float, growth: float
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
