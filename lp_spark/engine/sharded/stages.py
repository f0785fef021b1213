"""The stages of one job. In each, a task serves some shards for some of the sources."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from lp_spark.engine import planner
from lp_spark.engine.build.builder import node_kinds
from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded.shard import Shard, ShardLayout
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block, Received
from lp_spark.engine.transport.router import Messages
from lp_spark.engine.transport.tiling import Tiling
from lp_spark.graph.partition import EVERY_NODE, Partition
from lp_spark.graph.schema import Schema
from lp_spark.kernels.compiled import Indices

SOURCES = "sources"
"""The kind of the blocks that list a stage's rows. They go to every shard."""


class Tile:
    """One task's shards, and its range of the sources."""

    def __init__(self, layout: ShardLayout, tiling: Tiling, received: Received) -> None:
        self.layout, self.received = layout, received
        self.numbers, self.span = tiling.shards_of(received.task), tiling.sources_of(received.task)

    def shards(self) -> Iterator[Shard]:
        for number in self.numbers:
            yield (shard := Shard(self.layout, self.received, number))
            shard.release()

    def sources(self, most: int) -> Iterator[Indices]:
        return listed_rows(self.received(SOURCES), self.span, most)


def listed_rows(blocks: Iterable[Block], span: range, most: int) -> Iterator[Indices]:
    """The rows that the blocks list, ascending, at most so many at a time."""
    held = [np.empty(0, np.int32)]
    ordered = sorted(blocks, key=lambda block: block.sources.start)
    for part in StoredRows(ordered).within(span, columns=()):
        held.append(part.rows)
        if sum(map(len, held)) >= most:
            rows = np.concatenate(held)
            *full, rest = np.split(rows, np.arange(most, len(rows) + 1, most))
            yield from full
            held = [rest]
    if len(rows := np.concatenate(held)):
        yield rows


class Job(ABC):
    """Calls functions at every shard. Code that asks no more runs on either route."""

    schema: Schema
    partition: Partition
    seed: int
    _kept: list[Messages]

    @abstractmethod
    def at_shards(
        self,
        name: str,
        work: Callable[[Shard], Iterable[Block]],
        *inputs: Messages,
        links: bool = False,
    ) -> Messages:
        """Call `work` at each shard, where that lies. Unless it needs `links`, none is read."""

    @abstractmethod
    def free(self, *stages: Messages) -> None: ...

    def kept(self, messages: Messages) -> Messages:
        self._kept.append(messages)
        return messages

    def detached(self, messages: Messages) -> Messages:
        """Now the caller's to free."""
        self._kept[:] = [each for each in self._kept if each.rows is not messages.rows]
        return messages

    @contextmanager
    def freeing(self) -> Iterator[list[Messages]]:
        """Afterwards, free what the stages inside have sent, but for those added to the list."""
        first, results = len(self._kept), list[Messages]()
        try:
            yield results
        finally:
            self.free(*(each for each in self._kept[first:] if not _is_among(each, results)))
            self._kept[first:] = [each for each in self._kept[first:] if _is_among(each, results)]


class Stages(Job):
    """Functions given to it are pickled, so they must not hold the job or any `Messages`."""

    def __init__(self, engine: Engine) -> None:
        shards = engine.shards
        self.engine, self.router, self.schema = engine, engine.router, engine.schema
        self.partition, self.statistics = shards.partition, shards.statistics
        self.layout = ShardLayout(
            engine.schema,
            shards.partition,
            shards.statistics,
            engine.budget,
            engine.seed,
            engine.max_degree,
        )
        self.products: dict[str, list[Messages]] = {}
        """Relations that this job has multiplied out. Their blocks join the graph's."""
        self.seed, self._kept = engine.seed, []

    def on(self, engine: Engine) -> "Stages":
        """The same job on other shards. What is sent there is freed with the rest."""
        job = Stages(engine)
        job._kept = self._kept
        return job

    def with_max_degree(self, max_degree: int) -> "Stages":
        return self.on(replace(self.engine, max_degree=max_degree))

    def at_shards(
        self,
        name: str,
        work: Callable[[Shard], Iterable[Block]],
        *inputs: Messages,
        links: bool = False,
        lasting: bool = False,
        resident: Messages | None = None,
    ) -> Messages:
        def each(tile: Tile) -> Iterator[Block]:
            return (block for shard in tile.shards() for block in work(shard))

        return self.run(
            name, each, self.in_place(), *inputs, links=links, lasting=lasting, resident=resident
        )

    def run(
        self,
        name: str,
        work: Callable[[Tile], Iterable[Block]],
        tiling: Tiling,
        *inputs: Messages,
        superstep: Messages | None = None,
        links: bool = True,
        lasting: bool = False,
        resident: Messages | None = None,
    ) -> Messages:
        """`resident` blocks stay where they were placed, and stand in for the graph's."""
        layout, graph = self.layout, self.engine.shards.blocks
        if resident or tiling.tasks != tiling.shards or tiling.batches > 1:
            graph = graph.moved()
        held = [resident] if resident else []
        if links:
            held += [graph, *(each for own in self.products.values() for each in own)]
        elif not resident:
            held = [graph.only(*node_kinds(self.schema))]

        def in_task(received: Received) -> Iterable[Block]:
            return work(Tile(layout, tiling, received))

        sent = self.router.run(name, in_task, tiling, [*held, *inputs], superstep, lasting)
        return sent if lasting else self.kept(sent)

    def placed(self, name: str, messages: Messages) -> Messages:
        """For blocks that many stages read."""
        return self.kept(self.router.place(name, messages, self.in_place()))

    def in_place(self, sources: range = EVERY_NODE) -> Tiling:
        return Tiling(self.partition.shards, self.partition.shards, 1, sources)

    def tiling(self, sources: range, sent: float, work: float) -> Tiling:
        """For a stage in which about `sent` bytes go to or come from each group of shards."""
        groups, batches = planner.tiling_for(self.statistics, sent, work, self.engine.cores)
        return Tiling(self.partition.shards, groups, min(batches, len(sources)), sources)

    def in_waves(
        self, sources: range, size: float, work: Callable[[range], list[Messages]]
    ) -> list[Messages]:
        """The results of `work` on runs of the sources. All else that a wave sent is freed, so
        that frontiers of `size` bytes need not lie on disk at once."""
        count = math.ceil(max(size, 1) / (planner.WAVE_BYTES_PER_CORE * self.engine.cores))
        found = list[Messages]()
        for wave in self.in_place(sources).waves(min(count, len(sources))):
            with self.freeing() as results:
                results += work(wave)
            found += results
        return found

    def free(self, *stages: Messages) -> None:
        self.router.free(*stages)


def _is_among(messages: Messages, others: Sequence[Messages]) -> bool:
    return any(each.rows is messages.rows for each in others)
