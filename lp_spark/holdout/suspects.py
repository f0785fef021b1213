"""Which relations, and which meta paths along them, might give links away."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, pairwise
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.graph.chunks import lowest_keys, sketched_count
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.schema import Path, Schema, Step
from lp_spark.holdout.profiles import STAGE
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.hashing import salted

_ANY_PATH_STEPS, _MOST_STEPS, _PATHS_PER_RELATION, _MOST_OPEN = 4, 8, 16, 20_000
_CATEGORY_SIZE = 8


def undeclared(schema: Schema) -> set[str]:
    """The other relations that are not said to be known beforehand."""
    others = (name for name in schema.relations if name != schema.target.name)
    return {name for name in others if schema.restating(name) is not False}


def restating_remedy(schema: Schema) -> str | None:
    """Deriving a relation again takes the whole graph. If one needs that, this says what to do."""
    names = " and ".join(
        repr(name) for name in sorted(undeclared(schema)) if schema.restating(name)
    )
    return f"leave out {names}, which has restates = true" if names else None


class Survey(NamedTuple):
    """What the rows of each relation look like."""

    times: Mapping[str, int]
    """About how many distinct times it has, if it has any."""
    rows: Mapping[str, float]
    categories: set[str]
    """The relations in which each node has at most one value, which it shares with many."""
    sharing_rows: set[str]
    """Those that were read from the same rows as the target."""

    @staticmethod
    def of(job: Job) -> "Survey":
        found, relations = job.at_shards(STAGE, _survey, links=True), job.schema.relations
        times = {
            name: sketched_count(lowest_keys(distinct(found.joined(f"times of {name}", np.uint64))))
            for name, each in relations.items()
            if each.timed
        }
        rows = {
            name: found.total(f"rows of {name}") / (1 + each.symmetric)
            for name, each in relations.items()
        }
        categories = set()
        for name in (name for name, each in relations.items() if each.bipartite):
            most, members, pairs = np.array(found.values(f"sizes of {name}")).T
            if most.max() <= 1 and pairs.sum() >= _CATEGORY_SIZE * members.sum():
                categories.add(name)
        return Survey(times, rows, categories, set(found.values("shares_rows")))

    def doubted(self, schema: Schema, by_time: bool) -> set[str]:
        """The relations that neither the user nor a time cut has cleared."""

        def has_fine_times(name: str) -> bool:
            """A row dated by its week may be from after a cut within that week."""
            enough = min(self.times[schema.target.name], self.rows[name]) / 2
            return name in self.times and self.times[name] >= enough

        return {
            name
            for name in undeclared(schema)
            if schema.restating(name) or not (by_time and has_fine_times(name))
        }


def suspect_paths(schema: Schema, doubted: set[str], categories: set[str]) -> set[Path]:
    """Each relation's shortest. Those to another network are evidence in their own right."""

    def through(name: str) -> Iterator[Path]:
        for path in _all_paths(schema, doubted):
            if name in relations_of(path) and not _is_padded(schema, path, doubted):
                yield from [path] * (not _only_compares(path, categories & doubted, doubted))

    return {path for name in doubted for path in islice(through(name), _PATHS_PER_RELATION)}


def relations_of(path: Path) -> set[str]:
    return {step.relation for step in path}


def _survey(shard: Shard) -> Iterator[Block]:
    schema = shard.schema
    for name, relation in schema.relations.items():
        stored, sketch = shard.stored(links_kind(Step(name))), np.empty(0, np.uint64)
        yield to_driver(**{f"rows of {name}": stored.shape[1]})
        if any(f"origin:{schema.target.name}" in block.columns for block in stored.blocks):
            yield to_driver(shares_rows=name)
        for rows in stored.within(EVERY_NODE, ["time"]) if relation.timed else ():
            sketch = lowest_keys(sketch, salted(distinct(rows.columns["time"]).view(np.uint64)))
        yield arrays_to_driver(**{f"times of {name}": sketch})
        if relation.bipartite:
            sizes = shard.strengths(schema.links(name, reverse=True).unweighted())
            most = shard.degrees(schema.links(name)).max()
            yield to_driver(**{f"sizes of {name}": (most, sizes.sum(), sizes @ sizes)})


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
