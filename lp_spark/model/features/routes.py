"""Routes: meta paths whose steps may also ignore direction, keep one sign, or be predictions.

A hop is a relation's name after some marks: `^` backwards, `~` either way, `+` and `-` only the
links of that sign, `?` the links that the relation's own model predicts.
"""

from collections.abc import Iterable
from itertools import product

from lp_spark.graph.schema import RelationSchema

Route = tuple[str, ...]

MARKS = "^~+-?"
LONGEST_WALK = 8


def relation_of(hop: str) -> str:
    return hop.lstrip(MARKS)


def marks_of(hop: str) -> str:
    return hop.removesuffix(relation_of(hop))


def reversed_hop(hop: str) -> str:
    return hop.replace("^", "") if "^" in hop else f"^{hop}"


def predicted_hop(relation: str) -> str:
    return f"?{relation}"


def spell_routes(routes: Iterable[Route]) -> str:
    return ", ".join("/".join(route) for route in routes)


def relations_in(*routes: Route) -> set[str]:
    return {relation_of(hop) for route in routes for hop in route}


def beginnings(routes: Iterable[Route]) -> set[Route]:
    """The steps that walking all the routes takes, each named by the route up to it."""
    return {route[:end] for route in routes for end in range(1, len(route) + 1)}


def walks(target: RelationSchema) -> list[Route]:
    """The target's own walks of each length, with direction ignored."""
    name = target.name
    if target.bipartite:
        return [(name, *(f"^{name}", name) * turns) for turns in (1, 2)]
    hop = f"~{name}" if target.directed else name
    return [(hop,) * length for length in range(2, LONGEST_WALK + 1)]


def oriented_routes(target: RelationSchema) -> list[Route]:
    """The short routes that tell a directed or signed target's links apart."""
    name, routes = target.name, []
    ahead, back = name, f"^{name}"
    if target.directed and not target.bipartite:
        routes += [(back,), *product((ahead, back), repeat=2), (ahead, back, ahead)]
    if target.signed:
        # What those who judge like the source, or unlike it, make of the other end.
        routes += [
            (f"{own}{name}", f"^{theirs}{name}", f"{verdict}{name}")
            for own, theirs, verdict in product("+-", repeat=3)
        ]
    if target.signed and not target.bipartite:
        hops = [f"{way}{sign}{name}" for way in ("", "^") for sign in "+-"]
        routes += [(hop,) for hop in hops[2:]] + list(product(hops, repeat=2))
    return routes
