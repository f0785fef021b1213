"""Python objects, for what is fitted in one task. Their arrays travel apart from the pickle.

The pickle itself is never stored, so nothing in a scratch location is unpickled.
"""

import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np
from pyspark import cloudpickle

from lp_spark.engine.transport.blocks import Block


def taken_apart(kind: str, value: Any) -> tuple[bytes, Block]:
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    arrays = {str(at): np.frombuffer(each.raw(), np.uint8) for at, each in enumerate(buffers)}
    return head, Block(kind, arrays)


def put_together(head: bytes, blocks: Iterable[Block]) -> Any:
    arrays = {int(name): block[name] for block in blocks for name in block.columns}
    return pickle.loads(head, buffers=[arrays[at].data for at in sorted(arrays)])


def as_block(kind: str, value: Any) -> Block:
    """With its pickle, so never for a frame that goes to a scratch location."""
    head, block = taken_apart(kind, value)
    return block.with_columns(head=np.frombuffer(head, np.uint8))


def from_block(block: Block) -> Any:
    return put_together(block["head"].tobytes(), [block.without("head")])
