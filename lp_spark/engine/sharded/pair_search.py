"""Shortest paths of given pairs. Both ends are searched from, and the cheaper takes the next step.

A pair's row at each shard lists the nodes visited there, each with its side and its age. Those of
age 0 are that side's frontier.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.chains import growth_along
from lp_spark.engine.sharded.pairs import SPREAD, Chunk, Numbering, Scored, ShardedPairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import runs
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.search import found_in
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import TINY
from lp_spark.measures.base import Measure
from lp_spark.measures.paths import PathLeg

_SEARCH, _VISITED, _MET = "search", "visited by pairs", "met"
_COSTS, _FRONTIERS = ("cost of sources", "cost of targets"), ("from sources", "from targets")
_BYTES_PER_VISIT = 40


class Search(NamedTuple):
    """Without a walk's `scale` it finds the hops, and with one the shortest paths' mass."""

    numbering: Numbering
    kind: str
    scale: Callable[[NodeFacts], Floats] | None = None

    def links(self, shard: Shard, side: int) -> LinkSet:
        return shard.schema.walkable(reverse=bool(side))._replace(weighted=self.scale is not None)

    def scales(self, shard: Shard) -> Floats:
        return shard.remember(
            self.kind, lambda: self.scale(shard) if self.scale else np.ones(shard.size)
        )


def scored(job: Stages, measure: Measure, pairs: ShardedPairs, kind: str) -> Scored:
    def scores(shard: Shard, chunk: Chunk) -> Floats:
        hops = shard.stored(kind).sums(chunk.numbers)
        return np.where(hops > 0, -hops, np.nan)

    spread = pairs.spread_some(lambda _, chunk: chunk.src != chunk.dst, by_number=True)
    return Scored(search(job, Search(pairs.numbering, kind), spread), scores)


def search(job: Stages, how: Search, spread: Messages) -> list[Messages]:
    """For the pairs that were spread by number. A pair without a path gets no value."""
    growth, count = growth_along(job, [PathLeg(job.schema.walkable())] * 2), spread.total("spread")

    def in_wave(wave: range) -> list[Messages]:
        tiling, hops = job.in_place(wave), 0
        state = [job.run(_SEARCH, partial(_start, how), tiling, spread)]
        while True:
            chosen = job.run(_SEARCH, partial(_choose, how, hops), tiling, *state)
            job.free(*state)
            if not chosen.total("searching"):
                return [chosen.only(how.kind)]
            frontiers, held = chosen.only(*_FRONTIERS), chosen.only(_VISITED, SOURCES)
            stepped = job.run(_SEARCH, partial(_step, how), tiling, held, superstep=frontiers)
            state, hops = [chosen.only(_VISITED, SOURCES, how.kind, *_COSTS), stepped], hops + 1

    size = count * 3 * growth[-1] * _BYTES_PER_VISIT
    return job.in_waves(how.numbering.span(), size, in_wave) if count else []


def _start(how: Search, tile: Tile) -> Iterator[Block]:
    (shard,) = tile.shards()
    for block in shard.blocks(SPREAD):
        numbers = block["numbers"]
        in_wave = (numbers >= tile.span.start) & (numbers < tile.span.stop)
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(numbers[in_wave]), shard.number)
        for side, end in enumerate(("src", "dst")):
            nodes = shard.local(block[end])
            own = in_wave & (nodes >= 0)
            rows = SparseRows.of_nodes(numbers[own], indices=nodes[own], weights=np.ones(own.sum()))
            yield from _visit(how, shard, side, rows)


def _visit(how: Search, shard: Shard, side: int, rows: SparseRows) -> Iterator[Block]:
    """The mass of a node on the targets' side includes that node's scale."""
    marks = {"sides": np.full(rows.size, side, np.uint8), "ages": np.zeros(rows.size, np.uint8)}
    yield Block.of_rows(_VISITED, rows.with_columns(**marks), shard.number)
    yield _cost(how, shard, side, rows)


def _cost(how: Search, shard: Shard, side: int, rows: SparseRows) -> Block:
    degrees = shard.strengths(how.links(shard, side).unweighted()).take(rows.indices)
    return Block.of_rows(
        _COSTS[side], SparseRows.of_nodes(rows.rows, weights=rows.row_sums(degrees))
    )


def _choose(how: Search, hops: int, tile: Tile) -> Iterator[Block]:
    """Every shard has the same costs, and so makes the same choices."""
    (shard,), entries = tile.shards(), tile.layout.entries
    own, visited = how.numbering.span(shard.number), shard.stored(_VISITED)
    yield from shard.blocks(how.kind)
    for pairs in tile.sources(entries // 4):
        met = shard.stored(_MET).sums(pairs)
        done = (met > 0) & (pairs >= own.start) & (pairs < own.stop)
        values = met[done] if how.scale else np.full(done.sum(), float(hops))
        yield Block.of_rows(
            how.kind, SparseRows.of_nodes(pairs[done], weights=values), shard.number
        )
        costs = np.array([shard.stored(kind).sums(pairs) for kind in _COSTS])
        goes_on = (met == 0) & (costs.min(axis=0) > 0)
        pairs, sides = pairs[goes_on], (costs[1] < costs[0])[goes_on]
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(pairs), shard.number)
        yield to_driver(searching=len(pairs))
        for run in runs(visited.counts(pairs), entries // 2):
            if (rows := visited.take(pairs[run])).size:
                yield from _leave(how, shard, rows, np.repeat(sides[run], rows.counts))


def _leave(how: Search, shard: Shard, rows: SparseRows, chosen: np.ndarray) -> Iterator[Block]:
    sides, ages = rows.columns["sides"], rows.columns["ages"]
    for side in (0, 1):
        is_front = (sides == side) & (ages == 0)
        leaving = rows.only("indices", "weights").where(is_front & (chosen == side))
        yield products.frontier_block(
            shard, leaving, None if side else how.scales(shard), _FRONTIERS[side]
        )
        yield _cost(how, shard, side, rows.only("indices").where(is_front & (chosen != side)))
    ages = np.minimum(ages + (sides == chosen), 3, dtype=np.uint8)
    # Where links go both ways, no step leads back further than the level before the last.
    is_needed = (ages < 3) | shard.schema.target.directed
    yield Block.of_rows(_VISITED, rows.with_columns(ages=ages).where(is_needed), shard.number)


def _step(how: Search, tile: Tile) -> Iterator[Block]:
    (shard,) = tile.shards()
    visited, dense = shard.stored(_VISITED), np.zeros(shard.size)
    for side, kind in enumerate(_FRONTIERS):
        for piece in products.reached(
            shard, how.links(shard, side), products.tile_batches(tile, kind)
        ):
            for run in runs(visited.counts(piece.rows), tile.layout.entries // 2):
                rows = piece.part(run.start, run.stop)
                mass = rows.weights * how.scales(shard).take(rows.indices) if side else rows.weights
                rows = rows.with_columns(
                    weights=np.maximum(mass, TINY) if how.scale else np.ones(rows.size)
                )
                seen, earlier = np.zeros(rows.size), visited.take(rows.rows)
                if earlier.size:  # the other side's mass counts as positive, its own as negative
                    signs = np.where(earlier.columns["sides"] == side, -1, 1)
                    seen = found_in(
                        rows.matrix,
                        earlier.with_columns(weights=earlier.weights * signs).matrix,
                        dense,
                    )
                met = rows.row_sums(np.where(seen > 0, np.maximum(rows.weights * seen, TINY), 0))
                yield Block.of_rows(
                    _MET, SparseRows.of_nodes(rows.rows[met > 0], weights=met[met > 0])
                )
                yield from _visit(
                    how, shard, side, rows.where((seen == 0) & np.repeat(met == 0, rows.counts))
                )
