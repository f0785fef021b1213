"""What was read and what cleaning did to it: the counts that the driver holds."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass
class RelationStatistics:
    rows: int = 0
    self_loops: int = 0
    unlisted: int = 0
    """Rows with an end that the node table does not list."""
    links: int = 0
    mirrored: int = 0
    """Undirected links that were listed in both directions."""
    squared_degrees: float = 0.0
    """Summed over both directions' matrices."""

    @property
    def repeats(self) -> int:
        return self.rows - self.self_loops - self.unlisted - self.links


@dataclass(frozen=True)
class GraphStatistics:
    nodes: Mapping[str, int]
    relations: Mapping[str, RelationStatistics]
    shards: int

    @property
    def node_count(self) -> int:
        return sum(self.nodes.values())

    @property
    def link_count(self) -> int:
        return sum(relation.links for relation in self.relations.values())
