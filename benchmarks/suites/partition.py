"""Within --task-memory: the peak of any worker, and the time beside that with ample memory."""

from collections.abc import Callable
from pathlib import Path

import lp_spark as lp
from benchmarks import footprint
from benchmarks.answers import close_ranked_scores, same_pair_scores, same_ranked_scores
from benchmarks.harness import Bench
from benchmarks.inputs import Network

SMALL, AMPLE = "200m", "4g"

Call = Callable[[lp.Graph, Network], object]


def _ranking(measure: str, sources: int | None = None, **options: object) -> Call:
    return lambda graph, network: lp.top_k(
        graph, measure, sources=sources and network.sources(sources), **options
    )


def _pairs(measures: str | list[str], count: int) -> Call:
    return lambda graph, network: lp.score_pairs(graph, network.pairs(count), measures)


def _with_side_tables(graph: lp.Graph, network: Network) -> object:
    """The table of targets has a row for every link."""
    links = network.read()
    tables = {"targets": links.selectExpr("dst AS id"), "exclude": network.pairs(200_000)}
    return _ranking("adamic_adar", 100_000, explain=True, fill="popular", **tables)(graph, network)


_BESIDE_AMPLE = {
    "adamic_adar, every node": (_ranking("adamic_adar"), same_ranked_scores),
    "adamic_adar, 200,000 pairs": (_pairs("adamic_adar", 200_000), same_pair_scores),
    "rwr, 3,000 sources": (_ranking("rwr", 3_000), close_ranked_scores),
    "katz, 3,000 sources": (_ranking("katz", 3_000), close_ranked_scores),
}
_NEIGHBOURS = ["common_neighbors", "jaccard", "adamic_adar", "resource_allocation"]
_EVERY_KIND: dict[str, Call] = {
    "inspect": lambda graph, _: lp.inspect(graph),
    "adamic_adar, 1,000 sources": _ranking("adamic_adar", 1_000),
    "jaccard, 300,000 sources": _ranking("jaccard", 300_000),
    "side tables, --explain and --fill": _with_side_tables,
    "the best 1,000 pairs": lambda graph, network: lp.top_n(
        graph, "resource_allocation", sources=network.sources(300_000)
    ),
    "preferential_attachment, 300,000 sources": _ranking("preferential_attachment", 300_000),
    "a path of three steps, 3,000 sources": _ranking("meta_path('link/link/link')", 3_000),
    "shortest_path, 300,000 sources": _ranking("shortest_path", 300_000),
    "rwr, 1,000 sources": _ranking("rwr", 1_000),
    "katz, 1,000 sources": _ranking("katz", 1_000),
    "six measures, 200,000 pairs": _pairs([*_NEIGHBOURS, "popular", "random"], 200_000),
    "shortest_path, 3,000 pairs": _pairs("shortest_path", 3_000),
    "katz, 100 pairs": _pairs("katz", 100),
    "components": lambda graph, _: lp.connected_components(graph),
}


def run(bench: Bench) -> None:
    _beside_ample_memory(bench, Network(bench, 40_000_000))
    for links in (10_000_000, 40_000_000, 100_000_000):
        _every_kind(bench, Network(bench, links))


def _beside_ample_memory(bench: Bench, network: Network) -> None:
    rows = {name: each for name, each in _BESIDE_AMPLE.items() if bench.wants(f"time, {name}")}
    if not rows:
        return
    calls = {name: call for name, (call, _) in rows.items()}
    small, ample = (_measure(bench, network, memory, calls) for memory in (SMALL, AMPLE))
    for name, (_, agree) in rows.items():
        seconds = [each["build"].seconds + each[name].seconds for each in (small, ample)]
        figures = {
            f"In {SMALL} (s)": seconds[0],
            "Ample (s)": seconds[1],
            "Ratio": seconds[0] / seconds[1],
            "Once built (s)": f"{small[name].seconds:.1f} and {ample[name].seconds:.1f}",
            "Largest worker (MB)": max(small["build"].worker, small[name].worker) / 1e6,
            "Shuffled (MB)": small[name].shuffled / 1e6,
            "Agreement": agree(_answer(bench, name, SMALL), _answer(bench, name, AMPLE)),
        }
        bench.report(f"time, {name}", figures)


def _every_kind(bench: Bench, network: Network) -> None:
    calls = {
        name: call
        for name, call in _EVERY_KIND.items()
        if bench.wants(f"memory, {network}, {name}")
    }
    for name, used in _measure(bench, network, SMALL, calls).items() if calls else ():
        figures = {
            "Seconds": used.seconds,
            "Largest worker (MB)": used.worker / 1e6,
            "Shuffled (MB)": used.shuffled / 1e6,
        }
        bench.report(f"memory, {network}, {name}", figures)


def _measure(
    bench: Bench, network: Network, memory: str, calls: dict[str, Call]
) -> dict[str, footprint.Footprint]:
    """One graph serves all the calls, and building it is measured apart."""
    spark = bench.spark
    for count in (1_000, 3_000, 100_000, 300_000):
        network.sources(count)
    for count in (100, 3_000, 200_000):
        network.pairs(count)

    def work(name: str) -> None:
        if not isinstance(result := calls[name](graph, network), str):
            result.write.parquet(str(_answer(bench, name, memory)), mode="overwrite")

    with lp.Graph.from_edges(network.path, task_memory=memory) as graph:
        found = {"build": footprint.in_session(spark, lambda: graph.engine)}
        for name in calls:
            found[name] = footprint.in_session(spark, lambda name=name: work(name))
    return found


def _answer(bench: Bench, name: str, memory: str) -> Path:
    return bench.answer_of(f"{name} in {memory}")
