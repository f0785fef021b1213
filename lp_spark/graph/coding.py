"""Ids as positions in a list of distinct ids.

Sorting and searching their hashes is several times as fast as Arrow's hash tables. Two texts can
share a hash, so matches are checked, and Arrow takes over where one fails.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Indices, Keys, Offsets, int64, kernel, prefetch
from lp_spark.kernels.hashing import id_keys

TEXT = pa.large_string()
# Integers that span at most this many per row are coded through an array.
CLOSE = 4
LOOKAHEAD = 16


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
        codes = _search(ordered, keys)
        listed = ids.take(_example_rows(codes, len(ordered)))
        if ids.type != TEXT or listed.take(codes).equals(ids):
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


def positions(ids: pa.Array, listed: pa.Array, keys: Keys, node_type: str) -> Indices:
    """Where each id stands among those `listed`, which have these ascending keys; or −1."""
    if listed.type == TEXT or not pa.types.is_integer(ids.type):
        ids = ids.cast(TEXT)
    if ids.type == listed.type and len(ids) and len(listed) and not ids.null_count:
        found = _search(keys, id_keys(ids, node_type))
        if ids.type != TEXT:
            return found
        matches = listed.take(pa.array(found, mask=found < 0))
        if pc.all(pc.equal(matches, ids), min_count=0).as_py():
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
def _search(ordered: Keys, keys: Keys) -> Indices:
    """Hashes are spread evenly, so a key's leading bits say where to start looking for it."""
    low, high = ordered[0], ordered[-1]
    shift = np.uint64(0)
    while (high - low) >> shift >= np.uint64(2 * len(ordered)):
        shift += np.uint64(1)
    starts = np.full(int64((high - low) >> shift) + 1, len(ordered) - 1, np.int32)
    for at in range(len(ordered) - 1, -1, -1):
        starts[(ordered[at] - low) >> shift] = at
    found, last = np.empty(len(keys), np.int32), len(keys) - 1
    for row, key in enumerate(keys):
        prefetch(starts, int64((keys[min(row + 2 * LOOKAHEAD, last)] - low) >> shift))
        upcoming = min(max(keys[min(row + LOOKAHEAD, last)], low), high)
        prefetch(ordered, int64(starts[(upcoming - low) >> shift]))
        within = min(max(key, low), high)
        at = starts[(within - low) >> shift]
        while ordered[at] < within:
            at += 1
        found[row] = at if ordered[at] == key else -1
    return found


@kernel
def _example_rows(codes: Indices, count: int) -> Indices:
    rows = np.empty(count, np.int32)
    for row, code in enumerate(codes):
        rows[code] = row
    return rows
