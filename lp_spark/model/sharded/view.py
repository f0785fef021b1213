"""What the walk reads at each shard: the matrix of every hop, and the node facts."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.schema import LinkSet, Step
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.row_products import add_in_order
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.model.features.factors import Factors
from lp_spark.model.features.facts import FACTS, Totals, find_facts
from lp_spark.model.features.hops import Clocks, hop_matrices, packed_weights
from lp_spark.model.features.pairs import PairFeatures
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.routes import relation_of, reversed_hop
from lp_spark.model.features.similar import on_shards
from lp_spark.model.features.tree import Routes
from lp_spark.model.sharded.columns import Columns

DEGREES, RATINGS = "degrees of hops", "ratings back"
_STAGE, _STRENGTHS = "prepare walks", "strengths of hops"


class ShardedView(NamedTuple):
    features: PairFeatures
    blocks: Messages
    """They stay at their shards."""
    columns: Columns
    factors: Factors

    @staticmethod
    def of(job: Stages, plan: FeaturePlan) -> "ShardedView":
        routes = Routes(job.schema, plan)
        with job.freeing() as results:
            columns, values = Columns.of(job, plan)
            values += columns.smooth(job)
            factors, job = Factors.of(job, plan.rank), on_shards(job, plan.similar)
            totals, facts = find_facts(job, routes)
            counted = job.at_shards(_STAGE, partial(_count, routes, totals.clocks), links=True)
            written = job.at_shards(
                _STAGE,
                partial(_write, routes, totals, columns.kinds),
                counted,
                facts,
                *values,
                links=True,
            )
            results.append(job.placed(_STAGE, written))
        features = PairFeatures(routes, totals, tuple(columns.names))
        return ShardedView(features, results[0], columns, factors)


def hop_links(routes: Routes, hop: int) -> LinkSet:
    """A weight of its matrix holds both numbers that `Hops` has for an entry."""
    return LinkSet((Step(f"hop {hop}"),), routes.weighted)


def _matrices(
    shard: Shard, hop: str, clocks: Clocks
) -> Iterator[tuple[Indices, Adjacency, Adjacency]]:
    for near, view in shard.windows(relation_of(hop)):
        yield near, *hop_matrices(view, hop, clocks)


def _count(routes: Routes, clocks: Clocks, shard: Shard) -> Iterator[Block]:
    for number, hop in enumerate(routes.hops):
        degrees, strengths = np.zeros((2, shard.size))
        for _, strong, _ in _matrices(shard, reversed_hop(hop), clocks):
            add_in_order(degrees, strong.indices, np.empty(0))
            add_in_order(strengths, strong.indices, strong.weights)
        yield shard.to_itself(f"{DEGREES} {number}", degrees=degrees.astype(np.int32))
        if routes.weighted:
            yield from vectors.shared(
                shard, f"{_STRENGTHS} {number}", [relation_of(hop)], of=strengths
            )


def _write(routes: Routes, totals: Totals, kinds: list[str], shard: Shard) -> Iterator[Block]:
    for kind in (FACTS, *kinds):
        yield from shard.blocks(kind)
    for number, hop in enumerate(routes.hops):
        yield from shard.blocks(f"{DEGREES} {number}")
        kind = links_kind(*hop_links(routes, number).steps)
        for near, strong, fresh in _matrices(shard, hop, totals.clocks):
            rows = SparseRows.of_matrix(near, strong.unweighted())
            if routes.weighted:
                strengths = vectors.of_neighbours(shard, f"{_STRENGTHS} {number}", "of", near)
                packed = packed_weights(strong, fresh, strengths)
                rows = rows.with_columns(weights=packed.view(np.float64).ravel())
            if rows.size:
                rows = rows if rows.counts.all() else rows.where(np.ones(rows.size, np.bool_))
                yield Block.of_rows(kind, rows, shard.number, EVERY_NODE)
    if shard.schema.target.signed:
        for links in shard.entries(*shard.schema.links(reverse=True).steps):
            rows = SparseRows.of_entries(links.src, indices=links.dst, weights=links.rating)
            yield Block.of_rows(RATINGS, rows, shard.number, EVERY_NODE)
