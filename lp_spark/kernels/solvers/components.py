"""Connected components, as runs of consecutive rows."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices


class Components(NamedTuple):
    """The components of a matrix in which each one's rows are consecutive."""

    start: Indices
    """For each row, where its component starts."""
    size: Indices
    """For each row, how many rows its component has."""

    @staticmethod
    def of(labels: Indices) -> "Components":
        starts = np.flatnonzero(np.diff(labels, prepend=-1)).astype(np.int32)
        sizes = np.diff(starts, append=len(labels)).astype(np.int32)
        return Components(np.repeat(starts, sizes), np.repeat(sizes, sizes))

    def span(self, row: int) -> slice:
        return slice(int(self.start[row]), int(self.start[row] + self.size[row]))

    def sums(self, values: Floats) -> Floats:
        """For each row, the sum of `values` over its component."""
        starts = np.flatnonzero(np.diff(self.start, prepend=-1))
        return np.repeat(np.add.reduceat(values, starts), self.size[starts], axis=0)


def diagonal_block(links: Adjacency, span: slice) -> Adjacency:
    """The rows of some whole components, numbered from 0."""
    indptr = links.indptr[span.start : span.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    indices = links.indices[entries] - np.int32(span.start)
    return Adjacency(indptr - indptr[0], indices, links.weights[entries])
