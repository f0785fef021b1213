"""Large parcels travel as addresses on one machine, and no file outlives its graph."""

from pathlib import Path

import numpy as np
from pyspark import SparkFiles

import lp_spark as lp
from lp_spark.engine import parcels
from lp_spark.engine.shelf import Shelf
from lp_spark.synthetic import friendships


def sent(value):
    batches = list(parcels.pack("part", value))
    return sum(batch.nbytes for batch in batches), parcels.receive(batches)["part"][0]


def test_a_shelved_value_arrives_whole_and_private(tmp_path):
    value = {"odd": np.arange(3, dtype=np.int8), "none": np.empty(0), "large": np.arange(500_000)}
    address = Shelf(tmp_path).put(value)
    size, arrived = sent(address)
    assert size < 2_000
    assert all(np.array_equal(arrived[name], value[name]) for name in value)
    arrived["large"][:] = 0
    assert np.array_equal(sent(address)[1]["large"], value["large"])


def test_without_its_folder_a_value_travels_itself(tmp_path):
    size, arrived = sent(Shelf(tmp_path / "removed").put(np.arange(500_000)))
    assert size > arrived.nbytes
    assert arrived[-1] == 499_999


def test_a_result_outlives_its_graph_and_the_files_do_not(spark):
    def files():
        return set(Path(SparkFiles.getRootDirectory()).parents[1].glob(".lp-spark*/shelf-*/*"))

    before = files()
    for shards in (1, 2):
        with lp.Graph.from_edges(friendships(spark, 400_000), shards=shards) as graph:
            best = lp.top_n(graph, n=20)
            rows = best.collect()
            assert files() > before
        assert best.collect() == best.select("*").collect() == rows
        assert files() <= before
