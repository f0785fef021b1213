"""A look at a graph before any long work: what was read, the hubs, and what a ranking will cost."""

from collections.abc import Iterator, Sequence

import numpy as np

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.summary import cleaning_notes
from lp_spark.engine import planner
from lp_spark.engine.jobs.cost import Cost, Wanted
from lp_spark.engine.jobs.planning import prepared
from lp_spark.engine.join import Task
from lp_spark.graph.view import GraphView
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import MeasureLike

HUBS = 5
IDLE_WORKER_BYTES = 280e6
WORKING_BYTES_PER_NODE = 80


def inspect(
    graph: Graph,
    measures: MeasureLike | Sequence[MeasureLike] = "adamic_adar",
    *,
    top_k: int = 10,
    max_degree: int | None = None,
    max_work: float | None = None,
) -> str:
    """The schema, the cleaning, the hubs, and the forecast for ranking every node."""
    wanted = Wanted(planner.within("top_k", top_k, planner.MOST_PER_SOURCE))
    chosen = checked_measures(graph, measures)
    engine = graph.engine_for(max_degree=max_degree)
    ready, cores = prepared(engine, chosen).measures, engine.cores

    def look(task: Task) -> tuple[list[str], list[str]]:
        view = task.view
        lines = [line for each in ready for line in _forecast(view, each, wanted, max_work, cores)]
        return list(_hubs(view)), [*lines, _memory(view)]

    ((hubs, forecasts),) = engine.collect("inspect", look)
    sections = {
        "Read": list(cleaning_notes(graph.readers, engine.statistics)),
        "Schema": [
            f"{each}{', to predict' * (name in graph.schema.targets)}"
            for name, each in graph.schema.relations.items()
        ],
        "Degrees and hubs": hubs,
        "Forecast for ranking every node": forecasts,
    }
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())


def _hubs(view: GraphView) -> Iterator[str]:
    for step, rows in view.stored.items():
        node_type = view.schema.ends(step)[0]
        nodes = view.nodes.of_type(node_type)
        degrees = rows.links.degrees[nodes]
        top = np.argsort(-degrees, kind="stable")[:HUBS]
        named = zip(view.nodes.ids(node_type, nodes[top]).to_pylist(), degrees[top], strict=True)
        yield (
            f"{step} per {node_type}: median {np.median(degrees):g}, mean {degrees.mean():.1f}; "
            f"most: {', '.join(f'{node} ({degree:,})' for node, degree in named)}"
        )


def _forecast(
    view: GraphView, measure: Measure, wanted: Wanted, max_work: float | None, cores: int
) -> Iterator[str]:
    fitted, sources = measure.fit(view), view.nodes.of_type(view.target.src_type)
    cost = Cost.of(fitted.scorer(view), sources, wanted)
    yield f"{measure}: {cost.describe(cores)}"
    yield from (f"  {line}" for line in fitted.notes)
    if objection := cost.objection(view, fitted, sources, wanted, max_work, cores):
        yield f"  `predict` would stop. {objection}"


def _memory(view: GraphView) -> str:
    links = sum(
        np.asarray(array).nbytes
        for rows in view.stored.values()
        for array in (rows.indptr, rows.indices, *rows.columns.values())
    )
    working = IDLE_WORKER_BYTES + WORKING_BYTES_PER_NODE * view.size
    return (
        f"Memory per core: about {working / 1e6:,.0f} MB, plus {links / 1e6:,.1f} MB of links, "
        "which a large graph pages from local disk"
    )
