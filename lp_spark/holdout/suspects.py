"""Which relations, and which meta paths along them, might give links away."""

from collections.abc import Iterator
from itertools import combinations, islice, pairwise

import numpy as np

from lp_spark.graph.schema import Path, Schema, Step
from lp_spark.graph.view import GraphView
from lp_spark.kernels.arrays import distinct

_ANY_PATH_STEPS, _MOST_STEPS, _PATHS_PER_RELATION, _MOST_OPEN = 4, 8, 16, 20_000
_CATEGORY_SIZE = 8


def undeclared(schema: Schema) -> set[str]:
    """The other relations that are not said to be known beforehand."""
    others = (name for name in schema.relations if name != schema.target.name)
    return {name for name in others if schema.restating(name) is not False}


def declaring(schema: Schema) -> str | None:
    """Hiding and checking other relations takes the whole graph. This says how to do without."""
    names = " and ".join(map(repr, sorted(undeclared(schema))))
    return f"set restates = false on {names}, if those rows are known beforehand" if names else None


def doubted_relations(view: GraphView, by_time: bool) -> set[str]:
    """Those that neither the user nor a time cut has cleared."""
    schema = view.schema
    return {
        name
        for name in undeclared(schema)
        if schema.restating(name) or not (by_time and _has_fine_times(view, name))
    }


def suspect_paths(view: GraphView, doubted: set[str]) -> set[Path]:
    """Each relation's shortest. Those to another network are evidence in their own right."""
    schema = view.schema
    categories = {name for name in doubted if _is_category(view, name)}

    def through(name: str) -> Iterator[Path]:
        for path in _all_paths(schema, doubted):
            if name in relations_of(path) and not _is_padded(schema, path, doubted):
                yield from [path] * (not _only_compares(path, categories, doubted))

    return {path for name in doubted for path in islice(through(name), _PATHS_PER_RELATION)}


def relations_of(path: Path) -> set[str]:
    return {step.relation for step in path}


def _has_fine_times(view: GraphView, name: str) -> bool:
    """A row dated by its week may be from after a cut within that week."""
    if not view.schema.relation(name).timed:
        return False
    own, theirs = (view.stored[Step(each)].columns["time"] for each in (name, view.target.name))
    rows = len(own) / (1 + view.schema.relation(name).symmetric)
    return len(distinct(own)) >= min(len(distinct(theirs)), rows) / 2


def _is_category(view: GraphView, name: str) -> bool:
    """Whether each node has at most one value, which it shares with many."""
    sizes = view.adjacency(name, reverse=True).degrees
    is_single = view.schema.relation(name).bipartite and view.adjacency(name).degrees.max() <= 1
    return bool(is_single and np.square(sizes, dtype=float).sum() >= _CATEGORY_SIZE * sizes.sum())


def _only_compares(path: Path, categories: set[str], doubted: set[str]) -> bool:
    """Whether it only asks if two nodes share a category, which cannot single out a link."""
    compared = sum(
        step.relation in categories and not step.reverse and after == Step(step.relation, True)
        for step, after in pairwise(path)
    )
    return 2 * compared == sum(step.relation in doubted for step in path)


def _all_paths(schema: Schema, doubted: set[str]) -> Iterator[Path]:
    """By length. The long ones take no relation twice."""
    paths: list[Path] = [()]
    for length in range(1, _MOST_STEPS + 1):
        paths = [
            (*path, step)
            for path in paths
            for step in schema.steps_from(_end(schema, path))
            if step.relation in doubted or not schema.relation(step.relation).anchor
            if length <= _ANY_PATH_STEPS or len(relations_of((*path, step))) == length
        ][:_MOST_OPEN]
        yield from (path for path in paths if _end(schema, path) == schema.target.dst_type)


def _is_padded(schema: Schema, path: Path, doubted: set[str]) -> bool:
    """Whether it is a cleared path with a detour, and so knows the links by that path's right."""
    for start, end in combinations(range(len(path) + 1), 2):
        rest = relations_of((*path[:start], *path[end:]))
        is_loop = _end(schema, path[:start]) == _end(schema, path[:end])
        if is_loop and rest - {schema.target.name} and not rest & doubted:
            return True
    return False


def _end(schema: Schema, path: Path) -> str:
    return schema.ends(path[-1])[1] if path else schema.target.src_type
