"""The model within --task-memory: each job's peak, time and recall, beside ample memory's."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lp_spark as lp
from benchmarks import footprint
from benchmarks.answers import close_ranked_scores
from benchmarks.harness import Bench
from benchmarks.inputs import Network

SMALL, AMPLE = "200m", "32g"
_SOURCES = 10_000

Call = Callable[[lp.Graph, Path], None]


def run(bench: Bench) -> None:
    for links in (20_000_000, 100_000_000):
        network = Network(bench, links)
        if bench.wants(row := f"train, {network}"):
            _compare(network, row, _train, lambda small, ample: "")
        if bench.wants(row := f"predict, {network}"):  # with the model of the row before
            model = _output(bench, f"train, {network}", SMALL)
            _compare(network, row, partial(_predict, model, network.sources(_SOURCES)), _agreement)
        if bench.wants(row := f"evaluate, {network}"):
            _compare(network, row, _evaluate, _recalls)


def _compare(network: Network, row: str, call: Call, judge: Callable[[Path, Path], str]) -> None:
    """Each run has a fresh process, and builds the graph."""
    outputs = {memory: _output(network.bench, row, memory) for memory in (SMALL, AMPLE)}
    small, ample = (
        footprint.of(partial(_on_graph, network.path, memory, call), "3g", output)
        for memory, output in outputs.items()
    )
    figures = {
        f"In {SMALL} (s)": small.seconds,
        "Ample (s)": ample.seconds,
        "Ratio": small.seconds / ample.seconds,
        "Largest worker (MB)": small.worker / 1e6,
        "With ample memory": ample.worker / 1e6,
        "Answers": judge(*outputs.values()),
    }
    network.bench.report(row, figures)


def _on_graph(links: Path, memory: str, call: Call, output: Path) -> None:
    with lp.Graph.from_edges(links, task_memory=memory) as graph:
        call(graph, output)


def _train(graph: lp.Graph, output: Path) -> None:
    lp.train(graph).save(output)


def _predict(model: Path, sources: Path, graph: lp.Graph, output: Path) -> None:
    lp.top_k(graph, lp.load_model(model), sources=sources).write.parquet(str(output), "overwrite")


def _evaluate(graph: lp.Graph, output: Path) -> None:
    lp.evaluate(graph).save(str(output))


def _agreement(small: Path, ample: Path) -> str:
    return f"{close_ranked_scores(small, ample):.3f} of the scores within 5%"


def _recalls(*outputs: Path) -> str:
    small, ample = (json.loads((each / "metrics.json").read_text())["results"] for each in outputs)
    return "; ".join(
        f"{name} {small[name]['recall@10']:.4f} and {ample[name]['recall@10']:.4f}"
        for name in small
    )


def _output(bench: Bench, row: str, memory: str) -> Path:
    return bench.work / "models" / f"{row}, in {memory}".replace(", ", "-").replace(" ", "-")
