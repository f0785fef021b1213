"""The model on shards, against a task that holds the whole graph. No JVM is needed."""

import re
from dataclasses import astuple, replace

import numpy as np
import pyarrow as pa
import pytest

from lp_spark import Supervised
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.scope import every_node
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import arrays_to_driver
from lp_spark.errors import InputError
from lp_spark.model import folds
from lp_spark.model.checks import checked_columns
from lp_spark.model.classifier import Sample
from lp_spark.model.features import factors, similar
from lp_spark.model.features.plan import PAIR_TABLE, FeaturePlan, WalkBudget, as_matrix
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.sharded.rows import walk
from lp_spark.model.sharded.view import ShardedView
from lp_spark.model.training_set import Drawing
from tests.model.networks import communities, training_set, visits
from tests.views import engine_of, whole_view

EDGES = communities(120, 400)
RANDOM = np.random.default_rng(0)
TIMES, SIGNS = RANDOM.permutation(len(EDGES)), RANDOM.choice([-2, 1, 3], len(EDGES))
USERS = {"src_type": "user", "dst_type": "user"}
PLACES = {"edges": visits(120), "src_type": "user", "dst_type": "place"}
GRAPHS = {
    "plain": {"link": {"edges": EDGES}},
    "text ids": {"link": {"edges": [(f"n{u}", f"n{v}") for u, v in EDGES]}},
    "timed": {
        "link": {"edges": np.vstack([EDGES, EDGES[:99]]), "time": np.append(TIMES, TIMES[-99:])}
    },
    "weighted, directed": {"link": {"edges": EDGES, "weight": 1.0 + TIMES, "directed": True}},
    "signed": {"link": {"edges": EDGES, "sign": SIGNS, "directed": True}},
    "two types": {"link": PLACES},
    "timed items": {"link": {**PLACES, "time": RANDOM.permutation(len(PLACES["edges"]))}},
    "typed": {
        "link": {"edges": EDGES, **USERS},
        "visit": {**PLACES, "restates": False},
        "same": {**PLACES, "edges": [(n, n % 60) for n in range(60)], "anchor": True},
    },
}
TYPED = FeaturePlan(meta_paths=(("visit", "^visit"), ("same", "^visit", "link")))


def plan_for(name, engine):
    return TYPED if name == "typed" else FeaturePlan().for_graph(engine.schema.target)


def candidates_on_shards(engine, plan, count=300):
    job = Stages(engine)
    view = ShardedView.of(job, plan)
    features = view.features

    def send(_, walked):
        src, dst, *_ = walked.pairs
        yield arrays_to_driver(src=src, dst=dst, x=as_matrix(features(walked.pairs)).ravel())

    (found,) = walk(job, view, every_node(job, engine.schema.target.src_type), count, send)
    src, dst = found.joined("src"), found.joined("dst")
    return in_order(src, dst, found.joined("x", np.float32).reshape(len(src), -1))


def candidates_in_a_task(engine, plan, count=300):
    view = whole_view(engine)
    view = replace(view, tables=view.tables | engine.tables)
    space = FeatureSpace(view, plan)
    pairs = space.reach(view.nodes.of_type(view.target.src_type), count)
    return in_order(pairs.src, pairs.dst, space.features(pairs))


def in_order(src, dst, features):
    codes = src.astype(np.int64) << 32 | dst
    return np.sort(codes), features[np.argsort(codes)]


@pytest.mark.parametrize(
    ("name", "shards", "budget"),
    [
        ("plain", 1, 1 << 30),
        ("timed", 4, 1 << 20),
        ("two types", 4, 1 << 18),
        *((name, 3, 1 << 30) for name in GRAPHS),
    ],
)
def test_where_no_budget_binds_the_features_are_those_of_one_task(name, shards, budget):
    engine = engine_of(GRAPHS[name], shards=shards, budget=budget)
    plan = plan_for(name, engine)

    pairs, features = candidates_on_shards(engine, plan)
    expected_pairs, expected = candidates_in_a_task(engine, plan)

    np.testing.assert_array_equal(pairs, expected_pairs)
    np.testing.assert_allclose(features, expected, atol=2e-4)


def test_where_budgets_bind_nearly_all_the_candidates_and_features_agree():
    edges = communities(1000, 12_000)
    hub = np.column_stack([np.zeros(400, int), np.arange(1, 401)])
    engine = engine_of({"link": {"edges": np.vstack([edges, hub])}}, shards=6)
    plan = FeaturePlan(budget=WalkBudget(wide=1500, narrow=400))

    pairs, features = candidates_on_shards(engine, plan, 30)
    expected_pairs, expected = candidates_in_a_task(engine, plan, 30)

    both, ours, theirs = np.intersect1d(pairs, expected_pairs, return_indices=True)
    assert len(pairs) == len(expected_pairs)
    assert len(both) > 0.9 * len(pairs)
    assert np.abs(features[ours] - expected[theirs]).mean() < 0.05


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("text ids", "random"),
        ("timed", "time"),
        ("weighted, directed", "one-way"),
        ("signed", "random"),
        ("two types", "random"),
        ("typed", "new-users"),
    ],
)
def test_the_training_set_is_that_of_one_task(name, split, monkeypatch):
    monkeypatch.setattr(folds, "_MOST_FOLD_ENTRIES", 1)
    engine = engine_of(GRAPHS[name], shards=3)
    plan = plan_for(name, engine)

    found, _ = Drawing(plan, split, 60).on_shards(Stages(engine), [])
    batches = [b for each in found for b in engine.router.table(each, None).to_batches()]
    ours = Sample.concatenate(list(map(Sample.from_arrow, batches))).in_order()
    expected = training_set(whole_view(engine), split, 60, plan=plan)

    assert len(ours) == pytest.approx(len(expected), rel=0.02)
    for column, theirs in zip(astuple(ours), astuple(expected), strict=True):
        means = (each.astype(float).mean(axis=0) for each in (column, theirs))
        if column.dtype != np.int64:
            np.testing.assert_allclose(*means, rtol=0.03, atol=0.01)


def test_no_task_of_training_receives_the_whole_graph():
    engine = engine_of({"link": {"edges": communities(3000, 30_000)}}, shards=8)
    engine.router.deliveries.clear()

    Drawing(FeaturePlan(), "random", 20).on_shards(Stages(engine), [])

    entries = engine.statistics.entries(engine.schema.links())
    for blocks in engine.router.deliveries:
        links = [each for each in blocks if each.kind.startswith("links:")]
        for kind in {each.kind for each in links}:
            assert (
                sum(len(each.columns["indices"]) for each in links if each.kind == kind)
                < entries / 6
            )


def with_columns(ragged=False):
    random, ids = np.random.default_rng(1), np.arange(120)
    tastes = [None if n % 7 == 0 else list(random.random(2 + (ragged and n == 5))) for n in ids]
    nodes = {"id": ids, "age": [None if n % 9 == 0 else str(n) for n in ids], "taste": tastes}
    src, dst = random.integers(125, size=(2, 900))
    chats = pa.table({"src": src, "dst": dst, "messages": random.integers(9, size=900)})
    engine = engine_of(GRAPHS["plain"], shards=3, nodes={"node": nodes})
    return replace(engine, tables={PAIR_TABLE: chats})


@pytest.mark.parametrize("standard", [True, False])
def test_the_users_columns_give_the_features_that_they_do_in_one_task(standard):
    engine = with_columns()
    plan = FeaturePlan(standard, node_columns=("age", "taste"), pair_columns=("messages",))

    _, features = candidates_on_shards(engine, plan)

    np.testing.assert_allclose(features, candidates_in_a_task(engine, plan)[1], atol=2e-4)


@pytest.mark.parametrize("nodes_per_cell", [20, 1000])
@pytest.mark.parametrize("name", ["plain", "two types"])
def test_vectors_give_the_candidates_that_they_do_in_one_task(name, nodes_per_cell, monkeypatch):
    monkeypatch.setattr(similar, "NODES_PER_CELL", nodes_per_cell)
    vectors = np.random.default_rng(2).normal(size=(130, 4)).tolist()
    nodes = {"id": np.arange(130), "taste": [None, [np.nan] * 4, *vectors[2:]]}
    types = ["node"] if name == "plain" else ["user", "place"]
    engine = engine_of(GRAPHS[name], shards=3, budget=1 << 19, nodes=dict.fromkeys(types, nodes))
    plan = Supervised(features=["default", "node(taste)"]).planned(engine.schema, engine.statistics)

    pairs, features = candidates_on_shards(engine, plan)
    expected_pairs, expected = candidates_in_a_task(engine, plan)

    assert len(plan.by_vectors) == len(types)
    np.testing.assert_array_equal(pairs, expected_pairs)
    np.testing.assert_allclose(features, expected, atol=2e-4)
    assert Drawing(plan, "random", 20).on_shards(Stages(engine), [])[0]


def test_a_sample_gives_the_factors_that_it_does_in_one_task(monkeypatch):
    monkeypatch.setattr(factors, "MOST_ITEMS", 40)
    monkeypatch.setattr(factors, "MOST_LINKS", 200)
    engine = engine_of(GRAPHS["two types"], shards=3)

    ours, expected = (
        factors.Factors.of(job, 8) for job in (Stages(engine), InTask(whole_view(engine)))
    )

    assert ours.vectors.shape == (40, 8) and ours.vectors.any()
    np.testing.assert_array_equal(ours.vectors, expected.vectors)


def test_a_missing_vector_is_named_on_shards(caplog):
    with caplog.at_level("INFO", "lp_spark"):
        checked_columns(with_columns(), FeaturePlan(node_columns=("taste",)), False)
    assert int(re.search(r"of node (\d+) is null.* 18 in all", caplog.text)[1]) % 7 == 0


def test_vectors_of_two_lengths_are_refused_on_shards():
    with pytest.raises(InputError, match="'taste' of node 5 has 3 numbers"):
        checked_columns(with_columns(ragged=True), FeaturePlan(node_columns=("taste",)), False)


def test_a_pair_column_that_gives_links_away_stops_training_on_shards():
    edges = communities(600, 3000)
    chats = pa.table({"src": edges[:, 0], "dst": edges[:, 1], "messages": 1 + edges[:, 0] % 5})
    engine = replace(engine_of({"link": {"edges": edges}}, shards=3), tables={PAIR_TABLE: chats})
    with pytest.raises(InputError, match=r"given away by pair\(messages\)"):
        checked_columns(engine, FeaturePlan(pair_columns=("messages",)), False, "random")
