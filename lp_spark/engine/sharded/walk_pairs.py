"""Katz and RWR for given pairs: levels from the source meet levels that lead into the target.

With F and G for those, and b levels of G, a score is

    (F₀ + F₁) · G₀ + (F₁ + F₂) · G₁ + ... + (F_b + F_b₊₁ + ...) · G_b.

Each round takes more steps than the one before, and a pair is settled when two rounds agree.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lp_spark.engine.sharded import levels, pair_search, products
from lp_spark.engine.sharded.chain_pairs import scope_of, with_rows
from lp_spark.engine.sharded.levels import LevelWalk, level_kind
from lp_spark.engine.sharded.pairs import (
    Choice,
    Chunk,
    Scored,
    ShardedPairs,
    spread_chunks,
)
from lp_spark.engine.sharded.products import FRONTIER
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Matrix, Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile
from lp_spark.engine.sharded.walks import REFINE, bytes_per_source, meet_ends, source_sizes
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import UNKNOWN
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.adjacency import UNWEIGHTED
from lp_spark.kernels.compiled import Flags, Floats
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import TINY

BACKWARD_LEVELS = 6
# The first round takes this share of a ranking's steps, and each later one so many times more.
FIRST_SHARE, GROWTH, ROUNDS = 0.25, 4, 4
# The later of two rounds that are this close has a standard error of about half as much.
AGREEMENT = 0.08
# Given pairs are far apart and score little, so their walks go on for longer than a ranking's.
_TAIL_SHARE, _LEAST_LEVELS, _DECAY = 0.02, 12, 0.98


def scored(
    job: Stages, walk: LevelWalk, pairs: ShardedPairs, kind: str, choice: Choice | None = None
) -> Scored:
    kinds, paths = [f"{kind}, round {at}" for at in range(ROUNDS)], f"{kind}, paths"

    def found(shard: Shard, chunk: Chunk, kind: str) -> Floats:
        return shard.stored(kind).sums(chunk.numbers)

    def scores(shard: Shard, chunk: Chunk) -> Floats:
        """No pair scores less than its shortest paths, so only one without a path scores 0."""
        sums, sizes = np.zeros(len(chunk.src)), np.ones(len(chunk.src))
        for own in kinds:
            size = found(shard, chunk, f"{own}, sizes")
            sums, sizes = np.where(size > 0, (found(shard, chunk, own), size), (sums, sizes))
        least = found(shard, chunk, paths)
        return np.maximum(sums, least * (least > 1e20 * TINY)) / sizes

    def is_missed(shard: Shard, chunk: Chunk) -> Flags:
        was_tried = found(shard, chunk, f"{kinds[0]}, sizes") > 0
        return was_tried & (found(shard, chunk, kinds[0]) == 0)

    def is_unsettled(done: int, shard: Shard, chunk: Chunk) -> Flags:
        own, sizes = kinds[done - 1], found(shard, chunk, f"{kinds[done - 1]}, sizes")
        new, has_path = found(shard, chunk, own), found(shard, chunk, paths) > 0
        if done == 1:
            return (new > 0) | has_path
        old, scale = found(shard, chunk, kinds[done - 2]), np.maximum(new, walk.small_score * sizes)
        return (sizes > 0) & (np.abs(new - old) >= AGREEMENT * scale)

    def is_wanted(shard: Shard, chunk: Chunk) -> Flags:
        is_known = np.maximum(chunk.src, chunk.dst) < shard.partition.span(UNKNOWN).start
        return is_known & (chunk.src != chunk.dst) & (choice(shard, chunk) if choice else True)

    terms = _round(job, _in_round(walk, 0), pairs.spread_some(is_wanted), kinds[0])
    search = pair_search.Search(pairs.numbering, paths, walk.scale)
    terms += pair_search.search(job, search, pairs.spread_some(is_missed, *terms, by_number=True))
    for done in range(1, ROUNDS if walk.steps else 0):
        spread = pairs.spread_some(partial(is_unsettled, done), *terms)
        if not spread.total("spread"):
            break
        terms += _round(job, _in_round(walk, done), spread, kinds[done])
    return Scored(terms, scores)


def _in_round(walk: LevelWalk, done: int) -> LevelWalk:
    if walk.steps is None:
        return walk
    return replace(
        walk,
        steps=walk.steps * FIRST_SHARE * GROWTH**done,
        tail=walk.tail * _TAIL_SHARE,
        least_levels=_LEAST_LEVELS << done,
        from_level=BACKWARD_LEVELS - 1,
        decay=_DECAY,
    )


def _round(job: Stages, walk: LevelWalk, spread: Messages, kind: str) -> list[Messages]:
    scope = scope_of(job, spread)
    # A pair's backward levels are about a third as large as a source's levels.
    pairs_per_source = spread.total("spread") / max(scope.size, 1) if walk.steps else 0
    size = bytes_per_source(job, walk) * (1 + pairs_per_source / 3)

    def add_up(span: range, shard: Shard) -> Iterator[Block]:
        for chunk in _own_chunks(shard, span):
            yield chunk.values(kind, shard.stored(kind).sums(chunk.numbers))
            yield chunk.values(f"{kind}, sizes", source_sizes(shard, chunk))

    def in_wave(wave: Scope) -> list[Messages]:
        summed = levels.sum_levels(job, walk, wave)
        inputs = [summed.frontier, spread]
        if walk.steps:
            inputs += [*summed.first_levels, *_backward_levels(job, walk, wave, spread)]
        met = job.run(REFINE, partial(_meet, walk, wave.span, kind), job.in_place(), *inputs)
        return [job.at_shards(REFINE, partial(add_up, wave.span), met, spread, summed.sizes)]

    return scope.in_waves(job, size, in_wave) if scope.size else []


def _own_chunks(shard: Shard, sources: range) -> Iterator[Chunk]:
    return (each for each in spread_chunks(shard, sources) if each.owner == shard.number)


def _backward_levels(job: Stages, walk: LevelWalk, wave: Scope, spread: Messages) -> list[Messages]:
    """Their rows are the pairs of one wave."""
    span = wave.span

    def start(shard: Shard) -> Iterator[Block]:
        yield levels.node_facts(walk, shard, is_backward=True)
        for chunk in _own_chunks(shard, span):
            yield Block.of_rows(SOURCES, SparseRows.of_nodes(chunk.numbers))
            yield Block.of_rows(
                level_kind(0, True), SparseRows.of_nodes(chunk.numbers, indices=chunk.dst)
            )

    found = [job.at_shards(REFINE, start, spread, links=True)]
    scope = Scope(found[0].only(SOURCES), job.in_place().sources, wave.size, [])
    for level in range(1, BACKWARD_LEVELS):
        found.append(levels.advance(job, walk, level, scope, found[-1], found[0], is_backward=True))
    return [each.only(level_kind(at, True)) for at, each in enumerate(found)]


def _meet(walk: LevelWalk, span: range, kind: str, tile: Tile) -> Iterator[Block]:
    """What was sent as one level gives the next, so F_j comes from the level before j."""
    (shard,), entries = tile.shards(), tile.layout.entries

    def backward(level: int, chunk: Chunk) -> Iterator[tuple[Chunk, Matrix]]:
        sent = products.batches(
            shard.stored(level_kind(level - 1, True)), iter([chunk.numbers]), entries // 2
        )
        for rows in products.reached(shard, shard.schema.walkable(reverse=True), sent, keep=False):
            places = np.arange(len(rows.rows), dtype=np.int32)
            yield chunk.take(np.searchsorted(chunk.numbers, rows.rows)), Matrix(rows.matrix, places)

    first = [level_kind(0)] if walk.steps else [FRONTIER]
    yield from meet_ends(
        tile, shard, first, span, kind, partial(with_rows, shard, LinkSet(())), UNWEIGHTED
    )
    for level in range(1, BACKWARD_LEVELS + 1) if walk.steps else ():
        forward = (
            [FRONTIER] if level == BACKWARD_LEVELS else [level_kind(level - 1), level_kind(level)]
        )
        yield from meet_ends(
            tile, shard, forward, span, kind, partial(backward, level), walk.scale(shard)
        )
