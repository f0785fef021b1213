"""No task is sent the whole graph, and what cannot fit is refused with its size."""

import re
from dataclasses import replace
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.engine import planner, session
from lp_spark.engine.budget import Budget
from lp_spark.engine.jobs.routes import is_sharded, prepared
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded.components import components
from lp_spark.engine.transport import router
from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.synthetic import friendships
from tests.engine.networks import ranked_sharded, ranked_whole, scored_sharded
from tests.views import engine_of, whole_view

EDGES = np.random.default_rng(0).integers(0, 10_000, (100_000, 2))
SMALL = 1 << 20


def links_in(blocks):
    return sum(len(each.columns["indices"]) for each in blocks if each.kind.startswith("links:"))


def test_no_task_receives_the_whole_graph():
    engine = engine_of({"link": {"edges": EDGES}}, budget=SMALL)
    few = replace(engine, tables={"sources": pa.table({"id": range(20)})})
    ranked_sharded(engine, lp.AdamicAdar(), Ranking(explain=True))
    for measure in (
        lp.ShortestPath(),
        lp.Katz(tolerance=0.01),
        lp.MetaPath("link/link/link"),
        lp.Popular(),
    ):
        assert is_sharded(engine, [measure])
        ranked_sharded(few, measure, Ranking())
    scored_sharded(
        engine, [lp.Jaccard(), lp.ShortestPath()], pa.table({"src": range(9), "dst": range(9, 18)})
    )
    components(engine, "")
    entries, tasks = 2 * engine.statistics.link_count, engine.router.deliveries
    assert 0 < max(map(links_in, tasks)) <= 0.7 * entries
    longest = max(
        len(column)
        for task in tasks
        for block in task
        for name, column in block.columns.items()
        if name == "ids" and block.kind.startswith("nodes:")
    )
    assert longest < 0.4 * engine.statistics.node_count


def test_no_spark_task_receives_the_whole_graph(spark, monkeypatch, tmp_path):
    def in_tasks(self, work, store=None, in_tasks=router.Router.in_tasks):
        def recording(received):
            (tmp_path / str(links_in(received))).touch()
            return work(received)

        return in_tasks(self, recording, store)

    monkeypatch.setattr(router.Router, "in_tasks", in_tasks)
    monkeypatch.setattr("lp_spark.engine.engine.Engine._delivered", None)
    with lp.Graph.from_edges(
        friendships(spark, 100_000).select("src", "dst"), task_memory="1m"
    ) as graph:
        assert lp.top_k(graph, k=1).count() > 9_000
        assert "A task holds one shard at a time" in lp.inspect(graph)
        entries = 2 * graph.engine.statistics.link_count
    assert 0 < max(int(file.name) for file in tmp_path.iterdir()) <= 0.7 * entries


def test_side_tables_too_large_for_one_task_are_read_in_parts(spark):
    edges, excluded = (
        list(nx.karate_club_graph().edges),
        spark.range(100_000).selectExpr("id % 2 AS src", "id AS dst"),
    )
    with lp.Graph.from_edges(edges, task_memory="1m") as small, lp.Graph.from_edges(edges) as ample:
        found, expected = (
            sorted(lp.top_k(each, exclude=excluded).collect()) for each in (small, ample)
        )
    assert found == expected


def test_reasons_that_tie_are_the_same_on_both_routes():
    relations = {"link": {"edges": list(nx.gnm_random_graph(80, 900, seed=0).edges)}}
    one, several = (engine_of(relations, shards=count) for count in (1, 3))
    measure, ranking = lp.AdamicAdar(), Ranking(explain=True)
    assert ranked_sharded(several, measure, ranking) == ranked_whole(one, measure, ranking)


def test_a_hub_too_large_for_its_shard_is_split():
    spokes = np.column_stack([np.zeros(20_000, int), np.arange(1, 20_001)])
    relations = {
        "link": {"edges": np.concatenate([spokes, EDGES[:5_000]]), "weight": np.arange(1.0, 25_001)}
    }
    tables = {"sources": pa.table({"id": range(12)})}
    one, several = (
        replace(engine_of(relations, budget=size), tables=tables) for size in (1 << 32, SMALL // 2)
    )
    blocks = [each for each in several.shards.blocks.rows.blocks if each.kind.startswith("links:")]
    assert max(each.nbytes for each in blocks) < several.budget.links < 12 * 20_000
    assert np.array_equal(
        whole_view(several).adjacency().weights, whole_view(one).adjacency().weights
    )
    assert ranked_sharded(several, lp.AdamicAdar(), Ranking()) == ranked_whole(
        one, lp.AdamicAdar(), Ranking()
    )


@pytest.mark.parametrize(
    "measure",
    [lp.LowRank(), lp.CommuteTime(), lp.Pruned(), lp.Supervised(features=["katz"])],
    ids=str,
)
def test_what_needs_the_whole_matrix_is_refused_with_its_size(measure):
    engine = engine_of({"link": {"edges": EDGES}}, budget=SMALL)
    with pytest.raises(
        lp.InputError, match=r"needs about \d+m in one task, and --task-memory is 1m"
    ):
        prepared(engine, [measure])


def test_evaluation_runs_in_the_size_that_its_refusal_names(spark):
    links = friendships(spark, 20_000).select("src", "dst")

    def evaluate(size):
        with lp.Graph.from_edges(links, task_memory=size) as graph:
            return lp.evaluate(graph, ["jaccard", "low_rank"])

    with pytest.raises(lp.InputError, match=r"Evaluating low_rank.* needs about \d+m") as refusal:
        evaluate("2m")
    assert len(evaluate(re.search(r"about (\d+m)", str(refusal.value))[1]).to_pandas()) == 2


def test_the_planner_takes_the_fewest_shards_that_fit():
    def extent(links, weighted=False):
        schema = Schema({"link": RelationSchema("link", weighted=weighted)}, ("link",))
        return planner.Extent(schema, {"link": links}, {"node": links // 10}, 8, 0)

    budget = Budget.of("200m")
    shards = planner.shards_for(extent(10**8), budget)
    assert extent(10**8).fits(shards, budget) and not extent(10**8).fits(shards - 1, budget)
    assert (
        planner.shards_for(extent(10**6), budget)
        == 1
        < shards
        < planner.shards_for(extent(10**8, True), budget)
    )
    with pytest.raises(lp.InputError, match=r"over 4,096 shards. Raise it to \d+m"):
        planner.shards_for(extent(10**10), Budget.of("10m"))


def test_sizes_are_spelt_as_in_spark():
    assert {
        Budget.of(each).total for each in ("1g", "1GB", " 1024m", "1gib", 1024, "1048576k")
    } == {1 << 30}
    for wrong in ("lots", "-1g", "10k", 2_000_000_000):
        with pytest.raises(lp.InputError, match="--task-memory"):
            Budget.of(wrong)


def cluster(monkeypatch, **settings):
    monkeypatch.setattr(session, "has_jvm", lambda _: True)
    monkeypatch.setattr(session, "is_one_machine", lambda _: False)
    conf = {f"spark.{name.replace('_', '.')}": value for name, value in settings.items()}
    return SimpleNamespace(conf=conf, sparkContext=SimpleNamespace(defaultParallelism=2))


def test_the_default_follows_the_session(monkeypatch):
    assert str(session.default_budget(cluster(monkeypatch))) == "2g"
    limited = cluster(monkeypatch, executor_pyspark_memory="4g", executor_cores="4")
    assert str(session.default_budget(limited)) == "724m"
    monkeypatch.setenv("IS_SERVERLESS", "TRUE")
    assert str(session.default_budget(cluster(monkeypatch))) == "700m"


def test_dynamic_allocation_counts_the_executors_that_may_come(monkeypatch):
    growing = {"dynamicAllocation_enabled": "true", "dynamicAllocation_maxExecutors": "10"}
    assert session.cores_of(cluster(monkeypatch)) == 2
    assert session.cores_of(cluster(monkeypatch, executor_cores="4", **growing)) == 40
