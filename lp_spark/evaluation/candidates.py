"""The pairs that compete with the test links, and where each test link stands among them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.engine.whole.scope import mask_in
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, kernel
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.search import mark_near
from lp_spark.kernels.top_k import rounded

ANY_DISTANCE = 1


class LinkRanks(NamedTuple):
    """For each test link, its rounded score (NaN without one) and the scored candidates."""

    score: Floats
    above: Offsets
    tied: Offsets


@dataclass(frozen=True)
class Candidates:
    """What a ranking may suggest, less the nodes fewer than `min_hops` from the source."""

    mask: Mask
    links: Adjacency
    min_hops: int

    @staticmethod
    def of(view: GraphView, allowed: Flags, within: str | None, min_hops: int) -> "Candidates":
        mask = mask_in(view, within)
        links = view.undirected().unweighted() if min_hops > ANY_DISTANCE else mask.known
        return Candidates(mask._replace(allowed=mask.allowed & allowed), links, min_hops)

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

    def survey(
        self, rows: ScoreRows, tests: Adjacency, floor: float
    ) -> tuple[LinkRanks, Offsets, ScoreRows]:
        """One read of a block's scores: the ranks of its sources' test links, how many
        candidates of each source have a score, and those that reach `floor`."""
        count = int((tests.indptr[rows.sources + 1] - tests.indptr[rows.sources]).sum())
        link_ranks = LinkRanks(
            np.empty(count), np.empty(count, np.int64), np.empty(count, np.int64)
        )
        high = ScoreRows.allocate(rows.sources, len(rows.dst))
        scored = _survey(rows, self.mask, self.links, self.min_hops, tests, floor, link_ranks, high)
        high = high.trimmed()  # views of room for every score, which must not outlive this block
        return link_ranks, scored, high._replace(dst=high.dst.copy(), score=high.score.copy())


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


@kernel
def _survey(
    rows: ScoreRows,
    mask: Mask,
    links: Adjacency,
    hops: int,
    tests: Adjacency,
    floor: float,
    link_ranks: LinkRanks,
    high: ScoreRows,
) -> Offsets:
    allowed, known, excluded, groups = mask
    barred, queue = _scratch(len(allowed))
    values, score_of = np.empty(len(allowed)), np.empty(len(allowed))
    scored = np.empty(len(rows.sources), np.int64)
    nodes, scores = rows.dst, rows.score
    link = kept = 0
    for row, source in enumerate(rows.sources):
        # Marks make the test of each candidate one look-up, where the mask's own is two searches.
        mark_near(links, hops, source, barred, queue)
        for bar in (known, excluded):
            for node in bar.indices[bar.indptr[source] : bar.indptr[source + 1]]:
                barred[node] = source
        sought = tests.indices[tests.indptr[source] : tests.indptr[source + 1]]
        for node in sought:
            score_of[node] = np.nan
        count = 0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            node = nodes[entry]
            if allowed[node] and barred[node] != source and groups[node] == groups[source]:
                values[count] = score_of[node] = score = rounded(scores[entry])
                count += 1
                if score >= floor:
                    high.dst[kept], high.score[kept] = node, score
                    kept += 1
        scored[row], high.indptr[row + 1] = count, kept
        for node in sought:
            own, above, tied = score_of[node], 0, 0
            for at in range(count):
                above += values[at] > own
                tied += values[at] == own
            link_ranks.score[link], link_ranks.above[link], link_ranks.tied[link] = own, above, tied
            link += 1
    return scored
