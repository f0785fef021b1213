import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from scipy.sparse.linalg import svds

import lp_spark as lp
from tests import oracles
from tests.oracles import all_pairs, graphs, matrix_of, off_diagonal
from tests.views import dense, numbers, score, view_of


@given(graph=graphs())
def test_rwr_equals_the_dense_solve(graph):
    view, matrix = graph
    np.testing.assert_allclose(dense(view, lp.RWR().scorer(view)), oracles.rwr(matrix), atol=1e-7)


@given(graph=graphs())
def test_katz_equals_the_dense_solve(graph):
    view, matrix = graph
    beta = 0.5 / np.linalg.norm(matrix, 2)
    expected = off_diagonal(oracles.katz(matrix, beta))
    np.testing.assert_allclose(
        off_diagonal(all_pairs(view, lp.Katz().scorer(view))), expected, atol=1e-7
    )


@given(graph=graphs(most_nodes=30))
def test_distances_equal_networkx(graph):
    view, matrix = graph
    hops = nx.floyd_warshall_numpy(nx.from_numpy_array(matrix > 0, create_using=nx.DiGraph))
    expected, scorer = np.where(np.isinf(hops), np.nan, -hops), lp.ShortestPath().scorer(view)
    np.testing.assert_array_equal(all_pairs(view, scorer), expected)
    np.testing.assert_array_equal(dense(view, scorer), expected)


def test_walks_cross_between_two_types():
    edges = [(1, 1), (2, 1), (2, 2), (3, 2)]
    view = view_of(edges, src_type="user", dst_type="item")
    expected = oracles.rwr(matrix_of(view, edges, types=("user", "item")))
    np.testing.assert_allclose(dense(view, lp.RWR().scorer(view)), expected, atol=1e-7)


def test_five_thousand_nodes_are_exact():
    edges = list(nx.powerlaw_cluster_graph(5000, 3, 0.3, seed=1).edges)
    view = view_of(edges)
    matrix, sources = matrix_of(view, edges), np.arange(0, 5000, 125, dtype=np.int32)
    for measure, expected in {
        lp.RWR(): oracles.rwr(matrix),
        lp.Katz(0.02): oracles.katz(matrix, 0.02),
    }.items():
        rows = measure.scorer(view).rows(sources)
        others = rows.where(rows.src != rows.dst)
        assert len(others.dst) == len(sources) * 4999
        np.testing.assert_allclose(others.score, expected[others.src, others.dst], atol=1e-8)


def test_a_large_dense_graph_is_summed_exactly():
    random = np.random.default_rng(3)
    edges = np.column_stack([random.integers(0, 8000, 600_000), random.integers(0, 300, 600_000)])
    view = view_of(edges, src_type="user", dst_type="item")
    fitted, sources = lp.RWR().fit(view), view.nodes.of_type("user")[:18]
    assert fitted.notes == ("rwr is exact.",)
    links = view.undirected().to_scipy()[:-2, :-2]
    step = 0.85 * links.multiply(1 / links.sum(axis=1)).tocsr()
    mass = restart = 0.15 * (sources[:, None] == np.arange(view.nodes.count))
    for _ in range(150):
        mass = restart + mass @ step
    rows = fitted.scorer(view).rows(sources)
    np.testing.assert_allclose(rows.score.reshape(mass.shape), mass, rtol=1e-8)
    alone = fitted.scorer(view).rows(sources[17:18])
    assert alone.score.tolist() == rows.score[rows.src == sources[17]].tolist()


@pytest.mark.parametrize("kind", [lp.RWR, lp.Katz])
@pytest.mark.parametrize("directed", [False, True])
def test_pruned_walks_come_close(kind, directed):
    edges = np.array(nx.powerlaw_cluster_graph(8000, 6, 0.3, seed=2).edges)
    flipped = np.random.default_rng(0).random(len(edges)) < 0.5
    view = view_of(np.where(flipped[:, None], edges, edges[:, ::-1]), directed=directed)
    fitted, exact = kind(tolerance=1e-3).fit(view), kind(tolerance=0).scorer(view)
    sources, mask = np.arange(0, 8000, 100, dtype=np.int32), view.mask()
    found, best = fitted.scorer(view).top(sources, 10, mask), exact.top(sources, 10, mask)
    common = set(zip(found.src, found.dst, strict=True)) & set(zip(best.src, best.dst, strict=True))
    assert len(common) > 0.97 * len(best.dst)
    assert np.abs(found.score / exact.pairs(found.src, found.dst) - 1).mean() < 0.05
    assert "approximate" in fitted.notes[-1]

    anywhere = np.random.default_rng(1).integers(0, 8000, len(sources)).astype(np.int32)
    estimates, truths = fitted.scorer(view).pairs(sources, anywhere), exact.pairs(sources, anywhere)
    assert ((estimates > 0) == (truths > 0)).all()
    assert np.median(np.abs(estimates[truths > 0] / truths[truths > 0] - 1)) < 0.03


def large_graph(shape):
    """Too large to be summed exactly by default. Also its weights, and whether it is directed."""
    random = np.random.default_rng(4)
    if shape.endswith("grid"):
        edges = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(130, 130)).edges)
        both = np.concatenate([edges, edges[:, ::-1]])
        one_way = shape == "one-way grid"
        return (both[random.random(len(both)) < 0.9] if one_way else edges), None, one_way
    if shape == "leaves":
        hubs = np.minimum(random.zipf(1.5, 30_000), 300)
        edges = np.column_stack([300 + random.integers(25_000, size=30_000), hubs])
        return np.concatenate([edges, random.integers(300, size=(2_000, 2))]), None, False
    edges = np.array(nx.powerlaw_cluster_graph(12_000, 3, 0.5, seed=5).edges)
    return edges, 10 ** random.uniform(-4, 4, len(edges)) if shape == "weights" else None, False


@pytest.mark.parametrize("kind", [lp.RWR, lp.Katz])
@pytest.mark.parametrize("shape", ["clustered", "weights", "leaves", "grid", "one-way grid"])
def test_default_walks_are_close_to_a_direct_solve(kind, shape):
    edges, weights, directed = large_graph(shape)
    view, random = view_of(edges, weight=weights, directed=directed), np.random.default_rng(0)
    sources, links = np.arange(0, 12_000, 250, dtype=np.int32), view.walkable().to_scipy()
    if kind is lp.RWR:
        measure, step = kind(), sparse.diags(0.85 / np.maximum(links.sum(axis=1).A1, 1e-9)) @ links
    else:
        beta = 0.5 / svds(links, 1, random_state=0)[1][0]
        measure, step = kind(beta), beta * links
    mass = (np.arange(view.size)[:, None] == sources).astype(float)
    true = mass.copy()
    for _ in range(300 if shape.endswith("grid") else 70):
        mass = step.T @ mass
        true += mass
    true = (true / true.sum(axis=0) if kind is lp.RWR else true).T
    fitted = measure.fit(view)
    assert "approximate" in fitted.notes[-1]

    row, dst = random.integers(len(sources), size=50_000), random.integers(12_000, size=50_000)
    bar = 0.1 / view.size if kind is lp.RWR else np.quantile(true[row, dst], 2 / 3)
    chosen = np.flatnonzero((true[row, dst] > bar) & (sources[row] != dst))[:150]
    row, dst = row[chosen], dst[chosen].astype(np.int32)
    errors = fitted.scorer(view).pairs(sources[row], dst) / true[row, dst] - 1
    assert len(errors) == 150
    assert np.mean(np.abs(errors) < 0.1) >= 0.98
    assert abs(errors.mean()) < 0.015

    found = fitted.scorer(view).top(sources, 10, view.mask())
    true[links[sources].nonzero()] = true[np.arange(len(sources)), sources] = 0
    row, tenth = np.searchsorted(sources, found.src), np.partition(true, -10)[:, -10]
    assert np.mean(true[row, found.dst] >= tenth[row] * (1 - 1e-4)) >= 0.97


def test_a_pair_scores_alike_in_any_order_and_company():
    view = view_of(large_graph("clustered")[0])
    src, dst = np.random.default_rng(0).integers(12_000, size=(2, 40)).astype(np.int32)
    scores = lp.RWR().scorer(view).pairs(src, dst)
    assert lp.RWR().scorer(view).pairs(src[::-2], dst[::-2]).tolist() == scores[::-2].tolist()


def test_far_pairs_of_a_small_graph_are_exact_too():
    edges = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(60, 4)).edges)
    view = view_of(edges)
    src, dst = numbers(view, [0, 0]), numbers(view, [120, 239])
    expected = oracles.katz(matrix_of(view, edges), 0.1)[src, dst]
    np.testing.assert_allclose(lp.Katz(0.1).scorer(view).pairs(src, dst), expected, rtol=1e-6)


def test_katz_without_cycles_is_damped_by_default_and_refuses_to_overflow():
    view = view_of([(a, b) for b in range(700) for a in range(b)], directed=True)
    assert 0 < score(view, lp.Katz(), 0, 699) < 1
    with pytest.raises(lp.InputError, match="smaller beta"):
        lp.Katz(beta=2.0).fit(view)


@pytest.mark.parametrize(
    "measure", [lp.RWR(), lp.RWR(tolerance=0.01), lp.Katz(tolerance=0.01)], ids=str
)
def test_far_pairs_keep_their_order(measure):
    view = view_of([*((node, node + 1) for node in range(400)), (-1, -2)])
    near, far, farther, apart = (score(view, measure, 0, node) for node in (3, 200, 300, -1))
    assert near > far > farther > apart == 0


def test_ids_that_a_float_would_merge():
    ids = 9007199254740992, 9007199254740993
    assert score(view_of([ids]), lp.RWR(), *ids) == pytest.approx(0.459459, abs=1e-6)


def test_the_walker_restarts_at_a_dead_end():
    view = view_of([("a", "b")], directed=True)
    assert score(view, lp.RWR(), "a", "b") == pytest.approx(0.459459, abs=1e-6)
    assert score(view, lp.RWR(), "b", "a") == 0


def test_katz_names_its_limit():
    view = view_of([("a", "b"), ("b", "c")])
    assert score(view, lp.Katz(beta=0.1), "a", "c") == pytest.approx(0.0102041, abs=1e-7)
    with pytest.raises(lp.InputError, match=r"0\.7071"):
        lp.Katz(beta=0.8).fit(view)


def test_katz_on_a_long_directed_cycle():
    view = view_of([(node, (node + 1) % 3000) for node in range(3000)], directed=True)
    assert score(view, lp.Katz(), 0, 3) == pytest.approx(0.125)


@pytest.mark.parametrize(
    ("kind", "given"), [(lp.RWR, 0), (lp.RWR, 1), (lp.RWR, "x"), (lp.Katz, -1)]
)
def test_parameters_out_of_range(kind, given):
    with pytest.raises(lp.InputError, match="must be a number"):
        kind(given)
