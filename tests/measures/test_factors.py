import networkx as nx
import numpy as np
import pytest

import lp_spark as lp
from lp_spark.kernels import vector_products
from lp_spark.kernels.solvers import curves, decomposition
from tests.views import dense, score, view_of

SHAPES = {
    "undirected": {},
    "directed": {"directed": True},
    "bipartite": {"src_type": "user", "dst_type": "item"},
}


def communities(shape, size=60):
    """Four groups, so the spectrum has a gap after rank 4."""
    graph = nx.planted_partition_graph(4, size, 0.4, 0.02, seed=0, directed=shape != "undirected")
    return view_of(np.array(graph.edges), **SHAPES[shape])


def all_pairs(view, measure):
    src, dst = np.indices((view.size, view.size), np.int32).reshape(2, -1)
    return measure.scorer(view).pairs(src, dst).reshape(view.size, view.size)


def truncated(view, rank):
    left, values, right = np.linalg.svd(view.adjacency().to_scipy().toarray())
    return left[:, :rank] * values[:rank] @ right[:rank], values[0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("dense_nodes", "double_entries", "within"), [(999, 1e9, 1e-9), (0, 1e9, 1e-9), (0, 0, 1e-4)]
)
def test_low_rank_equals_a_dense_svd(shape, dense_nodes, double_entries, within, monkeypatch):
    monkeypatch.setattr(decomposition, "_MOST_DENSE_NODES", dense_nodes)
    monkeypatch.setattr(decomposition, "_MOST_DOUBLE_ENTRIES", double_entries)
    view = communities(shape)

    np.testing.assert_allclose(all_pairs(view, lp.LowRank(4)), truncated(view, 4)[0], atol=within)


SPECTRA = {
    "social": nx.barabasi_albert_graph(600, 3, 0),
    "of rank 2": nx.complete_bipartite_graph(20, 200),
    "repeated": nx.disjoint_union_all([nx.cycle_graph(5)] * 60),
    "flat": nx.grid_2d_graph(23, 19),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("double_entries", "within"), [(1e9, 1e-10), (0, 1e-4)])
def test_lanczos_finds_the_largest_values(
    name, directed, weighted, double_entries, within, monkeypatch
):
    monkeypatch.setattr(decomposition, "_MOST_DENSE_NODES", 0)
    monkeypatch.setattr(decomposition, "_MOST_DOUBLE_ENTRIES", double_entries)
    edges = np.array(nx.convert_node_labels_to_integers(SPECTRA[name]).to_directed().edges)
    weight = np.random.default_rng(0).uniform(1e50, 2e50, len(edges)) if weighted else None
    view = view_of(edges, directed=directed, weight=weight)
    links = view.adjacency().to_scipy().toarray()
    expected = np.linalg.svd(links, compute_uv=False)[:8]
    left, values, right, _ = lp.LowRank(8).decompose(view)
    slack = within * expected[0]

    np.testing.assert_allclose(abs(values), expected[expected > slack], atol=slack)
    np.testing.assert_allclose(links @ right, left * values, atol=slack)
    np.testing.assert_allclose(left.T @ left, np.eye(len(values)), atol=within)


@pytest.mark.parametrize("shape", SHAPES)
def test_paths_and_walks_in_the_approximation(shape):
    view = communities(shape)
    low, largest = truncated(view, 4)
    steps = low + low.T if shape == "bipartite" else low
    walks = np.linalg.inv(np.eye(view.size) - 0.5 / largest * steps) - np.eye(view.size)
    paths = low @ low.T @ low if shape == "bipartite" else low @ low
    asked = np.ix_(
        view.nodes.of_type(view.target.src_type), view.nodes.of_type(view.target.dst_type)
    )

    for option, expected in (("common_neighbors", paths), ("katz", walks)):
        found = all_pairs(view, lp.LowRank(4, score=option))
        np.testing.assert_allclose(found[asked], expected[asked], atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("pool", [1, 300, 9_999])
def test_the_blocked_top_k_equals_a_full_scan(shape, k, pool, monkeypatch):
    monkeypatch.setattr(vector_products, "_NODES_PER_POOL", pool)
    edges = np.array(nx.barabasi_albert_graph(400, 3, 0).edges)
    view = view_of(np.vstack([edges, edges[:200] + 1000]), **SHAPES[shape])
    scorer, sources = lp.LowRank(12).scorer(view), view.nodes.of_type(view.target.src_type)
    mask = view.mask(np.arange(view.size) % 5 > 0)
    found, expected = scorer.top(sources, k, mask), scorer.rows(sources).best(k, mask)

    assert len(found.dst) > len(sources) / 3
    assert mask.eligible(found.src, found.dst).all()
    np.testing.assert_array_equal(found.indptr, expected.indptr)
    np.testing.assert_allclose(found.score, expected.score, atol=1e-12)
    np.testing.assert_allclose(found.score, scorer.pairs(found.src, found.dst), atol=1e-12)


@pytest.mark.parametrize("measure", [lp.LowRank(3), lp.Spectral(), lp.TriFactorization(3)], ids=str)
def test_nothing_joins_two_components_or_a_stranger(measure):
    view = view_of([(ring + at, ring + (at + 1) % 5) for ring in (0, 5) for at in range(5)])

    assert score(view, measure, 0, 7) == score(view, measure, 0, 99) == 0


@pytest.mark.parametrize("measure", [lp.LowRank(), lp.Spectral(), lp.TriFactorization()], ids=str)
@pytest.mark.parametrize("hidden", [0, 1])
def test_a_view_of_one_link_or_none_suggests_nothing(measure, hidden):
    view = view_of([(0, 1)])
    view = view.without(*(ends[:hidden] for ends in view.links()[:2]))

    assert len(measure.scorer(view).top(np.arange(2, dtype=np.int32), 3, view.mask()).dst) == 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalty", [0, 0.5])
def test_the_tri_factorisations_objective_never_rises(shape, penalty):
    view = communities(shape)
    factors = lp.TriFactorization(8, alpha=penalty, beta=penalty).factors(view)
    nodes, groups, objectives = factors.left, factors.core, factors.details["objectives"]
    links = view.adjacency().to_scipy().toarray()
    miss = np.sum((links - nodes @ groups @ nodes.T) ** 2)

    assert min(nodes.min(), groups.min()) >= 0
    assert np.all(np.diff(objectives) <= 0)
    assert objectives[-1] == pytest.approx(miss + penalty * (np.sum(nodes**2) + np.sum(groups**2)))
    assert miss < 1.03 * np.sum((links - truncated(view, 4)[0]) ** 2)


def test_the_tri_factorisation_learns_which_way_links_run():
    missing = (0, 10)
    edges = [(a, b) for a in range(10) for b in range(10, 20) if (a, b) != missing]
    view, measure = view_of(edges, directed=True), lp.TriFactorization(2)

    assert score(view, measure, 0, 10) > 0.5
    assert score(view, measure, 10, 0) < 0.01


GROWTH = {
    "exponential": lambda x: np.exp(3 * x),
    "neumann": lambda x: 1 / (1 - 0.8 * x),
    "polynomial": lambda x: x**2 + 2 * x**3,
    "odd": lambda x: x**3 + x**7,
}


@pytest.mark.parametrize("name", GROWTH)
def test_the_best_curve_is_the_one_that_made_the_points(name):
    x = np.linspace(-0.6, 1, 40)
    curve = curves.fit_curve(x, GROWTH[name](x), list(GROWTH))

    assert curve.name == name
    np.testing.assert_allclose(curve(x), GROWTH[name](x), atol=1e-3)


@pytest.mark.parametrize("name", ["exponential", "neumann", "polynomial"])
def test_spectral_recovers_the_curve_that_links_grew_by(name):
    groups = [nx.random_regular_graph(degree, 250, seed=0) for degree in range(9, 19)]
    older = np.array(nx.disjoint_union_all(groups).edges)
    # A regular group's leading eigenvalue is its degree, and its eigenvector is constant.
    values, random = np.arange(9, 19), np.random.default_rng(0)
    growth = 12 * GROWTH[name](values / 18) / GROWTH[name](1.0)
    newer = [
        250 * at + random.permutation(nx.complement(group).edges)[: round(125 * added)]
        for at, (group, added) in enumerate(zip(groups, growth, strict=True))
    ]
    edges = np.vstack([older, *newer])
    view = view_of(edges, time=np.arange(len(edges)) >= len(older))
    fit = lp.Spectral(rank=10).fit(view).details["spectrum"]

    assert fit.curve == name
    np.testing.assert_allclose(fit.eigenvalues, values)
    np.testing.assert_allclose(fit.fitted, growth, rtol=0.01)


def test_spectral_scores_with_the_curve_on_the_whole_spectrum():
    view, measure = communities("undirected"), lp.Spectral("exponential", 4)
    fit = measure.fit(view).details["spectrum"]
    slope, level = np.polyfit(fit.eigenvalues / fit.eigenvalues[-1], np.log(fit.fitted), 1)
    values, basis = np.linalg.eigh(view.adjacency().to_scipy().toarray())
    grown = np.exp(level + slope * values[-4:] / values[-1])
    expected = basis[:, -4:] * grown @ basis[:, -4:].T

    np.testing.assert_allclose(dense(view, measure.scorer(view)), expected.clip(0), atol=1e-8)


def test_spectral_takes_the_odd_curve_between_two_types():
    view = communities("bipartite")

    assert lp.Spectral().fit(view).details["spectrum"].curve == "odd"
    with pytest.raises(lp.InputError, match="odd"):
        lp.Spectral("neumann").check(view.schema, None)


@pytest.mark.parametrize(
    "make",
    [lambda: lp.LowRank(0), lambda: lp.Spectral("cubic"), lambda: lp.TriFactorization(2, -1)],
)
def test_parameters_out_of_range_are_refused(make):
    with pytest.raises(lp.InputError, match="must be"):
        make()
