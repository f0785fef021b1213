"""Blocks as rows, in any order, and their large columns as addresses on one machine."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyspark import SparkFiles

import lp_spark as lp
from lp_spark.engine.budget import Budget
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport import joins
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.encoding import Encoder, decode
from lp_spark.engine.transport.router import Router
from lp_spark.engine.transport.tiling import Tiling
from lp_spark.synthetic import friendships
from tests.local_router import receives

COLUMNS = {
    "large": np.arange(500_000),
    "flags": np.array([True, False, True]),
    "none": np.empty(0),
    "ids": pa.array(["a", "", "é"], pa.large_string()),
}


def as_rows(store=None):
    rows = pa.Table.from_batches(
        Encoder(0, 1_024, store)([Block("one", COLUMNS), Block("two", COLUMNS, 3)])
    )
    return rows.append_column("task", pa.array(np.zeros(len(rows), np.int32)))


def assert_whole(rows):
    (received,) = decode(rows.to_batches(500))
    assert [(block.kind, block.shard) for block in received] == [("one", -1), ("two", 3)]
    for block in received:
        assert all(np.array_equal(block[name], column) for name, column in COLUMNS.items())
    return received


def test_rows_may_arrive_in_any_order():
    rows = as_rows()
    assert_whole(rows.take(np.random.default_rng(0).permutation(len(rows))))


def test_a_missing_row_is_an_error():
    with pytest.raises(RuntimeError, match="only a part"):
        decode(as_rows().slice(1).to_batches())


def test_a_stored_column_travels_as_an_address_and_stays_private(tmp_path):
    rows = as_rows(tmp_path)
    assert rows.nbytes < 5_000
    assert_whole(rows)("one")[0]["large"][:] = 0
    assert_whole(rows)
    assert all(file.stat().st_mode & 0o077 == 0 for file in tmp_path.iterdir())


def test_without_its_folder_a_column_travels_itself(tmp_path):
    assert as_rows(tmp_path / "removed").nbytes > 8_000_000


def test_each_task_gets_its_blocks_and_placed_ones_stay(spark, monkeypatch):
    monkeypatch.setattr("lp_spark.engine.transport.router.is_one_machine", lambda _: False)
    router = Router(spark, Storage(), Budget.of("1g"), 2)
    blocks = [
        Block("b", {"n": np.array([shard, low])}, shard, range(low, low + 4))
        for shard in range(-1, 5)
        for low in (0, 3, 9)
    ]

    def seen(received):
        return [to_driver(seen=(received.task, sorted(block["n"].tolist() for block in received)))]

    sent = router.read("test", [(spark.range(0, 1, 1, 1), lambda _: blocks)])
    tiling, resting = Tiling(5, 2, 3, range(2, 11)), Tiling(5, 5)
    assert router.run("test", seen, tiling, [sent]).values("seen") == [
        [task, sorted(each["n"].tolist() for each in blocks if receives(tiling, task, each))]
        for task in range(6)
    ]
    placed = router.place("test", sent, resting)
    joined = joins.beside(placed.rows, resting.addressed(router.selected(sent, resting)), 5)
    assert len(joined.collect()) == 2 * placed.rows.count()
    plan = joined._jdf.queryExecution().executedPlan().toString().partition("== Initial Plan ==")[0]
    assert "Exchange" not in plan.partition("FullOuter")[2].partition("InMemoryTableScan")[0]
    router.storage.close()


@pytest.mark.parametrize(("shards", "measure"), [(1, "jaccard"), (2, "jaccard"), (2, "pruned")])
def test_a_result_outlives_its_graph_and_the_files_do_not(spark, shards, measure):
    def files():
        return set(Path(SparkFiles.getRootDirectory()).parents[1].glob(".lp-spark*/store-*/*"))

    before = files()
    with lp.Graph.from_edges(friendships(spark, 40_000), shards=shards) as graph:
        best = lp.top_n(graph, measure, n=20)
        rows = best.collect()
        assert files() > before
    assert best.select("*").collect() == rows
    assert files() <= before
