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
from lp_spark.evaluation.routes import protocol_bytes
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.measures.parser import as_measure

_LINKS, _ALIGNED_LINKS, _SOURCES = 5_000_000, 500_000, 100
_MEASURES = (
    *("adamic_adar", "meta_path('link/link/link')", "rwr", "katz", "low_rank", "spectral"),
    *("tri_factorization(rounds=3)", "commute_time", "unseen_bigrams", "pruned", "supervised"),
)

Opening = Callable[..., lp.Graph]
Call = Callable[[lp.Graph, Path], object]


def run(bench: Bench) -> None:
    network = Network(bench, _LINKS)
    opened, sources = partial(lp.Graph.from_edges, network.path), network.sources(_SOURCES)
    for measure in _MEASURES:
        _measure(bench, measure, opened, as_measure(measure), partial(_rank, measure, sources))
    _measure(bench, "evaluate", opened, lp.AdamicAdar(), _evaluate, protocol_bytes)
    left = Network(bench, _ALIGNED_LINKS)
    both = partial(lp.two_networks, left.path, *left.partial_copy())
    _measure(bench, "align", both, Aligner(), _align)


def _measure(
    bench: Bench,
    row: str,
    opened: Opening,
    measure: lp.Measure,
    call: Call,
    beside: Callable[[GraphStatistics], float] = lambda _: 0,
) -> None:
    if bench.wants(row) and bench.spark:
        with opened() as graph:
            size = whole_bytes(graph.engine, [measure]) + beside(graph.engine.statistics)
        used = footprint.of(partial(_on_graph, opened, spell_size(size), call))
        bench.report(row, {"Asks for (MB)": size / 1e6, "Largest worker (MB)": used.worker / 1e6})


def _on_graph(opened: Opening, task_memory: str, call: Call, output: Path) -> None:
    with opened(task_memory=task_memory) as graph:
        call(graph, output)


def _rank(measure: str, sources: Path, graph: lp.Graph, output: Path) -> None:
    lp.top_k(graph, measure, sources=sources).write.parquet(str(output))


def _evaluate(graph: lp.Graph, output: Path) -> None:
    lp.evaluate(graph, ["adamic_adar"]).save(str(output))


def _align(graph: lp.Graph, output: Path) -> None:
    lp.align(graph).write.parquet(str(output))
