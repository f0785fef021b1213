"""Scale: the Adamic-Adar top 10 of every node, each row in a fresh process and a cold session."""

import duckdb

from benchmarks import footprint
from benchmarks.answers import same_ranked_scores
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.peers import sql
from lp_spark.synthetic.links import LINKS_PER_USER, meetings
from lp_spark.synthetic.population import Population

_CHECKED_SOURCES = 200


def run(bench: Bench) -> None:
    for links in (1_000_000, 10_000_000, 100_000_000):
        network = Network(bench, links, text_ids=True)
        if bench.wants(row := f"footprint, {network}"):
            bench.report(row, _measure(network))
    if bench.wants(row := "a million sources, 1,000 M links"):
        bench.report(row, _billion(Network(bench, 1_000_000_000)))


def _measure(network: Network) -> dict[str, object]:
    used = footprint.of_top_10(network.path, "adamic_adar")
    with duckdb.connect() as database:
        links = database.read_parquet(str(network.path / "*.parquet"))
        degrees = links.select("unnest([src, dst]) AS node").aggregate("count(*) AS degree", "node")
        [(paths, hub)] = degrees.aggregate("sum(degree * degree), max(degree)").fetchall()
    return {
        "Largest degree": hub,
        "Two-step paths (M)": paths / 1e6,
        "Seconds": used.seconds,
        "ns per path": 1e9 * used.seconds / paths,
        "Peak memory (GB)": used.memory / 1e9,
        "Largest worker (GB)": used.worker / 1e9,
    }


def _billion(network: Network) -> dict[str, object]:
    """A fifth of the rows repeat a link. Removing those first would take longer than the job."""
    spark, count = network.bench.spark, network.bench.scaled(network.links)
    people = Population(count // LINKS_PER_USER, seed=0)
    rows = network.stored("rows", lambda: meetings(spark, people, count, "friend").drop("time"))
    sources = network.stored(
        "sources", lambda: spark.range(people.size).where("pmod(xxhash64(id), 100) = 0")
    )
    ours, theirs = network.bench.answer_of("a billion"), network.bench.work / "a-billion.parquet"
    used = footprint.of_top_10(rows, "adamic_adar", sources, "2g", heap="3g", answer=ours)
    checked = [row.id for row in spark.read.parquet(str(sources)).head(_CHECKED_SOURCES)]
    sql.duckdb_adamic_adar_of(checked, rows, theirs)
    return {
        "Rows": spark.read.parquet(str(ours)).count(),
        "Agreement": same_ranked_scores(ours, theirs),
        "Seconds": used.seconds,
        "Peak memory (GB)": used.memory / 1e9,
        "Largest worker (GB)": used.worker / 1e9,
    }
