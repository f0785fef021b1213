"""A look at a graph before any long work: what was read, the hubs, and what a ranking will cost."""

from collections.abc import Sequence

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.summary import cleaning_notes
from lp_spark.engine import planner
from lp_spark.engine.jobs.ranking import forecast
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded.hubs import describe_hubs
from lp_spark.measures.parser import MeasureLike


def inspect(
    graph: Graph,
    measures: MeasureLike | Sequence[MeasureLike] | None = None,
    *,
    top_k: int = 10,
    max_degree: int | None = None,
    max_work: float | None = None,
) -> str:
    """The schema, the cleaning, the hubs, and the forecast for ranking every node."""
    ranking = Ranking(planner.within("top_k", top_k, planner.MOST_PER_SOURCE))
    chosen = checked_measures(graph, measures)
    engine, forecasts = graph.engine_for(max_degree=max_degree), []
    for measure in chosen:
        first, *rest = forecast(engine, measure, ranking, max_work)
        forecasts += [f"{measure}: {first}", *(f"  {line}" for line in rest)]
    forecasts.append(f"Memory per core: at most {engine.budget}, beside about 300 MB for Python")
    sections = {
        "Read": list(cleaning_notes(graph.readers, engine.statistics, engine.budget)),
        "Schema": [
            f"{each}{', to predict' * (name in graph.schema.targets)}"
            for name, each in graph.schema.relations.items()
        ],
        "Degrees and hubs": describe_hubs(engine),
        "Forecast for ranking every node": forecasts,
    }
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())
