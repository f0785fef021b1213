"""The kernel: sparse rows × adjacency in a dense accumulator. No path is ever stored."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Floats, Indices, Offsets, in_place, kernel, prefetch, whole
from lp_spark.engine.scorers.selection import Mask, ScoreRows, is_eligible, level, offer, sort_best
from lp_spark.graph.adjacency import Adjacency, position, weight_at

ALL = 0
LOOKAHEAD, RUN, HUB_SHARE = 8, 64, 8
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


def return_counts(legs: Sequence[Leg], scale: Floats) -> Floats:
    """For each node, the count of paths along the legs and back again. `scale` weighs the turn."""
    return _return_counts(tuple(legs), scale, Frontier.room(len(scale)))


@kernel
def _return_counts(legs: tuple[Leg, ...], scale: Floats, frontier: Frontier) -> Floats:
    counts = np.zeros(len(scale))
    for source in range(len(scale)):
        for at in range(_follow(legs, frontier, whole(source))):
            counts[source] += frontier.values[at] ** 2 * scale[frontier.nodes[at]]
    return counts


@in_place
def advance(leg: Leg, frontier: Frontier, count: int) -> int:
    """Take the frontier one step, in place, and return its new length."""
    return _take_all(frontier, _spread(leg, frontier, count), frontier.nodes, frontier.values)


@in_place
def _spread(leg: Leg, frontier: Frontier, count: int) -> int:
    """Add the frontier's next step into `sums`, and return how many nodes are `reached`."""
    (indptr, indices, weights), scale = leg
    nodes, values, sums, reached = frontier
    found = 0
    for at in range(min(count, LOOKAHEAD)):
        prefetch(scale, nodes[at])
        prefetch(indices, indptr[nodes[at]])
    for at in range(count):
        node, upcoming = nodes[at], indptr[nodes[min(at + LOOKAHEAD, count - 1)]]
        prefetch(indices, upcoming)
        prefetch(indices, upcoming + 16)
        if scale[node] == 0 or values[at] == 0:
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
    return found


@in_place
def _follow(legs: tuple[Leg, ...], frontier: Frontier, source: int) -> int:
    frontier.nodes[0], frontier.values[0] = source, 1.0
    count = whole(1)
    for leg in legs:
        count = advance(leg, frontier, count)
    return count


@in_place
def _divided(kind: int, paths: float, of_src: float, of_dst: float) -> float:
    if kind == Divide.PRODUCT.value:
        return paths / (of_src * of_dst)
    return paths / (of_src + of_dst - (paths if kind == Divide.UNION.value else 0.0))


@in_place
def score_rows(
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
    sums, known = frontier.sums, mask.known
    # Known links score high, so they are marked as reached here rather than looked up later.
    rest = Mask(mask.allowed, mask.excluded, mask.excluded, mask.groups)
    plain = k != ALL and kind == Divide.NOTHING.value and not len(last.links.weights)
    for row, source in enumerate(out.sources):
        count = _follow(earlier, frontier, source)
        first = known.indptr[source]
        barred = known.indices[first : first if k == ALL else known.indptr[source + 1]]
        for target in barred:
            sums[target] = 1.0
        hub, hub_value = _set_hub_aside(last, frontier, count) if plain else (-1, 0.0)
        found = _spread(last, frontier, count)
        if hub >= 0:
            found = _add_hub(last.links, hub, hub_value, frontier, found, source, k, rest)
        for target in barred:
            sums[target] = 0.0
        for target in frontier.reached[: found if kind != Divide.NOTHING.value else 0]:
            sums[target] = _divided(kind, sums[target], of_src[source], of_dst[target])
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        if k == ALL:
            kept = _take_all(frontier, found, dst, score)
        else:
            kept = _take_best(frontier, found, source, k, floor, rest, dst, score)
        out.indptr[row + 1] = out.indptr[row] + kept


@in_place
def _take_all(frontier: Frontier, found: int, nodes: Indices, values: Floats) -> int:
    sums, reached = frontier.sums, frontier.reached
    for at in range(found):
        target = np.uint32(reached[at])
        nodes[at], values[at] = target, sums[target]
        sums[target] = 0
    return found


@in_place
def _take_best(
    frontier: Frontier,
    found: int,
    source: int,
    k: int,
    floor: float,
    mask: Mask,
    dst: Indices,
    score: Floats,
) -> int:
    """Few scores can enter the best so far, so each run is first sifted by the worst of those."""
    nodes, values, sums, reached = frontier
    kept = whole(0)
    for start in range(0, found, RUN):
        tying, beating, worst, passed = floor, floor, 0, 0
        if kept == k:
            tying, beating = score[0] * (1 - 1e-9), level(score[0]) * (1 + 2.0**-43)
            worst = dst[0]
        for at in range(np.uint64(start), np.uint64(min(start + RUN, found))):
            target = np.uint32(reached[at])
            value, sums[target] = sums[target], 0.0
            if value >= (tying if target < worst else beating):
                nodes[passed], values[passed] = target, value
                passed += 1
                prefetch(mask.allowed, whole(target))
                prefetch(mask.groups, whole(target))
        if passed:
            kept = offer(source, nodes[:passed], values[:passed], k, floor, mask, dst, score, kept)
    return sort_best(dst, score, kept, k)


@in_place
def _set_hub_aside(leg: Leg, frontier: Frontier, count: int) -> tuple[int, float]:
    """Take out the one middle node that has nearly all the paths, if there is one."""
    indptr, nodes, values = leg.links.indptr, frontier.nodes, frontier.values
    place = most = total = 0
    for at in range(count):
        degree = (indptr[nodes[at] + 1] - indptr[nodes[at]]) * (leg.scale[nodes[at]] > 0)
        total += degree
        if degree > most:
            place, most = at, degree
    if most <= HUB_SHARE * (total - most + RUN):
        return -1, 0.0
    value, values[place] = max(values[place] * leg.scale[nodes[place]], TINY), 0.0
    return whole(nodes[place]), value


@in_place
def _add_hub(
    links: Adjacency,
    hub: int,
    value: float,
    frontier: Frontier,
    found: int,
    source: int,
    k: int,
    mask: Mask,
) -> int:
    """The nodes that only the hub reaches all tie, so its first k eligible ones will do."""
    sums, reached = frontier.sums, frontier.reached
    for at in range(found):
        if position(links.indptr, links.indices, hub, reached[at]) >= 0:
            sums[reached[at]] += value
    for target in links.indices[links.indptr[hub] : links.indptr[hub + 1]]:
        if sums[target] == 0 and is_eligible(mask, source, target):
            sums[target], reached[found] = value, target
            found, k = found + 1, k - 1
        if k == 0:
            break
    return found


@kernel
def score_pairs(
    earlier: tuple[Leg, ...],
    inward: Leg,
    divisor: Divisor,
    frontier: Frontier,
    src: Indices,
    dst: Indices,
    order: Offsets,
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


@in_place
def _is_excluded(excluded: Adjacency, source: int, middle: int, target: int) -> bool:
    indptr, indices, _ = excluded
    return (
        max(position(indptr, indices, middle, source), position(indptr, indices, middle, target))
        >= 0
    )


@in_place
def _keep_reason(middles: Indices, shares: Floats, middle: int, share: float) -> None:
    for at in range(len(shares)):
        if share > shares[at]:
            middles[at], middle = middle, middles[at]
            shares[at], share = share, shares[at]
