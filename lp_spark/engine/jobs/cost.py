"""What a ranking will cost, and why it is refused if that is too much."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lp_spark.engine import planner
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Indices
from lp_spark.measures.base import Fitted
from lp_spark.measures.scorers.base import Scorer

STEPS_PER_ROW = 100
"""Sorting and writing a row takes as long as this many steps along a link."""
MOST_ROWS, MOST_ROWS_PER_SOURCE = 1_000_000_000, 100


class Wanted(NamedTuple):
    """The best `k` of each source, topped up with `fill`; or else the best `overall`."""

    k: int = 10
    fill: bool = False
    overall: int = 0


def most_rows(sources: int) -> int:
    """What a job may write unless --max-work is given."""
    return max(MOST_ROWS, MOST_ROWS_PER_SOURCE * sources)


class Cost(NamedTuple):
    work: float
    rows: float

    @staticmethod
    def of(scorer: Scorer, sources: Indices, wanted: Wanted) -> "Cost":
        k = wanted.overall or wanted.k
        targets = len(scorer.view.nodes.spans[scorer.view.target.dst_type])
        sizes = np.full(len(sources), targets) if wanted.fill else scorer.row_sizes(sources)
        if scorer.keeps_to_components and not wanted.fill and len(sources) * k > MOST_ROWS:
            labels = scorer.view.undirected().components()
            sizes = np.bincount(labels)[labels[sources]]
        rows = min(float(np.minimum(sizes, min(k, targets)).sum()), wanted.overall or np.inf)
        return Cost(scorer.top_work(sources, k), rows)

    def describe(self, cores: int) -> str:
        duration = planner.duration(self.work + STEPS_PER_ROW * self.rows, cores)
        return (
            f"{self.work:,.0f} steps and up to {self.rows:,.0f} rows, {duration} on {cores} cores"
        )

    def objection(
        self,
        view: GraphView,
        fitted: Fitted,
        sources: Indices,
        wanted: Wanted,
        max_work: float | None,
        cores: int,
    ) -> str | None:
        """Why the job may not run, and the remedy."""
        limit = planner.default_max_work(cores) if max_work is None else max_work
        if max_work is None and self.rows > most_rows(len(sources)):
            return (
                f"That is more than {most_rows(len(sources)):,} rows. Lower --top-k, "
                "rank for fewer --sources, or allow it with "
                f"--max-work {max(limit, 1.1 * self.work):.2g}."
            )
        if self.work <= limit:
            return None
        cap = _affordable_degree(view, fitted, sources, wanted, limit)
        skip_hubs = f"Skip the hubs with --max-degree {cap}, rank" if cap else "Rank"
        return (
            f"That is more than --max-work {limit:.2g}. "
            f"{skip_hubs} for fewer --sources, or raise --max-work."
        )


def _affordable_degree(
    view: GraphView, fitted: Fitted, sources: Indices, wanted: Wanted, limit: float
) -> int | None:
    """The largest round `max_degree` under which the work is within `limit`."""
    highest = max(int(rows.pairs.degrees.max()) for rows in view.stored.values())
    for cap in (step * 10**power for power in range(8, -1, -1) for step in (5, 2, 1)):
        if 1 < cap < highest:
            scorer = fitted.scorer(replace(view, max_degree=cap))
            if Cost.of(scorer, sources, wanted).work <= limit:
                return cap
    return None
