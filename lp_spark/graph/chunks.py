"""From rows of ids to blocks of numbers: the array work of building a graph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.compiled import Indices, Offsets, kernel
from lp_spark.graph.hashing import pair_keys
from lp_spark.graph.nodes import TEXT, Nodes, in_key_order, integers_if_spelt_so
from lp_spark.graph.rows import Columns, row_codes
from lp_spark.graph.schema import Schema, Step

# Integers that span at most this many per row are coded through an array, not a hash table.
CLOSE = 4


class Coded(NamedTuple):
    """A column of ids: the distinct ones, and which of them each row holds."""

    node_type: str
    ids: pa.Array
    codes: Indices

    @staticmethod
    def of(node_type: str, column: pa.ChunkedArray, from_text: bool) -> "Coded":
        values = column.combine_chunks()
        if pa.types.is_integer(values.type) and not values.null_count:
            low, high = (each.as_py() for each in pc.min_max(values).values())
            if high - low < CLOSE * len(values):
                distinct, codes = _code_close_integers(values.to_numpy(), low, high - low + 1)
                return Coded(node_type, pa.array(distinct), codes)
        coded = values.dictionary_encode(null_encoding="encode")
        ids = coded.dictionary
        if not pa.types.is_integer(ids.type):
            ids = integers_if_spelt_so(ids.cast(TEXT)) if from_text else ids.cast(TEXT)
        return Coded(node_type, ids, coded.indices.to_numpy())


class Chunk(NamedTuple):
    """Some rows of one relation. `ends` has `src`, `dst`, and both ends of each `origin`."""

    relation: str
    ends: Mapping[str, Coded]
    columns: Columns


class Unsorted(NamedTuple):
    """Numbered rows on their way to the shard that owns their first end."""

    step: Step
    codes: Offsets
    columns: Columns


class Dropped(NamedTuple):
    relation: str
    self_loops: int
    unlisted: int


def distinct_in_order(lists: Sequence[pa.Array], node_type: str, kind: pa.DataType) -> pa.Array:
    ids = pc.unique(pa.chunked_array([each.cast(kind) for each in lists], kind))
    return ids.take(in_key_order(ids, node_type))


def number(
    chunks: Sequence[Chunk], schema: Schema, nodes: Nodes
) -> Iterator[tuple[list[Unsorted], Dropped]]:
    """Each chunk's rows in both directions, without self-loops and unlisted nodes."""
    columns = [coded for chunk in chunks for coded in chunk.ends.values()]
    found: dict[int, Indices] = {}
    for node_type in schema.types:
        typed = [coded for coded in columns if coded.node_type == node_type]
        numbers = nodes.find_each(node_type, [coded.ids for coded in typed])
        found.update(zip(map(id, typed), numbers, strict=False))
    for chunk in chunks:
        ends = {name: found[id(coded)][coded.codes] for name, coded in chunk.ends.items()}
        yield _both_directions(chunk, ends, schema, nodes)


def _both_directions(
    chunk: Chunk, ends: Mapping[str, Indices], schema: Schema, nodes: Nodes
) -> tuple[list[Unsorted], Dropped]:
    src, dst, columns = ends["src"], ends["dst"], dict(chunk.columns)
    for target in schema.targets:
        origin = f"origin:{target}"
        if f"{origin}:src" in ends:
            keys = nodes.keys[ends[f"{origin}:src"]], nodes.keys[ends[f"{origin}:dst"]]
            columns[origin] = pair_keys(*keys, schema.relation(target).symmetric)
    listed = (src >= 0) & (dst >= 0)
    keep = listed & (src != dst)
    kept, unlisted = int(np.count_nonzero(keep)), len(src) - int(np.count_nonzero(listed))
    if kept < len(src):
        src, dst, columns = src[keep], dst[keep], {n: each[keep] for n, each in columns.items()}
    forward = Step(chunk.relation)
    (backward,) = schema.backwards((forward,))
    rows = [
        Unsorted(forward, row_codes(src, dst, flipped=False), columns),
        Unsorted(backward, row_codes(dst, src, flipped=True), columns),
    ]
    return rows, Dropped(chunk.relation, len(keep) - kept - unlisted, unlisted)


@kernel
def _code_close_integers(values: Offsets, low: int, span: int) -> tuple[Offsets, Indices]:
    code_of, codes = np.zeros(span, np.int32), np.empty(len(values), np.int32)
    for value in values:
        code_of[value - low] = 1
    distinct = np.flatnonzero(code_of)
    for code, place in enumerate(distinct):
        code_of[place] = code
    for row, value in enumerate(values):
        codes[row] = code_of[value - low]
    return distinct + low, codes
