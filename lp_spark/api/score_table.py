"""The user's own scores, as a measure."""

from dataclasses import dataclass
from os import PathLike, fspath

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.tables import as_table, pair_ends
from lp_spark.engine.engine import Engine
from lp_spark.errors import InputError
from lp_spark.graph.view import GraphView
from lp_spark.io import Field, Table
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.scorers.base import Scorer


@dataclass(frozen=True)
class ScoreTable(Measure):
    """The `score` of each `src, dst` in a table, or else 1 / its `rank`. Other pairs score null."""

    kind = "table"
    compares = False
    location: str

    def __post_init__(self) -> None:
        if not isinstance(self.location, str | PathLike):
            raise InputError(
                "table takes a location in quotes, as in table('scores.csv'). For a DataFrame, "
                "make it a temporary view, and give table('table:NAME')."
            )
        object.__setattr__(self, "location", fspath(self.location))

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.location,)

    def own_table(self, engine: Engine) -> DataFrame:
        table = as_table(self.location, "scores")
        return table.select(**pair_ends(engine, table), score=_scores(table)).checked()

    def fit(self, view: GraphView) -> Fitted:
        table, target = view.tables[str(self)], view.target
        src, dst = view.nodes.find_pairs(target.src_type, target.dst_type, table)
        known = np.flatnonzero(np.maximum(src, dst) < view.nodes.count)
        if not len(known):
            raise InputError(
                f"None of the {len(table):,} rows of {self.location} pairs a {target.src_type} of "
                f"the graph with a {target.dst_type}. Check its ids, and the order of its columns."
            )
        src, dst = src[known], dst[known]
        pairs = Adjacency.from_pairs(view.size, src, dst)
        highest = np.full(len(pairs.indices), -np.inf)
        np.maximum.at(highest, pairs.positions(src, dst), np.asarray(table["score"])[known])
        note = f"{self.label} has scores for {len(highest):,} pairs."
        if unknown := len(table) - len(known):
            note += f" {unknown:,} rows name a node that is not in the graph."
        scores = pairs._replace(weights=highest)
        return Fitted(lambda view: _Listed(view, scores), (note,))


class _Listed(Scorer):
    absent = np.nan

    def __init__(self, view: GraphView, scores: Adjacency) -> None:
        super().__init__(view)
        self._scores = scores

    def rows(self, sources: Indices) -> ScoreRows:
        return ScoreRows.of(self._scores, sources)

    def row_sizes(self, sources: Indices) -> Floats:
        return self._scores.degrees[sources].astype(float)


def _scores(table: Table) -> Field:
    named = {name.strip().lower(): name for name in table.columns}
    if "score" in named:
        return table.numbers(named["score"])
    if "rank" not in named:
        raise InputError(
            f"{table.name} has no column score or rank; it has {', '.join(table.columns)}. "
            "Add one of them."
        )
    ranks = table.numbers(named["rank"])
    ranks = ranks.refusing(ranks.value < 1, "is not a rank. The best has rank 1.")
    return Field(1 / F.greatest(ranks.value, F.lit(1)), ranks.fault, ranks.column, ranks.complaint)
