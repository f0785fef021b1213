"""Before a job runs: fit its measures once, check its side tables and forecast its work."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from lp_spark.engine.cost import MOST_ROWS, Cost, Limit, most_rows
from lp_spark.engine.engine import Engine
from lp_spark.engine.results.columns import Forecast, Ranking
from lp_spark.engine.run_log import note
from lp_spark.engine.whole.scope import mask_in, sources_in, unknown_sources_in
from lp_spark.engine.whole.task import Task
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Indices
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.scorers.base import Scorer

FITS = "fit measures"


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


def with_fits(engine: Engine, scorers: Scorers) -> Engine:
    """The engine whose tasks can call `scorers`."""
    return _fit(engine, scorers, lambda view, fits: Forecast())[0] if scorers.have_fits else engine


def look_ahead(
    engine: Engine, measure: Measure, ranking: Ranking, limit: Limit
) -> tuple[Engine, Forecast]:
    """The engine with the measure fitted. A ranking that would cost too much is refused."""

    def forecast(view: GraphView, fits: list[Fitted]) -> Forecast:
        mask_in(view, ranking.within)  # its faults surface here, before the result is handed out
        sources, unknown = sources_in(view), unknown_sources_in(view)
        cost = cost_of(fits[0].scorer(view), sources, ranking)
        limit.enforce(cost, partial(_work_under, view, fits[0], sources, ranking))
        extremes = tuple(each.as_py() for each in pc.min_max(unknown).values())
        return Forecast(len(sources), cost.work, len(unknown), extremes)

    sources = engine.statistics.nodes[engine.schema.target.src_type]
    bound = measure.most_work(engine.schema, engine.statistics)
    has_many_rows = (ranking.overall or sources * ranking.k) > most_rows(sources)
    is_plain = not (engine.inputs or ranking.within or measure.has_fit or has_many_rows)
    if bound is not None and is_plain and bound <= limit.work:
        return engine, Forecast(sources, bound)
    return _fit(engine, Scorers((measure,)), forecast)


def describe(engine: Engine, measure: Measure, ranking: Ranking, limit: Limit) -> list[str]:
    """The lines of `inspect`, for ranking every node."""

    def lines(task: Task) -> list[str]:
        view = task.view
        fitted, sources = measure.fit(view), sources_in(view)
        cost = cost_of(fitted.scorer(view), sources, ranking)
        work_under = partial(_work_under, view, fitted, sources, ranking)
        return [*limit.forecast(cost, work_under), *fitted.notes]

    return engine.collect("inspect", lines)[0]


def cost_of(scorer: Scorer, sources: Indices, ranking: Ranking) -> Cost:
    k = ranking.overall or ranking.k
    targets = len(scorer.view.nodes.spans[scorer.view.target.dst_type])
    sizes = np.full(len(sources), targets) if ranking.fill else scorer.row_sizes(sources)
    if scorer.keeps_to_components and not ranking.fill and len(sources) * k > MOST_ROWS:
        labels = scorer.view.undirected().components()
        sizes = np.bincount(labels)[labels[sources]]
    rows = min(float(np.minimum(sizes, min(k, targets)).sum()), ranking.overall or np.inf)
    return Cost(len(sources), scorer.top_work(sources, k), rows)


def _work_under(
    view: GraphView, fitted: Fitted, sources: Indices, ranking: Ranking, max_degree: int
) -> float:
    return cost_of(fitted.scorer(replace(view, max_degree=max_degree)), sources, ranking).work


def _fit(
    engine: Engine, scorers: Scorers, forecast: Callable[[GraphView, list[Fitted]], Forecast]
) -> tuple[Engine, Forecast]:
    def fit(task: Task) -> tuple[list[Fitted], tuple[list[str], Forecast]]:
        fits = [measure.fit(task.view) for measure in scorers.measures]
        return fits, ([line for each in fits for line in each.notes], forecast(task.view, fits))

    if scorers.have_fits:
        engine, (lines, found) = engine.broadcast(FITS, fit)
    else:
        ((lines, found),) = engine.collect("forecast work", lambda task: fit(task)[1])
    note(*lines)
    return engine, found
