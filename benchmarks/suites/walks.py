"""Walks and distances, with default settings and the graph's set-up included."""

from collections.abc import Callable
from pathlib import Path

from benchmarks import jobs
from benchmarks.answers import same_pair_scores
from benchmarks.harness import Bench, Sampled
from benchmarks.inputs import Network
from benchmarks.peers import graph_libraries
from benchmarks.rivals import race_top_10

_GRAPHFRAMES_SOURCES = 100
_PAIRS, _IGRAPH_PAIRS = 100_000, 1_000


def run(bench: Bench) -> None:
    small, large = Network(bench, 1_000_000), Network(bench, 10_000_000)

    def pagerank(output: Path) -> None:
        sources = small.sources(_GRAPHFRAMES_SOURCES)
        graph_libraries.graphframes_rwr_top_10(bench.spark, small.path, sources, output)

    graphframes = Sampled(pagerank, small.share(_GRAPHFRAMES_SOURCES, 10_000))
    race_top_10(small, "rwr", 10_000, more_peers={"GraphFrames": graphframes})
    race_top_10(small, "rwr", 5_000, shards=4)
    race_top_10(small, "katz", 10_000)
    race_top_10(large, "rwr", 10_000)
    race_top_10(large, "katz", 10_000)

    def distances(search: Callable[[Path, Path, Path], None], pairs: int) -> Sampled:
        return Sampled(
            lambda output: search(small.path, small.pairs(pairs), output),
            small.share(pairs, _PAIRS),
        )

    bench.race(
        f"shortest_path of {_PAIRS:,} pairs, {small}",
        jobs.score_pairs(small, ["shortest_path"], _PAIRS),
        {
            "NetworKit": distances(graph_libraries.networkit_distances, _PAIRS),
            "igraph": distances(graph_libraries.igraph_distances, _IGRAPH_PAIRS),
        },
        same_pair_scores,
    )
