"""Training and applying models through the public functions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import lp_spark as lp
from tests.model.networks import GROUP, communities, frame, share_within_groups, visits

QUICK = lp.Supervised("logistic_regression")
EDGES = communities()
KNOWN, HIDDEN = EDGES[100:], EDGES[:100]


@pytest.fixture(scope="module")
def graph(spark):
    with lp.Graph.from_edges(frame(spark, KNOWN)) as graph:
        yield graph


@pytest.fixture(scope="module")
def model(graph):
    return lp.train(graph, classifier="logistic_regression")


@pytest.fixture(scope="module")
def ranking(graph, model):
    return lp.top_k(graph, model, k=10, explain=True).collect()


def test_a_model_finds_hidden_links_and_offers_no_known_one(ranking):
    offered = {(row.src, row.dst) for row in ranking}
    assert np.mean([tuple(link) in offered for link in HIDDEN]) > 0.45  # blind guessing finds 0.03
    assert offered.isdisjoint(map(tuple, np.vstack([KNOWN, KNOWN[:, ::-1]])))
    assert all(row.src != row.dst and row.because for row in ranking)


def test_given_pairs_score_as_they_rank_and_unknown_ids_are_scored(spark, graph, model, ranking):
    pairs = np.array([(row.src, row.dst) for row in ranking[:200]] + [(7, 10**6)])
    scored = lp.score_pairs(graph, frame(spark, pairs), model, threshold="auto").collect()
    scores = {(row.src, row.dst): row.supervised for row in scored}

    assert [scores[row.src, row.dst] for row in ranking[:200]] == pytest.approx(
        [row.score for row in ranking[:200]]
    )
    assert 0 < scores[7, 10**6] < 1
    assert all(row.predicted == (row.supervised >= model.threshold) for row in scored)


def test_scores_add_up_to_about_a_ninth_more_links(graph, model):
    everything = lp.top_k(graph, model, k=300).groupBy().sum("score").collect()[0][0]
    assert everything / 2 == pytest.approx(len(KNOWN) / 9, rel=0.3)
    assert sum(model.importance.values()) == pytest.approx(1)


def test_test_links_row_order_and_shards_do_not_change_the_model(spark, model):
    strangers = np.array([[1000 + at, at] for at in range(40)])
    rows = frame(spark, np.vstack([strangers, KNOWN[::-1]])).repartition(7)

    def without_test_links(view):
        links = view.links()
        ids = [view.nodes.ids("node", end).to_numpy() for end in (links.src, links.dst)]
        hide = np.maximum(*ids) >= 1000
        return view.without(links.src[hide], links.dst[hide])

    with lp.Graph.from_edges(rows, shards=3) as whole:
        other = QUICK.prepare(whole.engine_for().with_view(without_test_links))

    np.testing.assert_array_equal(
        other.learned.predictor.classifier.coefficients,
        model.learned.predictor.classifier.coefficients,
    )
    assert other.learned.validation == model.learned.validation


def test_a_user_with_visits_but_no_friends_gets_suggestions_and_the_path_is_named(spark):
    lonely = np.arange(0, 300, GROUP)
    friends = EDGES[~np.isin(EDGES, lonely).any(axis=1)]
    relations = {
        "friend": lp.Relation(frame(spark, friends), src_type="user", dst_type="user"),
        "visit": lp.Relation(frame(spark, visits()), src_type="user", dst_type="place"),
    }
    with lp.Graph(relations, "friend") as graph:
        model = lp.train(graph, QUICK)
        rows = lp.top_k(graph, model, k=3, explain=True).where(f"src % {GROUP} = 0").collect()

    assert {row.src for row in rows} == set(lonely)
    assert share_within_groups(rows) > 0.9
    assert any("in common: " in row.because for row in rows)
    with (
        lp.Graph({"friend": relations["friend"]}) as poorer,
        pytest.raises(lp.InputError, match="visit"),
    ):
        lp.top_k(poorer, model)


def test_signs_are_predicted_either_way_round(spark):
    distrusted = EDGES[:, 1] % 4 == 0
    rated = np.column_stack([EDGES, np.where(distrusted, -1, 1)]).tolist()
    ratings = spark.createDataFrame(rated[100:], "src long, dst long, rating long")
    with lp.Graph.from_edges(ratings, sign="rating") as graph:
        model = lp.train(graph, QUICK)
        negative = replace(model, predict_sign="negative", name="distrust")
        scored = lp.score_pairs(graph, frame(spark, HIDDEN), [model, negative]).toPandas()
        worst = lp.top_k(graph, model, k=1, predict_sign="negative").toPandas()

    assert roc_auc_score(scored.dst % 4 != 0, scored.supervised) > 0.9
    assert (scored.supervised + scored.distrust).tolist() == pytest.approx([1] * 100)
    assert (worst.dst % 4 == 0).mean() > 0.9


def test_node_and_pair_columns_reach_the_model(spark):
    nodes = spark.createDataFrame([(n, n // GROUP) for n in range(300)], "id long, floor long")
    talks = frame(spark, EDGES[::2]).selectExpr("*", "3 AS messages")
    tables = {"nodes": nodes, "pair_features": talks}
    with (
        lp.Graph.from_edges(frame(spark, KNOWN), **tables) as unsaid,
        pytest.raises(lp.InputError, match=r"given away by pair\(messages\).*restates"),
    ):
        lp.train(unsaid, QUICK, features=["pair(messages)"])
    with lp.Graph.from_edges(frame(spark, KNOWN), **tables, restates=False) as graph:
        model = lp.train(graph, QUICK, features=["node(floor)", "pair(messages)"])
        offered = {(row.src, row.dst) for row in lp.top_k(graph, model, k=1).collect()}

    assert np.mean([tuple(link) in offered for link in HIDDEN[::2]]) > 0.6
    assert {"node(floor)", "pair(messages)"} <= model.importance.keys()
    with (
        lp.Graph.from_edges(frame(spark, KNOWN)) as bare,
        pytest.raises(lp.InputError, match="--nodes"),
    ):
        lp.top_k(bare, model)


def test_a_graph_too_small_to_learn_from_is_refused(spark):
    graph = lp.Graph.from_edges(frame(spark, np.array([[1, 2]])))
    with graph, pytest.raises(lp.InputError, match="adamic_adar"):
        lp.train(graph)


@pytest.mark.parametrize(
    ("measure", "complaint"),
    [
        ("supervised(classifier='neural')", "boosted_trees"),
        ("supervised(features=[])", "at least one feature"),
        ("supervised(features=['jacard'])", "Did you mean 'jaccard'"),
        ("supervised(features=['supervised'])", "cannot be a feature"),
        ("supervised(split='time')", "--time"),
        ("supervised(predict_sign='negative')", "--sign"),
        ("katz", "Only supervised"),
    ],
)
def test_unsuitable_settings_are_refused(graph, measure, complaint):
    with pytest.raises(lp.InputError, match=complaint):
        lp.train(graph, measure)
