"""A trained model's rankings and pair scores, shard by shard."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.chains import ChainScoring
from lp_spark.engine.sharded.finish import Reduction, Wanted, as_lists, best_of
from lp_spark.engine.sharded.pairs import Chunk, Numbering, Scored, ShardedPairs
from lp_spark.engine.sharded.products import FRONTIER
from lp_spark.engine.sharded.route import Route
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE, UNKNOWN
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import lowest_in_groups, stable_order
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Divide
from lp_spark.kernels.top_k import rounded
from lp_spark.model.classifier import Predictor
from lp_spark.model.features.pairs import PairFeatures, Reached
from lp_spark.model.features.plan import as_matrix
from lp_spark.model.sharded.rows import Walked, given_blocks, walk
from lp_spark.model.sharded.view import ShardedView


class Scoring(NamedTuple):
    features: PairFeatures
    predictor: Predictor
    negated: bool

    def __call__(self, pairs: Reached) -> Floats:
        probability = self.predictor.probability(as_matrix(self.features(pairs)))
        return 1 - probability if self.negated else probability


class ModelRoute(Route):
    """Its functions take a `ShardedView`."""

    def __init__(self, scoring: Scoring, candidates: int) -> None:
        self._scoring, self._candidates = scoring, candidates

    def best(self, job: Stages, ready: ShardedView, scope: Scope, wanted: Wanted) -> list[Messages]:
        return walk(job, ready, scope, self._candidates, partial(_lists, self._scoring, wanted))

    def reduced(
        self, job: Stages, ready: ShardedView, scope: Scope, reduce: Reduction
    ) -> list[Messages]:
        """The scores go out as a frontier that has no step left to take."""
        scores = walk(job, ready, scope, self._candidates, partial(_frontier, self._scoring))
        as_they_are = ChainScoring(None, LinkSet(()), Divide.NOTHING)
        return [reduce(as_they_are, scope, scores, scope.size * self._candidates)]

    def scored(self, job: Stages, ready: ShardedView, pairs: ShardedPairs, kind: str) -> Scored:
        def scores(shard: Shard, chunk: Chunk) -> Floats:
            return shard.stored(kind).sums(chunk.numbers)

        scoring = self._scoring
        return Scored(
            of_pairs(job, ready, pairs, kind, lambda each: {"weights": scoring(each)}), scores
        )


def of_pairs(
    job: Stages,
    view: ShardedView,
    pairs: ShardedPairs,
    kind: str,
    columns: Callable[[Reached], dict[str, np.ndarray]],
) -> list[Messages]:
    """At each pair's shard, a row of these columns under the pair's number."""

    def keep(shard: Shard, walked: Walked) -> Iterator[Block]:
        order = stable_order(walked.numbers)
        found = {name: values[order] for name, values in columns(walked.pairs).items()}
        yield Block.of_rows(
            kind, SparseRows.of_nodes(walked.numbers[order], **found), shard.number, EVERY_NODE
        )

    sent, found = job.at_shards("send pairs", partial(_send, pairs.numbering), pairs.blocks), []
    for node_type in (job.schema.target.src_type, UNKNOWN):
        if count := sent.total(f"sources of {node_type}"):
            scope = Scope(sent.only(SOURCES), job.partition.span(node_type), count, [])
            found += walk(job, view, scope, 0, keep, [sent])
    return found


def _send(numbering: Numbering, shard: Shard) -> Iterator[Block]:
    is_source = np.zeros(shard.size, np.bool_)
    for chunk in numbering.chunks(shard):
        is_source[shard.local(chunk.src)] = True
        yield from given_blocks(shard, chunk.src, chunk.dst, chunk.numbers)
    known = shard.nodes.count
    for node_type, own in (
        (shard.schema.target.src_type, slice(known)),
        (UNKNOWN, slice(known, None)),
    ):
        sources = shard.numbers[own][is_source[own]]
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(sources))
        yield to_driver(**{f"sources of {node_type}": len(sources)})


def _lists(scoring: Scoring, wanted: Wanted, shard: Shard, walked: Walked) -> Iterator[Block]:
    (src, dst, *_), scores = walked.pairs, scoring(walked.pairs)
    by_node = stable_order(dst)  # ties go to the lower number
    best = by_node[lowest_in_groups(src[by_node], -rounded(scores[by_node]), wanted.k)]
    columns = {"indices": dst[best], "weights": scores[best], "ids": walked.target_ids.take(best)}
    lists = SparseRows.of_entries(src[best], **columns)
    if wanted.overall and (overall := best_of(iter([lists]), wanted.k)):
        lists = as_lists(overall[0], ids=overall[1])
    yield Block.of_rows(wanted.kind, lists, shard.number)


def _frontier(scoring: Scoring, shard: Shard, walked: Walked) -> Iterator[Block]:
    pairs = walked.pairs
    yield Block.of_rows(
        FRONTIER, SparseRows.of_entries(pairs.src, indices=pairs.dst, weights=scoring(pairs))
    )
