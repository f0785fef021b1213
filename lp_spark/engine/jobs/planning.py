"""Before a job runs: fit its measures once, check its side tables and forecast its work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from lp_spark.engine import parcels, planner
from lp_spark.engine.jobs.cost import Cost, Wanted, most_rows
from lp_spark.engine.jobs.scope import mask_in, sources_in, unknown_sources_in
from lp_spark.engine.jobs.supersteps import delivered_batches, in_waves
from lp_spark.engine.join import Engine, Task
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Indices
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.scorers.base import Scorer
from lp_spark.measures.scorers.walk import WalkScorer

FITS = "fit measures"

SourceWork = Callable[[Scorer, Iterable[Indices]], Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class Scorers:
    """Goes to the tasks, and gives each measure's scorer there."""

    measures: tuple[Measure, ...]

    @property
    def have_fits(self) -> bool:
        return any(measure.has_fit for measure in self.measures)

    def __call__(self, task: Task) -> list[Scorer]:
        if self.have_fits:
            return [fitted.scorer(task.view) for fitted in task.value(FITS)]
        return [measure.scorer(task.view) for measure in self.measures]


class Forecast(NamedTuple):
    sources: int = 0
    work: float = 0
    unknown: int = 0
    """Listed sources that are not in the graph."""
    supersteps: int = 0
    """Not 0 for a walk, whose first levels are passed between the shards."""
    unknown_range: tuple = ()
    """The lowest and the highest id among them."""


class RankingPlan(NamedTuple):
    engine: Engine
    scorers: Scorers
    forecast: Forecast
    tasks: int

    def frame(self, work: SourceWork, schema: str = parcels.SCHEMA) -> DataFrame:
        """The rows that `work` yields for every batch of sources."""
        scorers, tasks = self.scorers, self.tasks
        sources, levels = self.forecast.sources, self.forecast.supersteps
        partitioned = levels > 0 and self.engine.statistics.shards > 1

        def rank(task: Task) -> Iterable[pa.RecordBatch]:
            (scorer,) = scorers(task)
            if partitioned:
                return work(scorer, delivered_batches(task, cast(WalkScorer, scorer)))
            return work(scorer, [task.batch(sources_in(task.view))])

        def finish(engine: Engine) -> DataFrame:
            return engine.frame(rank, schema, tasks)

        def walk_of(task: Task) -> WalkScorer:
            return cast(WalkScorer, scorers(task)[0])

        if partitioned:
            return in_waves(self.engine, walk_of, sources, levels, tasks, finish)
        return finish(self.engine)


def prepared(engine: Engine, measures: Sequence[Measure]) -> Scorers:
    for measure in measures:
        measure.check(engine.schema, engine.statistics)
        note(*measure.notes(engine.schema))
    return Scorers(tuple(measure.prepare(engine) for measure in measures))


def with_fits(engine: Engine, scorers: Scorers) -> Engine:
    """The engine whose tasks can call `scorers`."""
    return _fit(engine, scorers, lambda view, fits: Forecast())[0] if scorers.have_fits else engine


def plan_ranking(
    engine: Engine, measure: Measure, within: str | None, max_work: float | None, wanted: Wanted
) -> RankingPlan:
    scorers = prepared(engine, [measure])
    (measure,), statistics, cores = scorers.measures, engine.statistics, engine.cores
    limit = planner.default_max_work(cores) if max_work is None else max_work

    def look_ahead(view: GraphView, fits: list[Fitted]) -> Forecast:
        mask_in(view, within)  # its faults surface here, before the result is handed out
        sources, scorer, unknown = sources_in(view), fits[0].scorer(view), unknown_sources_in(view)
        cost = Cost.of(scorer, sources, wanted)
        if objection := cost.objection(view, fits[0], sources, wanted, max_work, cores):
            raise InputError(f"This job would take {cost.describe(cores)}. {objection}")
        supersteps = scorer.plan.levels if isinstance(scorer, WalkScorer) else 0
        extremes = tuple(each.as_py() for each in pc.min_max(unknown).values())
        return Forecast(len(sources), cost.work, len(unknown), supersteps, extremes)

    sources = statistics.nodes[engine.schema.target.src_type]
    bound, rows = measure.most_work(engine.schema, statistics), wanted.overall or sources * wanted.k
    is_plain = not (engine.inputs or within or measure.has_fit or rows > most_rows(sources))
    if bound is not None and is_plain and bound <= limit:
        forecast = Forecast(sources, bound)
    else:
        engine, forecast = _fit(engine, scorers, look_ahead)
    tasks = planner.tasks_for(forecast.work, statistics.link_count, cores)
    return RankingPlan(engine, scorers, forecast, tasks)


def _fit(
    engine: Engine, scorers: Scorers, look_ahead: Callable[[GraphView, list[Fitted]], Forecast]
) -> tuple[Engine, Forecast]:
    def fit(task: Task) -> tuple[list[Fitted], tuple[list[str], Forecast]]:
        fits = [measure.fit(task.view) for measure in scorers.measures]
        return fits, ([line for each in fits for line in each.notes], look_ahead(task.view, fits))

    if scorers.have_fits:
        engine, (lines, forecast) = engine.broadcast(FITS, fit)
    else:
        ((lines, forecast),) = engine.collect("forecast work", lambda task: fit(task)[1])
    note(*lines)
    return engine, forecast
