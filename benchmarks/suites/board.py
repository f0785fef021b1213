"""The board: every measure and job, on sizes, ids, formats and shapes that nothing was tuned on.

A row with no peer is a job that none of the other tools offers.
"""

from collections.abc import Callable
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

import lp_spark as lp
from benchmarks import jobs
from benchmarks.answers import same_best_scores
from benchmarks.harness import Bench
from benchmarks.inputs import SHAPES, Network
from benchmarks.peers import sparse_products
from benchmarks.rivals import (
    FITTED_MEASURES,
    NEIGHBOUR_MEASURES,
    WALKS,
    race_pairs,
    race_top_10,
    scipy_top_10,
)

_TINY, _LEARNING, _MEDIUM, _LARGE = 1_000, 100_000, 1_000_000, 10_000_000


def run(bench: Bench) -> None:
    _every_measure(bench)
    _ids_and_formats(bench)
    _shapes(bench)
    for links in (_TINY, _MEDIUM, _LARGE):
        _top_n_and_pairs(Network(bench, links))
    for links in (_TINY, _LEARNING):
        _learning_in_python(Network(bench, links))
    for links, learning_links in ((_TINY, _TINY), (_LARGE, _LEARNING)):
        _commands(Network(bench, links), Network(bench, learning_links))


def _every_measure(bench: Bench) -> None:
    for measure in (*NEIGHBOUR_MEASURES, *WALKS, "shortest_path", *FITTED_MEASURES, "random"):
        race_top_10(Network(bench, _TINY), measure)
    for links in (_MEDIUM, _LARGE):
        for measure in NEIGHBOUR_MEASURES:
            race_top_10(Network(bench, links), measure)
        for measure in ("shortest_path", "low_rank"):
            race_top_10(Network(bench, links), measure, 10_000)
    race_top_10(Network(bench, _MEDIUM), "adamic_adar", shards=4)


def _ids_and_formats(bench: Bench) -> None:
    plain = {"integer ids, Parquet": jobs.top_10(Network(bench, _LARGE), "adamic_adar")}
    for network in (Network(bench, _LARGE, text_ids=True), Network(bench, _LARGE, format="csv")):
        row = f"adamic_adar top 10, {network}"
        bench.race(row, jobs.top_10(network, "adamic_adar"), plain, same_best_scores)


def _shapes(bench: Bench) -> None:
    for shape in list(SHAPES)[1:]:
        network = Network(bench, _MEDIUM, shape)
        race_top_10(network, "common_neighbors", 10_000 if network.bipartite else None)
        race_top_10(network, "rwr", 10_000)


def _top_n_and_pairs(network: Network) -> None:
    network.bench.race(
        f"adamic_adar best 1,000 pairs, {network}",
        jobs.top_n(network, "adamic_adar", 1_000),
        {"scipy": lambda output: sparse_products.top_n(network.path, "adamic_adar", 1_000, output)},
        same_best_scores,
    )
    race_pairs(network, network.links // 10)


def _learning_in_python(network: Network) -> None:
    bench = network.bench

    def align(left: lp.Graph, output: Path) -> None:
        copy, anchors = (bench.spark.read.parquet(str(path)) for path in _partial_copy(network))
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
        name: str, network: Network, flags: Callable[[], tuple], peers: dict | None = None
    ) -> None:
        def command(output: Path) -> None:
            jobs.python("-m", "lp_spark", name.split()[0], *flags(), output)

        network.bench.race(f"command {name}, {network}", command, peers or {})

    def reading(network: Network, *flags: object) -> tuple[object, ...]:
        return "--edges", network.path, *flags

    def aligning() -> tuple[object, ...]:
        copy, anchors = _partial_copy(learned)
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
    race("train", learned, lambda: reading(learned, "--model"))
    race("evaluate", learned, lambda: reading(learned, "--measure", "adamic_adar", "--output"))
    race("align", learned, aligning)


def _partial_copy(network: Network) -> tuple[Path, Path]:
    """Four fifths of the links under new ids, and a fifth of the anchors."""

    def renamed(column: str) -> Column:
        return F.xxhash64(column).alias(column)

    def copy() -> DataFrame:
        kept = network.read().where(F.xxhash64("src", "dst") % 5 != 0)
        return kept.select(renamed("src"), renamed("dst"))

    def anchors() -> DataFrame:
        known = network.read().select("src").distinct().where(F.col("src") % 5 == 0)
        return known.withColumn("dst", F.xxhash64("src"))

    return network.stored("copy", copy), network.stored("anchors", anchors)
