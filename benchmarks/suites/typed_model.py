"""The supervised model on typed, signed and aligned graphs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks.harness import Bench
from lp_spark.graph.view import GraphView
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer

_RECALL = "recall@10"
_CITIES = ("NYC", "SaoPaulo")
_VENUE_PATHS = ("friend/checkin", "friend/friend/checkin", "checkin/^checkin/checkin")
_COPYING = "anchor/right/^anchor"
# The splits of seed 0 were looked at while the model was built.
_FRESH_SEED = 1


@dataclass(frozen=True)
class Popular(lp.Measure):
    """The baseline: nodes by degree, after those that the meta path `first` reaches."""

    kind = "popular"
    first: str | None = None

    def scorer(self, view: GraphView) -> Scorer:
        return _PopularScorer(view, self.first)


class _PopularScorer(Scorer):
    def __init__(self, view: GraphView, first: str | None) -> None:
        super().__init__(view)
        self._first = first and lp.MetaPath(first).scorer(view)

    def rows(self, sources: np.ndarray) -> ScoreRows:
        view = self.view
        scores = np.tile(view.undirected().degrees + 1.0, (len(sources), 1))
        if self._first:
            reached = self._first.rows(sources)
            scores[np.searchsorted(sources, reached.src), reached.dst] += view.size
        targets = view.nodes.of_type(view.target.dst_type)
        return ScoreRows.from_dense(sources, targets, scores[:, targets])


def run(bench: Bench) -> None:
    for part in (_friendships, _venues, _collective, _signs, _new_users, _noise):
        with bench.surviving(part.__name__):
            part(bench)


def _friendships(bench: Bench) -> None:
    for city in _CITIES:
        if bench.wants(row := f"new friendships, {city}"):
            relations = _foursquare(bench, city)
            test = bench.data / "foursquare" / city / "new_friends.csv.gz"
            with lp.Graph(relations, "friend") as graph:
                ours, baseline = _recalls(graph, ["supervised", "adamic_adar"], test=test).values()
            with lp.Graph({"friend": relations["friend"]}) as graph:
                plain = _recalls(graph, ["supervised", "adamic_adar"], test=test)
            bench.report(
                row,
                {
                    "Recall@10": ours,
                    "Adamic-Adar": baseline,
                    "Ratio": ours / baseline,
                    "Ratio without check-ins": plain["supervised"] / plain["adamic_adar"],
                },
            )


def _venues(bench: Bench) -> None:
    paths = [
        lp.MetaPath(path, normalize, name=f"{path} ({normalize})")
        for path in _VENUE_PATHS
        for normalize in ("none", "walk", "idf")
    ]
    for city in _CITIES:
        if bench.wants(row := f"venues, {city}"):
            with lp.Graph(_foursquare(bench, city), "checkin") as graph:
                recall = _recalls(
                    graph, ["supervised", "preferential_attachment", *paths], seed=_FRESH_SEED
                )
            ours, popular = recall.pop("supervised"), recall.pop("preferential_attachment")
            best = max(recall, key=recall.__getitem__)
            bench.report(
                row,
                {
                    "Recall@10": ours,
                    "Popularity": popular,
                    "Best single path": f"{best}, {recall[best]:.4f}",
                    "Ratio to the better": ours / max(popular, recall[best]),
                },
            )


def _collective(bench: Bench) -> None:
    for city in _CITIES:
        if bench.wants(row := f"collective, {city}"):
            separate = lp.Supervised(collective=False, name="separate")
            with lp.Graph(_foursquare(bench, city), ["friend", "checkin"]) as graph:
                result = lp.evaluate(graph, ["supervised", separate])
            for target in ("friend", "checkin"):
                together, apart = (
                    result.estimate(name, f"{target}/{_RECALL}") for name in result.results
                )
                low, high = (together - apart).interval
                bench.report(
                    f"{row}, {target}",
                    {
                        "Recall@10": together.value,
                        "Separate": apart.value,
                        "Gain, 95% interval": f"{low:+.4f} to {high:+.4f}",
                    },
                )


def _signs(bench: Bench) -> None:
    if bench.wants(row := "signs, Bitcoin OTC"):
        ratings = bench.data / "temporal" / "soc-sign-bitcoinotc.csv.gz"
        with lp.Graph.from_edges(ratings, src=1, dst=2, sign=3) as graph:
            result = lp.evaluate(graph, "supervised", split="random", test_share=0.2)
        bench.report(row, {"AUC": result.results["supervised"]["auc"]})


def _new_users(bench: Bench) -> None:
    measures = ["supervised", Popular(name="popular"), Popular(_COPYING, name="copied")]
    for pair in ("foursquare-twitter", "acm-dblp"):
        if bench.wants(row := f"new users, {pair}"):
            with lp.Graph(_aligned(bench, pair), "left") as graph:
                ours, popular, copied = _recalls(
                    graph, measures, split="new-users", seed=_FRESH_SEED
                ).values()
            figures = {"Recall@10": ours, "Most popular": popular, "Copied links": copied}
            bench.report(row, {**figures, "Ratio to copied": ours / copied})


def _noise(bench: Bench) -> None:
    for pair in ("foursquare-twitter", "acm-dblp"):
        if bench.wants(row := f"second network of noise, {pair}"):
            relations = _aligned(bench, pair, noise=True)
            with lp.Graph(relations, "left") as graph:
                noisy = _recalls(graph, ["supervised"])["supervised"]
            with lp.Graph({"left": relations["left"]}) as graph:
                alone = _recalls(graph, ["supervised"])["supervised"]
            bench.report(row, {"Recall@10": noisy, "Alone": alone, "Cost": 1 - noisy / alone})


def _recalls(graph: lp.Graph, measures: list, **protocol: object) -> dict[str, float]:
    results = lp.evaluate(graph, measures, **protocol).results
    return {measure: figures[_RECALL] for measure, figures in results.items()}


def _foursquare(bench: Bench, city: str) -> dict[str, lp.Relation]:
    folder = bench.data / "foursquare" / city
    checkins = folder / "checkins.csv.gz"
    return {
        "friend": lp.Relation(folder / "friends.csv.gz", src_type="user", dst_type="user"),
        "checkin": lp.Relation(checkins, "user", "venue", src_type="user", dst_type="venue"),
    }


def _aligned(bench: Bench, pair: str, noise: bool = False) -> dict[str, lp.Relation]:
    """Both networks with every anchor known. With `noise`, the right one is redrawn at random."""
    folder = bench.data / "aligned" / pair
    anchors = pd.concat(pd.read_csv(folder / f"{n}.csv.gz") for n in ("anchors", "test_anchors"))
    right = pd.read_csv(folder / "right.csv.gz")
    if noise:
        right[:] = np.random.default_rng(0).choice(np.unique(right), right.shape)
    frame = bench.spark.createDataFrame
    return {
        "left": lp.Relation(folder / "left.csv.gz", src_type="here", dst_type="here"),
        "right": lp.Relation(frame(right), src_type="there", dst_type="there"),
        "anchor": lp.Relation(frame(anchors), src_type="here", dst_type="there", anchor=True),
    }
