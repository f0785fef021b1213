"""Ids as positions in a list of distinct ids.

It sorts and searches their hashes. With Arrow's hash tables, a light job on 10 M links takes 1.2
times as long, and 1.4 for text ids. Two texts can share a hash, so matches are checked, and Arrow
takes over where one fails.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Indices, Offsets, int64, kernel, prefetch
from lp_spark.kernels.hashing import id_keys, text_arrays
from lp_spark.kernels.lookup import LOOKAHEAD, Lookup

TEXT = pa.large_string()
# Integers that span at most this many per row are coded through an array.
CLOSE = 4


def encode(ids: pa.Array, node_type: str) -> tuple[pa.Array, Indices]:
    """The distinct ids, and which of them each row holds. Ids are 64-bit integers or `TEXT`."""
    if len(ids) and not ids.null_count:
        if ids.type != TEXT:
            low, high = (each.as_py() for each in pc.min_max(ids).values())
            if high - low < CLOSE * len(ids):
                values, codes = _encode_close(ids.to_numpy(), low, high - low + 1)
                return pa.array(values), codes
        keys = id_keys(ids, node_type)
        ordered = distinct(keys)
        codes = Lookup.of(ordered).find(keys)
        listed = ids.take(_example_rows(codes, len(ordered)))
        if ids.type != TEXT or _are_at(text_arrays(ids), text_arrays(listed), codes):
            return listed, codes
    coded = ids.dictionary_encode(null_encoding="encode")
    return coded.dictionary, coded.indices.to_numpy()


def in_key_order(ids: pa.Array, node_type: str) -> pa.Array:
    """Distinct ids, in the order in which they are numbered."""
    keys = id_keys(ids, node_type)
    order = np.argsort(keys)
    ordered = keys[order]
    if (ordered[1:] == ordered[:-1]).any():
        by_id = pc.sort_indices(ids).to_numpy()
        order = by_id[np.argsort(keys[by_id], kind="stable")]
    return ids.take(order)


def positions(ids: pa.Array, listed: pa.Array, keys: Lookup, node_type: str) -> Indices:
    """Where each id stands among those `listed`, which have these keys; or −1."""
    if listed.type == TEXT or not pa.types.is_integer(ids.type):
        ids = ids.cast(TEXT)
    if ids.type == listed.type and len(ids) and len(listed) and not ids.null_count:
        found = keys.find(id_keys(ids, node_type))
        if ids.type != TEXT or _are_at(text_arrays(ids), text_arrays(listed), found):
            return found
    return np.array(pc.index_in(ids, value_set=listed.cast(ids.type)).fill_null(-1))


def integers_if_spelt_so(ids: pa.Array) -> pa.Array:
    """Text ids as integers, if each would be written back just as it was read (not `007`)."""
    try:
        ids[:100].cast(pa.int64())  # Arrow would read on after a failure, and slowly
        numbers = ids.cast(pa.int64())
    except pa.ArrowInvalid:
        return ids
    return numbers if numbers.cast(ids.type).equals(ids) else ids


def as_kind(ids: pa.Array, kind: pa.DataType) -> pa.Array:
    """As integers or as `TEXT`. A text that spells no integer becomes null."""
    if kind == TEXT or (ids := integers_if_spelt_so(ids) if ids.type == TEXT else ids).type == kind:
        return ids.cast(kind)
    return pc.if_else(pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,17})$"), ids, None).cast(kind)


def as_ids(column: pa.Array | pa.ChunkedArray | np.ndarray) -> pa.Array:
    """One array of 64-bit integers or of `TEXT`."""
    column = pa.array(column) if isinstance(column, np.ndarray) else column
    column = column.cast(pa.int64() if pa.types.is_integer(column.type) else TEXT)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


@kernel
def _encode_close(values: Offsets, low: int, span: int) -> tuple[Offsets, Indices]:
    code_of, codes = np.zeros(span, np.int32), np.empty(len(values), np.int32)
    for value in values:
        code_of[value - low] = 1
    present = np.flatnonzero(code_of)
    for code, place in enumerate(present):
        code_of[place] = code
    for row, value in enumerate(values):
        codes[row] = code_of[value - low]
    return present + low, codes


@kernel
def _are_at(texts: tuple, listed: tuple, places: Indices) -> bool:
    """Whether each text equals the one at its place in the list. A place of −1 is passed over."""
    (bounds, text), (listed_bounds, listed_text), last = texts, listed, len(places) - 1
    for row, place in enumerate(places):
        prefetch(listed_bounds, int64(places[min(row + 2 * LOOKAHEAD, last)]))
        prefetch(listed_text, listed_bounds[places[min(row + LOOKAHEAD, last)]])
        if place < 0:
            continue
        start, other = np.uint64(bounds[row]), np.uint64(listed_bounds[place])
        length = np.uint64(bounds[row + 1]) - start
        if np.uint64(listed_bounds[place + 1]) - other != length:
            return False
        for at in range(length):
            if text[start + at] != listed_text[other + at]:
                return False
    return True


@kernel
def _example_rows(codes: Indices, count: int) -> Indices:
    rows = np.empty(count, np.int32)
    for row, code in enumerate(codes):
        rows[code] = row
    return rows
