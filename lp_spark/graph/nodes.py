"""The numbering of nodes: by type, then by the hash of the id, whatever the shard count."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from lp_spark.graph.coding import TEXT, positions
from lp_spark.kernels.compiled import Flags, Indices, Keys
from lp_spark.kernels.hashing import id_keys
from lp_spark.kernels.lookup import Lookup


class Nodes:
    """Ids and their numbers. The last two numbers stand for the ends of pairs that are unknown."""

    def __init__(self, ids: Mapping[str, pa.Array]) -> None:
        self._ids = ids
        self._lookups: dict[str, Lookup] = {}
        self.spans: dict[str, range] = {}
        self.count = 0
        for node_type, values in ids.items():
            self.spans[node_type] = range(self.count, self.count + len(values))
            self.count += len(values)
        self.unknown_src, self.unknown_dst = self.count, self.count + 1
        self.size = self.count + 2

    @cached_property
    def keys(self) -> Keys:
        """A hash of each node's id, which other nodes and links do not change."""
        known = [id_keys(ids, node_type) for node_type, ids in self._ids.items()]
        return np.concatenate([*known, np.array([1, 2], np.uint64)])

    def of_type(self, node_type: str) -> Indices:
        span = self.spans[node_type]
        return np.arange(span.start, span.stop, dtype=np.int32)

    def is_type(self, node_type: str) -> Flags:
        flags = np.zeros(self.size, np.bool_)
        flags[self.spans[node_type].start : self.spans[node_type].stop] = True
        return flags

    def find(self, node_type: str, ids: pa.Array | pa.ChunkedArray, missing: int = -1) -> Indices:
        span = self.spans[node_type]
        ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
        if node_type not in self._lookups:
            self._lookups[node_type] = Lookup.of(self.keys[span.start : span.stop])
        found = positions(ids, self._ids[node_type], self._lookups[node_type], node_type)
        return np.where(found < 0, np.int32(missing), found + np.int32(span.start))

    def find_pairs(self, src_type: str, dst_type: str, pairs: pa.Table) -> tuple[Indices, Indices]:
        """The `src` and `dst` columns as numbers. Unknown ids become nodes without links."""
        return (
            self.find(src_type, pairs["src"], self.unknown_src),
            self.find(dst_type, pairs["dst"], self.unknown_dst),
        )

    def column(self, node_type: str, table: pa.Table, name: str) -> pa.Array:
        """A column of the type's node table, by node number, and null for all other nodes."""
        listed, row = self.find(node_type, table.column(0)), np.full(self.size, -1)
        row[listed] = np.arange(len(listed))
        return table[name].combine_chunks().take(pa.array(row, mask=row < 0))

    def ids(self, node_type: str, nodes: Indices) -> pa.Array:
        return self._ids[node_type].take(pa.array(nodes - np.int32(self.spans[node_type].start)))

    def ids_or_blank(self, node_type: str, nodes: Indices) -> pa.Array:
        """With 0 or empty text for the unknown ends."""
        places, ids = nodes - np.int32(self.spans[node_type].start), self._ids[node_type]
        known = ids.take(pa.array(places, mask=nodes >= self.count))
        return known.fill_null(0 if pa.types.is_integer(ids.type) else "")

    def names(self, nodes: Indices) -> pa.Array:
        """The ids of nodes of any types, as text."""
        return self._names.take(pa.array(nodes))

    @cached_property
    def _names(self) -> pa.Array:
        return pa.concat_arrays([ids.cast(TEXT) for ids in self._ids.values()])
