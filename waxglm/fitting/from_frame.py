"""A data frame's rows as the pairs of a fit."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from waxglm.errors import DataError, plural, quote, warn
from waxglm.fitting.design import evaluate, plain
from waxglm.fitting.factors import ENDS
from waxglm.fitting.formula import Formula
from waxglm.fitting.observed import MIRRORED, About, Observed, Window
from waxglm.network.columns import check_frame, column_unit, find_column, first_row, numbers
from waxglm.pairs.blocks import Block, unit_weights


@dataclass(frozen=True, eq=False)
class FramePairs(Observed):
    """A private copy of the rows and columns that a fit uses, as a single block."""

    about: About
    formula: Formula
    block: Block
    variables: pd.DataFrame
    index: pd.Index
    largest: float
    swapped: pd.DataFrame | None = None

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        return iter([self.block])

    def table(self, block: Block) -> pd.DataFrame:  # noqa: D102
        return self.variables

    def lengths(self) -> np.ndarray:  # noqa: D102
        return self.block.distance[self.block.linked]

    def diameter(self) -> float:  # noqa: D102
        return self.largest

    def links(self) -> tuple[Block, pd.DataFrame]:  # noqa: D102
        return self.block[self.block.linked], self.variables[self.block.linked]

    def listed(self) -> tuple[pd.DataFrame, pd.Index, Block]:  # noqa: D102
        return self.variables, self.index, self.block

    def mirror(self, block: Block) -> pd.DataFrame | None:  # noqa: D102
        return self.swapped

    def instance(self, block: Block, row: int) -> str:  # noqa: D102
        return f"row {quote(self.index[row])}, {super().instance(block, row)}"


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
    if loops := int((~keep).sum()):
        left_out += (f"{plural(loops, 'row')} with the same node at both ends",)
        warn(
            f"Left out {left_out[-1]} (first: row {quote(frame.index[np.argmin(keep)])}). If the "
            "two columns number different sets of nodes, give each set its own ids."
        )
    directed, remarks = (
        (False, ()) if ids is None else _coverage(block[keep], ids, frame.index[keep])
    )
    about = About(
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
        n_pairs=int(keep.sum()),
        n_links=int(block.linked[keep].sum()),
        window=window,
        left_out=left_out,
    )
    if not window.is_open:
        keep &= window.contains(distances)
    used = frame[formula.variables]
    if not keep.all():
        block, used = block[keep], used[keep]
    variables = formula_table(used, formula, for_learning=True)
    if name in formula.variables:
        variables[name] = block.distance
    swapped = None
    undirected = not directed and frame.attrs.get("waxglm", {}).get("directed") is False
    if undirected and not formula.treats_ends_alike:
        partners = {name: _other_end(name, frame.columns) for name in formula.variables}
        other = frame.loc[keep, list(partners.values())].set_axis(list(partners), axis=1)
        swapped = formula_table(other, formula, for_learning=True)
    largest = distances.max(initial=0)
    return FramePairs(about, formula, block, variables, used.index, largest, swapped)


def _other_end(name: str, columns: pd.Index) -> str:
    """Return the column that holds the same fact of a pair's other node, if there is one."""
    other = re.sub(r"(?:^|(?<=_))(source|target)$", lambda end: ENDS[1 - ENDS.index(end[0])], name)
    return other if other in columns else name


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


def formula_table(frame: pd.DataFrame, formula: Formula, for_learning: bool) -> pd.DataFrame:
    """Return a copy of the formula's variables in plain dtypes; missing values are an error."""
    columns = {}
    for name in formula.variables:
        use = formula.use_of(name)
        # New data need no categories of their own: patsy codes them by the levels it learned.
        use = "value" if use == "levels" and not for_learning else use
        columns[name] = plain(_complete(frame[name]), use).copy().reset_index(drop=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def check_distances(column: pd.Series) -> np.ndarray:
    """Return a column of distances as floats; each must be a finite number of at least 0."""
    values = numbers(_complete(column))
    bad = ~((values >= 0) & (values < np.inf))
    if bad.any():
        raise DataError(
            f"{bad.sum():,} of {len(values):,} distances in {quote(column.name)} are negative, "
            f"infinite or blank (first: {first_row(column, bad)}). Correct or drop those rows."
        )
    return values


def _complete(column: pd.Series) -> pd.Series:
    missing = column.isna().to_numpy()
    if missing.any():
        raise DataError(
            f"Column {quote(column.name)} is missing in {missing.sum():,} of {len(column):,} rows "
            f"(first: row {quote(column.index[np.argmax(missing)])}). Fill it in, or drop those "
            f"rows with .dropna(subset=[{quote(column.name)}])."
        )
    return column


def _response(frame: pd.DataFrame, formula: Formula) -> np.ndarray:
    response = formula.response
    table = pd.DataFrame({name: plain(frame[name]) for name in response.variables})
    values = np.asarray(evaluate(response.python, table))
    if values.shape != (len(frame),):
        raise DataError(f"The response {response.code!r} must give one value for each row.")
    bad = ~pd.Series(values).isin([0, 1, False, True]).to_numpy()
    if bad.any():
        example = "> 0" if values.dtype.kind in "iuf" else '== "yes"'
        raise DataError(
            f"The response {response.code!r} must be 0 or 1 (or False or True), but {bad.sum():,} "
            f"of {len(bad):,} values are not (first: "
            f"{first_row(pd.Series(values, index=frame.index), bad)}). "
            f"Make it a comparison, such as I({response.code} {example})."
        )
    return np.asarray(values == 1)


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
    candidates = candidates or [
        v
        for v in formula.variables
        if frame[v].dtype.kind in "iuf" and not frame[v].isin([0, 1]).all()
    ]
    if len(candidates) == 1:
        try:
            return candidates[0], check_distances(frame[candidates[0]])
        except DataError:
            if needed:
                raise
    if needed:
        raise DataError("truncate= needs to know the distances. Name their column with distance=.")
    return None, np.full(len(frame), np.nan)


def origin_of(frame: pd.DataFrame) -> dict:
    """Return what `Network.pairs` recorded, unless rows or distances have changed since."""
    origin = frame.attrs.get("waxglm", {})
    if origin.get("rows") != len(frame) or "distance" not in frame.columns:
        return {}
    total = pd.to_numeric(frame["distance"], errors="coerce").sum()
    return origin if np.isclose(total, origin["total_distance"], 1e-9, 0) else {}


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
        _complete(frame.index.get_level_values(end).to_series() if end in levels else frame[end])
        for end in ends
    ]
    codes, ids = pd.factorize(pd.concat(columns, ignore_index=True))
    if ids.dtype == object:
        # One end may have been read as numbers and the other as text.
        same, ids = pd.factorize(pd.Index([str(node) for node in ids]))
        codes = same[codes]
    return ids, codes[: len(frame)], codes[len(frame) :]


def _coverage(block: Block, ids: pd.Index, rows: pd.Index) -> tuple[bool, tuple[str, ...]]:
    """Say whether pairs come in both orders, and remark on any that are repeated or absent."""
    assert block.source is not None and block.target is not None
    n, remarks = len(ids), []
    keys, reverse = pd.Index(block.source * n + block.target), block.target * n + block.source
    repeated = np.zeros(len(keys), bool) if keys.is_unique else keys.duplicated()
    if repeated.any():
        remarks.append(
            f"{repeated.sum():,} of {len(keys):,} rows repeat the nodes of an earlier row (first: "
            f"row {quote(rows[np.argmax(repeated)])}), and count as further pairs. Drop them "
            "unless they are separate observations."
        )
        warn(remarks[0])
    mixed = (block.source < block.target).any() and (block.source > block.target).any()
    directed = bool(mixed and keys.isin(reverse).any())
    if directed and keys[block.linked].isin(reverse[block.linked]).all():
        remarks.append(MIRRORED)
    listed, possible = len(keys) - int(repeated.sum()), n * (n - 1) // (1 if directed else 2)
    if listed < possible:
        remarks.append(
            f"The frame holds {listed:,} of the {possible:,} pairs of its nodes. That is right if "
            "the others could not link or were not observed, but a sample of the unlinked pairs "
            "biases the fit."
        )
    return directed, tuple(remarks)
