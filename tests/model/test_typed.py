"""Several targets at once, and links carried over from another network."""

import numpy as np

import lp_spark as lp
from lp_spark.model import collective
from lp_spark.model.features import stepping
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.training import fit_plan
from tests.model.networks import GROUP, communities, frame, visits
from tests.views import dense, typed_view

QUICK = lp.Supervised("logistic_regression")
EDGES = communities()


def test_new_users_get_their_links_from_the_other_network(spark):
    new = np.arange(0, 300, 10)
    hidden = np.isin(EDGES, new).any(axis=1)
    anchors = np.column_stack([np.arange(300), np.arange(300) + 7])
    relations = {
        "here": lp.Relation(frame(spark, EDGES[~hidden]), src_type="a", dst_type="a"),
        "there": lp.Relation(frame(spark, EDGES + 7), src_type="b", dst_type="b"),
        "anchor": lp.Relation(frame(spark, anchors), src_type="a", dst_type="b", anchor=True),
    }
    with lp.Graph(relations, "here") as graph:
        rows = lp.top_k(graph, QUICK, k=3).where("src % 10 = 0").collect()

    links = set(map(tuple, EDGES))
    assert {row.src for row in rows} == set(new)
    assert np.mean([(min(row[:2]), max(row[:2])) in links for row in rows]) > 0.9


def test_targets_are_predicted_together(spark, tmp_path):
    relations = {
        "visit": lp.Relation(frame(spark, visits()), src_type="user", dst_type="place"),
        "friend": lp.Relation(frame(spark, EDGES), src_type="user", dst_type="user"),
    }
    with lp.Graph(relations, ["visit", "friend"]) as graph:
        together = lp.train(graph, QUICK)
        apart, friends = (lp.train(graph, QUICK, target=t, collective=False) for t in relations)
        places = lp.top_k(graph, together, k=2).collect()
        # Whether a round is kept is up to the data, so this one is set up by hand.
        plan = FeaturePlan(
            meta_paths=(("?friend", "visit"),), companions={"?friend": friends.learned}
        )
        joined = lp.Model.of(QUICK, fit_plan(graph.engine_for(), QUICK, plan, []))
    joined.save(tmp_path / "model")

    assert together.learned.validation.quality >= apart.learned.validation.quality
    assert np.mean([row.src // GROUP == row.dst // 10 for row in places]) > 0.9

    view = typed_view(
        {
            "visit": {"edges": visits(), "src_type": "user", "dst_type": "place"},
            "friend": {"edges": EDGES, "src_type": "user", "dst_type": "user"},
        }
    )
    reopened = lp.load_model(tmp_path / "model")
    np.testing.assert_array_equal(*(dense(view, each.scorer(view)) for each in (joined, reopened)))

    chances = dense(view, friends.scorer(view.targeting("friend")))
    space, visited = FeatureSpace(view, plan), view.adjacency().to_scipy()
    for user in view.nodes.of_type("user")[:2]:  # the second walk reuses the first one's arrays
        likeliest = np.argsort(-chances[user])[:5]
        reached = space.reach(np.array([user]))
        walked = space.routes.channels(reached.raw, ("?friend", "visit"))[stepping.COUNT]
        np.testing.assert_array_equal(walked, visited[likeliest].toarray().sum(axis=0)[reached.dst])


def test_a_model_is_reused_among_targets_only_under_the_same_options(spark, monkeypatch):
    monkeypatch.setattr(collective, "train_alone", lambda engine, _: engine.max_degree)
    with lp.Graph.from_edges(frame(spark, EDGES)) as graph:
        engines = [graph.engine_for(max_degree=most) for most in (5, 50)]

        assert [collective._after_rounds(engine, QUICK, 0) for engine in engines] == [5, 50]
