"""Which measure to use: each one's factor over random guessing, on the real networks."""

from collections.abc import Mapping, Sequence

import lp_spark as lp
from benchmarks.harness import Bench

# Each network's file, its time column, and a half-life of about a twentieth of its span.
_NETWORKS = {
    "CollegeMsg": ("temporal/CollegeMsg.txt.gz", 3, "10d"),
    "email-Eu-core": ("temporal/email-Eu-core-temporal.txt.gz", 3, "40d"),
    "Bitcoin OTC": ("temporal/soc-sign-bitcoinotc.csv.gz", 4, "95d"),
    "ca-GrQc": ("static/ca-GrQc.txt", None, None),
}
_FAR_REACHING = [
    "preferential_attachment",
    "katz",
    "rwr",
    "shortest_path",
    "commute_time",
    "laplacian_cosine",
    "low_rank",
    "spectral",
    "tri_factorization",
    "unseen_bigrams",
]
_RANKS = [f"{kind}(rank={rank})" for kind in ("low_rank", "spectral") for rank in (4, 16, 64, 256)]
_WEIGHTED = ["adamic_adar", "preferential_attachment", "katz", "rwr", "low_rank"]


def run(bench: Bench) -> None:
    _compare(bench, "all", ["all"])
    _compare(bench, "three hops", _FAR_REACHING, min_hops=3)
    _compare(bench, "rank", _RANKS)
    _compare(bench, "recent", _WEIGHTED, recent=True)


def _compare(
    bench: Bench, table: str, measures: Sequence[str], min_hops: int = 1, recent: bool = False
) -> None:
    """One table, with a row for each measure and a column for each network."""
    columns: dict[str, Mapping[str, Mapping[str, float]]] = {}
    for name, (file, time, half_life) in _NETWORKS.items():
        if bench.wants(f"{table}, {name}") and (half_life or not recent):
            assert bench.spark  # a path is read in the active session
            weights = {"half_life": half_life} if recent else {}
            with lp.Graph.from_edges(str(bench.data / file), time=time, **weights) as graph:
                columns[name] = lp.evaluate(graph, measures, min_hops=min_hops).results
    for measure in dict.fromkeys(each for results in columns.values() for each in results):
        cells = {name: _cell(results.get(measure)) for name, results in columns.items()}
        bench.report(f"{table}: {measure}", cells)
    bench.end_table()


def _cell(figures: Mapping[str, float] | None) -> str | None:
    """The factor over random, and recall@10 in brackets."""
    return figures and f"{figures['factor_over_random']:,.1f} ({figures['recall@10']:.3f})"
