"""Which shard owns which nodes. This table is all that every task knows of the whole graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Indices, Keys, Offsets
from lp_spark.kernels.sparse_rows import SparseRows

EVERY_NODE = range(2**31 - 1)
UNKNOWN = ""
"""As a node type, the ids that a job names and the graph lacks. They take the numbers left over."""


def shard_of(keys: Keys, shards: int) -> Indices:
    """Shards own ranges of keys, so each owns one run of every type's numbers."""
    return ((keys >> np.uint64(32)) * np.uint64(shards) >> np.uint64(32)).astype(np.int32)


@dataclass(frozen=True)
class Partition:
    """Nodes are numbered by type and then by shard. A shard also numbers its own nodes from 0."""

    types: tuple[str, ...]
    shards: int
    firsts: Offsets

    @staticmethod
    def of(counts: Mapping[str, Sequence[int]]) -> "Partition":
        """From each type's count of nodes in each shard."""
        table = np.array(list(counts.values()), np.int64)
        spare = np.full(table.shape[1], (len(EVERY_NODE) - table.sum()) // table.shape[1])
        return Partition((*counts, UNKNOWN), table.shape[1], offsets(np.append(table, spare)))

    def span(self, node_type: str, shard: int | None = None) -> range:
        first = self.types.index(node_type) * self.shards + (shard or 0)
        end = first + (self.shards if shard is None else 1)
        return range(self.firsts[first], self.firsts[end])

    def size(self, shard: int) -> int:
        """Its nodes, and two more for the unknown ends of pairs."""
        return int(self._counts(shard).sum()) + 2

    def numbers(self, shard: int) -> Indices:
        """The graph's number for each of the shard's own."""
        spans = [self.span(each, shard) for each in self.types]
        spans[-1] = spans[-1][:2]
        return np.concatenate([np.arange(span.start, span.stop, dtype=np.int32) for span in spans])

    def shifts(self, shard: int) -> Indices:
        """For each type, the graph's number of a node less the shard's own."""
        return (self.firsts[shard : -1 : self.shards] - offsets(self._counts(shard))).astype(
            np.int32
        )

    def local(self, shard: int, nodes: Indices) -> Indices:
        """The shard's own numbers for these nodes, or −1 for those of other shards."""
        local = np.full(len(nodes), -1, np.int32)
        for node_type, shift in zip(self.types, self.shifts(shard), strict=True):
            span = self.span(node_type, shard)[: 2 if node_type == UNKNOWN else None]
            np.subtract(nodes, shift, out=local, where=(nodes >= span.start) & (nodes < span.stop))
        return local

    def owners(self, nodes: Indices) -> Indices:
        return ((np.searchsorted(self.firsts, nodes, "right") - 1) % self.shards).astype(np.int32)

    def by_owner(self, rows: SparseRows) -> Iterator[tuple[int, SparseRows]]:
        """The rows in runs, each with the shard that owns its nodes."""
        cuts = np.searchsorted(rows.rows, self.firsts.astype(np.int32))
        for run in np.flatnonzero(np.diff(cuts)):
            yield int(run % self.shards), rows.part(cuts[run], cuts[run + 1])

    def _counts(self, shard: int) -> Offsets:
        return np.diff(self.firsts)[shard : -self.shards : self.shards]
