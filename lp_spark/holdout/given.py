"""A side table of pairs, as numbers on the driver."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.pairs import PAIRS, TABLE, read_pairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver
from lp_spark.graph.partition import UNKNOWN
from lp_spark.kernels.compiled import Flags, Indices


class PairTable(NamedTuple):
    """Sorted by all the table's columns, so that the order of its rows changes nothing."""

    table: pa.Table
    src: Indices
    dst: Indices
    unknown: Flags
    """Whether an end is not in the graph. Such ends share their numbers."""

    @property
    def labels(self) -> Flags:
        return np.asarray(self.table["label"] if len(self.table) else [], dtype=bool)

    @staticmethod
    def of(job: Job, name: str) -> "PairTable":
        if isinstance(job, InTask):
            table, target = job.view.tables[name], job.schema.target
            src, dst = job.view.nodes.find_pairs(target.src_type, target.dst_type, table)
        else:
            assert isinstance(job, Stages)
            table, src, dst = _from_shards(job, name)
        keys = [(column, "ascending") for column in table.column_names]
        order = pc.sort_indices(table, keys).to_numpy() if len(table) else src
        src, dst, first_spare = src[order], dst[order], job.partition.span(UNKNOWN).start
        return PairTable(table.take(order), src, dst, (src >= first_spare) | (dst >= first_spare))


def _from_shards(job: Stages, name: str) -> tuple[pa.Table, Indices, Indices]:
    def send(shard: Shard) -> Iterator[Block]:
        for ends, rows in zip(shard.blocks(PAIRS), shard.blocks(TABLE), strict=True):
            yield arrays_to_driver(**ends.columns, **rows.columns)

    with job.freeing():
        pairs, rows = read_pairs(job, job.engine.tables[name])
        found = job.at_shards("read pairs", send, pairs.blocks, rows)
    tables = [Block(TABLE, {"arrow": each}).table() for each in found.values("arrow")]
    table = pa.concat_tables(tables) if tables else pa.table({})
    return table, found.joined("src"), found.joined("dst")
