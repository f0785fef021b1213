"""Sets the walking kernel up for one view and plan, and names what it returns."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Flags, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.model.features import walking
from lp_spark.model.features.ends import recent_links
from lp_spark.model.features.hops import Hops, hop_matrices, stack_hops
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.routes import Route, beginnings, oriented_routes, relation_of, walks
from lp_spark.model.features.walking import Pool, Tree, walk

_ROWS_PER_WALK = 30_000
_POPULAR = 150
_WIDE_BUDGET, _NARROW_BUDGET = 30_000, 10_000


class Reached(NamedTuple):
    """Pairs, in order of source, with what the walk found of each."""

    src: Indices
    dst: Indices
    candidate: Flags
    """False for a pair that was given."""
    raw: np.ndarray

    def where(self, keep: np.ndarray) -> "Reached":
        return Reached(*(column[keep] for column in self))

    def places(self) -> np.ndarray:
        """Where each candidate stands among its source's by the blend of all paths, from 0."""
        blend = (self.raw[:, walking.BLEND] * self.candidate).view(np.int32)  # orders as floats do
        order = np.argsort((self.src.astype(np.int64) << 32) - blend, kind="stable")
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) - np.searchsorted(self.src, self.src)
        return places


def in_walks(sources: Indices, candidates: int) -> list[Indices]:
    """Runs of sources whose candidates' features stay in the processor's cache."""
    length = max(1, _ROWS_PER_WALK // candidates)
    return [sources[start : start + length] for start in range(0, len(sources), length)]


class Walker:
    """`routes` carry every channel. The target's `long_walks` carry only a walker's chance."""

    def __init__(self, view: GraphView, plan: FeaturePlan) -> None:
        self.view, self._plan, self.mask = view, plan, view.mask()
        self.long_walks = [route for route in walks(view.target) if len(route) > 3]
        short = [route for route in walks(view.target) if len(route) <= 3]
        self.routes = [*short, *oriented_routes(view.target), *plan.meta_paths]
        hops = {hop for route in self.routes for hop in route}
        self._hop_names = sorted(hops - plan.companions.keys())
        widths = [walking.RELATIVE + 1] * len(self.routes) + [1] * len(self.long_walks)
        starts = np.cumsum([0, *widths]).tolist()
        self._column = dict(zip(self.routes + self.long_walks, starts, strict=False))
        self._width = starts[-1] + walking.LAST_COLUMNS
        self._with_predicted: Hops | None = None

    def reach(
        self,
        sources: Indices,
        candidates: int,
        mask: Mask,
        given: tuple[Indices, Indices],
        predicted: Hops | None,
    ) -> Reached:
        hops = self._hops
        if predicted:
            hops = self._with_predicted = hops.followed_by(predicted, reusing=self._with_predicted)
        given_bounds = np.append(np.searchsorted(given[0], sources), len(given[0]))
        bounds, offered, targets, raw = walk(
            hops,
            self._tree,
            self._pool,
            mask,
            candidates,
            self._width,
            sources,
            given_bounds,
            given[1],
        )
        counts = np.diff(bounds)
        place = np.arange(len(targets)) - np.repeat(bounds[:-1], counts)
        return Reached(np.repeat(sources, counts), targets, place < np.repeat(offered, counts), raw)

    def channels(self, pairs: Reached, route: Route) -> np.ndarray:
        """The route's values, to be indexed by channel."""
        return pairs.raw.T[self._column[route] :]

    @property
    def work(self) -> float:
        """At most how many links the walk from one source follows."""
        entries = sum(len(rows.indices) for rows in self.view.stored.values())
        return float(np.minimum(self._tree.budget, entries).sum())

    @cached_property
    def _hops(self) -> Hops:
        view = self.view
        described = [view.schema.relation(relation_of(hop)) for hop in self._hop_names]
        weighted = bool(self._plan.companions) or any(
            each.weighted or each.timed for each in described
        )
        return stack_hops(view.size, [hop_matrices(view, hop) for hop in self._hop_names], weighted)

    @cached_property
    def _tree(self) -> Tree:
        wide, hops = beginnings(self.routes), [*self._hop_names, *self._plan.companions]
        steps = sorted(wide | beginnings(self.long_walks))
        number = {step: at for at, step in enumerate(steps)}
        return Tree(
            parent=np.array([number.get(step[:-1], -1) for step in steps], np.int32),
            hop=np.array([hops.index(step[-1]) for step in steps], np.int32),
            budget=np.array([_WIDE_BUDGET if step in wide else _NARROW_BUDGET for step in steps]),
            wide=np.array([step in wide for step in steps]),
            column=np.array([self._column.get(step, -1) for step in steps], np.int32),
        )

    @cached_property
    def _pool(self) -> Pool:
        view = self.view
        around = view.undirected().unweighted()
        utility = np.where(self.mask.allowed, around.degrees, 0.0)
        boost = np.ones(view.size)
        if view.target.timed:
            utility = self.mask.allowed * (recent_links(view, 0.03) + 0.005 * utility)
            boost = np.sqrt((utility + 0.02) / (0.05 * around.degrees + 1))
        popular = np.argsort(-utility, kind="stable")[:_POPULAR]
        return Pool(
            known=self.mask.known,
            around=around,
            prior=(0.5 * utility / max(utility.sum(), 1e-9)).astype(np.float32),
            boost=boost.astype(np.float32),
            popular=popular[utility[popular] > 0].astype(np.int32),
        )
