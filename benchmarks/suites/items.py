"""Recommending items, beside ALS and EASE."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks.answers import recall
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.peers import recommenders

_TYPES = {"src_type": "user", "dst_type": "item"}
_MEASURES = ("item_knn", "rp3", "als", "adamic_adar", "supervised")


def run(bench: Bench) -> None:
    for part in (_speed, _catalogues):
        with bench.surviving(part.__name__):
            part(bench)


def _catalogues(bench: Bench) -> None:
    """The peers are tuned on a seventh of the training links. Ours have their defaults."""
    for name in ("movielens", "lastfm"):
        if not bench.wants(row := f"recall, {name}"):
            continue
        names = {"user": "src", "item": "dst", "plays": "weight"}
        train, test = (
            pd.read_csv(bench.data / "items" / name / f"{part}.csv.gz").rename(columns=names)
            for part in ("train", "test")
        )
        test = test[test.src.isin(train.src) & test.dst.isin(train.dst)]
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
        bench.report(row, {each: recall(lists, test) for each, lists in found.items()})


def _speed(bench: Bench) -> None:
    network = Network(bench, 10_000_000, "catalogue")

    def ours(output: Path) -> None:
        with lp.Graph.from_edges(network.read(), **_TYPES) as graph:
            lp.top_k(graph).write.parquet(str(output))

    def theirs(output: Path) -> None:
        peer = partial(recommenders.als, factors=32)
        recommenders.lists(pd.read_parquet(network.path), peer).to_parquet(output)

    bench.race(f"the default for all users, {network}", ours, {"implicit's ALS": theirs}, None)
