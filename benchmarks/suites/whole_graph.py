"""The whole graph in a task: each job's peak, in the least --task-memory that admits it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import lp_spark as lp
from benchmarks import footprint
from benchmarks.harness import Bench
from benchmarks.inputs import Network
from lp_spark.alignment.aligner import Aligner
from lp_spark.engine.budget import spell_size
from lp_spark.engine.jobs.routes import whole_bytes
from lp_spark.measures.parser import as_measure

_LINKS, _ALIGNED_LINKS, _SOURCES = 5_000_000, 1_000_000, 100
_MEASURES = (
    *("adamic_adar", "meta_path('link/link/link')", "rwr", "katz", "low_rank", "spectral"),
    *("tri_factorization(rounds=3)", "commute_time", "unseen_bigrams", "pruned", "supervised"),
)

Opening = Callable[..., lp.Graph]


def run(bench: Bench) -> None:
    network = Network(bench, _LINKS)
    opened = partial(lp.Graph.from_edges, network.path)

    def rank(measure: str, graph: lp.Graph, output: Path) -> None:
        lp.top_k(graph, measure, sources=network.sources(_SOURCES)).write.parquet(str(output))

    def evaluate(graph: lp.Graph, output: Path) -> None:
        lp.evaluate(graph, ["adamic_adar"]).save(str(output))

    for measure in _MEASURES:
        _measure(bench, measure, opened, as_measure(measure), partial(rank, measure))
    _measure(bench, "evaluate", opened, lp.AdamicAdar(), evaluate)
    left = Network(bench, _ALIGNED_LINKS)
    _measure(
        bench,
        "align",
        partial(lp.two_networks, left.path, *left.partial_copy()),
        Aligner(),
        lambda graph, output: lp.align(graph).write.parquet(str(output)),
    )


def _measure(
    bench: Bench,
    row: str,
    opened: Opening,
    measure: lp.Measure,
    job: Callable[[lp.Graph, Path], object],
) -> None:
    if not bench.wants(row):
        return
    spark, used = bench.spark, []
    with opened() as graph:
        size = whole_bytes(graph.engine, [measure])

    def watched(output: Path) -> None:
        with opened(task_memory=spell_size(size)) as graph:
            used.append(footprint.in_session(spark, lambda: job(graph, output)))

    bench.time(watched)
    # The last run compiles no kernel.
    bench.report(row, {"Asks for (MB)": size / 1e6, "Largest worker (MB)": used[-1].worker / 1e6})
