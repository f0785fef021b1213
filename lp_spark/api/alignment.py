"""Matching the accounts of two networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from lp_spark.alignment.aligner import Aligner
from lp_spark.alignment.anchors import NOTHING_TO_GO_BY, anchor_relation, check_networks
from lp_spark.alignment.scorer import LIKELY, MatchOptions
from lp_spark.api.graph import Graph
from lp_spark.api.scope import RankingOptions, with_side_tables, within_column
from lp_spark.engine import planner
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs import ranking as ranking_jobs
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.whole.scope import sources_in
from lp_spark.engine.whole.task import Task
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation, TableLike
from lp_spark.measures.parameters import require_range

Network = TableLike | Relation | Graph
"""A table of links, a `Relation` that says how to read one, or a `Graph` of one relation."""

ANCHORS = "anchors"

_USE_A_TYPED_GRAPH = (
    "Put both networks in one graph or config, where they can share places or words, with the "
    "anchors as a relation marked `anchor`."
)


def align(
    left: Network,
    right: Network | None = None,
    anchors: TableLike | Relation | None = None,
    *,
    top_k: int | None = None,
    min_score: float | None = None,
    include_known: bool = False,
    explain: bool = False,
    sources: TableLike | None = None,
    targets: TableLike | None = None,
    exclude: TableLike | None = None,
    within: str | None = None,
    target: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> DataFrame:
    """New matches, one to one, as `src, dst, score`: `src` is a left account, and `score` the
    probability that `dst` is the same person's. With `top_k`, a ranking for each left account.

    Takes two networks and their known `anchors`, with the keywords of `two_networks`; or one typed
    `Graph` that has an anchor relation. `min_score` is 0.5 for matches, and 0 for a ranking.
    """
    if min_score is None:
        min_score = LIKELY if top_k is None else 0.0
    require_range("align", "min_score", min_score, 0, 1)
    k = 1 if top_k is None else planner.within("top_k", top_k, planner.MOST_PER_SOURCE)
    aligner = Aligner(MatchOptions(top_k is None, float(min_score), include_known))
    scope = RankingOptions(sources=sources, targets=targets, exclude=exclude)
    with as_one_graph(left, right, anchors, **reading) as graph:
        engine = with_side_tables(graph, _anchor_engine(graph, seed, target), scope)
        within = within_column(graph, engine, within)
        ranking = Ranking(k, within=within, explain=explain)
        settled = 0 if include_known else _anchored(engine, has_sources=sources is not None)
        found = ranking_jobs.rank(engine, aligner, ranking, settled=settled)
        if top_k is None:
            found = found.drop("rank")
        if graph is left:
            return found
        # The caller has no graph to close, so the result must not depend on what this one caches.
        return found.sparkSession.createDataFrame(found.collect(), found.schema)


def two_networks(
    left: Network,
    right: Network,
    anchors: TableLike | Relation | None,
    *,
    task_memory: str | int | None = None,
    shards: int | None = None,
    scratch: str | None = None,
    **columns: Any,
) -> Graph:
    """One graph with the node types `left` and `right`, whose target is the anchors between them.

    The keywords of `Relation`, such as `directed`, hold for both networks.
    """
    if anchors is None:
        raise InputError(NOTHING_TO_GO_BY)
    relations, nodes = {}, {}
    for side, network in (("left", left), ("right", right)):
        if isinstance(network, Graph) and network.node_tables:
            nodes[side] = next(iter(network.node_tables.values()))
        relation = replace(_relation_of(network, side), **columns)
        if relation.dst_type not in (None, relation.src_type or "node"):
            raise InputError(f"The {side} network has two node types. {_USE_A_TYPED_GRAPH}")
        relations[side] = replace(relation, src_type=side, dst_type=side)
    known = _relation_of(anchors, ANCHORS)
    relations[ANCHORS] = replace(known, src_type="left", dst_type="right", anchor=True)
    return Graph(
        relations,
        ANCHORS,
        nodes=nodes or None,
        task_memory=task_memory,
        shards=shards,
        scratch=scratch,
    )


@contextmanager
def as_one_graph(
    left: Network, right: Network | None, anchors: TableLike | Relation | None, **reading: Any
) -> Iterator[Graph]:
    """The typed graph that was given alone, or else `two_networks`, which is closed afterwards."""
    if right is not None:
        with two_networks(left, right, anchors, **reading) as graph:
            yield graph
    elif isinstance(left, Graph) and anchors is None and not reading:
        yield left
    else:
        raise InputError(
            "Give two networks and their anchors, or only a typed Graph that holds all three."
        )


def _anchor_engine(graph: Graph, seed: int, target: str | None) -> Engine:
    """The engine whose target is the anchors. A graph that has none is refused before any job."""
    anchors = anchor_relation(graph.schema, target)
    check_networks(graph.schema.targeting(anchors), statistics=None)
    return graph.engine_for(seed, target=anchors)


def _anchored(engine: Engine, has_sources: bool) -> int:
    """An anchored account needs no match, so the summary must not count it as having got none."""

    def count_anchored(task: Task) -> int:
        return int(task.view.adjacency().degrees[sources_in(task.view)].sum())

    if has_sources:
        return engine.collect("count anchors", count_anchored)[0]
    return engine.statistics.relations[engine.schema.target.name].links


def _relation_of(network: Network, side: str) -> Relation:
    if not isinstance(network, Graph):
        return network if isinstance(network, Relation) else Relation(network)
    if len(network.readers) > 1:
        raise InputError(f"The {side} network has several relations. {_USE_A_TYPED_GRAPH}")
    (reader,) = network.readers.values()
    return reader.relation
