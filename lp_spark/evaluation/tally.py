"""What one task counts of one measure's scores. The tasks' counts add up."""

from collections.abc import Sequence

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.evaluation.candidates import Candidates, EndValues, LinkRanks
from lp_spark.evaluation.lists import LENGTH, Lists
from lp_spark.evaluation.top_n import TopN
from lp_spark.holdout.sampling import Sampled
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import spans
from lp_spark.kernels.compiled import Floats, Indices, Offsets
from lp_spark.kernels.hashing import pair_keys
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.metrics.ranking import DEPTHS

_LIST_COLUMNS = [f"listed {name}" for name in Lists._fields]


def pairs_at(shard: Shard, pairs: Adjacency, places: Indices) -> tuple[Offsets, Offsets, Indices]:
    """Of the pairs in these rows, those that end at the shard: their numbers, which of the rows
    each is in, and their targets in the shard's own numbers."""
    counts = pairs.indptr[places + 1] - pairs.indptr[places]
    numbers = spans(pairs.indptr[places], counts)
    own = shard.local(pairs.indices[numbers])
    return numbers[own >= 0], np.repeat(np.arange(len(places)), counts)[own >= 0], own[own >= 0]


class Tally:
    """Sources are given by their places in the sample. A link's score comes before its counts."""

    def __init__(self, sampled: Sampled) -> None:
        count = len(sampled.links.indices)
        self._sampled = sampled
        self.score: Floats = np.full(count, np.nan)
        self.above, self.tied = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.scored = np.zeros(len(sampled.nodes), np.int64)
        """How many of each source's candidates have a score."""
        self.top_n = TopN(count, max(DEPTHS) * count)
        self.lists: list[Lists] = []

    def count(self, shard: Shard, candidates: Candidates, places: Indices, rows: ScoreRows) -> None:
        self._add(shard, places, *candidates.survey(rows, self._ranks(places), self.top_n.floor))
        self.lists.append(Lists.at(shard, places, rows.best(LENGTH, candidates.mask)))

    def count_in_order(
        self, shard: Shard, candidates: Candidates, places: Indices, own: Indices, ends: EndValues
    ) -> None:
        """`own` has the sources as `candidates` numbers them."""
        best, floors = ScoreRows.allocate(own, LENGTH * (len(own) + 1)), np.zeros(len(own))
        ends.queue.fill(ends.of_src, ends.wraps, LENGTH, floors, candidates.mask, best)
        self.lists.append(Lists.at(shard, places, best.trimmed()))
        done = 0
        while done < len(places):
            rest, ranks = ends._replace(of_src=ends.of_src[done:]), self._ranks(places[done:])
            room = min(shard.layout.entries, self.top_n.depth)
            scored, high = candidates.survey_in_order(
                rest, own[done:], ranks, self.top_n.floor, room
            )
            self._add(shard, places[done : done + len(scored)], scored, high)
            done += len(scored)

    def columns(self) -> dict[str, np.ndarray]:
        counts = {"score": self.score, "above": self.above, "tied": self.tied}
        lists: dict = dict(zip(_LIST_COLUMNS, Lists.merged(self.lists), strict=True))
        return counts | {"scored": self.scored} | self.top_n.columns() | lists

    def merge(self, parts: Sequence[dict[str, np.ndarray]]) -> "Tally":
        """Add other tasks' `columns`."""
        for part in parts:
            self.score = np.fmax(self.score, part["score"])
            self.above += part["above"]
            self.tied += part["tied"]
            self.scored += part["scored"]
            self.top_n.merge(part)
            self.lists = [Lists.merged([*self.lists, Lists(*(part[n] for n in _LIST_COLUMNS))])]
        return self

    def _ranks(self, places: Indices) -> LinkRanks:
        indptr = self._sampled.links.indptr
        return LinkRanks(indptr[places], indptr[places + 1], self.score, self.above, self.tied)

    def _add(self, shard: Shard, places: Indices, scored: Offsets, high: ScoreRows) -> None:
        self.scored[places] += scored
        of_pairs, symmetric = np.repeat(places, np.diff(high.indptr)), shard.schema.target.symmetric
        keys = pair_keys(self._sampled.keys[of_pairs], shard.nodes.keys[high.dst], symmetric)
        self.top_n.add(high.score.copy(), self._sampled.weights[of_pairs], keys)
