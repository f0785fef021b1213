"""A chain's scores for whole sources, reduced to the best k as they are summed."""

from typing import Any, TypeVar

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, position, weight_at
from lp_spark.kernels.compiled import Floats, Indices, helper, in_place, int64, kernel, prefetch
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import (
    TINY,
    Divide,
    Divisor,
    Frontier,
    Leg,
    divided,
    follow,
    spread,
    take_all,
)
from lp_spark.kernels.top_k import ALL, offer, rounded, sort_best

RUN, HUB_SHARE = 64, 8
Paths = TypeVar("Paths", int, Floats)


@in_place
def score_rows(
    earlier: tuple[Leg, ...],
    last: Leg,
    divisor: Divisor,
    frontier: Frontier,
    k: int,
    floors: Floats,
    mask: Mask,
    out: ScoreRows,
) -> int:
    """Each source's k best above its floor, and for how many sources `out` had room.

    Terms are added in the order of their middle nodes.
    """
    sums, known = frontier.sums, mask.known
    # Known links score high, so they are marked as reached here rather than looked up later.
    rest = Mask(mask.allowed, mask.excluded, mask.excluded, mask.groups)
    plain = k != ALL and divisor.kind == Divide.NOTHING.value and not len(last.links.weights)
    for row, source in enumerate(out.sources):
        if out.indptr[row] + min(k or len(sums), len(sums)) > len(out.dst):
            return row
        count = follow(earlier, frontier, source)
        first = known.indptr[source]
        barred = known.indices[first : first if k == ALL else known.indptr[source + 1]]
        for target in barred:
            sums[target] = 1.0
        hub = _hub_among(last, frontier, count) if plain else -1
        if hub < 0:
            found = spread(last, frontier, count)
        else:
            found = _spread_around_hub(last, frontier, count, hub, source, k, rest)
        _fetch_next(earlier[0].links, last, out.sources, row)
        for target in barred:
            sums[target] = 0.0
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        if k == ALL:
            kept = take_all(frontier, found, dst, score)
            _divide(divisor, source, dst[:kept], score[:kept])
        else:
            kept = _take_best(frontier, found, divisor, source, k, floors[row], rest, dst, score)
        out.indptr[row + 1] = out.indptr[row] + kept
    return len(out.sources)


@helper
def _take_best(
    frontier: Frontier,
    found: int,
    divisor: Divisor,
    source: int,
    k: int,
    floor: float,
    mask: Mask,
    dst: Indices,
    score: Floats,
) -> int:
    """Few scores can enter the best so far, so each run is first sifted by the worst of those."""
    (nodes, values, sums, reached, _), (kind, of_src, of_dst) = frontier, divisor
    kept, least_divisor = int64(0), _least_divisor(divisor, source)
    for start in range(0, found, RUN):
        tying, beating, worst, passed = floor, floor, 0, 0
        if kept == k:
            tying, beating = score[0] * (1 - 1e-9), rounded(score[0]) * (1 + 2.0**-43)
            worst = dst[0]
        least_count = tying * least_divisor if least_divisor else 0.0
        for at in range(np.uint64(start), np.uint64(min(start + RUN, found))):
            target = np.uint32(reached[at])
            value, sums[target] = sums[target], 0.0
            if kind != Divide.NOTHING.value:
                prefetch(of_dst, int64(reached[min(int64(at) + RUN, found)]))
                if value < least_count:
                    continue
                value = divided(kind, value, of_src[source], of_dst[target])
            if value >= (tying if target < worst else beating):
                nodes[passed], values[passed] = target, value
                passed += 1
                prefetch(mask.allowed, int64(target))
                prefetch(mask.groups, int64(target))
        if passed:
            kept = offer(source, nodes[:passed], values[:passed], k, floor, mask, dst, score, kept)
    return sort_best(dst, score, kept, k)


@helper
def _least_divisor(divisor: Divisor, source: int) -> float:
    """No count of this source is divided by less, so counts can be sifted before they are."""
    adds_ends = divisor.kind in (Divide.UNION.value, Divide.SUM.value)
    return divisor.of_src[source] * (1 - 1e-9) if adds_ends else 0.0


@helper
def _divide(divisor: Divisor, source: int, targets: Indices, counts: Floats) -> None:
    kind, of_src, of_dst = divisor
    for at in range(len(targets) if kind != Divide.NOTHING.value else 0):
        counts[at] = divided(kind, counts[at], of_src[source], of_dst[np.uint32(targets[at])])


@kernel
def is_hub(most: Paths, total: Paths) -> Any:
    """Whether a source's busiest middle node has so many of its paths that they are not read."""
    return most > HUB_SHARE * (total - most + RUN)


@helper
def _hub_among(leg: Leg, frontier: Frontier, count: int) -> int:
    """The place of the one middle node that has nearly all the paths, or −1."""
    indptr, nodes = leg.links.indptr, frontier.nodes
    place = most = total = 0
    for at in range(count):
        degree = (indptr[nodes[at] + 1] - indptr[nodes[at]]) * (weight_at(leg.scale, nodes[at]) > 0)
        total += degree
        if degree > most:
            place, most = at, degree
    return place if is_hub(most, total) else -1


@helper
def _spread_around_hub(
    leg: Leg, frontier: Frontier, count: int, place: int, source: int, k: int, mask: Mask
) -> int:
    """The nodes that only the hub reaches all tie, so its first k eligible ones will do."""
    (indptr, indices, _), (nodes, values, sums, reached, marks) = leg.links, frontier
    hub, value = nodes[place], max(values[place] * weight_at(leg.scale, nodes[place]), TINY)
    found = spread(leg, frontier, int64(place))
    for target in reached[:found]:
        sums[target] += value * (position(indptr, indices, hub, target) >= 0)
    # The hub's term comes in its turn, also for the nodes that only later middle nodes reach.
    for at in range(place + 1, count):
        is_passed = weight_at(leg.scale, nodes[at]) > 0
        for target in indices[indptr[nodes[at]] : indptr[nodes[at] + is_passed]]:
            if sums[target] == 0 and position(indptr, indices, hub, target) >= 0:
                sums[target], reached[found] = value, target
                found += 1
    later = Frontier(nodes[place + 1 :], values[place + 1 :], sums, reached[found:], marks)
    found += spread(leg, later, count - place - 1)
    for target in indices[indptr[hub] : indptr[hub + 1]]:
        if sums[target] == 0 and is_eligible(mask, source, target):
            sums[target], reached[found] = value, target
            found, k = found + 1, k - 1
        if k == 0:
            break
    return found


@helper
def _fetch_next(first: Adjacency, last: Leg, sources: Indices, row: int) -> None:
    """Start loading what the next two sources will read."""
    after, later = sources[min(row + 1, len(sources) - 1)], sources[min(row + 2, len(sources) - 1)]
    for node in first.indices[first.indptr[later] : first.indptr[later + 1]]:
        prefetch(last.links.indptr, int64(node))
        if len(last.scale):
            prefetch(last.scale, int64(node))
    for node in first.indices[first.indptr[after] : first.indptr[after + 1]]:
        start = last.links.indptr[node]
        for at in range(start, min(last.links.indptr[node + 1], start + 48), 16):
            prefetch(last.links.indices, at)
