from datetime import datetime
from functools import reduce

import numpy as np
import pytest

import lp_spark as lp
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
        [(u, v) for u in range(8) for v in range(8)], "src long, dst long"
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


def test_hiding_a_link_hides_the_rest_of_its_row(spark):
    checkins = spark.createDataFrame(
        [(1, 7, "bar"), (1, 8, "gym"), (2, 7, "bar")], "user long, venue long, kind string"
    )
    relations = {
        each: lp.Relation(checkins, "user", each, "user", each) for each in ("venue", "kind")
    }

    def kinds_left(task):
        view = task.view
        hidden = view.without(numbers(view, [1], "user"), numbers(view, [7], "venue")).links("kind")
        return sorted(zip(*(view.nodes.names(end).to_pylist() for end in hidden[:2]), strict=True))

    with lp.Graph(relations, "venue") as graph:
        assert graph.engine.collect("test", kinds_left) == [[("1", "gym"), ("2", "bar")]]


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
