import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import lp_spark as lp
from lp_spark.measures.solvers import inverse
from tests.views import dense, score, view_of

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


@pytest.mark.parametrize("measure", MEASURES[1:], ids=str)
@pytest.mark.parametrize(
    "parts",
    [
        [nx.powerlaw_cluster_graph(700, 4, 0.3, 0), nx.cycle_graph(70), nx.cycle_graph(5)],
        [nx.grid_2d_graph(25, 25)],
        [nx.star_graph(300)],
    ],
    ids=["social", "grid", "star"],
)
def test_a_sketch_is_close_and_says_how_close(measure, parts, monkeypatch):
    monkeypatch.setattr(inverse, "MOST_EXACT_NODES", 50)
    edges = edges_of(*parts)
    view = view_of(edges, weight=np.random.default_rng(0).uniform(1, 3, len(edges)))
    fitted, expected = measure.fit(view), by_pinv(view, measure)
    found = dense(view, fitted.scorer(view))
    np.fill_diagonal(expected, np.nan)
    error = np.nanmedian(abs(found - expected) / (abs(expected) if measure.relative_error else 1))

    assert error < 0.015
    assert fitted.details["error"] == pytest.approx(error, rel=0.6, abs=1e-5)
    assert "median error" in fitted.notes[0]
    np.testing.assert_allclose(all_pairs(view, fitted.scorer(view)), found, 1e-4, 1e-2)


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


def test_a_bridge_too_light_to_compute_with_is_refused():
    view = view_of([(0, 1), (1, 2), (2, 3)], weight=[1, 1e-30, 1])

    with pytest.raises(lp.InputError, match="half-life"):
        lp.CommuteTime().fit(view)
