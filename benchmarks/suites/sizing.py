"""Sizing: the planner's forecast for generated networks of any size. Nothing is run."""

from benchmarks.harness import Bench
from lp_spark.engine import planner
from lp_spark.engine.budget import Budget
from lp_spark.engine.sharded.chains import BYTES_PER_ENTRY
from lp_spark.engine.sharded.finish import result_bytes
from lp_spark.graph.schema import RelationSchema, Schema, Step
from lp_spark.graph.statistics import GraphStatistics, RelationStatistics, StepStatistics
from lp_spark.synthetic.links import LINKS_PER_USER

_PATHS_PER_LINK, _ID_BYTES = 200, 8
_SIZES = [
    *((links, "200m", 2) for links in (40_000_000, 100_000_000)),
    *((10**power, "2g", 64) for power in (8, 9, 10)),
    (10**10, "8g", 64),
]


def run(bench: Bench) -> None:
    for links, memory, cores in _SIZES:
        statistics, nodes = _statistics(links, Budget.of(memory)), links // LINKS_PER_USER
        figures = {
            "Shards": statistics.shards,
            "Stored (GB)": planner.stored_bytes(statistics) / 1e9,
            **{
                f"Shuffled for {name} (GB)": _traffic(statistics, sources, cores) / 1e9
                for name, sources in (("1,000", 1_000), ("1 M", 10**6), ("all", nodes))
            },
        }
        bench.report(f"{links // 10**6:,} M links in {memory}, {cores} cores", figures)


def _statistics(links: int, budget: Budget) -> GraphStatistics:
    nodes, schema = {"node": links // LINKS_PER_USER}, Schema({"l": RelationSchema("l")}, ("l",))
    shards = planner.shards_for(planner.Extent(schema, {"l": links}, nodes, _ID_BYTES, 0), budget)
    step = StepStatistics(rows=2 * links, links=2 * links, linked=nodes["node"])
    relation = RelationStatistics(rows=links, links=links)
    return GraphStatistics(nodes, {"l": relation}, shards, {Step("l"): step}, _ID_BYTES, 0)


def _traffic(statistics: GraphStatistics, sources: int, cores: int) -> float:
    """Of the Adamic-Adar top 10."""
    sent = BYTES_PER_ENTRY * 2 * LINKS_PER_USER * sources + result_bytes(sources, 10)
    work = _PATHS_PER_LINK * LINKS_PER_USER * sources
    tiling = planner.tiling_for(statistics, sent, work, cores) if statistics.shards > 1 else (1, 1)
    return planner.traffic(statistics, *tiling, sent * (statistics.shards > 1))
