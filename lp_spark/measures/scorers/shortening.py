"""Planning a long chain: which neighbouring steps to multiply out first, and which never to."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lp_spark.graph.schema import Path
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Offsets, kernel
from lp_spark.kernels.step import Leg

# A product is written out only if it takes at most this many steps per link of its two factors.
# user × word passes; user × user through a common word or hour never does.
MOST_GROWTH = 2


class Matrices(NamedTuple):
    forward: Adjacency
    backward: Adjacency

    @property
    def transposed(self) -> "Matrices":
        return Matrices(self.backward, self.forward)


class Part(NamedTuple):
    """Some consecutive steps as one matrix. `scale` weighs the node that they leave from."""

    path: Path
    scale: Floats
    product: Matrices | None = None
    """None for a single step, whose matrices every task has already."""

    def matrices(self, view: GraphView) -> Matrices:
        relation, reverse = self.path[0]
        return self.product or Matrices(
            view.adjacency(relation, reverse), view.adjacency(relation, not reverse)
        )

    def leg(self, view: GraphView) -> Leg:
        return Leg(self.matrices(view).forward, self.scale)


def shortened(view: GraphView, parts: list[Part], weighting: str) -> list[Part]:
    """The same chain in as few parts as pays, cheapest product first, and at least two.

    The view remembers each product and its transpose, so paths with one `weighting` share them.
    """
    while len(parts) > 2:
        costs = [_cost(view, left, right) for left, right in pairwise(parts)]
        at = int(np.argmin(costs))
        if costs[at] == np.inf:
            break
        parts = [*parts[:at], _product(view, parts[at], parts[at + 1], weighting), *parts[at + 2 :]]
    return parts


def _cost(view: GraphView, left: Part, right: Part) -> float:
    arriving, leaving = left.matrices(view).backward, right.matrices(view).forward
    steps = _paths_through(arriving.indptr, leaving.indptr, right.scale)
    small = steps <= MOST_GROWTH * (len(arriving.indices) + len(leaving.indices))
    return steps if small else np.inf


def _product(view: GraphView, left: Part, right: Part, weighting: str) -> Part:
    def multiply() -> Matrices:
        first, second = left.matrices(view).forward, right.matrices(view).forward
        scaled = first._replace(weights=first.values * right.scale[first.indices])
        product = scaled.to_scipy() @ second.to_scipy()
        return Matrices(Adjacency.from_scipy(product), Adjacency.from_scipy(product.T))

    path = left.path + right.path
    back = view.schema.backwards(path)
    # With middle nodes that weigh alike both ways, a path's reverse is its transpose.
    if weighting == "plain" and back < path:
        transposed = view.remember((back, weighting), lambda: multiply().transposed)
        return Part(path, left.scale, transposed.transposed)
    return Part(path, left.scale, view.remember((path, weighting), multiply))


@kernel
def _paths_through(arriving: Offsets, leaving: Offsets, scale: Floats) -> float:
    paths = 0.0
    for node in range(len(scale)):
        if scale[node] > 0:
            paths += (arriving[node + 1] - arriving[node]) * (leaving[node + 1] - leaving[node])
    return paths
