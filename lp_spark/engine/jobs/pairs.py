"""Scoring given pairs: every input row and column, plus one column per measure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.engine.jobs.checking import CHECKING_TASKS, Check
from lp_spark.engine.jobs.planning import Scorers, with_fits
from lp_spark.engine.join import Engine, Task
from lp_spark.engine.run_log import has_summary, with_counters

ROWS_PER_BATCH = 500_000
_FLAGS = ("unknown", "self_pairs")


def score_pairs(engine: Engine, pairs: DataFrame, scorers: Scorers, ordered: bool) -> DataFrame:
    """Adds `score_0`, `score_1`, ... to a frame with `src` and `dst`, whose other columns stay."""
    engine, measures = with_fits(engine, scorers), scorers.measures
    pairs = pairs.withColumn("place", F.monotonically_increasing_id()) if ordered else pairs
    fitted = [at for at, measure in enumerate(measures) if measure.has_fit and has_summary()]
    checks = {at: Check(measures[at].column, at) for at in fitted}
    added = [T.StructField(name, T.BooleanType()) for name in _FLAGS]
    for at in range(len(measures)):
        added.append(T.StructField(f"score_{at}", T.DoubleType()))
        added += checks[at].fields if at in checks else []

    def score(task: Task) -> Iterator[pa.RecordBatch]:
        view, table = task.view, task.view.tables["pairs"]
        src, dst = view.nodes.find_pairs(view.target.src_type, view.target.dst_type, table)
        is_self = np.zeros(len(src), np.bool_)
        if not view.target.bipartite:
            is_self = np.asarray(pc.equal(table["src"], table["dst"]), np.bool_)
        columns = [pa.array(np.maximum(src, dst) >= view.nodes.count), pa.array(is_self)]
        for at, scorer in enumerate(scorers(task)):
            scores = np.where(is_self, np.nan, scorer.pairs(src, dst))
            columns.append(pa.array(scores, from_pandas=True))
            if at in checks and task.index < CHECKING_TASKS:
                columns += checks[at].of_pairs(scorer, src, dst, scores).values()
            elif at in checks:
                columns += checks[at].of_no_row(len(src)).values()
        for field, column in zip(added, columns, strict=True):
            table = table.append_column(field.name, column)
        yield from table.to_batches(ROWS_PER_BATCH)

    def describe(totals: dict[str, Any]) -> Iterator[str]:
        line = f"{totals['rows']:,} pairs scored"
        if unknown := totals["unknown"]:
            line += (
                f"; {unknown:,} name a node that is not in the graph, which counts as without links"
            )
        if self_pairs := totals["self_pairs"]:
            line += f"; {self_pairs:,} pair a node with itself, and have no score"
        yield f"{line}."
        for check in checks.values():
            yield from check.describe(totals)

    schema = T.StructType([*pairs.schema.fields, *added])
    scored = engine.with_table("pairs", pairs, split_by="src").frame(score, schema)
    scored = scored.repartition(1).sortWithinPartitions("place") if ordered else scored
    totals = {"rows": F.count("*"), **{name: F.count_if(name) for name in _FLAGS}}
    for check in checks.values():
        totals |= check.totals
    return with_counters(scored, engine.storage, describe, totals)
