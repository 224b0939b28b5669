"""Reading the cells of a text table: ids stay text, and numbers become numbers."""

import io
import re
import threading
import warnings
from collections.abc import Collection, Hashable
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from waxglm.errors import DataError, quote
from waxglm.network.columns import column_of
from waxglm.network.reading.layout import MISSING_NUMBERS, SPACES, Layout, is_number
from waxglm.network.reading.opening import parsing
from waxglm.network.writing import MISSING, unescaped

_WHOLE = r"[-+]?\d+"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})*"
# Before version 3.1, pandas by default drops the last digits of some numbers.
_EVERY_DIGIT = {"float_precision": "round_trip"} if pd.__version__[:4] < "3.1." else {}

# Two threads that changed the warning filters at once would each restore the other's.
# pandas changes them in many of its calls, so a reader holds this from start to end.
FILTERS = threading.RLock()

_CHUNK = 1 << 18


def read_cells(
    layout: Layout, skip: int, names: list, ids: Collection[Hashable], exact: Collection = ()
) -> pd.DataFrame:
    """Return the rows below the first `skip` lines, indexed by their number from 1.

    The columns `ids` hold text, or whole numbers that were written in just the usual way. The
    columns `exact` hold text, with nothing trimmed and nothing but an empty cell missing.
    """
    if len(layout.rows) < 100 and all(row.end <= skip for row in layout.rows):
        return pd.DataFrame(columns=names, dtype=object)
    # A quoted line break above the data would make pandas skip another number of lines.
    file = layout.file if skip < 2 else None
    data = file.data if file else ("\n" * skip + layout.text.split("\n", skip)[-1]).encode()
    missing = {name: [""] if name in exact else MISSING for name in names} if exact else MISSING

    def read(dtype: object) -> pd.DataFrame:
        remedy = "Give every row the same number of cells, and put text in double quotation marks."
        with parsing("as a table", remedy), warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Such columns are read again.
            return pd.read_csv(
                file.path if file else io.BytesIO(data),
                compression=None,
                skiprows=skip if file else 0,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=names,
                index_col=False,
                dtype=dtype,
                skipinitialspace=layout.separator != "\t",
                na_values=missing,
                quotechar=layout.quote,
                keep_default_na=False,
                **(_EVERY_DIGIT if layout.is_ours else {}),
            )

    # Whole numbers are read and joined several times faster than text.
    table = read(str if _has_padding(data, layout.separator) or _has_both_marks(layout) else None)
    as_text = {*exact, *(name for name in names if _was_spoiled(table[name], name in ids))}
    if any(infer_dtype(table[name]) != "string" for name in as_text):
        table = read(dict.fromkeys([*ids, *as_text], str))
    table.index += 1
    texts = [name for name in names if table[name].dtype.kind == "O"]
    untidy = not data.isascii() or any(mark in data for mark in (b" ", b"\t", b"'"))
    if untidy:
        for name in texts:
            table[name] = _trimmed(table[name], name in exact)
    keep = np.logical_or.reduce([table[name].notna().to_numpy() for name in names])
    keep &= ~_repeats_header(table, texts)
    table = table if keep.all() else table[keep].copy()
    _require_whole_rows(layout, table)
    for name in set(texts) - {*ids, *exact}:
        table[name] = typed(table[name], layout)
    return table


def _was_spoiled(column: pd.Series, is_id: bool) -> bool:
    """Whether pandas' own choice of type may have lost something."""
    kind = infer_dtype(column)
    if is_id or column.dtype == object:
        return kind != "string" and (kind != "integer" or column.dtype == object)
    return kind == "floating" and column.abs().max() >= 2**53


def _has_padding(data: bytes, separator: str) -> bool:
    """Whether some number may start with a zero or a plus sign, which reading it would lose."""
    codes = np.frombuffer(data, np.uint8)
    if re.match(rb'(\xef\xbb\xbf)?"?0\d', data):
        return True
    for start in range(0, len(codes), _CHUNK):
        part = codes[start : start + _CHUNK + 2]
        # All the marks that can come before a number are at most "-", or are the separator.
        starts = part[:-2] <= ord("-")
        if separator in ";|":
            starts |= part[:-2] == ord(separator)
        at = np.flatnonzero(starts & (part[1:-1] == ord("0")))
        at = at[part[at + 2] - ord("0") < 10]
        if len(at) and ((part[at] != ord("-")) | (codes[start + at - 1] | 32 != ord("e"))).any():
            return True
    return b"+" in data and data.count(b"+") > data.count(b"e+") + data.count(b"E+")


def _has_both_marks(layout: Layout) -> bool:
    """Whether there are decimal commas, and also points that may mark thousands."""
    commas = layout.separator != "," and re.search(r"\d,\d", layout.text[:100_000])
    return bool(commas and re.search(r"\d\.\d{3}\b", layout.text))


def _trimmed(column: pd.Series, exact: bool) -> pd.Series:
    if infer_dtype(column) != "string":  # Then it is all missing.
        return column
    if exact:
        return unescaped(column)
    column = unescaped(column.str.strip())
    return column.mask(column.isin(MISSING))


def _repeats_header(table: pd.DataFrame, texts: list) -> np.ndarray:
    """Mark the rows that are the header again, as where two files were joined."""
    named = [name for name in table.columns if isinstance(name, str) and len(name) > 1]
    if len(named) < 2 or not set(named) <= set(texts):
        return np.zeros(len(table), bool)
    return np.logical_and.reduce([(table[name] == name).to_numpy(bool) for name in named])


def _require_whole_rows(layout: Layout, table: pd.DataFrame) -> None:
    """Refuse a row that is short, where that shifts its cells or shows that the file was cut."""
    short = table.iloc[:, -1].isna().to_numpy()
    if (
        layout.separator == SPACES
        and short.any()
        and "\\N" not in layout.text
        and '""' not in layout.text
    ):
        raise DataError(
            f"Row {table.index[np.argmax(short)]:,} has fewer than {table.shape[1]} cells, and "
            "with spaces between them there is no telling which is missing. Fill it with NA, and "
            "put quotation marks around names that hold spaces."
        )
    last = layout.text[layout.text.rfind("\n") + 1 :]
    if short[-1:].any() and last.strip() and last.count(layout.separator) < layout.width - 1:
        raise DataError(
            f"Its last line, {last!r:.60}, has fewer than {layout.width} cells, so the file seems "
            "to be cut short. Save it again, or complete or remove that line."
        )


def typed(column: pd.Series, layout: Layout) -> pd.Series:
    """Convert a column of text if it holds only numbers, or only True and False."""
    if column.dtype.kind != "O":
        return column
    known = column[column.notna() & ~column.isin(MISSING_NUMBERS)]
    if len(known) and known.isin(["True", "False", "TRUE", "FALSE"]).all():
        return known.isin(["True", "TRUE"]).reindex(column.index)
    if not len(known) or not all(map(is_number, known.iloc[:50])):
        return column
    commas, points = (known.str.contains(mark, regex=False).any() for mark in ",.")
    # 1,234 may be a thousand or just over one, and 007 is a code. Both stay text.
    if commas and (points or (layout.separator != ";" and known.str.fullmatch(_THOUSANDS).all())):
        return column
    grouped = points and known.str.replace(".", ",").str.fullmatch(_THOUSANDS).all()
    if grouped and _has_both_marks(layout):
        raise DataError(
            f"Column {quote(column.name)} has numbers such as {quote(max(known, key=len))}, but "
            "others have decimal commas, so the point may mark thousands. Save it without marks "
            "for thousands."
        )
    if not commas and not points and known.str.match(r"0\d").any():
        return column
    plain = known.str.replace(",", ".", regex=False).astype(object)
    with suppress(ValueError):
        values = plain.astype(float)
        if values.abs().max() < 2**53:
            if len(known) == len(column) and known.str.fullmatch(_WHOLE).all():
                return values.astype(np.int64)
        elif known.str.fullmatch(_WHOLE).all():
            cells = plain.reindex(column.index)
            return column_of([None if pd.isna(c) else int(c) for c in cells]).set_axis(cells.index)
        return values.reindex(column.index)
    return column
