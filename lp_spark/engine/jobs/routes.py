"""Whether a job runs shard by shard, or with the whole graph in each task."""

from collections.abc import Sequence

from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.engine.sharded.measures import can_run
from lp_spark.measures.base import Measure


def prepared(
    engine: Engine, measures: Sequence[Measure], whole: bool = False
) -> tuple[Measure, ...]:
    """Checked, and trained if they need that. With `whole`, each must fit one task."""
    for measure in measures:
        measure.check(engine.schema, engine.statistics)
        note(*measure.notes(engine.schema))
    if gathered := [each for each in measures if whole or not can_run(each)]:
        require_whole(engine, gathered)
    return tuple(measure.prepare(engine) for measure in measures)


def is_sharded(engine: Engine, measures: Sequence[Measure]) -> bool:
    fits = whole_bytes(engine, measures) <= engine.budget.total
    return all(map(can_run, measures)) and (engine.statistics.shards > 1 or not fits)


def whole_bytes(engine: Engine, measures: Sequence[Measure]) -> float:
    working = (each.working_bytes(engine.schema, engine.statistics) for each in measures)
    return engine.whole_graph_bytes + sum(working)


def require_whole(engine: Engine, measures: Sequence[Measure]) -> None:
    names = " and ".join(each.column for each in measures)
    instead = "keep fewer rows (--where), or use a measure that runs shard by shard, such as rwr"
    what = f"With the whole graph in memory, {names}"
    engine.budget.require(whole_bytes(engine, measures), what, instead)
