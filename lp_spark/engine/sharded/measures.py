"""Which measures run shard by shard, and the module that runs each."""

from types import ModuleType
from typing import Any

from lp_spark.engine.sharded import (
    chain_pairs,
    chains,
    cosines,
    distances,
    node_measures,
    pair_search,
    walk_pairs,
    walks,
)
from lp_spark.engine.sharded.route import HasRoute
from lp_spark.engine.sharded.stages import Stages
from lp_spark.graph.schema import Schema
from lp_spark.measures.base import Measure
from lp_spark.measures.baseline import NodeMeasure
from lp_spark.measures.cosine import Cosine
from lp_spark.measures.katz import Katz
from lp_spark.measures.paths import PathMeasure
from lp_spark.measures.rwr import RWR
from lp_spark.measures.shortest_path import ShortestPath

# The first module has `best`, for rankings, and the second has `scored`, for given pairs.
_MODULES: dict[type[Measure], tuple[ModuleType, ModuleType]] = {
    PathMeasure: (chains, chain_pairs),
    NodeMeasure: (node_measures, node_measures),
    ShortestPath: (distances, pair_search),
    Cosine: (cosines, cosines),
    RWR: (walks, walk_pairs),
    Katz: (walks, walk_pairs),
}


def can_run(measure: Measure, schema: Schema) -> bool:
    """A subclass with a `scorer` or `fit` of its own expects the whole graph."""
    if isinstance(measure, HasRoute):
        return not measure.obstacle(schema)
    own = type(measure)
    is_plain = any(
        isinstance(measure, base) and (own.scorer, own.fit) == (base.scorer, base.fit)
        for base in _MODULES
    )
    return is_plain and measure.is_local


def fitted(job: Stages, measure: Measure) -> tuple[Any, Any, Any]:
    """What its two modules take in place of the measure, and those modules."""
    if isinstance(measure, HasRoute):
        ready, route = measure.route(job)
        return ready, route, route
    modules = next(own for base, own in _MODULES.items() if isinstance(measure, base))
    return walks.fit(job, measure) if isinstance(measure, RWR | Katz) else measure, *modules
