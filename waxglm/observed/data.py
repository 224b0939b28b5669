"""The data of a fit: pairs from any source, and the interface that they share with lengths."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError, plural
from waxglm.families.family import Family, Poisson
from waxglm.formula.design import Design
from waxglm.formula.factors import ENDS
from waxglm.formula.parsing import Formula
from waxglm.network.located import MAX_PAIR_ROWS
from waxglm.observed.metadata import Budget, Metadata
from waxglm.observed.source import Source
from waxglm.observed.training import learn, special_pairs, training_pairs
from waxglm.observed.variables import Evaluator, Variables
from waxglm.pairs import Block, Groups, Joined, PairSums, Rows
from waxglm.pairs.blocks import PairSet, pair_keys, sums_by
from waxglm.pairs.expressions import DISTANCE, Expression
from waxglm.pairs.extent import outer_span, spread_pairs, unlisted_span
from waxglm.pairs.tiles import Plan, Tiles

# The most entries in a table with a row for each edge or node, and a column for each coefficient.
MAX_ENTRIES = 250_000_000


@dataclass(frozen=True, eq=False)
class Route:
    """One way over the pairs of some `data`.

    Attributes
    ----------
    name : str
        See `Results.route`.
    sums : PairSums
        The `edges`, and what stands for the other pairs.
    hessian_subsample : PairSums, optional
        Fewer pairs, which are enough for second derivatives and standard errors.
    zero_response_sums : PairSums, optional
        The same pairs as if none were an edge, where a likelihood is quicker to sum over those.
    """

    name: str
    data: "Data"
    sums: PairSums
    edges: Rows
    hessian_subsample: PairSums | None = None
    zero_response_sums: PairSums | None = None

    @classmethod
    def of_rows(cls, name: str, data: "Data", rows: Rows) -> "Route":
        """Return the route on which some `rows` stand for all the pairs."""
        return cls(name, data, rows, rows.take(rows.block.linked))

    def over(self, sums: PairSums) -> "Route":
        """Return the route on which other `sums` are taken to be exact, for the same edges."""
        return Route("exact", self.data, sums, self.edges)

    @property
    def is_exact(self) -> bool:
        """Whether the sums are those of all the pairs, and not estimates."""
        return self.name not in ("tree", "sample")

    @property
    def is_long(self) -> bool:
        """Whether a pass takes long enough to be worth saving."""
        return self.sums.cost > 200_000

    @property
    def for_information(self) -> PairSums:
        """The quickest sums that will do for second derivatives."""
        return self.hessian_subsample or self.zero_response_sums or self.sums

    @cached_property
    def n_pairs(self) -> int:
        """The number of pairs in the window; unless the route is exact, that takes an estimate."""
        if self.data.meta.window.is_open or self.name == "lengths":
            return self.data.meta.n_pairs
        return round(self.sums.add_up(lambda _: 1.0))

    def check(self) -> None:
        """Raise if a covariate is infinite or undefined at some pair."""
        for rows in self.sums.chunks():
            self.data.pairs.checked(rows)


class Data(ABC):
    """What a fit is made from: pairs, or only the lengths of the edges.

    Attributes
    ----------
    design : Design
        The formula, with what it has learned from these data.
    pairs : PairData
        The pairs; asking for them raises if they are not known.
    edges : Rows
        The edges in the window, with their covariates.
    n_edges : float
    lengths : ndarray
        Their distances.
    span : (float, float)
        The least and the greatest distance in the window.
    diameter : float
        The largest distance, inside the window or not.
    exact : Route
        The route over all the pairs.
    tiles : Tiles or None
        The pairs that are in no table, which a tree can thin.
    share_read : float
        The share of the edges that were read, which is below 1 for a sample of lengths.
    """

    meta: Metadata
    family: Family
    design: Design
    pairs: "PairData"
    edges: Rows
    n_edges: float
    lengths: np.ndarray
    span: tuple[float, float]
    diameter: float
    exact: Route
    tiles: Tiles | None = None
    share_read = 1.0

    @property
    def estimable(self) -> np.ndarray:
        """Marks the coefficients of the design that the data say something of."""
        return np.ones(len(self.design.names), bool)

    @property
    def has_values(self) -> bool:
        """Whether the response is a value of each edge, and not just that there is one."""
        return self.edges.block.value is not None

    @property
    def scored(self) -> "Data":
        """The data whose likelihood a fit reports: all the pairs, wherever those are known."""
        return self

    @abstractmethod
    def truncated(self, route: Route) -> tuple[str, ...]:
        """Say what the window leaves out, if anything."""

    def at_distances(self, distance: np.ndarray) -> Rows:
        """Return pairs with no edge, for a formula that reads nothing but their `distance`."""
        table = pd.DataFrame({self.meta.distance: distance}, copy=False)
        return Rows(Block.unlinked(distance), self.design.covariates(table))


@dataclass(frozen=True, eq=False)
class PairData(Data):
    """The pairs in a window, of a network, two modes, a cohort or a frame.

    Either all are `held` as rows, which have the `labels`. Or only the `dyads` of the `graph` are
    listed, and its other pairs are implicit, with a response of 0.
    """

    meta: Metadata
    family: Family
    source: Source
    covariates: Evaluator
    graph: PairSet | None
    held: Block | None
    labels: pd.Index | None
    budget: Budget

    @classmethod
    def of(
        cls,
        meta: Metadata,
        formula: Formula,
        family: Family,
        source: Source,
        graph: Any,
        held: tuple[Block, pd.Index] | None,
        budget: Budget,
        known: Design | None = None,
    ) -> "PairData":
        """Learn the formula, unless `known`, from the `held` rows in the window, or a `graph`."""
        variables, window = source.variables(formula, family.trials), meta.window
        if held is None:
            is_dense = 2 * graph.special.shape[1] >= graph.n_pairs / graph.multiplicity
            if is_dense or (graph.n_pairs < budget.most_listed and not budget.samples(graph)):
                held = window.numbered(graph.block())
        block, labels = held or (window.apply(graph.listed_block()), None)
        edges = block if block.linked.all() else block[block.linked]
        _require_edges(meta, len(edges))
        family, some = family.scaled(edges.response), edges[:: len(edges) // 1000 + 1]
        taught = block if held else training_pairs(formula, variables, window, some, graph)
        design, table = learn(meta, formula, family, source, variables, some, taught)
        trials = family.trials if source.is_column(family.trials) else float(family.trials or 1)
        evaluator = Evaluator(known or design, variables, trials)
        if held:
            evaluator = replace(evaluator, held=evaluator.of_table(table))
        elif design.row_by_row:
            evaluator = evaluator.compiled(
                Block.joined([some, window.apply(spread_pairs(graph, 500))])
            )
        elif meta.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"A term of {formula.text!r} is computed from whole columns, which it can "
                f"have for at most {MAX_PAIR_ROWS:,} pairs; the network has "
                f"{meta.n_pairs:,}. Use center() or standardize(), or write the numbers in."
            )
        else:
            held = window.numbered(graph.block())
            return cls.of(meta, formula, family, source, graph, held, budget)
        return cls(meta, family, source, evaluator, graph, held and block, labels, budget)

    def with_formula(self, formula: Formula) -> "PairData":
        """Return the same pairs under a formula that reads no other pair data."""
        held = None if self.held is None else (self.held, self.labels)
        budget = replace(self.budget, sample=None)
        return self.of(self.meta, formula, self.family, self.source, self.graph, held, budget)

    def with_edges(self, edges: Block) -> "PairData":
        """Return the same pairs and design with other `edges`."""
        other = replace(self, meta=replace(self.meta, n_edges=len(edges)))
        if self.held is not None:
            rows, count = np.asarray(edges.row), len(self.held)
            value = None if edges.value is None else np.bincount(rows, edges.value, count)
            held = replace(self.held, linked=np.bincount(rows, minlength=count) > 0, value=value)
            return replace(other, held=held)
        source, target = edges.ends
        graph = replace(self.implicit, source=source, target=target, value=edges.value)
        return replace(other, graph=graph)

    def without(self, node: int) -> "PairData":
        """Return the pairs, which must be held, that `node` is not in."""
        rows = self.everything
        source, target = rows.codes(self.groups("node"))
        block = rows.block[(source != node) & (target != node)]
        return replace(self, meta=replace(self.meta, n_pairs=len(block)), held=block)

    @cached_property
    def design(self) -> Design:  # noqa: D102
        return self.covariates.design

    @cached_property
    def pairs(self) -> "PairData":  # noqa: D102
        return self

    def rows(self, block: Block) -> Rows:
        """Return some of these pairs with their covariates."""
        is_all = block is self.held and len(block) == len(self.index)
        return Rows(block, (is_all and self.covariates.held) or self.covariates(block))

    @cached_property
    def listed(self) -> Rows:
        """The pairs that are not implicit; those with the same two nodes are next to each other."""
        block = self.held or self.meta.window.apply(self.implicit.listed_block())
        nodes, size = self.meta.n_nodes or 0, len(self.design.names)
        dense, edges = size - int(self.design.is_coded.sum()), int(block.linked.sum())
        if max(edges * dense, nodes * size) > MAX_ENTRIES:
            raise DataError(
                f"{self.design.formula.text!r} has {size:,} coefficients, which for {nodes:,} "
                f"nodes and {edges:,} links would not fit in memory: the limit is {MAX_ENTRIES:,} "
                "numbers. Group the levels of its terms, or drop some."
            )
        rows = self.checked(self.rows(block))
        if self.held is None or not self.source.repeats:
            return rows
        return rows.take(block.by_dyad(nodes if self.graph is None else self.graph.n_nodes))

    @cached_property
    def edges(self) -> Rows:  # noqa: D102
        rows = self.listed if self.held is None else self.everything
        return rows if rows.block.linked.all() else rows.take(np.flatnonzero(rows.block.linked))

    @property
    def everything(self) -> Rows:
        """A row for every pair, in the order of `index`."""
        if self.held is None and self.meta.n_pairs > MAX_PAIR_ROWS:
            raise DataError(
                f"The network has {self.meta.n_pairs:,} pairs, and at most {MAX_PAIR_ROWS:,} "
                "can be listed. Pass predict() the distances that you need, or ask for the "
                '"binned" or "node" residuals.'
            )
        return self.rows(self.held or self.meta.window.apply(self.implicit.block()))

    @property
    def index(self) -> pd.Index:
        """The labels of all the pairs: a frame's own, or their rows in `Network.pairs`."""
        if self.labels is None and not self.meta.window.is_open:
            return self.meta.window.numbered(self.implicit.block())[1]
        return pd.RangeIndex(self.meta.n_pairs) if self.labels is None else self.labels

    @cached_property
    def tiles(self) -> Tiles | None:  # noqa: D102
        if self.held is not None:
            return None
        return Tiles(Plan.everything(self.implicit), self.covariates, self._mask)

    @property
    def exact_sums(self) -> PairSums:
        """The sums over all the pairs."""
        return Joined([self.listed, self.tiles]) if self.tiles else self.listed

    @cached_property
    def exact(self) -> Route:  # noqa: D102
        route, block = Route("exact", self, self.exact_sums, self.edges), self.listed.block
        # A Poisson log-likelihood is that of zeros, plus a sum over the edges that is linear.
        if not isinstance(self.family, Poisson) or 50 * self.n_edges < self.meta.n_pairs:
            return route
        if self.tiles is None:
            zeros = replace(block, linked=np.zeros(len(block), bool), value=None)
            return replace(route, zero_response_sums=Rows(zeros, self.listed.covariates))
        bare = self.with_edges(replace(block[:0], value=None))
        return replace(route, zero_response_sums=bare.exact_sums)

    def route(self, name: str, implicit: PairSums) -> Route:
        """Return the route on which some sums stand for the `implicit` pairs."""
        return Route(name, self, Joined([self.listed, implicit]), self.edges)

    @cached_property
    def n_edges(self) -> int:  # noqa: D102
        return self.edges.cost

    @cached_property
    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.edges.distance

    @cached_property
    def span(self) -> tuple[float, float]:  # noqa: D102
        low, high, listed = np.inf, -np.inf, self.listed.distance
        if self.held is None and not self.budget.visits_all(self.implicit):
            low, high = np.clip(outer_span(self.implicit), *self.meta.window.cuts)
        elif self.held is None:  # The kernel's great circles may differ in their last bits.
            low, high = unlisted_span(self.implicit, self._mask) * (1 + np.array([1e-14, -1e-14]))
        return float(listed.min(initial=low)), float(listed.max(initial=high))

    @cached_property
    def diameter(self) -> float:  # noqa: D102
        return self.source.diameter()

    def truncated(self, route: Route) -> tuple[str, ...]:  # noqa: D102
        meta, amount = self.meta, "" if route.is_exact else "about "
        pairs, edges = meta.n_pairs - route.n_pairs, meta.n_edges - self.n_edges
        words = f"{amount}{pairs:,} of {meta.n_pairs:,} pairs by truncation"
        return (f"{words} ({edges:,} of them linked)",) if pairs else ()

    def groups(self, name: str) -> Groups:
        """Return the pairs' groups by "source", "target", "node" or "role", which must be known.

        A pair is at two nodes. By role it is too, but if it has a direction, a node's two differ.
        """
        if name == "role" and self.meta.directed:
            return self.groups("source") + self.groups("target")
        ends = (name,) if name in ENDS else ENDS
        codes = (Expression(end, self.source.node_of) for end in ends)
        return Groups(len(self.meta.nodes.ids), *codes)

    def counts(self, groups: Groups) -> np.ndarray:
        """Return the number of pairs in each of some groups of nodes.

        If the pairs are too many to visit, those outside the window count too.
        """
        if self.held or (self._mask is not None and self.budget.visits_all(self.implicit)):
            return self.exact.sums.add_up(lambda _: 1.0, groups)
        (start, stop), graph, n = self.implicit.partners, self.implicit, self.implicit.n_nodes
        opened = np.bincount(start, minlength=n + 1) - np.bincount(stop, minlength=n + 1)
        ends = np.array([stop - start, opened.cumsum()[:n]])
        ends = ends + ends[::-1] if graph.directed else ends
        hidden = graph.hidden if graph.directed else np.sort(graph.hidden, axis=0)
        ends = ends - [np.bincount(each, minlength=n) for each in hidden]
        parts = [sums_by(codes, ends[ENDS.index(end)], groups.size) for end, codes in groups.tables]
        return np.sum(parts, axis=0)

    def label(self, block: Block) -> dict:
        """Return the columns that name some of these pairs to a user, and give their distance."""
        meta = self.meta
        columns: dict = {}
        if meta.ids is not None:
            ends = np.array(block.ends)
            ends = ends if meta.directed or self.graph is None else np.sort(ends, axis=0)
            columns["source"], columns["target"] = map(meta.ids.take, self.source.node_of[ends])
        if meta.cluster is not None:
            (codes,) = self.rows(block).codes(self.source.clusters)
            columns[meta.cluster] = self.source.cluster_names[codes]
        return columns | ({} if meta.distance is None else {"distance": block.distance})

    def overview(self, with_cycles: bool, variables: Variables | None = None) -> Block:
        """Return pairs that show all values of `variables`; beside effects, `with_cycles`."""
        if self.held is not None:
            return self.held
        graph, edges = self.implicit, self.edges.block
        some = spread_pairs(graph, max(1 << 15, 4 * graph.n_nodes if with_cycles else 0))
        others = Block.joined([some, special_pairs(variables or self.covariates.variables, graph)])
        edges = edges if with_cycles else edges[:: len(edges) // 100_000 + 1]
        return Block.joined([edges, self.meta.window.apply(others)])

    def find(self, source: np.ndarray, target: np.ndarray) -> Block | None:
        """Return the pairs of these nodes, if there is one for each, and only one if implicit."""
        if self.graph is not None and not self.graph.stack:
            return Block.between(self.graph.space, source, target)

        def keys(source: np.ndarray, target: np.ndarray) -> pd.MultiIndex:
            pair = pd.Series(pair_keys(source, target, self.meta.n_nodes or 0, self.meta.directed))
            return pd.MultiIndex.from_arrays([pair, pair.groupby(pair).cumcount()])

        own = self.everything
        rows = keys(*own.codes(self.groups("node"))).get_indexer(keys(source, target))
        return None if (rows < 0).any() else own.block[rows]

    def checked(self, rows: Rows) -> Rows:
        """Return `rows`, if their covariates are finite."""
        if (fault := self.design.first_not_finite(rows.covariates)) is None:
            return rows
        (name, bad), block = fault, rows.block
        pair, amount = block[bad][:1], "" if len(block) == self.meta.n_pairs else "at least "
        remedy = "Change the term so that it is finite for every pair."
        if pair.distance[0] == 0:
            remedy = (
                "Nodes at the same place are at zero distance, which only says that they are "
                "closer than their positions can tell. Leave out the pairs below that resolution "
                "r, with truncate=(r, None), and check that the fit holds for a larger r. Adding a "
                "constant to the distance instead gives a fit that depends on the constant."
            )
        raise DataError(
            f"{name} is infinite or undefined for {amount}{plural(int(bad.sum()), 'pair')} "
            f"(first: {self.source.instance(self.covariates.variables, pair)}). {remedy}"
        )

    @property
    def implicit(self) -> PairSet:
        """The `graph`, which there must be."""
        assert self.graph is not None
        return self.graph

    @cached_property
    def _mask(self) -> Expression | None:
        return None if self.meta.window.is_open else self.meta.window.contains(DISTANCE)  # type: ignore[return-value]


def _require_edges(meta: Metadata, count: int) -> None:
    if not meta.n_edges:
        raise EstimationError(
            f"There are no links among the {meta.n_pairs:,} pairs, so there is nothing to fit. "
            "Check that the links were loaded, and that their nodes have positions."
        )
    if not count:
        raise EstimationError(
            f"There are no links within truncate=({meta.window.low:g}, {meta.window.high:g}); all "
            f"{meta.n_edges:,} lie outside. Widen the range, which is in terms of {meta.label}."
        )
