"""For each measure, the peers that can do the same ranking, and how to compare their answers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import jobs
from benchmarks.answers import same_pair_scores, same_ranked_scores, same_targets
from benchmarks.harness import Job, Sampled
from benchmarks.inputs import Network
from benchmarks.peers import dense_rows, sparse_products
from benchmarks.peers.matrices import Adjacency

SUMMED = ("common_neighbors", "jaccard", "adamic_adar", "resource_allocation")
NEIGHBOUR_MEASURES = (*SUMMED, "preferential_attachment")
FITTED_MEASURES = (
    "low_rank",
    "spectral",
    "tri_factorization",
    "hitting_time",
    "commute_time",
    "laplacian_cosine",
    "unseen_bigrams",
    "pruned",
)
WALKS = {"rwr": dense_rows.rwr, "katz": dense_rows.katz}
_POWER_ITERATION_SOURCES = 256
_MAX_DENSE_INVERSE_LINKS = 50_000


def race_top_10(
    network: Network,
    measure: str,
    sources: int | None = None,
    shards: int | None = None,
    more_peers: dict[str, Job | Sampled] | None = None,
) -> None:
    row = [f"{measure} top 10", str(network)]
    row += [f"{sources:,} sources"] if sources else []
    row += [f"{shards} shards"] if shards else []
    peer = scipy_top_10(network, measure, sources)
    network.bench.race(
        ", ".join(row),
        jobs.top_10(network, measure, sources, shards),
        {**({"scipy": peer} if peer else {}), **(more_peers or {})},
        same_ranked_scores if measure in NEIGHBOUR_MEASURES else same_targets,
    )


def race_pairs(network: Network, pairs: int) -> None:
    network.bench.race(
        f"five measures on {pairs:,} pairs, {network}",
        jobs.score_pairs(network, NEIGHBOUR_MEASURES, pairs),
        {"scipy": lambda out: sparse_products.score_pairs(network.path, network.pairs(pairs), out)},
        same_pair_scores,
    )


def scipy_top_10(network: Network, measure: str, sources: int | None) -> Job | Sampled | None:
    def table() -> Path | None:
        return network.sources(sources) if sources else None

    def dense(fit: Callable[[Adjacency], dense_rows.DenseRows], output: Path) -> None:
        dense_rows.top_10(network.path, fit, table(), output)

    if network.bipartite:
        if measure != "common_neighbors":
            return None
        return lambda output: sparse_products.bipartite_top_10(network.path, table(), output)
    if measure in SUMMED:
        return lambda output: sparse_products.top_10(network.path, measure, table(), output)
    if measure == "preferential_attachment":
        return lambda output: dense_rows.preferential_attachment_top_10(network.path, output)
    if measure in WALKS and sources:
        return _sampled_walk(network, measure, sources)
    if measure in WALKS:
        return partial(dense, WALKS[measure])
    if measure == "low_rank":
        return partial(dense, dense_rows.low_rank)
    if measure == "commute_time" and network.links <= _MAX_DENSE_INVERSE_LINKS:
        return partial(dense, dense_rows.commute_time)
    return None


def _sampled_walk(network: Network, measure: str, sources: int) -> Sampled:
    """Power iteration for a few sources. Reading the graph is not scaled up with them."""

    def job(output: Path) -> None:
        with network.bench.off_the_clock():
            graph = Adjacency.read(network.path)
            rows = WALKS[measure](graph)
            chosen = graph.sources(network.sources(_POWER_ITERATION_SOURCES))
        dense_rows.write_top_10(graph, rows, chosen, output)

    return Sampled(job, network.share(_POWER_ITERATION_SOURCES, sources))
