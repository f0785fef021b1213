"""How right the neighbour scores are, against networkx."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import lp_spark as lp
from benchmarks.harness import Bench
from benchmarks.inputs import Network

_STATIC = ("facebook_combined.txt.gz", "ca-GrQc.txt", "soc-Slashdot0902.txt.gz")
_NETWORKX = {
    "common_neighbors": lambda network, pairs: (
        (u, v, len(nx.common_neighbors(network, u, v))) for u, v in pairs
    ),
    "jaccard": nx.jaccard_coefficient,
    "adamic_adar": nx.adamic_adar_index,
    "resource_allocation": nx.resource_allocation_index,
    "preferential_attachment": nx.preferential_attachment,
}
_SOURCES = 200


def run(bench: Bench) -> None:
    generated = Network(bench, 1_000_000)
    if bench.wants(str(generated)):
        _compare(bench, str(generated), generated.path, pd.read_parquet(generated.path))
    for name in filter(bench.wants, _STATIC):
        path = bench.data / "static" / name
        _compare(bench, name, path, pd.read_csv(path, sep=r"\s+", comment="#", header=None))


def _compare(bench: Bench, row: str, path: Path, links: pd.DataFrame) -> None:
    network = nx.Graph(links.to_numpy().tolist())
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    linked = [node for node, degree in network.degree if degree]
    sources = np.random.default_rng(1).choice(linked, _SOURCES, replace=False).tolist()
    with lp.Graph.from_edges(
        bench.spark.read.parquet(str(path)) if path.is_dir() else path
    ) as graph:
        figures = {"Largest gap to networkx": _gap_to_networkx(graph, network, sources)}
    bench.report(row, figures)


def _gap_to_networkx(graph: lp.Graph, network: nx.Graph, sources: list[int]) -> float:
    ranked = lp.top_k(graph, sources=sources).select("src", "dst", "score")
    scored = lp.score_pairs(graph, ranked, list(_NETWORKX)).toPandas()
    pairs = list(zip(scored.src, scored.dst, strict=True))
    gaps = [(scored.score - scored.adamic_adar).abs().max()]
    for name, oracle in _NETWORKX.items():
        gaps.append((scored[name] - [score for _, _, score in oracle(network, pairs)]).abs().max())
    return float(max(gaps))
