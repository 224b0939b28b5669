"""A data frame's rows as the pairs of a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import quote
from waxglm.formula.design import Design
from waxglm.formula.parsing import Formula
from waxglm.network.network import Network
from waxglm.observed.base import Fitted, ObservedPairs, Progress, Route
from waxglm.observed.metadata import Metadata
from waxglm.pairs.blocks import Block, pair_keys
from waxglm.pairs.columns import Predictors
from waxglm.pairs.rows import Chunk, Rows, thinned
from waxglm.pairs.sums import Joined

# A large frame is first fitted on its links and about this many of its other rows.
_PILOT_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class FramePairs(ObservedPairs):
    """A private copy of the rows and columns that a fit uses.

    `swapped` has the variables with each pair's nodes exchanged, if their order must not matter.
    `repeats` says whether any two nodes have more than one row. `groups` has each row's cluster,
    which may name one of the `networks` that the rows came from.
    """

    meta: Metadata
    formula: Formula
    block: Block
    variables: pd.DataFrame
    index: pd.Index
    largest: float
    repeats: bool
    swapped: pd.DataFrame | None = None
    groups: pd.Categorical | None = None
    networks: dict | None = None

    @cached_property
    def design(self) -> Design:  # noqa: D102
        return self._learn(self.block, self.swapped)

    @cached_property
    def links(self) -> Block:  # noqa: D102
        linked = self.block.linked
        return self.block if linked.all() else self.block[np.flatnonzero(linked)]

    @cached_property
    def span(self) -> tuple[float, float]:  # noqa: D102
        return float(self.block.distance.min()), float(self.block.distance.max())

    def routes(self, progress: Progress) -> Iterator[Route]:  # noqa: D102
        whole, size = self.checked(self._whole), len(self.block)
        rows, blind = (
            Rows(whole.take(self.block.by_dyad(whole.n_nodes)) if self.repeats else whole),
            None,
        )
        if self.meta.response.kind == "poisson":
            unlinked = replace(self.block, linked=np.zeros(size, bool), value=None)
            blind = Rows(Chunk(unlinked, whole.predictors, whole.n_nodes))
        if blind is not None and size > 8 * _PILOT_ROWS:
            yield Route("sample", Rows(thinned(whole, _PILOT_ROWS)), self, False, is_pilot=True)
        stride = 0 if progress.by_node or blind else size // max(_PILOT_ROWS, 2 * len(self.links))
        for step in (step for step in (stride, stride // 12) if step >= 4):
            # An irregular step cannot fall in with any pattern in the order of the rows.
            starts = np.arange(0, size - step, step)
            chosen = starts + np.random.default_rng(0).integers(step, size=len(starts))
            some = whole.take(chosen[~self.block.linked[chosen]])
            some = Chunk(
                replace(some.block, weight=step * some.block.weight), some.predictors, whole.n_nodes
            )
            yield Route(
                "sample", Joined([Rows(self.link_chunk), Rows(some)]), self, False, is_pilot=True
            )
        if stride >= 4:  # A pass that leaves out the covariance is twice as quick.
            yield Route("exact", rows, self, is_final=False, is_pilot=True)
        yield Route("exact", rows, self, blind=blind)

    @cached_property
    def clusters(self) -> np.ndarray:  # noqa: D102
        return super().clusters if self.groups is None else self.groups.codes.astype(np.intp)

    @property
    def has_copies(self) -> bool:
        """Whether some pair has several rows."""
        keys = pair_keys(*self.block.ends, self.meta.n_nodes or 0, self.meta.directed)
        return self.repeats and len(np.unique(keys)) < len(keys)

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        return self.variables if block.row is self.block.row else self.variables.take(block.row)

    def predictors(self, block: Block) -> Predictors:  # noqa: D102
        assert block.row is not None
        whole = self._whole.predictors
        return whole if block.row is self.block.row else whole.take(block.row)

    def listed(self) -> tuple[Block, pd.Index]:  # noqa: D102
        return self.block, self.index

    def overview(self, by_node: bool) -> Block:  # noqa: D102
        return self.block

    def find(self, block: Block) -> Block | None:  # noqa: D102
        def keys(each: Block) -> pd.MultiIndex:
            pair = pd.Series(pair_keys(*each.ends, self.meta.n_nodes or 0, self.meta.directed))
            return pd.MultiIndex.from_arrays([pair, pair.groupby(pair).cumcount()])

        rows = keys(self.block).get_indexer(keys(block))
        return None if (rows < 0).any() else self.block[rows]

    @cached_property
    def unseen(self) -> np.ndarray:  # noqa: D102
        shift = self._whole.n_nodes * self.meta.directed
        seen = np.zeros(self._whole.n_nodes + shift, bool)
        seen[self.block.source] = seen[shift:][self.block.target] = True
        return ~seen

    def diameter(self) -> float:  # noqa: D102
        return self.largest

    def pair_hash(self, codes: np.ndarray, whole: bool) -> np.ndarray:  # noqa: D102
        return (codes[self.block.source] * codes[self.block.target]).sum(keepdims=True)

    def with_formula(self, formula: Formula) -> "FramePairs | None":  # noqa: D102
        known = set(formula.variables) <= set(self.variables)
        return replace(self, formula=formula) if known else None

    def without(self, node: int) -> "FramePairs":  # noqa: D102
        keep = (np.array(self.block.ends) != node).all(axis=0)
        meta = replace(self.meta, n_pairs=int(keep.sum()))
        return FramePairs.of(
            meta, self.formula, self.block[keep], self.variables[keep], self.repeats
        )

    @classmethod
    def of(
        cls, meta: Metadata, formula: Formula, block: Block, table: pd.DataFrame, repeats: bool
    ) -> "FramePairs":
        """Return the pairs of a `block`, whose variables are `table`."""
        table, block = table.reset_index(drop=True), replace(block, row=np.arange(len(block)))
        return cls(meta, formula, block, table, table.index, np.nan, repeats)

    def instance(self, pair: Block) -> str:  # noqa: D102
        return f"row {quote(self.index[pair.row][0])}, {super().instance(pair)}"

    def simulate(self, fitted: Fitted, rng: np.random.Generator) -> Any:  # noqa: D102
        block, meta = fitted.draw(self.block, rng), self.meta
        name, response = meta.response.column(block, self.formula.response)
        if self.networks is not None and self.groups is not None:
            parts = {key: self.networks[key] for key in self.groups.categories}
            return {
                key: _relinked(
                    network,
                    meta,
                    block[rows],
                    {} if meta.response.is_binary else {name: response[rows]},
                )
                for k, (key, network) in enumerate(parts.items())
                for rows in [block.linked & (self.clusters == k)]
            }
        columns: dict = {}
        if meta.ids is not None:
            columns = {"source": meta.ids[block.source], "target": meta.ids[block.target]}
        if meta.distance is not None:
            columns[meta.distance] = block.distance
        columns |= {} if self.groups is None else {meta.cluster: np.asarray(self.groups)}
        columns |= {key: column.array for key, column in self.variables.items()}
        columns |= dict.fromkeys(meta.response.trials_column, block.weight.astype(np.int64))
        return pd.DataFrame(columns | {name: response}, copy=True).set_axis(self.index)

    def resample(self, fitted: Fitted, rng: np.random.Generator) -> "FramePairs":  # noqa: D102
        block = fitted.draw(self.block, rng)
        other = replace(self, block=block, meta=replace(self.meta, n_links=int(block.linked.sum())))
        vars(other)["design"] = self.plain.design
        return other

    def link_sampler(self, fitted: Fitted) -> Callable[[np.random.Generator], Block]:  # noqa: D102
        if fitted.conditioned:
            return lambda rng: (drawn := fitted.draw(self.block, rng))[drawn.linked]
        p = fitted.probability(self.block)
        block = replace(self.block, linked=np.broadcast_to(True, len(p)))
        return lambda rng: block[np.flatnonzero(rng.random(len(p)) < p)]

    @cached_property
    def _whole(self) -> Chunk:
        predictors = self.plain.design.predictors(self.variables)
        return Chunk(self.block, predictors, self.meta.n_nodes or 0)


def _relinked(network: Network, meta: Metadata, links: Block, value: dict) -> Network:
    """Return one of several stacked networks with new `links`."""
    ends = (meta.nodes.ids[end].to_series() for end in links.ends)
    source, target = network.located(quiet=True).nodes.find(*ends)
    return network.relinked(source, target, network.directed, **value)
