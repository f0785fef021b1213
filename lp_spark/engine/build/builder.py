"""The steps of building shards that run in tasks."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.engine.build import numbering, sorting
from lp_spark.engine.build.ingest import ENDS
from lp_spark.engine.transport.blocks import EVERY_SHARD, Block, Received, to_driver
from lp_spark.graph.chunks import both_directions, distinct_in_order, gather, origin_keys
from lp_spark.graph.coding import TEXT, as_ids, as_kind
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.partition import Partition
from lp_spark.graph.rows import Unsorted
from lp_spark.graph.schema import Schema, Step
from lp_spark.kernels.arrays import places_of
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.hashing import pair_keys


def node_kinds(schema: Schema) -> list[str]:
    """Of the blocks that hold a shard's ids and node tables."""
    return [f"{kind}:{each}" for each in schema.types for kind in ("nodes", "table:nodes")]


@dataclass(frozen=True)
class Builder:
    schema: Schema
    budget: Budget
    shards: int
    listed: frozenset[str]
    """The node types that have a node table."""
    textual: frozenset[str]

    def in_one_task(self, received: Received, threads: int = 1) -> Iterator[Block]:
        """All the steps at once, for one shard whose rows fit in memory."""
        tables = {each: self._listed(received, each) for each in self.listed}
        ends = [list(self._ids(name, ids)) for name, ids, _ in self._chunks(received)]

        def nodes_of(node_type: str) -> pa.Array:
            lists = (ids for own in ends for kind, ids in own if kind == node_type)
            return self._distinct(node_type, tables.get(node_type), lists)

        def numbered(chunk: tuple[str, Block, Block], own: list) -> tuple[list[Unsorted], Block]:
            return self._rows(chunk[0], chunk[2], *(nodes.find(*end) for end in own))

        def sort(step: Step) -> list[Block]:
            own = [piece for rows, _ in chunks for piece in rows if piece.step == step]
            return list(sorting.sorted_blocks(step, own, nodes.size, EVERY_SHARD, self.budget))

        with ThreadPoolExecutor(threads) as pool:
            ids = dict(zip(self.schema.types, pool.map(nodes_of, self.schema.types), strict=True))
            nodes = Nodes(ids)
            for node_type, own in ids.items():
                yield from self._node_blocks(node_type, own, tables.get(node_type, []), 0)
            chunks = list(pool.map(numbered, self._chunks(received), ends))
            ends.clear()
            yield from (dropped for _, dropped in chunks)
            for blocks in pool.map(sort, self.schema.steps):
                yield from blocks

    def route_ids(self, received: Received) -> Iterator[Block]:
        for node_type in self.listed:
            for block in received(f"listed:{node_type}"):
                table, place = block.table(), np.append(block.sender, block["chunk"])
                ids = as_kind(as_ids(table["id"]), self._kind(node_type))
                for shard, rows in enumerate(numbering.owned(ids, node_type, self.shards)):
                    own = Block.of_table(block.kind, table.take(rows), shard)
                    yield own.with_columns(chunk=place)
        for name in self.schema.relations:
            for block in received(f"ids:{name}"):
                for node_type, ids in self._ids(name, block):
                    yield from numbering.questions(ids, node_type, self.shards)

    def number_nodes(self, received: Received) -> Iterator[Block]:
        for node_type in self.schema.types:
            asked = received(f"asked:{node_type}")
            tables = self._listed(received, node_type) if node_type in self.listed else None
            ids = self._distinct(node_type, tables, (as_ids(each["ids"]) for each in asked))
            yield from self._node_blocks(node_type, ids, tables or [], received.task)
            nodes = Nodes({node_type: ids})
            for block in asked:
                yield numbering.reply(block, node_type, nodes.find(node_type, as_ids(block["ids"])))

    def route_rows(self, partition: Partition, received: Received) -> Iterator[Block]:
        replies = numbering.Replies(received, self.shards)

        def numbers(node_type: str, ids: pa.Array) -> Indices:
            found = np.empty(len(ids), np.int32)
            for places, block in replies.to(ids, node_type):
                own, first = block["numbers"], partition.span(node_type, block.sender).start
                found[places] = np.where(own < 0, own, own + np.int32(first))
            return found

        for name, ids, codes in self._chunks(received):
            rows, dropped = self._rows(
                name, codes, *(numbers(*end) for end in self._ids(name, ids))
            )
            yield dropped
            for piece in rows:
                far_type = partition.types.index(self.schema.ends(piece.step)[1])
                for shard, places in enumerate(places_of(partition.owners(piece.far), self.shards)):
                    if len(places):
                        own = piece.take(places)
                        np.subtract(own.far, partition.shifts(shard)[far_type], out=own.far)
                        yield sorting.to_sort(own, shard)

    def sort_shard(self, partition: Partition, received: Received) -> Iterator[Block]:
        shard, kinds = self._address(received.task), node_kinds(self.schema)
        yield from (replace(each, shard=shard) for each in received if each.kind in kinds)
        for step in self.schema.steps:
            pieces, size = sorting.unsorted(received, step), partition.size(received.task)
            yield from sorting.sorted_blocks(step, pieces, size, shard, self.budget)

    def _address(self, shard: int) -> int:
        """Any number of tasks may work on a graph that has one shard."""
        return shard if self.shards > 1 else EVERY_SHARD

    def _kind(self, node_type: str) -> pa.DataType:
        return TEXT if node_type in self.textual else pa.int64()

    def _chunks(self, received: Received) -> Iterator[tuple[str, Block, Block]]:
        for name in self.schema.relations:
            for ids, codes in zip(received(f"ids:{name}"), received(f"codes:{name}"), strict=True):
                yield name, ids, codes

    def _ids(self, relation: str, block: Block) -> Iterator[tuple[str, pa.Array]]:
        for end, node_type in zip(ENDS, self.schema.ends(Step(relation)), strict=True):
            yield node_type, as_ids(block[end]).cast(self._kind(node_type))

    def _listed(self, received: Received, node_type: str) -> list[Block]:
        """In the order of the user's rows, so that the last of two for one node wins."""

        def place(block: Block) -> list[int]:
            return [block.sender, *block["chunk"]][-2:]

        return sorted(received(f"listed:{node_type}"), key=place)

    def _distinct(
        self, node_type: str, tables: list[Block] | None, lists: Iterable[pa.Array]
    ) -> pa.Array:
        """The ids that make nodes exist: a node table's if there is one, else the links'."""
        if tables is not None:
            lists = (as_ids(each.table()["id"]) for each in tables)
        return distinct_in_order(lists, node_type, self._kind(node_type), self.budget.total / 16)

    def _node_blocks(
        self, node_type: str, ids: pa.Array, tables: list[Block], shard: int
    ) -> Iterator[Block]:
        yield Block(f"nodes:{node_type}", {"ids": ids}, self._address(shard))
        for each in tables:
            columns = {"arrow": each.columns["arrow"]}
            yield Block(f"table:nodes:{node_type}", columns, self._address(shard))
        yield to_driver(nodes=(node_type, shard, len(ids), ids.nbytes))

    def _rows(
        self, relation: str, codes: Block, src: Indices, dst: Indices
    ) -> tuple[list[Unsorted], Block]:
        """From the numbers of a chunk's distinct ids."""
        is_value = [name for name in codes.columns if name not in ENDS and ":" not in name]
        columns = {name: codes[name] for name in is_value} | self._origins(codes)
        ends = gather(src, codes["src"]), gather(dst, codes["dst"])
        rows, dropped = both_directions(self.schema, relation, *ends, columns)
        return rows, to_driver(dropped=(relation, *dropped))

    def _origins(self, codes: Block) -> dict[str, np.ndarray]:
        """For each target that shares these rows, a key of the link that each row is part of."""
        found = {}
        for target in self.schema.targets:
            if f"origin:{target}:src" in codes.columns:
                keys = []
                for end, kind in zip(ENDS, self.schema.ends(Step(target)), strict=True):
                    ids = as_ids(codes[f"ids:origin:{target}:{end}"])
                    own = origin_keys(ids, kind, self._kind(kind))
                    keys.append(own[codes[f"origin:{target}:{end}"]])
                symmetric = self.schema.relation(target).symmetric
                found[f"origin:{target}"] = pair_keys(keys[0], keys[1], symmetric)
        return found
