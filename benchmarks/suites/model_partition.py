"""The model within --task-memory: each job's peak, time and recall, beside ample memory's."""

from functools import partial
from pathlib import Path

import lp_spark as lp
from benchmarks import footprint
from benchmarks.answers import close_ranked_scores
from benchmarks.harness import Bench
from benchmarks.inputs import Network

SMALL, AMPLE = "200m", "32g"
_SOURCES = 10_000


def run(bench: Bench) -> None:
    for links in (20_000_000, 100_000_000):
        network = Network(bench, links)
        for name, job in {"train": _train, "predict": _predict, "evaluate": _evaluate}.items():
            if bench.wants(row := f"{name}, {network}"):
                network.sources(_SOURCES)
                memories = [each for each in (SMALL, AMPLE) if each not in bench.without]
                for memory in memories:
                    figures: dict[str, object] = {"Result": None}
                    with lp.Graph.from_edges(network.path, task_memory=memory) as graph:
                        work = partial(job, graph, network, memory, figures)
                        used = footprint.in_session(bench.spark, work)
                    figures |= {"Seconds": used.seconds, "Largest worker (MB)": used.worker / 1e6}
                    bench.report(f"{row}, in {memory}", figures)


def _train(graph: lp.Graph, network: Network, memory: str, figures: dict[str, object]) -> None:
    lp.train(graph).save(_place(network, "model", memory), overwrite=True)


def _predict(graph: lp.Graph, network: Network, memory: str, figures: dict[str, object]) -> None:
    """With the model that the row `train` saved in the small budget."""
    model = lp.load_model(_place(network, "model", SMALL))
    small, ours = (_place(network, "ranking", each) for each in (SMALL, memory))
    lp.top_k(graph, model, sources=network.sources(_SOURCES)).write.parquet(str(ours), "overwrite")
    if memory != SMALL:
        figures["Result"] = f"{close_ranked_scores(small, ours):.3f} of the scores within 5%"


def _evaluate(graph: lp.Graph, network: Network, memory: str, figures: dict[str, object]) -> None:
    results = lp.evaluate(graph).results.items()
    figures["Result"] = "; ".join(
        f"{name} {own['recall@10']:.4f} in {own['seconds']:.0f} s" for name, own in results
    )


def _place(network: Network, what: str, memory: str) -> Path:
    return network.bench.work / f"{what}-{network.links}-{memory}"
