"""From ids to numbers: a task asks the shards that own some ids, and they reply in order."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.coding import as_ids
from lp_spark.graph.partition import shard_of
from lp_spark.kernels.arrays import places_of
from lp_spark.kernels.compiled import Indices, Offsets
from lp_spark.kernels.hashing import id_keys

REPLY = "numbers"


def owned(ids: pa.Array, node_type: str, shards: int) -> list[Offsets]:
    """For each shard, the places of the ids that it owns."""
    return places_of(shard_of(id_keys(ids, node_type), shards), shards)


def questions(ids: pa.Array, node_type: str, shards: int) -> Iterator[Block]:
    for shard, places in enumerate(owned(ids, node_type, shards)):
        yield Block(f"asked:{node_type}", {"ids": ids.take(places)}, shard)


def reply(question: Block, node_type: str, numbers: Indices) -> Block:
    check = id_keys(as_ids(question["ids"])[:8], node_type)
    columns = {"numbers": numbers, "check": check}
    return Block(f"{REPLY}:{node_type}", columns, question.sender)


class Replies:
    """Lists of ids must be given in the order in which their `questions` were sent."""

    def __init__(self, blocks: Iterable[Block], shards: int) -> None:
        self._shards = shards
        self._waiting: dict[tuple[str, int], deque[Block]] = defaultdict(deque)
        for block in blocks:
            self._waiting[block.kind, block.sender].append(block)

    def to(self, ids: pa.Array, node_type: str) -> Iterator[tuple[Offsets, Block]]:
        """Each shard's reply, with the places of the ids that it is for."""
        for shard, places in enumerate(owned(ids, node_type, self._shards)):
            block = self._waiting[f"{REPLY}:{node_type}", shard].popleft()
            is_for_these = np.array_equal(block["check"], id_keys(ids.take(places[:8]), node_type))
            if not is_for_these or len(block.columns["numbers"]) != len(places):
                raise RuntimeError(
                    "A lost part of an input was read again, and its rows came in another order. "
                    "Run the job again. If the input is a query, write it to a table first."
                )
            yield places, block
