"""Chains: the weighted count of paths along two or more matrices."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.compiled import Floats, Indices
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.multiplying import ALL, Divisor, Frontier, Leg, score_pairs, score_rows
from lp_spark.engine.scorers.selection import Mask, ScoreRows
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.view import LoadedView

REASONS = 3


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
        score_rows(*self._split, self._divisor, self._frontier, k, floor, mask, room)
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
        score_pairs(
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
