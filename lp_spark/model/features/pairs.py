"""The built-in features of a pair, from what the walk found."""

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.model.features import stepping, walking
from lp_spark.model.features.ends import components
from lp_spark.model.features.hops import arrivals, departures
from lp_spark.model.features.plan import Named
from lp_spark.model.features.routes import Route, marks_of, relations_in, walks
from lp_spark.model.features.walker import Reached, Walker

_RESTART = 0.15


def pair_features(walker: Walker, pairs: Reached) -> Named:
    """Names are `group: detail`, and a route's group is its spelling."""
    view = walker.view
    pairs = pairs._replace(raw=np.asfortranarray(pairs.raw))  # it is read column by column
    yield "all paths: blend", _log(pairs.raw[:, walking.BLEND] * _target_count(view))
    yield "all paths: relative", _log(100 * pairs.raw[:, walking.RELATIVE_BLEND])
    # The search cannot tell far from unreachable once its budget is spent; components can.
    connected = components(view)[pairs.src] == components(view)[pairs.dst]
    yield "hops", np.log1p(np.where(connected, pairs.raw[:, walking.HOPS], walking.FARTHEST))
    yield "same component", connected
    degree = departures(view, f"~{view.target.name}")
    yield "degree gap", np.abs(np.log((degree[pairs.src] + 1) / (degree[pairs.dst] + 1)))
    if view.target.signed and not view.target.bipartite:
        # The appended 0 is what position −1, no link, finds.
        ratings = view.remember("ratings", lambda: np.append(view.entries().rating, 0))
        yield "rating back", np.arcsinh(ratings[view.adjacency().positions(pairs.dst, pairs.src)])
    yield from _long_walks(walker, pairs)
    for route in walker.routes:
        for detail, values in _along(view, route, pairs, walker.channels(pairs, route)):
            yield f"{'/'.join(route)}: {detail}", values


def _long_walks(walker: Walker, pairs: Reached) -> Named:
    view, routes = walker.view, walks(walker.view.target)
    chance = {route: walker.channels(pairs, route)[stepping.WALK] for route in routes}
    lift = _lift(view, routes[0][-1])[pairs.dst]
    for route in walker.long_walks:
        yield f"long walks: {len(route)} steps", _log(chance[route] * lift)
    restarting = np.sum([(1 - _RESTART) ** len(route) * chance[route] for route in routes], axis=0)
    yield "long walks: with restart", _log(restarting * _target_count(view))
    yield "long walks: with restart, by degree", _log(restarting * lift)


def _along(view: GraphView, route: Route, pairs: Reached, channels: np.ndarray) -> Named:
    marks = {mark for hop in route for mark in marks_of(hop)}
    described = [view.schema.relation(name) for name in relations_in(route)]
    if marks & {"+", "-"}:  # signed routes are many, so each gets one feature
        yield "damped paths", _log(channels[stepping.ROOT_DAMPED])
        return
    yield "paths", np.log1p(channels[stepping.COUNT])
    yield "walk", _log(channels[stepping.WALK] * _target_count(view))
    if len(route) > 1:
        yield "damped paths", _log(channels[stepping.ROOT_DAMPED])
        yield "walk, relative", _log(100 * channels[walking.RELATIVE])
        yield "walk, by degree", _log(channels[stepping.WALK] * _lift(view, route[-1])[pairs.dst])
    if len(route) in (2, 3) and "?" not in marks:
        leaving = np.maximum(departures(view, route[0])[pairs.src], 1)
        arriving = np.maximum(arrivals(view, route[-1])[pairs.dst], 1)
        likeness = _shared if len(route) == 2 else _peers
        yield from likeness(channels, leaving, arriving)
    if "?" in marks or any(each.weighted or each.timed for each in described):
        yield "weighted walk", _log(channels[stepping.STRONG] * _target_count(view))
    if "?" in marks or any(each.timed for each in described):
        yield "fresh paths", _log(100 * channels[stepping.FRESH])


def _shared(channels: np.ndarray, leaving: np.ndarray, arriving: np.ndarray) -> Named:
    shared = channels[stepping.COUNT]
    yield "Jaccard", np.sqrt(shared / (leaving + arriving - shared))
    yield "overlap", shared / np.minimum(leaving, arriving)
    yield "Adamic-Adar", np.log1p(channels[stepping.LOG_DAMPED])


def _peers(channels: np.ndarray, leaving: np.ndarray, arriving: np.ndarray) -> Named:
    """Collaborative filtering: the squared cosines between the source and the target's links."""
    peers, close = channels[stepping.PEERS] / leaving, channels[stepping.CLOSE_PEERS] / leaving**2
    yield "peers", _log(10 * peers)
    yield "peers, by degree", _log(10 * peers / arriving)
    yield "close peers", _log(100 * close)
    yield "closeness of peers", np.sqrt(close / np.maximum(peers, 1e-9))


def _lift(view: GraphView, hop: str) -> np.ndarray:
    """Turns the chance of arriving by `hop` into its ratio to a long walk's."""

    def ratio() -> np.ndarray:
        arriving = arrivals(view, hop)
        return (arriving.sum(dtype=float) / np.maximum(arriving, 1)).astype(np.float32)

    return view.remember(("lift", hop), ratio)


def _target_count(view: GraphView) -> np.float32:
    """Turns a chance into its ratio to a blind guess's."""
    span = view.nodes.spans[view.target.dst_type]
    present = view.present[span.start : span.stop]
    return view.remember("target count", lambda: np.float32(present.sum()))


def _log(ratio: np.ndarray) -> np.ndarray:
    """Logarithmic around 1, and level near 0, where a pair has no evidence."""
    return np.log1p(np.float32(10) * ratio)
