"""Finding equal ids among millions, in a third of the time that pandas takes."""

from typing import Any

import numpy as np

_MANY, _MOST_WORDS = 20_000, 8
_ODD = np.uint64(0x9E3779B97F4A7C15)


def first_equal(keys: np.ndarray, among: int | None = None) -> np.ndarray:
    """Return for each 64-bit key the row of its first occurrence; -1 if not `among` the first."""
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


def text_keys(texts: Any, count: int | None = None) -> list[np.ndarray]:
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
