"""Node facts: a row of numbers for each node, and a few totals. They are found once for a view."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded import components, triangles
from lp_spark.engine.sharded.in_task import InTask, WholeShard
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet
from lp_spark.holdout.rules import births
from lp_spark.kernels.compiled import Floats, Indices, Keys
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.triangles import count_triangles
from lp_spark.model.features.hops import Clocks, links_of
from lp_spark.model.features.nodes import NEIGHBOURS, node_features, recent_links, shared_values
from lp_spark.model.features.routes import relation_of, reversed_hop
from lp_spark.model.features.tree import Routes

FACTS = "node facts"
_APPEAL = "popularity"
_POPULAR = 150
# A row starts with its node's key and component, as bits. Then come its degrees and its features.
_KEY, _COMPONENT, _DEGREES = slice(0, 2), 2, 3


class Totals(NamedTuple):
    clocks: Clocks
    links: Mapping[LinkSet, int]
    """For each set of links whose degrees the rows hold, in their order, how many there are."""
    targets: int
    """How many nodes of the target's `dst` type are present."""
    popular: Indices
    features: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return _DEGREES + len(self.links) + len(self.features)

    def keys(self, rows: np.ndarray) -> Keys:
        return np.ascontiguousarray(rows[:, _KEY]).view(np.uint64).ravel()

    def components(self, rows: np.ndarray) -> Indices:
        return rows[:, _COMPONENT].view(np.int32)

    def degrees(self, rows: np.ndarray, links: LinkSet) -> np.ndarray:
        return rows[:, _DEGREES + list(self.links).index(links)]

    def feature(self, rows: np.ndarray, at: int) -> np.ndarray:
        return rows[:, _DEGREES + len(self.links) + at]


class NodeRows(NamedTuple):
    """Of one shard's nodes."""

    rows: np.ndarray
    priors: np.ndarray
    """As a `Pool` has them."""

    @staticmethod
    def at(shard: Shard) -> "NodeRows":
        return NodeRows(
            *(shard.kept(FACTS, each).reshape(shard.size, -1) for each in NodeRows._fields)
        )


def find_facts(job: Job, routes: Routes) -> tuple[Totals, Messages]:
    """The messages hold each shard's `NodeRows`."""
    schema = job.schema
    relations = {relation_of(hop) for hop in routes.hops}
    ends = [hop for route in routes.wide for hop in (route[0], reversed_hop(route[-1]))]
    ends = [hop for hop in ends if not schema.relation(relation_of(hop)).derived]
    counted = sorted({schema.undirected(), *(links_of(schema, hop) for hop in ends)})
    first_or_last = {relation_of(route[at]) for route in routes.plan.meta_paths for at in (0, -1)}
    others = sorted(first_or_last - {schema.target.name})
    with job.freeing() as results:
        timed = sorted(name for name in relations if schema.relation(name).timed)
        clocks = {name: births(job, name).quantiles() for name in timed}
        sent = job.at_shards(FACTS, partial(_start, others, counted, clocks), links=True)
        nodes, appeal = sent.joined("popular"), sent.joined("appeal", float)
        totals = Totals(
            clocks,
            dict(zip(counted, np.sum(sent.values("links"), axis=0).tolist(), strict=True)),
            sent.total("targets"),
            nodes[np.lexsort((nodes, -appeal))[:_POPULAR]],
        )
        structure = _structure(job, sent)
        largest = max(each for found in structure for each in found.values("largest"))
        finish = partial(_finish, others, totals, sent.total("all appeal"), largest)
        results.append(job.at_shards(FACTS, finish, sent, *structure, links=True))
    return totals._replace(features=tuple(results[0].values("features")[0])), results[0]


def _start(
    others: list[str], counted: list[LinkSet], clocks: Clocks, shard: Shard
) -> Iterator[Block]:
    target, degrees = shard.schema.target, shard.degrees(shard.schema.undirected())
    is_target = shard.nodes.is_type(target.dst_type)
    appeal, boost = 1.0 * degrees * is_target, np.ones(shard.size)
    if target.timed:
        appeal = is_target * (recent_links(shard, clocks[target.name], 0.03) + 0.005 * appeal)
        boost = np.sqrt((appeal + 0.02) / (0.05 * degrees + 1))
    yield shard.to_itself(_APPEAL, appeal=appeal, boost=boost)
    popular = _highest(appeal, _POPULAR)
    yield arrays_to_driver(popular=shard.numbers[popular], appeal=appeal[popular])
    links = [shard.degrees(each).sum() for each in counted]
    yield to_driver(
        links=links, targets=(is_target & shard.present).sum(), **{"all appeal": appeal.sum()}
    )
    yield from shared_values(shard, others)


def _highest(values: Floats, count: int) -> np.ndarray:
    """The places of those above 0. Ties go to the lower place."""
    least = np.partition(values, -count)[-count] if len(values) > count else 0
    places = np.flatnonzero((values >= least) & (values > 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _structure(job: Job, sent: Messages) -> list[Messages]:
    """Components and triangles, which take many rounds on shards, and one kernel in a task."""
    if isinstance(job, InTask):
        return [job.at_shards(FACTS, _whole_structure)]  # type: ignore[arg-type]
    assert isinstance(job, Stages)
    found = [components.at_own_shards(job)]
    if not job.schema.target.bipartite:
        found.append(triangles.at_own_shards(job, sent.only(NEIGHBOURS), NEIGHBOURS))
    return found


def _whole_structure(shard: WholeShard) -> Iterator[Block]:
    links = shard.view.undirected().unweighted()
    labels = links.components()
    yield from components.kept_components(shard, labels, np.bincount(labels)[labels])
    if not shard.schema.target.bipartite:
        counts = SparseRows.of_nodes(shard.numbers, weights=count_triangles(links))
        yield Block.of_rows(triangles.TRIANGLES, counts)


def _finish(
    others: list[str], totals: Totals, all_appeal: float, largest: int, shard: Shard
) -> Iterator[Block]:
    named = node_features(shard, others, totals.clocks, largest)
    features = {name: values.astype(np.float32) for name, values in named}
    yield to_driver(features=list(features))
    rows = np.empty((shard.size, _DEGREES + len(totals.links) + len(features)), np.float32)
    rows[:, _KEY] = shard.nodes.keys.view(np.float32).reshape(-1, 2)
    rows[:, _COMPONENT] = shard.kept(components.COMPONENTS, "labels").view(np.float32)
    for links in totals.links:
        totals.degrees(rows, links)[:] = shard.degrees(links)
    for at, name in enumerate(list(features)):
        totals.feature(rows, at)[:] = features.pop(name)
    prior = 0.5 * shard.kept(_APPEAL, "appeal") / max(all_appeal, 1e-9)
    priors = np.column_stack([prior, shard.kept(_APPEAL, "boost")]).astype(np.float32)
    yield shard.to_itself(FACTS, rows=rows.ravel(), priors=priors.ravel())
