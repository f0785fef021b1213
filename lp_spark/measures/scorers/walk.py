"""Scorers for walks of every length: exact on small graphs, pruned on large ones."""

from abc import abstractmethod
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Floats, Indices, Offsets
from lp_spark.kernels.hashing import pair_keys, salted
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.products import BLOCK, multiply
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.search import search_both_ways
from lp_spark.kernels.step import TINY
from lp_spark.kernels.top_k import ALL
from lp_spark.kernels.walks import meeting, ranking, spreading
from lp_spark.kernels.walks.pushing import Pushed
from lp_spark.kernels.walks.sampling import Sampler
from lp_spark.kernels.walks.series import Steps, Summed, sum_series
from lp_spark.kernels.walks.spreading import Walk
from lp_spark.measures.scorers.base import Reference, Scorer

if TYPE_CHECKING:
    from lp_spark.kernels.cholesky import Cholesky

# Room for the levels of one source, which a block holds beside its results.
LEVEL_ENTRIES = 5_000
# Costs in the forecast's steps. A pruned walk misses the cache, where an exact level reads the
# links in order, once for a whole block of sources.
STEPS_PER_PUSH, STEPS_PER_ENTRY, STEPS_PER_NODE = 2, 0.04, 0.3
MOST_STEPS_PER_PAIR = 200_000  # over the pair's error
# A graph with more nodes or links than these is not even tried for a Cholesky factor.
MOST_FACTORED_NODES, MOST_FACTORED_DEGREE = 1_000_000, 16
# A check is against exact scores up to this many entries, and else against a finer walk.
CHECKED_ENTRIES, FINER = 2_500_000, 10
_NO_CELLS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Accuracy:
    tolerance: float
    """A ranking moves mass along a link while it is this share of the k-th score."""
    noise: float
    """The relative standard error of a ranking's best scores."""
    pair_error: float
    """A bound on the relative standard error of a given pair."""
    small_score: float = 0.0
    """A pair that scores less is as close as this score would be, in absolute terms."""

    def finer(self, times: float) -> "Accuracy":
        tolerance, noise, pair_error, small_score = astuple(self)
        return Accuracy(tolerance / times, noise / times, pair_error / times, small_score)

    def thresholds(self, limits: Floats) -> Floats:
        """The least mass worth sending along a link, before the scores' own size is known.

        It is lower for a hub, whose mass is spread thin, and always lets a second step happen.
        """
        first_step = np.where(np.isinf(limits), 1.0, 1 / limits)
        return self.tolerance * np.minimum(0.2 * np.sqrt(first_step), 300 * first_step**2)


@dataclass(frozen=True)
class WalkPlan:
    """What fitting settles. The score of (u, v) is `factor[u]` × x[v]."""

    scale: Floats
    factor: Floats
    future: Floats
    """For a unit of mass at each node, the sum of all its later steps."""
    accuracy: Accuracy
    levels: int
    """How many steps are taken level by level, before the rest is pushed or summed."""
    exact_levels: int
    """How far an exact sum goes."""
    is_exact: bool = False
    steps_per_source: float = 0

    def __call__(self, view: GraphView) -> "WalkScorer":
        return (ExactWalk if self.is_exact else PrunedWalk)(view, self)


class WalkScorer(Scorer):
    keeps_to_components = True

    def __init__(self, view: GraphView, plan: WalkPlan) -> None:
        super().__init__(view)
        self.plan = plan
        self.walk = Walk.over(view.walkable(), plan.scale)
        self._inward = view.walkable(reverse=True)

    def work(self, sources: Indices) -> float:
        return len(sources) * self.plan.steps_per_source

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        """No pair scores less than its shortest paths, so only one without a path scores 0."""
        _, sums = search_both_ways(self.walk.links, self._inward, self.plan.scale, src, dst)
        joined = np.flatnonzero(sums > 1e20 * TINY)
        joined = joined[np.lexsort((dst[joined], src[joined]))]
        sums[joined] = self._sums(src[joined], dst[joined], sums[joined])
        return sums * self.plan.factor[src]

    @abstractmethod
    def _sums(self, src: Indices, dst: Indices, least: Floats) -> Floats:
        """x[v] of joined pairs in order of source, each of which is at least `least`."""

    def thresholds(self, sources: Indices) -> Floats:
        return self.plan.accuracy.thresholds(self.walk.limits[sources])

    def _expanded(self, sources: Indices) -> ScoreRows:
        levels, thresholds = [spreading.first_level(sources)], self.thresholds(sources)
        for _ in range(self.plan.levels):
            levels.append(spreading.next_level(self.walk, levels[-1], thresholds))
        return spreading.stacked(levels)


class ExactWalk(WalkScorer):
    def rows(self, sources: Indices) -> ScoreRows:
        expanded, everyone = self._expanded(sources), np.arange(self.view.size, dtype=np.int32)
        sums = [self._sum(expanded, first).total for first in range(0, len(sources), BLOCK)]
        scores = np.concatenate(sums) * self.plan.factor[sources, None]
        return ScoreRows.from_dense(sources, everyone, np.where(scores > 0, scores, np.nan))

    def levels_needed(self, sources: Indices) -> int:
        """For the first `BLOCK` of them."""
        return self._sum(self._expanded(sources), 0).levels

    def _sums(self, src: Indices, dst: Indices, least: Floats) -> Floats:
        sources, sums = distinct(src), np.empty(len(src))
        for first in range(0, len(sources), BLOCK):
            block = sources[first : first + BLOCK]
            own = slice(np.searchsorted(src, block[0]), np.searchsorted(src, block[-1], "right"))
            row = np.searchsorted(block, src[own])
            cells = dst[own].astype(np.int64) * BLOCK + row
            sums[own] = self._sum(self._expanded(block), 0, cells).total[row, dst[own]]
        return sums

    def _sum(self, expanded: ScoreRows, first: int, wanted: Offsets = _NO_CELLS) -> Summed:
        """x for the next `BLOCK` sources, a row each."""
        bounds = expanded.indptr[first : first + BLOCK + 1]
        own, columns = slice(bounds[0], bounds[-1]), np.arange(len(bounds) - 1)
        cells = expanded.dst[own].astype(np.int64) * BLOCK + np.repeat(columns, np.diff(bounds))
        summed = np.bincount(cells, expanded.score[own], self.view.size * BLOCK)
        done = summed.astype(np.float64, copy=False).reshape(-1, BLOCK)
        residual = multiply(self._steps.both, done) - done
        residual[expanded.sources[first : first + BLOCK], columns] += 1
        residual[residual < 1e-14 * done] = 0  # rounding noise, where all was expanded
        rest, levels = sum_series(self._steps, residual, self.plan.exact_levels, wanted)
        return Summed((done + rest).T[: len(columns)], levels)

    @cached_property
    def _steps(self) -> Steps:
        inward, target = self._inward, self.view.target
        step = inward._replace(weights=inward.values * self.plan.scale[inward.indices])
        return Steps.of(step, self.view.nodes.is_type(target.dst_type) & target.bipartite)


class PrunedWalk(WalkScorer):
    def rows(self, sources: Indices) -> ScoreRows:
        return self.top(sources, ALL, self.view.mask())

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        plan, size, tolerance = self.plan, self.view.size, self.plan.accuracy.tolerance
        out = ScoreRows.allocate(sources, len(sources) * min(k or size, size))
        keys = salted(self.view.nodes.keys[sources], self.view.seed, "walkers", str(tolerance))
        expanded, thresholds = self._expanded(sources), self.thresholds(sources)
        start = ranking.Start(expanded, thresholds, keys, tolerance, plan.accuracy.noise)
        walk, pushed = self.walk, self._pushed
        ranking.rank(
            walk, self._inward, self._sampler, plan.factor, pushed, start, k, floor, mask, out
        )
        return out.trimmed()

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k + LEVEL_ENTRIES, self.view.size)))

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        if self._factor is None:
            return super().pairs(src, dst)
        scores = self._factor.entries(src, dst) / self.plan.scale[dst] * self.plan.factor[src]
        apart = scores == 0  # or too far apart for a float
        scores[apart] = super().pairs(src[apart], dst[apart])
        return scores

    def reference(self, for_pairs: bool) -> Reference:
        accuracy = self.plan.accuracy
        if len(self._inward.indices) <= CHECKED_ENTRIES and not for_pairs:
            # Half the levels leave an error of a ten-thousandth, which is ample for a check.
            levels = self.plan.exact_levels // 2
            return Reference(ExactWalk(self.view, replace(self.plan, exact_levels=levels)), True)
        if for_pairs and self._factor is not None:
            return Reference(self, True)
        finer = PrunedWalk(self.view, replace(self.plan, accuracy=accuracy.finer(FINER)))
        return Reference(finer, False, accuracy.small_score if for_pairs else 0.0)

    @property
    def steps_taken(self) -> int:
        return int(self._pushed.steps[0])

    def _sums(self, src: Indices, dst: Indices, least: Floats) -> Floats:
        """Estimated, but for the sources whose exact sum is cheaper."""
        view, plan, error = self.view, self.plan, self.plan.accuracy.pair_error
        keys = pair_keys(view.nodes.keys[src], view.nodes.keys[dst], symmetric=False)
        keys = salted(keys, view.seed, "walkers", str(error))
        pairs = meeting.WalkPairs(
            src, dst, keys, least, plan.accuracy.small_score / plan.factor[src]
        )
        exact_steps = plan.exact_levels * steps_per_level(view) / STEPS_PER_PUSH
        effort = meeting.Effort(error, MOST_STEPS_PER_PAIR / error, exact_steps)
        near = meeting.PushEnd(self.walk, self._pushed)
        sums = meeting.estimate(near, self._backward, self._sampler, pairs, effort)
        if (dear := np.isnan(sums)).any():
            sums[dear] = self._exact._sums(src[dear], dst[dear], least[dear])
        return sums

    @cached_property
    def _pushed(self) -> Pushed:
        return Pushed.allocate(self.walk)

    @cached_property
    def _backward(self) -> meeting.PushEnd:
        return meeting.PushEnd.backward(Walk.over(self._inward, self.plan.scale))

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler.of(self.walk, self.plan.future)

    @cached_property
    def _exact(self) -> ExactWalk:
        return ExactWalk(self.view, self.plan)

    @cached_property
    def _factor(self) -> "Cholesky | None":
        """Where that is cheap, of K: (I − diag(scale) A)⁻¹ is K⁻¹ diag(1 / scale)."""
        view, links = self.view, self.walk.links
        is_sparse = len(links.indices) <= MOST_FACTORED_DEGREE * view.size
        if view.target.directed or view.size > MOST_FACTORED_NODES or not is_sparse:
            return None
        from lp_spark.kernels.cholesky import (
            Cholesky,
            cheap_to_factorize,
        )  # scipy is slow to import

        is_cheap = cheap_to_factorize(links, links.components()).all()
        return Cholesky.of(1 / self.plan.scale, links) if is_cheap else None


def steps_per_level(view: GraphView) -> float:
    """Of one source's exact sum."""
    return STEPS_PER_ENTRY * len(view.walkable().indices) + STEPS_PER_NODE * view.size
