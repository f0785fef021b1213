"""What every scorer can do. One that gives its `rows` gets the reductions from here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.graph.view import GraphView
from lp_spark.kernels.arrays import distinct, runs, stable_order
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows

ENTRIES_PER_BLOCK = 1_000_000


class Reference(NamedTuple):
    """What an approximate scorer is checked against: an exact one, or else a far closer one."""

    scorer: "Scorer"
    is_exact: bool
    small_score: float = 0.0
    """Less is promised of the scores under this, so they are counted apart."""


class Scorer(ABC):
    absent: float = 0.0
    """The score of a pair without evidence. NaN is written as null."""
    keeps_to_components: bool = False
    """Whether only the nodes of a source's own component can have a score."""

    def __init__(self, view: GraphView) -> None:
        self.view = view

    @abstractmethod
    def rows(self, sources: Indices) -> ScoreRows:
        """Every score with evidence of one block of ascending sources, unmasked."""

    def row_sizes(self, sources: Indices) -> Floats:
        """At most how many scores each source has. It sets the size of blocks."""
        return np.full(len(sources), float(self.view.size))

    def work(self, sources: Indices) -> float:
        """The forecast for scoring these sources, in steps along a link."""
        return float(self.row_sizes(sources).sum())

    def top_work(self, sources: Indices, k: int) -> float:
        """The same for their best k, which a shortcut may find with less."""
        return self.work(sources)

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        """The k best eligible pairs of each source in one block, of those above `floor`."""
        return self.rows(sources).best(k, mask, floor)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        """How many entries `top` holds in memory for each source."""
        return self.row_sizes(sources)

    def each_top(self, sources: Indices, k: int, mask: Mask) -> Iterator[ScoreRows]:
        """`top` for any number of ascending sources, block by block."""
        for block in in_blocks(sources, self.top_sizes(sources, k)):
            yield self.top(block, k, mask)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores = np.empty(len(src))
        order = stable_order(src)
        ordered, sources = src[order], distinct(src)
        for block in in_blocks(sources, self.row_sizes(sources)):
            own = order[
                np.searchsorted(ordered, block[0]) : np.searchsorted(ordered, block[-1], "right")
            ]
            scores[own] = self.rows(block).at(src[own], dst[own], self.view.size, self.absent)
        return scores

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """Why each pair is suggested, as text, for a ranking that is given no reasons to seek."""
        raise NotImplementedError

    def reference(self, for_pairs: bool) -> Reference | None:
        """For checking rankings, or given pairs, if they are approximate."""
        return None


def in_blocks(sources: Indices, sizes: Floats) -> list[Indices]:
    """Runs of sources whose entries fit in memory together."""
    return [sources[run] for run in runs(sizes, ENTRIES_PER_BLOCK)]
