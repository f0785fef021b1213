"""Rows of a matrix that lie in stored blocks. Only the part that is asked for is read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from lp_spark.engine.transport.blocks import Block
from lp_spark.kernels.arrays import span_of, stable_order
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.row_products import add_in_order
from lp_spark.kernels.sparse_rows import SparseRows

# Entries that are mapped at once. Pages that have been read count as memory until they are let go.
_MOST_READ = 500_000


class StoredRows:
    """A row may have entries in several blocks, which then count in their order."""

    def __init__(self, blocks: Iterable[Block], factors: Mapping[str, float] | None = None) -> None:
        """The weights in blocks of some kinds are multiplied by their `factors`."""
        self.blocks, self._factors = list(blocks), factors or {}
        self._lows = np.array([each.sources.start for each in self.blocks])
        self._highs = np.array([each.sources.stop for each in self.blocks])

    @cached_property
    def shape(self) -> tuple[int, int]:
        """How many rows and entries its blocks have."""
        parts = [each.rows() for each in self.blocks]
        return sum(len(each.rows) for each in parts), sum(len(each.indices) for each in parts)

    def within(self, rows: range, columns: Sequence[str] | None = None) -> Iterator[SparseRows]:
        """A piece of one block at a time. Of its columns, only these are read, if given."""
        for at in np.flatnonzero((self._lows < rows.stop) & (self._highs > rows.start)):
            stored, factor = self.blocks[at].rows(), self._factors.get(self.blocks[at].kind)
            stored = stored if columns is None else stored.only(*columns)
            for part in stored.pieces(_MOST_READ, rows):
                is_weighed = factor is not None and "weights" in part.columns
                yield (
                    part.with_columns(weights=part.weights * (factor or 0)) if is_weighed else part
                )

    def counts(self, rows: Indices) -> Offsets:
        """How many entries each has. Here and below, `rows` ascends."""
        counts = np.zeros(len(rows), np.int64)
        for part in self.within(span_of(rows), columns=()):
            part.add_counts(rows, counts)
        return counts

    def take(self, rows: Indices) -> SparseRows:
        return SparseRows.gathered(rows, lambda: self.within(span_of(rows)))

    def values(self, rows: Indices, columns: Indices) -> Floats:
        """The weights of these entries, which come in any order, or 0. Rows must be sorted."""
        order, found = stable_order(rows), np.zeros(len(rows))
        rows, columns = rows[order], columns[order]
        for part in self.within(span_of(rows), ["indices", "weights"]):
            low, high = np.searchsorted(rows, [part.rows[0], part.rows[-1] + 1])
            places = np.searchsorted(part.rows, rows[low:high]).astype(np.int32)
            entries = part.matrix.positions(places, columns[low:high])
            held = np.flatnonzero((entries >= 0) & (part.rows[places] == rows[low:high]))
            found[order[low + held]] = part.weights[entries[held]] if len(part.weights) else 1
        return found

    def contains(self, rows: Indices, columns: Indices) -> Flags:
        return self.values(rows, columns) != 0

    def sums(self, rows: Indices) -> Floats:
        """Each row's weights, added in order."""
        sums = np.zeros(len(rows))
        for part in self.within(span_of(rows), ["weights"]):
            places, part = part.among(rows)
            add_in_order(sums, np.repeat(places, part.counts), part.weights)
        return sums


def numbers_in(span: range) -> Indices:
    return np.arange(span.start, span.stop, dtype=np.int32)
