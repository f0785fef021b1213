"""Scoring given pairs: every input row and column, plus one column per measure."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import is_sharded, own_tables, require_whole
from lp_spark.engine.results.checking import Check
from lp_spark.engine.results.columns import PAIR_FLAGS, PairColumns
from lp_spark.engine.run_log import has_summary, with_counters
from lp_spark.engine.sharded import scored_pairs as sharded
from lp_spark.engine.whole import pairs as whole
from lp_spark.engine.whole.planning import Scorers
from lp_spark.measures.base import Measure
from lp_spark.measures.reasons import reasons_for


def score_pairs(
    engine: Engine, pairs: DataFrame, measures: Sequence[Measure], ordered: bool, explain: bool
) -> DataFrame:
    """Adds `score_0`, `score_1`, ... to a frame with `src` and `dst`, whose other columns stay."""
    pairs = pairs.withColumn("place", F.monotonically_increasing_id()) if ordered else pairs
    checks = [
        Check(each.label, at) if each.has_fit and has_summary() else None
        for at, each in enumerate(measures)
    ]

    def describe(totals: dict[str, Any]) -> Iterator[str]:
        line = f"{totals['rows']:,} pairs scored"
        if unknown := totals["unknown"]:
            line += (
                f"; {unknown:,} name a node that is not in the graph, which counts as without links"
            )
        if self_pairs := totals["self_pairs"]:
            line += f"; {self_pairs:,} pair a node with itself, and have no score"
        yield f"{line}."
        for check in filter(None, checks):
            yield from check.describe(totals)

    reasons = reasons_for(measures[0], engine.schema, is_ranking=False) if explain else ()
    columns = PairColumns(checks, engine.schema.target.bipartite, reasons)
    schema = T.StructType([*pairs.schema.fields, *columns.fields])
    if is_sharded(engine, measures):
        scored = sharded.score_pairs(engine, pairs, measures, columns, schema)
    else:
        require_whole(engine, measures)
        engine = engine.with_tables(own_tables(engine, measures))
        scored = whole.score_pairs(engine, pairs, Scorers(tuple(measures)), columns, schema)
    scored = scored.repartition(1).sortWithinPartitions("place") if ordered else scored
    totals = {"rows": F.count("*"), **{name: F.count_if(name) for name in PAIR_FLAGS}}
    for check in filter(None, checks):
        totals |= check.totals
    return with_counters(scored, engine.storage, describe, totals)
