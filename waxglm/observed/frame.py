"""A data frame's rows as the pairs of a fit."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote, warn
from waxglm.formula.design import Design
from waxglm.formula.factors import ENDS
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import complete, formula_table, plain, value_of
from waxglm.network.columns import check_frame, column_unit, find_column, first_row, numbers
from waxglm.network.located import origin_of
from waxglm.observed.base import Fitted, ObservedPairs, Progress, Route, no_order
from waxglm.observed.metadata import MIRRORED, Metadata, Window
from waxglm.pairs.blocks import Block, pair_keys, unit_weights
from waxglm.pairs.columns import Predictors
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Joined

# A large frame is first fitted on its links and about this many of its other rows.
_PILOT_ROWS = 30_000
_END = re.compile(r"(?:^|(?<=_))(source|target)$")


@dataclass(frozen=True, eq=False)
class FramePairs(ObservedPairs):
    """A private copy of the rows and columns that a fit uses.

    `swapped` has the variables with each pair's nodes exchanged, if their order must not matter.
    `repeats` says whether any two nodes have more than one row.
    """

    meta: Metadata
    formula: Formula
    block: Block
    variables: pd.DataFrame
    index: pd.Index
    largest: float
    repeats: bool
    swapped: pd.DataFrame | None = None

    @cached_property
    def design(self) -> Design:  # noqa: D102
        return self._learn(self.block, self.swapped)

    @cached_property
    def links(self) -> Block:  # noqa: D102
        return self.block[np.flatnonzero(self.block.linked)]

    @cached_property
    def span(self) -> tuple[float, float]:  # noqa: D102
        return float(self.block.distance.min()), float(self.block.distance.max())

    def routes(self, progress: Progress) -> Iterator[Route]:  # noqa: D102
        whole, size = self.checked(self._whole), len(self.block)
        rows = Rows(whole.take(self.block.by_dyad(whole.n_nodes)) if self.repeats else whole)
        stride = 0 if progress.by_node else size // max(_PILOT_ROWS, 2 * len(self.links))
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
        yield Route("exact", rows, self)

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

    def simulate(self, fitted: Fitted, rng: np.random.Generator) -> pd.DataFrame:  # noqa: D102
        block, meta = self.resample(fitted, rng).block, self.meta
        columns: dict = {}
        if meta.ids is not None:
            columns = {"source": meta.ids[block.source], "target": meta.ids[block.target]}
        if meta.distance is not None:
            columns[meta.distance] = block.distance
        columns |= {name: column.array for name, column in self.variables.items()}
        columns[self.formula.response.bare or "edge"] = block.linked.astype(np.int64)
        return pd.DataFrame(columns, copy=True).set_axis(self.index)

    def resample(self, fitted: Fitted, rng: np.random.Generator) -> "FramePairs":  # noqa: D102
        linked = rng.random(len(self.block)) < fitted.probability(self.block)
        meta = replace(self.meta, n_links=int(linked.sum()))
        return replace(self, block=replace(self.block, linked=linked), meta=meta)

    def link_sampler(self, fitted: Fitted) -> Callable[[np.random.Generator], Block]:  # noqa: D102
        p = fitted.probability(self.block)
        block = replace(self.block, linked=np.broadcast_to(True, len(p)))
        return lambda rng: block[np.flatnonzero(rng.random(len(p)) < p)]

    @cached_property
    def _whole(self) -> Chunk:
        return Chunk(self.block, self.design.predictors(self.variables), self.meta.n_nodes or 0)


def observe_frame(
    frame: pd.DataFrame,
    text: str,
    window: Window,
    distance: Hashable = None,
    source: Hashable = None,
    target: Hashable = None,
) -> FramePairs:
    """Check the formula `text` and the columns it uses, and return the pairs that it will see."""
    formula = Formula.parse(text, check_frame(frame, "pair table").columns)
    origin, (frame, unobserved) = origin_of(frame), _observed_rows(frame, formula)
    name, distances = _distances(frame, formula, distance, needed=not window.is_open)
    origin = origin if name == "distance" else {}
    ids, first, second = _nodes(frame, source, target)
    block = Block(distances, _response(frame, formula), unit_weights(len(frame)), first, second)
    left_out = (*origin.get("left_out", ()), *unobserved)
    keep = np.ones(len(frame), bool) if first is None else first != second
    index = frame.index
    if loops := len(keep) - int(np.count_nonzero(keep)):
        left_out += (f"{plural(loops, 'row')} with the same node at both ends",)
        warn(
            f"Left out {left_out[-1]} (first: row {quote(frame.index[np.argmin(keep)])}). If the "
            "two columns number different sets of nodes, give each set its own ids."
        )
    proper = block[keep] if loops else block
    directed, repeats, remarks = (
        (False, False, ())
        if ids is None
        else _coverage(proper, ids, index[keep] if loops else index)
    )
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
        n_pairs=len(proper),
        n_links=int(np.count_nonzero(proper.linked)),
        window=window,
        left_out=left_out,
    )
    if not window.is_open:
        keep &= window.contains(distances)
    used = frame[formula.variables]
    if not keep.all():
        block, used = block[keep], used[keep]
    variables = formula_table(used, formula, {name: block.distance})
    swapped = None
    by_end = any(_END.search(name) for factor in formula.factors for name in factor.loose)
    if by_end and _has_no_roles(proper, directed, origin):
        partners = {name: _other_end(name, frame.columns) for name in formula.variables}
        other = frame.loc[keep, list(partners.values())].set_axis(list(partners), axis=1)
        swapped = formula_table(other, formula)
    largest = distances.max(initial=0)
    block = replace(block, row=np.arange(len(block)))
    return FramePairs(meta, formula, block, variables, used.index, largest, repeats, swapped)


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


def _observed_rows(frame: pd.DataFrame, formula: Formula) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Drop the rows whose response is missing, and say so."""
    missing = frame[list(formula.response.variables)].isna().any(axis=1).to_numpy()
    if not missing.any():
        return frame, ()
    rest, first = frame[~missing], f"first: row {quote(frame.index[np.argmax(missing)])}"
    if missing.all() or _response(rest, formula).all():
        raise DataError(
            f"The response {formula.response.code!r} is missing in {missing.sum():,} of "
            f"{len(frame):,} rows ({first}) and never 0, and a missing response means that a pair "
            "was not observed. If it means no link, use .fillna(0)."
        )
    count = plural(int(missing.sum()), "unobserved pair")
    warn(f"Left out {count}, whose response is missing ({first}).")
    return rest, (count,)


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


def _response(frame: pd.DataFrame, formula: Formula) -> np.ndarray:
    response = formula.response
    if response.bare and isinstance(frame[response.bare].dtype, np.dtype):
        values = frame[response.bare].to_numpy()
    else:
        table = pd.DataFrame({name: plain(frame[name]) for name in response.variables})
        values = np.asarray(value_of(response.python, table))
    if values.shape != (len(frame),):
        raise DataError(f"The response {response.code!r} must give one value for each row.")
    linked = np.asarray(values == 1)
    bad = ~linked & (values != 0)
    if bad.any():
        example = "> 0" if values.dtype.kind in "iuf" else '== "yes"'
        raise DataError(
            f"The response {response.code!r} must be 0 or 1 (or False or True), but {bad.sum():,} "
            f"of {len(bad):,} values are not (first: "
            f"{first_row(pd.Series(values, index=frame.index), bad)}). "
            f"Make it a comparison, such as I({response.code} {example})."
        )
    return linked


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
    frame: pd.DataFrame, source: Hashable, target: Hashable
) -> tuple[pd.Index | None, np.ndarray | None, np.ndarray | None]:
    """Return the node ids and each row's two positions among them, if the frame names nodes."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names = [*frame.columns, *levels]
    ends = [find_column(names, "source", source), find_column(names, "target", target)]
    if None in ends or ends[0] == ends[1]:
        if source is not None or target is not None:
            raise DataError("Name two different columns of node ids, with source= and target=.")
        return None, None, None
    columns = [
        complete(frame.index.get_level_values(end).to_series() if end in levels else frame[end])
        for end in ends
    ]
    if (numbered := _small_numbers(*columns)) is not None:
        return numbered
    codes, ids = pd.factorize(pd.concat(columns, ignore_index=True))
    if ids.dtype == object:
        # One end may have been read as numbers and the other as text.
        same, ids = pd.factorize(pd.Index([str(node) for node in ids]))
        codes = same[codes]
    return ids, codes[: len(frame)], codes[len(frame) :]


def _small_numbers(*columns: pd.Series) -> tuple | None:
    """Do as `_nodes` without hashing, if the ids are small whole numbers; they keep their order."""
    ends = [column.to_numpy() for column in columns if column.dtype == np.int64 and len(column)]
    if len(ends) < 2 or (top := int(max(end.view(np.uint64).max() for end in ends))) > len(ends[0]):
        return None
    present = np.zeros(top + 1, bool)
    present[ends[0]] = present[ends[1]] = True
    codes = (end.copy() if present.all() else (np.cumsum(present) - 1).take(end) for end in ends)
    return pd.Index(np.flatnonzero(present)), *codes


def _coverage(block: Block, ids: pd.Index, rows: pd.Index) -> tuple[bool, bool, tuple[str, ...]]:
    """Say whether pairs come in both orders, and in several rows; remark on what is amiss."""
    (source, target), n, remarks = block.ends, len(ids), []
    dyads = pair_keys(source, target, n)
    dyads = dyads if (dyads[1:] > dyads[:-1]).all() else np.sort(dyads)
    distinct = 1 + np.count_nonzero(dyads[1:] != dyads[:-1]) if len(dyads) else 0
    listed = (
        distinct
        if distinct == len(dyads)
        else 1 + np.count_nonzero(np.diff(np.sort(source * n + target)))
    )
    if listed < len(dyads):
        first = pd.Index(source * n + target).duplicated().argmax()
        remarks.append(
            f"{len(dyads) - listed:,} of {len(dyads):,} rows repeat the nodes of an earlier row "
            f"(first: row {quote(rows[first])}), and count as further pairs. Drop them unless they "
            "are separate observations."
        )
        warn(remarks[0])
    directed = bool(listed > distinct)
    if directed:
        source, target = block[block.linked].ends
        if np.isin(source * n + target, target * n + source).all():
            remarks.append(MIRRORED)
    if listed < (possible := n * (n - 1) // (1 if directed else 2)):
        remarks.append(
            f"The frame holds {listed:,} of the {possible:,} pairs of its nodes. That is right if "
            "the others could not link or were not observed, but a sample of the unlinked pairs "
            "biases the fit."
        )
    return directed, bool(distinct < len(dyads)), tuple(remarks)
