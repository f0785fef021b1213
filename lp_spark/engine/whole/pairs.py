"""Given pairs: each task scores those of its share of the sources."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from lp_spark.engine.engine import Engine
from lp_spark.engine.results.checking import CHECKING_TASKS
from lp_spark.engine.results.columns import PairColumns
from lp_spark.engine.transport.encoding import in_tables
from lp_spark.engine.whole.planning import Scorers, with_fits
from lp_spark.engine.whole.reasons import explained
from lp_spark.engine.whole.task import Task
from lp_spark.kernels.adjacency import Adjacency

ROWS_PER_BATCH = 500_000


def score_pairs(
    engine: Engine, pairs: DataFrame, scorers: Scorers, columns: PairColumns, schema: StructType
) -> DataFrame:
    piece = engine.budget.piece

    def score(task: Task) -> Iterator[pa.RecordBatch]:
        view, own, is_checked = task.view, scorers(task), task.index < CHECKING_TASKS
        batches = (batch for each in task.received("pairs") for batch in each.table().to_batches())
        for table in in_tables(batches, piece):
            src, dst = view.nodes.find_pairs(view.target.src_type, view.target.dst_type, table)
            scored, is_self = [], columns.self_pairs(table)
            for scorer, check in zip(own, columns.checks, strict=True):
                scores = np.where(is_self, np.nan, scorer.pairs(src, dst))
                checks = check.of_pairs(scorer, src, dst, scores) if check and is_checked else None
                scored.append((scores, checks))
            unknown, is_checked = np.maximum(src, dst) >= view.nodes.count, False
            why = {}
            if columns.reasons:
                why = explained(view, columns.reasons, src, dst, Adjacency.empty(view.size))
            yield from columns.added_to(table, unknown, scored, why).to_batches(ROWS_PER_BATCH)

    return (
        with_fits(engine, scorers).with_dealt_table("pairs", pairs, by="src").frame(score, schema)
    )
