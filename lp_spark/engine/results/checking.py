"""How close an approximate measure came, on a sample of the very rows that a job writes.

The sampled rows carry their check in extra columns, which the run summary adds up and drops.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer

CHECKING_TASKS = 2
SOURCES, PAIRS = 32, 200  # in each of those tasks
CLOSE = 0.1
_PARTS = {"error": pa.float64(), **dict.fromkeys(("is_best", "is_small", "is_exact"), pa.bool_())}


class Check:
    """The columns of one measure. They are null in the rows that were not sampled."""

    def __init__(self, measure: str, number: int = 0) -> None:
        self._measure = measure
        self._names = {part: f"check_{number}_{part}" for part in _PARTS}

    @property
    def fields(self) -> list[T.StructField]:
        return [T.StructField(self._names[p], from_arrow_type(kind)) for p, kind in _PARTS.items()]

    def of_no_row(self, rows: int) -> dict[str, pa.Array]:
        return {self._names[part]: pa.nulls(rows, kind) for part, kind in _PARTS.items()}

    def of_ranking(self, scorer: Scorer, found: ScoreRows, k: int, mask: Mask) -> dict:
        """The first sources' rows. Nodes are numbered by hash, so those are a random sample."""
        if not len(found.dst) or not (reference := scorer.reference(for_pairs=False)):
            return self.of_no_row(len(found.dst))
        sources = found.sources[:SOURCES]
        rows = np.arange(found.indptr[len(sources)])
        src, dst = found.src[rows], found.dst[rows]
        true, last = np.empty(len(rows)), np.empty(len(rows))
        for block in np.array_split(sources, -(-len(sources) // 16)):
            own, scores = np.isin(src, block), reference.scorer.rows(block)
            best = scores.best(k, mask)
            true[own] = scores.at(src[own], dst[own], scorer.view.size)
            ends = best.indptr[np.searchsorted(block, src[own]) + 1]
            last[own] = np.append(0.0, best.score)[ends]
        return self.columns(found.score, rows, true, reference.is_exact, last=last)

    def of_pairs(self, scorer: Scorer, src: Indices, dst: Indices, scores: Floats) -> dict:
        """A random few of the pairs with evidence."""
        rows, view = np.flatnonzero(scores > 0), scorer.view
        if not len(rows) or not (reference := scorer.reference(for_pairs=True)):
            return self.of_no_row(len(src))
        draws = uniform(view.pair_keys(src[rows], dst[rows]), view.seed, "check")
        rows = rows[np.argpartition(draws, min(PAIRS, len(rows) - 1))[:PAIRS]]
        true = reference.scorer.pairs(src[rows], dst[rows])
        return self.columns(scores, rows, true, reference.is_exact, reference.small_score)

    @property
    def totals(self) -> dict[str, Column]:
        error, is_best, is_small, is_exact = map(F.col, self._names.values())
        totals = {
            "large": F.count_if(~is_small),
            "small": F.count_if(is_small),
            "large_close": F.count_if(~is_small & (error <= CLOSE)),
            "small_close": F.count_if(is_small & (error <= CLOSE)),
            "ranked": F.count(is_best),
            "best": F.count_if(is_best),
            "exact": F.count_if(is_exact),
            "mean_error": F.avg(F.when(~is_small, error)),
        }
        return {f"{self._measure}: checked {name}": each for name, each in totals.items()}

    def describe(self, totals: Mapping[str, Any]) -> Iterator[str]:
        large, small, large_close, small_close, ranked, best, exact, error = (
            totals[name] for name in self.totals
        )
        if not (large or small):
            return
        against = "exact scores" if exact else "a run at a tenth of the tolerance"
        parts = []
        if ranked:
            parts.append(f"{best / ranked:.1%} belong in their lists")
        if large:
            parts.append(f"{large_close / large:.1%} are within {CLOSE:.0%}")
            parts.append(f"the mean error is {error:.2%}")
        line = f"{self._measure}: {large + small:,} of the scores written were checked"
        line += f" against {against}."
        if parts:
            line += f" Of {f'the {large:,} larger ones' if small else 'those'}, {', '.join(parts)}."
        if small:
            line += f" Of the {small:,} under 0.1 / nodes, {small_close / small:.1%} are within"
            line += f" {CLOSE:.0%}."
        yield line

    def columns(
        self,
        scores: Floats,
        rows: np.ndarray,
        true: Floats,
        exact: bool = False,
        small_score: float = 0.0,
        last: Floats | None = None,
    ) -> dict[str, pa.Array]:
        """From the `true` scores of some rows, and in a ranking the `last` of their true lists."""
        is_best = None if last is None else true >= last * (1 - 1e-4)
        error = np.abs(scores[rows] - true) / np.where(true > 0, true, scores[rows])
        is_exact = np.full(len(rows), exact)
        place = np.full(len(scores), -1)
        place[rows] = np.arange(len(rows))
        columns, places = self.of_no_row(len(scores)), pa.array(place, mask=place < 0)
        for name, values in zip(
            self._names.values(),
            (error, is_best, true < small_score, is_exact),
            strict=True,
        ):
            if values is not None:
                columns[name] = pa.array(values).take(places)
        return columns
