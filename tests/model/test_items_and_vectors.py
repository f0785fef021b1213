"""What the model adds for items and for vectors, against dense numpy."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import lp_spark as lp
from lp_spark.model.features import similar
from lp_spark.model.features.plan import FeaturePlan, Similar
from lp_spark.model.features.space import FeatureSpace
from tests.model.networks import GROUP, communities, frame
from tests.views import numbers, view_of

RANDOM = np.random.default_rng(0)
TYPES = {"src_type": "user", "dst_type": "item"}
CATALOGUE = view_of(RANDOM.integers((60, 40), size=(800, 2)), **TYPES)
LINKS = CATALOGUE.adjacency().to_scipy().toarray()


def candidates(view, plan):
    space = FeatureSpace(view, plan)
    pairs = space.reach(view.nodes.of_type(view.target.src_type))
    return (pairs.src, pairs.dst), dict(zip(space.names, space.features(pairs).T, strict=True))


def test_low_rank_features_are_products_of_singular_vectors():
    users, items = (np.maximum(LINKS.sum(axis=at), 1) for at in (1, 0))
    right = np.linalg.svd(LINKS / users[:, None] ** 0.5 / items**0.25)[2]

    pairs, found = candidates(CATALOGUE, FeaturePlan(rank=16))

    for rank in (2, 4, 8, 16):
        expected = LINKS / items**0.25 @ right[:rank].T @ right[:rank] * items**0.25
        np.testing.assert_allclose(
            np.sinh(found[f"low rank: {rank}"]) / 10, expected[pairs], atol=1e-4
        )


def test_similar_items_add_up_the_likeness_of_a_users_own():
    users, items = LINKS.sum(axis=1), LINKS.sum(axis=0) + 10
    likeness = (LINKS.T / np.maximum(users, 1) ** 0.5) @ LINKS / items[:, None] ** 0.8 / items**0.45
    np.fill_diagonal(likeness, 0)
    likeness *= likeness >= np.sort(likeness)[:, [-5]]

    pairs, found = candidates(CATALOGUE, FeaturePlan(similar=(Similar("item", 5),)))

    paths, summed = (
        np.expm1(found[f"link/similar:item: {each}"]) for each in ("paths", "likeness")
    )
    np.testing.assert_allclose(paths, (LINKS @ (likeness > 0))[pairs], atol=1e-4)
    np.testing.assert_allclose(summed / 1000 * 5**0.5, (LINKS @ likeness)[pairs], atol=1e-5)


def test_cells_keep_most_of_the_nearest_vectors(monkeypatch):
    vectors = RANDOM.normal(size=(40, 16)).repeat(50, axis=0) + RANDOM.normal(0, 0.4, (2000, 16))
    nodes = pa.table({"id": np.arange(2000), "vector": vectors.tolist()})
    ring = np.column_stack([np.arange(1999), np.arange(1, 2000)])
    view, wanted = (
        replace(view_of(ring), tables={"nodes:node": nodes}),
        Similar("node", 10, "vector"),
    )
    exact = similar.links_in_task(view, [wanted])[wanted]

    monkeypatch.setattr(similar, "NODES_PER_CELL", 250)
    found = similar.links_in_task(view, [wanted])[wanted]

    assert 0.9 < found.contains(exact.sources, exact.indices).mean() < 1


def test_a_node_with_a_vector_and_no_link_gets_a_list_and_is_suggested(spark, caplog):
    edges, groups = communities(), np.arange(300) // GROUP
    vectors = (np.eye(15)[groups] + RANDOM.normal(0, 0.15, (300, 15))).tolist()
    vectors[1] = None
    nodes = spark.createDataFrame(list(enumerate(vectors)), "id long, vector array<double>")
    links = frame(spark, edges[(edges % 10 > 0).all(axis=1)])
    model = lp.Supervised(classifier="logistic_regression", features=["default", "node(vector)"])

    with lp.Graph.from_edges(links, nodes=nodes) as graph, caplog.at_level("INFO", "lp_spark"):
        found = lp.top_k(graph, model, k=12, explain=True).toPandas()

    of_cold, to_cold = found[found.src % 10 == 0], found[found.dst % 10 == 0]
    assert len(of_cold) == 30 * 12 and set(of_cold.because) == {"similar"}
    for rows in (of_cold, to_cold):
        assert (rows.src // GROUP == rows.dst // GROUP).mean() == pytest.approx(1, abs=0.1)
    assert "the 'vector' of node 1 is null" in caplog.text


def test_smoothed_cosines_are_those_of_dense_products():
    edges, vectors = communities(60, 150), RANDOM.normal(size=(60, 5))
    view = replace(
        view_of(edges),
        tables={"nodes:node": pa.table({"id": np.arange(60), "x": vectors.tolist()})},
    )
    links, own = view.adjacency().to_scipy().toarray(), np.zeros((view.size, 5))
    own[numbers(view, np.arange(60))] = vectors / np.linalg.norm(vectors, axis=1)[:, None]
    step = np.eye(view.size) + links / np.maximum(links.sum(axis=1), 1)[:, None] ** 0.5

    pairs, found = candidates(
        view, FeaturePlan(node_columns=("x",), similar=(Similar("node", 3, "x"),))
    )

    for name, near, far in (
        ("source and target's neighbours", own, links @ own),
        ("smoothed cosine 1", step @ own, step @ own),
        ("smoothed cosine 2", step @ step @ own, step @ step @ own),
    ):
        expected = cosine_similarity(near, far)[pairs]
        np.testing.assert_allclose(found[f"node(x): {name}"], expected, atol=1e-5)
