"""What a measure may know of nodes, whether they are the whole graph's or one shard's."""

from typing import Protocol

import pyarrow as pa

from lp_spark.graph.nodes import Nodes
from lp_spark.graph.schema import LinkSet, Schema
from lp_spark.kernels.compiled import Floats, Offsets


class NodeFacts(Protocol):
    """Arrays have a value for each of `nodes`, and count links to any node of the graph."""

    @property
    def schema(self) -> Schema: ...

    @property
    def nodes(self) -> Nodes: ...

    @property
    def size(self) -> int: ...

    @property
    def seed(self) -> int: ...

    @property
    def max_degree(self) -> int | None: ...

    def attribute(self, node_type: str, column: str) -> pa.Array:
        """A column of the type's node table, and null for all other nodes."""

    def degrees(self, links: LinkSet) -> Offsets:
        """How many of these links start at each node."""

    def strengths(self, links: LinkSet) -> Floats:
        """The sum of their weights."""

    def linked(self, links: LinkSet) -> int:
        """At how many nodes of the whole graph any of them starts."""
