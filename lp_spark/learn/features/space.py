"""A feature plan on one view: the candidates of a source, and the features of any pair."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Flags, Indices
from lp_spark.engine.scorers.selection import Mask, ScoreRows
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.view import LoadedView
from lp_spark.learn.features import walking
from lp_spark.learn.features.columns import Extra, Named, extra_features
from lp_spark.learn.features.ends import components, node_features, recent_links
from lp_spark.learn.features.hops import Hops, arrivals, departures, hop_matrices, stack_hops
from lp_spark.learn.features.plan import CANDIDATES, FeaturePlan
from lp_spark.learn.features.routes import Route, beginnings, oriented_routes, relation_of, walks
from lp_spark.learn.features.walking import Field, Tree, walk

_ROWS_PER_WALK = 30_000
_PREDICTED_PER_SOURCE = 5
_POPULAR = 150
_WIDE_BUDGET, _NARROW_BUDGET = 30_000, 10_000
_RESTART = 0.15


class Reached(NamedTuple):
    """Pairs, in order of source, with what the walk found of each."""

    src: Indices
    dst: Indices
    candidate: Flags
    """False for a pair that was given."""
    raw: np.ndarray

    @property
    def hops(self) -> np.ndarray:
        return self.raw[:, walking.HOPS]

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


class FeatureSpace:
    def __init__(self, view: LoadedView, plan: FeaturePlan) -> None:
        self.view, self.plan = view, plan
        self._walks = walks(view.target)
        self._long = [route for route in self._walks if len(route) > 3]
        short = [route for route in self._walks if len(route) <= 3]
        self.routes = [*short, *oriented_routes(view.target), *plan.meta_paths]
        self._hop_names = sorted(
            {hop for route in self.routes for hop in route} - {*plan.companions}
        )
        widths = [walking.CHANNELS + 1] * len(self.routes) + [1] * len(self._long)
        starts = np.cumsum([0, *widths]).tolist()
        self._column = dict(zip(self.routes + self._long, starts, strict=False))
        self._width = starts[-1] + 3

    def reach(
        self,
        sources: Indices,
        candidates: int = CANDIDATES,
        mask: Mask | None = None,
        given: tuple[Indices, Indices] | None = None,
    ) -> Reached:
        """Walk from a few ascending sources, to candidates and to `given` pairs in their order."""
        src, dst = given or (np.empty(0, np.int32),) * 2
        bounds, offered, targets, raw = walk(
            self._hops.followed_by(self._predicted(sources))
            if self.plan.companions
            else self._hops,
            self._tree,
            self._field,
            mask or self._mask,
            candidates,
            self._width,
            sources,
            np.append(np.searchsorted(src, sources), len(src)),
            dst,
        )
        counts = np.diff(bounds)
        place = np.arange(len(targets)) - np.repeat(bounds[:-1], counts)
        return Reached(np.repeat(sources, counts), targets, place < np.repeat(offered, counts), raw)

    def features(self, pairs: Reached) -> np.ndarray:
        """One row per pair, in the order of `names`."""
        return np.array([values for _, values in self._named(pairs)], np.float32).T

    @cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self._named(self.reach(np.empty(0, np.int32)))]

    @property
    def work(self) -> float:
        """At most how many links the walk from one source follows."""
        entries = sum(len(rows.indices) for rows in self.view.stored.values())
        own = float(np.minimum(self._tree.budget, entries).sum())
        return own + sum(space.work for space in self._companion_spaces)

    def relative_chances(self, pairs: Reached, routes: Sequence[Route]) -> np.ndarray:
        """For each pair and route, a walker's chance as a share of the source's best."""
        return pairs.raw[:, [self._column[route] + walking.CHANNELS for route in routes]]

    def _chance(self, pairs: Reached, route: Route) -> np.ndarray:
        return pairs.raw[:, self._column[route]]

    def _predicted(self, sources: Indices) -> Hops:
        """Each companion's best new links of these sources, weighted by their probabilities."""
        matrices = []
        for space, model in zip(self._companion_spaces, self.plan.companions.values(), strict=True):
            found = [(sources[:0], sources[:0], np.empty(0))]
            for batch in in_walks(sources, CANDIDATES):
                pairs = space.reach(batch)
                scores = model.predictor.probability(space.features(pairs))
                rows = ScoreRows.from_pairs(batch, pairs.src, pairs.dst, scores)
                best = rows.best(_PREDICTED_PER_SOURCE, space._mask, floor=1e-30)
                found.append((best.src, best.dst, best.score))
            links = Adjacency.from_pairs(
                self.view.size, *map(np.concatenate, zip(*found, strict=True))
            )
            matrices.append((links, links))
        return stack_hops(self.view.size, matrices, weighted=True)

    @cached_property
    def _companion_spaces(self) -> list["FeatureSpace"]:
        companions = self.plan.companions.values()
        return [FeatureSpace(self.view.targeting(each.target), each.plan) for each in companions]

    def _named(self, pairs: Reached) -> Named:
        if self.plan.standard:
            pairs = pairs._replace(raw=np.asfortranarray(pairs.raw))
            yield from self._overall(pairs)
            for route in self.routes:
                for what, values in self._along(route, pairs):
                    yield f"{'/'.join(route)}: {what}", values
            for name, values in self._nodes.items():
                yield f"source: {name}", values[pairs.src]
                yield f"target: {name}", values[pairs.dst]
        for extra in self._extras:
            yield from extra(pairs.src, pairs.dst)

    def _overall(self, pairs: Reached) -> Named:
        yield "all paths: blend", _log(pairs.raw[:, walking.BLEND] * self._targets)
        yield "all paths: relative", _log(100 * pairs.raw[:, walking.RELATIVE_BLEND])
        yield "hops", np.log(pairs.hops + 1)
        yield "same component", np.equal(*components(self.view)[[pairs.src, pairs.dst]])
        degree = self._nodes["degree"]
        yield "degree gap", np.abs(degree[pairs.src] - degree[pairs.dst])
        lift = self._lift(self._walks[0][-1])[pairs.dst]
        for route in self._long:
            yield f"long walks: {len(route)} steps", _log(self._chance(pairs, route) * lift)
        restarting = sum((1 - _RESTART) ** len(r) * self._chance(pairs, r) for r in self._walks)
        yield "long walks: with restart", _log(restarting * self._targets)
        yield "long walks: with restart, by degree", _log(restarting * lift)

    def _along(self, route: Route, pairs: Reached) -> Named:
        raw = pairs.raw[:, self._column[route] :]
        paths, chance = raw[:, walking.COUNT], raw[:, walking.WALK]
        described = [self.view.schema.relation(relation_of(hop)) for hop in route]
        signed = any(hop.lstrip("^")[0] in "+-" for hop in route)
        if len(route) == 1 or (signed and len(route) == 2):
            yield "paths", np.log1p(paths)
        else:
            yield "damped paths", np.log1p(10 * raw[:, walking.ROOT_DAMPED])
        if signed:
            return
        yield "walk", _log(chance * self._targets)
        if len(route) > 1:
            yield "walk, relative", _log(100 * raw[:, walking.CHANNELS])
            yield "walk, by degree", _log(chance * self._lift(route[-1])[pairs.dst])
            yield "paths", np.log1p(paths)
        if len(route) == 2 and route[0][0] != "?":
            leaving = departures(self.view, route[0])[pairs.src]
            arriving = arrivals(self.view, route[1])[pairs.dst]
            yield "Jaccard", np.sqrt(paths / np.maximum(leaving + arriving - paths, 1))
            yield "overlap", paths / np.maximum(np.minimum(leaving, arriving), 1)
            yield "Adamic-Adar", np.log1p(raw[:, walking.LOG_DAMPED])
        if route[0][0] == "?" or any(each.weighted or each.timed for each in described):
            yield "weighted walk", _log(raw[:, walking.STRONG] * self._targets)
        if route[0][0] == "?" or any(each.timed for each in described):
            yield "fresh paths", _log(100 * raw[:, walking.FRESH])

    def _lift(self, hop: str) -> np.ndarray:
        """Turns the chance of arriving by `hop` into its ratio to a long walk's."""

        def ratio() -> np.ndarray:
            arriving = arrivals(self.view, hop)
            return (arriving.sum() / np.maximum(arriving, 1)).astype(np.float32)

        return self.view.remember(("lift", hop), ratio)

    @cached_property
    def _targets(self) -> np.float32:
        return np.float32(np.count_nonzero(self._mask.allowed & self.view.present))

    @cached_property
    def _mask(self) -> Mask:
        return Mask.of(self.view)

    @cached_property
    def _nodes(self) -> dict[str, np.ndarray]:
        ends = {relation_of(route[at]) for route in self.plan.meta_paths for at in (0, -1)}
        columns = node_features(self.view, sorted(ends - {self.view.target.name}))
        return {name: values.astype(np.float32) for name, values in columns.items()}

    @cached_property
    def _extras(self) -> list[Extra]:
        return extra_features(self.view, self.plan)

    @cached_property
    def _hops(self) -> Hops:
        view = self.view
        described = [view.schema.relation(relation_of(hop)) for hop in self._hop_names]
        weighted = bool(self.plan.companions) or any(r.weighted or r.timed for r in described)
        return stack_hops(view.size, [hop_matrices(view, hop) for hop in self._hop_names], weighted)

    @cached_property
    def _tree(self) -> Tree:
        wide, hops = beginnings(self.routes), [*self._hop_names, *self.plan.companions]
        steps = sorted(wide | beginnings(self._long))
        number = {step: at for at, step in enumerate(steps)}
        return Tree(
            parent=np.array([number.get(step[:-1], -1) for step in steps], np.int32),
            hop=np.array([hops.index(step[-1]) for step in steps], np.int32),
            budget=np.array([_WIDE_BUDGET if step in wide else _NARROW_BUDGET for step in steps]),
            wide=np.array([step in wide for step in steps]),
            column=np.array([self._column.get(step, -1) for step in steps], np.int32),
        )

    @cached_property
    def _field(self) -> Field:
        view = self.view
        around = view.undirected().unweighted()
        appeal = np.where(self._mask.allowed, around.degrees, 0.0)
        boost = np.ones(view.size)
        if view.target.timed:
            appeal = self._mask.allowed * (recent_links(view, 0.03) + 0.005 * appeal)
            boost = np.sqrt((appeal + 0.02) / (0.05 * around.degrees + 1))
        popular = np.argsort(-appeal, kind="stable")[:_POPULAR]
        return Field(
            known=self._mask.known,
            around=around,
            prior=(0.5 * appeal / max(appeal.sum(), 1e-9)).astype(np.float32),
            boost=boost.astype(np.float32),
            popular=popular[appeal[popular] > 0].astype(np.int32),
        )


def _log(ratio: np.ndarray) -> np.ndarray:
    """Logarithmic around 1, and level near 0, where a pair has no evidence."""
    return np.log1p(np.float32(10) * ratio)
