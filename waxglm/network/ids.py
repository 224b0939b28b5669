"""Matching ids: those that links name with those of the nodes, and equal ones among millions."""

import re
import unicodedata
from numbers import Integral, Real

import numpy as np
import pandas as pd

from waxglm.errors import quote

_WHOLE = r"^(-?\d+)[.,]0+$"
_SAVED = r"\d\.\d{15,}e\+\d\d"  # numpy.savetxt
_MANY, _MOST_WORDS = 20_000, 8
_ODD = np.uint64(0x9E3779B97F4A7C15)


def as_text(ids: pd.Series) -> pd.Series:
    """Return ids as text, and missing ones as missing.

    If all are whole numbers that a spreadsheet or a gap has made floats, they lose their ".0".
    """
    if pd.api.types.infer_dtype(ids) != "string":
        return ids.astype(object).map(_text, na_action="ignore")
    known = ids.dropna()
    if len(known) and re.fullmatch(_SAVED, known.iloc[0]) and known.str.fullmatch(_SAVED).all():
        return as_text(ids.astype(float))
    floated = known.iloc[:1].str.match(_WHOLE).all() and known.str.match(_WHOLE).all()
    return ids.str.replace(_WHOLE, r"\1", regex=True) if floated else ids


def positions_of(ends: pd.Series, ids: pd.Index) -> np.ndarray:
    """Return where each of `ends` is among `ids`, or -1.

    Failing all else, 7, 7.0 and "7" match, and so do the two ways to compose an accent.
    """
    found = _look_up(ends, ids)
    if len(lost := np.flatnonzero((found < 0) & ends.notna().to_numpy())):
        codes, distinct = pd.factorize(ends.iloc[lost].astype(object))
        texts = pd.Index([composed(_text(node)) for node in ids], dtype=object)
        if texts.is_unique:
            wanted = [composed(_unfloated(_text(value))) for value in distinct]
            found[lost] = texts.get_indexer(pd.Index(wanted, dtype=object))[codes]
    return found


def composed(text: str) -> str:
    """Return text with each accent joined to its letter, as macOS does not save it."""
    return unicodedata.normalize("NFC", text)


def _look_up(ends: pd.Series, ids: pd.Index) -> np.ndarray:
    """Do as ``ids.get_indexer``, several times faster for close whole numbers and for text."""
    if (
        ends.dtype == ids.dtype == np.int64
        and len(ids)
        and 0 <= ids.min() <= ids.max() < 4 * len(ids)
    ):
        table = np.full(ids.max() + 3, -1)
        table[ids + 1] = np.arange(len(ids))
        return table.take(ends.to_numpy() + 1, mode="clip")
    if (own := text_keys(ids.array)) and (wanted := text_keys(ends.array, len(own))):
        rows = first_equal(np.concatenate([own[0], wanted[0]]), len(ids))
        if (rows[: len(ids)] == np.arange(len(ids))).all():
            found = rows[len(ids) :]
            for known, word in zip(own[1:], wanted[1:], strict=True):
                found[known[found] != word] = -1
            return found
    if ends.dtype == ids.dtype and isinstance(ids.dtype, pd.StringDtype):
        codes = pd.factorize(pd.concat([ids.to_series(), ends], ignore_index=True))[0][len(ids) :]
        return np.where(codes < len(ids), codes, -1)
    return ids.get_indexer(pd.Index(np.asarray(ends), tupleize_cols=False))


def are_distinct(ids: pd.Index) -> bool:
    """Do as ``ids.is_unique``, which would make a Python object of each text."""
    if (keys := text_keys(ids.array)) and (first_equal(keys[0]) == np.arange(len(ids))).all():
        return True
    if isinstance(ids.dtype, pd.StringDtype):
        return len(ids.array.unique()) == len(ids)
    # For sorted ids, the first question answers the second without hashing.
    return (ids.is_monotonic_increasing and ids.is_unique) or ids.is_unique


def near_miss(unknown: pd.Series, ids: pd.Index) -> str | None:
    """Describe an unknown id that is a known one but for case, spaces or leading zeros."""

    def loosely(value: object) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)|\s", "", _text(value).lower())

    known = {loosely(node): node for node in ids}
    for value in unknown.dropna().unique():
        if loosely(value) in known:
            return f"{quote(value)} looks like the node {quote(known[loosely(value)])}"
    return None


def _unfloated(text: str) -> str:
    exponent = re.fullmatch(r"\d(\.\d+)?e\+\d\d", text)  # As R and numpy write some.
    return _text(float(text)) if exponent else re.sub(_WHOLE, r"\1", text)


def _text(value: object) -> str:
    # Beyond 2**53 a float has lost digits, and must not pass for some other id.
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        return str(int(float(value)) if abs(float(value)) < 2**53 else value)
    return str(value)


def first_equal(keys: np.ndarray, among: int | None = None) -> np.ndarray:
    """Return for each 64-bit key the row of its first occurrence; -1 if not `among` the first.

    This takes a third of the time that pandas does.
    """
    keys, among = keys.view(np.uint64), len(keys) if among is None else among
    first, rows = None, None
    while first is None or len(keys):
        # Each slot of a hash table takes its earliest key; those that it displaces try again.
        keys, bits = keys * _ODD, among.bit_length() + 1
        slots = (keys >> np.uint64(64 - bits)).view(np.int64)
        table = np.full(1 << bits, -1, np.int32)
        table[slots[:among][::-1].copy()] = np.arange(among - 1, -1, -1, dtype=np.int32)
        held = table[slots]
        again = np.flatnonzero((keys[held] != keys) & (held >= 0))
        if first is None or rows is None:
            first, rows = held.astype(np.int64), again
        else:
            first[rows], rows = np.where(held >= 0, rows[held], -1), rows[again]
        keys, among = keys[again], int(np.searchsorted(again, among))
    return first


def text_keys(
    texts: pd.api.extensions.ExtensionArray, count: int | None = None
) -> list[np.ndarray]:
    """Return `count` arrays of whole numbers that together identify each text.

    The first is a hash, and the others settle collisions. There are none unless Arrow holds the
    texts, and they are many and short.
    """
    if getattr(texts.dtype, "storage", None) != "pyarrow" or len(texts) < _MANY:
        return []
    array = texts.__arrow_array__().cast("large_string").combine_chunks()
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int64)[array.offset :][: len(texts) + 1]
    starts, sizes = offsets[:-1], np.diff(offsets)
    needed = -(-sizes.max() // 8)
    if array.null_count or not 0 < needed <= (count or _MOST_WORDS):
        return []
    padded = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(72, np.uint8)])
    from_each_byte = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([256 ** min(max(size, 0), 8) - 1 for size in range(-64, 65)], np.uint64)
    key, *words = (
        from_each_byte[8 * k :][starts] & masks[64 - 8 * k :][sizes] for k in range(count or needed)
    )
    for word in words:  # Each step can be undone, given the word.
        key = (key ^ key >> np.uint64(29)) * _ODD + word
    return [key, *words]
