"""Walks and components across shards, against the real GraphFrames jar."""

import logging

import networkx as nx
import pytest

import lp_spark as lp
from lp_spark.engine.transport import supersteps
from tests import oracles

NETWORK = nx.powerlaw_cluster_graph(40, 2, 0.3, seed=3)
MATRIX = nx.to_numpy_array(NETWORK)


def ranked(spark, measure, shards):
    edges = spark.createDataFrame(list(NETWORK.edges), "src long, dst long")
    with lp.Graph.from_edges(edges, shards=shards) as graph:
        return sorted(lp.top_k(graph, measure, k=5).collect())


def test_graphframes_gives_the_dense_answer(spark, caplog):
    with caplog.at_level(logging.INFO, "lp_spark"):
        rows = ranked(spark, "rwr(0.9)", 2)
    assert "passed by GraphFrames" in caplog.text
    expected = oracles.rwr(MATRIX, 0.9)
    assert [row.score for row in rows] == pytest.approx(
        [expected[row[:2]] for row in rows], rel=1e-7
    )
    assert [row.src for row in rows] == [row.src for row in ranked(spark, "rwr(0.9)", 1)]


def test_a_plain_join_passes_the_same_messages(spark, caplog, monkeypatch):
    monkeypatch.setattr(supersteps, "load_graphframes", lambda _: False)
    with caplog.at_level(logging.INFO, "lp_spark"):
        rows = ranked(spark, "rwr(0.99)", 2)
    assert "passed by a plain join" in caplog.text
    expected = oracles.rwr(MATRIX, 0.99)
    assert [row.score for row in rows] == pytest.approx(
        [expected[row[:2]] for row in rows], rel=1e-7
    )


def test_components_of_a_graphframe(spark):
    from graphframes import GraphFrame

    network = nx.gnm_random_graph(80, 50, seed=1)
    edges = spark.createDataFrame(list(network.edges), "src int, dst int")
    with lp.Graph.from_edges(edges, shards=3, nodes=spark.range(80)) as graph:
        across_shards = lp.connected_components(graph).collect()
    with lp.Graph.from_graphframe(GraphFrame(spark.range(80), edges)) as graph:
        assert sorted(lp.connected_components(graph).collect()) == sorted(across_shards)
    found = {}
    for row in across_shards:
        found.setdefault(row.component, set()).add(row.id)
    assert sorted(map(sorted, found.values())) == sorted(
        map(sorted, nx.connected_components(network))
    )
    assert {row.size for row in across_shards if row.component == 1} == {
        max(map(len, found.values()))
    }
