"""A view: the stored rows under a filter and a weighting, as one task sees them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from lp_spark.errors import InputError
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.rows import Links, Rows
from lp_spark.graph.schema import LinkSet, RelationSchema, Schema, Step
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys, Offsets
from lp_spark.kernels.hashing import pair_keys
from lp_spark.kernels.masks import Mask

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class GraphView:
    """Every matrix is `size` × `size`, over all nodes. `relation=None` is the target."""

    schema: Schema
    nodes: Nodes
    stored: Mapping[Step, Rows]
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    """Side tables by name. A node table is `nodes:<type>`."""
    seed: int = 0
    max_degree: int | None = None
    added: Mapping[Step, Adjacency] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.nodes.size

    @property
    def target(self) -> RelationSchema:
        return self.schema.target

    def adjacency(self, relation: str | None = None, reverse: bool = False) -> Adjacency:
        """The weighted links from `src` to `dst`, or their transpose."""
        return self.matrix(self.schema.links(relation, reverse))

    def undirected(self, relation: str | None = None) -> Adjacency:
        """The links with direction ignored."""
        return self.matrix(self.schema.undirected(relation))

    def walkable(self, relation: str | None = None, reverse: bool = False) -> Adjacency:
        """The links that a walker may take: by direction, and both ways between two types."""
        return self.matrix(self.schema.walkable(relation, reverse))

    def matrix(self, links: LinkSet) -> Adjacency:
        if not links.steps:
            return Adjacency.identity(self.size)
        step = links.steps[0]  # `remember` may hold a product of relations under its name
        if len(links.steps) == 1:
            matrix = self.remember(step, lambda: self._weigh(step))
        else:
            each_way = (self.matrix(LinkSet((each,))) for each in links.steps)
            matrix = self.remember(links.steps, lambda: reduce(Adjacency.union, each_way))
        return matrix if links.weighted else matrix.unweighted()

    def degrees(self, links: LinkSet) -> Offsets:
        return self.matrix(links).degrees

    def strengths(self, links: LinkSet) -> Floats:
        return self.matrix(links).strengths

    def linked(self, links: LinkSet) -> int:
        return int(np.count_nonzero(self.degrees(links)))

    def entries(self, relation: str | None = None, reverse: bool = False) -> Links:
        """The history of each stored entry of `adjacency`, in its order."""
        return self.stored[self._step(relation, reverse)].entries()

    def links(self, relation: str | None = None) -> Links:
        """Each link once."""
        entries = self.entries(relation)
        if not self.schema.relation(relation).symmetric:
            return entries
        once = entries.src < entries.dst
        return Links(*(column[once] for column in entries))  # type: ignore[arg-type]

    def pair_keys(self, src: Indices, dst: Indices, relation: str | None = None) -> Keys:
        """A hash of each pair, the same both ways where they are one link."""
        keys = self.nodes.keys
        return pair_keys(keys[src], keys[dst], self.schema.relation(relation).symmetric)

    @cached_property
    def present(self) -> Flags:
        """The nodes that have a link in this view, or stand in a node table."""
        present = np.zeros(self.size, np.bool_)
        for rows in self.stored.values():
            present |= rows.pairs.degrees > 0
        for node_type in self.schema.types:
            if f"nodes:{node_type}" in self.tables:
                present |= self.nodes.is_type(node_type)
        return present

    def mask(self, allowed: Flags | None = None) -> Mask:
        """Every new pair of the target's types, or those that end in an `allowed` node."""

        def build() -> Mask:
            of_type, nothing = self.nodes.is_type(self.target.dst_type), Adjacency.empty(self.size)
            known = nothing if self.schema.compared else self.adjacency().unweighted()
            return Mask(of_type, known, nothing, np.zeros(self.size, np.int32))

        mask = self.remember(Mask, build)
        return mask if allowed is None else mask._replace(allowed=mask.allowed & allowed)

    def latest(self, relation: str | None = None) -> float:
        """The time that ages are counted from."""
        described = self.schema.relation(relation)
        if described.now is not None:
            return described.now
        times = self.stored[Step(described.name)].columns.get("time")
        return float(times.max()) if times is not None and len(times) else np.nan

    def attribute(self, node_type: str, column: str) -> pa.Array:
        """A column of the type's node table, by node number, and null for all other nodes."""
        table = self.tables.get(f"nodes:{node_type}")
        if table is None:
            raise InputError(f"{column!r} needs a table of the {node_type} nodes. Give --nodes.")
        return self.nodes.column(node_type, table, column)

    def before(self, time: float) -> "GraphView":
        """Only the rows earlier than `time`, in every relation that has times."""
        stored = {
            step: rows.where(rows.columns["time"] < time) if "time" in rows.columns else rows
            for step, rows in self.stored.items()
        }
        return replace(self, schema=self.schema.at_latest_rows(), stored=stored)

    def without(self, src: Indices, dst: Indices, relation: str | None = None) -> "GraphView":
        """Without these links, and all their rows."""
        described = self.schema.relation(relation)
        stored = dict(self.stored)
        forward, backward = Step(described.name), self._step(relation, reverse=True)
        if described.symmetric:
            stored[forward] = stored[forward].without(np.append(src, dst), np.append(dst, src))
        else:
            stored[forward] = stored[forward].without(src, dst)
            stored[backward] = stored[backward].without(dst, src)
        return replace(self, stored=stored)

    def with_links(
        self, src: Indices, dst: Indices, weights: Floats, relation: str | None = None
    ) -> "GraphView":
        """With predicted links added to `adjacency`. Having no history, they are not in `links`."""
        added = dict(self.added)
        for reverse, ends in ((False, (src, dst)), (True, (dst, src))):
            step, more = (
                self._step(relation, reverse),
                Adjacency.from_pairs(self.size, *ends, weights),
            )
            added[step] = added[step].union(more) if step in added else more
        return replace(self, added=added)

    def recent(self, half_life: float | None) -> "GraphView":
        """With rows weighted by recency, in every relation that has times."""
        return self._changing(half_life=half_life)

    def targeting(self, relation: str) -> "GraphView":
        return replace(self, schema=self.schema.targeting(relation))

    def comparing(self, node_type: str | None) -> "GraphView":
        return replace(self, schema=self.schema.comparing(node_type))

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once per view, for all the measures that need it."""
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]  # type: ignore[no-any-return]

    @cached_property
    def _memory(self) -> dict[Hashable, Any]:
        return {}

    def _step(self, relation: str | None, reverse: bool) -> Step:
        return self.schema.links(relation, reverse).steps[0]

    def _weigh(self, step: Step) -> Adjacency:
        half_life = self.schema.relation(step.relation).half_life
        now = np.nan if half_life is None else self.latest(step.relation)
        links = self.stored[step].weighted(half_life, now)
        return links.union(self.added[step]) if step in self.added else links

    def _changing(self, **changes: Any) -> "GraphView":
        relations = {name: replace(each, **changes) for name, each in self.schema.relations.items()}
        return replace(self, schema=replace(self.schema, relations=relations))
