"""Shard by shard, exact measures give the very bits that they give on the whole graph."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded.components import components
from lp_spark.engine.sharded.hubs import describe_hubs
from lp_spark.engine.sharded.measures import can_run
from lp_spark.measures.parser import as_measure
from tests.engine import networks
from tests.engine.networks import CRAMPED, NODES, engines, ids, ranked_sharded, ranked_whole
from tests.views import engine_of

CASES = [
    ("plain", "adamic_adar"),
    ("plain", "jaccard"),
    ("plain", "preferential_attachment"),
    ("plain", "shortest_path"),
    ("text", "resource_allocation"),
    ("text", "random"),
    ("directed", "adamic_adar"),
    ("directed", "common_neighbors(direction='path')"),
    ("directed", "jaccard(direction='in')"),
    ("directed", "popular"),
    ("directed", "shortest_path"),
    ("two types", "adamic_adar"),
    ("two types", "jaccard"),
    ("two types", "shortest_path"),
    ("two types", "rp3"),
    ("two types", "item_knn(neighbors=4, weighted=true)"),
    ("directed", "item_knn(neighbors=3)"),
    ("text", "rp3(beta=1)"),
    ("typed", "meta_path('link/link/link', normalize='walk')"),
    ("typed", "meta_path('wrote/at/^at/^wrote', normalize='pathsim')"),
    ("typed", "meta_path('wrote/at/^at/^wrote', normalize='idf')"),
    ("typed", "meta_path('link')"),
]
every_case = pytest.mark.parametrize(("kind", "spelt"), CASES)
every_layout = pytest.mark.parametrize(
    ("shards", "budget"), [(5, None), (2, CRAMPED)], ids=["ample", "cramped"]
)


def side_tables(kind):
    draws = np.random.default_rng(0)
    src, dst = draws.integers(0, NODES + 4, (2, 300))
    return {
        "sources": pa.table({"id": ids(kind, [*range(0, NODES + 4, 2), 0])}),
        "targets": pa.table({"id": ids(kind, draws.integers(0, NODES + 4, 70))}),
        "exclude": pa.table({"src": ids(kind, src), "dst": ids(kind, dst)}),
    }


@every_case
@every_layout
def test_top_k(kind, spelt, shards, budget):
    (one, several), measure = engines(kind, shards, budget), as_measure(spelt)
    expected = ranked_whole(one, measure, Ranking(4))
    assert ranked_sharded(several, measure, Ranking(4)) == expected
    assert expected or spelt == "meta_path('link')"


@every_case
@pytest.mark.parametrize("within", [None, "city"])
def test_side_tables_reasons_and_filling(kind, spelt, within):
    one, several = engines(kind, 3, tables=side_tables(kind), max_degree=12)
    ranking = Ranking(3, fill=True, within=within, explain=True)
    expected = ranked_whole(one, as_measure(spelt), ranking)
    assert ranked_sharded(several, as_measure(spelt), ranking) == expected != []


@every_case
def test_top_n(kind, spelt):
    (one, several), measure = engines(kind, 4), as_measure(spelt)
    ranking = Ranking(overall=25, explain=True)
    assert ranked_sharded(several, measure, ranking) == ranked_whole(one, measure, ranking)


@every_case
@every_layout
def test_given_pairs(kind, spelt, shards, budget):
    (one, several), measure = engines(kind, shards, budget), as_measure(spelt)
    src, dst = np.random.default_rng(1).integers(0, NODES + 2, (2, 40 if budget else 400))
    pairs = pa.table({"src": ids(kind, src), "dst": ids(kind, dst)}).filter(src != dst)
    (found,) = networks.scored_sharded(several, [measure], pairs)
    np.testing.assert_array_equal(found, networks.scored_whole(one, measure, pairs))


@pytest.mark.parametrize("spelt", ["item_knn", "rp3", "jaccard"])
@pytest.mark.parametrize(
    ("kind", "of"), [("two types", "item"), ("two types", "user"), ("plain", "node")]
)
def test_similar_nodes(kind, of, spelt):
    one, several = (each.comparing(of) for each in engines(kind, 3, tables=side_tables(kind)))
    expected = ranked_whole(one, as_measure(spelt), Ranking(4))
    assert ranked_sharded(several, as_measure(spelt), Ranking(4)) == expected != []


def test_tasks_that_read_several_shards_in_turn(monkeypatch):
    monkeypatch.setattr("lp_spark.engine.planner.tiling_for", lambda *_: (2, 3))
    for kind, spelt in (
        ("plain", "common_neighbors"),
        ("two types", "jaccard"),
        ("text", "random"),
    ):
        for ranking in (Ranking(3), Ranking(50), Ranking(overall=9)):
            (one, several), measure = (
                engines(kind, 7, CRAMPED._replace(total=20_000)),
                as_measure(spelt),
            )
            assert ranked_sharded(several, measure, ranking) == ranked_whole(one, measure, ranking)


@pytest.mark.parametrize(
    "spelt", ["adamic_adar", "shortest_path", "meta_path('link/link', normalize='pathsim')"]
)
def test_waves(monkeypatch, spelt):
    monkeypatch.setattr("lp_spark.engine.planner.WAVE_BYTES_PER_CORE", 1_500)
    (one, several), measure = engines("plain", 3), as_measure(spelt)
    ranking, pairs = Ranking(3, explain=True), side_tables("plain")["exclude"]
    assert ranked_sharded(several, measure, ranking) == ranked_whole(one, measure, ranking)
    is_pair = np.asarray(pairs["src"]) != np.asarray(pairs["dst"])
    (found,) = networks.scored_sharded(several, [measure], pairs)
    np.testing.assert_array_equal(
        found[is_pair], networks.scored_whole(one, measure, pairs)[is_pair]
    )


@dataclass(frozen=True)
class Rooted(lp.SharedNeighbors):
    kind = "rooted_neighbors"

    def weight(self, degree):
        return degree**-0.5


def test_a_users_own_weight_runs_shard_by_shard():
    one, several = engines("plain", 4)
    assert can_run(Rooted(), None)
    assert ranked_sharded(several, Rooted(), Ranking(5)) == ranked_whole(one, Rooted(), Ranking(5))


def test_a_weight_that_looks_at_all_degrees_needs_the_whole_graph():
    class Relative(Rooted):
        def weight(self, degree):
            return degree.max() / degree

    assert not can_run(Relative(), None)


def test_too_much_work_is_refused_with_a_cap_that_fits():
    star = [(0, leaf) for leaf in range(1, 1_500)] + [(leaf, leaf + 1) for leaf in range(1, 1_499)]
    engine = engine_of({"link": {"edges": star}}, shards=3)
    with pytest.raises(lp.InputError, match=r"--max-degree 1000, rank"):
        ranked_sharded(engine, lp.Jaccard(), Ranking(), max_work=100_000)
    assert ranked_sharded(engine, lp.AdamicAdar(), Ranking(), max_work=500_000)


def test_sources_that_are_all_unknown_are_refused():
    _, several = engines("plain", 3, tables={"sources": pa.table({"id": [777]})})
    with pytest.raises(lp.InputError, match=r"None of the --sources .* such as 777"):
        ranked_sharded(several, lp.Jaccard(), Ranking())


@pytest.mark.parametrize(
    "network",
    [nx.gnm_random_graph(300, 170, seed=1), nx.path_graph(2_000), nx.grid_2d_graph(20, 30)],
    ids=["scattered", "path", "grid"],
)
def test_components(network):
    network = nx.convert_node_labels_to_integers(network)
    engine = engine_of({"link": {"edges": list(network.edges), "directed": True}}, shards=4)
    found = {}
    for row in components(engine, "").to_pylist():
        found.setdefault((row["component"], row["size"]), set()).add(int(row["id"]))
    expected = [each for each in nx.connected_components(network) if len(each) > 1]
    assert sorted(map(sorted, found.values())) == sorted(map(sorted, expected))
    assert sorted(found) == list(enumerate(sorted(map(len, expected), reverse=True), start=1))
    assert engine.router.supersteps < 45


def test_hubs():
    one, several = engines("typed", 4)
    assert describe_hubs(several) == describe_hubs(one)
    assert describe_hubs(
        engine_of({"link": {"edges": [(1, 2), (1, 3), (1, 4), (2, 3)]}}, shards=3)
    )[0].startswith("link per node: median 2, mean 2.0; most: 1 (3), ")
