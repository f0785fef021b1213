"""The steps of building shards that run in tasks, and the notes that they send to the driver."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from lp_spark.engine import parcels
from lp_spark.engine.routing import NOTE, Batches, Parcels
from lp_spark.engine.shelf import Shelf
from lp_spark.graph.chunks import Chunk, Coded, distinct_in_order, number
from lp_spark.graph.coding import TEXT
from lp_spark.graph.nodes import Nodes, shard_of
from lp_spark.graph.rows import Unsorted, sort_rows
from lp_spark.graph.schema import Schema, Step
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.hashing import id_keys

Value = TypeVar("Value")


class Numbered(NamedTuple):
    node_type: str
    nodes: int


class Sorted(NamedTuple):
    step: Step
    entries: int
    mirrored: int
    squared_degrees: float
    highest_degree: int


def load_nodes(schema: Schema, inbox: parcels.Inbox) -> tuple[Nodes, dict[str, list[range]]]:
    """The nodes, and for each type the run of numbers that each shard owns."""
    pieces: dict[str, list[pa.Array]] = {node_type: [] for node_type in schema.types}
    for node_type, _, ids in sorted(inbox["nodes"], key=lambda piece: piece[:2]):
        pieces[node_type].append(ids)
    nodes = Nodes({node_type: pa.concat_arrays(ids) for node_type, ids in pieces.items()})
    owned = {}
    for node_type, ids in pieces.items():
        cuts = offsets(np.array([len(each) for each in ids])) + nodes.spans[node_type].start
        owned[node_type] = [range(*run) for run in pairwise(cuts)]
    return nodes, owned


@dataclass(frozen=True)
class Builder:
    """The steps that run in tasks."""

    schema: Schema
    shards: int
    listed: frozenset[str]
    textual: frozenset[str]
    shelf: Shelf = field(default_factory=Shelf)
    threads: int = 1

    def build_one_shard(self, batches: Batches) -> Parcels:
        inbox = parcels.receive(batches)
        yield from _node_tables(inbox)
        ends = [coded for each in (*inbox["chunk"], *inbox["listed"]) for coded in self._ends(each)]

        def numbered(node_type: str) -> tuple[str, int, pa.Array]:
            lists = [coded.ids for coded in ends if coded.node_type == node_type]
            return node_type, 0, self._distinct(node_type, lists)

        for piece in self._map(numbered, self.schema.types):
            inbox["nodes"].append(piece)
            yield from self._node_parcels(*piece)
        nodes, owned = load_nodes(self.schema, inbox)
        unsorted: list[Unsorted] = []
        in_numbers = partial(number, schema=self.schema, nodes=nodes)
        for rows, dropped in self._map(in_numbers, inbox["chunk"]):
            unsorted += rows
            yield from parcels.pack(NOTE, dropped)
        yield from self._sort(unsorted, {kind: runs[0] for kind, runs in owned.items()})

    def route_ids(self, batches: Batches) -> Parcels:
        for shard in range(self.shards):
            yield from parcels.pack("shard", shard, shard)
        for part, value in parcels.unpack(batches):
            if part.startswith("table:"):
                yield from parcels.pack(part, value, 0)
                continue
            for node_type, ids, _ in self._ends(value):
                ids = ids.cast(self._kind(node_type))
                owners = shard_of(id_keys(ids, node_type), self.shards)
                for shard, rows in enumerate(_group(owners, self.shards)):
                    yield from parcels.pack(f"ids:{node_type}", ids.take(rows), shard)

    def number_nodes(self, batches: Batches) -> Parcels:
        inbox = parcels.receive(batches)
        (shard,) = set(inbox["shard"])
        yield from _node_tables(inbox)
        for node_type in self.schema.types:
            ids = self._distinct(node_type, inbox[f"ids:{node_type}"])
            yield from self._node_parcels(node_type, shard, ids)

    def route_rows(self, batches: Batches) -> Parcels:
        inbox = parcels.receive(batches)
        nodes, owned = load_nodes(self.schema, inbox)
        owner = np.zeros(nodes.size, np.int32)
        for shard in range(self.shards):
            runs = {node_type: runs[shard] for node_type, runs in owned.items()}
            yield from parcels.pack("owned", runs, shard)
            for run in runs.values():
                owner[run.start : run.stop] = shard
        for chunk in inbox["chunk"]:
            unsorted, dropped = number(chunk, self.schema, nodes)
            yield from parcels.pack(NOTE, dropped, 0)
            for piece in unsorted:
                for shard, rows in enumerate(_group(owner[piece.near], self.shards)):
                    yield from parcels.pack("rows", piece.take(rows), shard)

    def sort_shard(self, batches: Batches) -> Parcels:
        inbox = parcels.receive(batches)
        for dropped in inbox[NOTE]:
            yield from parcels.pack(NOTE, dropped)
        yield from self._sort(inbox["rows"], inbox["owned"][0])

    def _sort(self, unsorted: list[Unsorted], owned: Mapping[str, range]) -> Parcels:
        by_step: dict[Step, list[Unsorted]] = defaultdict(list)
        for piece in unsorted:
            by_step[piece.step].append(piece)

        def sort(step: Step) -> list[pa.RecordBatch]:
            block, (degrees, mirrored) = sort_rows(owned[self.schema.ends(step)[0]], by_step[step])
            squares = float(np.square(degrees, dtype=float).sum())
            note = Sorted(step, int(degrees.sum()), mirrored, squares, int(degrees.max(initial=0)))
            return [
                *parcels.pack("block", self.shelf.put((step, block))),
                *parcels.pack(NOTE, note),
            ]

        return chain.from_iterable(self._map(sort, by_step))

    def _map(self, work: Callable[[Any], Value], items: Iterable[Any]) -> Iterator[Value]:
        with ThreadPoolExecutor(self.threads) as pool:
            yield from pool.map(work, items)

    def _ends(self, value: Chunk | Coded) -> list[Coded]:
        """The ids that make nodes exist: a node table's if there is one, else the links'."""
        if isinstance(value, Coded):
            return [value]
        ends = value.ends["src"], value.ends["dst"]
        return [coded for coded in ends if coded.node_type not in self.listed]

    def _kind(self, node_type: str) -> pa.DataType:
        return TEXT if node_type in self.textual else pa.int64()

    def _distinct(self, node_type: str, lists: Sequence[pa.Array]) -> pa.Array:
        return distinct_in_order(lists, node_type, self._kind(node_type))

    def _node_parcels(self, node_type: str, shard: int, ids: pa.Array) -> Parcels:
        yield from parcels.pack("nodes", self.shelf.put((node_type, shard, ids)))
        yield from parcels.pack(NOTE, Numbered(node_type, len(ids)))


def _node_tables(inbox: parcels.Inbox) -> Parcels:
    for part in [part for part in inbox if part.startswith("table:")]:
        yield from parcels.pack(part, pa.concat_tables(inbox[part]))


def _group(owners: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions that hold each owner."""
    order = np.argsort(owners.astype(np.uint16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(owners, minlength=count))[:-1])
