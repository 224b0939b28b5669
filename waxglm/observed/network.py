"""A network's pairs, with no table of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.errors import DataError
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import plain
from waxglm.formula.tracing import NodeColumns, trace
from waxglm.geometry.metrics import Given
from waxglm.network.located import MAX_PAIR_ROWS, Located
from waxglm.network.network import Network
from waxglm.network.simulate import by_rejection, simulate_on
from waxglm.observed.base import Fitted, ObservedPairs, Progress, Route
from waxglm.observed.frame import FramePairs
from waxglm.observed.metadata import MIRRORED, Metadata, Window
from waxglm.observed.pair_tables import is_mirrored
from waxglm.observed.responding import responding
from waxglm.observed.response import Response
from waxglm.observed.routes import Budget, Router
from waxglm.observed.strata import Strata
from waxglm.observed.training import training_pairs
from waxglm.observed.variables import NetworkPredictors, node_columns, pair_table
from waxglm.pairs.blocks import Block, PairSet, pair_keys
from waxglm.pairs.columns import Predictors
from waxglm.pairs.expressions import DISTANCE, Expression
from waxglm.pairs.extent import outer_span, spread_pairs, unlisted_span
from waxglm.pairs.rows import Rows
from waxglm.pairs.sampling import Ends, draw_links_under, toss
from waxglm.pairs.sums import Joined, PairSums
from waxglm.pairs.tiles import Plan, Tiles
from waxglm.pairs.values import PairValues

_CEILING_FROM_PAIRS = 200_000


def observe_network(
    network: Network,
    text: str,
    window: Window,
    budget: Budget | None = None,
    response: Response | None = None,
) -> "NetworkPairs":
    """Check the formula `text` against a network, and return the pairs that it will see."""
    located, response = network.located(), response or Response()
    formula = Formula.parse(text, located.variables)
    pairs, rows, left_out = responding(located, formula, response)
    mirrored = pairs.directed and is_mirrored(
        pairs.source, pairs.target, pairs.value, pairs.n_nodes
    )
    meta = Metadata(
        name=network.name,
        distance="distance",
        label=located.label,
        unit=network.unit,
        n_nodes=pairs.n_nodes,
        ids=located.ids,
        directed=pairs.directed,
        remarks=(MIRRORED,) if mirrored else (),
        axes=located.columns,
        n_pairs=pairs.n_pairs if rows is None else len(rows),
        n_links=len(pairs.source),
        window=window,
        left_out=located.left_out + left_out,
        first=pairs.first,
        response=response,
    )
    return NetworkPairs(meta, formula, network, budget or Budget(), pairs, rows)


@dataclass(frozen=True, eq=False)
class NetworkPairs(ObservedPairs):
    """The pairs of a network's located nodes; if only some of them take part, those `rows`."""

    meta: Metadata
    formula: Formula
    graph: Network
    budget: Budget
    _pair_set: PairSet
    rows: Block | None = None

    @property
    def network(self) -> Network:  # noqa: D102
        return self.graph

    @property
    def located(self) -> Located:
        """The located part of the network."""
        return self.graph.located(quiet=True)

    @cached_property
    def design(self) -> Design:  # noqa: D102
        if self._is_small:
            return self._learn_from(self._everything)
        design = self._learn_from(self._training)
        if design.row_by_row:
            return design
        if self.meta.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"A term of {self.formula.text!r} is computed from whole columns, which it can "
                f"have for at most {MAX_PAIR_ROWS:,} pairs; the network has "
                f"{self.meta.n_pairs:,}. Use center() or standardize(), or write the numbers in."
            )
        return self._learn_from(self._everything)

    @cached_property
    def links(self) -> Block:  # noqa: D102
        listed = self._listed if self.rows is None else self._everything
        return listed if listed.linked.all() else listed[listed.linked]

    @cached_property
    def span(self) -> tuple[float, float]:  # noqa: D102
        pairs, window = self._pair_set, self.meta.window
        if self._is_small:
            return float(self._everything.distance.min()), float(self._everything.distance.max())
        if not self.budget.visits_all(pairs):
            low, high = np.clip(outer_span(pairs.space), *window.cuts)
            return float(low), float(high)
        # The kernel's great circles may differ from numpy's in their last bits.
        low, high = unlisted_span(pairs, self._mask) * (1 + np.array([1e-14, -1e-14]))
        return float(self._listed.distance.min(initial=low)), float(
            self._listed.distance.max(initial=high)
        )

    def routes(self, progress: Progress) -> Iterator[Route]:  # noqa: D102
        if self._is_listed_whole:
            return (replace(route, observed=self) for route in self._as_frame.routes(progress))
        links = self.link_chunk
        listed = links if self.links is self._listed else self.checked(self.chunk(self._listed))
        return Router(self, Rows(listed), self._tiles, self.budget, self._blind).routes(progress)

    def glimpse(self, progress: Progress) -> Route | None:
        """Return a thinned route that will do for a picture, if a tree can make one."""
        pairs = self._pair_set
        work = max(8.0 * len(self.links), 500_000)
        if (
            self._is_listed_whole
            or pairs.first
            or isinstance(pairs.space, Given)
            or 4 * work > pairs.n_pairs
        ):
            return None
        listed = self.link_chunk if self.links is self._listed else self.chunk(self._listed)
        tiles = Strata(self, self._tiles, progress).thinned(work)[0]
        return Route("tree", Joined([Rows(listed), tiles]), self)

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        return pair_table(self._nodes, self._pair_data, self.formula, block)

    def predictors(self, block: Block) -> Predictors:  # noqa: D102
        if self.design.row_by_row:
            return self._predictors(block)
        whole, n = self._everything, self._pair_set.n_nodes
        keys = pd.Index(pair_keys(*whole.ends, n, True))
        rows = keys.get_indexer(pair_keys(*block.ends, n, True))
        return self._as_frame.predictors(replace(block, row=rows))

    def listed(self) -> tuple[Block, pd.Index]:  # noqa: D102
        if self.meta.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"The network has {self.meta.n_pairs:,} pairs, and at most {MAX_PAIR_ROWS:,} "
                "can be listed. Pass predict() the distances that you need, or ask for the "
                '"binned" or "node" residuals.'
            )
        block, index = self._whole_block(), pd.RangeIndex(self.meta.n_pairs)
        inside = slice(None) if self._mask is None else self.meta.window.contains(block.distance)
        return block[inside], index[inside]

    def overview(self, by_node: bool) -> Block:  # noqa: D102
        if self._is_listed_whole:
            return self._everything
        # Node effects can fit any values at a set of pairs that has no cycles.
        count = max(1 << 15, 4 * self._pair_set.n_nodes * by_node)
        some = self.meta.window.apply(spread_pairs(self._pair_set, count))
        links = self.links[:: 1 if by_node else len(self.links) // 100_000 + 1]
        return Block.joined([links, some, self._special])

    def find(self, block: Block) -> Block:  # noqa: D102
        return replace(block, distance=self._pair_set.space.distances(*block.ends))

    @cached_property
    def unseen(self) -> np.ndarray:  # noqa: D102
        pairs, n = self._pair_set, self._pair_set.n_nodes
        shift = n * pairs.directed
        if self.rows is None and (self._mask is None or not self.budget.visits_all(pairs)):
            ends = np.append(pairs.hidden[0], pairs.hidden[1] + shift)
            others = np.where(np.arange(n) < pairs.first, n - pairs.first, pairs.first)
            return np.bincount(ends, minlength=n + shift) == (others if pairs.first else n - 1)
        if self._is_listed_whole:
            return self._as_frame.unseen
        every = Joined([Rows(self.plain.chunk(self._listed)), self.plain._tiles])
        return every.total(lambda each: (each.node_sums(1.0, shift=shift),))[0] == 0

    def diameter(self) -> float:  # noqa: D102
        return self.span[1] if self.meta.first and self._mask is None else self.graph.diameter

    def pair_hash(self, codes: np.ndarray, whole: bool) -> np.ndarray | None:  # noqa: D102
        if self.rows is not None:
            return self._as_frame.pair_hash(codes, whole)
        if self._mask is not None and not whole:
            return None
        pairs, (sources, targets) = self._pair_set, np.split(codes, [self.meta.first])
        across = sources.sum(keepdims=True) * targets.sum(keepdims=True)
        every = across if pairs.first else all_pairs_hash(codes, pairs.directed)
        return every - codes[pairs.hidden].prod(axis=0).sum()

    def with_formula(self, formula: Formula) -> "NetworkPairs | None":  # noqa: D102
        if not set(formula.variables) <= set(self.located.variables):
            return None
        if set(formula.variables) & set(self.located.pair_data) <= set(self._pair_data):
            return replace(self, formula=formula)
        pairs = responding(self.located, formula, self.meta.response)[0]
        return replace(self, formula=formula, _pair_set=pairs)

    def unsampled(self) -> "NetworkPairs":  # noqa: D102
        return self.under(replace(self.budget, sample=None)) if self.budget.sample else self

    def under(self, budget: Budget) -> "NetworkPairs":
        """Return the same pairs and design, to be read under another `budget`."""
        other = replace(self, budget=budget)
        vars(other)["design"] = self.plain.design
        return other

    def following(self, route: Route) -> Route:
        """Return the pairs of another fit's `route`, with these predictors."""
        sums = route.sums.with_predictors(self.plain._predictors)
        return replace(route, sums=sums, observed=self.plain, rough=None, blind=None)

    def without(self, node: int) -> FramePairs:  # noqa: D102
        return self.plain._as_frame.without(node)

    def simulate(self, fitted: Fitted, rng: np.random.Generator) -> Network:  # noqa: D102
        meta = self.meta
        if not meta.response.is_binary:
            links = self._draw_values(fitted, rng)
            name, values = meta.response.column(links, self.formula.response)
            name = "weight" if name == "edge" else name
            return self.graph.relinked(*links.ends, meta.directed, **{name: values})

        def plain() -> Network:
            if fitted.is_curve:
                return simulate_on(self.graph, fitted.curve, meta.directed, rng, self.jumps)
            return self.graph.relinked(*self._draw(fitted, rng), meta.directed)

        if not fitted.conditioned:
            return plain()
        if (lucky := by_rejection(plain, meta.n_pairs)) is not None:
            return lucky
        block = fitted.draw(self._everything, rng)
        return self.graph.relinked(*block[block.linked].ends, meta.directed)

    def resample(self, fitted: Fitted, rng: np.random.Generator) -> ObservedPairs:  # noqa: D102
        if not self.meta.response.is_binary and self._is_listed_whole:
            return self.plain._as_frame.resample(fitted, rng)
        if self.meta.response.is_binary:
            links = (
                self.simulate(fitted, rng).located(quiet=True).pairs.with_values(None).link_block()
            )
        else:
            links = self._draw_values(fitted, rng)
        pairs = replace(
            self._pair_set, source=links.ends[0], target=links.ends[1], value=links.value
        )
        return replace(self, meta=replace(self.meta, n_links=len(links)), _pair_set=pairs)

    def _draw_values(self, fitted: Fitted, rng: np.random.Generator) -> Block:
        """Draw links, with their values."""
        if self._is_listed_whole:
            block = fitted.draw(self._everything, rng)
            return block[block.linked]
        pairs, (source, target) = self._pair_set, self._draw(fitted, rng)
        links = replace(pairs, source=source, target=target, value=None).link_block()
        return fitted.draw(links, rng, linked=True)

    @property
    def held(self) -> ObservedPairs:  # noqa: D102
        return self.plain._as_frame.bent(self.design.tangent) if self._is_listed_whole else self

    def _draw(self, fitted: Fitted, rng: np.random.Generator) -> Ends:
        """Draw links whose probabilities depend on more than distance."""
        pairs, window = self._pair_set, self.meta.window
        if self._is_listed_whole:
            return toss([self._everything], fitted.probability, rng)
        if pairs.n_pairs < _CEILING_FROM_PAIRS or pairs.first:
            return toss(map(window.apply, pairs.blocks()), fitted.probability, rng)
        hidden = pair_keys(pairs.hidden[0], pairs.hidden[1], pairs.n_nodes, pairs.directed)

        def probability(block: Block) -> np.ndarray:
            # The formula may not be defined for the pairs that took no part in the fit.
            inside = window.contains(block.distance)
            if len(hidden):
                inside &= ~np.isin(pair_keys(*block.ends, pairs.n_nodes, pairs.directed), hidden)
            values = np.zeros(len(block))
            values[inside] = fitted.probability(block if inside.all() else block[inside])
            return values

        ends, heights = fitted.ceiling
        return draw_links_under(
            pairs.space,
            lambda d: heights[np.searchsorted(ends[:-1], d)],
            probability,
            pairs.directed,
            rng,
        )

    def _learn_from(self, block: Block) -> Design:
        alike = self.meta.directed or self.meta.first or self.formula.treats_ends_alike
        swapped = replace(block, source=block.target, target=block.source)
        return self._learn(block, None if alike else self.table(swapped))

    def _whole_block(self) -> Block:
        return self._pair_set.block() if self.rows is None else self.rows

    @cached_property
    def _pair_data(self) -> dict[str, PairValues]:
        """The pair data that the formula reads, in the dtypes that it needs."""
        return {
            name: replace(data, values=plain(data.values, self.formula.use_of(name)))
            for name, data in self.located.pair_data.items()
            if name in self.formula.variables
        }

    @property
    def _special(self) -> Block:
        """Some pairs that show every level of the pair data, and a spread of their numbers."""
        parts = [np.empty((2, 0), np.int64)]
        for data in self._pair_data.values():
            rows = np.flatnonzero(~data.values[:-1].duplicated().to_numpy())
            parts.append(data.ends[:, rows[:: len(rows) // 2000 + 1]])
        low, high = np.hstack(parts) if self.meta.directed else np.sort(np.hstack(parts), axis=0)
        return self.meta.window.apply(
            replace(self._pair_set, directed=False).unlinked_block(low, high)
        )

    @property
    def _blind(self) -> PairSums | None:
        """All the pairs as if none were linked, if a Poisson likelihood is quicker on those."""
        pairs = self._pair_set
        if self.meta.response.kind != "poisson" or 50 * len(pairs.source) < pairs.n_pairs:
            return None
        bare = replace(pairs, source=pairs.source[:0], target=pairs.target[:0], value=None)
        listed = Rows(self.chunk(self.meta.window.apply(bare.listed_block())))
        return Joined([listed, replace(self._tiles, plan=Plan.everything(bare))])

    @property
    def _is_small(self) -> bool:
        pairs = self._pair_set
        mostly_special = 2 * pairs.special.shape[1] >= pairs.n_pairs / pairs.multiplicity
        return self.rows is not None or mostly_special or self.budget.lists_all(pairs)

    @property
    def _is_listed_whole(self) -> bool:
        return self._is_small or not self.design.row_by_row

    @property
    def _tiles(self) -> Tiles:
        return Tiles(Plan.everything(self._pair_set), self._predictors, self._mask)

    @cached_property
    def _mask(self) -> Expression | None:
        return None if self.meta.window.is_open else self.meta.window.contains(DISTANCE)

    @cached_property
    def _listed(self) -> Block:
        """The pairs in the window that are linked, or whose reverse is linked or unobserved."""
        return self.meta.window.apply(self._pair_set.listed_block())

    @cached_property
    def _everything(self) -> Block:
        return self.meta.window.apply(self._whole_block())

    @cached_property
    def _as_frame(self) -> FramePairs:
        block = self._everything
        frame = FramePairs.of(self.meta, self.formula, block, self.table(block), self.meta.directed)
        vars(frame).update(design=self.plain.design, checked=self.plain.checked)
        return frame

    @property
    def _training(self) -> Block:
        return Block.joined([training_pairs(self, self._pair_set, self._nodes), self._special])

    @cached_property
    def _predictors(self) -> NetworkPredictors:
        traced = None
        if not self._is_small:
            some = self.meta.window.apply(spread_pairs(self._pair_set, 500))
            block = Block.joined([self.links[:: len(self.links) // 500 + 1], some])
            usual = {name: data.default for name, data in self._pair_data.items()}
            traced = trace(
                self.design, self._nodes, usual, block, lambda: self.table(block).assign(**usual)
            )
        return NetworkPredictors(self.design, self._nodes, self._pair_data, traced)

    @cached_property
    def _nodes(self) -> NodeColumns:
        return node_columns(self.located, self.formula)


def all_pairs_hash(codes: np.ndarray, directed: bool) -> np.ndarray:
    """Return the sum over all pairs of the product of their nodes' `codes`."""
    return (codes[1:] * np.cumsum(codes)[:-1] * np.uint64(1 + directed)).sum(keepdims=True)
