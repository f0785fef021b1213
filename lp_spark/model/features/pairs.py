"""The built-in features of a pair, from what the walk found and from the facts of its ends."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Flags, Indices
from lp_spark.model.features import stepping, tree
from lp_spark.model.features.factors import factor_features
from lp_spark.model.features.facts import Totals
from lp_spark.model.features.hops import links_of
from lp_spark.model.features.plan import Named
from lp_spark.model.features.routes import Route, marks_of, relations_in, reversed_hop, walks
from lp_spark.model.features.tree import Routes
from lp_spark.model.features.walking import FARTHEST

_RESTART = 0.15


class Reached(NamedTuple):
    """Pairs, in order of source, with all that their built-in features are made of."""

    src: Indices
    dst: Indices
    candidate: Flags
    """False for a pair that was given."""
    raw: np.ndarray
    of_src: np.ndarray
    of_dst: np.ndarray
    """A row of node facts for each pair."""

    def where(self, keep: np.ndarray) -> "Reached":
        return Reached(*(column[keep] for column in self))

    def places(self) -> np.ndarray:
        """Where each candidate stands among its source's by the blend of all paths, from 0."""
        blend = (self.raw[:, tree.BLEND] * self.candidate).view(np.int32)  # orders as floats do
        order = np.lexsort((self.dst, (self.src.astype(np.int64) << 32) - blend))
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) - np.searchsorted(self.src, self.src)
        return places


class PairFeatures(NamedTuple):
    """Names are `group: detail`, and a route's group is its spelling."""

    routes: Routes
    totals: Totals
    carried: tuple[str, ...] = ()
    """Features that were found elsewhere, and follow the facts in `of_dst`."""

    @property
    def width(self) -> int:
        """Of a pair's `raw` values and `of_dst` together."""
        return self.routes.width + self.totals.width + len(self.carried)

    @property
    def names(self) -> list[str]:
        nodes, facts = np.empty(0, np.int32), np.empty((0, self.width), np.float32)
        raw = np.empty((0, self.routes.width), np.float32)
        return [name for name, _ in self(Reached(nodes, nodes, nodes > 0, raw, facts, facts))]

    def __call__(self, pairs: Reached) -> Named:
        if self.routes.plan.standard:
            yield from self._standard(pairs)
        yield from zip(self.carried, pairs.of_dst.T[self.totals.width :], strict=False)

    def _standard(self, pairs: Reached) -> Named:
        pairs = Reached._make(map(np.asfortranarray, pairs))  # they are read column by column
        totals, schema, raw = self.totals, self.routes.schema, pairs.raw
        yield "all paths: blend", _log(raw[:, tree.BLEND] * self._targets)
        yield "all paths: relative", _log(100 * raw[:, tree.RELATIVE_BLEND])
        # A walk cannot tell far from unreachable once its budget is spent; components can.
        connected = totals.components(pairs.of_src) == totals.components(pairs.of_dst)
        yield "hops", _log1p(np.where(connected, self._hops(raw), FARTHEST))
        yield "same component", connected
        near, far = (
            totals.degrees(end, schema.undirected()) for end in (pairs.of_src, pairs.of_dst)
        )
        yield "degree gap", np.abs(np.log((near + 1) / (far + 1)))
        if schema.target.signed and not schema.target.bipartite:
            yield "rating back", np.arcsinh(raw[:, tree.RATING_BACK], dtype=float)
        yield from self._long_walks(pairs)
        for route in self.routes.wide:
            for detail, values in self._along(route, pairs):
                yield f"{'/'.join(route)}: {detail}", values
        if rank := self.routes.plan.rank:
            yield from factor_features(raw[:, self.routes.factors], rank)
        for at, name in enumerate(totals.features):
            yield f"source: {name}", totals.feature(pairs.of_src, at)
            yield f"target: {name}", totals.feature(pairs.of_dst, at)

    def _hops(self, raw: np.ndarray) -> np.ndarray:
        if self.routes.plan.budget.hops_by_search:
            return raw[:, tree.HOPS]
        lengths = walks(self.routes.schema.target)
        hops = np.maximum(raw[:, tree.HOPS], len(lengths[-1]) + 1)
        for route in reversed(lengths):
            np.copyto(hops, len(route), where=self.routes.channels(raw, route)[stepping.WALK] > 0)
        return hops

    def _long_walks(self, pairs: Reached) -> Named:
        routes = walks(self.routes.schema.target)
        chance = {route: self.routes.channels(pairs.raw, route)[stepping.WALK] for route in routes}
        lift = self._lift(pairs, routes[0][-1])
        for route in self.routes.long_walks:
            yield f"long walks: {len(route)} steps", _log(chance[route] * lift)
        restarting = np.sum(
            [(1 - _RESTART) ** len(route) * chance[route] for route in routes], axis=0
        )
        yield "long walks: with restart", _log(restarting * self._targets)
        yield "long walks: with restart, by degree", _log(restarting * lift)

    def _along(self, route: Route, pairs: Reached) -> Named:
        schema, channels = self.routes.schema, self.routes.channels(pairs.raw, route)
        marks = {mark for hop in route for mark in marks_of(hop)}
        described = [schema.relation(name) for name in relations_in(route)]
        if marks & {"+", "-"}:  # signed routes are many, so each gets one feature
            yield "damped paths", _log(channels[stepping.ROOT_DAMPED])
            return
        yield "paths", _log1p(channels[stepping.COUNT])
        if any(each.derived for each in described):
            yield "likeness", _log(100 * channels[stepping.FRESH])
            yield "weighted walk", _log(channels[stepping.STRONG] * self._targets)
            yield "walk, relative", _log(100 * channels[tree.RELATIVE])
            return
        yield "walk", _log(channels[stepping.WALK] * self._targets)
        if len(route) > 1:
            yield "damped paths", _log(channels[stepping.ROOT_DAMPED])
            yield "walk, relative", _log(100 * channels[tree.RELATIVE])
            yield "walk, by degree", _log(channels[stepping.WALK] * self._lift(pairs, route[-1]))
        if len(route) in (2, 3) and "?" not in marks:
            leaving = self._degrees(pairs.of_src, route[0])
            arriving = self._degrees(pairs.of_dst, reversed_hop(route[-1]))
            likeness = _shared if len(route) == 2 else _peers
            yield from likeness(channels, leaving, arriving)
        if "?" in marks or any(each.weighted or each.timed for each in described):
            yield "weighted walk", _log(channels[stepping.STRONG] * self._targets)
        if "?" in marks or any(each.timed for each in described):
            yield "fresh paths", _log(100 * channels[stepping.FRESH])

    def _degrees(self, facts: np.ndarray, hop: str) -> np.ndarray:
        return np.maximum(self.totals.degrees(facts, links_of(self.routes.schema, hop)), 1)

    def _lift(self, pairs: Reached, hop: str) -> np.ndarray:
        """Turns the chance of arriving by `hop` into its ratio to a long walk's."""
        back = reversed_hop(hop)
        links = self.totals.links[links_of(self.routes.schema, back)]
        return np.divide(links, self._degrees(pairs.of_dst, back), dtype=float).astype(np.float32)

    @property
    def _targets(self) -> np.float32:
        """Turns a chance into its ratio to a blind guess's."""
        return np.float32(self.totals.targets)


def _shared(channels: np.ndarray, leaving: np.ndarray, arriving: np.ndarray) -> Named:
    shared = channels[stepping.COUNT]
    yield "Jaccard", np.sqrt(shared / (leaving + arriving - shared))
    yield "overlap", shared / np.minimum(leaving, arriving)
    yield "Adamic-Adar", _log1p(channels[stepping.LOG_DAMPED])


def _peers(channels: np.ndarray, leaving: np.ndarray, arriving: np.ndarray) -> Named:
    """Collaborative filtering: the squared cosines between the source and the target's links."""
    peers, close = channels[stepping.PEERS] / leaving, channels[stepping.CLOSE_PEERS] / leaving**2
    yield "peers", _log(10 * peers)
    yield "peers, by degree", _log(10 * peers / arriving)
    yield "close peers", _log(100 * close)
    yield "closeness of peers", np.sqrt(close / np.maximum(peers, 1e-9))


def _log(ratio: np.ndarray) -> np.ndarray:
    """Logarithmic around 1, and level near 0, where a pair has no evidence."""
    return _log1p(np.float32(10) * ratio)


def _log1p(values: np.ndarray) -> np.ndarray:
    """As accurate as numpy's (Kahan's correction), which most processors cannot vectorise."""
    above = 1 + values
    return np.log(above) - (above - 1 - values) / above
