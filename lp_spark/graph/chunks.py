"""From rows of ids to blocks of numbers: the array work of building a graph."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.graph.coding import TEXT, encode, in_key_order, integers_if_spelt_so
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.rows import Columns, Unsorted
from lp_spark.graph.schema import Schema, Step
from lp_spark.kernels.compiled import Indices, kernel
from lp_spark.kernels.hashing import pair_keys


class Coded(NamedTuple):
    """A column of ids: the distinct ones, and which of them each row holds."""

    node_type: str
    ids: pa.Array
    codes: Indices

    @staticmethod
    def of(node_type: str, column: pa.ChunkedArray, from_text: bool) -> "Coded":
        kind = pa.int64() if pa.types.is_integer(column.type) else TEXT
        ids = column.combine_chunks().cast(kind)
        return Coded(node_type, *encode(integers_if_spelt_so(ids) if from_text else ids, node_type))

    def numbers(self, nodes: Nodes) -> Indices:
        """Each row's node, or −1."""
        return _gather(nodes.find(self.node_type, self.ids), self.codes)


class Chunk(NamedTuple):
    """Some rows of one relation. `ends` has `src`, `dst`, and both ends of each `origin`."""

    relation: str
    ends: Mapping[str, Coded]
    columns: Columns


class Dropped(NamedTuple):
    relation: str
    self_loops: int
    unlisted: int


def distinct_in_order(lists: Sequence[pa.Array], node_type: str, kind: pa.DataType) -> pa.Array:
    ids = pa.chunked_array([each.cast(kind) for each in lists], kind).combine_chunks()
    return in_key_order(encode(ids, node_type)[0], node_type)


def number(chunk: Chunk, schema: Schema, nodes: Nodes) -> tuple[list[Unsorted], Dropped]:
    """The chunk's rows in both directions, without self-loops and unlisted nodes."""
    ends = {name: coded.numbers(nodes) for name, coded in chunk.ends.items()}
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
        Unsorted(forward, src, dst, False, columns),
        Unsorted(backward, dst, src, True, columns),
    ]
    return rows, Dropped(chunk.relation, len(keep) - kept - unlisted, unlisted)


@kernel
def _gather(values: Indices, places: Indices) -> Indices:
    """`values[places]`, for which numpy would first copy the places into 64 bits."""
    return values[places]
