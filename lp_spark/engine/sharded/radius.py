"""The largest eigenvalue or singular value of the links, from products with a vector of nodes."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet

_STAGE, _PRODUCT, _STATE = "find λmax", "product", "vectors"
_MOST_STEPS = 300
_PERIODS = 60  # cycles of 1 to 6 links all fit into so many steps


def find_radius(job: Stages, is_singular: bool, precision: float) -> float:
    with job.freeing():
        if job.schema.target.directed and not is_singular:
            return _by_powers(job, precision)
        return _by_lanczos(job, is_singular, precision)


def _by_lanczos(job: Stages, is_singular: bool, precision: float) -> float:
    """For a singular value, steps go forwards and backwards in turn (Golub and Kahan 1965)."""
    ways = [job.schema.walkable(), job.schema.walkable(reverse=is_singular)]
    state = job.at_shards(_STAGE, partial(_start, job.schema.transposed(ways[0])), links=True)
    diagonal, beside, norm = list[float](), list[float](), math.sqrt(state.total("square"))
    while True:
        sent = _push(job, state, ways[len(diagonal) % 2], norm)
        state = job.at_shards(
            _STAGE, partial(_next_vector, beside[-1] if beside else 0.0, not is_singular), sent
        )
        job.free(sent)
        diagonal.append(state.total("dot"))
        norm = math.sqrt(max(state.total("square") - diagonal[-1] ** 2, 0))
        values, ritz = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        # An eigenvalue's error is about the square of its residual.
        if (
            norm * abs(ritz[-1, -1]) <= max(precision, 1e-6) * values[-1]
            or len(diagonal) == _MOST_STEPS
        ):
            return float(values[-1])
        beside.append(norm)


def _by_powers(job: Stages, precision: float) -> float:
    links, growth = job.schema.walkable(), list[float]()
    state = job.at_shards(_STAGE, partial(_start, job.schema.transposed(links)), links=True)
    while (norm := math.sqrt(state.total("square"))) and len(growth) < _MOST_STEPS:
        growth.append(math.log(norm))
        means = [np.mean(growth[-2 - back :][:2]) for back in (0, 2, 4)]
        if len(growth) > 6 and np.ptp(means) <= precision / 10:
            return math.exp(means[0])
        sent = _push(job, state, links, norm)
        state = job.at_shards(_STAGE, partial(_next_vector, 0.0, False), sent)
        job.free(sent)
    return math.exp(np.mean(growth[-_PERIODS:])) if norm else 0.0


def _start(links: LinkSet, shard: Shard) -> Iterator[Block]:
    start = np.sign(shard.strengths(links))
    yield shard.to_itself(_STATE, latest=start, before=np.zeros(shard.size))
    yield to_driver(square=start @ start, dot=0.0)


def _push(job: Stages, state: Messages, links: LinkSet, norm: float) -> Messages:
    overlap = state.total("dot")

    def push(shard: Shard) -> Iterator[Block]:
        (held,) = shard.blocks(_STATE)
        vector = (held["latest"] - overlap * held["before"]) / norm
        yield shard.to_itself(_STATE, latest=vector, before=held["before"])
        yield from vectors.pushed(shard, _PRODUCT, links, vector)

    sent = job.at_shards(_STAGE, push, state, links=True)
    job.free(state)
    return sent


def _next_vector(beside: float, is_symmetric: bool, shard: Shard) -> Iterator[Block]:
    (held,) = shard.blocks(_STATE)
    vector = vectors.arrived(shard, _PRODUCT) - beside * held["before"]
    yield shard.to_itself(_STATE, latest=vector, before=held["latest"])
    yield to_driver(square=vector @ vector, dot=vector @ held["latest"] if is_symmetric else 0.0)
