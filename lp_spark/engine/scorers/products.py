"""Planning a long chain: which neighbouring steps to multiply out first, and which never to."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Floats
from lp_spark.engine.scorers.multiplying import Leg
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.schema import Path
from lp_spark.graph.view import LoadedView

# A product is written out only if it takes at most this many steps per link of its two factors.
# user × word passes; user × user through a common word or hour never does.
MOST_GROWTH = 2


class Part(NamedTuple):
    """Some consecutive steps as one matrix. `scale` weighs the node that they leave from."""

    path: Path
    links: Adjacency
    reversed_links: Adjacency
    scale: Floats

    @property
    def leg(self) -> Leg:
        return Leg(self.links, self.scale)


def shortened(view: LoadedView, parts: list[Part], weighting: str) -> list[Part]:
    """The same chain in as few parts as pays, cheapest product first, and at least two.

    The view remembers each product and its transpose, so paths with one `weighting` share them.
    """
    while len(parts) > 2:
        costs = [_cost(left, right) for left, right in pairwise(parts)]
        at = int(np.argmin(costs))
        if costs[at] == np.inf:
            break
        parts = [*parts[:at], _product(view, parts[at], parts[at + 1], weighting), *parts[at + 2 :]]
    return parts


def _cost(left: Part, right: Part) -> float:
    steps = float(left.reversed_links.degrees @ (right.links.degrees * (right.scale > 0)))
    small = steps <= MOST_GROWTH * (len(left.links.indices) + len(right.links.indices))
    return steps if small else np.inf


def _product(view: LoadedView, left: Part, right: Part, weighting: str) -> Part:
    def multiply() -> tuple[Adjacency, Adjacency]:
        scaled = left.links._replace(weights=left.links.values * right.scale[left.links.indices])
        product = scaled.to_scipy() @ right.links.to_scipy()
        return Adjacency.from_scipy(product), Adjacency.from_scipy(product.T)

    path = left.path + right.path
    back = view.schema.backwards(path)
    # With middle nodes that weigh alike both ways, a path's reverse is its transpose.
    if weighting == "plain" and back < path:
        reversed_links, links = view.remember((back, weighting), lambda: multiply()[::-1])
    else:
        links, reversed_links = view.remember((path, weighting), multiply)
    return Part(path, links, reversed_links, left.scale)
