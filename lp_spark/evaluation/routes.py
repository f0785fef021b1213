"""Whether an evaluation holds the whole graph in each task. One route serves all its measures."""

from collections.abc import Sequence
from dataclasses import replace

from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import fits_whole, whole_bytes
from lp_spark.engine.sharded.measures import can_run
from lp_spark.engine.sharded.route import HasRoute
from lp_spark.evaluation.measures import NamedMeasure
from lp_spark.evaluation.protocol import Settings
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.holdout.suspects import restating_remedy
from lp_spark.measures.base import Measure
from lp_spark.measures.shortest_path import ShortestPath

_BYTES_PER_LINK = 150
_FEWER_ROWS = "keep fewer rows (--where)"


def protocol_bytes(statistics: GraphStatistics) -> float:
    """For the split, the training view and the sampled pairs."""
    return _BYTES_PER_LINK * statistics.link_count


def with_room_for_protocol(engine: Engine) -> Engine:
    return replace(engine, reserved=protocol_bytes(engine.statistics))


def choose_route(
    engine: Engine, measures: Sequence[NamedMeasure], settings: Settings
) -> tuple[bool, dict[str, str]]:
    """Whether it does, and why any measures that the user did not name are left out."""
    engine = with_room_for_protocol(engine)
    obstacles = {each.name: _obstacle(engine.schema, each.measure, settings) for each in measures}
    too_large = [each for each in measures if not fits_whole(engine, [each.measure])]
    shards_would_help = any(not obstacles[each.name] for each in too_large)
    is_whole = not shards_would_help or any(
        obstacles[each.name] for each in measures if not each.optional
    )
    left_out = too_large if is_whole else [each for each in measures if obstacles[each.name]]
    if len(left_out) == len(measures) or not all(each.optional for each in left_out):
        size = max(whole_bytes(engine, [each.measure]) for each in measures)  # it fits them all
        name, remedy = next((name, remedy) for name, remedy in obstacles.items() if remedy)
        engine.budget.require(
            size, f"Evaluating {name}, for which every task holds the whole graph,", remedy
        )
    return is_whole, {
        each.name: f"{each.name} needs the whole graph in one task here. "
        f"Raise --task-memory, or {obstacles[each.name] or _FEWER_ROWS}."
        for each in left_out
    }


def _obstacle(schema: Schema, measure: Measure, settings: Settings) -> str | None:
    """If evaluating it needs the whole graph in a task, what the user could change."""
    if settings.aligning or isinstance(measure, ShortestPath):
        return _FEWER_ROWS
    if remedy := restating_remedy(schema):
        return remedy
    if isinstance(measure, HasRoute):
        return measure.obstacle(schema)
    return None if can_run(measure, schema) else _FEWER_ROWS
