"""The engine's stages without a JVM. Blocks are encoded and decoded as they are for Spark."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle

from lp_spark.engine.budget import Budget
from lp_spark.engine.transport.blocks import EVERY_SHARD, NOTE, Received
from lp_spark.engine.transport.encoding import Encoder, decode
from lp_spark.engine.transport.router import Messages, raise_reported, reporting


@dataclass
class LocalRouter:
    budget: Budget
    cores: int = 2
    idle_cores: int = 1
    deliveries: list = field(default_factory=list)
    """Each task's blocks."""
    supersteps: int = 0

    def read(self, name, inputs):
        """Each table is read as two partitions."""
        halves = [
            (read, half)
            for table, read in inputs
            for half in (table.slice(0, len(table) // 2), table.slice(len(table) // 2))
        ]
        return self._kept([read(half.to_batches(50)) for read, half in halves])

    def run(self, name, work, tiling, inputs, superstep=None, lasting=False):
        work = cloudpickle.loads(cloudpickle.dumps(work))
        self.supersteps += superstep is not None
        stages = sorted([*inputs, *filter(None, [superstep])], key=lambda each: each.rows.stage)
        blocks = [block for each in stages for block in _selected(each, tiling.shards)]
        own = [[b for b in blocks if receives(tiling, task, b)] for task in range(tiling.tasks)]
        self.deliveries += own
        return self._kept(
            [work(Received(task, each)) if each else () for task, each in enumerate(own)]
        )

    def run_in_one_task(self, name, work, messages):
        return self._kept([work(Received(0, _selected(messages, 1)))])

    def place(self, name, messages, tiling):
        return replace(messages, placed=True)

    def table(self, results, schema):
        tables = [block.table() for block in _selected(results, 1)]
        return pa.concat_tables(tables) if tables else None

    def free(self, *stages):
        for each in stages:
            each.rows.blocks = None

    def _kept(self, outputs):
        batches = [
            pa.RecordBatch.from_pydict(
                {
                    **dict(zip(batch.schema.names, batch.columns, strict=True)),
                    "task": np.zeros(len(batch), np.int32),
                }
            )
            for task, blocks in enumerate(outputs)
            for batch in Encoder(0, 1024)(reporting(lambda blocks=blocks: blocks), task)
        ]
        (received,) = decode(batches)
        notes = [each.facts() for each in received(NOTE)]
        raise_reported(notes)
        return Messages(
            _Stage(len(self.deliveries), [b for b in received if b.kind != NOTE]), notes
        )


@dataclass
class _Stage:
    stage: int
    blocks: list


def receives(tiling, task, block):
    """What `Tiling.addressed` decides in Spark, for one block."""
    own = tiling.sources_of(task)
    overlaps = max(own.start, block.sources.start) < min(own.stop, block.sources.stop)
    return overlaps and (block.shard == EVERY_SHARD or block.shard in tiling.shards_of(task))


def _selected(messages, shards):
    for block in messages.rows.blocks:
        if messages.kinds is None or block.kind in messages.kinds:
            dealt = {"back": 0, "spread": block.shard}.get(messages.route)
            yield block if dealt is None else replace(block, shard=(block.sender + dealt) % shards)
