"""Why a pair is suggested: which of the source's own links lead to the target.

A reason counts and names only nodes that the source links to, so it can be shown to the source.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from lp_spark.graph.schema import Path, Schema, Step, spell
from lp_spark.measures.base import Measure
from lp_spark.measures.items import RP3
from lp_spark.measures.meta_paths import MetaPath
from lp_spark.measures.neighbours import AdamicAdar, SharedNeighbors
from lp_spark.measures.paths import PathLeg, PathMeasure, everyone

NAMED = 3
_MOST_SHORT_PATHS = 6


class Reason(NamedTuple):
    kind: str
    relation: str
    """Of the source's links that it counts."""
    wording: tuple[str, str]
    """For one, and for several. {} stands for their number."""
    chain: PathMeasure | None = None
    """Its last middle nodes are the ones that count. Without it, the reason holds for any pair."""
    is_named: bool = True
    is_last_resort: bool = False
    """It is sought only for the pairs that have no reason yet."""

    @property
    def is_backwards(self) -> bool:
        return isinstance(self.chain, _Backwards)


@dataclass(frozen=True)
class _Backwards(PathMeasure):
    """From the target to the source, so that the source's own links come last."""

    of: PathMeasure

    def legs(self, schema: Schema) -> list[PathLeg]:
        legs = self.of.legs(schema)[::-1]
        scales = [everyone, *(leg.scale for leg in legs)]
        return [
            PathLeg(schema.transposed(leg.links), scale)
            for leg, scale in zip(legs, scales, strict=False)
        ]


def reasons_for(measure: Measure, schema: Schema, is_ranking: bool) -> tuple[Reason, ...]:
    """In the order in which they are given."""
    if isinstance(measure, MetaPath) and len(path := schema.parse(measure.path)) > 1:
        return (_along(path, measure, schema),)
    if isinstance(measure, PathMeasure) and not isinstance(measure, MetaPath):
        return (_by_target(measure, schema),)
    target, paths = schema.target, measure.meta_paths(schema)
    read = {target.name, *(step.relation for path in paths for step in path)}
    short = (
        path
        for path in schema.paths(target.src_type, target.dst_type, 2)
        if {target.name} != {step.relation for step in path} <= read
    )
    first = [_by_target(RP3() if target.bipartite else AdamicAdar(), schema)]
    first += [_of_path(path, schema) for path in islice(short, _MOST_SHORT_PATHS)]
    last = [] if target.bipartite else [_by_target(RP3(), schema)]
    last += [_of_path(path, schema) for path in paths if len(path) > 2]
    if is_ranking and (word := measure.last_reason):
        last.append(Reason(word, "", (word, word)))
    return (*first, *(each._replace(is_last_resort=True) for each in last))


def _by_target(measure: PathMeasure, schema: Schema) -> Reason:
    name, chain = schema.target.name, _ending_at_source(measure, schema)
    if schema.target.bipartite:
        return Reason("own", name, ("you have", "you have"), chain)
    if isinstance(measure, SharedNeighbors):
        return Reason("shared", name, _counting("{} mutual %s", name), chain)
    return Reason("path", name, _counting("through {} of your %s", name, True), chain)


def _of_path(path: Path, schema: Schema) -> Reason:
    return _along(path, MetaPath(spell(path), "idf" if len(path) == 2 else "walk"), schema)


def _along(path: Path, measure: MetaPath, schema: Schema) -> Reason:
    target, chain = schema.target, _ending_at_source(measure, schema)
    name, noun = path[0].relation, schema.ends(path[0])[1]
    is_peer = noun == target.src_type
    if len(path) == 2 and path == schema.backwards(path):
        wording = _counting("{} mutual %s", name) if is_peer else _counting("{} %s in common", noun)
        return Reason("shared", name, wording, chain)
    if target.bipartite and path[0] == Step(target.name):
        return Reason("own", name, ("you have", "you have"), chain)
    wording = _counting("through {} of your %s", name if is_peer else noun, True)
    # To name them would tell the source what other customers have.
    return Reason("path", name, wording, chain, is_named=not (target.bipartite and is_peer))


def _ending_at_source(measure: PathMeasure, schema: Schema) -> PathMeasure:
    return measure if len(measure.legs(schema)) == 2 else _Backwards(measure)


def _counting(phrase: str, noun: str, is_always_plural: bool = False) -> tuple[str, str]:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        plural = f"{noun[:-1]}ies"
    else:
        plural = noun if noun.endswith("s") else f"{noun}s"
    return phrase % (plural if is_always_plural else noun), phrase % plural
