"""Rankings: each task scores its batch of the sources against the whole graph."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.results.checking import CHECKING_TASKS
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.whole import filling
from lp_spark.engine.whole.planning import Scorers
from lp_spark.engine.whole.reasons import explained
from lp_spark.engine.whole.scope import mask_in, sources_in
from lp_spark.engine.whole.task import Task
from lp_spark.kernels.best_lists import BestPairs
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.scorers.base import Scorer, in_blocks

FIRST_BLOCK = 64


def top_k(engine: Engine, scorers: Scorers, ranking: Ranking, schema: str, tasks: int) -> DataFrame:
    k, check = ranking.k, ranking.check

    def rank(task: Task) -> Iterator[pa.RecordBatch]:
        (scorer,), view = scorers(task), task.view
        mask, is_checked = mask_in(view, ranking.within), task.index < CHECKING_TASKS
        for found in scorer.each_top(task.batch(sources_in(view)), k, mask):
            checks = check.of_ranking(scorer, found, k, mask) if check and is_checked else None
            pairs, is_checked = BestPairs(found.src, found.dst, found.score), False
            yield _rows(scorer, mask, ranking, pairs, found.rank, checks)
            if ranking.fill:
                yield _filled(scorer, ranking, *filling.top_up(view, found, k, mask))
        if ranking.fill and task.index == 0:
            yield _filled(scorer, ranking, *filling.for_unknown_sources(view, k, mask))

    return engine.frame(rank, schema, tasks)


def top_n(engine: Engine, scorers: Scorers, ranking: Ranking, schema: str, tasks: int) -> DataFrame:
    n, check = ranking.overall, ranking.check

    def search(task: Task) -> Iterator[Block]:
        sources, mask = task.batch(sources_in(task.view)), mask_in(task.view, ranking.within)
        yield Block("best", best_directed(scorers(task)[0], sources, n, mask)._asdict())

    def merge(task: Task) -> Iterator[pa.RecordBatch]:
        (scorer,), mask = scorers(task), mask_in(task.view, ranking.within)
        found = [BestPairs(*(each[n] for n in BestPairs._fields)) for each in task.received("best")]
        best, _ = BestPairs.joined(found).overall(n, task.view.target.symmetric)
        rank = np.arange(1, len(best.src) + 1, dtype=np.int32)
        checks = check.of_pairs(scorer, *best) if check else None
        yield _rows(scorer, mask, ranking, best, rank, checks)

    return engine.with_blocks("best", engine.blocks(search, tasks)).frame(merge, schema, tasks=1)


def best_directed(scorer: Scorer, sources: Indices, n: int, mask: Mask) -> BestPairs:
    """Enough of these sources' best pairs to find the best n of all among."""
    count = 2 * n if scorer.view.target.symmetric else n
    best, floor = BestPairs(sources[:0], sources[:0], np.empty(0)), -np.inf
    # Small blocks first: once there is a floor, later sources keep next to nothing.
    for run in np.split(sources, FIRST_BLOCK * 4 ** np.arange(8)):
        for block in in_blocks(run, scorer.top_sizes(run, count)):
            found = scorer.top(block, count, mask, floor)
            if len(found.dst):
                both = BestPairs.joined([best, BestPairs(found.src, found.dst, found.score)])
                best = both.take(both.order()[:count])
            if len(best.src) == count:
                floor = float(rounded(best.score)[-1])
    return best


def _rows(
    scorer: Scorer,
    mask: Mask,
    ranking: Ranking,
    pairs: BestPairs,
    rank: Indices,
    checks: dict | None,
) -> pa.RecordBatch:
    view, (src, dst, score), why = scorer.view, pairs, None
    if ranking.reasons:
        why = explained(view, ranking.reasons, src, dst, mask.excluded)
    elif ranking.explain:
        why = {"because": scorer.explain(src, dst, mask)}
    ids = view.nodes.ids(view.target.src_type, src), view.nodes.ids(view.target.dst_type, dst)
    return ranking.rows(*ids, score, rank, why, checks)


def _filled(
    scorer: Scorer, ranking: Ranking, src: pa.Array, dst: Indices, rank: Indices
) -> pa.RecordBatch:
    ids = scorer.view.nodes.ids(scorer.view.target.dst_type, dst)
    return ranking.rows(src, ids, np.full(len(dst), scorer.absent), rank, filled=True)
