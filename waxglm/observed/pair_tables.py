"""Reading a user's table of pairs: its nodes, distances and response, and what is amiss."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote, warn
from waxglm.formula.factors import ENDS
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import complete, formula_table
from waxglm.network.columns import check_frame, column_unit, find_column, first_row, numbers
from waxglm.network.located import origin_of
from waxglm.observed.base import no_order
from waxglm.observed.frame import FramePairs
from waxglm.observed.metadata import MIRRORED, Metadata, Window
from waxglm.observed.response import Response, evaluated
from waxglm.pairs.blocks import Block, pair_keys, unit_weights

_END = re.compile(r"(?:^|(?<=_))(source|target)$")
# Endings that tell the two nodes apart, and give neither a role. pandas' merge makes the second.
_NUMBERINGS = [("1", "2"), ("_x", "_y"), ("_a", "_b"), ("_i", "_j"), ("_u", "_v")]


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
    n_rows = len(frame)
    frame, unobserved = _observed_rows(frame, formula, response)
    n_unobserved = n_rows - len(frame)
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
        directed, repeats, remarks = _coverage(
            block, ids, frame.index, others, response, n_unobserved
        )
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
    twins = {name: twin for name in formula.variables if (twin := _twin(name, frame, proper))}
    by_end = twins or any(_END.search(name) for factor in formula.factors for name in factor.loose)
    if by_end and not n_sources and _has_no_roles(proper, directed, origin):
        partners = {name: _other_end(name, frame.columns) for name in formula.variables} | twins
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


def _twin(name: str, frame: pd.DataFrame, block: Block) -> str | None:
    """Return ``sex2`` for ``sex1``, and the like, if the two give each node just one value."""
    for endings in _NUMBERINGS * (block.source is not None):
        for own, other in (endings, endings[::-1]):
            if name.endswith(own) and (twin := name.removesuffix(own) + other) in frame.columns:
                values = pd.factorize(pd.concat([frame[name], frame[twin]]))[0]
                for nodes in map(np.concatenate, (block.ends, block.ends[::-1])):
                    by_node = np.empty(nodes.max(initial=0) + 1, values.dtype)
                    by_node[nodes] = values
                    if (by_node[nodes] == values).all():
                        return twin
    return None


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
    block: Block,
    ids: pd.Index,
    rows: pd.Index,
    others: pd.DataFrame | None,
    response: Response,
    n_unobserved: int,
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
    if listed + n_unobserved < possible and response.has_zeros:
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
