"""The relations between similar nodes, which the walk follows as it does the graph's own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from lp_spark.engine.build.shards import with_links_counted
from lp_spark.engine.sharded import chains, cosines
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.graph.node_vectors import UnitVectors
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Step
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.vector_products import lengths_of
from lp_spark.measures.cosine import CosineInCells
from lp_spark.measures.items import ItemKNN
from lp_spark.measures.paths import Nearest, nearest_links
from lp_spark.model.features.plan import Similar

# A user with more items says little of their likeness, and costs the square of their number.
_BUSIEST_USER = 1_000
# Up to twice as many vectors are all compared. Beyond that, time grows with their number.
NODES_PER_CELL = 15_000
_SAMPLES_PER_CELL, _MOST_SAMPLED_NUMBERS, _ROUNDS = 200, 5_000_000, 8
_STAGE = "group vectors"

SimilarLinks = Mapping[Similar, Adjacency]


def with_similar(job: Job, wanted: Iterable[Similar]) -> Job:
    """The job on a graph that has these relations too."""
    if isinstance(job, InTask):
        return InTask(extended(job.view, links_in_task(job.view, wanted)))
    assert isinstance(job, Stages)
    return on_shards(job, wanted)


def links_in_task(view: GraphView, wanted: Iterable[Similar]) -> SimilarLinks:
    """Of those that the view lacks."""
    return {
        each: nearest_links(replace(view, max_degree=_BUSIEST_USER), _nearest(InTask(view), each))
        for each in wanted
        if each.relation.name not in view.schema.relations
    }


def extended(view: GraphView, found: SimilarLinks) -> GraphView:
    def extend() -> GraphView:
        schema, stored = view.schema, dict(view.stored)
        for similar, ahead in found.items():
            schema = similar.added_to(schema)
            for reverse, links in enumerate((ahead, ahead.transposed())):
                rows = Rows(links.indptr, links.indices, {"weight": links.weights})
                stored[Step(similar.relation.name, bool(reverse))] = rows
        return replace(view, schema=schema, stored=stored)

    return view.remember(tuple(found), extend) if found else view


def on_shards(job: Stages, wanted: Iterable[Similar]) -> Stages:
    for similar in wanted:
        if (name := similar.relation.name) in job.schema.relations:
            continue
        rank, nearest = cosines.best if similar.column else chains.best, _nearest(job, similar)
        limited, schema = job.with_max_degree(_BUSIEST_USER), similar.added_to(job.schema)
        links = chains.nearest_links(limited, nearest, Step(name), "weight", rank)
        steps = {**with_links_counted(job.statistics, schema, links).steps, **job.statistics.steps}
        shards = job.engine.shards._replace(statistics=replace(job.statistics, steps=steps))
        products = job.products | {name: [links]}
        job = job.on(replace(job.engine, schema=schema, shards=shards))
        job.products = products
    return job


def _nearest(job: Job, similar: Similar) -> Nearest:
    node_type, k, column = similar
    measure = CosineInCells(column, _centres(job, node_type, column)) if column else ItemKNN()
    return Nearest(measure, node_type, k)


def _centres(job: Job, node_type: str, column: str) -> Floats:
    """By k-means on the sphere, of a sample."""
    with job.freeing():
        counted = job.at_shards(_STAGE, partial(_count, node_type, column))
        count, width = counted.total("vectors"), max(counted.values("width"), default=0)
        if (cells := count // NODES_PER_CELL) < 2:
            return np.zeros((1, max(width, 1)))
        size = max(min(_SAMPLES_PER_CELL * cells, _MOST_SAMPLED_NUMBERS // width), 2 * cells)
        drawn = job.at_shards(_STAGE, partial(_sample, node_type, column, size / count))
    sample = drawn.joined("vectors", float).reshape(-1, width)
    sample = sample[np.argsort(drawn.joined("draws", float))]
    centres = sample[:cells]
    for _ in range(_ROUNDS):
        sums = centres.copy()
        np.add.at(sums, CosineInCells(column, centres).cells(sample, len(sample)), sample)
        centres = sums / np.maximum(lengths_of(sums), 1e-9)[:, None]
    return centres


def _count(node_type: str, column: str, shard: Shard) -> Iterator[Block]:
    vectors = UnitVectors.of(shard, node_type, column)
    yield to_driver(vectors=np.count_nonzero(vectors.scales), width=vectors.width)


def _sample(node_type: str, column: str, share: float, shard: Shard) -> Iterator[Block]:
    vectors, draws = UnitVectors.of(shard, node_type, column), uniform(shard.nodes.keys, "cells")
    drawn = np.flatnonzero((draws < share) & (vectors.lengths(shard.size) > 0)).astype(np.int32)
    yield arrays_to_driver(draws=draws[drawn], vectors=vectors[drawn].ravel())
