"""Sparse rows times a matrix, in pieces of bounded size, and where such rows meet given pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, position, weight_at
from lp_spark.kernels.compiled import Floats, Indices, in_place, int64, kernel
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Frontier, Leg, advance, follow, spread


def in_pieces(
    rows: int, width: int, entries: int, fill: Callable[[ScoreRows], int]
) -> Iterator[ScoreRows]:
    """Rows 0 to `rows`, of which `fill` writes as many as fit, and says how many."""
    done = 0
    while done < rows:
        out = ScoreRows.allocate(np.arange(done, rows, dtype=np.int32), entries + width)
        count = fill(out)
        yield out._replace(sources=out.sources[:count], indptr=out.indptr[: count + 1]).trimmed()
        done += count


@kernel
def renumbered(rows: Adjacency, columns: Indices) -> Adjacency:
    """With these columns in place of its own, and without the entries whose new one is −1."""
    indptr, count = np.zeros(len(rows.indptr), np.int64), np.uint64(0)
    indices, weights = np.empty(len(columns) + 1, np.int32), np.empty(len(rows.weights) + 1)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            indices[count] = columns[entry]
            if len(rows.weights):
                weights[count] = rows.weights[entry]
            count += np.uint64(columns[entry] >= 0)
        indptr[row + 1] = count
    return Adjacency(
        indptr, indices[:count], weights[: count if len(rows.weights) else np.uint64(0)]
    )


@in_place
def fill_product(
    first: tuple[Leg], last: Leg, frontier: Frontier, width: int, out: ScoreRows
) -> int:
    for at, row in enumerate(out.sources):
        start = out.indptr[at]
        if start + width > len(out.dst):
            return at
        count = advance(last, frontier, follow(first, frontier, row))
        for entry in range(count):
            out.dst[start + entry] = frontier.nodes[entry]
            out.score[start + entry] = frontier.values[entry]
        out.indptr[at + 1] = start + count
    return len(out.sources)


@in_place
def add_row(first: tuple[Leg], last: Leg, frontier: Frontier, row: int) -> int:
    """Add one row of first × last to the frontier's sums, and return how many nodes are new."""
    return spread(last, frontier, follow(first, frontier, row))


@kernel
def shared_terms(
    left: Adjacency, right: Adjacency, src: Indices, dst: Indices, start: int, most: int
) -> tuple[int, Indices, Indices, Floats]:
    """The terms of left[src] · right[dst], from pair `start` on, until there are about `most`.

    Gives where it stopped, and each term's pair, column and value. A row of −1 is empty.
    """
    pairs, columns, terms = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    count = 0
    for pair in range(start, len(src)):
        if min(src[pair], dst[pair]) < 0:
            continue
        first, own = int64(left.indptr[src[pair]]), int64(right.indptr[dst[pair]])
        on_left, on_right = left.indptr[src[pair] + 1] - first, right.indptr[dst[pair] + 1] - own
        if count + min(on_left, on_right) > most:
            return pair, pairs[:count], columns[:count], terms[:count]
        for step in range(min(on_left, on_right)):  # along the shorter row, searching the longer
            at_left, at_right = first + step, own + step
            if on_left < on_right:
                at_right = position(right.indptr, right.indices, dst[pair], left.indices[at_left])
            else:
                at_left = position(left.indptr, left.indices, src[pair], right.indices[at_right])
            if min(at_left, at_right) >= 0:
                pairs[count], columns[count] = pair, left.indices[at_left]
                terms[count] = left.weights[at_left] * weight_at(right.weights, at_right)
                count += 1
    return len(src), pairs[:count], columns[:count], terms[:count]


@kernel
def meetings(
    first: tuple[Leg], last: Leg, frontier: Frontier, end: Leg, src: Indices, dst: Indices
) -> Floats:
    """(first × last)[src] · end[dst], where the end's scale weighs its columns.

    Pairs of one `src` should be adjacent. A `dst` of −1 is an empty row.
    """
    (indptr, indices, weights), scale = end
    sums, totals, found = frontier.sums, np.zeros(len(src)), 0
    for pair, source in enumerate(src):
        if pair == 0 or source != src[pair - 1]:
            for node in frontier.reached[:found]:
                sums[np.uint32(node)] = 0
            found = add_row(first, last, frontier, int64(source))
        for entry in range(indptr[dst[pair]], indptr[dst[pair] + 1] if dst[pair] >= 0 else 0):
            node = np.uint32(indices[entry])
            totals[pair] += (
                sums[node] * weight_at(scale, indices[entry]) * weight_at(weights, entry)
            )
    for node in frontier.reached[:found]:
        sums[np.uint32(node)] = 0
    return totals


@kernel
def add_in_order(sums: Floats, places: Indices, terms: Floats) -> None:
    """`np.add.at`, which is slow before numpy 1.25. Without `terms`, each is 1."""
    for at, place in enumerate(places):
        sums[np.uint32(place)] += weight_at(terms, at)


@kernel
def raise_to(highest: Floats, places: Indices, values: Floats) -> None:
    """`np.maximum.at`, likewise."""
    for at, place in enumerate(places):
        highest[np.uint32(place)] = max(highest[np.uint32(place)], values[at])
