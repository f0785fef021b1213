"""Noise reduction around any other measure (Liben-Nowell and Kleinberg 2007)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Leg
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.neighbours import AdamicAdar
from lp_spark.measures.parameters import require_count, require_range
from lp_spark.measures.parser import as_measure
from lp_spark.measures.scorers.base import Scorer
from lp_spark.measures.scorers.chain import Chain

_MOST_NEIGHBORS = 1_000
_BYTES_PER_SCORED_LINK = 130
_NEVER_POSITIVE = ("shortest_path", "hitting_time", "commute_time")


@dataclass(frozen=True)
class Wrapper(Measure):
    of: Measure = AdamicAdar()  # noqa: RUF009
    """Also taken as text, such as "katz(beta=0.01)"."""
    compares = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "of", as_measure(self.of))

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        self.of.check(schema, statistics)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        return super().working_bytes(schema, statistics) + self.of.working_bytes(schema, statistics)

    def prepare(self, engine: Any) -> Measure:
        return replace(self, of=self.of.prepare(engine))

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return self.of.notes(schema)


@dataclass(frozen=True)
class UnseenBigrams(Wrapper):
    """|Γ(v) ∩ S(u)|, where S(u) is the `neighbors` nodes closest to u under `of`.

    `weighted` sums their scores instead of counting them.
    """

    kind = "unseen_bigrams"
    neighbors: int = 16
    weighted: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count(self.kind, "neighbors", self.neighbors, _MOST_NEIGHBORS)

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        if schema.target.bipartite:
            raise InputError(
                "unseen_bigrams needs links within one node type, since it looks for nodes like "
                "the source. For a bipartite graph use adamic_adar or low_rank."
            )
        if self.weighted and self.of.kind in _NEVER_POSITIVE:
            raise InputError(f"{self.of.kind} has no positive scores to sum. Set weighted=false.")
        super().check(schema, statistics)

    def fit(self, view: GraphView) -> Fitted:
        inner = self.of.fit(view)
        return replace(inner, scorer=lambda view: _Borrowing(view, inner.scorer(view), self))


class _Borrowing(Scorer):
    """One step to the nodes most like the source, and one along their links."""

    def __init__(self, view: GraphView, inner: Scorer, measure: UnseenBigrams) -> None:
        super().__init__(view)
        self._inner, self._measure = inner, measure
        self._links = view.adjacency().unweighted()
        self._anyone = view.mask()._replace(known=Adjacency.empty(view.size))
        self._widest = float(
            min(int(np.sort(self._links.degrees)[-measure.neighbors :].sum()), view.size)
        )

    def rows(self, sources: Indices) -> ScoreRows:
        return self._chain(sources).rows(sources)

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        return self._chain(sources).top(sources, k, mask, floor)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return self._chain(distinct(src)).pairs(src, dst)

    def row_sizes(self, sources: Indices) -> Floats:
        return np.full(len(sources), self._widest)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), min(k, self._widest) + self._measure.neighbors)

    def work(self, sources: Indices) -> float:
        steps = self._measure.neighbors * float(self._links.degrees.mean())
        return self._inner.work(sources) + steps * len(sources)

    def _chain(self, sources: Indices) -> Chain:
        view, closest = self.view, Adjacency.empty(self.view.size)
        for rows in self._inner.each_top(sources, self._measure.neighbors, self._anyone):
            rows = rows.where(rows.score > 0) if self._measure.weighted else rows
            weights = rows.score if self._measure.weighted else None
            closest = closest.union(Adjacency.from_pairs(view.size, rows.src, rows.dst, weights))
        everyone = np.ones(view.size)
        legs = [Leg(closest, everyone), Leg(self._links, everyone)]
        return Chain(view, legs, view.adjacency(reverse=True).unweighted)


@dataclass(frozen=True)
class Pruned(Wrapper):
    """`of`, on the graph without the `fraction` of links that `of` itself scores lowest.

    The dropped links are still known, so they are never suggested.
    """

    kind = "pruned"
    fraction: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self.kind, "fraction", self.fraction, 0, 0.99)
        if any(each.has_own_table for each in self.nested()):
            raise InputError(f"pruned cannot fit {self.of} again on fewer links. Try low_rank.")

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        links = statistics.relations[schema.target.name].links
        return super().working_bytes(schema, statistics) + _BYTES_PER_SCORED_LINK * links

    def fit(self, view: GraphView) -> Fitted:
        src, dst = view.links()[:2]
        scorer = self.of.scorer(view)
        scores = scorer.pairs(src, dst)
        if view.target.symmetric:  # a walk's score depends on the end that it starts from
            scores = (scores + scorer.pairs(dst, src)) / 2
        strength = np.where(np.isnan(scores), -np.inf, rounded(scores))
        order = np.lexsort((uniform(view.pair_keys(src, dst), view.seed, "pruned"), strength))
        weakest = order[: int(self.fraction * len(order) + 1e-9)]
        dropped = src[weakest], dst[weakest]
        inner = self.of.fit(view.without(*dropped))
        note = f"{self.label} dropped {len(weakest):,} of {len(order):,} links."
        return Fitted(
            lambda view: inner.scorer(view.without(*dropped)), (note, *inner.notes), inner.details
        )
