"""Matching ids: those that edges name with those of the nodes, and equal ones among millions."""

import re
import unicodedata
from numbers import Integral, Real

import numpy as np
import pandas as pd

from waxglm.errors import quote

_WHOLE = r"^(-?\d+)[.,]0+$"
_SAVED = r"\d\.\d{15,}e\+\d\d"  # numpy.savetxt
_MOST_BYTES = 64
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
    whole = ends.dtype == ids.dtype == np.int64
    if whole and len(ids) and 0 <= ids.min() <= ids.max() < 4 * len(ids):
        table = np.full(ids.max() + 3, -1)
        table[ids + 1] = np.arange(len(ids))
        return table.take(ends.to_numpy() + 1, mode="clip")
    if isinstance(ids.dtype, pd.StringDtype) and isinstance(ends.dtype, pd.StringDtype):
        return _text_codes(ids.append(pd.Index(ends)), len(ids))[len(ids) :]
    return ids.get_indexer(pd.Index(np.asarray(ends), tupleize_cols=False))


def are_distinct(ids: pd.Index) -> bool:
    """Do as ``ids.is_unique``, which would make a Python object of each text."""
    if isinstance(ids.dtype, pd.StringDtype):
        return np.array_equal(_text_codes(ids, len(ids)), np.arange(len(ids)))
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


def _text_codes(texts: pd.Index, among: int) -> np.ndarray:
    """Return for each text its row `among` the first so many, if those are distinct; or -1.

    Short texts that Arrow holds are hashed as 64-bit words, in a quarter of the time of pandas.
    """
    if texts.dtype.storage == "pyarrow" and not texts.hasnans:
        from pyarrow import compute

        array = texts.array.__arrow_array__().combine_chunks()
        longest = compute.binary_length(array).to_numpy().max(initial=0)
        if 0 < longest <= _MOST_BYTES:
            count = -(-longest // 8)
            # No text holds this byte, so padding makes no two alike.
            padded = compute.ascii_rpad(array, 8 * count, b"\xff").buffers()[2]
            key, *words = np.ndarray((len(texts), count), np.uint64, padded).T
            for word in words:  # Each step can be undone, so equal words rule out a collision.
                key = (key ^ key >> np.uint64(29)) * _ODD + word
            rows = _first_equal(key, among)
            if all(((word[rows] == word) | (rows < 0)).all() for word in words):
                return rows
    codes = pd.factorize(texts)[0]
    return np.where(codes < among, codes, -1)


def _first_equal(keys: np.ndarray, among: int) -> np.ndarray:
    """Return for each 64-bit key the row of its first occurrence; -1 if not `among` the first."""
    # Each slot of a hash table takes its earliest key; those that it displaces try again.
    keys, bits = keys * _ODD, among.bit_length() + 1
    slots = (keys >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(1 << bits, -1, np.int32)
    table[slots[:among][::-1].copy()] = np.arange(among, dtype=np.int32)[::-1]
    rows = table[slots].astype(np.int64)
    if len(again := np.flatnonzero((keys[rows] != keys) & (rows >= 0))):
        found = _first_equal(keys[again], int(np.searchsorted(again, among)))
        rows[again] = np.append(again, -1)[found]
    return rows
