"""Listing the meta paths of a schema that are worth trying as features."""

from collections.abc import Iterator
from typing import NamedTuple

from lp_spark.graph.schema import Schema
from lp_spark.model.features.routes import Route, relation_of, relations_in

_PATHS_TRIED = 32
_MOST_HOPS, _MOST_COST = 6, 4
_MOST_OPEN = 20_000  # a schema with many relations has millions of paths


class _Path(NamedTuple):
    cost: int
    """Its hops, but for those that cross an anchor."""
    route: Route
    end_type: str


def schema_routes(schema: Schema) -> list[Route]:
    """The shortest meta paths that join the target's types through another relation."""
    target = schema.target
    found: list[_Path] = []
    open_paths = [_Path(0, (), target.src_type)]
    for _ in range(_MOST_HOPS):
        longer = [each for path in open_paths for each in _extensions(schema, path)]
        found += [
            path
            for path in longer
            if path.end_type == target.dst_type and relations_in(path.route) != {target.name}
        ]
        open_paths = sorted(longer)[:_MOST_OPEN]
    return [path.route for path in sorted(found, key=_precedence)[:_PATHS_TRIED]]


def _extensions(schema: Schema, path: _Path) -> Iterator[_Path]:
    for step in schema.steps_from(path.end_type):
        crosses = schema.relation(step.relation).anchor
        undoes_anchor = crosses and step.relation in relations_in(path.route[-1:])
        cost = path.cost if crosses else path.cost + 1
        if cost <= _MOST_COST and not undoes_anchor:
            yield _Path(cost, (*path.route, str(step)), schema.ends(step)[1])


def _precedence(path: _Path) -> tuple[float, int]:
    """Among long paths, those that say "both ends share something" are likeliest to matter."""
    relations = [relation_of(hop) for hop in path.route]
    favoured = path.cost > 2 and relations == relations[::-1]
    return path.cost - 1.5 if favoured else path.cost, len(path.route)
