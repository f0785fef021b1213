"""Serving an alignment's scores to the engine, as a ranking or a matching, with reasons."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.compiled import Floats, Indices
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.chain import REASONS
from lp_spark.engine.scorers.selection import Mask, ScoreRows
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.view import LoadedView
from lp_spark.learn.alignment.matching import stable_matching
from lp_spark.learn.alignment.networks import Channel, Networks

LIKELY = 0.5
KNOWN, TENTATIVE = "known anchor", "neighbours whose own matches are uncertain"


class Selection(NamedTuple):
    """Which of the scored pairs are served."""

    one_to_one: bool = False
    min_score: float = 0.0
    include_known: bool = False


class Matches(Scorer):
    """`scores` holds the probability of each candidate, from left to right."""

    def __init__(self, view: LoadedView, scores: Adjacency, selection: Selection) -> None:
        super().__init__(view)
        self.scores, self._selection = scores, selection
        self._anchors = view.adjacency().unweighted()
        self._served: tuple[Mask, Adjacency, Indices] | None = None

    def rows(self, sources: Indices) -> ScoreRows:
        return _rows_of(self.scores, sources)

    def row_sizes(self, sources: Indices) -> Floats:
        return self.scores.degrees[sources].astype(float) + 1

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        served, _ = self._serve(mask)
        unmasked = mask._replace(known=Adjacency.empty(self.view.size))
        return _rows_of(served, sources).best(k, unmasked, floor)

    def matching(self, mask: Mask, min_score: float) -> tuple[Indices, Indices, Floats]:
        """The new matches, one to one and stable among the pairs that `mask` allows."""
        left, right, score = self._eligible(mask, min_score)
        matched = stable_matching(left, right, score, self.view.pair_keys(left, right))
        return left[matched], right[matched], score[matched]

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """The rarest matched neighbours, as `left=right`, then the rarest values in common."""
        networks, (_, partner) = (
            self.view.remember("networks", lambda: Networks(self.view)),
            self._serve(mask),
        )
        names = self.view.nodes.names
        pair, neighbour = _in_common(networks.neighbours, partner, src, dst)
        reasons = [(pair, _join("=", names(neighbour), names(partner[neighbour])))]
        if networks.values:
            pair, value = _in_common(
                networks.values, np.arange(self.view.size, dtype=np.int32), src, dst
            )
            spans = self.view.nodes.spans
            of_type = np.searchsorted([span.stop for span in spans.values()], value, "right")
            types = pa.array(list(spans), pa.large_string()).take(of_type)
            reasons.append((pair, _join(" ", types, names(value))))
        pair = np.concatenate([pair for pair, _ in reasons])
        texts = pa.concat_arrays([texts for _, texts in reasons]).take(
            np.argsort(pair, kind="stable")
        )
        counts = np.bincount(pair, minlength=len(src))
        lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(counts)), texts)
        because = pc.if_else(counts > 0, pc.binary_join(lists, _text(", ")), _text(TENTATIVE))
        return pc.if_else(self._anchors.contains(src, dst), _text(KNOWN), because)

    def _eligible(self, mask: Mask, min_score: float) -> tuple[Indices, Indices, Floats]:
        left, right, score = self.scores.sources, self.scores.indices, self.scores.weights
        keep = (score >= min_score) & mask.eligible(left, right)
        return left[keep], right[keep], score[keep]

    def _serve(self, mask: Mask) -> tuple[Adjacency, Indices]:
        """The selected pairs, and each left account's partner: known, or matched and likely."""
        if self._served is None or self._served[0] is not mask:
            one_to_one, min_score, include_known = self._selection
            size, anchors = self.view.size, self._anchors
            chosen = (self.matching if one_to_one else self._eligible)(mask, min_score)
            served = Adjacency.from_pairs(size, *chosen)
            left, right, _ = chosen if one_to_one else self.matching(mask, LIKELY)
            partner = np.full(size, self.view.nodes.unknown_dst, np.int32)
            partner[left], partner[anchors.sources] = right, anchors.indices
            self._served = mask, served.union(anchors) if include_known else served, partner
        return self._served[1:]


def _rows_of(scores: Adjacency, sources: Indices) -> ScoreRows:
    counts = scores.degrees[sources]
    indptr = np.append(0, np.cumsum(counts))
    entries = np.arange(indptr[-1]) + np.repeat(scores.indptr[sources] - indptr[:-1], counts)
    return ScoreRows(sources, indptr, scores.indices[entries], scores.values[entries])


def _in_common(
    channel: Channel, partner: Indices, src: Indices, dst: Indices
) -> tuple[Indices, Indices]:
    """Pairs by position, each with the few rarest nodes of `src` whose partner `dst` has."""
    own = _rows_of(channel.left.outward, src)
    pair = np.repeat(np.arange(len(src), dtype=np.int32), np.diff(own.indptr))
    shared = channel.right.outward.contains(dst[pair], partner[own.dst])
    pair, node = pair[shared], own.dst[shared]
    order = np.lexsort(
        (channel.left.inward.degrees[node] + channel.right.inward.degrees[partner[node]], pair)
    )
    best = order[np.arange(len(pair)) - np.searchsorted(pair, pair) < REASONS]
    return pair[best], node[best]


def _join(separator: str, first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(first, second, _text(separator))


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
