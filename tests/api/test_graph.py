from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import reduce

import numpy as np
import pytest

import lp_spark as lp
from lp_spark.synthetic import friendships
from tests.oracles import matrix_of, random_relations
from tests.views import numbers, typed_view

POSTS = [
    ("ann", "Jazz, jazz and tea!", datetime(2024, 1, 1, 9, 5), 40.7000, -74.0),
    ("bob", "JAZZ", datetime(2024, 3, 2, 9, 55), 40.7001, -74.0),
    ("cyd", None, datetime(2024, 1, 1, 22), None, None),
    ("dee", "tea and jazz", None, 48.85, 2.35),
]


def scores(graph, path):
    rows = lp.top_k(graph, lp.MetaPath(path)).collect()
    return {row.src[0] + row.dst[0]: row.score for row in rows if row.src < row.dst}


@pytest.mark.parametrize("shards", [1, 3])
def test_path_counts_on_a_random_schema(spark, shards):
    given = random_relations(shards)
    relations = {}
    for name, each in given.items():
        rows = [
            (*edge, weight)
            for edge, weight in zip(each["edges"], each["weight"] or [1] * 16, strict=True)
        ]
        keywords = {key: each[key] for key in ("src_type", "dst_type", "directed")}
        edges = spark.createDataFrame(rows, "src long, dst long, w long")
        relations[name] = lp.Relation(edges, weight=each["weight"] and "w", **keywords)
    view = typed_view(given)
    write, contain = (
        matrix_of(view, given[name]["edges"], given[name]["weight"], True, types)
        for name, types in {"write": ("user", "post"), "contain": ("post", "word")}.items()
    )
    expected = reduce(np.matmul, [write, contain, contain.T, write.T])
    pairs = spark.createDataFrame(
        [(u, v) for u in range(8) for v in range(8) if u != v], "src long, dst long"
    )
    with lp.Graph(relations, "follow", shards=shards) as graph:
        rows = lp.score_pairs(graph, pairs, "meta_path('write/contain/^contain/^write')").collect()
    src, dst = (numbers(view, [row[end] for row in rows], "user") for end in (0, 1))
    assert [row.meta_path for row in rows] == expected[src, dst].tolist()
    assert expected.any()


def test_relations_derived_from_columns(spark):
    posts = spark.createDataFrame(
        POSTS, "user string, text string, at timestamp, lat double, lon double"
    )
    users = spark.createDataFrame(
        [("ann", "Oslo"), ("bob", None), ("cyd", "Oslo"), ("dee", None)], "id string, city string"
    )
    derived = {
        "say": "words(text)",
        "when": "hour(at)",
        "day": "day(at)",
        "near": "cell(lat, lon, km=5)",
    }
    relations = {name: lp.Relation(posts, "user", dst, "user") for name, dst in derived.items()}
    relations["friend"] = lp.Relation(spark.createDataFrame([("bob", "cyd")]), src_type="user")
    with lp.Graph(relations, "friend", nodes=users, attributes=["city"]) as graph:
        assert scores(graph, "say/^say") == {"ab": 1, "ad": 3, "bd": 1}
        assert scores(graph, "when/^when") == scores(graph, "near/^near") == {"ab": 1}
        assert scores(graph, "city/^city") == {"ac": 1}
        assert "say: user -> word" in lp.inspect(graph)


@pytest.mark.parametrize("shards", [1, 2])
def test_an_open_graph_is_as_it_was_built_and_a_closed_one_reads_again(spark, tmp_path, shards):
    folder = str(tmp_path / "links")
    spark.createDataFrame([(1, 2), (2, 3)], "src long, dst long").write.parquet(folder)
    with lp.Graph.from_edges(spark.read.parquet(folder), shards=shards) as graph:
        before = sorted(lp.top_k(graph).collect())
        spark.createDataFrame([(3, 4)], "src long, dst long").write.parquet(folder, "append")
        assert sorted(lp.top_k(graph).collect()) == before


def test_a_rewritten_file_is_read_whole(spark, tmp_path):
    def write_path(links):
        rows = "".join(f"{node},{node + 1}\n" for node in range(links))
        (tmp_path / "links.csv").write_text(f"src,dst\n{rows}")

    write_path(2)
    graph = lp.Graph.from_edges(tmp_path / "links.csv")
    write_path(3)
    with graph:
        earlier = lp.top_k(graph)
        assert earlier.count() == 4
    write_path(100)
    with graph:
        assert lp.top_k(graph).count() == 198
    with pytest.raises(Exception, match="has changed since it was opened"):
        earlier.select("*").collect()


def test_scratch_files_may_be_read_in_pieces(spark, tmp_path):
    links = friendships(spark, 60_000).select("src", "dst")
    with lp.Graph.from_edges(links) as graph:
        expected = lp.top_n(graph, n=50).collect()
    small = {"parquet.block.size": "50000", "spark.sql.files.maxPartitionBytes": "50000"}
    small |= {f"parquet.page.size.row.check.{end}": "2" for end in ("min", "max")}
    try:
        for name, value in small.items():
            spark.conf.set(name, value)
        with lp.Graph.from_edges(links, shards=3, scratch=tmp_path) as graph:
            assert lp.top_n(graph, n=50).collect() == expected
            (folder,) = tmp_path.iterdir()
            assert folder.stat().st_mode & 0o077 == 0
    finally:
        for name in small:
            spark.conf.unset(name)


def test_a_call_from_another_thread_leaves_the_session_as_it_is(spark):
    zone = "spark.sql.session.timeZone"
    spark.conf.set(zone, "Asia/Tokyo")
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(lp.spark_session).result() is spark
        assert spark.conf.get(zone) == "Asia/Tokyo"
    finally:
        spark.conf.set(zone, "UTC")


def test_a_filled_source_may_outgrow_the_type_of_the_ids(spark):
    edges = spark.createDataFrame([(1, 2), (2, 3)], "src int, dst int")
    with lp.Graph.from_edges(edges) as graph:
        rows = lp.top_k(graph, k=1, sources=[1, 2**40], fill="popular").collect()
        assert sorted(row[:2] for row in rows) == [(1, 3), (2**40, 2)]
        assert lp.top_k(graph, sources=[1, 9], fill="popular").dtypes[0] == ("src", "int")


def test_mistakes_are_refused_before_any_job(spark):
    edges = spark.range(1).selectExpr("id as src", "raise_error('a job ran') + id as dst")
    relations = {
        "follow": lp.Relation(edges, src_type="user"),
        "write": lp.Relation(edges, src_type="user", dst_type="post"),
    }
    graph = lp.Graph(relations, "follow")
    with pytest.raises(lp.InputError, match="starts at user, but 'write' ends at post"):
        lp.top_k(graph, "meta_path('write/follow')")
    with pytest.raises(lp.InputError, match="from 1 to 100,000"):
        lp.top_k(graph, k=0)
    with pytest.raises(lp.InputError, match="Add --directed"):
        lp.top_k(graph, "jaccard(direction=out)")
    with pytest.raises(lp.InputError, match="Did you mean 'follow'"):
        lp.Graph(relations, "follows")
    with pytest.raises(lp.InputError, match="node type 'users'"):
        lp.Graph(relations, "follow", nodes={"users": edges})
