"""Cosines of node vectors. A source's vector goes to every shard, and the targets' stay."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lp_spark.engine.sharded.chains import own_sources
from lp_spark.engine.sharded.finish import Fill, Reduction, Wanted, best_lists
from lp_spark.engine.sharded.pairs import SPREAD, Chunk, Scored, ShardedPairs, spread_chunks
from lp_spark.engine.sharded.products import Operands
from lp_spark.engine.sharded.scope import Masks, Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.node_vectors import UnitVectors, common_width
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.top_k import ALL
from lp_spark.kernels.vector_products import STEPS_PER_PRODUCT, Queries
from lp_spark.measures.cosine import Cosine
from lp_spark.measures.scorers.vectors import NOISE

_VECTORS, _STAGE = "vectors", "send vectors"


@dataclass(frozen=True)
class _Scoring:
    measure: Cosine
    width: int
    links = LinkSet(())

    @staticmethod
    def of(job: Stages, measure: Cosine) -> "_Scoring":
        """Each shard checks its own vectors, and the driver that all are of one width."""

        def check(shard: Shard) -> Iterator[Block]:
            return (to_driver(width=(each.example, each.width)) for each in measure.ends(shard))

        return _Scoring(measure, common_width(job.at_shards(_STAGE, check).values("width")) or 1)

    def ends(self, shard: Shard) -> tuple[UnitVectors, UnitVectors]:
        return shard.remember(self, partial(self.measure.ends, shard))

    def parts(self, shard: Shard, count: int) -> Iterator[slice]:
        """Runs of so many vectors that they fit a batch."""
        step = max(shard.layout.entries // self.width, 1)
        return (slice(start, start + step) for start in range(0, count, step))

    def rows(self, numbers: Indices, vectors: Floats) -> SparseRows:
        return SparseRows.of_counts(
            numbers, np.full(len(numbers), self.width), weights=vectors.ravel()
        )

    def received(self, shard: Shard, kind: str, numbers: Indices) -> Floats:
        """Zeros stand for a vector that was not sent."""
        rows, vectors = shard.stored(kind).take(numbers), np.zeros((len(numbers), self.width))
        vectors[rows.counts > 0] = rows.weights.reshape(-1, self.width)
        return vectors

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        of_dst = self.ends(shard)[1]
        targets = shard.remember(_VECTORS, partial(self.measure.targets, of_dst, shard))

        def fill(floors: Floats, out: ScoreRows) -> int:
            room = len(out.dst) // min(k or shard.size, shard.size)
            sources = out.sources[:room][next(self.parts(shard, room))]
            vectors = self.received(shard, _VECTORS, step.sources[sources - shard.size])
            queries = Queries(sources, vectors, self.measure.cells(vectors, len(sources)))
            if k == ALL:
                found = targets.rows(queries, of_dst.span)
            else:
                found = targets.top(queries, k, mask, floors[: len(sources)])
            out.indptr[: len(found.indptr)] = found.indptr
            out.dst[: len(found.dst)], out.score[: len(found.dst)] = found.dst, found.score
            return len(sources)

        return fill


def steps_per_source(job: Stages, measure: Cosine) -> float:
    targets = job.statistics.nodes[job.schema.target.dst_type]
    return targets * _Scoring.of(job, measure).width * STEPS_PER_PRODUCT


def bytes_per_source(job: Stages, measure: Cosine) -> float:
    return 8 * _Scoring.of(job, measure).width


def best(job: Stages, measure: Cosine, scope: Scope, wanted: Wanted) -> list[Messages]:
    return reduced(job, measure, scope, best_lists(job, wanted))


def reduced(job: Stages, measure: Cosine, scope: Scope, reduce: Reduction) -> list[Messages]:
    scoring, targets = _Scoring.of(job, measure), job.statistics.nodes[job.schema.target.dst_type]

    def send(span: range, shard: Shard) -> Iterator[Block]:
        sources, (of_src, _) = own_sources(shard), scoring.ends(shard)
        sources = sources[(sources >= span.start) & (sources < span.stop)]
        for own in (sources[part] for part in scoring.parts(shard, len(sources))):
            yield Block.of_rows(_VECTORS, scoring.rows(own, of_src[shard.local(own)]))

    def rank(wave: Scope) -> list[Messages]:
        sent = job.at_shards(_STAGE, partial(send, wave.span), wave.sources)
        work = wave.size * targets * scoring.width * STEPS_PER_PRODUCT
        return [reduce(scoring, wave, [sent], work)]

    return scope.in_waves(job, 8 * scoring.width, rank)


def scored(job: Stages, measure: Cosine, pairs: ShardedPairs, kind: str) -> Scored:
    """Each target's vector goes to its pair, which lies with its source."""
    scoring = _Scoring.of(job, measure)

    def send(shard: Shard) -> Iterator[Block]:
        _, of_dst = scoring.ends(shard)
        for chunk in spread_chunks(shard) if of_dst.span else ():
            chunk = chunk.take(shard.local(chunk.dst) >= 0)
            for own in map(chunk.take, scoring.parts(shard, len(chunk.dst))):
                rows = scoring.rows(own.numbers, of_dst[shard.local(own.dst)])
                yield Block.of_rows(kind, rows, own.owner)

    def scores(shard: Shard, chunk: Chunk) -> Floats:
        found, (of_src, _) = np.zeros(len(chunk.src)), scoring.ends(shard)
        for part in scoring.parts(shard, len(found)) if of_src.span else ():
            of_dst = scoring.received(shard, kind, chunk.numbers[part])
            found[part] = np.einsum("ij,ij->i", of_src[shard.local(chunk.src[part])], of_dst)
        return np.where(abs(found) > NOISE, found, 0)

    return Scored([job.at_shards(_STAGE, send, pairs.spread.only(SPREAD))], scores)
