"""Vectors as features and as a source of candidates."""

from functools import partial
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import lp_spark as lp
from benchmarks import footprint
from benchmarks.answers import recall
from benchmarks.harness import Bench
from benchmarks.inputs import Network

_MODEL = lp.Supervised(features=("default", "node(x)"))


def run(bench: Bench) -> None:
    for part in (_citations, _papers_without_links, _within_a_budget):
        with bench.surviving(part.__name__):
            part(bench)


def _citations(bench: Bench) -> None:
    folder = bench.data / "cora"
    cites = {"cite": lp.Relation(folder / "train.csv.gz", src_type="paper", dst_type="paper")}
    words = {"use": lp.Relation(folder / "words.csv.gz", src_type="paper", dst_type="word")}
    for row, relations in (("Cora, vectors", cites), ("Cora, vectors and words", cites | words)):
        if bench.wants(row):
            with lp.Graph(relations, "cite", nodes=folder / "vectors.parquet") as graph:
                found = lp.evaluate(graph, _MODEL, test=folder / "test.csv.gz", k=100)
            bench.report(row, {"Hits@100": found.results["supervised"]["ogb_hits@100"]})


def _papers_without_links(bench: Bench) -> None:
    if not bench.wants(row := "Cora, papers without links"):
        return
    folder = bench.data / "cora"
    train, test = (pd.read_csv(folder / f"cold_{part}.csv.gz") for part in ("train", "test"))
    test = pd.concat([test, test.rename(columns={"src": "dst", "dst": "src"})]).drop_duplicates()
    test = test[~test.src.isin({*train.src, *train.dst})]
    with lp.Graph.from_edges(
        folder / "cold_train.csv.gz", nodes=folder / "vectors.parquet"
    ) as graph:
        ours, plain = (
            recall(lp.top_k(graph, each).toPandas(), test) for each in (_MODEL, "cosine('x')")
        )
    bench.report(row, {"supervised": ours, "cosine": plain, "Ratio": ours / plain})


def _within_a_budget(bench: Bench) -> None:
    """Each node has 128 numbers. On 10 M links, they are more than twice the budget."""
    for measure, links in ((lp.Cosine("x"), 10_000_000), (_MODEL, 2_000_000)):
        network = Network(bench, links)
        if bench.wants(row := f"{measure.label} in 200m, {network}"):
            nodes = network.stored("vectors", partial(_random_vectors, network))
            job = partial(_rank, measure, network.path, nodes, network.sources(10_000))
            used = footprint.of(job, "3g")
            bench.report(row, {"Seconds": used.seconds, "Largest worker (MB)": used.worker / 1e6})


def _random_vectors(network: Network) -> DataFrame:
    ids = network.read().select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    entries = "transform(sequence(1, 128), at -> float(hash(id, at) / 2e9))"
    return ids.withColumn("x", F.expr(entries))


def _rank(measure: lp.Measure, links: Path, nodes: Path, sources: Path, output: Path) -> None:
    with lp.Graph.from_edges(links, nodes=nodes, task_memory="200m") as graph:
        lp.top_k(graph, measure, sources=sources).write.parquet(str(output))
