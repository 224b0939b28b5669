"""A user's table as the source of a fit's pairs: its nodes, distances and response."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote, warn
from waxglm.families.family import Family
from waxglm.formula.factors import ENDS
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import complete, formula_table, response_of
from waxglm.network.columns import check_frame, column_unit, find_column
from waxglm.network.located import check_distances, origin_of
from waxglm.network.network import Network
from waxglm.observed.data import PairData
from waxglm.observed.metadata import MIRRORED, Budget, Metadata, Window
from waxglm.observed.source import Source, no_order, number_nodes, read_trials, too_few_clusters
from waxglm.observed.variables import Variables
from waxglm.pairs import Block, Groups, Rows
from waxglm.pairs.blocks import count_pairs, pair_keys
from waxglm.pairs.expressions import Expression

_END = re.compile(r"(?:^|(?<=_))(source|target)$")
# Endings that tell the two nodes apart, and give neither a role. pandas' merge makes the second.
_NUMBERINGS = [("1", "2"), ("_x", "_y"), ("_a", "_b"), ("_i", "_j"), ("_u", "_v")]


@dataclass(frozen=True, eq=False)
class Frame(Source):
    """A private copy of the rows of a `frame` that a fit uses, which are the pairs of `block`.

    `largest` is the greatest distance before truncation. The order of a pair's nodes is arbitrary
    if it `lacks_roles`; None leaves that to the nodes. `used` has the columns that draws keep.
    """

    frame: pd.DataFrame
    block: Block
    meta: Metadata
    largest: float
    repeats: bool
    lacks_roles: bool | None
    used: list
    dyads = None

    @cached_property
    def columns(self) -> list[str]:  # noqa: D102
        return list(self.frame.columns)

    @cached_property
    def node_of(self) -> np.ndarray:  # noqa: D102
        return np.arange(self.meta.n_nodes or 0)

    @cached_property
    def clusters(self) -> Groups:  # noqa: D102
        codes, names = self._clusters
        return Groups(len(names), Expression("row", codes))

    @cached_property
    def cluster_names(self) -> pd.Index:  # noqa: D102
        return pd.Index(list(self._clusters[1]), tupleize_cols=False)

    @cached_property
    def vertices(self) -> Groups:  # noqa: D102
        keys = np.array(self.block.ends) + len(self.node_of) * self._clusters[0]
        codes, distinct = number_nodes(pd.Series(keys.ravel(), copy=False))
        return Groups(len(distinct), *(Expression("row", end) for end in codes.reshape(2, -1)))

    def variables(self, formula: Formula, trials: Hashable = None) -> Variables:  # noqa: D102
        name, known = self.meta.distance, {self.meta.distance: self.block.distance}
        table = formula_table(self.frame, formula, known).drop(columns=[name], errors="ignore")
        if self.is_column(trials):
            table[str(trials)] = read_trials(self.frame, trials)
        columns = {key: (values, "row") for key, values in table.items()}
        return Variables(columns, {}, name if name in formula.variables else None)

    def mirror(self, formula: Formula, variables: Variables, block: Block) -> pd.DataFrame | None:  # noqa: D102
        frame = self.frame
        twins = {name: twin for name in formula.variables if (twin := _twin(name, frame, block))}
        by_end = twins or any(_END.search(name) for f in formula.factors for name in f.loose)
        if not by_end or self.lacks_roles is False or block.source is None:
            return None
        if self.lacks_roles is None and not np.isin(*map(pd.unique, block.ends)).any():
            return None
        partners = {name: _other_end(name, frame.columns) for name in formula.variables} | twins
        swapped = frame[list(partners.values())].set_axis(list(partners), axis=1)
        return formula_table(swapped, formula)

    def diameter(self) -> float:  # noqa: D102
        return self.largest

    def simulated(self, edges: Rows, values: dict) -> pd.DataFrame:  # noqa: D102
        meta, columns = self.meta, {}
        if meta.ids is not None:
            columns = {"source": meta.ids[self.block.source], "target": meta.ids[self.block.target]}
        columns |= {name: self.frame[name].array for name in self.used[1:] if name is not None}
        for name, each in (values or {self.used[0]: np.ones(edges.cost, np.int64)}).items():
            columns[name] = np.zeros(len(self.block), each.dtype)
            columns[name][edges.block.row] = each
        return pd.DataFrame(columns, copy=True).set_axis(self.frame.index)

    def as_networks(self, edges: Rows, values: dict) -> list[Network]:  # noqa: D102
        ids, codes = pd.Series(self.meta.nodes.labels.to_flat_index()), self._clusters[0]
        source, target = map(ids.array.take, edges.block.ends)
        table = pd.DataFrame({"source": source, "target": target} | values)
        build = partial(Network, directed=self.meta.directed, weight=next(iter(values), False))
        return [
            build(ids.take(own).to_frame("id"), table[codes[edges.block.row] == k])
            for k in range(self.clusters.size)
            for own in [np.unique(self.block[codes == k].ends)]
        ]

    def facts(self, pair: Block) -> list[str]:  # noqa: D102
        ids, facts = self.meta.ids, [f"row {quote(self.frame.index[pair.row][0])}"]
        if ids is not None:
            facts.append(f"nodes {quote(ids[pair.ends[0][0]])} and {quote(ids[pair.ends[1][0]])}")
        return facts

    @cached_property
    def _clusters(self) -> tuple[np.ndarray, pd.Index]:
        if self.meta.cluster is None:
            return np.zeros(len(self.block), np.intp), pd.RangeIndex(1)
        return pd.factorize(complete(self.frame[self.meta.cluster]))


def observe_frame(
    frame: pd.DataFrame,
    text: str,
    family: Family,
    window: Window,
    has_roles: bool = False,
    distance: Hashable = None,
    source: Hashable = None,
    target: Hashable = None,
    cluster: Hashable = None,
) -> PairData:
    """Check the formula `text` and the columns it uses, and return the pairs that it will see.

    The user may have said that a pair's source and target are not alike: it `has_roles`.
    """
    formula = Formula.parse(text, check_frame(frame, "pair table").columns)
    trials = family.trials if Source.is_column(family.trials) else None
    for role, column in [("cluster", cluster), ("trials", trials)]:
        if column is not None:
            find_column(frame.columns, role, column)
    origin, n_rows = origin_of(frame), len(frame)
    frame, unobserved = _observed_rows(frame, formula, family.has_zeros, trials)
    name, distances = _distances(frame, formula, distance, needed=not window.is_open)
    ids, n_sources, *ends = _nodes(frame, source, target, origin.get("two_mode", False))
    origin, n_unobserved = origin if name == "distance" else {}, n_rows - len(frame)
    block, left_out = Block.unlinked(distances, *ends), (*origin.get("left_out", ()), *unobserved)
    if ends and (loops := ends[0] == ends[1]).any():
        left_out += (f"{plural(int(loops.sum()), 'row')} with the same node at both ends",)
        warn(
            f"Left out {left_out[-1]} (first: row {quote(frame.index[np.argmax(loops)])}). If the "
            "two columns number different sets of nodes, give each set its own ids."
        )
        frame, block = frame[~loops], block[~loops]
    linked, value = family.read(
        response_of(formula.response, frame), read_trials(frame, family.trials)
    )
    block, directed, repeats = replace(block, linked=linked, value=value), False, False
    remarks: list[str] = []
    if ids is not None:
        others = None if cluster is not None else frame[formula.variables]
        absent = n_unobserved if family.has_zeros else np.inf
        directed, repeats, remarks = _coverage(block, ids, frame.index, others, absent)
        directed = directed or origin.get("directed", has_roles and not n_sources)
    meta = Metadata(
        label=origin.get("label", f"{name} (units of the column)"),
        unit=origin.get("unit", column_unit(name)),
        n_nodes=None if ids is None else len(ids),
        directed=directed,
        n_pairs=len(block),
        n_edges=int(np.count_nonzero(linked)),
        window=window,
        name=origin.get("name"),
        distance=name,
        ids=ids,
        left_out=left_out,
        axes=tuple(origin.get("axes", ())),
        remarks=tuple(remarks),
        ends=("source" if source is None else source, "target" if target is None else target),
        first=n_sources,
        cluster=cluster,
    )
    block, places = window.numbered(block)
    frame = pd.DataFrame(frame if window.is_open else frame.iloc[places]).assign()
    lacks_roles = False if directed or n_sources else ("directed" in origin) or None
    used = [formula.response.bare or "edge", name, cluster, *formula.variables, trials]
    own = Frame(frame, block, meta, distances.max(initial=0), repeats, lacks_roles, used)
    if cluster is not None and (count := own.clusters.size) < 3:
        raise too_few_clusters(count, cluster)
    return PairData.of(meta, formula, family, own, None, (block, frame.index), Budget())


def _twin(name: str, frame: pd.DataFrame, block: Block) -> str | None:
    """Return ``sex2`` for ``sex1``, and the like, if the two give each node just one value."""
    for endings in () if block.source is None else _NUMBERINGS:
        for own, other in (endings, endings[::-1]):
            if name.endswith(own) and (twin := name.removesuffix(own) + other) in frame.columns:
                values = pd.factorize(pd.concat([frame[name], frame[twin]]))[0]
                for nodes in map(np.concatenate, (block.ends, block.ends[::-1])):
                    table = np.empty(nodes.max(initial=0) + 1, values.dtype)
                    table[nodes] = values
                    if (table[nodes] == values).all():
                        return twin
    return None


def _other_end(name: str, columns: pd.Index) -> str:
    """Return the column that holds the same fact of a pair's other node; else `name` itself."""
    other = _END.sub(lambda end: ENDS[1 - ENDS.index(end[0])], name)
    if other not in columns:
        raise no_order(f"{quote(name)} belongs to just one of the two nodes of a pair")
    return other


def _observed_rows(
    frame: pd.DataFrame, formula: Formula, has_zeros: bool, trials: Hashable
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Drop the rows whose response is missing or has no trials, and say so."""
    idle: tuple[str, ...] = ()
    if trials is not None:
        seen = frame[list(formula.response.variables)].fillna(0).any(axis=1)
        if (none := (frame[trials] == 0) & ~seen).any():
            frame, idle = frame[~none], (f"{plural(int(none.sum()), 'pair')} with no trials",)
    missing = frame[list(formula.response.variables)].isna().any(axis=1).to_numpy()
    if not missing.any():
        return frame, idle
    rest, first = frame[~missing], f"first: row {quote(frame.index[np.argmax(missing)])}"
    if missing.all() or (has_zeros and (response_of(formula.response, rest) != 0).all()):
        raise DataError(
            f"The response {formula.response.code!r} is missing in {missing.sum():,} of "
            f"{len(frame):,} rows ({first}) and never 0, and a missing response means that a pair "
            "was not observed. If it means no link, use .fillna(0); if not, drop those rows."
        )
    count = plural(int(missing.sum()), "unobserved pair")
    warn(f"Left out {count}, whose response is missing ({first}).")
    return rest, (*idle, count)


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
        return name, check_distances(complete(frame[name]))
    candidates = [column for column in frame.columns if find_column([column], "distance")]
    candidates = ["distance"] if "distance" in candidates else candidates
    if len(candidates) == 1:
        try:
            return candidates[0], check_distances(complete(frame[candidates[0]]))
        except DataError:
            if needed:
                raise
    if needed:
        raise DataError("truncate= needs to know the distances. Name their column with distance=.")
    return None, np.full(len(frame), np.nan)


def _nodes(frame: pd.DataFrame, source: Hashable, target: Hashable, two_mode: bool) -> tuple:
    """Return the node ids, `Metadata.first`, and if known each row's two places among the ids."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names = [*frame.columns, *levels]
    ends = [find_column(names, "source", source), find_column(names, "target", target)]
    if None in ends or ends[0] == ends[1]:
        if source is not None or target is not None:
            raise DataError("Name two different columns of node ids, with source= and target=.")
        return None, 0
    columns = [
        complete(frame.index.get_level_values(end).to_series() if end in levels else frame[end])
        for end in ends
    ]
    if two_mode:
        (first, sources), (second, targets) = map(pd.factorize, columns)
        return sources.append(targets), len(sources), first, second + len(sources)
    codes, ids = number_nodes(pd.concat(columns, ignore_index=True))
    return ids, 0, codes[: len(frame)], codes[len(frame) :]


def _coverage(
    block: Block, ids: pd.Index, rows: pd.Index, others: pd.DataFrame | None, absent: float
) -> tuple[bool, bool, list[str]]:
    """Say whether pairs come in both orders, and in several rows; remark on what is amiss.

    Rows may repeat a pair if they differ in the variables `others`, or if that is None. So many
    pairs may be `absent` for good reason.
    """
    (source, target), n, remarks = block.ends, len(ids), []
    listed = _count(keys := pair_keys(source, target, n, True), n)
    distinct = listed if (source < target).all() else _count(pair_keys(source, target, n), n)
    if listed < len(block) and others is not None:
        again = others.set_index(keys).reset_index(allow_duplicates=True).duplicated().to_numpy()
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
    possible = count_pairs(n, directed)
    possible = possible if (sources & targets).any() else int(sources.sum() * targets.sum())
    if listed + absent < possible:
        remarks.append(
            f"The frame holds {listed:,} of the {possible:,} pairs of its nodes. That is right if "
            "the others could not link or were not observed, but a sample of the unlinked pairs "
            "biases the fit."
        )
    return directed, bool(distinct < len(block)), remarks


def is_mirrored(source: np.ndarray, target: np.ndarray, value: np.ndarray | None, n: int) -> bool:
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
