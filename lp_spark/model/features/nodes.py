"""Features of a single node, which a pair has for each of its ends."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.components import COMPONENTS
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.triangles import TRIANGLES
from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.rows import Links
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.row_products import add_in_order, raise_to
from lp_spark.model.features.hops import Clocks, ages
from lp_spark.model.features.plan import Named

NEIGHBOURS = "neighbours' values"

_ACTIVITY_SCALES = {"latest": 0.003, "recent": 0.02, "earlier": 0.1}
_ROLES = {"given": False, "received": True}


def shared_values(shard: Shard, others: Iterable[str]) -> Iterator[Block]:
    """What its nodes' neighbours need to know of them."""
    schema = shard.schema
    values: dict[str, Any] = {"degree": shard.degrees(schema.undirected()).astype(np.int32)}
    for role, reverse in _ROLES.items() if schema.target.signed else ():
        negative, count = np.zeros((2, shard.size))
        for links in _own_links(shard, schema.links(reverse=reverse)):
            add_in_order(negative, links.dst, (links.rating < 0).astype(float))
            add_in_order(count, links.dst, np.empty(0))
        values[f"usually {role}"] = negative / (count + 1)
    if anchors := [name for name in others if schema.relation(name).anchor]:
        values["all links"] = sum(shard.degrees(LinkSet((step,))) for step in schema.steps)
    return vectors.shared(shard, NEIGHBOURS, [schema.target.name, *anchors], **values)


def node_features(
    shard: Shard, others: Iterable[str], clocks: Clocks, largest_component: int
) -> Named:
    """`others` are the other relations that meta paths start or end with."""
    schema, target = shard.schema, shard.schema.target
    yield from _structure(shard, largest_component)
    if target.weighted:
        yield "strength", np.log1p(shard.strengths(schema.undirected()))
    if target.directed and not target.bipartite:
        ahead, back = (shard.degrees(schema.links(reverse=each)) for each in (False, True))
        either = shard.degrees(schema.undirected())
        yield from (("out-degree", np.log1p(ahead)), ("in-degree", np.log1p(back)))
        yield "reciprocity", (ahead + back - either) / (either + 1)
    if target.timed:
        yield from _activity(shard, clocks[target.name])
    for role in _ROLES if target.signed else ():
        yield from _signs(shard, role)
    for name in others:
        yield f"{name} degree", np.log1p(shard.degrees(schema.undirected(name)))
        if schema.relation(name).anchor:
            yield f"degree across {name}", np.log1p(_across(shard, name))


def recent_links(shard: Shard, clock: Floats, scale: float) -> Floats:
    """Each node's links, counted less the longer ago they appeared."""
    recent = np.zeros(shard.size)
    for links in _own_links(shard, shard.schema.undirected()):
        add_in_order(recent, links.dst, np.exp(-ages(clock, links.first) / scale))
    return recent


def _own_links(shard: Shard, links: LinkSet) -> Iterator[Links]:
    """Those that start at its nodes, as it holds them: backwards, so `dst` is its own node."""
    for step in shard.schema.transposed(links).steps:
        yield from shard.entries(step)


def _structure(shard: Shard, largest_component: int) -> Named:
    links = shard.schema.undirected().unweighted()
    degree, sums = shard.degrees(links).astype(float), np.zeros((4, shard.size))
    for piece in shard.pieces(links):
        theirs = vectors.of_neighbours(shard, NEIGHBOURS, "degree", piece.rows).astype(float)
        terms = np.log1p(theirs), 1 / np.maximum(theirs, 1), theirs, 1.0 * (theirs == 1)
        for total, term in zip(sums, terms, strict=True):
            add_in_order(total, piece.indices, np.repeat(term, piece.counts))
    divisor = np.maximum(degree, 1)
    yield "degree", np.log1p(degree)
    yield "has no link", degree == 0
    yield "neighbours' degree", sums[0] / divisor
    yield "return probability", np.sqrt(sums[1] / divisor)
    yield "two-step paths", np.log1p(sums[2])
    yield "leaves", np.log1p(sums[3])
    yield "component size", np.log(shard.kept(COMPONENTS, "sizes") / largest_component)
    if not shard.schema.target.bipartite:
        triangles = vectors.arrived(shard, TRIANGLES)
        yield "clustering", 2 * triangles / np.maximum(degree * (degree - 1), 1)
        yield "triangles", np.log1p(triangles)


def _activity(shard: Shard, clock: Floats) -> Named:
    new, active = np.zeros((2, len(_ACTIVITY_SCALES), shard.size))
    age, least_idle = np.zeros(shard.size), np.full(shard.size, -1.0)
    for links in _own_links(shard, shard.schema.undirected()):
        born, used = ages(clock, links.first), ages(clock, links.last)
        for at, scale in enumerate(_ACTIVITY_SCALES.values()):
            add_in_order(new[at], links.dst, np.exp(-born / scale))
            add_in_order(active[at], links.dst, np.exp(-used / scale))
        raise_to(age, links.dst, born)
        raise_to(least_idle, links.dst, -used)
    for at, period in enumerate(_ACTIVITY_SCALES):
        yield f"{period} new links", np.log(new[at] + 0.1)
        yield f"{period} active links", np.log(active[at] + 0.1)
    yield "age", np.log(age + 0.01)
    yield "idle time", np.log(0.001 - least_idle)


def _signs(shard: Shard, role: str) -> Named:
    (other_role,) = _ROLES.keys() - {role}
    sums = positive, negative, rating, surprise = np.zeros((4, shard.size))
    for links in _own_links(shard, shard.schema.links(reverse=_ROLES[role])):
        # A verdict says more when it departs from those that the other end usually has.
        usual = vectors.of_neighbours(shard, NEIGHBOURS, f"usually {other_role}", links.src)
        is_negative = (links.rating < 0).astype(float)
        terms = 1 - is_negative, is_negative, links.rating, is_negative - usual
        for total, term in zip(sums, terms, strict=True):
            add_in_order(total, links.dst, term)
    yield f"negative links {role}", np.log1p(negative)
    yield f"odds of positive links {role}", np.log((positive + 0.9) / (negative + 0.1))
    yield f"mean rating {role}", np.arcsinh(rating / (positive + negative + 1))
    yield f"unusual negative links {role}", surprise / (positive + negative + 1)


def _across(shard: Shard, anchor: str) -> Floats:
    """The links, of any relation, of the accounts that each node is anchored to."""
    total = np.zeros(shard.size)
    for piece in shard.pieces(shard.schema.undirected(anchor)):
        theirs = vectors.of_neighbours(shard, NEIGHBOURS, "all links", piece.entry_rows)
        add_in_order(total, piece.indices, theirs * piece.matrix.values)
    return total
