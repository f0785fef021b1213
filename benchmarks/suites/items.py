"""Recommending items, beside ALS and EASE."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks import footprint
from benchmarks.answers import recall
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.peers import recommenders

_TYPES = {"src_type": "user", "dst_type": "item"}
_MEASURES = ("item_knn", "rp3", "als", "adamic_adar", "supervised")
_MLLIB_ON_GOWALLA = {"alpha": 100.0, "regParam": 3.0}  # chosen on a fifth of the training links


def run(bench: Bench) -> None:
    for part in (_speed, _catalogues, _gowalla, _within_a_budget):
        with bench.surviving(part.__name__):
            part(bench)


def _catalogues(bench: Bench) -> None:
    """The peers are tuned on a seventh of the training links. Ours have their defaults."""
    for name in ("movielens", "lastfm"):
        if not bench.wants(row := f"recall, {name}"):
            continue
        train, test = _split(bench, name)
        is_held = np.random.default_rng(0).random(len(train)) < 1 / 7

        def on_held_out(peer: recommenders.Recommender, links=train, held=is_held) -> float:
            return recall(recommenders.lists(links[~held], peer), links[held])

        peers = {"ALS": recommenders.settings_of_als(), "EASE": recommenders.settings_of_ease()}
        found = {
            peer: recommenders.lists(train, max(settings, key=on_held_out))
            for peer, settings in peers.items()
        }
        edges, weight = bench.spark.createDataFrame(train), "weight" if "weight" in train else None
        with lp.Graph.from_edges(edges, weight=weight, **_TYPES) as graph:
            found |= {measure: lp.top_k(graph, measure).toPandas() for measure in _MEASURES}
        if weight:
            with lp.Graph.from_edges(edges.select("src", "dst"), **_TYPES) as graph:
                found["supervised, without weights"] = lp.top_k(graph, "supervised").toPandas()
        bench.report(row, {each: recall(lists, test) for each, lists in found.items()})


def _gowalla(bench: Bench) -> None:
    """Times include reading, training, and the top 20 of every user."""
    train, test = _split(bench, "gowalla")
    train.to_parquet(links := bench.work / "gowalla.parquet")

    def ours(measure: str, output: Path) -> None:
        with lp.Graph.from_edges(links, **_TYPES) as graph:
            lp.top_k(graph, measure, k=20).write.parquet(str(output))

    def theirs(rank: int, output: Path) -> None:
        peer = partial(recommenders.mllib_als, spark=bench.spark, rank=rank, **_MLLIB_ON_GOWALLA)
        recommenders.lists(pd.read_parquet(links), peer, 20).to_parquet(output)

    jobs = {measure: partial(ours, measure) for measure in ("item_knn", "supervised")}
    jobs |= {f"MLlib's ALS, rank {rank}": partial(theirs, rank) for rank in (64, 128)}
    for name, job in jobs.items():
        if bench.wants(row := f"Gowalla, {name}"):
            seconds, answer = bench.time(job, name)
            bench.report(
                row, {"Seconds": seconds, "Recall@20": recall(pd.read_parquet(answer), test)}
            )


def _within_a_budget(bench: Bench) -> None:
    network = Network(bench, 10_000_000, "catalogue")
    for measure in ("item_knn", "supervised"):
        if bench.wants(row := f"{measure} in 200m, {network}"):
            users = network.stored(
                "users", lambda: network.read().select("src").distinct().limit(10_000)
            )
            used = footprint.of(partial(_rank_in_200m, network.path, users, measure), "3g")
            bench.report(row, {"Seconds": used.seconds, "Largest worker (MB)": used.worker / 1e6})


def _rank_in_200m(links: Path, users: Path, measure: str, output: Path) -> None:
    with lp.Graph.from_edges(links, task_memory="200m", **_TYPES) as graph:
        lp.top_k(graph, measure, sources=users).write.parquet(str(output))


def _split(bench: Bench, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without the test links of users or items that training lacks."""
    names = {"user": "src", "item": "dst", "place": "dst", "artist": "dst", "plays": "weight"}
    train, test = (
        pd.read_csv(bench.data / "items" / name / f"{part}.csv.gz").rename(columns=names)
        for part in ("train", "test")
    )
    return train, test[test.src.isin(train.src) & test.dst.isin(train.dst)]


def _speed(bench: Bench) -> None:
    network = Network(bench, 10_000_000, "catalogue")

    def ours(output: Path) -> None:
        with lp.Graph.from_edges(network.read(), **_TYPES) as graph:
            lp.top_k(graph).write.parquet(str(output))

    def theirs(output: Path) -> None:
        peer = partial(recommenders.als, factors=32)
        recommenders.lists(pd.read_parquet(network.path), peer).to_parquet(output)

    bench.race(f"the default for all users, {network}", ours, {"implicit's ALS": theirs}, None)
