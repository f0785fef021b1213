"""Random pairs that are not links."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.holdout.rules import hidden_rows
from lp_spark.holdout.sampling import NodeTest, PairTest
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets

_STAGE = "sample negatives"
_FEW_PAIRS = 250_000
_ROUNDS = 8


class Targets(NamedTuple):
    """The nodes that pass a test, numbered across the shards."""

    test: NodeTest
    firsts: Offsets

    @staticmethod
    def of(job: Job, test: NodeTest, *inputs: Messages) -> "Targets":
        def count(shard: Shard) -> Iterator[Block]:
            yield to_driver(targets=(shard.number, test(shard).sum()))

        counted = sorted(job.at_shards(_STAGE, count, *inputs, links=True).values("targets"))
        return Targets(test, offsets(np.array([count for _, count in counted])))

    @property
    def size(self) -> int:
        return int(self.firsts[-1])


def generator_for(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, *purpose.encode()])


def is_unlinked(shard: Shard, src: Indices, dst: Indices) -> Flags:
    """Either way round, and among the links to find too if the shard was sent those."""
    links = shard.schema.undirected()
    linked = shard.holds(links, src, dst)
    for step in links.steps:
        linked |= hidden_rows(shard, step).contains(src, dst)
    return ~linked


def random_pairs(
    job: Job,
    sources: Indices,
    weights: Floats,
    targets: Targets,
    accept: PairTest,
    wanted: int,
    generator: np.random.Generator,
    *inputs: Messages,
) -> tuple[Indices, Indices]:
    """Up to `wanted` distinct accepted pairs, none of a node with itself.

    Sources are drawn in proportion to `weights`.
    """
    possible = len(sources) * targets.size
    src = dst = np.empty(0, np.int32)
    for attempt in range(_ROUNDS if possible else 0):
        draws = 2 * wanted << attempt
        # Where most pairs are needed or taken, drawing at random could miss the last few.
        exhaustive = possible <= max(draws, _FEW_PAIRS if attempt else 0)
        if exhaustive:
            row, column = np.divmod(generator.permutation(possible), targets.size)
        else:
            row = generator.choice(len(sources), draws, p=weights / weights.sum())
            column = generator.integers(targets.size, size=draws)
        near, far = _accepted(job, sources[row], column, targets, accept, inputs)
        src, dst = np.append(src, near), np.append(dst, far)
        first = first_of_each(src, dst, job.schema.target.symmetric)[:wanted]
        src, dst = src[first], dst[first]
        if exhaustive or len(src) == wanted:
            break
    return src, dst


def first_of_each(src: Indices, dst: Indices, symmetric: bool) -> np.ndarray:
    """The positions at which each distinct pair first stands, ascending."""
    if symmetric:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    return np.sort(np.unique(src.astype(np.int64) << 32 | dst, return_index=True)[1])


def _accepted(
    job: Job,
    src: Indices,
    columns: Offsets,
    targets: Targets,
    accept: PairTest,
    inputs: tuple[Messages, ...],
) -> tuple[Indices, Indices]:
    def check(shard: Shard) -> Iterator[Block]:
        first, end = targets.firsts[shard.number : shard.number + 2]
        here = np.flatnonzero((columns >= first) & (columns < end))
        own = np.flatnonzero(targets.test(shard)).astype(np.int32)[columns[here] - first]
        usable = (src[here] != shard.numbers[own]) & accept(shard, src[here], own)
        yield arrays_to_driver(places=here[usable], dst=shard.numbers[own[usable]])

    found = job.at_shards(_STAGE, check, *inputs, links=True)
    places = found.joined("places")
    return src[np.sort(places)], found.joined("dst")[np.argsort(places)]
