from collections import Counter
from datetime import datetime

import networkx as nx
import pytest

import lp_spark as lp

NETWORK = nx.powerlaw_cluster_graph(60, 3, 0.5, seed=1)
EDGES = list(NETWORK.edges)


@pytest.fixture(scope="module")
def graph(spark):
    with lp.Graph.from_edges(spark.createDataFrame(EDGES, "a int, b int")) as built:
        yield built


def frame(spark, rows, schema="src string, dst string"):
    return spark.createDataFrame([tuple(row) for row in rows], schema)


def pairs(result):
    return {(row.src, row.dst) for row in result.collect()}


def test_top_k_equals_networkx(graph):
    result = lp.top_k(graph, k=3)
    assert result.dtypes == [("src", "int"), ("dst", "int"), ("score", "double"), ("rank", "int")]
    rows = result.collect()
    for node in NETWORK:
        others = [(node, other) for other in nx.non_neighbors(NETWORK, node)]
        scores = {other: value for _, other, value in nx.adamic_adar_index(NETWORK, others)}
        own = sorted((row for row in rows if row.src == node), key=lambda row: row.rank)
        assert [row.score for row in own] == pytest.approx(sorted(scores.values())[:-4:-1])
        assert [row.score for row in own] == pytest.approx([scores[row.dst] for row in own])


def test_order_partitions_and_shards_change_nothing(spark, graph):
    shuffled = spark.createDataFrame([(b, a) for a, b in reversed(EDGES)], "a int, b int")
    with lp.Graph.from_edges(shuffled.repartition(7), shards=5) as other:
        for measure in ("common_neighbors", "random"):
            assert sorted(lp.top_k(other, measure).collect()) == sorted(
                lp.top_k(graph, measure).collect()
            )
        assert lp.top_n(other, "jaccard", 20).collect() == lp.top_n(graph, "jaccard", 20).collect()


def test_a_square_has_two_new_pairs(spark):
    with lp.Graph.from_edges(frame(spark, ["ab", "bc", "cd", "da"])) as square:
        rows = lp.top_n(square, n=10).collect()
    assert sorted("".join(sorted(row[:2])) for row in rows) == ["ac", "bd"]
    assert [row.rank for row in rows] == [1, 2]


def test_two_types_have_separate_ids(spark):
    edges = frame(spark, [(1, 1), (2, 1), (2, 2)], "user long, item long")
    with lp.Graph.from_edges(edges, src_type="user", dst_type="item", shards=2) as shop:
        assert [row[:3] for row in lp.top_k(shop, "common_neighbors").collect()] == [(1, 2, 1.0)]


def test_an_exclusion_holds_both_ways_and_for_because(spark):
    with lp.Graph.from_edges(
        frame(spark, ["ab", "cb", "xb", "ad", "xd"]), directed=True
    ) as follows:
        rows = lp.top_k(follows, exclude=frame(spark, ["ac", "da"]), explain=True).collect()
    because = {row.src + row.dst: row.because.removeprefix("1 mutual link: ") for row in rows}
    assert because == {"ax": "b", "xa": "b", "cx": "b", "xc": "b", "bd": "x", "db": "x"}


def test_sources_targets_and_fill(spark, graph):
    def ids(*values):
        return spark.createDataFrame([(str(value),) for value in values], "id string")

    options = {"targets": ids(*range(20)), "exclude": frame(spark, [(999, 0)], "a int, b int")}
    rows = lp.top_k(graph, k=12, sources=ids(59, 999), fill="popular", **options).collect()
    assert Counter(row.src for row in rows) == {59: 12, 999: 12}
    assert len({row[:2] for row in rows}) == 24
    assert all(row.dst < 20 and not NETWORK.has_edge(row.src, row.dst) for row in rows)
    stranger = sorted((row for row in rows if row.src == 999), key=lambda row: row.rank)
    popular = sorted((NETWORK.degree[node] for node in range(1, 20)), reverse=True)
    assert [NETWORK.degree[row.dst] for row in stranger] == popular[:12]
    assert all(row.filled for row in stranger)
    with pytest.raises(lp.InputError, match="None of the --sources"):
        lp.top_k(graph, sources=[999])
    with pytest.raises(lp.InputError, match=r"'ann' .* ids are integers"):
        lp.top_k(graph, sources=ids(1, "ann"))


@pytest.mark.parametrize("shards", [1, 3])
def test_a_node_table_limits_and_groups(spark, shards):
    nodes = frame(spark, ["a1", "b2", "c1", "d2", "z1"], "id string, country string")
    edges = frame(spark, ["ab", "bc", "bd", "bq", "ad"])
    with lp.Graph.from_edges(edges, nodes=nodes, shards=shards) as listed:
        assert pairs(lp.top_k(listed, within="Country")) == {("a", "c"), ("c", "a")}
        assert ("z", "a") in pairs(lp.top_k(listed, within="country", fill="popular"))
        assert listed.engine.statistics.relations["link"].unlisted == 1


def test_scored_pairs_keep_every_row_and_column(spark, graph):
    when = datetime(2024, 5, 1, 12)
    given = frame(
        spark,
        [(when, 5, 9, [1]), (None, 5, 999, []), (when, 5, 9, None)],
        "`at.x` timestamp, a int, b int, tags array<int>",
    )
    result = lp.score_pairs(graph, given, ["jaccard", lp.ShortestPath(name="hops")])
    assert result.dtypes == [*given.dtypes, ("jaccard", "double"), ("hops", "double")]
    ((*_, jaccard),) = nx.jaccard_coefficient(NETWORK, [(5, 9)])
    known = pytest.approx(jaccard), -nx.shortest_path_length(NETWORK, 5, 9)
    assert sorted(map(tuple, result.collect()), key=lambda row: (row[2], row[3] is None)) == [
        (when, 5, 9, [1], *known),
        (when, 5, 9, None, *known),
        (None, 5, 999, [], 0, None),
    ]


def test_a_job_that_would_never_end_names_a_max_degree(graph):
    with pytest.raises(lp.InputError, match="--max-degree 10,"):
        lp.top_k(graph, max_work=1500)
    rows = lp.top_k(graph, max_work=1500, max_degree=10, explain=True).collect()
    assert max(NETWORK.degree[int(node)] for row in rows for node in row.reasons[0].ids) <= 10


def test_closing_frees_the_cache_and_results_stay_right(spark):
    def cached():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    before = cached()
    with lp.Graph.from_edges(frame(spark, ["ab", "bc"])) as path:
        result = lp.top_k(path, "rwr")
        assert cached() - before
    assert cached() <= before
    assert pairs(result) == {("a", "c"), ("c", "a")}


def test_a_changed_file_is_read_again(spark, tmp_path):
    file = tmp_path / "links.csv"
    file.write_text("src,dst\n1,2\n2,3\n")
    with lp.Graph.from_edges(file) as yesterday:
        assert pairs(lp.top_k(yesterday)) == {(1, 3), (3, 1)}
        file.write_text("src,dst\n1,2\n2,4\n")
        with lp.Graph.from_edges(file) as today:
            assert pairs(lp.top_k(today)) == {(1, 4), (4, 1)}
