"""Rankings: the best k of each source, and the best n of the whole graph."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.engine import planner
from lp_spark.engine.budget import OverBudget, spell_size
from lp_spark.engine.cost import Limit
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import is_sharded, own_tables, prepared, whole_bytes
from lp_spark.engine.results.checking import Check
from lp_spark.engine.results.columns import Forecast, Ranking, id_column_types
from lp_spark.engine.run_log import has_summary, with_counters
from lp_spark.engine.sharded import ranking as sharded
from lp_spark.engine.sharded.measures import can_run
from lp_spark.engine.whole import planning
from lp_spark.engine.whole import ranking as whole
from lp_spark.measures.base import Measure
from lp_spark.measures.reasons import reasons_for

# A pair among the best overall is held about this large while they are sorted.
_BYTES_PER_BEST = 120
_NARROW_BITS: dict[type, int] = {
    T.ByteType: 7,
    T.ShortType: 15,
    T.IntegerType: 31,
    T.FloatType: 24,
    T.DoubleType: 53,
}


def rank(
    engine: Engine,
    measure: Measure,
    ranking: Ranking,
    max_work: float | None = None,
    ordered: bool = False,
    settled: int = 0,
) -> DataFrame:
    """The summary expects no row for so many `settled` sources."""
    if ranking.overall:
        held = _BYTES_PER_BEST * ranking.overall * (1 + engine.schema.target.symmetric)
        engine.budget.require(
            2 * held, f"Finding the best {ranking.overall:,} pairs", "use --top-k"
        )
    (measure,) = prepared(engine, [measure])
    engine = engine.with_tables(own_tables(engine, [measure]))
    check = Check(measure.label) if measure.has_fit and has_summary() else None
    limit = Limit(max_work, engine.cores, engine.statistics.highest_degree)
    if ranking.explain and not measure.explains_itself:
        ranking = replace(ranking, reasons=reasons_for(measure, engine.schema, is_ranking=True))
    frame, forecast = _by_route(engine, measure, replace(ranking, check=check), limit)
    frame = with_id_types(engine, frame, forecast.unknown_range if ranking.fill else ())
    if ordered:
        frame = frame.repartition(1).sortWithinPartitions("src", "rank")
    wanted = forecast.sources + forecast.unknown - settled

    def describe(totals: dict[str, Any]) -> Iterator[str]:
        rows, served, full = totals["rows"], totals.get("served", 0), totals.get("full", 0)
        filled = totals.get("filled")
        topped_up = f", {filled:,} of them filled in with popular nodes" if filled else ""
        short = f" {served - full:,} have fewer than {ranking.k}." if full < served else ""
        if ranking.overall:
            yield f"The best {rows:,} pairs."
        else:
            yield (
                f"{rows:,} suggestions for {_sources(served)}{topped_up}; "
                f"{_sources(wanted - served)} got none.{short}"
            )
        yield from check.describe(totals) if check else ()

    totals = {"rows": F.count("*")}
    if not ranking.overall:
        totals["served"] = F.count_if(F.col("rank") == 1)
        totals["full"] = F.count_if(F.col("rank") == ranking.k)
    totals |= {"filled": F.count_if("filled")} if ranking.fill else {}
    counted = with_counters(
        frame, engine.storage, describe, totals | (check.totals if check else {})
    )
    return counted.drop(*(field.name for field in check.fields)) if check else counted


def forecast(
    engine: Engine, measure: Measure, ranking: Ranking, max_work: float | None
) -> list[str]:
    """What ranking every node would take. The first line is its work."""
    limit = Limit(max_work, engine.cores, engine.statistics.highest_degree)
    try:
        (measure,) = prepared(engine, [measure])
    except OverBudget as error:
        return [f"`predict` would stop. {error}"]
    if is_sharded(engine, [measure]):
        return sharded.describe(engine, measure, ranking, limit)
    engine = engine.with_tables(own_tables(engine, [measure]))
    size = spell_size(whole_bytes(engine, [measure]))
    return [
        *planning.describe(engine, measure, ranking, limit),
        f"Each task reads the whole graph, and takes about {size}. Nothing is shuffled.",
    ]


def _sources(count: int) -> str:
    return "1 source" if count == 1 else f"{count:,} sources"


def _by_route(
    engine: Engine, measure: Measure, ranking: Ranking, limit: Limit
) -> tuple[DataFrame, Forecast]:
    schema = ranking.schema(*id_column_types(engine.id_types, engine.schema.target))
    if not is_sharded(engine, [measure]):
        try:
            fitted, found = planning.look_ahead(engine, measure, ranking, limit)
        except OverBudget:  # the side tables turned out too large to hold beside the graph
            if not can_run(measure, engine.schema):
                raise
        else:
            tasks = planner.tasks_for(found.work, engine.statistics.link_count, engine.cores)
            job = whole.top_n if ranking.overall else whole.top_k
            return job(fitted, planning.Scorers((measure,)), ranking, schema, tasks), found
    frame, found = sharded.rank(engine, measure, ranking, limit, schema)
    return frame.repartition(1).sortWithinPartitions("rank") if ranking.overall else frame, found


def with_id_types(engine: Engine, frame: DataFrame, other_sources: tuple = ()) -> DataFrame:
    """With the graph's types of ids. `src` stays a long if `other_sources` would not fit."""
    src, dst = _id_types(engine)
    digits = src.precision - src.scale if isinstance(src, T.DecimalType) else 0
    if bits := _NARROW_BITS.get(type(src), int(digits * 3.32)):
        fits = all(-(2**bits) <= (each or 0) < 2**bits for each in other_sources)
        src = src if fits else T.LongType()
    return frame.withColumns({"src": F.col("src").cast(src), "dst": F.col("dst").cast(dst)})


def _id_types(engine: Engine) -> tuple[T.DataType, T.DataType]:
    target = engine.schema.target
    return engine.id_types[target.src_type], engine.id_types[target.dst_type]
