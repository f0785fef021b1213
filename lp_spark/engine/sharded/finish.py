"""The last product of a ranking. It never travels: each shard keeps the best of its own nodes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from lp_spark.engine.sharded.products import Operands, operands, tile_batches
from lp_spark.engine.sharded.scope import Masks, Scope
from lp_spark.engine.sharded.shard import Shard, ShardLayout
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.engine.transport.store import ColumnFile
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import runs, span_of
from lp_spark.kernels.best_lists import BestPairs, floors_of, joined, merged_lists
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.row_products import in_pieces
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.sparse_rows import NO_ROWS, SparseRows
from lp_spark.kernels.top_k import rounded

BEST, SIZES = "best", "sizes"
_BYTES_PER_RESULT = 24
# Batches have room for lists this long. Longer ones are sent on before they are complete.
_USUAL_LIST = 100


class Wanted(NamedTuple):
    """The best `k` of each source, or with `overall` of all sources, in blocks of a `kind`."""

    k: int
    overall: bool = False
    kind: str = BEST


Fill = Callable[[Floats, ScoreRows], int]
"""Given the floors, writes each source's best, and says for how many there was room."""


class Scoring(Protocol):
    @property
    def links(self) -> LinkSet: ...

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        """`sizes` has a number for each source. As in `mask`, those follow the shard's nodes."""


Reduction = Callable[[Scoring, Scope, Sequence[Messages], float], Messages]
"""What becomes of the last product of one wave, given its inputs and its work."""


def best_lists(job: Stages, wanted: Wanted) -> Reduction:
    return lambda scoring, scope, inputs, work: finish(job, scoring, scope, wanted, inputs, work)


def finish(
    job: Stages,
    scoring: Scoring,
    scope: Scope,
    wanted: Wanted,
    inputs: Sequence[Messages],
    work: float,
) -> Messages:
    """The lists go to their sources' shards, with the targets' ids."""
    within, k = scope.within, wanted.k

    def rank(tile: Tile) -> Iterator[Block]:
        entries, sizes = tile.layout.entries, StoredRows(tile.received(SIZES))
        batches = tile_batches(tile, k=8 if wanted.overall else min(max(k, 8), _USUAL_LIST))
        kept = _Overall(tile.layout, wanted) if wanted.overall else _PerSource(tile.layout, wanted)

        def at_shard(shard: Shard) -> Iterator[Block]:
            """Apart, so that no variable holds this shard while the next is read."""
            masks = Masks(shard, within)
            for at, batch in enumerate(each.read() for each in batches):
                kept.open(at)
                for run in runs(masks.sizes(batch.rows.rows), entries // 2):
                    for step in operands(shard, scoring.links, batch.part(run)):
                        fill = scoring(
                            shard, masks, step, masks.of(step.sources), sizes.sums(step.sources), k
                        )
                        for lists in _lists(shard, fill, step.sources, k, kept.floors):
                            yield from kept.add(lists)
                yield from kept.close(at, is_last=shard.number == tile.numbers[-1])

        for shard in tile.shards():
            yield from at_shard(shard)
        yield from kept.rest()

    results = 0 if wanted.overall else result_bytes(scope.size, k)
    tiling = job.tiling(scope.span, sum(each.total("sent") for each in inputs) + results, work)
    return job.run("score", rank, tiling, scope.sources, *scope.masks, *inputs)


def result_bytes(sources: int, k: int) -> int:
    return sources * min(k, _USUAL_LIST) * _BYTES_PER_RESULT


def lists_at(shard: Shard, kind: str, sources: Indices, k: int) -> SparseRows:
    """At their own shard, the best k of all that was found for these sources."""
    best = NO_ROWS
    for part in shard.stored(kind).within(span_of(sources)):
        best = merged_lists(best, part, k)
    return best


def as_lists(pairs: BestPairs, **columns: pa.Array | Indices) -> SparseRows:
    """From pairs that are best first."""
    return SparseRows.of_pairs(pairs.src, pairs.dst, weights=pairs.score, **columns)


def best_of(lists: Iterator[SparseRows], count: int) -> tuple[BestPairs, pa.Array] | None:
    """The best pairs of all, with their targets' ids."""
    best = None
    for rows in (each for each in lists if each.size):
        pairs, ids = BestPairs(rows.entry_rows, rows.indices, rows.weights), rows.columns["ids"]
        if best:
            pairs, ids = BestPairs.joined([best[0], pairs]), joined(best[1], ids)
        order = pairs.order()[:count]
        best = pairs.take(order), ids.take(order)
    return best


def _lists(
    shard: Shard, fill: Fill, sources: Indices, k: int, floors: Callable[[Indices], Floats]
) -> Iterator[SparseRows]:
    def fill_rest(out: ScoreRows) -> int:
        own = out._replace(sources=out.sources + np.int32(shard.size))
        return fill(floors(sources[out.sources]), own)

    for found in in_pieces(len(sources), min(k, shard.size), shard.layout.entries // 2, fill_rest):
        ids = shard.nodes.ids(shard.schema.target.dst_type, found.dst)
        columns = {"indices": shard.numbers.take(found.dst), "weights": found.score, "ids": ids}
        counts = np.diff(found.indptr)
        yield SparseRows.of_counts(
            sources[found.sources][counts > 0], counts[counts > 0], **columns
        )


class _PerSource:
    """Each batch's lists so far. They wait in a file while the task reads its next shard."""

    def __init__(self, layout: ShardLayout, wanted: Wanted) -> None:
        self._layout, self._wanted = layout, wanted
        self._files = ColumnFile(), ColumnFile()
        self._waiting, self._best = dict[int, SparseRows](), NO_ROWS

    def open(self, batch: int) -> None:
        if batch == 0:  # a new shard, so the file written for the one before last is free
            self._files = self._files[::-1]
            self._files[0].rewind()
        self._best = self._waiting.pop(batch, NO_ROWS).read()

    def floors(self, sources: Indices) -> Floats:
        return floors_of(self._best, sources, self._wanted.k)

    def add(self, lists: SparseRows) -> Iterator[Block]:
        if self._best.size > self._layout.entries:
            yield from self.rest()
        self._best = merged_lists(self._best, lists, self._wanted.k)

    def close(self, batch: int, is_last: bool) -> Iterator[Block]:
        if is_last:
            yield from self.rest()
        self._waiting[batch], self._best = self._files[0].spooled(self._best), NO_ROWS

    def rest(self) -> Iterator[Block]:
        best, self._best = self._best, NO_ROWS
        return _sent(best, self._layout, self._wanted)


class _Overall:
    """The task's best pairs so far, whatever the batch."""

    def __init__(self, layout: ShardLayout, wanted: Wanted) -> None:
        self._layout, self._wanted, self._best = layout, wanted, NO_ROWS

    def open(self, batch: int) -> None:
        pass

    def floors(self, sources: Indices) -> Floats:
        if self._best.size < self._wanted.k:
            return np.full(len(sources), -np.inf)
        scores = rounded(self._best.weights)
        last_source = self._best.entry_rows[scores == scores.min()].max()
        return np.where(sources < last_source, np.nextafter(scores.min(), -np.inf), scores.min())

    def add(self, lists: SparseRows) -> Iterator[Block]:
        if lists.size and (best := best_of(iter([self._best, lists]), self._wanted.k)):
            self._best = as_lists(best[0], ids=best[1])
        return iter(())

    def close(self, batch: int, is_last: bool) -> Iterator[Block]:
        return iter(())

    def rest(self) -> Iterator[Block]:
        return _sent(self._best, self._layout, self._wanted)


def _sent(lists: SparseRows, layout: ShardLayout, wanted: Wanted) -> Iterator[Block]:
    yield to_driver(found=lists.size)
    for owner, part in layout.partition.by_owner(lists):
        yield Block.of_rows(wanted.kind, part, owner)
