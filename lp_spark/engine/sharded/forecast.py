"""What a ranking will cost, from the graph's statistics, or else by counting paths backwards."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lp_spark.engine import planner
from lp_spark.engine.budget import spell_size
from lp_spark.engine.cost import Cost, most_rows
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded import cosines, vectors, walks
from lp_spark.engine.sharded.chains import BYTES_PER_ENTRY, growth_along, own_sources
from lp_spark.engine.sharded.finish import result_bytes
from lp_spark.engine.sharded.route import HasRoute
from lp_spark.engine.sharded.scope import Scope, every_node
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.row_products import raise_to
from lp_spark.kernels.step import Divide
from lp_spark.measures.base import Measure
from lp_spark.measures.baseline import NodeMeasure
from lp_spark.measures.cosine import Cosine
from lp_spark.measures.katz import Katz
from lp_spark.measures.paths import PathLeg, PathMeasure
from lp_spark.measures.rwr import RWR
from lp_spark.measures.scorers.chain import steps_around_hubs
from lp_spark.measures.scorers.ordered import STEPS_PER_SOURCE

_STAGE = "forecast work"


def cost_of(
    job: Stages, measure: Measure, scope: Scope, ranking: Ranking, enough: float = 0
) -> Cost:
    """A bound on the work will do, if it is under `enough`."""
    statistics, k = job.statistics, ranking.overall or ranking.k
    k = min(k, statistics.nodes[job.schema.target.dst_type])
    rows = min(scope.size * k, ranking.overall or np.inf)
    if isinstance(measure, NodeMeasure):
        return Cost(scope.size, STEPS_PER_SOURCE * scope.size * statistics.shards, rows)
    if isinstance(measure, RWR | Katz):
        return Cost(scope.size, walks.steps_per_source(job, measure) * scope.size, rows)
    if isinstance(measure, HasRoute):
        return Cost(scope.size, measure.steps_per_source(job.schema) * scope.size, rows)
    if isinstance(measure, Cosine):
        return Cost(scope.size, cosines.steps_per_source(job, measure) * scope.size, rows)
    legs = _legs(job, measure)
    if nearest := legs[-1].nearest:
        alike = job.on(job.engine.comparing(nearest.node_type))
        every = every_node(alike, nearest.node_type)
        finding = cost_of(alike, nearest.measure, every, Ranking(), enough / 2).work
        return Cost(scope.size, finding + scope.size * growth_along(job, legs)[-1], rows)
    longest = sum(statistics.entries(leg.links) for leg in legs)
    bound = min(scope.size * longest, measure.most_work(job.schema, statistics) or np.inf)
    if bound <= enough and rows <= most_rows(scope.size):
        return Cost(scope.size, bound, rows)
    is_chain = isinstance(measure, PathMeasure)
    is_plain = isinstance(measure, PathMeasure) and measure.divides(job.schema) == Divide.NOTHING
    skips_hubs = is_plain and not job.schema.relation(legs[-1].links.steps[0].relation).weighted

    def total(shard: Shard) -> Iterator[Block]:
        own = shard.local(own_sources(shard))
        paths, busiest = (
            each[own] for each in _counts(shard, legs[0], len(legs) == 1, is_chain, k)
        )
        work = steps_around_hubs(paths, busiest * skips_hubs, k, longest)
        yield to_driver(work=work, rows=np.minimum(paths, k).sum())

    with job.freeing():
        sent = list[Messages]()
        for at in range(len(legs) - 1, 0, -1):
            sent = [job.at_shards(_STAGE, partial(_push, legs, at, is_chain, k), *sent, links=True)]
        totals = job.at_shards(_STAGE, total, *sent, scope.sources, links=True)
    has_every_row = ranking.fill or not is_chain
    return Cost(
        scope.size,
        totals.total("work"),
        rows if has_every_row else min(rows, totals.total("rows")),
    )


def traffic(job: Stages, measure: Measure, cost: Cost, ranking: Ranking) -> str:
    statistics, sent = job.statistics, float(result_bytes(cost.sources, ranking.k))
    if isinstance(measure, RWR | Katz | HasRoute):
        degree = statistics.entries(job.schema.walkable()) / statistics.node_count
        size = statistics.shards * (sent + BYTES_PER_ENTRY * cost.work / degree)
    else:
        if isinstance(measure, Cosine):
            sent += cosines.bytes_per_source(job, measure) * cost.sources
        elif not isinstance(measure, NodeMeasure):
            sent += (
                BYTES_PER_ENTRY * cost.sources * growth_along(job, _legs(job, measure))[:-1].sum()
            )
        size = planner.traffic(
            statistics, *planner.tiling_for(statistics, sent, cost.work, job.engine.cores), sent
        )
    each = spell_size(planner.stored_bytes(statistics) / statistics.shards)
    return (
        f"A task holds one shard at a time, of about {each}. About {spell_size(size)} is shuffled. "
        "Every step between shards adds a Spark job to that time, so more --task-memory is quicker."
    )


def _legs(job: Stages, measure: Measure) -> list[PathLeg]:
    """Most searches end after two hops, or three across two types."""
    if isinstance(measure, PathMeasure):
        return measure.legs(job.schema)
    return [PathLeg(job.schema.walkable())] * (2 + job.schema.target.bipartite)


def _counts(
    shard: Shard, leg: PathLeg, is_last: bool, is_chain: bool, k: int
) -> tuple[Floats, Floats]:
    """How many paths lead on from each node, and how many of them the busiest last node has."""
    is_open = leg.scale(shard) > 0
    if is_last:  # a search reads only the start of each row
        paths = (
            np.minimum(shard.strengths(leg.links.unweighted()), np.inf if is_chain else k) * is_open
        )
        return paths, paths
    return vectors.arrived(shard, "paths") * is_open, vectors.arrived(
        shard, "busiest", raise_to
    ) * is_open


def _push(legs: list[PathLeg], at: int, is_chain: bool, k: int, shard: Shard) -> Iterator[Block]:
    paths, busiest = _counts(shard, legs[at], at == len(legs) - 1, is_chain, k)
    links = legs[at - 1].links.unweighted()
    yield from vectors.pushed(shard, "paths", links, paths)
    yield from vectors.pushed(shard, "busiest", links, busiest, Adjacency.row_maxima)
