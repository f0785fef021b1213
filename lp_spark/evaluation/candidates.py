"""The pairs that compete with the test links, and where each test link stands among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.in_task import WholeShard
from lp_spark.engine.sharded.scope import Masks
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.engine.whole.scope import mask_in
from lp_spark.evaluation.protocol import Settings
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, helper, kernel
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.ordered import Queue, combined, first_below
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.search import mark_near
from lp_spark.kernels.top_k import rounded

ANY_DISTANCE = 1
ROLES = "roles"
"""Each shard's block of the nodes that are `allowed` to take part, and are `askable` sources."""
_NEAR, _BYTES_PER_NEAR_NODE = "near nodes", 48


class LinkRanks(NamedTuple):
    """For each test link, its rounded score (NaN without one) and the scored candidates.

    The links of a block's source i are `starts[i]` up to `ends[i]`.
    """

    starts: Offsets
    ends: Offsets
    score: Floats
    above: Offsets
    tied: Offsets


class EndValues(NamedTuple):
    """Scores that combine a number for each of a block's sources with one for each target."""

    of_src: Floats
    of_dst: Floats
    wraps: bool
    queue: Queue


def suggestible(shard: Shard) -> Flags:
    """The nodes that may be suggested to anyone."""

    def find() -> Flags:
        listed = mask_in(shard.view) if isinstance(shard, WholeShard) else Masks(shard, None)
        return listed.allowed & shard.kept(ROLES, "allowed")

    return shard.remember(suggestible, find)


@dataclass(frozen=True)
class Candidates:
    """What a ranking may suggest, less the nodes fewer than `min_hops` from the source."""

    mask: Mask
    links: Adjacency
    min_hops: int

    @staticmethod
    def at(shard: Shard, settings: Settings, sources: Indices) -> tuple["Candidates", Indices]:
        """Those among a shard's nodes, and its numbers for the sources, which ascend."""
        within, hops = settings.within, settings.min_hops
        if not isinstance(shard, WholeShard):
            mask = shard.remember(Masks, lambda: Masks(shard, within)).of(sources)
            allowed = np.append(suggestible(shard), np.zeros(len(sources), np.bool_))
            own = np.arange(shard.size, len(allowed), dtype=np.int32)
            mask = (
                mask._replace(excluded=mask.excluded.union(_near(shard, sources)))
                if hops > ANY_DISTANCE
                else mask
            )
            return Candidates(mask._replace(allowed=allowed), mask.known, ANY_DISTANCE), own

        def of_view() -> Candidates:
            mask = mask_in(shard.view, within)._replace(allowed=suggestible(shard))
            links = shard.view.undirected().unweighted() if hops > ANY_DISTANCE else mask.known
            return Candidates(mask, links, hops)

        return shard.remember(Candidates, of_view), sources

    def include(self, src: Indices, dst: Indices) -> Flags:
        included = self.mask.eligible(src, dst)
        if self.min_hops > ANY_DISTANCE:
            included &= _far_apart(self.links, self.min_hops, src, dst, np.argsort(src))
        return included

    def counts(self, sources: Indices) -> Offsets:
        counts = self.mask.candidates(sources)
        if self.min_hops > ANY_DISTANCE:
            counts -= _count_near(self.links, self.min_hops, self.mask, sources)
        return counts

    def survey(self, rows: ScoreRows, ranks: LinkRanks, floor: float) -> tuple[Offsets, ScoreRows]:
        """One read of a block's scores. It adds to the `ranks`, and returns how many candidates
        of each source have a score, and those that reach `floor`."""
        high = ScoreRows.allocate(rows.sources, len(rows.dst))
        scored = _survey(rows, self.mask, self.links, self.min_hops, floor, ranks, high)
        high = high.trimmed()  # views of room for every score, which must not outlive this block
        return scored, high._replace(dst=high.dst.copy(), score=high.score.copy())

    def survey_in_order(
        self, ends: EndValues, sources: Indices, ranks: LinkRanks, floor: float, room: int
    ) -> tuple[Offsets, ScoreRows]:
        """The same without visiting every pair, for as many of the sources as there is `room`."""
        high = ScoreRows.allocate(sources, room + len(ends.queue.nodes))
        scored = _survey_in_order(ends, self.mask, self.links, self.min_hops, floor, ranks, high)
        done = high._replace(sources=sources[: len(scored)], indptr=high.indptr[: len(scored) + 1])
        return scored, done.trimmed()


def near_nodes(job: Stages, sources: Indices, min_hops: int) -> list[Messages]:
    """At each shard, its nodes that are fewer than so many hops from each of the sources."""

    def step(is_first: bool, is_last: bool, shard: Shard) -> Iterator[Block]:
        links, listed = shard.schema.undirected().unweighted(), iter([sources])
        frontier = products.batches(shard.stored(products.FRONTIER), listed, shard.layout.entries)
        for rows in (
            products.own_rows(shard, links, listed)
            if is_first
            else products.reached(shard, links, frontier)
        ):
            yield Block.of_rows(_NEAR, rows.only("indices"), shard.number)
            if not is_last:
                yield products.frontier_block(
                    shard, rows.with_columns(weights=np.ones(rows.size)), None
                )

    levels = list[Messages]()
    for hop in range(1, min_hops):
        before = [each.only(products.FRONTIER) for each in levels[-1:]]
        levels.append(
            job.at_shards(
                "find near nodes", partial(step, hop == 1, hop == min_hops - 1), *before, links=True
            )
        )
    return [each.only(_NEAR) for each in levels]


def _near(shard: Shard, sources: Indices) -> Adjacency:
    stored = shard.stored(_NEAR)
    size = _BYTES_PER_NEAR_NODE * int(stored.counts(sources).sum())
    shard.layout.budget.require(size, "Listing the nodes within --min-hops", "lower --sample")
    rows = stored.take(sources).matrix
    return Adjacency.from_pairs(len(sources), rows.sources, rows.indices).after(shard.size)


@kernel
def _scratch(size: int) -> tuple[Indices, Indices]:
    return np.full(size, -1, np.int32), np.empty(size, np.int32)


@kernel
def _far_apart(links: Adjacency, hops: int, src: Indices, dst: Indices, order: Offsets) -> Flags:
    marks, queue = _scratch(len(links.indptr))
    far, source = np.empty(len(src), np.bool_), -1
    for pair in order:
        if src[pair] != source:
            source = src[pair]
            mark_near(links, hops, src[pair], marks, queue)
        far[pair] = marks[dst[pair]] != source
    return far


@kernel
def _count_near(links: Adjacency, hops: int, mask: Mask, sources: Indices) -> Offsets:
    marks, queue = _scratch(len(links.indptr))
    counts = np.zeros(len(sources), np.int64)
    for row, source in enumerate(sources):
        for node in queue[: mark_near(links, hops, source, marks, queue)]:
            counts[row] += is_eligible(mask, source, node)
    return counts


@helper
def _bar(
    mask: Mask, links: Adjacency, hops: int, source: int, barred: Indices, listed: Indices
) -> int:
    """Mark with `source`, and list once each, the nodes that it may not be offered.

    Marks make the test of each candidate one look-up, where the mask's own is two searches.
    """
    count = mark_near(links, hops, source, barred, listed)
    for bar in (mask.known, mask.excluded):
        for node in bar.indices[bar.indptr[source] : bar.indptr[source + 1]]:
            if barred[node] != source:
                barred[node], listed[count] = source, node
                count += 1
    return count


@kernel
def _survey(
    rows: ScoreRows,
    mask: Mask,
    links: Adjacency,
    hops: int,
    floor: float,
    ranks: LinkRanks,
    high: ScoreRows,
) -> Offsets:
    allowed, groups = mask.allowed, mask.groups
    barred, listed = _scratch(len(allowed))
    values, scored = np.empty(len(allowed)), np.empty(len(rows.sources), np.int64)
    nodes, scores, kept = rows.dst, rows.score, 0
    for row, source in enumerate(rows.sources):
        _bar(mask, links, hops, source, barred, listed)
        count = 0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            node = nodes[entry]
            if allowed[node] and barred[node] != source and groups[node] == groups[source]:
                values[count] = score = rounded(scores[entry])
                count += 1
                if score >= floor:
                    high.dst[kept], high.score[kept] = node, score
                    kept += 1
        scored[row], high.indptr[row + 1] = count, kept
        for link in range(ranks.starts[row], ranks.ends[row]):
            own, above, tied = ranks.score[link], 0, 0
            for at in range(count):
                above += values[at] > own
                tied += values[at] == own
            ranks.above[link] += above
            ranks.tied[link] += tied
    return scored


@kernel
def _survey_in_order(
    ends: EndValues,
    mask: Mask,
    links: Adjacency,
    hops: int,
    floor: float,
    ranks: LinkRanks,
    high: ScoreRows,
) -> Offsets:
    of_src, of_dst, wraps, (nodes, values, groups) = ends
    barred, listed = _scratch(len(mask.allowed))
    scored, kept = np.zeros(len(high.sources), np.int64), 0
    for row, source in enumerate(high.sources):
        if kept + len(nodes) > len(high.dst):
            return scored[:row]
        own, group = of_src[row], mask.groups[source]
        if own > 0:
            count = _bar(mask, links, hops, source, barred, listed)
            begin, end = np.searchsorted(groups, group), np.searchsorted(groups, group, "right")
            turn = first_below(values, begin, end, own, 1.0) if wraps else end
            for low, stop in ((begin, turn), (turn, end)):  # within each, the scores fall
                scored[row] += stop - low
                for at in range(low, _first_under(ends, own, low, stop, floor)):
                    high.dst[kept], high.score[kept] = nodes[at], _score(own, values[at], wraps)
                    kept += barred[nodes[at]] != source
                for link in range(ranks.starts[row], ranks.ends[row]):
                    score = ranks.score[link]
                    first = _first_under(ends, own, low, stop, np.nextafter(score, np.inf))
                    ranks.above[link] += first - low
                    ranks.tied[link] += _first_under(ends, own, low, stop, score) - first
            for node in listed[:count]:
                if mask.allowed[node] and mask.groups[node] == group and of_dst[node] > 0:
                    score = _score(own, of_dst[node], wraps)
                    scored[row] -= 1
                    for link in range(ranks.starts[row], ranks.ends[row]):
                        ranks.above[link] -= score > ranks.score[link]
                        ranks.tied[link] -= score == ranks.score[link]
        high.indptr[row + 1] = kept
    return scored


@helper
def _score(of_src: float, of_dst: float, wraps: bool) -> float:
    return rounded(combined(of_src, of_dst, wraps))


@helper
def _first_under(ends: EndValues, own: float, low: int, high: int, bar: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        reaches = _score(own, ends.queue.values[middle], ends.wraps) >= bar
        low, high = (middle + 1, high) if reaches else (low, middle)
    return low
