import tracemalloc
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import lp_spark as lp
from tests.oracles import all_pairs, graphs, matrix_of, off_diagonal
from tests.views import dense, numbers, score, view_of

NETWORKX = {
    lp.AdamicAdar(): nx.adamic_adar_index,
    lp.Jaccard(): nx.jaccard_coefficient,
    lp.ResourceAllocation(): nx.resource_allocation_index,
    lp.PreferentialAttachment(): nx.preferential_attachment,
    lp.CommonNeighbors(): lambda g, pairs: (
        (u, v, len(nx.common_neighbors(g, u, v))) for u, v in pairs
    ),
}


@pytest.mark.parametrize("measure", NETWORKX, ids=str)
@given(graph=graphs(directed=False, weighted=False))
def test_equal_to_networkx(measure, graph):
    view, matrix = graph
    pairs = [(u, v) for u in range(view.size) for v in range(view.size) if u != v]
    expected = [value for _, _, value in NETWORKX[measure](nx.from_numpy_array(matrix), pairs)]
    scorer = measure.scorer(view)
    np.testing.assert_allclose(off_diagonal(all_pairs(view, scorer)), expected, atol=1e-12)
    np.testing.assert_allclose(off_diagonal(dense(view, scorer)), expected, atol=1e-12)


@pytest.mark.parametrize("direction", ["both", "out", "in", "path"])
@given(graph=graphs(directed=True))
def test_directions_and_weights(direction, graph):
    view, a = graph
    both = a + a.T if view.target.weighted else np.maximum(a, a.T)
    first, last, counted = {
        "both": (both, both, both),
        "out": (a, a.T, a.T),
        "in": (a.T, a, a),
        "path": (a, a, both),
    }[direction]
    expected = first / np.maximum((counted > 0).sum(axis=1), 1) @ last
    scorer = lp.ResourceAllocation(direction).scorer(view)
    np.testing.assert_allclose(off_diagonal(dense(view, scorer)), off_diagonal(expected))
    np.testing.assert_allclose(off_diagonal(all_pairs(view, scorer)), off_diagonal(expected))


def test_two_types_take_three_steps():
    edges = [tuple(pair) for pair in np.random.default_rng(0).integers(0, 9, (30, 2)).tolist()]
    view = view_of(edges, src_type="user", dst_type="item")
    a = matrix_of(view, edges, types=("user", "item"))
    degree = np.maximum(a.sum(axis=1), 1)
    new = np.outer(view.nodes.is_type("user"), view.nodes.is_type("item")) & (a == 0)
    expected = {
        lp.CommonNeighbors(): a @ a @ a,
        lp.ResourceAllocation(): (a / degree) @ (a / degree) @ a,
        lp.Jaccard(): a @ a @ a / np.outer(degree, degree),
    }
    for measure, scores in expected.items():
        np.testing.assert_allclose(dense(view, measure.scorer(view))[new], scores[new])
        np.testing.assert_allclose(all_pairs(view, measure.scorer(view))[new], scores[new])


def test_a_self_loop_is_no_neighbour():
    view = view_of([(1, 2), (2, 3), (2, 2)])
    measures = lp.CommonNeighbors(), lp.AdamicAdar(), lp.ResourceAllocation()
    assert [score(view, each, 1, 3) for each in measures] == pytest.approx([1, 1.442695, 0.5])


def test_repeats_are_one_link():
    view = view_of([("a", "b"), ("b", "a"), ("a", "b"), ("b", "c")])
    measures = lp.CommonNeighbors(), lp.Jaccard(), lp.PreferentialAttachment()
    assert [score(view, each, "a", "c") for each in measures] == [1, 1, 1]


def test_two_links_into_one_node():
    view = view_of([("a", "c"), ("b", "c")], directed=True)
    scores = [score(view, lp.AdamicAdar(way), "a", "b") for way in ("out", "both", "in", "path")]
    assert scores == pytest.approx([1.442695, 1.442695, 0, 0])


def test_a_star_ranks_in_flat_memory():
    view = view_of(np.column_stack([np.zeros(100_000), np.arange(1, 100_001)]))
    scorer, mask, (hub,) = lp.AdamicAdar().scorer(view), view.mask(), numbers(view, [0])
    scorer.top(np.array([hub]), 10, mask)
    tracemalloc.start()
    blocks = list(scorer.each_top(view.nodes.of_type("node"), 10, mask))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    counts = np.concatenate([np.diff(block.indptr) for block in blocks])
    assert counts[hub] == 0
    assert (np.delete(counts, hub) == 10).all()
    assert peak < 50e6


def test_random_is_uniform_and_follows_the_seed():
    view = view_of([(node, node + 1) for node in range(200)])
    draws = off_diagonal(all_pairs(view, lp.Random().scorer(view)))
    assert np.histogram(draws, 4, (0, 1))[0] / len(draws) == pytest.approx([0.25] * 4, abs=0.02)
    assert score(view, lp.Random(), 3, 9) != score(replace(view, seed=1), lp.Random(), 3, 9)
