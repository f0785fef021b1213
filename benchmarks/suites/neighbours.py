"""Neighbour measures, from Parquet to Parquet in a warm session, cleaning included."""

from pathlib import Path

from benchmarks import jobs
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.peers import sql
from benchmarks.rivals import race_pairs, race_top_10


def run(bench: Bench) -> None:
    small, large = Network(bench, 1_000_000), Network(bench, 10_000_000)
    race_top_10(
        small,
        "adamic_adar",
        more_peers={
            "DuckDB": lambda out: sql.duckdb_top_10({"links": small.path}, sql.ADAMIC_ADAR, out),
            "Spark SQL": lambda out: sql.spark_top_10(
                bench.spark, {"links": small.path}, sql.ADAMIC_ADAR, out
            ),
        },
    )
    race_top_10(large, "adamic_adar")
    bench.race(
        f"adamic_adar top 10, {large}, 4 shards",
        jobs.top_10(large, "adamic_adar", shards=4),
        {"one shard": jobs.top_10(large, "adamic_adar", shards=1)},
    )
    race_pairs(large, 1_000_000)

    tiny = Network(bench, 1_000, format="csv")

    def command(output: Path) -> None:
        jobs.python("-m", "lp_spark", "predict", "--edges", tiny.path, "--output", output)

    def bare(output: Path) -> None:
        jobs.python("-m", "benchmarks.peers.bare_pyspark", tiny.path, output)

    bench.race(f"whole command, {tiny}", command, {"bare PySpark": bare}, agree=None)
