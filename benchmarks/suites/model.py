"""The supervised model on plain graphs: quality on published splits, and speed."""

from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks.answers import same_pair_scores
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.peers.sql_features import spark_pair_features

# AUC × 100 of SEAL (Zhang and Chen 2018), as its mean over ten splits.
_SEAL = {
    "USAir": 96.62,
    "NS": 98.85,
    "PB": 94.72,
    "Yeast": 97.91,
    "Celegans": 90.30,
    "Power": 87.61,
    "Router": 96.38,
    "Ecoli": 97.64,
}
_TIMED = {
    "CollegeMsg": ("CollegeMsg.txt.gz", 3),
    "email-Eu-core": ("email-Eu-core-temporal.txt.gz", 3),
    "Bitcoin OTC": ("soc-sign-bitcoinotc.csv.gz", 4),
}
_NEIGHBOURS = [
    "common_neighbors",
    "jaccard",
    "adamic_adar",
    "resource_allocation",
    "preferential_attachment",
]


def run(bench: Bench) -> None:
    for part in (_nothing_to_learn, _speed, _published_splits, _later_links):
        with bench.surviving(part.__name__):
            part(bench)


def _published_splits(bench: Bench) -> None:
    found = {}
    for name, published in _SEAL.items():
        for split in (1, 2, 3):
            if bench.wants(f"SEAL {name} split {split}"):
                folder = bench.data / "seal" / name
                with lp.Graph.from_edges(folder / f"train{split}.csv.gz") as graph:
                    result = lp.evaluate(graph, "supervised", test=folder / f"test{split}.csv.gz")
                found.setdefault(name, []).append(100 * result.results["supervised"]["auc"])
        if name in found:
            own = found[name]
            bench.report(f"SEAL {name}", {"AUC": mean(own), "SEAL": published, "Splits": len(own)})
    if found:
        ours, theirs = mean(map(mean, found.values())), mean(_SEAL[name] for name in found)
        bench.report("Mean", {"AUC": ours, "SEAL": theirs, "Splits": sum(map(len, found.values()))})


def _later_links(bench: Bench) -> None:
    ratios = []
    for name, (file, time) in _TIMED.items():
        if bench.wants(row := f"later links, {name}"):
            path = bench.data / "temporal" / file
            with lp.Graph.from_edges(path, src=1, dst=2, time=time) as graph:
                result = lp.evaluate(graph, [*_NEIGHBOURS, "katz", "rwr", "supervised"])
            recall = {measure: figures["recall@10"] for measure, figures in result.results.items()}
            ours = recall.pop("supervised")
            best = max(recall, key=recall.__getitem__)
            ratios.append(ours / recall["adamic_adar"])
            bench.report(
                row,
                {
                    "Recall@10": ours,
                    "Adamic-Adar": recall["adamic_adar"],
                    "Ratio": ratios[-1],
                    "Best single measure": f"{best}, {recall[best]:.4f}",
                },
            )
    if ratios:
        bench.report("later links, geometric mean", {"Ratio": geometric_mean(ratios)})


def _nothing_to_learn(bench: Bench) -> None:
    if bench.wants(row := "uniformly random graph"):
        links = bench.scaled(50_000)
        ends = np.random.default_rng(0).integers(links // 10, size=(links, 2))
        edges = bench.spark.createDataFrame(pd.DataFrame(ends, columns=["src", "dst"]))
        with lp.Graph.from_edges(edges) as graph:
            result = lp.evaluate(graph, "supervised")
        figures = {"AUC": result.results["supervised"]["auc"]}
        bench.report(row, {**figures, "Test links": result.protocol["held_out_links"]})


def _speed(bench: Bench) -> None:
    for network in (Network(bench, 20_000), Network(bench, 1_000_000)):

        def train_and_rank(output: Path, network: Network = network) -> None:
            with lp.Graph.from_edges(network.read()) as graph:
                lp.top_k(graph, "supervised").write.parquet(str(output))

        bench.race(f"train and rank, {network}", train_and_rank, {})

    def features(output: Path) -> None:
        pairs = bench.spark.read.parquet(str(network.pairs(1_000_000)))
        with lp.Graph.from_edges(network.read()) as graph:
            lp.score_pairs(graph, pairs, _NEIGHBOURS).write.parquet(str(output))

    def joins(output: Path) -> None:
        spark_pair_features(bench.spark, network.path, network.pairs(1_000_000), output)

    bench.race(
        f"features of 1 M pairs, {network}", features, {"Spark SQL": joins}, same_pair_scores
    )
