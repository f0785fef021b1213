"""Breadth-first search: from one end for rankings, and from both ends for given pairs."""

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, weight_at
from lp_spark.kernels.compiled import Floats, Indices, in_place, int64, kernel, prefetch
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import LOOKAHEAD, TINY, Frontier
from lp_spark.kernels.top_k import ALL, offer, sort_best


@in_place
def search_outwards(
    links: Adjacency, frontier: Frontier, k: int, floor: float, mask: Mask, out: ScoreRows
) -> None:
    (indptr, indices, _), (queue, scores, seen, _, _) = links, frontier
    for row, source in enumerate(out.sources):
        queue[0], scores[0], seen[source] = source, 0.0, 1
        start, end, count, kept = 0, 1, 1, 0
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        while start < end and (k == ALL or kept < k) and scores[start] - 1 > floor:
            wanted, held, best, best_scores = k - kept, int64(0), dst[kept:], score[kept:]
            for at in range(start, end):
                prefetch(indices, indptr[queue[min(at + LOOKAHEAD, end - 1)]])
                # Ties go to the lower number, so a row's higher ones cannot enter a full list.
                highest, first = best[0] if k != ALL and held == wanted else len(seen), count
                for node in indices[indptr[queue[at]] : indptr[queue[at] + 1]]:
                    if node > highest:
                        break
                    queue[count], scores[count] = node, scores[start] - 1
                    count += seen[node] == 0
                    seen[node] = 1
                if k != ALL and first < count:
                    new, hops = queue[first:count], scores[first:count]
                    held = offer(source, new, hops, wanted, floor, mask, best, best_scores, held)
            kept += sort_best(best, best_scores, held, wanted)
            start, end = end, count
        for at in range(count):
            seen[queue[at]] = 0
            if k == ALL:
                dst[at], score[at] = queue[at], scores[at]
        out.indptr[row + 1] = out.indptr[row] + (count if k == ALL else kept)


@kernel
def search_both_ways(
    outward: Adjacency, inward: Adjacency, scale: Floats, src: Indices, dst: Indices
) -> tuple[Floats, Floats]:
    """Each pair's hops, or NaN. Given a walk's `scale`, also its mass along all shortest paths."""
    size, weigh = len(outward.indptr), len(scale) > 0
    hops, totals = np.full(len(src), np.nan), np.zeros(len(src))
    side_of = np.zeros(size, np.int8)  # 1 from the source, 2 from the target
    depth, mass = np.zeros(size, np.int32), np.zeros(size)
    queues = np.empty((2, size), np.int32)
    starts, ends, costs = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2, np.int64)
    for pair in range(len(src)):
        if src[pair] == dst[pair]:
            hops[pair] = 0
            continue
        for side, node in enumerate((src[pair], dst[pair])):
            indptr = (inward if side else outward).indptr
            queues[side, 0], side_of[node], mass[node] = node, side + 1, 1.0
            starts[side], ends[side], costs[side] = 0, 1, indptr[node + 1] - indptr[node]
        steps, met = 0, False
        while not met and costs[0] and costs[1]:
            side = int(costs[1] < costs[0])  # always grow the cheaper side
            indptr, indices, weights = inward if side else outward
            queue, count, cost = queues[side], ends[side], 0
            steps += 1
            for node in queue[starts[side] : ends[side]]:
                for entry in range(indptr[node], indptr[node + 1]):
                    other = indices[entry]
                    if side_of[other] == 0:
                        queue[count], side_of[other] = other, side + 1
                        count += 1
                        if weigh:
                            depth[other], mass[other] = steps, 0.0
                    met |= side_of[other] == 2 - side
                    if weigh:
                        sent = (
                            mass[node] * weight_at(weights, entry) * scale[other if side else node]
                        )
                        if side_of[other] == 2 - side:
                            totals[pair] += max(sent * mass[other], TINY)
                        elif depth[other] == steps:
                            mass[other] += sent
                if met and not weigh:
                    break
            for at in range(ends[side], ends[side] if met else count):
                cost += indptr[queue[at] + 1] - indptr[queue[at]]
            starts[side], ends[side], costs[side] = ends[side], count, cost
        if met:
            hops[pair] = steps
        for side in range(2):
            for node in queues[side, : ends[side]]:
                side_of[node] = 0
                if weigh:
                    depth[node] = 0
    return hops, totals


@in_place
def lowest_reached(
    first: Adjacency,
    links: Adjacency,
    frontier: Frontier,
    k: int,
    score: float,
    floors: Floats,
    mask: Mask,
    out: ScoreRows,
) -> int:
    """One level of `search_outwards`: of the nodes one link past each row of `first`, the k
    eligible ones with the lowest numbers. Returns for how many sources `out` had room."""
    (indptr, indices, _), (queue, scores, seen, _, _) = links, frontier
    for row, source in enumerate(out.sources):
        if out.indptr[row] + min(k, len(seen)) > len(out.dst):
            return row
        dst, best = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        count, held, start = 0, int64(0), first.indptr[source]
        for middle in first.indices[start : first.indptr[source + 1] if score > floors[row] else 0]:
            highest, start = dst[0] if held == k else len(seen), count
            for node in indices[indptr[middle] : indptr[middle + 1]]:
                if node > highest or count - start == k:
                    break
                if seen[node] == 0 and is_eligible(mask, source, node):
                    queue[count], scores[count], seen[node] = node, score, 1
                    count += 1
            new = slice(start, count)
            held = offer(source, queue[new], scores[new], k, floors[row], mask, dst, best, held)
        for node in queue[:count]:
            seen[node] = 0
        out.indptr[row + 1] = out.indptr[row] + sort_best(dst, best, held, k)
    return len(out.sources)


@kernel
def found_in(rows: Adjacency, others: Adjacency, dense: Floats) -> Floats:
    """For each entry, the weight of the same one in `others`, or 0. `dense` is left all zeros."""
    found = np.empty(len(rows.indices))
    for row in range(len(rows.indptr) - 1):
        for entry in range(others.indptr[row], others.indptr[row + 1]):
            dense[np.uint32(others.indices[entry])] = weight_at(others.weights, entry)
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            found[entry] = dense[np.uint32(rows.indices[entry])]
        for entry in range(others.indptr[row], others.indptr[row + 1]):
            dense[np.uint32(others.indices[entry])] = 0
    return found


@kernel
def mark_near(links: Adjacency, hops: int, source: int, marks: Indices, queue: Indices) -> int:
    """Mark with `source`, and queue, the nodes fewer than `hops` from it. Returns how many."""
    marks[source], queue[0] = source, source
    start, count = 0, 1
    for _ in range(hops - 1):
        end = count
        for node in queue[start:end]:
            for other in links.indices[links.indptr[node] : links.indptr[node + 1]]:
                if marks[other] != source:
                    marks[other], queue[count] = source, other
                    count += 1
        start = end
    return count
