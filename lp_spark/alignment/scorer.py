"""Serving an alignment's scores to the engine, as a ranking or a matching."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.alignment.matching import stable_matching
from lp_spark.alignment.networks import Networks
from lp_spark.alignment.reasons import reasons
from lp_spark.graph.nodes import TEXT
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer

LIKELY = 0.5
KNOWN = pa.scalar("known anchor", TEXT)


class MatchOptions(NamedTuple):
    """Which of the scored pairs are served."""

    one_to_one: bool = False
    min_score: float = 0.0
    include_known: bool = False


class _Served(NamedTuple):
    mask: Mask
    pairs: Adjacency
    partner: Indices
    """Of each left account: known, or matched and likely."""


class Matches(Scorer):
    """`scores` holds the probability of each candidate, from left to right."""

    def __init__(self, view: GraphView, scores: Adjacency, selection: MatchOptions) -> None:
        super().__init__(view)
        self.scores, self._selection = scores, selection
        self._anchors = view.adjacency().unweighted()
        self._served: _Served | None = None

    def rows(self, sources: Indices) -> ScoreRows:
        return ScoreRows.of(self.scores, sources)

    def row_sizes(self, sources: Indices) -> Floats:
        return self.scores.degrees[sources].astype(float) + 1

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        with_anchors = mask._replace(known=Adjacency.empty(self.view.size))
        return ScoreRows.of(self._serve(mask).pairs, sources).best(k, with_anchors, floor)

    def matching(self, mask: Mask, min_score: float) -> tuple[Indices, Indices, Floats]:
        """The new matches, one to one and stable among the pairs that `mask` allows."""
        left, right, score = self._eligible(mask, min_score)
        matched = stable_matching(left, right, score, self.view.pair_keys(left, right))
        return left[matched], right[matched], score[matched]

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """The rarest matched neighbours, as `left=right`, then the rarest values in common."""
        because = reasons(self._networks, self._serve(mask).partner, src, dst)
        return pc.if_else(self._anchors.contains(src, dst), KNOWN, because)

    @cached_property
    def _networks(self) -> Networks:
        return Networks(self.view)

    def _eligible(self, mask: Mask, min_score: float) -> tuple[Indices, Indices, Floats]:
        left, right, score = self.scores.sources, self.scores.indices, self.scores.weights
        keep = (score >= min_score) & mask.eligible(left, right)
        return left[keep], right[keep], score[keep]

    def _serve(self, mask: Mask) -> _Served:
        """Worked out once, since a task asks for block after block under the same mask."""
        if self._served is None or self._served.mask is not mask:
            one_to_one, min_score, include_known = self._selection
            size, anchors = self.view.size, self._anchors
            select = self.matching if one_to_one else self._eligible
            selected = select(mask, min_score)
            pairs = Adjacency.from_pairs(size, *selected)
            left, right, _ = selected if one_to_one else self.matching(mask, LIKELY)
            partner = np.full(size, self.view.nodes.unknown_dst, np.int32)
            partner[left], partner[anchors.sources] = right, anchors.indices
            self._served = _Served(mask, pairs.union(anchors) if include_known else pairs, partner)
        return self._served
