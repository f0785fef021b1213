"""Node types, the relations between them, and paths along those relations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from lp_spark.errors import InputError, unknown

MOST_STEPS = 16


@dataclass(frozen=True)
class RelationSchema:
    name: str
    src_type: str = "node"
    dst_type: str = "node"
    directed: bool = False
    weighted: bool = False
    timed: bool = False
    signed: bool = False
    anchor: bool = False
    half_life: float | None = None
    """In seconds, as all times are."""
    now: float | None = None
    """Where ages are counted from, if not from the latest row."""
    restates: bool | None = None
    derived: bool = False
    """Made from the graph, under a name that no relation of the user's can have."""

    @property
    def bipartite(self) -> bool:
        return self.src_type != self.dst_type

    @property
    def symmetric(self) -> bool:
        """Whether (u, v) and (v, u) are one link."""
        return not (self.directed or self.bipartite)

    def __str__(self) -> str:
        traits = ["weighted", "timed", "signed", "anchor"]
        held = ", ".join(trait for trait in traits if getattr(self, trait))
        ends = f"{self.src_type} {'--' if self.symmetric else '->'} {self.dst_type}"
        return f"{self.name}: {ends}" + (f" ({held})" if held else "")


class Step(NamedTuple):
    """One relation, followed forwards or backwards."""

    relation: str
    reverse: bool = False

    def __str__(self) -> str:
        return "^" * self.reverse + self.relation


Path = tuple[Step, ...]


class LinkSet(NamedTuple):
    """The links of some steps together, as one matrix. With no step, each node links to itself."""

    steps: tuple[Step, ...]
    weighted: bool = True

    def unweighted(self) -> "LinkSet":
        return LinkSet(self.steps, weighted=False)


def spell(path: Path) -> str:
    return "/".join(map(str, path))


@dataclass(frozen=True)
class Schema:
    relations: Mapping[str, RelationSchema]
    targets: tuple[str, ...]
    """The relations to predict. Measures score the first."""
    pairs_restate: bool | None = None
    """As a relation's `restates`, for the pair features."""
    compared: str | None = None
    """A node type of the target. Measures then say how alike two nodes of that type are."""

    def __post_init__(self) -> None:
        for name, each in self.relations.items():
            if not each.derived and not re.fullmatch(r"\w[\w.-]*", name):
                raise InputError(
                    f"The relation name {name!r} cannot be used in a meta path. "
                    "Use letters, digits, '_', '.' and '-'."
                )
        for name in self.targets:
            self.relation(name)

    @property
    def target(self) -> RelationSchema:
        relation = self.relations[self.targets[0]]
        if self.compared:
            return replace(relation, src_type=self.compared, dst_type=self.compared)
        return relation

    @property
    def types(self) -> tuple[str, ...]:
        ends = ((relation.src_type, relation.dst_type) for relation in self.relations.values())
        return tuple(sorted({node_type for pair in ends for node_type in pair}))

    def relation(self, name: str | None = None) -> RelationSchema:
        if name is None:
            return self.target
        if name not in self.relations:
            raise unknown("relation", name, self.relations)
        return self.relations[name]

    def restating(self, name: str) -> bool | None:
        """Whether the user said that this relation's rows exist because the target's links do."""
        relation = self.relations[name]
        return False if relation.anchor and relation.restates is None else relation.restates

    def anchors_of(self, node_type: str) -> list[str]:
        return [
            name
            for name, each in self.relations.items()
            if each.anchor and node_type in (each.src_type, each.dst_type)
        ]

    def at_latest_rows(self) -> "Schema":
        """With ages counted from each relation's latest row, as they are after a time cut."""
        relations = {name: replace(each, now=None) for name, each in self.relations.items()}
        return replace(self, relations=relations)

    def targeting(self, name: str) -> "Schema":
        return replace(self, targets=(name, *(other for other in self.targets if other != name)))

    def comparing(self, node_type: str | None) -> "Schema":
        return replace(self, compared=node_type)

    def links_at(self, node_type: str) -> LinkSet:
        """The target's links, from their ends of this type. Within one type, from their `dst`."""
        return self.links(reverse=node_type == self.relations[self.targets[0]].dst_type)

    def links(self, relation: str | None = None, reverse: bool = False) -> LinkSet:
        """From `src` to `dst`, or back."""
        return LinkSet((self._step(self.relation(relation).name, reverse),))

    def undirected(self, relation: str | None = None) -> LinkSet:
        steps = {*self.links(relation).steps, *self.links(relation, reverse=True).steps}
        return LinkSet(tuple(sorted(steps)))

    def walkable(self, relation: str | None = None, reverse: bool = False) -> LinkSet:
        """What a walker may take: links by direction, and both ways between two types."""
        directed = self.relation(relation).directed
        return self.links(relation, reverse) if directed else self.undirected(relation)

    def transposed(self, links: LinkSet) -> LinkSet:
        """A step may also name a product of relations, which is never symmetric."""
        symmetric = [name for name, each in self.relations.items() if each.symmetric]
        steps = (Step(name, name not in symmetric and not back) for name, back in links.steps)
        return links._replace(steps=tuple(sorted(steps)))

    @property
    def steps(self) -> list[Step]:
        """Every relation, in each direction that it has."""
        return sorted({step for name in self.relations for step in self.undirected(name).steps})

    def ends(self, step: Step) -> tuple[str, str]:
        relation = self.relation(step.relation)
        ends = relation.src_type, relation.dst_type
        return (ends[1], ends[0]) if step.reverse else ends

    def backwards(self, path: Path) -> Path:
        return tuple(self._step(step.relation, not step.reverse) for step in reversed(path))

    def steps_from(self, node_type: str) -> list[Step]:
        steps = {self._step(name, reverse) for name in self.relations for reverse in (False, True)}
        return sorted(step for step in steps if self.ends(step)[0] == node_type)

    def paths(self, start: str, end: str, length: int) -> Iterator[Path]:
        """Every path of exactly `length` steps between two types."""
        if length == 0:
            yield from [()] * (start == end)
            return
        for step in self.steps_from(start):
            for rest in self.paths(self.ends(step)[1], end, length - 1):
                yield (step, *rest)

    def parse(self, text: str) -> Path:
        """Read `follow/^follow`, and check that it joins the target's two types."""
        words = [word.strip() for word in text.split("/")]
        if len(words) > MOST_STEPS:
            raise InputError(f"The meta path has {len(words)} steps; the limit is {MOST_STEPS}.")
        path = tuple(self._step(word.lstrip("^ "), word.startswith("^")) for word in words)
        for number, (before, step) in enumerate(pairwise(path), start=2):
            reached, needed = self.ends(before)[1], self.ends(step)[0]
            if reached != needed:
                raise InputError(
                    f"Step {number} of the meta path {text!r}, '{step}', starts at {needed}, but "
                    f"'{before}' ends at {reached}. Steps from {reached}: "
                    f"{', '.join(map(str, self.steps_from(reached)))}."
                )
        ends = self.ends(path[0])[0], self.ends(path[-1])[1]
        wanted = self.target.src_type, self.target.dst_type
        if ends != wanted:
            fitting = [spell(each) for length in (2, 3) for each in self.paths(*wanted, length)]
            raise InputError(
                f"The meta path {text!r} leads from {ends[0]} to {ends[1]}, but the target "
                f"{self.target.name!r} links {wanted[0]} to {wanted[1]}. "
                f"Paths that fit: {', '.join(fitting[:6])}."
            )
        return path

    def _step(self, name: str, reverse: bool) -> Step:
        return Step(name, not self.relation(name).symmetric and reverse)
