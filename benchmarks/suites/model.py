"""The supervised model on plain graphs: quality on published splits, and speed."""

from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks import footprint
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
_HALF_LIVES = (None, "2d", "10d", "40d", "95d", "300d")
_WEIGHTED = [
    "adamic_adar",
    "resource_allocation",
    "preferential_attachment",
    "popular",
    "katz",
    "rwr",
]
_BANDS = [0.05, 0.1, 0.2, 0.4, 0.7, 1.01]
_NEIGHBOURS = [
    "common_neighbors",
    "jaccard",
    "adamic_adar",
    "resource_allocation",
    "preferential_attachment",
]


def run(bench: Bench) -> None:
    for part in (
        _nothing_to_learn,
        _speed,
        _ranking_speed,
        _published_splits,
        _later_links,
        _own_ranker,
        _calibration,
    ):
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
    """The single measures are given the half-life that suits the test links best."""
    for name, (file, time) in _TIMED.items():
        if bench.wants(row := f"later links, {name}"):
            opened = partial(lp.Graph.from_edges, bench.data / "temporal" / file, 1, 2, time=time)
            recall = {}
            for half_life in _HALF_LIVES:
                with opened(half_life=half_life) as graph:
                    measures = [*_WEIGHTED, *["supervised"] * (half_life is None)]
                    for measure, figures in lp.evaluate(
                        graph, measures, negatives=100
                    ).results.items():
                        recall[measure, half_life] = figures["recall@10"]
            ours = recall.pop(("supervised", None))
            best = max(recall, key=recall.__getitem__)
            single = f"{best[0]} at {best[1] or 'no half-life'}, {recall[best]:.4f}"
            bench.report(
                row,
                {"Recall@10": ours, "Best single measure": single, "Ratio": ours / recall[best]},
            )


def _own_ranker(bench: Bench) -> None:
    """The manual's scikit-learn example beside the model, with a random tenth held out."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    for name, file in (("ca-GrQc", "ca-GrQc.txt"), ("Facebook", "facebook_combined.txt.gz")):
        if not bench.wants(row := f"own ranker, {name}"):
            continue
        rows = pd.read_csv(bench.data / "static" / file, sep=r"\s+", comment="#", header=None)
        links = pd.DataFrame(np.unique(np.sort(rows, axis=1), axis=0), columns=["src", "dst"])
        hidden = np.random.default_rng(0).random(len(links)) < 0.1
        with lp.Graph.from_edges(bench.spark.createDataFrame(links[~hidden])) as graph:
            examples = lp.training_set(graph).toPandas()
            columns, weights = examples.columns[5:], examples.weight.clip(upper=100)
            ranker = HistGradientBoostingClassifier(
                learning_rate=0.05, l2_regularization=300, max_depth=5, random_state=0
            ).fit(examples[columns], examples.label, sample_weight=weights)
            candidates = lp.top_k(graph, "rwr", k=100).select("src", "dst")
            pairs = lp.features(graph, candidates).toPandas()
            pairs["score"] = ranker.predict_proba(pairs[columns])[:, 1]
            lists = {
                "scikit-learn": pairs.sort_values("score", ascending=False).groupby("src").head(10),
                "supervised": lp.top_k(graph, "supervised").toPandas(),
                "adamic_adar": lp.top_k(graph).toPandas(),
            }
        bench.report(row, {name: _recall(own, links[hidden]) for name, own in lists.items()})


def _recall(lists: pd.DataFrame, links: pd.DataFrame) -> float:
    sought = pd.concat([links, links.rename(columns={"src": "dst", "dst": "src"})])
    found = sought.merge(lists[["src", "dst", "score"]], how="left")
    return found.score.notna().groupby(found.src).mean().mean()


def _calibration(bench: Bench) -> None:
    """Each band's mean score and share of test links, among the pairs that rankings hold."""
    files = {name: (f"temporal/{file}", time) for name, (file, time) in _TIMED.items()}
    for name, (file, time) in (files | {"ca-GrQc": ("static/ca-GrQc.txt", None)}).items():
        if bench.wants(row := f"calibration, {name}"):
            rows = pd.read_csv(
                bench.data / file, sep=r"[\s,]+", comment="#", header=None, engine="python"
            )
            ends = np.sort(rows[[0, 1]], axis=1)
            links = pd.DataFrame(ends, columns=["src", "dst"]).assign(
                time=rows[time - 1] if time else 0
            )
            scored = pd.concat(_scored(bench, links, bool(time), split) for split in range(5))
            bands = scored.groupby(pd.cut(scored.score, _BANDS, right=False), observed=False)
            cells = {
                f"From {band.left:g}": f"{own.score.mean():.2f}, {own.hit.mean():.2f} ({len(own)})"
                if len(own)
                else ""
                for band, own in bands
            }
            bench.report(row, cells)


def _scored(bench: Bench, rows: pd.DataFrame, timed: bool, split: int) -> pd.DataFrame:
    """With times, each split tests another period."""
    links = rows.groupby(["src", "dst"], as_index=False).time.min()
    if timed:
        cut, end = links.time.quantile([0.9 ** (split + 1), 0.9**split])
        known, tests = rows[rows.time < cut], links[links.time.between(cut, end)]
    else:
        hidden = np.random.default_rng(split).random(len(links)) < 0.1
        known, tests = links[~hidden], links[hidden]
    with lp.Graph.from_edges(
        bench.spark.createDataFrame(known), "src", "dst", time="time" if timed else None
    ) as graph:
        scored = lp.top_k(graph, "supervised", k=300).where(f"score >= {_BANDS[0]}").toPandas()
    sought = {*zip(tests.src, tests.dst, strict=True), *zip(tests.dst, tests.src, strict=True)}
    return scored.assign(hit=[pair in sought for pair in zip(scored.src, scored.dst, strict=True)])


def _ranking_speed(bench: Bench) -> None:
    """The time for each source is the difference between ranking for few and for many."""
    for network in (Network(bench, 1_000_000), Network(bench, 10_000_000)):
        if bench.wants(row := f"time per source, {network}"):
            with lp.Graph.from_edges(network.path) as graph:
                model, seconds = lp.train(graph), []
                for count in (100, 100, 30_100):
                    ranking = partial(_rank, graph, model, network.sources(count))
                    seconds.append(footprint.in_session(bench.spark, ranking).seconds)
            bench.report(
                row, {"Set-up (s)": seconds[1], "ms a source": (seconds[2] - seconds[1]) / 30}
            )
    if bench.wants(row := "default evaluate, 1 M links"):
        used = footprint.of(partial(_evaluate, Network(bench, 1_000_000).path))
        bench.report(row, {"Seconds": used.seconds, "Peak memory (GB)": used.memory / 1e9})


def _rank(graph: lp.Graph, model: lp.Model, sources: Path) -> None:
    lp.top_k(graph, model, sources=sources).write.format("noop").save(mode="overwrite")


def _evaluate(links: Path, output: Path) -> None:
    with lp.Graph.from_edges(links) as graph:
        lp.evaluate(graph).save(str(output))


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
