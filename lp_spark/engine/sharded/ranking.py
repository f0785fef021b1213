"""Rankings, shard by shard. Each source's shard merges its lists, and writes its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine.cost import Limit
from lp_spark.engine.engine import Engine
from lp_spark.engine.results.checking import SOURCES as CHECKED_SOURCES
from lp_spark.engine.results.columns import Forecast, Ranking
from lp_spark.engine.sharded import forecast, node_measures, reasons, walks
from lp_spark.engine.sharded.finish import BEST, Wanted, as_lists, best_of, lists_at
from lp_spark.engine.sharded.levels import LevelWalk
from lp_spark.engine.sharded.measures import fitted
from lp_spark.engine.sharded.pairs import Numbering, ShardedPairs, pair_blocks, unknown_sources
from lp_spark.engine.sharded.scope import Scope, read_scope, these_nodes
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.coding import as_ids
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.kernels.arrays import ranks_in_rows, runs
from lp_spark.kernels.best_lists import even_each, topping_up
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.measures.base import Measure
from lp_spark.measures.baseline import Popular
from lp_spark.measures.reasons import Reason
from lp_spark.measures.scorers.walk import FINER
from lp_spark.measures.shortest_path import ShortestPath

_POPULAR, _FINER, _ROWS, _FILLED, _MERGE = "popular", "finer", "rows", "filled rows", "merge lists"


def rank(
    engine: Engine, measure: Measure, ranking: Ranking, limit: Limit, schema: str
) -> tuple[DataFrame, Forecast]:
    job = Stages(engine)
    count = ranking.overall * (1 + engine.schema.target.symmetric)
    wanted = Wanted(count or ranking.k, overall=count > 0)
    with job.freeing():
        scope, found = read_scope(job, ranking)
        cost = forecast.cost_of(job, measure, scope, ranking, limit.work)
        limit.enforce(cost, partial(_work_under, job, measure, scope, ranking))
        ready, route, _ = fitted(job, measure)
        lists = route.best(job, ready, scope, wanted)
        if ranking.overall:
            lists = [_best_overall(job, lists, ranking.overall, count)]
        for own in (scope, scope.of_unknown_sources(job, found)) if ranking.fill else ():
            lists += (
                node_measures.best(job, Popular(), own, Wanted(ranking.k, kind=_POPULAR))
                if own.size
                else []
            )
        if ranking.check and isinstance(ready, LevelWalk) and ready.steps:
            lists += _finer_lists(job, ready, scope, ranking, lists)
        writer = _Writer(ranking, np.nan if isinstance(measure, ShortestPath) else 0.0)
        rows = job.at_shards(_MERGE, writer, *lists, scope.masks[0], lasting=not ranking.reasons)
        if ranking.reasons:
            job.free(*lists)
            rows = _explained(job, ranking.reasons, rows, scope)
    return job.router.table(rows, schema), found


def describe(engine: Engine, measure: Measure, ranking: Ranking, limit: Limit) -> list[str]:
    """The lines of `inspect`, for ranking every node."""
    job = Stages(engine)
    with job.freeing():
        scope, _ = read_scope(job, ranking)
        cost = forecast.cost_of(job, measure, scope, ranking)
        lines = limit.forecast(cost, partial(_work_under, job, measure, scope, ranking))
    return [*lines, forecast.traffic(job, measure, cost, ranking)]


def _work_under(
    job: Stages, measure: Measure, scope: Scope, ranking: Ranking, max_degree: int
) -> float:
    return forecast.cost_of(job.with_max_degree(max_degree), measure, scope, ranking).work


def _best_overall(job: Stages, lists: list[Messages], n: int, count: int) -> Messages:
    """The first shard picks them from every shard's best, and gives them their ranks."""

    def to_first(shard: Shard) -> Iterator[Block]:
        if best := best_of(shard.stored(BEST).within(EVERY_NODE), count):
            yield Block.of_rows(BEST, as_lists(best[0], ids=best[1]), 0)

    def pick(shard: Shard) -> Iterator[Block]:
        if found := best_of(shard.stored(BEST).within(EVERY_NODE), count):
            best, places = found[0].overall(n, shard.schema.target.symmetric)
            ranks = np.arange(1, len(places) + 1, dtype=np.int32)
            yield from shard.to_owners(BEST, as_lists(best, ids=found[1].take(places), ranks=ranks))

    return job.at_shards(_MERGE, pick, job.at_shards(_MERGE, to_first, *lists))


def _finer_lists(
    job: Stages, walk: LevelWalk, scope: Scope, ranking: Ranking, lists: list[Messages]
) -> list[Messages]:
    """For a few of the sources. Nodes are numbered by hash, so the first are a random sample."""

    def sample(shard: Shard) -> Iterator[Block]:
        for part in shard.stored(BEST).within(EVERY_NODE, columns=()):
            yield to_driver(sample=part.rows[:CHECKED_SOURCES])

    sources = sorted(set().union(*job.at_shards(_MERGE, sample, *lists).values("sample")))[
        :CHECKED_SOURCES
    ]
    if not sources:
        return []
    own = these_nodes(job, np.array(sources, np.int32), scope)
    return walks.best(
        job,
        walks.finer(walk, FINER),
        own,
        Wanted(2 * min(ranking.overall or ranking.k, 1_000), kind=_FINER),
    )


@dataclass(frozen=True)
class _Writer:
    ranking: Ranking
    absent: float

    def __call__(self, shard: Shard) -> Iterator[Block]:
        node_type, k = shard.schema.target.src_type, self.ranking.overall or self.ranking.k
        own = shard.own(node_type), shard.nodes.ids(node_type, shard.nodes.of_type(node_type))
        for sources, ids in filter(None, (own, unknown_sources(shard))):
            sizes = shard.stored(BEST, _POPULAR).counts(sources)
            for run in runs(sizes, shard.layout.entries // 2):
                if (lists := lists_at(shard, BEST, sources[run], k)).size:
                    yield from self._found(shard, lists, ids.take(lists.entry_rows - sources[0]))
                if (popular := lists_at(shard, _POPULAR, sources[run], k)).size:
                    added, ranks = topping_up(lists, popular, k)
                    src = ids.take(popular.entry_rows[added] - sources[0])
                    dst = as_ids(popular.columns["ids"].take(added))
                    scores = np.full(len(added), self.absent)
                    rows = self.ranking.rows(src, dst, scores, ranks, filled=True)
                    yield _table(_FILLED, shard, rows)

    def _found(self, shard: Shard, lists: SparseRows, src: pa.Array) -> Iterator[Block]:
        ranks, scores, checks = lists.columns.get("ranks"), lists.weights, None
        if ranks is None:
            even_each(lists.indptr, scores)
            ranks = ranks_in_rows(lists.indptr)
        if (check := self.ranking.check) and (
            finer := lists_at(shard, _FINER, lists.rows, len(EVERY_NODE))
        ).size:
            rows, true, last = _true_scores(lists, finer, self.ranking.k)
            checks = check.columns(scores, rows, true, last=None if self.ranking.overall else last)
        yield _table(
            _ROWS,
            shard,
            self.ranking.rows(src, as_ids(lists.columns["ids"]), scores, ranks, checks=checks),
        )
        if self.ranking.reasons:
            yield from pair_blocks(shard, lists.entry_rows, lists.indices)


def _table(kind: str, shard: Shard, rows: pa.RecordBatch) -> Block:
    return Block.of_table(kind, pa.Table.from_batches([rows]), shard.number)


def _true_scores(lists: SparseRows, finer: SparseRows, k: int) -> tuple[np.ndarray, Floats, Floats]:
    """The rows that were checked, their scores, and those of the last in their true lists.

    A row that is not even in the longer, finer list counts as scoring just below its end.
    """
    rows = np.flatnonzero(np.isin(lists.entry_rows, finer.rows))
    own = np.searchsorted(finer.rows, lists.entry_rows[rows])
    true = dict(zip(finer.pair_codes.tolist(), finer.weights, strict=True))
    lowest = finer.weights[finer.indptr[own + 1] - 1] * 0.999
    scores = [
        true.get(code, least)
        for code, least in zip(lists.pair_codes[rows].tolist(), lowest, strict=True)
    ]
    return (
        rows,
        np.array(scores),
        finer.weights[finer.indptr[own] + np.minimum(finer.counts[own], k) - 1],
    )


def _explained(job: Stages, sought: Sequence[Reason], rows: Messages, scope: Scope) -> Messages:
    def add_reasons(numbering: Numbering, shard: Shard) -> Iterator[Block]:
        yield from shard.blocks(_FILLED)
        for chunk, block in zip(numbering.chunks(shard), shard.blocks(_ROWS), strict=True):
            table = block.table()
            for name, column in reasons.explained(shard, sought, chunk).items():
                table = table.set_column(table.column_names.index(name), name, column)
            yield Block.of_table(_ROWS, table, shard.number)

    pairs = ShardedPairs(job, rows)
    found = reasons.seek(job, sought, pairs, scope.masks)
    return job.at_shards(_MERGE, partial(add_reasons, pairs.numbering), rows, *found, lasting=True)
