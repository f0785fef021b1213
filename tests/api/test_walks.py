"""Walks and components across shards, against the real GraphFrames jar."""

import logging

import networkx as nx
import pytest

import lp_spark as lp
from lp_spark.engine import messages
from lp_spark.engine.jobs import supersteps
from tests import oracles

NETWORK = nx.powerlaw_cluster_graph(40, 2, 0.3, seed=3)
MATRIX = nx.to_numpy_array(NETWORK)


def ranked(spark, measure, shards):
    edges = spark.createDataFrame(list(NETWORK.edges), "src long, dst long")
    with lp.Graph.from_edges(edges, shards=shards) as graph:
        return sorted(lp.top_k(graph, measure, k=5).collect())


@pytest.mark.parametrize(
    ("measure", "shards", "expected"),
    [("rwr", 2, oracles.rwr(MATRIX)), ("katz(0.1)", 5, oracles.katz(MATRIX, 0.1))],
    ids=["rwr", "katz"],
)
def test_graphframes_gives_the_dense_answer(spark, caplog, measure, shards, expected):
    with caplog.at_level(logging.INFO, "lp_spark"):
        rows = ranked(spark, measure, shards)
    assert "passed by GraphFrames" in caplog.text
    assert len(rows) == 200
    assert [row.score for row in rows] == pytest.approx(
        [expected[row[:2]] for row in rows], abs=1e-8
    )
    assert rows == ranked(spark, measure, 1)


def test_a_plain_join_in_waves_gives_the_same_pruned_walk(spark, caplog, monkeypatch):
    monkeypatch.setattr(messages, "load_graphframes", lambda _: False)
    monkeypatch.setattr(supersteps, "SOURCES_PER_BATCH", 8)
    monkeypatch.setattr(supersteps, "VERTICES_PER_CORE", 3)
    before = set(spark.sparkContext._jsc.getPersistentRDDs())
    with caplog.at_level(logging.INFO, "lp_spark"):
        rows = ranked(spark, "rwr(tolerance=0.01)", 2)
    assert "passed by a plain join" in caplog.text
    assert rows == ranked(spark, "rwr(tolerance=0.01)", 1)
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= before


def test_components_of_a_graphframe(spark):
    from graphframes import GraphFrame

    network = nx.gnm_random_graph(80, 50, seed=1)
    edges = spark.createDataFrame(list(network.edges), "src int, dst int")
    with lp.Graph.from_edges(edges, shards=3, nodes=spark.range(80)) as graph:
        across_shards = lp.connected_components(graph).collect()
    with lp.Graph.from_graphframe(GraphFrame(spark.range(80), edges)) as graph:
        assert lp.connected_components(graph).collect() == across_shards
    found = {}
    for row in across_shards:
        found.setdefault(row.component, set()).add(row.id)
    assert sorted(map(sorted, found.values())) == sorted(
        map(sorted, nx.connected_components(network))
    )
    assert {row.size for row in across_shards if row.component == 1} == {
        max(map(len, found.values()))
    }
