"""Personalised PageRank in GraphFrames, and distances in NetworKit and igraph."""

from collections.abc import Callable
from pathlib import Path

import igraph
import networkit
import numpy as np
import scipy.sparse as sp
from graphframes import GraphFrame
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

from benchmarks.peers.matrices import Adjacency, read_table
from lp_spark.engine.transport.supersteps import load_graphframes


def graphframes_rwr_top_10(spark: SparkSession, links: Path, sources: Path, output: Path) -> None:
    if not load_graphframes(spark):
        raise RuntimeError("The GraphFrames jar could not be fetched. Use --without GraphFrames.")
    one_way = spark.read.parquet(str(links))
    arcs = one_way.union(one_way.select("dst", "src")).distinct().cache()
    ids = read_table(sources)["id"].to_pylist()
    graph = GraphFrame(arcs.select(F.col("src").alias("id")).distinct(), arcs)
    ranks = graph.parallelPersonalizedPageRank(resetProbability=0.15, sourceIds=ids, maxIter=20)
    place = F.row_number().over(Window.partitionBy("src").orderBy(F.desc("score")))
    (
        ranks.vertices.select("id", F.posexplode(vector_to_array("pageranks")))
        .select(
            F.array(*map(F.lit, ids))[F.col("pos")].cast("long").alias("src"),
            F.col("id").alias("dst"),
            F.col("col").alias("score"),
        )
        .where("src != dst")
        .join(arcs, ["src", "dst"], how="anti")
        .withColumn("rank", place)
        .where("rank <= 10")
        .write.parquet(str(output))
    )
    for frame in (arcs, ranks.vertices, ranks.edges):
        frame.unpersist()


def networkit_distances(links: Path, pairs: Path, output: Path) -> None:
    """A search from both ends, new for each pair: a reused one takes memory without bound."""
    graph = Adjacency.read(links)
    src, dst = graph.pairs(pairs)
    network = networkit.Graph(len(graph.ids))
    network.addEdges(tuple(ends.astype(np.uint64) for ends in sp.triu(graph.matrix).nonzero()))
    search, ends = networkit.distance.BidirectionalBFS, zip(src.tolist(), dst.tolist(), strict=True)
    hops = np.array([search(network, *pair, False).run().getDistance() for pair in ends])
    _write_distances(graph, src, dst, hops, output)


def igraph_search(graph: Adjacency) -> Callable[[Path, Path], None]:
    """A function that writes the distances of a table's pairs."""
    network = igraph.Graph(len(graph.ids), np.column_stack(sp.triu(graph.matrix).nonzero()))

    def search(pairs: Path, output: Path) -> None:
        src, dst = graph.pairs(pairs)
        ends = zip(src.tolist(), dst.tolist(), strict=True)
        hops = np.array([network.distances(*pair)[0][0] for pair in ends], float)
        _write_distances(graph, src, dst, hops, output)

    return search


def _write_distances(
    graph: Adjacency, src: np.ndarray, dst: np.ndarray, hops: np.ndarray, output: Path
) -> None:
    graph.write(output, src, dst, shortest_path=np.ma.masked_less(-hops, -len(graph.ids)))
