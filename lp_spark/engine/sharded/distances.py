"""Rankings by distance: a breadth-first search, which goes on for the sources with short lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.chains import BYTES_PER_ENTRY, expand, growth_along, own_sources
from lp_spark.engine.sharded.finish import Fill, Wanted, finish, lists_at
from lp_spark.engine.sharded.products import Operands
from lp_spark.engine.sharded.scope import VISITED, Masks, Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import runs
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.search import found_in, lowest_reached
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.measures.base import Measure
from lp_spark.measures.paths import PathLeg

_SEARCH = "search"


@dataclass(frozen=True)
class _Level:
    links: LinkSet
    hops: int

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        first, last, score = step.first.links.after(shard.size), step.last.links, -float(self.hops)
        return lambda floors, out: lowest_reached(
            first, last, shard.frontier(), k, score, floors, mask, out
        )


def best(job: Stages, measure: Measure, scope: Scope, wanted: Wanted) -> list[Messages]:
    legs = [PathLeg(job.schema.walkable().unweighted())] * 3
    growth = growth_along(job, legs)
    # Between two types, the nearest new target is three links away.
    size = 2 * BYTES_PER_ENTRY * growth[int(job.schema.target.bipartite)]
    return scope.in_waves(
        job, size, lambda wave: _search(job, legs, wave, wanted, wave.size * growth[0] * wanted.k)
    )


def _search(
    job: Stages, legs: list[PathLeg], scope: Scope, wanted: Wanted, work: float
) -> list[Messages]:
    """The first level is the known links, so lists start at two hops."""
    links, level, lists, hops = legs[0].links, expand(job, legs[:2], scope), list[Messages](), 2
    while True:
        lists.append(finish(job, _Level(links, hops), scope, wanted, [level], work))
        if wanted.overall and sum(each.total("found") for each in lists) >= wanted.k:
            return lists
        if not wanted.overall:
            merged = job.at_shards(
                _SEARCH, partial(_short_lists, wanted, scope.span), scope.sources, *lists
            )
            job.free(*lists)
            lists = [merged.only(wanted.kind)]
            if not merged.total("short"):
                return lists
            scope = scope._replace(sources=merged.only(SOURCES), size=merged.total("short"))
        step = partial(_next_level, links)
        level, before = (
            job.run(_SEARCH, step, job.in_place(scope.span), scope.sources, superstep=level),
            level,
        )
        job.free(before)
        if not level.total("reached"):
            return lists
        hops += 1


def _short_lists(wanted: Wanted, span: range, shard: Shard) -> Iterator[Block]:
    everyone, is_short = shard.own(shard.schema.target.src_type), np.zeros(shard.size, np.bool_)
    sources = own_sources(shard)
    is_short[shard.local(sources[(sources >= span.start) & (sources < span.stop)])] = True
    for run in runs(shard.stored(wanted.kind).counts(everyone), shard.layout.entries):
        lists = lists_at(shard, wanted.kind, everyone[run], wanted.k)
        is_short[shard.local(lists.rows[lists.counts == wanted.k])] = False
        yield Block.of_rows(wanted.kind, lists, shard.number)
    yield Block.of_rows(SOURCES, SparseRows.of_nodes(shard.numbers[is_short]))
    yield to_driver(short=int(is_short.sum()))


def _next_level(links: LinkSet, tile: Tile) -> Iterator[Block]:
    (shard,) = tile.shards()
    known, visited = shard.rows(shard.schema.links().unweighted()), shard.stored(VISITED)
    for piece in products.reached(shard, links, products.tile_batches(tile)):
        for run in runs(
            known.counts(piece.rows) + visited.counts(piece.rows), shard.layout.entries // 2
        ):
            rows = piece.part(run.start, run.stop).only("indices")
            earlier, is_old = (
                visited.take(rows.rows),
                shard.numbers.take(rows.indices) == rows.entry_rows,
            )
            for others in (known.take(rows.rows), earlier):
                is_old |= found_in(rows.matrix, others.matrix, shard.frontier().sums) > 0
            new = rows.where(~is_old)
            yield from (
                Block.of_rows(VISITED, each, shard.number) for each in (earlier, new) if each.size
            )
            yield products.frontier_block(shard, new, None)
            yield to_driver(reached=new.size)
