"""A data frame's rows as the pairs of a fit."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote, warn
from waxglm.formula.design import Design
from waxglm.formula.factors import ENDS
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import complete, formula_table
from waxglm.network.columns import check_frame, column_unit, find_column, first_row, numbers
from waxglm.network.located import origin_of
from waxglm.network.network import Network
from waxglm.observed.base import Fitted, ObservedPairs, Progress, Route, no_order
from waxglm.observed.metadata import MIRRORED, Metadata, Window
from waxglm.observed.response import Response, evaluated
from waxglm.pairs.blocks import Block, pair_keys, unit_weights
from waxglm.pairs.columns import Predictors
from waxglm.pairs.rows import Chunk, Rows, thinned
from waxglm.pairs.sums import Joined

# A large frame is first fitted on its links and about this many of its other rows.
_PILOT_ROWS = 30_000
_END = re.compile(r"(?:^|(?<=_))(source|target)$")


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
        vars(other)["design"] = self.design
        return other

    def link_sampler(self, fitted: Fitted) -> Callable[[np.random.Generator], Block]:  # noqa: D102
        p = fitted.probability(self.block)
        block = replace(self.block, linked=np.broadcast_to(True, len(p)))
        return lambda rng: block[np.flatnonzero(rng.random(len(p)) < p)]

    @cached_property
    def _whole(self) -> Chunk:
        return Chunk(self.block, self.design.predictors(self.variables), self.meta.n_nodes or 0)


def _relinked(network: Network, meta: Metadata, links: Block, value: dict) -> Network:
    """Return one of several stacked networks with new `links`."""
    ends = (meta.nodes.ids[end].to_series() for end in links.ends)
    source, target = network.located(quiet=True).nodes.find(*ends)
    return network.relinked(source, target, network.directed, **value)


def observe_frame(
    frame: pd.DataFrame,
    text: str,
    window: Window,
    response: Response,
    distance: Hashable = None,
    source: Hashable = None,
    target: Hashable = None,
    cluster: Hashable = None,
    origin: dict | None = None,
    has_roles: bool = False,
) -> FramePairs:
    """Check the formula `text` and the columns it uses, and return the pairs that it will see.

    `origin` is what is known of the networks behind the frame; see `origin_of`. The user may have
    said that a pair's source and target are not alike: it `has_roles`.
    """
    formula = Formula.parse(text, check_frame(frame, "pair table").columns)
    for role, column in [("cluster", cluster), *(("trials", c) for c in response.trials_column)]:
        if column is not None:
            find_column(frame.columns, role, column)
    origin = origin or origin_of(frame)
    frame, unobserved = _observed_rows(frame, formula, response)
    name, distances = _distances(frame, formula, distance, needed=not window.is_open)
    ids, n_sources, first, second = _nodes(frame, source, target, origin.get("two_mode", False))
    origin = origin if name == "distance" else {}
    block = Block(distances, np.zeros(len(frame), bool), unit_weights(len(frame)), first, second)
    left_out = (*origin.get("left_out", ()), *unobserved)
    keep = np.ones(len(frame), bool) if first is None else first != second
    if loops := len(keep) - int(np.count_nonzero(keep)):
        left_out += (f"{plural(loops, 'row')} with the same node at both ends",)
        warn(
            f"Left out {left_out[-1]} (first: row {quote(frame.index[np.argmin(keep)])}). If the "
            "two columns number different sets of nodes, give each set its own ids."
        )
    if loops:
        frame, block = frame[keep], block[keep]
    block = response.fill(block, formula.response, frame)
    groups = None if cluster is None else _groups(frame[cluster])
    directed = repeats = False
    remarks: tuple[str, ...] = ()
    if ids is not None:
        others = None if cluster is not None else frame[formula.variables]
        directed, repeats, remarks = _coverage(block, ids, frame.index, others, response)
        directed = directed or origin.get("directed", has_roles and not n_sources)
    meta = Metadata(
        name=origin.get("name"),
        distance=name,
        label=origin.get("label", f"{name} (units of the column)"),
        unit=origin.get("unit", column_unit(name)),
        n_nodes=None if ids is None else len(ids),
        ids=ids,
        directed=directed,
        axes=tuple(origin.get("axes", ())),
        remarks=remarks,
        ends=("source" if source is None else source, "target" if target is None else target),
        n_pairs=len(block),
        n_links=int(np.count_nonzero(block.linked)),
        first=n_sources,
        response=response,
        cluster=cluster,
        window=window,
        left_out=left_out,
    )
    proper, used = block, frame[formula.variables]
    keep = slice(None) if window.is_open else window.contains(block.distance)
    if not window.is_open:
        block, used = block[keep], used[keep]
        groups = None if groups is None else groups[keep].remove_unused_categories()
    variables = formula_table(used, formula, {name: block.distance})
    swapped = None
    by_end = any(_END.search(name) for factor in formula.factors for name in factor.loose)
    if by_end and not n_sources and _has_no_roles(proper, directed, origin):
        partners = {name: _other_end(name, frame.columns) for name in formula.variables}
        other = frame.loc[keep, list(partners.values())].set_axis(list(partners), axis=1)
        swapped = formula_table(other, formula)
    largest = distances.max(initial=0)
    block = replace(block, row=np.arange(len(block)))
    return FramePairs(
        meta, formula, block, variables, used.index, largest, repeats, swapped, groups
    )


def _groups(column: pd.Series) -> pd.Categorical:
    codes, names = pd.factorize(complete(column))
    if len(names) < 3:
        raise DataError(
            f"There are {plural(len(names), 'cluster')} in {quote(column.name)}, which is too "
            "few to show how they vary. Use at least 3, or fit each on its own with fit_many."
        )
    return pd.Categorical.from_codes(codes, pd.Index(list(names), tupleize_cols=False))


def _has_no_roles(block: Block, directed: bool, origin: dict) -> bool:
    """Whether the order of a pair's nodes is arbitrary: it comes once, and a node at both ends."""
    if directed or "directed" in origin:
        return not directed and not origin["directed"]
    return block.source is not None and bool(np.isin(*map(pd.unique, block.ends)).any())


def _other_end(name: str, columns: pd.Index) -> str:
    """Return the column that holds the same fact of a pair's other node; else `name` itself."""
    other = _END.sub(lambda end: ENDS[1 - ENDS.index(end[0])], name)
    if other not in columns:
        raise no_order(f"{quote(name)} belongs to just one of the two nodes of a pair")
    return other


def _observed_rows(
    frame: pd.DataFrame, formula: Formula, response: Response
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Drop the rows whose response is missing or has no trials, and say so."""
    idle: tuple[str, ...] = ()
    for column in response.trials_column:
        seen = frame[list(formula.response.variables)].fillna(0).any(axis=1)
        if (none := (frame[column] == 0) & ~seen).any():
            frame, idle = frame[~none], (f"{plural(int(none.sum()), 'pair')} with no trials",)
    missing = frame[list(formula.response.variables)].isna().any(axis=1).to_numpy()
    if not missing.any():
        return frame, idle
    rest, first = frame[~missing], f"first: row {quote(frame.index[np.argmax(missing)])}"
    if missing.all() or (response.has_zeros and (evaluated(formula.response, rest) != 0).all()):
        raise DataError(
            f"The response {formula.response.code!r} is missing in {missing.sum():,} of "
            f"{len(frame):,} rows ({first}) and never 0, and a missing response means that a pair "
            "was not observed. If it means no link, use .fillna(0); if not, drop those rows."
        )
    count = plural(int(missing.sum()), "unobserved pair")
    warn(f"Left out {count}, whose response is missing ({first}).")
    return rest, (*idle, count)


def check_distances(column: pd.Series) -> np.ndarray:
    """Return a column of distances as floats; each must be a finite number of at least 0."""
    values = numbers(complete(column))
    bad = ~((values >= 0) & (values < np.inf))
    if bad.any():
        raise DataError(
            f"{bad.sum():,} of {len(values):,} distances in {quote(column.name)} are negative, "
            f"infinite or blank (first: {first_row(column, bad)}). Correct or drop those rows."
        )
    return values


def _distances(
    frame: pd.DataFrame, formula: Formula, given: Hashable, needed: bool
) -> tuple[Hashable, np.ndarray]:
    """Find the distance column. One that is neither used nor named must not stop the fit."""
    name = None
    if given is not None:
        name = find_column(frame.columns, "distance", given)
    elif len(named := [v for v in formula.variables if find_column([v], "distance")]) == 1:
        name = named[0]
    if name is not None:
        return name, check_distances(frame[name])
    candidates = [column for column in frame.columns if find_column([column], "distance")]
    candidates = ["distance"] if "distance" in candidates else candidates
    if len(candidates) == 1:
        try:
            return candidates[0], check_distances(frame[candidates[0]])
        except DataError:
            if needed:
                raise
    if needed:
        raise DataError("truncate= needs to know the distances. Name their column with distance=.")
    return None, np.full(len(frame), np.nan)


def _nodes(
    frame: pd.DataFrame, source: Hashable, target: Hashable, two_mode: bool
) -> tuple[pd.Index | None, int, np.ndarray | None, np.ndarray | None]:
    """Return the node ids, `Metadata.first`, and each row's two positions among the ids."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names = [*frame.columns, *levels]
    ends = [find_column(names, "source", source), find_column(names, "target", target)]
    if None in ends or ends[0] == ends[1]:
        if source is not None or target is not None:
            raise DataError("Name two different columns of node ids, with source= and target=.")
        return None, 0, None, None
    columns = [
        complete(frame.index.get_level_values(end).to_series() if end in levels else frame[end])
        for end in ends
    ]
    if two_mode:
        (first, sources), (second, targets) = map(pd.factorize, columns)
        return sources.append(targets), len(sources), first, second + len(sources)
    if (numbered := _small_numbers(*columns)) is not None:
        return numbered
    codes, ids = pd.factorize(pd.concat(columns, ignore_index=True))
    if ids.dtype == object:
        # One end may have been read as numbers and the other as text.
        same, ids = pd.factorize(pd.Index([str(node) for node in ids]))
        codes = same[codes]
    return ids, 0, codes[: len(frame)], codes[len(frame) :]


def _small_numbers(*columns: pd.Series) -> tuple | None:
    """Do as `_nodes` without hashing, if the ids are small whole numbers; they keep their order."""
    ends = [column.to_numpy() for column in columns if column.dtype == np.int64 and len(column)]
    if len(ends) < 2 or (top := int(max(end.view(np.uint64).max() for end in ends))) > len(ends[0]):
        return None
    present = np.zeros(top + 1, bool)
    present[ends[0]] = present[ends[1]] = True
    codes = (end.copy() if present.all() else (np.cumsum(present) - 1).take(end) for end in ends)
    return pd.Index(np.flatnonzero(present)), 0, *codes


def _coverage(
    block: Block, ids: pd.Index, rows: pd.Index, others: pd.DataFrame | None, response: Response
) -> tuple[bool, bool, tuple[str, ...]]:
    """Say whether pairs come in both orders, and in several rows; remark on what is amiss.

    Rows may repeat a pair if they differ in the variables `others`, or if that is None.
    """
    (source, target), n, remarks = block.ends, len(ids), []
    distinct = _count(pair_keys(source, target, n), n)
    keys = pair_keys(source, target, n, True)
    listed = distinct if distinct == len(block) else _count(keys, n)
    if listed < len(block) and others is not None:
        again = (
            pd.concat([pd.Series(keys), others.reset_index(drop=True)], axis=1, ignore_index=True)
            .duplicated()
            .to_numpy()
        )
        if again.any():
            remarks.append(
                f"{again.sum():,} of {len(block):,} rows repeat the nodes of an earlier row "
                f"(first: row {quote(rows[again.argmax()])}), and count as further pairs. Drop "
                "them unless they are separate observations; for several networks, pass cluster=."
            )
            warn(remarks[0])
    directed = bool(listed > distinct)
    if directed and is_mirrored(source, target, block.response, n):
        remarks.append(MIRRORED)
    sources, targets = (np.bincount(end, minlength=n) > 0 for end in block.ends)
    possible = n * (n - 1) // (1 if directed else 2)
    possible = possible if (sources & targets).any() else int(sources.sum() * targets.sum())
    if listed < possible and response.has_zeros:
        remarks.append(
            f"The frame holds {listed:,} of the {possible:,} pairs of its nodes. That is right if "
            "the others could not link or were not observed, but a sample of the unlinked pairs "
            "biases the fit."
        )
    return directed, bool(distinct < len(block)), tuple(remarks)


def is_mirrored(source: np.ndarray, target: np.ndarray, value: Any, n: int) -> bool:
    """Whether the reverse of every link is one too, with the same value."""
    a, b = np.random.default_rng(0).random((2, n))
    # A link's term cancels with that of its reverse, and all but surely with nothing else.
    terms = a.take(source) * b.take(target) - a.take(target) * b.take(source)
    terms *= 1.0 if value is None else value
    return bool(abs(terms.sum()) <= 1e-14 * np.abs(terms).sum())


def _count(keys: np.ndarray, n: int) -> int:
    """Count the distinct keys of pairs of `n` nodes."""
    if (keys[1:] > keys[:-1]).all():
        return len(keys)
    if n * n > 64 * len(keys):
        return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))
    seen = np.zeros(n * n, bool)
    seen[keys] = True
    return int(np.count_nonzero(seen))
