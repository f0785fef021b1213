"""Quick scores of any meta path for a sample of pairs, by walking half of it from each end."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.schema import LinkSet, Path, Step, spell
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct, stable_order
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.row_products import meetings
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Leg

STAGE = "check for leaks"
# Links followed in one step, from all the nodes together. The largest hubs are left out to fit it,
# which say least about any one pair. The smallest may take this many times as much.
_BUDGET, _MOST_OVER = 2_000_000, 25
_DEGREES = "degrees by step"


class _Profile(NamedTuple):
    """What some nodes reach along a path. It lies at the shards of the nodes that were reached."""

    kind: str
    starts: Indices
    rows: Messages

    @property
    def lengths(self) -> Floats:
        return np.maximum(np.sqrt(self.rows.total("squares")), 1e-300)


class Profiles:
    """For pairs among `sources` and `targets`: the cosine of what the two ends reach."""

    def __init__(self, job: Job, sources: Indices, targets: Indices) -> None:
        self._job, self._starts = job, (distinct(sources), distinct(targets))
        self._degrees = job.at_shards(STAGE, _keep_degrees, links=True)
        self._reached: dict[tuple[int, Path], _Profile] = {}

    def scores(self, path: Path, src: Indices, dst: Indices) -> Floats:
        middle, order = (len(path) + 1) // 2, stable_order(src)
        near, far = (
            self._profile(0, path[:middle]),
            self._profile(1, self._job.schema.backwards(path[middle:])),
        )
        rows, columns = (
            np.searchsorted(end.starts, nodes[order]).astype(np.int32)
            for end, nodes in ((near, src), (far, dst))
        )
        meet = partial(_meet, near[:2], far[:2], rows, columns)
        found, scores = self._job.at_shards(STAGE, meet, near.rows, far.rows), np.empty(len(src))
        sums = np.bincount(found.joined("pairs"), found.joined("sums", float), len(src))
        scores[order] = sums / near.lengths[rows] / far.lengths[columns]
        return scores

    def _profile(self, end: int, path: Path) -> _Profile:
        if (end, path) not in self._reached:
            job, kind, starts = self._job, f"profile of end {end}: {spell(path)}", self._starts[end]
            inputs = [self._frontier(self._profile(end, path[:-1]), path[-1])] if path else []
            rows = job.at_shards(
                STAGE, partial(_reach, kind, starts, path), self._degrees, *inputs, links=True
            )
            job.free(*inputs)
            self._reached[end, path] = _Profile(kind, starts, rows)
        return self._reached[end, path]

    def _frontier(self, profile: _Profile, step: Step) -> Messages:
        """Scaled to length 1, and without the nodes that have too many links along the step."""
        costs = profile.rows.joined(f"costs of {step}", np.int64)
        order = np.argsort(costs)
        costs, spent = (
            costs[order],
            np.cumsum((costs * profile.rows.joined(f"counts of {step}", np.int64))[order]),
        )
        too_dear = np.append(costs, np.inf)[np.searchsorted(spent, _BUDGET, "right")]
        if len(costs) and spent[costs == costs[0]][-1] <= _MOST_OVER * _BUDGET:
            too_dear = max(too_dear, costs[0] + 1)
        send = partial(_send, profile.kind, profile.starts, profile.lengths, step, too_dear)
        return self._job.at_shards(STAGE, send, profile.rows, self._degrees)


def _keep_degrees(shard: Shard) -> Iterator[Block]:
    yield shard.to_itself(
        _DEGREES,
        **{f"along {step}": shard.degrees(LinkSet((step,))) for step in shard.schema.steps},
    )


def _reach(kind: str, starts: Indices, path: Path, shard: Shard) -> Iterator[Block]:
    if path:
        frontier = products.batches(
            shard.stored(products.FRONTIER), iter([starts]), shard.layout.entries
        )
        pieces = products.reached(shard, LinkSet(path[-1:]), frontier)
    else:
        own = starts[shard.local(starts) >= 0]
        pieces = iter(
            [SparseRows.of_nodes(own, indices=shard.local(own), weights=np.ones(len(own)))]
        )
    squares, visits = np.zeros(len(starts)), np.zeros(shard.size, np.int64)
    for rows in pieces:
        squares[np.searchsorted(starts, rows.rows)] += rows.row_sums(rows.weights**2)
        visits += np.bincount(rows.indices, minlength=shard.size)
        yield Block.of_rows(kind, rows, shard.number)
    yield arrays_to_driver(squares=squares)
    for step in shard.schema.steps:
        costs, places = np.unique(
            shard.kept(_DEGREES, f"along {step}")[visits > 0], return_inverse=True
        )
        counts = np.bincount(places, visits[visits > 0], len(costs)).astype(np.int64)
        yield arrays_to_driver(**{f"costs of {step}": costs, f"counts of {step}": counts})


def _send(
    kind: str, starts: Indices, lengths: Floats, step: Step, too_dear: float, shard: Shard
) -> Iterator[Block]:
    degrees = shard.kept(_DEGREES, f"along {step}")
    for rows in shard.stored(kind).within(EVERY_NODE):
        weights = rows.weights / lengths[np.searchsorted(starts, rows.entry_rows)]
        yield products.frontier_block(
            shard, rows.with_columns(weights=weights), 1.0 * ((degrees > 0) & (degrees < too_dear))
        )


def _meet(
    near: tuple[str, Indices],
    far: tuple[str, Indices],
    rows: Indices,
    columns: Indices,
    shard: Shard,
) -> Iterator[Block]:
    first, last = (shard.stored(kind).take(starts).matrix for kind, starts in (near, far))
    staying = Leg(Adjacency.identity(shard.size))
    sums = meetings((Leg(first),), staying, shard.frontier(first), Leg(last), rows, columns)
    yield arrays_to_driver(pairs=np.flatnonzero(sums), sums=sums[sums != 0])
