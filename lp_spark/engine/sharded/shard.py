"""One shard, as a task holds it: its own nodes, and the links that end in them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.planner import BYTES_PER_ROW
from lp_spark.engine.sharded.stored_rows import StoredRows, numbers_in
from lp_spark.engine.transport.blocks import Block, Received
from lp_spark.engine.transport.store import ColumnFile
from lp_spark.graph.coding import as_ids
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.partition import EVERY_NODE, Partition
from lp_spark.graph.rows import Links, Rows
from lp_spark.graph.schema import LinkSet, Schema, Step
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import UNWEIGHTED, Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.row_products import add_in_order
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Frontier

Value = TypeVar("Value")

# An entry is held as read and as renumbered, and a result as found, as kept and as merged.
_BYTES_PER_ENTRY = 192


@dataclass(frozen=True)
class ShardLayout:
    """What every task knows of the graph. None of it is as long as the graph has nodes."""

    schema: Schema
    partition: Partition
    statistics: GraphStatistics
    budget: Budget
    seed: int = 0
    max_degree: int | None = None

    @property
    def entries(self) -> int:
        """How many a task works on at once."""
        return min(self.budget.batch // _BYTES_PER_ENTRY, 4_000_000)


class Matrix(NamedTuple):
    """Some rows in memory. `places` says which of them belongs to each of some nodes, or −1."""

    links: Adjacency
    places: Indices


class Window(NamedTuple):
    """Some of a shard's rows, as a view. Its row i belongs to the node `near[i]`."""

    near: Indices
    view: GraphView


class Shard:
    """Rows are numbered as in the graph, and columns as the shard numbers its own nodes."""

    def __init__(self, layout: ShardLayout, received: Received, number: int) -> None:
        self.layout, self.number, self._received = layout, number, received
        self.schema, self.seed, self.max_degree = layout.schema, layout.seed, layout.max_degree
        self.partition, self.size = layout.partition, layout.partition.size(number)
        self._memory: dict[Hashable, Any] = {}
        self._held: tuple[LinkSet, Adjacency, Lookup] | None = None

    def blocks(self, kind: str) -> list[Block]:
        return self._received(kind, self.number)

    def stored(self, *kinds: str) -> StoredRows:
        return StoredRows(block for kind in kinds for block in self.blocks(kind))

    def kept(self, kind: str, column: str) -> Any:
        """A column that it sent `to_itself`."""
        return self.blocks(kind)[0][column]

    def to_itself(self, kind: str, **columns: Any) -> Block:
        return Block(kind, columns, self.number)

    def to_owners(self, kind: str, rows: SparseRows) -> Iterator[Block]:
        return (Block.of_rows(kind, part, owner) for owner, part in self.partition.by_owner(rows))

    @cached_property
    def nodes(self) -> Nodes:
        types = self.schema.types
        return Nodes({each: as_ids(self.blocks(f"nodes:{each}")[0]["ids"]) for each in types})

    @cached_property
    def numbers(self) -> Indices:
        """The graph's number for each of its own."""
        return self.partition.numbers(self.number)

    def own(self, node_type: str) -> Indices:
        """The graph's numbers for its nodes of one type."""
        return numbers_in(self.partition.span(node_type, self.number))

    def local(self, nodes: Indices) -> Indices:
        return self.partition.local(self.number, nodes)

    def attribute(self, node_type: str, column: str) -> pa.Array:
        tables = [each.table() for each in self.blocks(f"table:nodes:{node_type}")]
        return self.nodes.column(node_type, pa.concat_tables(tables), column)

    @cached_property
    def present(self) -> Flags:
        """Its nodes that have a link, or stand in a node table."""
        present = np.zeros(self.size, np.bool_)
        for piece in self.stored(*map(links_kind, self.schema.steps)).within(EVERY_NODE):
            present[piece.indices] = True
        for node_type in self.schema.types:
            if self.blocks(f"table:nodes:{node_type}"):
                present |= self.nodes.is_type(node_type)
        return present

    def windows(self, relation: str) -> Iterator[Window]:
        """A relation's rows in both directions, a few near ends at a time."""
        described, steps = self.schema.relation(relation), self.schema.undirected(relation).steps
        timed = replace(described, now=self._now(steps[0]))
        schema = replace(self.schema, relations={**self.schema.relations, relation: timed})
        for _, near, stored in self._in_windows(steps):
            yield Window(near, GraphView(schema, self.nodes, stored))

    def entries(self, step: Step) -> Iterator[Links]:
        """The links that end here along a step. `src` is the graph's number, `dst` its own."""
        for _, near, stored in self._in_windows([step]):
            links = stored[step].entries()
            yield links._replace(src=near[links.src])

    def links(self, relation: str) -> Iterator[Links]:
        """The same, such that all the shards together have each link once."""
        for links in self.entries(Step(relation)):
            if self.schema.relation(relation).symmetric:
                once = np.flatnonzero(links.src < self.numbers[links.dst])
                yield Links._make(column[once] for column in links)
            else:
                yield links

    def holds(self, links: LinkSet, src: Indices, dst: Indices) -> Flags:
        """Whether any of these links leads from each `src` to its own `dst`."""
        return self.stored(*map(links_kind, links.steps)).contains(src, dst)

    def degrees(self, links: LinkSet) -> Offsets:
        return self.strengths(links.unweighted()).astype(np.int64)

    def strengths(self, links: LinkSet) -> Floats:
        """It holds the links that start at its nodes too, as those that end there, backwards."""

        def add_up() -> Floats:
            sums = np.zeros(self.size)
            for piece in self.pieces(self.schema.transposed(links)):
                add_in_order(sums, piece.indices, piece.weights)
            return sums

        links = self._plainest(links)
        return self.remember(("strengths", links), add_up)

    def linked(self, links: LinkSet) -> int:
        return self.layout.statistics.linked(links)

    def rows(self, links: LinkSet) -> StoredRows:
        links = self._plainest(links)
        return self.remember(links, lambda: StoredRows(self._cleaned(links)))

    def pieces(self, links: LinkSet) -> Iterator[SparseRows]:
        """All the rows, in order, a few at a time."""
        for block in self.rows(links).blocks:
            yield from block.rows().pieces(self.layout.entries)

    def matrix(self, links: LinkSet, nodes: Indices, keep: bool = True) -> Matrix | None:
        """The rows of these nodes, or None if they are too large to hold together.

        With `keep`, it reads all of the matrix if that fits, and holds it for later calls.
        """
        links = self._plainest(links)
        if keep and (self._held is None or self._held[0] != links):
            self._held = None
            self._held = self._whole(links) if self.fits(links) else None
        if self._held and self._held[0] == links:
            return Matrix(self._held[1], self._held[2].find(nodes))
        needed, stored = distinct(nodes), self.rows(links)
        if len(needed) > 1 and stored.counts(needed).sum() > self.layout.entries:
            return None
        return Matrix(stored.take(needed).matrix, Lookup.of(needed).find(nodes))

    def frontier(self, first: Adjacency | None = None) -> Frontier:
        """An accumulator over its own nodes, with room for any row of `first`."""
        longest = 0 if first is None else int(first.degrees.max(initial=0))
        usual = self.remember(Frontier, lambda: Frontier.allocate(self.size))
        if longest <= self.size:
            return usual
        return usual._replace(nodes=np.empty(longest, np.int32), values=np.empty(longest))

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]  # type: ignore[no-any-return]

    def release(self) -> None:
        """Free its memory for the task's next shard."""
        self._memory, self._held = {}, None
        for name in ("nodes", "numbers", "present"):
            vars(self).pop(name, None)
        pa.system_memory_pool().release_unused()  # or the allocator would hold on to it

    def _plainest(self, links: LinkSet) -> LinkSet:
        relations = (self.schema.relations.get(step.relation) for step in links.steps)
        has_weights = any(each is None or each.weighted for each in relations)
        return links if has_weights else links.unweighted()

    def fits(self, links: LinkSet) -> bool:
        count, size = self.rows(links).shape
        needed = count * BYTES_PER_ROW + size * (12 if links.weighted else 4)
        return needed <= self.layout.budget.links

    def _whole(self, links: LinkSet) -> tuple[LinkSet, Adjacency, Lookup]:
        blocks, (count, size) = self.rows(links).blocks, self.rows(links).shape
        if len(blocks) == 1:
            whole = blocks[0].rows().read()
            return links, whole.matrix, Lookup.of(whole.rows)
        rows, indptr = np.empty(count, np.int32), np.zeros(count + 1, np.int32)
        indices, weights = (
            np.empty(size, np.int32),
            np.empty(size) if links.weighted else UNWEIGHTED,
        )
        count = size = 0
        for piece in self.pieces(links):
            own, entries = slice(count, count + len(piece.rows)), slice(size, size + piece.size)
            rows[own], indptr[1:][own] = piece.rows, piece.indptr[1:] + size
            indices[entries], weights[entries] = piece.indices, piece.weights
            count, size = own.stop, entries.stop
        return links, Adjacency(indptr, indices, weights), Lookup.of(rows)  # type: ignore[arg-type]

    def _cleaned(self, links: LinkSet) -> Iterator[Block]:
        """One entry for each link, with repeated rows merged and both directions together."""
        if not links.steps:
            own = np.arange(self.size, dtype=np.int32)
            yield Block.of_rows("", SparseRows.of_nodes(self.numbers, indices=own))
            return
        counted = self.layout.statistics.steps.get(links.steps[0])  # a product has none
        if len(links.steps) == 1 and not (counted and counted.columns):
            for block in self.blocks(links_kind(links.steps[0])):
                yield block if links.weighted else block.without("weights")
            return
        file = ColumnFile()
        for span, near, stored in self._in_windows(links.steps):
            each_way = (
                rows.weighted(self.schema.relation(step.relation).half_life, self._now(step))
                if links.weighted
                else rows.links
                for step, rows in stored.items()
            )
            merged = file.spooled(SparseRows.of_matrix(near, reduce(Adjacency.union, each_way)))
            columns = {"rows": merged.rows, "indptr": merged.indptr, **merged.columns}
            yield Block("", columns, sources=span)

    def _in_windows(
        self, steps: Sequence[Step]
    ) -> Iterator[tuple[range, Indices, dict[Step, Rows]]]:
        """Ranges of near ends, those among them that have a row here, and each step's rows."""
        stored, most = {step: self.stored(links_kind(step)) for step in steps}, self.layout.entries
        blocks = [block.rows() for each in stored.values() for block in each.blocks]
        starts = [each.rows[:][each.cuts(most // 2)[:-1]] for each in blocks]
        for low, high in pairwise(distinct(np.concatenate([*starts, [EVERY_NODE.stop]])).tolist()):
            parts = {step: list(each.within(range(low, high))) for step, each in stored.items()}
            near = distinct(np.concatenate([part.rows for own in parts.values() for part in own]))
            gathered = {
                step: SparseRows.gathered(near, own.__iter__) for step, own in parts.items()
            }
            yield range(low, high), near, {step: Rows.of(own) for step, own in gathered.items()}

    def _now(self, step: Step) -> float:
        """The time that ages are counted from."""
        now = self.schema.relation(step.relation).now
        return self.layout.statistics.steps[step].latest if now is None else now
