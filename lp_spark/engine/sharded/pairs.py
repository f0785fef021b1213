"""Pairs of nodes. They lie at the shard of their source, and are numbered across all shards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine import planner
from lp_spark.engine.build import numbering
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages
from lp_spark.engine.sharded.stored_rows import numbers_in
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.encoding import Batches, in_tables
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.coding import as_ids
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.partition import EVERY_NODE, UNKNOWN
from lp_spark.kernels.arrays import offsets, span_of, stable_order
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.sparse_rows import SparseRows

PAIRS, TABLE, SPREAD = "pairs", "pair rows", "spread pairs"
UNKNOWN_SOURCES = "unknown sources"
_READ = "read pairs"


class Chunk(NamedTuple):
    """Some pairs of one shard, in order of `src`."""

    owner: int
    numbers: Indices
    src: Indices
    dst: Indices

    def take(self, places: slice | np.ndarray) -> "Chunk":
        return Chunk(self.owner, self.numbers[places], self.src[places], self.dst[places])

    def of_sources(self, sources: range) -> "Chunk":
        ends = np.searchsorted(self.src, np.array([sources.start, sources.stop], np.int32))
        return self.take(slice(*ends))

    def spread(self, rows: range) -> Block:
        """On their way to every shard."""
        columns = {"numbers": self.numbers, "src": self.src, "dst": self.dst}
        return Block(SPREAD, columns, sources=rows)

    def values(self, kind: str, weights: Floats) -> Block:
        """A number for each pair, on its way to the pairs' shard."""
        return Block.of_rows(kind, SparseRows.of_nodes(self.numbers, weights=weights), self.owner)


Choice = Callable[[Shard, Chunk], Flags]
Scores = Callable[[Shard, Chunk], Floats]


class Scored(NamedTuple):
    """At the pairs' shards, `scores` puts together what the `terms` hold."""

    terms: list[Messages]
    scores: Scores


class Numbering(NamedTuple):
    """Each shard's first pair."""

    firsts: Offsets

    def chunks(self, shard: Shard) -> Iterator[Chunk]:
        first = int(self.firsts[shard.number])
        for block in shard.blocks(PAIRS):
            numbers = range(first, first := first + len(block.columns["src"]))
            yield Chunk(shard.number, numbers_in(numbers), block["src"], block["dst"])

    def span(self, shard: int | None = None) -> range:
        return range(self.firsts[-1]) if shard is None else range(*self.firsts[shard : shard + 2])


@dataclass
class ShardedPairs:
    job: Stages
    sent: Messages
    """The stage that sent `pair_blocks`."""

    def __post_init__(self) -> None:
        counts = np.zeros(self.job.partition.shards, np.int64)
        for shard, count in self.sent.values("pairs"):
            counts[shard] += count
        planner.within(
            "The number of pairs",
            int(counts.sum()) or 1,
            planner.MOST_NODES,
            "Score them in parts.",
        )
        self.numbering, self.count = Numbering(offsets(counts)), int(counts.sum())
        self.blocks = self.sent.only(PAIRS)

    @cached_property
    def spread(self) -> Messages:
        """All of them at every shard, with the list of their sources."""
        return self.spread_some(None)

    def spread_some(
        self, choice: Choice | None, *inputs: Messages, by_number: bool = False
    ) -> Messages:
        """With `by_number`, their rows are the pairs themselves rather than their sources."""
        work = partial(_spread, self.numbering, choice, by_number)
        return self.job.at_shards("send pairs", work, self.blocks, *inputs)


def pair_blocks(shard: Shard, src: Indices, dst: Indices) -> Iterator[Block]:
    yield shard.to_itself(PAIRS, src=src, dst=dst)
    yield to_driver(pairs=(shard.number, len(src)))


def spread_chunks(shard: Shard, sources: range = EVERY_NODE) -> Iterator[Chunk]:
    """Those of the pairs that were spread whose source is in a range."""
    for block in shard.blocks(SPREAD):
        if max(block.sources.start, sources.start) < min(block.sources.stop, sources.stop):
            chunk = Chunk(block.sender, block["numbers"], block["src"], block["dst"])
            if len((own := chunk.of_sources(sources)).src):
                yield own


def read_pairs(job: Stages, table: DataFrame, *unknown: Messages) -> tuple[ShardedPairs, Messages]:
    """The pairs of a table with `src` and `dst`, and its rows in the same chunks.

    An id that the graph lacks gets a spare number: its own, if it is among the `unknown` sources.
    """
    target, shards, piece = job.schema.target, job.partition.shards, job.layout.budget.piece

    def to_sources(batches: Batches) -> Iterator[Block]:
        for rows in in_tables(batches, piece):
            for shard, places in enumerate(
                numbering.owned(as_ids(rows["src"]), target.src_type, shards)
            ):
                if len(places):
                    yield Block.of_table(TABLE, rows.take(places), shard)

    def ask(shard: Shard) -> Iterator[Block]:
        batches = (batch for each in shard.blocks(TABLE) for batch in each.table().to_batches())
        for rows in in_tables(batches, piece):
            src = _numbers(shard, target.src_type, as_ids(rows["src"]), end=0)
            order = stable_order(src)
            rows = rows.take(order)
            yield Block.of_table(TABLE, rows, shard.number)
            yield shard.to_itself("ends", src=src[order], dst=rows["dst"])
            yield from numbering.questions(as_ids(rows["dst"]), target.dst_type, shards)

    def answer(shard: Shard) -> Iterator[Block]:
        for block in shard.blocks(f"asked:{target.dst_type}"):
            found = _numbers(shard, target.dst_type, as_ids(block["ids"]), end=1)
            yield numbering.reply(block, target.dst_type, found)

    def complete(shard: Shard) -> Iterator[Block]:
        replies = numbering.Replies(shard.blocks(f"{numbering.REPLY}:{target.dst_type}"), shards)
        for block in shard.blocks("ends"):
            dst = np.empty(len(block.columns["src"]), np.int32)
            for places, reply in replies.to(as_ids(block["dst"]), target.dst_type):
                dst[places] = reply["numbers"]
            yield from pair_blocks(shard, block["src"], dst)

    with job.freeing() as results:
        rows = job.kept(job.router.read(_READ, [(table, to_sources)]))
        asked = job.at_shards(_READ, ask, rows, *unknown)
        answered = job.at_shards(_READ, answer, asked.only(f"asked:{target.dst_type}"), *unknown)
        results += [asked, job.at_shards(_READ, complete, asked.only("ends"), answered)]
    return ShardedPairs(job, results[1]), asked.only(TABLE)


def scores_on_driver(
    job: Stages, scored: Callable[[ShardedPairs, str], Scored], src: Indices, dst: Indices
) -> Floats:
    """For a sample of pairs, given by their numbers."""
    order = stable_order(src)

    def own(shard: Shard) -> Iterator[np.ndarray]:
        here, most = order[shard.local(src[order]) >= 0], shard.layout.entries // 2
        return (here[start : start + most] for start in range(0, len(here), most))

    def send(shard: Shard) -> Iterator[Block]:
        return (block for here in own(shard) for block in pair_blocks(shard, src[here], dst[here]))

    def collect(shard: Shard) -> Iterator[Block]:
        for here, chunk in zip(own(shard), numbers.chunks(shard), strict=True):
            yield arrays_to_driver(places=here, scores=scores(shard, chunk))

    with job.freeing():
        sent = ShardedPairs(job, job.at_shards("send pairs", send))
        numbers, (terms, scores) = sent.numbering, scored(sent, "score")
        found = job.at_shards("score", collect, sent.blocks, *terms)
    return found.joined("scores", float)[np.argsort(found.joined("places"))]


def unknown_sources(shard: Shard) -> tuple[Indices, pa.Array] | None:
    """The numbers and ids of the listed sources that would be this shard's, and are no nodes."""
    for block in shard.blocks(UNKNOWN_SOURCES):
        spare = shard.partition.span(UNKNOWN, shard.number)[2:]
        return numbers_in(spare[: len(block.columns["ids"])]), as_ids(block["ids"])
    return None


def _numbers(shard: Shard, node_type: str, ids: pa.Array, end: int) -> Indices:
    numbers = shard.numbers[shard.nodes.find(node_type, ids, shard.nodes.count + end)]
    if node_type == shard.schema.target.src_type and (unknown := unknown_sources(shard)):
        listed = shard.remember(UNKNOWN_SOURCES, lambda: Nodes({node_type: unknown[1]}))
        places = listed.find(node_type, ids)
        numbers[places >= 0] = unknown[0][places[places >= 0]]
    return numbers


def _spread(
    numbering: Numbering, choice: Choice | None, by_number: bool, shard: Shard
) -> Iterator[Block]:
    is_source = np.zeros(shard.size, np.bool_)
    for chunk in numbering.chunks(shard):
        chunk = chunk.take(choice(shard, chunk)) if choice else chunk
        is_source[shard.local(chunk.src)] = True
        yield chunk.spread(span_of(chunk.numbers if by_number else chunk.src))
        yield to_driver(spread=len(chunk.src))
    if not by_number:
        sources = shard.numbers[: shard.nodes.count][is_source[: shard.nodes.count]]
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(sources))
        yield to_driver(sources=len(sources))
