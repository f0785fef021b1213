"""Features of a single node, which a pair has for each of its ends."""

from collections.abc import Iterable

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices, kernel
from lp_spark.model.features.hops import ages

Columns = dict[str, Floats]

_ACTIVITY_SCALES = {"latest": 0.003, "recent": 0.02, "earlier": 0.1}


def components(view: GraphView) -> Indices:
    return view.remember(("components", view.target.name), view.undirected().components)


def node_features(view: GraphView, other_relations: Iterable[str]) -> Columns:
    target = view.target
    columns = _structure(view)
    if target.weighted:
        columns["strength"] = np.log1p(view.undirected().strengths)
    if target.directed and not target.bipartite:
        ahead, back = view.adjacency(), view.adjacency(reverse=True)
        columns["out-degree"], columns["in-degree"] = np.log1p([ahead.degrees, back.degrees])
        returned = ahead.degrees + back.degrees - view.undirected().degrees
        columns["reciprocity"] = returned / (view.undirected().degrees + 1)
    if target.timed:
        columns |= _activity(view)
    if target.signed:
        columns |= _signs(view, "given", reverse=False) | _signs(view, "received", reverse=True)
    for name in other_relations:
        columns[f"{name} degree"] = np.log1p(view.undirected(name).degrees)
        if view.schema.relation(name).anchor:
            all_links = np.sum([rows.links.degrees for rows in view.stored.values()], 0, float)
            columns[f"degree across {name}"] = np.log1p(view.undirected(name).times(all_links))
    return columns


def recent_links(view: GraphView, scale: float) -> Floats:
    """Each node's links, counted less the longer ago they appeared."""
    links = view.links()
    fresh = np.exp(-ages(view, view.target.name, links.first) / scale)
    return _at_both_ends(view, links.src, links.dst, fresh)


def _structure(view: GraphView) -> Columns:
    links = view.undirected().unweighted()
    degree = links.degrees.astype(float)
    divisor = np.maximum(degree, 1)
    component = components(view)
    sizes = np.bincount(component)
    columns = {
        "degree": np.log1p(degree),
        "has no link": (degree == 0).astype(float),
        "neighbours' degree": links.times(np.log1p(degree)) / divisor,
        "return probability": np.sqrt(links.times(1 / divisor) / divisor),
        "two-step paths": np.log1p(links.times(degree)),
        "leaves": np.log1p(links.times(1.0 * (degree == 1))),
        "component size": np.log(sizes[component] / sizes.max()),
    }
    if not view.target.bipartite:
        triangles = _triangles(links)
        columns["clustering"] = 2 * triangles / np.maximum(degree * (degree - 1), 1)
        columns["triangles"] = np.log1p(triangles)
    return columns


def _activity(view: GraphView) -> Columns:
    links, name = view.links(), view.target.name
    born, used = ages(view, name, links.first), ages(view, name, links.last)
    columns = {}
    for period, scale in _ACTIVITY_SCALES.items():
        columns[f"{period} new links"] = np.log(recent_links(view, scale) + 0.1)
        active = _at_both_ends(view, links.src, links.dst, np.exp(-used / scale))
        columns[f"{period} active links"] = np.log(active + 0.1)
    age, idle = np.zeros(view.size), np.ones(view.size)
    for end in (links.src, links.dst):
        np.maximum.at(age, end, born)
        np.minimum.at(idle, end, used)
    return columns | {"age": np.log(age + 0.01), "idle time": np.log(idle + 0.001)}


def _signs(view: GraphView, role: str, reverse: bool) -> Columns:
    entries = view.entries(reverse=reverse)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(entries.src, values, view.size)

    positive, negative = total(entries.sign > 0), total(entries.sign < 0)
    columns = {
        f"negative links {role}": np.log1p(negative),
        f"odds of positive links {role}": np.log((positive + 0.9) / (negative + 0.1)),
        f"mean rating {role}": np.arcsinh(total(entries.rating) / (positive + negative + 1)),
    }
    # A verdict says more when it departs from those that the other end usually has.
    others = np.bincount(entries.dst, entries.sign < 0, view.size)
    usual = others / (np.bincount(entries.dst, minlength=view.size) + 1)
    surprise = total((entries.sign < 0) - usual[entries.dst]) / (positive + negative + 1)
    return columns | {f"unusual negative links {role}": surprise}


def _at_both_ends(view: GraphView, src: Indices, dst: Indices, values: Floats) -> np.ndarray:
    return np.bincount(src, values, view.size) + np.bincount(dst, values, view.size)


@kernel
def _triangles(links: Adjacency) -> Floats:
    """Each link is followed only toward its busier end, so that hubs cost little."""
    indptr, indices, _ = links
    size = len(indptr) - 1
    starts, upward = np.zeros(size + 1, np.int64), np.empty(len(indices) // 2 + 1, np.uint32)
    for node in range(size):
        count, degree = starts[node], indptr[node + 1] - indptr[node]
        for other in indices[indptr[node] : indptr[node + 1]]:
            if (indptr[other + 1] - indptr[other], np.int64(other)) > (degree, node):
                upward[count] = other
                count += 1
        starts[node + 1] = count
    triangles, marked_by = np.zeros(size), np.full(size, -1, np.int32)
    for node in range(size):
        above = upward[starts[node] : starts[node + 1]]
        for other in above:
            marked_by[other] = node
        for other in above:
            for third in upward[starts[other] : starts[other + 1]]:
                if marked_by[third] == node:
                    triangles[node] += 1
                    triangles[other] += 1
                    triangles[third] += 1
    return triangles
