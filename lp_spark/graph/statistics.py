"""What was read and what cleaning did to it: the counts that the driver holds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from lp_spark.graph.schema import LinkSet, Step


@dataclass
class RelationStatistics:
    rows: int = 0
    self_loops: int = 0
    unlisted: int = 0
    """Rows with an end that the node table does not list."""
    links: int = 0
    mirrored: int = 0
    """Undirected links that were listed in both directions."""

    @property
    def repeats(self) -> int:
        return self.rows - self.self_loops - self.unlisted - self.links


class StepStatistics(NamedTuple):
    """Of one relation in one direction. Degrees are those of the nodes that it leaves from."""

    rows: int = 0
    """As stored: with a weight, time or sign, repeated rows stay apart."""
    columns: int = 0
    links: int = 0
    linked: int = 0
    highest_degree: int = 0
    squared_degrees: float = 0.0
    lightest: float = float("inf")
    strongest: float = 0.0
    """The highest sum of a node's weights, if there are any."""
    earliest: float = float("inf")
    latest: float = -float("inf")

    def merged(self, other: "StepStatistics") -> "StepStatistics":
        ways = (sum, max, sum, sum, max, sum, min, max, min, max)
        return StepStatistics(*(way(both) for way, *both in zip(ways, self, other, strict=True)))  # type: ignore[operator]


@dataclass(frozen=True)
class GraphStatistics:
    nodes: Mapping[str, int]
    relations: Mapping[str, RelationStatistics]
    shards: int
    steps: Mapping[Step, StepStatistics]
    id_bytes: float
    """The mean size of an id."""
    table_bytes: int
    """The size of the node tables."""
    vectors: frozenset[tuple[str, str]] = frozenset()
    """Each node type whose table has a column of vectors, with that column."""

    def entries(self, links: LinkSet) -> int:
        """At most how many their matrix has."""
        return sum(self.steps[step].links for step in links.steps)

    def linked(self, links: LinkSet) -> int:
        """At about how many nodes any of them starts."""
        return sum(self.steps[step].linked for step in links.steps)

    def counts(self) -> dict[str, Any]:
        """What a run record shows."""
        relations = {
            name: asdict(each) | {"squared_degrees": self.squared_degrees(name)}
            for name, each in self.relations.items()
        }
        return {"nodes": dict(self.nodes), "relations": relations, "shards": self.shards}

    def squared_degrees(self, relation: str) -> float:
        """Summed over both directions' matrices."""
        own = (each for step, each in self.steps.items() if step.relation == relation)
        return sum(each.squared_degrees for each in own)

    @property
    def highest_degree(self) -> int:
        return max(each.highest_degree for each in self.steps.values())

    @property
    def node_count(self) -> int:
        return sum(self.nodes.values())

    @property
    def link_count(self) -> int:
        return sum(relation.links for relation in self.relations.values())
