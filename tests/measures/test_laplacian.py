from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import lp_spark as lp
from lp_spark.kernels.solvers import inverse
from tests.views import dense, numbers, score, view_of

MEASURES = [
    lp.HittingTime(),
    lp.HittingTime(normalize=True),
    lp.CommuteTime(),
    lp.LaplacianCosine(),
]


def by_pinv(view, measure):
    links = view.undirected().to_scipy().toarray()
    labels = connected_components(links)[1]
    scores = np.full(links.shape, np.nan)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        part = np.ix_(labels == label, labels == label)
        degree = links[part].sum(axis=1)
        pinv = np.linalg.pinv(np.diag(degree) - links[part], 1e-11, hermitian=True)
        own, pulled = pinv.diagonal(), pinv @ degree
        hitting = pulled[:, None] - pulled + degree.sum() * (own - pinv)
        stationary = degree / degree.sum() if getattr(measure, "normalize", False) else 1
        scores[part] = {
            "hitting_time": -hitting * stationary,
            "commute_time": -hitting - hitting.T,
            "laplacian_cosine": pinv / np.sqrt(np.outer(own, own)),
        }[measure.kind]
    return scores


def all_pairs(view, scorer):
    src, dst = np.indices((view.size, view.size), np.int32).reshape(2, -1)
    return scorer.pairs(src, dst).reshape(view.size, view.size)


def edges_of(*graphs):
    return np.array(nx.disjoint_union_all(graphs).edges)


def test_times_on_a_path_and_null_across_components():
    view = view_of([("a", "b"), ("b", "c"), ("x", "y")])

    assert score(view, lp.CommuteTime(), "a", "c") == pytest.approx(-8)
    assert score(view, lp.HittingTime(), "a", "b") == pytest.approx(-1)
    assert score(view, lp.HittingTime(), "b", "a") == pytest.approx(-3)
    assert np.isnan(score(view, lp.CommuteTime(), "a", "x"))
    assert np.isnan(score(view, lp.LaplacianCosine(), "a", "stranger"))


link = st.tuples(st.integers(0, 14), st.integers(0, 14), st.floats(0.1, 10))


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@given(rows=st.lists(link.filter(lambda row: row[0] != row[1]), min_size=1, max_size=25))
def test_small_weighted_graphs_equal_the_pseudo_inverse(measure, rows):
    view = view_of([row[:2] for row in rows], weight=[row[2] for row in rows])
    expected, scorer = by_pinv(view, measure), measure.scorer(view)

    np.testing.assert_allclose(dense(view, scorer), expected, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(all_pairs(view, scorer), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@pytest.mark.parametrize("types", [{}, {"src_type": "user", "dst_type": "item"}], ids=str)
def test_large_and_small_components_together_are_exact(measure, types):
    parts = nx.barabasi_albert_graph(300, 3, 0), nx.path_graph(300), nx.star_graph(4)
    view = view_of(edges_of(*parts), **types)
    fitted = measure.fit(view)

    assert fitted.notes == ()
    np.testing.assert_allclose(dense(view, fitted.scorer(view)), by_pinv(view, measure), 1e-6, 1e-6)


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@given(rows=st.lists(link.filter(lambda row: row[0] != row[1]), min_size=1, max_size=40))
def test_factorised_weighted_graphs_equal_the_pseudo_inverse(measure, rows):
    view = view_of([row[:2] for row in rows], weight=[row[2] for row in rows])
    with patch.object(inverse, "MOST_DENSE_NODES", 2):
        found = all_pairs(view, measure.scorer(view))

    np.testing.assert_allclose(found, by_pinv(view, measure), rtol=1e-8, atol=1e-8)


@pytest.fixture
def only_tiny_components_are_dense(monkeypatch):
    monkeypatch.setattr(inverse, "MOST_DENSE_NODES", 5)


def randomly_weighted(*graphs):
    edges = edges_of(*graphs)
    return view_of(edges, weight=np.random.default_rng(0).uniform(1, 3, len(edges)))


@pytest.mark.usefixtures("only_tiny_components_are_dense")
@pytest.mark.parametrize("measure", MEASURES, ids=str)
def test_lattices_trees_and_rings_are_exact_at_any_size(measure):
    trees = nx.barabasi_albert_graph(300, 1, 0), nx.star_graph(260)
    view = randomly_weighted(nx.grid_2d_graph(18, 18), *trees, *map(nx.cycle_graph, (70, 5)))
    fitted, expected = measure.fit(view), by_pinv(view, measure)

    assert fitted.notes == ()
    np.testing.assert_allclose(dense(view, fitted.scorer(view)), expected, 1e-7, 1e-7)
    np.testing.assert_allclose(all_pairs(view, fitted.scorer(view)), expected, 1e-7, 1e-7)


@pytest.fixture
def tangled(only_tiny_components_are_dense):
    """Two social networks, one with many leaves and chains, beside a ring and a triangle."""
    fringed, random = nx.powerlaw_cluster_graph(500, 5, 0.3, 0), np.random.default_rng(0)
    fringed.add_edges_from((node, random.integers(node)) for node in range(500, 900))
    rings = map(nx.cycle_graph, (70, 3))
    return randomly_weighted(fringed, nx.barabasi_albert_graph(400, 4, 0), *rings)


@pytest.mark.parametrize("measure", MEASURES[1:], ids=str)
def test_a_sketch_is_close_and_says_how_close(measure, tangled):
    fitted, expected = measure.fit(tangled), by_pinv(tangled, measure)
    found = all_pairs(tangled, fitted.scorer(tangled))
    if not isinstance(measure, lp.HittingTime):  # the diagonal is computed apart from the pairs
        np.testing.assert_allclose(found.diagonal(), expected.diagonal(), atol=1e-8)
    np.fill_diagonal(expected, np.nan)
    error = np.nanmedian(abs(found - expected) / (abs(expected) if measure.relative_error else 1))

    assert error < 0.015
    assert fitted.details["error"] == pytest.approx(error, rel=0.6)
    assert "approximated for 1,300 nodes" in fitted.notes[0]


@pytest.mark.parametrize("measure", [MEASURES[0], *MEASURES[2:]], ids=str)
def test_a_ranking_of_a_sketched_graph_finds_the_exact_top_10(measure, tangled):
    expected, sources = by_pinv(tangled, measure), tangled.nodes.of_type("node")
    found = measure.scorer(tangled).top(sources, 10, tangled.mask())
    expected[tangled.adjacency().to_scipy().nonzero()] = np.nan
    np.fill_diagonal(expected, np.nan)
    tenth = np.sort(np.nan_to_num(expected, nan=-np.inf))[:, -10]

    assert len(found.dst) == 10 * 1_370
    assert np.mean(expected[found.src, found.dst] >= tenth[found.src] - 1e-9) > 0.97


def test_a_source_scores_the_same_in_any_block(tangled):
    scorer, sources = lp.LaplacianCosine().scorer(tangled), tangled.nodes.of_type("node")[:40]
    alone = [scorer.rows(sources[at : at + 1]).score for at in range(len(sources))]

    np.testing.assert_allclose(scorer.rows(sources).score, np.concatenate(alone), 1e-12, 1e-15)


@pytest.mark.usefixtures("only_tiny_components_are_dense")
def test_a_source_with_one_faint_link_ranks_as_its_neighbour_does():
    edges = [*nx.barabasi_albert_graph(400, 4, 0).edges, (400, 399)]
    view = view_of(edges, weight=[1] * (len(edges) - 1) + [1e-9])
    found = dense(view, lp.HittingTime().scorer(view))
    faint, neighbour, *others = numbers(view, range(400, -1, -1))

    np.testing.assert_allclose(found[faint, others], found[neighbour, others] - 1, rtol=1e-3)


def test_conjugate_gradients_solve_a_graph_too_tangled_to_factorise():
    view = view_of(edges_of(nx.barabasi_albert_graph(5_100, 3, 0)))
    links = view.adjacency().to_scipy()[:5_100, :5_100]
    others = np.arange(1, 5_100, dtype=np.int32)
    found = -lp.HittingTime().scorer(view).pairs(others, np.zeros_like(others))
    steps, walk = np.zeros(5_100), links.multiply(1 / links.sum(axis=1)).tocsr()
    # The time to return to a node is the inverse of its stationary probability.
    steps[1:] = found

    assert 1 + (walk @ steps)[0] == pytest.approx(links.sum() / links[0].sum(), rel=0.05)


def test_directed_links_are_refused_with_a_remedy():
    with pytest.raises(lp.InputError, match="rwr or katz"):
        lp.CommuteTime().check(view_of([(0, 1)], directed=True).schema, None)


@pytest.mark.parametrize("dense_nodes", [0, 99])
def test_a_bridge_too_light_to_compute_with_is_refused(dense_nodes, monkeypatch):
    monkeypatch.setattr(inverse, "MOST_DENSE_NODES", dense_nodes)
    view = view_of([(0, 1), (1, 2), (2, 3)], weight=[1, 1e-30, 1])

    with pytest.raises(lp.InputError, match="half-life"):
        lp.CommuteTime().fit(view)


def test_a_view_without_links_suggests_nothing():
    view = view_of([(0, 1)])
    view = view.without(*view.links()[:2])

    assert np.isnan(dense(view, lp.CommuteTime().scorer(view))).all()
