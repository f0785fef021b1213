"""Whether a job runs shard by shard, or with the whole graph in each task."""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.engine.sharded.measures import can_run
from lp_spark.engine.sharded.route import HasRoute
from lp_spark.measures.base import Measure


def prepared(engine: Engine, measures: Sequence[Measure]) -> tuple[Measure, ...]:
    """Checked, and trained if they need that."""
    require_route(engine, measures)
    for measure in measures:
        note(*measure.notes(engine.schema))
    return tuple(measure.prepare(engine) for measure in measures)


def own_tables(engine: Engine, measures: Iterable[Measure]) -> dict[str, DataFrame]:
    nested = {str(inner): inner for each in measures for inner in each.nested()}
    return {name: each.own_table(engine) for name, each in nested.items() if each.has_own_table}


def require_route(engine: Engine, measures: Sequence[Measure]) -> None:
    """Each must suit the graph, and either run shard by shard or fit one task."""
    for measure in measures:
        measure.check(engine.schema, engine.statistics)
    if gathered := [each for each in measures if not can_run(each, engine.schema)]:
        require_whole(engine, gathered)


def is_sharded(engine: Engine, measures: Sequence[Measure]) -> bool:
    if not all(can_run(each, engine.schema) for each in measures):
        return False
    prefers_shards = not any(isinstance(each, HasRoute) for each in measures)
    return (prefers_shards and engine.statistics.shards > 1) or not fits_whole(engine, measures)


def fits_whole(engine: Engine, measures: Sequence[Measure]) -> bool:
    return whole_bytes(engine, measures) <= engine.budget.total


def whole_bytes(engine: Engine, measures: Sequence[Measure]) -> float:
    working = (each.working_bytes(engine.schema, engine.statistics) for each in measures)
    return engine.whole_graph_bytes + sum(working)


def require_whole(engine: Engine, measures: Sequence[Measure]) -> None:
    names = " and ".join(each.label for each in measures)
    instead = "keep fewer rows (--where), or use a measure that runs shard by shard, such as rwr"
    for measure in measures:
        if isinstance(measure, HasRoute):
            instead = measure.obstacle(engine.schema) or instead
    what = f"With the whole graph in memory, {names}"
    engine.budget.require(whole_bytes(engine, measures), what, instead)
