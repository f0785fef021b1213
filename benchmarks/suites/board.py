"""The board: every measure and job, on sizes, ids, formats and shapes that nothing was tuned on.

A row with no peer is a job that none of the other tools offers.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import lp_spark as lp
from benchmarks import jobs
from benchmarks.answers import same_best_scores, same_ranked_scores
from benchmarks.harness import Agreement, Bench, Job
from benchmarks.inputs import Network
from benchmarks.peers import spark_floor, sparse_products
from benchmarks.rivals import (
    FITTED_MEASURES,
    LAPLACIAN_MEASURES,
    NEIGHBOUR_MEASURES,
    WALKS,
    Peers,
    race_pairs,
    race_top_10,
    scipy_top_10,
)
from benchmarks.typed import SHARED_CHECKINS, SHARED_POST_PLACES, race_meta_path

_TINY, _LEARNING, _MEDIUM, _LARGE = 1_000, 100_000, 1_000_000, 10_000_000
_SOURCES, _SOLVED_SOURCES = 10_000, 500


def run(bench: Bench) -> None:
    for links in (_TINY, _MEDIUM, _LARGE):
        _rankings(Network(bench, links))
        _pairs(Network(bench, links))
    _floors(Network(bench, _LARGE))
    _ids_formats_and_shards(Network(bench, _LARGE))
    for shape in ("grid", "dense bipartite", "giant hubs", "tiny components"):
        _shape(Network(bench, _MEDIUM, shape))
    for links in (_TINY, _LEARNING):
        _learning_in_python(Network(bench, links))
    _commands(Network(bench, _TINY, format="csv"), Network(bench, _TINY))
    _commands(Network(bench, _LARGE), Network(bench, _LEARNING))


def _rankings(network: Network) -> None:
    for measure in (*NEIGHBOUR_MEASURES, "shortest_path", "random"):
        race_top_10(network, measure)
    for path in (SHARED_CHECKINS, SHARED_POST_PLACES):
        race_meta_path(network, path)
    for measure in (*WALKS, *FITTED_MEASURES):
        sources = _SOLVED_SOURCES if measure in LAPLACIAN_MEASURES else _SOURCES
        race_top_10(network, measure, sources if network.links > _TINY else None)
    network.bench.race(
        f"adamic_adar best 1,000 pairs, {network}",
        jobs.top_n(network, "adamic_adar", 1_000),
        {"scipy": lambda output: sparse_products.top_n(network.path, "adamic_adar", 1_000, output)},
        same_best_scores,
    )


def _pairs(network: Network) -> None:
    """A fitted measure's time is its fit's, so `low_rank` stands for all those on a large graph."""
    for pairs in (network.links // 10, network.links):
        race_pairs(network, NEIGHBOUR_MEASURES, pairs)
    fitted = FITTED_MEASURES if network.links == _TINY else ["low_rank"]
    for measure in ("shortest_path", *WALKS, *fitted):
        race_pairs(network, [measure], min(network.links // 10, 100_000))


def _floors(network: Network) -> None:
    """The jobs that are mostly reading and writing, beside Spark doing only that."""
    bench, pairs = network.bench, network.links // 10

    def race(row: str, ours: Job, inputs: Callable[[], list[Path]]) -> None:
        floor = {
            "Spark's floor": lambda output: spark_floor.read_and_write(bench, inputs(), output)
        }
        bench.race(f"floor of {row}, {network}", ours, floor, agree=None)

    popular = "preferential_attachment"
    race(f"{popular} top 10", jobs.top_10(network, popular), lambda: [network.path])
    race(
        f"five neighbour measures of {pairs:,} pairs",
        jobs.score_pairs(network, NEIGHBOUR_MEASURES, pairs),
        lambda: [network.path, network.pairs(pairs)],
    )


def _ids_formats_and_shards(plain: Network) -> None:
    usual = {"integer ids, Parquet, one shard": jobs.top_10(plain, "adamic_adar")}
    for network in (replace(plain, text_ids=True), replace(plain, format="csv")):
        row = f"adamic_adar top 10, {network}"
        plain.bench.race(row, jobs.top_10(network, "adamic_adar"), usual, same_best_scores)
    sharded = jobs.top_10(plain, "adamic_adar", shards=4)
    plain.bench.race(f"adamic_adar top 10, {plain}, 4 shards", sharded, usual)


def _shape(network: Network) -> None:
    race_top_10(network, "common_neighbors", _SOURCES if network.bipartite else None)
    race_top_10(network, "rwr", _SOURCES)


def _learning_in_python(network: Network) -> None:
    bench = network.bench

    def align(left: lp.Graph, output: Path) -> None:
        copy, anchors = (bench.spark.read.parquet(str(path)) for path in network.partial_copy())
        with lp.Graph.from_edges(copy) as right:
            lp.align(left, right, anchors).write.parquet(str(output))

    for name, call in {
        "train": lambda graph, output: lp.train(graph).save(str(output)),
        "evaluate": lambda graph, output: lp.evaluate(graph, ["adamic_adar"]).save(str(output)),
        "align": align,
    }.items():
        bench.race(f"{name}, {network}", jobs.on_graph(network, call), {})


def _commands(ranked: Network, learned: Network) -> None:
    """Whole commands, the start of Spark included. The peer runs in a process already started."""

    def race(
        name: str,
        network: Network,
        flags: Callable[[], tuple],
        peers: Peers | None = None,
        agree: Agreement | None = same_ranked_scores,
    ) -> None:
        def command(output: Path) -> None:
            jobs.python("-m", "lp_spark", name.split()[0], *flags(), output)

        network.bench.race(f"command {name}, {network}", command, peers or {}, agree)

    def reading(network: Network, *flags: object) -> tuple[object, ...]:
        return "--edges", network.path, *flags

    def aligning() -> tuple[object, ...]:
        copy, anchors = learned.partial_copy()
        return "--left", learned.path, "--right", copy, "--anchors", anchors, "--output"

    scipy = {"scipy": scipy_top_10(ranked, "adamic_adar", None)}
    pairs = ranked.links // 10
    race("predict", ranked, lambda: reading(ranked, "--output"), scipy)
    race("predict --top-n", ranked, lambda: reading(ranked, "--top-n", 1_000, "--output"))
    race(
        "predict --pairs",
        ranked,
        lambda: reading(ranked, "--pairs", ranked.pairs(pairs), "--output"),
    )
    if ranked.format == "csv":
        bare = partial(jobs.python, "-m", "benchmarks.peers.bare_pyspark")
        passing = {"bare PySpark": lambda output: bare(ranked.path, output)}
        race("predict beside PySpark", ranked, lambda: reading(ranked, "--output"), passing, None)
    race("train", learned, lambda: reading(learned, "--model"))
    race("evaluate", learned, lambda: reading(learned, "--measure", "adamic_adar", "--output"))
    race("align", learned, aligning)
