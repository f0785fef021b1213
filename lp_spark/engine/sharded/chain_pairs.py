"""A chain for given pairs. Both ends meet at the middle node's shard, which sends the terms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.chains import Reach, ShardedChain, reaching
from lp_spark.engine.sharded.pairs import SPREAD, Chunk, Scored, ShardedPairs, spread_chunks
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Matrix, Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import span_of
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.row_products import shared_terms
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Divide, divided
from lp_spark.measures.paths import PathMeasure


class Terms(NamedTuple):
    """Each term's pair, middle node in the shard's own numbers, and value."""

    pairs: Chunk
    middles: Indices
    values: Floats


def scored(job: Stages, measure: PathMeasure, pairs: ShardedPairs, kind: str) -> Scored:
    chain = ShardedChain.of(job, measure)
    scoring, divide = chain.scoring, chain.scoring.divide

    def send(shard: Shard, terms: Terms) -> Block:
        rows = SparseRows.of_entries(terms.pairs.numbers, weights=terms.values)
        return Block.of_rows(kind, rows, terms.pairs.owner)

    def scores(shard: Shard, chunk: Chunk) -> Floats:
        sums = shard.stored(kind).sums(chunk.numbers)
        if divide == Divide.NOTHING:
            return sums
        with np.errstate(invalid="ignore", divide="ignore"):
            ends = end_values(shard, chunk, kind)
            return np.where(sums > 0, divided(divide.value, sums, *ends), sums)  # type: ignore[arg-type]

    terms = meet(job, chain, pairs.spread, scope_of(job, pairs.spread), send)
    if divide != Divide.NOTHING:
        terms.append(send_end_values(job, pairs, kind, scoring.end_sizes, *chain.returns))
    return Scored(terms, scores)


def send_end_values(
    job: Stages,
    pairs: ShardedPairs,
    kind: str,
    values: Callable[[Shard], tuple[Floats, Floats]],
    *inputs: Messages,
) -> Messages:
    """A number for each end of each pair, from the shard that owns that end."""

    def send(shard: Shard) -> Iterator[Block]:
        both = values(shard)
        for chunk in spread_chunks(shard):
            for end, nodes in enumerate((chunk.src, chunk.dst)):
                own = shard.local(nodes)
                yield chunk.take(own >= 0).values(f"{kind}, end {end}", both[end][own[own >= 0]])

    return job.at_shards("score", send, pairs.spread.only(SPREAD), *inputs, links=True)


def end_values(shard: Shard, chunk: Chunk, kind: str) -> list[Floats]:
    return [shard.stored(f"{kind}, end {end}").sums(chunk.numbers) for end in (0, 1)]


def with_rows(shard: Shard, links: LinkSet, chunk: Chunk) -> Iterator[tuple[Chunk, Matrix]]:
    """The pairs in runs, each with the rows of its targets."""
    if matrix := shard.matrix(links, chunk.dst, keep=False):
        yield chunk, matrix
        return
    for half in (slice(len(chunk.dst) // 2), slice(len(chunk.dst) // 2, None)):
        yield from with_rows(shard, links, chunk.take(half))


def scope_of(job: Stages, spread: Messages) -> Scope:
    span = job.partition.span(job.schema.target.src_type)
    return Scope(spread.only(SOURCES), span, spread.total("sources"), [])


def meet(
    job: Stages,
    chain: ShardedChain,
    spread: Messages,
    scope: Scope,
    send: Callable[[Shard, Terms], Block],
    *inputs: Messages,
) -> list[Messages]:
    scale, inward = chain.legs[-1].scale, job.schema.transposed(chain.legs[-1].links)

    def at_middles(reach: Reach, tile: Tile) -> Iterator[Block]:
        for shard, pieces in reach.at_shards(tile):
            scales = scale(shard)
            shard.matrix(reach.links if not reach.is_first else inward, np.empty(0, np.int32))
            for rows in pieces:
                near = rows.with_columns(weights=rows.weights * scales.take(rows.indices))
                yield from (send(shard, terms) for terms in _terms(shard, near, inward))

    def in_wave(wave: Scope) -> list[Messages]:
        reach, frontier = reaching(job, chain.legs[:-1], wave)
        work, tiling = partial(at_middles, reach), job.in_place(wave.span)
        return [
            job.run("score", work, tiling, spread.only(SPREAD), wave.sources, *frontier, *inputs)
        ]

    return scope.in_waves(job, chain.frontier_bytes, in_wave)


def _terms(shard: Shard, near: SparseRows, inward: LinkSet) -> Iterator[Terms]:
    most, sources = shard.layout.entries // 2 + shard.size, Lookup.of(near.rows)
    for whole in spread_chunks(shard, span_of(near.rows)):
        for chunk, (links, places) in with_rows(shard, inward, whole):
            src, done = sources.find(chunk.src), 0
            while done < len(src):
                done, own, middles, values = shared_terms(
                    near.matrix, links, src, places, done, most
                )
                yield Terms(chunk.take(own), middles, values)
