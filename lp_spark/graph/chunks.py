"""From rows of ids to rows of numbers: the array work of building a graph."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.graph.coding import as_ids, as_kind, encode, in_key_order, integers_if_spelt_so
from lp_spark.graph.rows import Columns, Unsorted
from lp_spark.graph.schema import Schema, Step
from lp_spark.kernels.compiled import Indices, Keys, kernel
from lp_spark.kernels.hashing import id_keys

# This many of the lowest keys tell the number of distinct ids to about a twentieth.
SKETCH = 400


class Dropped(NamedTuple):
    self_loops: int
    unlisted: int


def coded(column: pa.ChunkedArray, node_type: str, from_text: bool) -> tuple[pa.Array, Indices]:
    """The distinct ids, and which of them each row holds, or −1 for a null."""
    given = as_ids(column)
    ids = given.drop_null() if given.null_count else given
    ids, codes = encode(integers_if_spelt_so(ids) if from_text else ids, node_type)
    if not given.null_count:
        return ids, codes
    of_all = np.full(len(given), -1, np.int32)
    of_all[np.asarray(given.is_valid())] = codes
    return ids, of_all


def lowest_keys(*keys: Keys) -> Keys:
    """A sketch of a set of ids (Bar-Yossef and others 2002). Sketches merge by this too."""
    lowest = [np.partition(each, SKETCH)[:SKETCH] if len(each) > SKETCH else each for each in keys]
    return np.unique(np.concatenate(lowest))[:SKETCH]


def sketched_count(sketch: Keys) -> int:
    return len(sketch) if len(sketch) < SKETCH else round(SKETCH * 2.0**64 / float(sketch[-1]))


def distinct_in_order(
    lists: Iterable[pa.Array], node_type: str, kind: pa.DataType, most_bytes: float
) -> pa.Array:
    """It holds the distinct ids so far, and up to `most_bytes` more."""

    def merged() -> pa.Array:
        return encode(pa.chunked_array(held, kind).combine_chunks(), node_type)[0]

    held, waiting = [pa.array([], kind)], 0
    for ids in lists:
        held.append(ids.cast(kind))
        if (waiting := waiting + held[-1].nbytes) > most_bytes:
            held, waiting = [merged()], 0
    return in_key_order(merged(), node_type)


def origin_keys(ids: pa.Array, node_type: str, kind: pa.DataType) -> Keys:
    """The ids' keys, and then the key for the code −1, which marks a row of no target link."""
    ids, keys = as_kind(ids, kind), np.full(len(ids) + 1, 2, np.uint64)
    keys[:-1][np.asarray(ids.is_valid())] = id_keys(ids.drop_null(), node_type)
    return keys


def both_directions(
    schema: Schema, relation: str, src: Indices, dst: Indices, columns: Columns
) -> tuple[list[Unsorted], Dropped]:
    """The rows, each way, without self-loops and unlisted nodes, whose number is −1."""
    listed = (src >= 0) & (dst >= 0)
    keep = listed & (src != dst)
    kept, unlisted = int(np.count_nonzero(keep)), len(src) - int(np.count_nonzero(listed))
    if kept < len(src):
        src, dst, columns = src[keep], dst[keep], {n: each[keep] for n, each in columns.items()}
    (backward,) = schema.backwards((forward := Step(relation),))
    rows = [
        Unsorted(forward, src, dst, False, columns),
        Unsorted(backward, dst, src, True, columns),
    ]
    return rows, Dropped(len(keep) - kept - unlisted, unlisted)


@kernel
def gather(values: Indices, places: Indices) -> Indices:
    """`values[places]`, for which numpy would first copy the places into 64 bits."""
    return values[places]
