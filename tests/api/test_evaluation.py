import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lp_spark as lp

EDGES = pd.DataFrame(nx.powerlaw_cluster_graph(150, 5, 0.7, seed=2).edges, columns=["src", "dst"])
TIMED = EDGES.sample(frac=1, random_state=0).assign(time=np.arange(len(EDGES)))


@pytest.fixture(scope="module")
def graph(spark):
    with lp.Graph.from_edges(spark.createDataFrame(TIMED), time="time") as graph:
        yield graph


def figures(result):
    return result.to_pandas().drop(columns="seconds")


def test_row_order_partitions_and_shards_change_no_figure(spark, graph):
    measures = ["common_neighbors", "low_rank(rank=4)"]
    shuffled = spark.createDataFrame(TIMED.sample(frac=1, random_state=1)).repartition(7)
    with lp.Graph.from_edges(shuffled, time="time", shards=5) as other:
        one, five = (lp.evaluate(each, measures, split="random") for each in (graph, other))

    assert one.protocol == five.protocol
    assert one.as_json()["intervals"] == five.as_json()["intervals"]
    pd.testing.assert_frame_equal(figures(one), figures(five))


def test_a_split_judges_a_model_as_if_the_test_links_had_never_been_there(spark, graph):
    measures, cut = ["supervised(classifier='logistic_regression')", "adamic_adar"], 600
    split = lp.evaluate(graph, measures, cut=cut)
    past, future = (
        spark.createDataFrame(TIMED[side]) for side in (TIMED.time < cut, TIMED.time >= cut)
    )
    with lp.Graph.from_edges(past, time="time") as without:
        given = lp.evaluate(without, measures, test=future)

    ranking = ["recall@10", "mrr", "factor_over_random"]
    pd.testing.assert_frame_equal(figures(split)[ranking], figures(given)[ranking])
    assert split.results["supervised"]["recall@10"] > 2 * split.comparisons[0].summary.chance
    assert all(title in split.to_html() for title in ("Feature importance", "Calibration"))


def test_labelled_pairs_are_ranked_within_their_group(spark, tmp_path):
    square = spark.createDataFrame([("a", "b"), ("b", "c"), ("c", "d"), ("d", "a"), ("d", "e")])
    rows = [(1, "x", "a", "c"), (0, "x", "a", "e"), (1, "y", "b", "e"), (0, "y", "b", "nobody")]
    pairs = spark.createDataFrame(rows, "Label int, group string, u string, v string")
    with lp.Graph.from_edges(square) as graph:
        result = lp.evaluate(graph, "common_neighbors", test=pairs, k=1)
    result.save(tmp_path / "report")
    written = json.loads((tmp_path / "report" / "metrics.json").read_text())

    scores = written["results"]["common_neighbors"]
    assert (scores["auc"], scores["hits@1"]) == (0.625, 0.75)
    assert scores["ogb_mrr"] == pytest.approx((1 + 2 / 3) / 2)
    assert written["protocol"]["unknown_pairs"] == 1


def test_each_target_is_judged_and_a_bipartite_one_offers_only_items(spark):
    ends = np.random.default_rng(0).integers([150, 20], size=(600, 2))
    visits = pd.DataFrame(ends, columns=["src", "dst"]).drop_duplicates()
    relations = {
        "friend": lp.Relation(spark.createDataFrame(EDGES), src_type="user"),
        "visit": lp.Relation(spark.createDataFrame(visits), src_type="user", dst_type="venue"),
    }
    with lp.Graph(relations, target=["friend", "visit"]) as graph:
        result = lp.evaluate(graph, "adamic_adar", k=[10, 20])

    assert result.results["adamic_adar"]["visit/recall@20"] == 1
    assert 0.3 < result.results["adamic_adar"]["friend/recall@20"] < 1


def test_only_allowed_targets_compete(spark, graph):
    few = spark.createDataFrame([(node,) for node in range(10)], "id long")

    assert lp.evaluate(graph, "random", targets=few).results["random"]["recall@10"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut": 10_000}, "leaves no test link"),
        ({"core": 500}, "passes --core"),
        ({"split": "random", "cut": 5}, "--cut has no meaning with --split random"),
        ({"split": "times"}, "must be one of"),
        ({"test_share": 10}, "from 0 to 1"),
        ({"k": [10, 0]}, "k must be a whole number"),
        ({"max_work": 5}, "more than --max-work"),
    ],
)
def test_faults_are_refused_with_their_reason(graph, options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.evaluate(graph, "jaccard", **options)
