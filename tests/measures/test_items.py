"""The measures for users and items, and likeness within a type, against dense matrices."""

import networkx as nx
import numpy as np
import pytest

import lp_spark as lp
from tests.views import dense, numbers, view_of

USERS, ITEMS = 30, 20


@pytest.fixture(scope="module")
def plays():
    draws = np.random.default_rng(0)
    linked = draws.random((USERS, ITEMS)) < 0.3
    linked[np.arange(USERS), np.arange(USERS) % ITEMS] = True
    return linked * draws.integers(1, 900, (USERS, ITEMS))


@pytest.fixture(scope="module")
def view(plays):
    edges = np.argwhere(plays)
    return view_of(edges, weight=plays[plays > 0], src_type="user", dst_type="item")


def by_id(view, measure):
    """Both from whole rows and pair by pair."""
    counts, target = {"user": USERS, "item": ITEMS}, view.target
    src, dst = (
        numbers(view, range(counts[end]), end) for end in (target.src_type, target.dst_type)
    )
    scorer = measure.scorer(view)
    scores = dense(view, scorer)[np.ix_(src, dst)]
    paired = scorer.pairs(np.repeat(src, len(dst)), np.tile(dst, len(src))).reshape(scores.shape)
    is_pair = src[:, None] != dst
    np.testing.assert_allclose(paired.clip(0)[is_pair], scores[is_pair], atol=1e-12)
    return scores


def chances(matrix):
    return matrix / matrix.sum(axis=1, keepdims=True)


def likeness(links, beta=0.45, shrink=10):
    shrunk = links.sum(axis=0) + shrink
    shared = links.T @ (links / np.sqrt(links.sum(axis=1, keepdims=True)))
    return shared / shrunk[:, None] ** 0.8 / shrunk**beta


def test_rp3(view, plays):
    walk = chances(plays) @ chances(plays.T) @ chances(plays)
    np.testing.assert_allclose(by_id(view, lp.RP3(0.4)), walk / plays.sum(axis=0) ** 0.4)


@pytest.mark.parametrize("weighted", [None, True])
def test_item_knn_keeps_each_items_nearest(view, plays, weighted):
    alike = likeness(1.0 * (plays > 0), 0.5, 2) * (1 - np.eye(ITEMS))
    alike *= alike >= np.sort(alike)[:, [-5]]
    measure = lp.ItemKNN(5, beta=0.5, shrink=2, weighted=weighted)
    np.testing.assert_allclose(by_id(view, measure), (plays if weighted else plays > 0) @ alike)


def test_item_knn_follows_a_half_life():
    edges = [(0, 0), (0, 1), (1, 0), (1, 2), (2, 1), (2, 3)]
    for times, expected in (([0, 9, 9, 9, 9, 9], 3), ([9, 0, 9, 9, 9, 9], 2)):
        view = view_of(edges, time=times, src_type="user", dst_type="item")
        view = view.recent(1.0)._changing(weighted=True)
        found = lp.ItemKNN().scorer(view).top(numbers(view, [0], "user"), 1, view.mask())
        assert view.nodes.ids("item", found.dst).to_pylist() == [expected]


@pytest.mark.parametrize("of", ["item", "user"])
def test_likeness_within_either_type(view, plays, of):
    weights = plays if of == "item" else plays.T
    links, alike = 1.0 * (weights > 0), view.comparing(of)
    shared, sizes = links.T @ links, links.sum(axis=0)
    expected = {
        lp.ItemKNN(): likeness(links),
        lp.RP3(): chances(weights.T) @ chances(weights) / weights.sum(axis=0) ** 0.3,
        lp.Jaccard(): shared / (sizes[:, None] + sizes - shared),
    }
    others = ~np.eye(len(sizes), dtype=bool)
    for measure, scores in expected.items():
        np.testing.assert_allclose(by_id(alike, measure)[others], scores[others])


def test_factors_compare_by_the_cosine_of_their_vectors(view, plays):
    _, values, right = np.linalg.svd(plays)
    vectors = right[:4].T * np.sqrt(values[:4])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = by_id(view.comparing("item"), lp.LowRank(4))
    np.testing.assert_allclose(found, (vectors @ vectors.T).clip(0), atol=1e-6)


def test_a_walk_compares_items_through_their_users(view, plays):
    network = nx.Graph()
    network.add_weighted_edges_from((f"u{u}", i, plays[u, i]) for u, i in np.argwhere(plays))
    expected = nx.pagerank(network, personalization={3: 1}, tol=1e-12, max_iter=1000)
    found = by_id(view.comparing("item"), lp.RWR())[3]
    np.testing.assert_allclose(found, [expected[each] for each in range(ITEMS)], rtol=1e-5)


def test_nodes_that_are_linked_may_be_alike():
    view = view_of([(0, 1), (0, 2), (1, 2), (2, 3)]).comparing("node")
    found = lp.Jaccard().scorer(view).top(numbers(view, [0]), 5, view.mask())
    assert set(view.nodes.ids("node", found.dst).to_pylist()) == {1, 2, 3}
