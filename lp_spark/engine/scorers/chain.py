"""Chains: the weighted count of paths along two or more matrices. No path is ever stored."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.compiled import Floats, Indices, kernel
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import Mask, ScoreRows, keep_best
from lp_spark.graph.adjacency import Adjacency, position, weight_at
from lp_spark.graph.view import LoadedView

REASONS = 3
ALL = 0
# No product may round to zero, since zero marks a node that has not been reached.
TINY = 1e-300


class Divide(IntEnum):
    """What the path count c of (u, v) is divided by, given a number for each end."""

    NOTHING = 0
    UNION = 1  # a[u] + b[v] − c
    SUM = 2  # a[u] + b[v]
    PRODUCT = 3  # a[u] b[v]


class Divisor(NamedTuple):
    kind: int = Divide.NOTHING.value
    of_src: Floats = np.empty(0)
    of_dst: Floats = np.empty(0)


class Leg(NamedTuple):
    """One step of a chain. `scale` weighs the node that it leaves from; zero skips that node."""

    links: Adjacency
    scale: Floats


class Frontier(NamedTuple):
    """A sparse vector, and the dense one in which the next is summed."""

    nodes: Indices
    values: Floats
    sums: Floats
    reached: Indices

    @staticmethod
    def room(size: int) -> "Frontier":
        nodes, reached = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
        return Frontier(nodes, np.empty(size + 1), np.zeros(size), reached)


class Chain(Scorer):
    def __init__(
        self,
        view: LoadedView,
        legs: Sequence[Leg],
        last_reversed: Adjacency,
        divisor: Divisor = Divisor(),  # noqa: B008
    ) -> None:
        super().__init__(view)
        self._legs, self._last_reversed, self._divisor = tuple(legs), last_reversed, divisor

    def rows(self, sources: Indices) -> ScoreRows:
        return self.top(sources, ALL, self.view.remember("mask", lambda: Mask.of(self.view)))

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        room = ScoreRows.room(sources, int(self.top_sizes(sources, k or self.view.size).sum()))
        _score_rows(*self._split, self._divisor, self._frontier, k, floor, mask, room)
        return room.trimmed()

    def row_sizes(self, sources: Indices) -> Floats:
        return np.minimum(self._paths[sources], self.view.size)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.minimum(self.row_sizes(sources), k)

    def work(self, sources: Indices) -> float:
        longest = sum(len(leg.links.indices) for leg in self._legs)
        return float(np.minimum(self._paths[sources], longest).sum())

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return self._meet(src, dst, Adjacency.empty(0), 0)[0]

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """The last middle nodes that add most to each score."""
        middles = self._meet(src, dst, mask.excluded, REASONS)[1]
        named = middles >= 0
        ends = np.append(0, np.cumsum(named.sum(axis=1)))
        lists = pa.LargeListArray.from_arrays(ends, self.view.nodes.names(middles[named]))
        return pc.binary_join(lists, pa.scalar(", ", pa.large_string()))

    def _meet(
        self, src: Indices, dst: Indices, excluded: Adjacency, reasons: int
    ) -> tuple[Floats, Indices]:
        scores, middles = np.empty(len(src)), np.full((len(src), reasons), -1, np.int32)
        (earlier, last), order = self._split, np.argsort(src, kind="stable")
        inward = Leg(self._last_reversed, last.scale)
        _score_pairs(
            earlier,
            inward,
            self._divisor,
            self._frontier,
            src,
            dst,
            order,
            excluded,
            scores,
            middles,
        )
        return scores, middles

    @cached_property
    def _split(self) -> tuple[tuple[Leg, ...], Leg]:
        return self._legs[:-1], self._legs[-1]

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier.room(self.view.size)

    @cached_property
    def _paths(self) -> Floats:
        """How many paths start at each node."""
        last = self._legs[-1]
        paths = last.links.degrees * (last.scale > 0).astype(float)
        for links, scale in reversed(self._legs[:-1]):
            paths = links.unweighted().times(paths) * (scale > 0)
        return paths


def return_counts(legs: Sequence[Leg], scale: Floats) -> Floats:
    """For each node, the count of paths along the legs and back again. `scale` weighs the turn."""
    return _return_counts(tuple(legs), scale, Frontier.room(len(scale)))


@kernel
def _return_counts(legs: tuple[Leg, ...], scale: Floats, frontier: Frontier) -> Floats:
    counts = np.zeros(len(scale))
    for source in range(len(scale)):
        for at in range(_follow(legs, frontier, np.int32(source))):
            counts[source] += frontier.values[at] ** 2 * scale[frontier.nodes[at]]
    return counts


@kernel
def advance(leg: Leg, frontier: Frontier, count: int) -> int:
    """Take the frontier one step, in place, and return its new length."""
    (indptr, indices, weights), scale = leg
    nodes, values, sums, reached = frontier
    found = 0
    for at in range(count):
        node = nodes[at]
        if scale[node] == 0:
            continue
        value = max(values[at] * scale[node], TINY)
        # Unsigned positions spare numba's check for negative ones, and `found` grows without a
        # branch: this loop is where a ranking spends its time.
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            target = np.uint32(indices[entry])
            before = sums[target]
            sums[target] = before + (max(value * weights[entry], TINY) if len(weights) else value)
            reached[np.uint64(found)] = target
            found += before == 0
    for at in range(found):
        target = np.uint32(reached[at])
        nodes[at], values[at] = target, sums[target]
        sums[target] = 0
    return found


@kernel
def _follow(legs: tuple[Leg, ...], frontier: Frontier, source: int) -> int:
    frontier.nodes[0], frontier.values[0] = source, 1.0
    count = np.int64(1)
    for leg in legs:
        count = advance(leg, frontier, count)
    return count


@kernel
def _divided(kind: int, paths: float, of_src: float, of_dst: float) -> float:
    if kind == Divide.PRODUCT.value:
        return paths / (of_src * of_dst)
    return paths / (of_src + of_dst - (paths if kind == Divide.UNION.value else 0.0))


@kernel
def _score_rows(
    earlier: tuple[Leg, ...],
    last: Leg,
    divisor: Divisor,
    frontier: Frontier,
    k: int,
    floor: float,
    mask: Mask,
    out: ScoreRows,
) -> None:
    kind, of_src, of_dst = divisor
    nodes, values = frontier.nodes, frontier.values
    for row, source in enumerate(out.sources):
        count = advance(last, frontier, _follow(earlier, frontier, source))
        if kind != Divide.NOTHING.value:
            for at in range(count):
                values[at] = _divided(kind, values[at], of_src[source], of_dst[nodes[at]])
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        if k == ALL:
            for at in range(count):
                dst[at], score[at] = nodes[at], values[at]
        else:
            count = keep_best(source, nodes[:count], values[:count], k, floor, mask, dst, score)
        out.indptr[row + 1] = out.indptr[row] + count


@kernel
def _score_pairs(
    earlier: tuple[Leg, ...],
    inward: Leg,
    divisor: Divisor,
    frontier: Frontier,
    src: Indices,
    dst: Indices,
    order: Indices,
    excluded: Adjacency,
    scores: Floats,
    middles: Indices,
) -> None:
    """Spread each source up to the last middle node, then sum over the links into each target."""
    (indptr, indices, weights), scale = inward
    nodes, values, sums, _ = frontier
    shares = np.empty(middles.shape[1])
    source, count = -1, 0
    for pair in order:
        if src[pair] != source:
            for at in range(count):
                sums[nodes[at]] = 0
            source = src[pair]
            count = _follow(earlier, frontier, source)
            for at in range(count):
                sums[nodes[at]] = values[at] * scale[nodes[at]]
        target, total = dst[pair], 0.0
        shares[:] = 0
        degree = indptr[target + 1] - indptr[target]
        from_source = 32 * count < degree  # a hub's row is searched, not read
        for at in range(count if from_source else degree):
            entry = (
                position(indptr, indices, target, nodes[at]) if from_source else indptr[target] + at
            )
            if entry >= 0 and sums[indices[entry]] > 0:
                middle = indices[entry]
                share = sums[middle] * weight_at(weights, entry)
                total += share
                if len(shares) and not _is_excluded(excluded, source, middle, target):
                    _keep_reason(middles[pair], shares, middle, share)
        if divisor.kind != Divide.NOTHING.value and total > 0:
            total = _divided(divisor.kind, total, divisor.of_src[source], divisor.of_dst[target])
        scores[pair] = total
    for at in range(count):
        sums[nodes[at]] = 0


@kernel
def _is_excluded(excluded: Adjacency, source: int, middle: int, target: int) -> bool:
    indptr, indices, _ = excluded
    return (
        max(position(indptr, indices, middle, source), position(indptr, indices, middle, target))
        >= 0
    )


@kernel
def _keep_reason(middles: Indices, shares: Floats, middle: int, share: float) -> None:
    for at in range(len(shares)):
        if share > shares[at]:
            middles[at], middle = middle, middles[at]
            shares[at], share = share, shares[at]
