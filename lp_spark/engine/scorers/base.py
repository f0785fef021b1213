"""What every scorer can do. One that gives its `rows` gets the four reductions from here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.compiled import Floats, Indices, Offsets, kernel
from lp_spark.engine.scorers.selection import Mask, ScoreRows, is_eligible, level
from lp_spark.graph.arrays import offsets
from lp_spark.graph.view import LoadedView

ENTRIES_PER_BLOCK = 4_000_000


class Standing(NamedTuple):
    """Where each pair would stand among its source's eligible candidates."""

    above: Offsets
    tied: Offsets
    """Counts the pair itself."""


class Scorer(ABC):
    absent: float = 0.0
    """The score of a pair without evidence. NaN is written as null."""

    def __init__(self, view: LoadedView) -> None:
        self.view = view

    @abstractmethod
    def rows(self, sources: Indices) -> ScoreRows:
        """Every score with evidence of one block of ascending sources, unmasked."""

    def row_sizes(self, sources: Indices) -> Floats:
        """At most how many scores each source has. It sets the size of blocks."""
        return np.full(len(sources), float(self.view.size))

    def work(self, sources: Indices) -> float:
        """The forecast for ranking these sources, in steps along a link."""
        return float(self.row_sizes(sources).sum())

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
        for rows, bounds, chosen in self._rows_of_pairs(src):
            scores[chosen] = _pick(rows, bounds, dst[chosen], self.view.size, self.absent)
        return scores

    def standing(self, src: Indices, dst: Indices, mask: Mask) -> Standing:
        """Exact ranks. Pairs without evidence tie below all others."""
        above, tied = np.empty(len(src), np.int64), np.empty(len(src), np.int64)
        for rows, bounds, chosen in self._rows_of_pairs(src):
            scores = _pick(rows, bounds, dst[chosen], self.view.size, np.nan)
            candidates = mask.candidates(rows.sources)
            above[chosen], tied[chosen] = _stand(rows, bounds, scores, mask, candidates)
        return Standing(above, np.maximum(tied, 1))

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array | None:
        """Why each pair is suggested, as text. With None, the shared neighbours are named."""
        return None

    def _rows_of_pairs(self, src: Indices) -> Iterator[tuple[ScoreRows, Offsets, Offsets]]:
        """Blocks of rows, each with the bounds and positions of its sources' pairs."""
        order = np.argsort(src, kind="stable")
        sources, counts = np.unique(src, return_counts=True)
        bounds, first = offsets(counts), 0
        for block in in_blocks(sources, self.row_sizes(sources)):
            own = bounds[first : first + len(block) + 1]
            yield self.rows(block), own - own[0], order[own[0] : own[-1]]
            first += len(block)


def in_blocks(sources: Indices, sizes: Floats) -> list[Indices]:
    """Runs of sources whose entries fit in memory together."""
    block_of = np.cumsum(sizes) // ENTRIES_PER_BLOCK
    return np.split(sources, np.flatnonzero(np.diff(block_of)) + 1) if len(sources) else []


@kernel
def _pick(rows: ScoreRows, bounds: Offsets, dst: Indices, size: int, absent: float) -> Floats:
    picked = np.empty(len(dst))
    dense = np.full(size, absent)
    for row in range(len(rows.sources)):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            dense[rows.dst[entry]] = rows.score[entry]
        for pair in range(bounds[row], bounds[row + 1]):
            picked[pair] = dense[dst[pair]]
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            dense[rows.dst[entry]] = absent
    return picked


@kernel
def _stand(
    rows: ScoreRows, bounds: Offsets, scores: Floats, mask: Mask, candidates: Offsets
) -> tuple[Offsets, Offsets]:
    above, tied = np.zeros(len(scores), np.int64), np.zeros(len(scores), np.int64)
    levels = np.empty(len(mask.allowed))
    for row, source in enumerate(rows.sources):
        count = 0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            levels[count] = level(rows.score[entry])
            count += is_eligible(mask, source, rows.dst[entry])
        for pair in range(bounds[row], bounds[row + 1]):
            own, higher, equal = level(scores[pair]), 0, 0
            for at in range(count):
                higher += levels[at] > own
                equal += levels[at] == own
            if np.isnan(own):
                higher, equal = count, candidates[row] - count
            above[pair], tied[pair] = higher, equal
    return above, tied
