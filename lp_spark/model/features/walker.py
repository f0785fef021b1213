"""Walks from a few sources at a time, in a task that holds the whole graph."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import Mask
from lp_spark.model.features.candidates import Listed, Pool, Rows, relate
from lp_spark.model.features.factors import Factors
from lp_spark.model.features.facts import NodeRows, Totals, find_facts
from lp_spark.model.features.hops import Hops, hop_matrices, stack_hops
from lp_spark.model.features.pairs import Reached
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.similar import SimilarLinks, extended, links_in_task
from lp_spark.model.features.stepping import StepScratch
from lp_spark.model.features.tree import RATING_BACK, Routes
from lp_spark.model.features.walking import empty_trail, search_hops, walk

_ROWS_PER_WALK = 10_000


class ViewFacts(NamedTuple):
    """What every walk on one view reads. One task finds it for all the others."""

    totals: Totals
    nodes: NodeRows
    similar: SimilarLinks
    factors: Factors
    companions: "list[ViewFacts]"

    @staticmethod
    def of(view: GraphView, plan: FeaturePlan) -> "ViewFacts":
        similar = links_in_task(view, plan.similar)
        job = InTask(extended(view, similar))
        totals, found = find_facts(job, Routes(view.schema, plan))
        companions = [
            ViewFacts.of(view.targeting(each.target), each.plan)
            for each in plan.companions.values()
        ]
        nodes, factors = NodeRows.at(job.shard(found)), Factors.of(job, plan.rank)
        return ViewFacts(totals, nodes, similar, factors, companions)


def in_walks(sources: Indices, candidates: int) -> list[Indices]:
    """Runs of sources whose candidates' features stay in the processor's cache."""
    length = max(1, _ROWS_PER_WALK // candidates)
    return [sources[start : start + length] for start in range(0, len(sources), length)]


class Walker:
    def __init__(self, view: GraphView, routes: Routes, facts: ViewFacts) -> None:
        self._view, self._routes, self._facts = extended(view, facts.similar), routes, facts
        self._pool = Pool(view.mask().known, facts.nodes.priors, facts.totals.popular)
        self._trail = empty_trail(routes.tree, view.size)
        self._scratch = StepScratch.allocate(view.size, int(routes.tree.budget.max()))
        self._listed = Listed.allocate(view.size, len(self._trail.nodes))
        self._numbers = np.arange(view.size, dtype=np.int32)
        self._groups: Indices | None = None
        self._with_predicted: Hops | None = None

    def reach(
        self,
        sources: Indices,
        candidates: int,
        mask: Mask,
        given: tuple[Indices, Indices],
        predicted: Hops | None,
    ) -> Reached:
        view, routes, hops, tree = self._view, self._routes, self._hops, self._routes.tree
        if predicted:
            hops = self._with_predicted = hops.followed_by(predicted, reusing=self._with_predicted)
        if mask.groups is not self._groups:
            self._groups, self._pool = (
                mask.groups,
                self._pool._replace(has_groups=bool(mask.groups.any())),
            )
        most = len(sources) * min(candidates, view.size) + len(given[1])
        rows = Rows.allocate(len(sources), most, tree, routes.width)
        bounds = np.append(np.searchsorted(given[0], sources), len(given[0]))
        scratch = self._trail, self._scratch, self._listed
        walk(hops, tree, self._pool, mask, sources, candidates, bounds, given[1], *scratch, rows)
        relate(tree, rows.bounds, rows.best, rows.raw)
        if budget := routes.plan.budget.search:
            links = view.undirected().unweighted()
            search_hops(links, budget, sources, self._scratch.slots, self._listed.nodes, rows)
        counts, end = np.diff(rows.bounds), rows.bounds[-1]
        src, dst, raw = np.repeat(sources, counts), rows.targets[:end], rows.raw[:end]
        if view.target.signed:
            raw[:, RATING_BACK] = self._ratings[view.adjacency().positions(dst, src)]
        factors = self._facts.factors
        tastes = factors.tastes(self._pool.known, sources, self._numbers)
        factors.fill(tastes, rows.bounds, dst, raw[:, routes.factors])
        candidate = np.arange(end) < np.repeat(rows.bounds[:-1] + rows.offered, counts)
        facts = self._facts.nodes.rows
        return Reached(src, dst, candidate, raw, facts.take(src, axis=0), facts.take(dst, axis=0))

    @cached_property
    def _hops(self) -> Hops:
        view, clocks = self._view, self._facts.totals.clocks
        matrices = [hop_matrices(view, hop, clocks) for hop in self._routes.hops]
        return stack_hops(view.size, matrices, self._routes.weighted)

    @cached_property
    def _ratings(self) -> np.ndarray:
        """The appended 0 is what position −1, no link, finds."""
        return np.append(self._view.entries().rating, 0)
