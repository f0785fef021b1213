"""Walks whose every level is a superstep, against dense solves."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded.radius import find_radius
from lp_spark.engine.sharded.stages import Stages
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Frontier, Leg
from lp_spark.kernels.walks.thinning import packed_facts, thinned_step
from lp_spark.measures.parser import as_measure
from tests import oracles
from tests.engine import networks
from tests.engine.networks import NODES, engines, ids, ranked_sharded, ranked_whole
from tests.views import engine_of, whole_view


@pytest.mark.parametrize("kind", ["plain", "directed", "two types"])
@pytest.mark.parametrize("spelt", ["rwr(0.4)", "katz"])
def test_exact_walks(kind, spelt):
    (one, several), measure = engines(kind, 3), as_measure(spelt)
    found, expected = (
        run(each, measure, Ranking(3))
        for run, each in ((ranked_sharded, several), (ranked_whole, one))
    )
    assert [row["src"] for row in found] == [row["src"] for row in expected]
    assert [row["score"] for row in found] == pytest.approx(
        [row["score"] for row in expected], rel=1e-7
    )
    src, dst = np.random.default_rng(1).integers(0, NODES + 2, (2, 200))
    pairs = pa.table({"src": ids(kind, src), "dst": ids(kind, dst)}).filter(src != dst)
    (scores,) = networks.scored_sharded(several, [measure], pairs)
    assert scores == pytest.approx(networks.scored_whole(one, measure, pairs), rel=1e-5, abs=1e-11)


@pytest.mark.parametrize(
    ("spelt", "oracle"),
    [("rwr(tolerance=0.005)", oracles.rwr), ("katz(0.02, 0.01)", lambda m: oracles.katz(m, 0.02))],
)
def test_thinned_walks(spelt, oracle):
    network, measure = nx.powerlaw_cluster_graph(2_000, 5, 0.2, seed=1), as_measure(spelt)
    exact, sources = oracle(nx.to_numpy_array(network)), range(0, 2_000, 50)
    engine = engine_of({"link": {"edges": list(network.edges)}}, shards=3)
    listed = networks.replace(engine, tables={"sources": pa.table({"id": sources})})
    rows = ranked_sharded(listed, measure, Ranking(10))
    assert engine.router.supersteps >= 12
    assert [row["score"] for row in rows] == pytest.approx(
        [exact[row["src"], row["dst"]] for row in rows], rel=0.05
    )
    tenth = {u: np.sort(np.delete(exact[u], [u, *network[u]]))[-10] for u in sources}
    assert np.mean([exact[row["src"], row["dst"]] >= tenth[row["src"]] for row in rows]) >= 0.97
    src, dst = np.random.default_rng(0).permutation(2_000)[:200].reshape(2, -1)
    (scores,) = networks.scored_sharded(engine, [measure], pa.table({"src": src, "dst": dst}))
    assert np.mean(np.abs(scores / exact[src, dst] - 1) < 0.1) >= 0.95


def test_a_far_pair_scores_its_shortest_path():
    engine = engine_of({"link": {"edges": [*nx.path_graph(40).edges, (50, 51)]}}, shards=2)
    pairs = pa.table({"src": [0, 0], "dst": [39, 50]})
    (scores,) = networks.scored_sharded(engine, [lp.Katz(0.01, 0.01)], pairs)
    assert scores.tolist() == pytest.approx([0.01**39, 0], rel=0.01, abs=0)


@pytest.mark.parametrize(
    ("kind", "is_singular"),
    [("plain", False), ("two types", False), ("directed", True), ("directed", False)],
)
def test_radius(kind, is_singular):
    one, several = engines(kind, 3)
    matrix = whole_view(one).walkable().to_scipy().toarray()
    expected = np.linalg.norm(matrix, 2) if is_singular else np.abs(np.linalg.eigvals(matrix)).max()
    assert find_radius(Stages(several), is_singular, 1e-10) == pytest.approx(expected, rel=1e-8)


def test_a_graph_without_cycles_has_no_radius():
    engine = engine_of(
        {"link": {"edges": list(nx.path_graph(9).edges), "directed": True}}, shards=2
    )
    assert find_radius(Stages(engine), False, 1e-10) == 0


@pytest.mark.parametrize(("weight", "beta"), [(0.25, 0.5), (4.0, 0.125)])
def test_without_cycles_the_default_beta_follows_only_heavy_weights(weight, beta):
    path = {"edges": [(0, 1), (1, 2)], "weight": np.full(2, weight), "directed": True}
    one, several = (engine_of({"link": path}, shards=count) for count in (1, 2))
    measure, pair = lp.Katz(bound="eigenvalue"), pa.table({"src": [0], "dst": [2]})
    (sharded,) = networks.scored_sharded(several, [measure], pair)
    whole = networks.scored_whole(one, measure, pair)
    assert [*sharded, *whole] == pytest.approx([(beta * weight) ** 2] * 2)


def test_thinning_keeps_the_expected_mass_of_each_entry():
    draws, rows = np.random.default_rng(0), 4_000
    mass, degrees = draws.exponential(1, 500), draws.integers(1, 30, 500).astype(float)
    first = Leg(Adjacency(np.arange(rows + 1), np.zeros(rows, np.int32)))
    last = Leg(Adjacency(np.array([0, 500], np.int32), np.arange(500, dtype=np.int32), mass))
    out, facts = (
        ScoreRows.allocate(np.arange(rows, dtype=np.int32), rows * 500),
        packed_facts(np.ones(500), degrees),
    )
    thinned_step(
        (first,),
        last,
        Frontier.allocate(500),
        facts,
        2_000.0,
        1,
        draws.random(rows),
        np.zeros(2),
        out,
    )
    _, _, kept, carried = out.trimmed()
    assert degrees[kept].sum() / rows == pytest.approx(2_000, rel=0.1)
    assert (np.bincount(kept, carried) / rows)[mass > 0.5] == pytest.approx(
        mass[mass > 0.5], rel=0.15
    )
