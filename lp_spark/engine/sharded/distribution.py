"""Order statistics of numbers that lie at the shards. Only small sketches reach the driver."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.kernels.compiled import Floats, Offsets

_STAGE, _SORTED = "find quantiles", "sorted values"
_QUANTILES, _LEAST_SKETCH, _ALL_SKETCHES = 4_096, 64, 32_768


class Distribution:
    def __init__(
        self, job: Job, values: Callable[[Shard], Iterable[Floats]], *inputs: Messages
    ) -> None:
        self._job = job
        self._sorted = job.at_shards(_STAGE, partial(_sort, values), *inputs, links=True)
        self.size: int = self._sorted.total("inside")
        self.highest: float = max(self._sorted.values("highest"), default=np.nan)

    def quantiles(self) -> Floats:
        """Up to 4,096 of the values, ascending from the lowest, and about evenly spaced in rank."""
        values, ends = _merged(self._sorted)
        ranks = np.arange(0, self.size, self.size // _QUANTILES + 1)
        return values[np.searchsorted(ends, ranks, "right")]

    def nth(self, rank: int) -> float:
        """Exactly, counted from 0. Each round narrows the range that the next one sketches."""
        low, high, found = -np.inf, np.inf, self._sorted
        while 0 <= (place := rank - found.total("below")) < found.total("inside"):
            (values, ends), slack = _merged(found), found.total("slack")
            low, last = np.append(values, high)[
                np.searchsorted(ends, [place, place + slack], "right")
            ]
            if low == last:
                return float(low)
            high, found = last, self._between(low, last)
        return float(low if place < 0 else high)

    def above(self, value: float) -> tuple[int, float]:
        """How many are higher than this, and the lowest of those."""
        found = self._between(value, np.inf)
        return found.total("inside"), found.joined("values", float).min(initial=np.inf)

    def _between(self, low: float, high: float) -> Messages:
        def sketch(shard: Shard) -> Iterator[Block]:
            for block in shard.blocks(_SORTED):
                yield from _sketch(shard, block["values"], low, high)

        return self._job.at_shards(_STAGE, sketch, self._sorted)


def _sort(values: Callable[[Shard], Iterable[Floats]], shard: Shard) -> Iterator[Block]:
    held: list[Floats] = []

    def run() -> Iterator[Block]:
        ordered = np.concatenate([np.empty(0), *held])
        held.clear()
        ordered.sort()
        if len(ordered):
            yield shard.to_itself(_SORTED, values=ordered)
            yield to_driver(highest=ordered[-1])
            yield from _sketch(shard, ordered, -np.inf, np.inf)

    for piece in values(shard):
        held.append(piece)
        if sum(each.nbytes for each in held) > shard.layout.budget.batch / 2:
            yield from run()
    yield from run()


def _sketch(shard: Shard, ordered: Floats, low: float, high: float) -> Iterator[Block]:
    """Of the values strictly between two. Each in the sketch stands for a run that it starts."""
    first, end = np.searchsorted(ordered, low, "right"), np.searchsorted(ordered, high)
    size = min(_QUANTILES, max(_ALL_SKETCHES // shard.partition.shards, _LEAST_SKETCH))
    stride = (end - first) // size + 1
    starts = np.arange(first, end, stride)
    yield to_driver(below=first, inside=end - first, slack=stride - 1)
    yield arrays_to_driver(values=ordered[starts], counts=np.diff(np.append(starts, end)))


def _merged(sketches: Messages) -> tuple[Floats, Offsets]:
    """The sketched values, ascending, and the rank at which each one's run ends."""
    values = sketches.joined("values", float)
    order = np.argsort(values, kind="stable")
    return values[order], np.cumsum(sketches.joined("counts", np.int64)[order])
