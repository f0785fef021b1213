import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lp_spark as lp
from lp_spark.cli.main import main

MEASURES = [
    "hitting_time",
    "commute_time",
    "laplacian_cosine",
    "low_rank(4)",
    "spectral(rank=4)",
    "tri_factorization(4)",
    "unseen_bigrams",
    "pruned",
]


@pytest.fixture(scope="module")
def links():
    return nx.to_pandas_edgelist(nx.planted_partition_graph(4, 15, 0.6, 0.03, 0), "src", "dst")


def test_one_shard_and_three_give_the_same_scores(spark, links):
    pairs = spark.createDataFrame(
        [(u, v) for u in range(0, 60, 7) for v in range(61)], "src long, dst long"
    )

    def scores(shards):
        shuffled = spark.createDataFrame(links.sample(frac=1, random_state=shards))
        with lp.Graph.from_edges(shuffled, shards=shards) as graph:
            return lp.score_pairs(graph, pairs, MEASURES).orderBy("src", "dst").toPandas()

    one = scores(1)

    assert (one.nunique() > 5).all()
    pd.testing.assert_frame_equal(scores(3), one, rtol=1e-9)


def test_vectors_rebuild_the_ranking_and_show_the_groups(spark, links):
    with lp.Graph.from_edges(spark.createDataFrame(links)) as graph:
        low = lp.node_vectors(graph, "low_rank(4)").toPandas().set_index("id").vector
        ranking = lp.top_k(graph, "low_rank(4)", k=3).toPandas()
        groups = lp.node_vectors(graph, "tri_factorization(4)").orderBy("id").toPandas()
    strongest = np.stack(groups.vector).argmax(axis=1).reshape(4, 15)
    products = [np.dot(low[row.src], low[row.dst]) for row in ranking.itertuples()]

    np.testing.assert_allclose(products, ranking.score)
    assert list(groups.columns) == ["id", "vector"]
    assert sorted(tuple(set(group)) for group in strongest) == [(0,), (1,), (2,), (3,)]


def test_the_command_exports_both_types_of_a_bipartite_graph(spark, tmp_path):
    (tmp_path / "in.csv").write_text("src,dst\nann,1\nbob,1\nbob,2\n")
    flags = ["--src-type", "user", "--dst-type", "item", "--measure", "low_rank(2)"]
    main(
        [
            "vectors",
            "--edges",
            str(tmp_path / "in.csv"),
            "--output",
            str(tmp_path / "v.csv"),
            *flags,
        ]
    )
    rows = pd.read_csv(tmp_path / "v.csv").set_index(["type", "id"]).vector.map(json.loads)

    assert len(rows) == 4
    assert np.dot(rows["user", "bob"], rows["item", "2"]) == pytest.approx(1)
    assert np.dot(rows["user", "ann"], rows["item", "2"]) == pytest.approx(0, abs=1e-9)


def test_a_measure_without_vectors_is_refused(spark, links):
    with pytest.raises(lp.InputError, match="low_rank, spectral or tri_factorization"):
        lp.node_vectors(lp.Graph.from_edges(spark.createDataFrame(links)), "jaccard")
