"""Matching the accounts of two networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from lp_spark.api import ranking
from lp_spark.api.graph import Graph
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation, TableLike
from lp_spark.learn.alignment.aligner import Aligner
from lp_spark.learn.alignment.anchors import NOTHING_TO_GO_BY, anchor_relation
from lp_spark.learn.alignment.scorer import LIKELY, Selection
from lp_spark.measures.parameters import require_range

Network = TableLike | Relation | Graph
"""A table of links, a `Relation` that says how to read one, or a `Graph` of one relation."""

ANCHORS = "anchors"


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
    floor = (LIKELY if top_k is None else 0.0) if min_score is None else min_score
    require_range("align", "min_score", floor, 0, 1)
    aligner = Aligner(Selection(top_k is None, float(floor), include_known))
    with as_one_graph(left, right, anchors, **reading) as graph:
        found = ranking.top_k(
            graph,
            aligner,
            1 if top_k is None else top_k,
            sources,
            targets=targets,
            exclude=exclude,
            within=within,
            explain=explain,
            seed=seed,
            target=anchor_relation(graph.schema, target),
        )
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
    return Graph(relations, ANCHORS, nodes=nodes or None, shards=shards, scratch=scratch)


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


def _relation_of(network: Network, side: str) -> Relation:
    if not isinstance(network, Graph):
        return network if isinstance(network, Relation) else Relation(network)
    if len(network.readers) > 1:
        raise InputError(f"The {side} network has several relations. {_USE_A_TYPED_GRAPH}")
    (reader,) = network.readers.values()
    return reader.relation


_USE_A_TYPED_GRAPH = (
    "Put both networks in one graph or config, where they can share places or words, with the "
    "anchors as a relation marked `anchor`."
)
