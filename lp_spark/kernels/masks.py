"""Which pairs may be suggested."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, position
from lp_spark.kernels.compiled import Flags, Indices, Offsets, helper, kernel

NO_GROUP = -1


class Mask(NamedTuple):
    """The pairs that may be suggested: never a self pair, a known link or an excluded pair."""

    allowed: Flags
    """The nodes that may be suggested."""
    known: Adjacency
    excluded: Adjacency
    groups: Indices
    """Both ends must be in the same group. A node in `NO_GROUP` is in no pair."""

    def eligible(self, src: Indices, dst: Indices) -> Flags:
        return _each_eligible(self, src, dst)

    def candidates(self, sources: Indices) -> Offsets:
        """How many nodes each source may be offered."""
        grouped = self.allowed & (self.groups != NO_GROUP)
        sizes = np.bincount(self.groups[grouped], minlength=self.groups.max() + 2)
        barred = self.known.union(self.excluded) if len(self.excluded.indices) else self.known
        return sizes[self.groups[sources]] - _count_barred(barred, grouped, self.groups, sources)


@helper
def is_eligible(mask: Mask, src: int, dst: int) -> bool:
    return (
        mask.allowed[dst]
        and src != dst
        and position(mask.known.indptr, mask.known.indices, src, dst) < 0
        and mask.groups[src] == mask.groups[dst] != NO_GROUP
        and position(mask.excluded.indptr, mask.excluded.indices, src, dst) < 0
    )


@kernel
def _each_eligible(mask: Mask, src: Indices, dst: Indices) -> Flags:
    eligible = np.empty(len(src), np.bool_)
    for pair in range(len(src)):
        eligible[pair] = is_eligible(mask, src[pair], dst[pair])
    return eligible


@kernel
def _count_barred(barred: Adjacency, allowed: Flags, groups: Indices, sources: Indices) -> Offsets:
    counts = np.zeros(len(sources), np.int64)
    for row, source in enumerate(sources):
        counts[row] = allowed[source]
        for node in barred.indices[barred.indptr[source] : barred.indptr[source + 1]]:
            counts[row] += allowed[node] and node != source and groups[node] == groups[source]
    return counts
