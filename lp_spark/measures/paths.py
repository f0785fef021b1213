"""Measures that count paths along a fixed list of legs, and how a long list is shortened."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet, Path, Schema, Step, spell
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.row_products import fill_product, in_pieces
from lp_spark.kernels.step import Divide, Divisor, Frontier, Leg, return_counts
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.scorers.chain import Chain

# A product is written out only if it takes at most this many steps per link of its two factors.
# user × word passes; user × user through a common word or hour never does.
MOST_GROWTH = 2


def everyone(facts: NodeFacts) -> Floats:
    return np.ones(facts.size)


class Nearest(NamedTuple):
    """Links from each node of a type to the k that are most like it, weighted by their scores."""

    measure: Measure
    node_type: str
    k: int

    @property
    def step(self) -> Step:
        return Step(f"the {self.k} nearest by {self.measure}")


class PathLeg(NamedTuple):
    links: LinkSet
    scale: Callable[[NodeFacts], Floats] = everyone
    """The weight of the nodes that it leaves from. Zero skips a node."""
    path: Path = ()
    """The steps that it stands for, if it may be multiplied by its neighbours."""
    nearest: Nearest | None = None
    """Where its links come from, if they are not the graph's."""

    def on(self, view: GraphView) -> Leg:
        return Leg(view.matrix(self.links), self.scale(view))


Sizes = Callable[[list[PathLeg]], Floats]
"""Gives `product_sizes` for the whole graph."""
Multiply = Callable[[PathLeg, PathLeg, Step], object]
"""Keeps the product of two legs as the links of this step, and its transpose too."""


class PathMeasure(Measure):
    """The sum, over the paths from u to v, of the product of their links' and nodes' weights."""

    @abstractmethod
    def legs(self, schema: Schema) -> list[PathLeg]: ...

    def divides(self, schema: Schema) -> Divide:
        """For `SUM`, an end's number is half of its count of paths to itself."""
        return Divide.NOTHING

    def end_sizes(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        """Each node's number as a source and as a target, for the other ways to divide."""
        return np.empty(0), np.empty(0)

    def product_step(self, schema: Schema, path: Path) -> Step:
        """The name of these steps' product. Measures that weigh them alike may share it."""
        return Step(f"{spell(path)} of {self}")

    def shortened(
        self, schema: Schema, legs: list[PathLeg], sizes: Sizes, multiply: Multiply
    ) -> list[PathLeg]:
        """The same chain in as few legs as pays, cheapest product first, and at least two."""
        while len(legs) > 2 and legs[0].path:
            steps, links = sizes(legs).T
            costs = np.where(steps <= MOST_GROWTH * links, steps, np.inf)
            if costs[at := int(np.argmin(costs))] == np.inf:
                break
            left, right = legs[at : at + 2]
            step = self.product_step(schema, path := left.path + right.path)
            multiply(left, right, step)
            legs = [*legs[:at], PathLeg(LinkSet((step,)), left.scale, path), *legs[at + 2 :]]
        return legs if len(legs) > 1 else [PathLeg(LinkSet(())), *legs]

    def scorer(self, view: GraphView) -> Chain:
        return _plan(self, view)(view)

    def fit(self, view: GraphView) -> Fitted:
        is_own = type(self).scorer is PathMeasure.scorer
        return Fitted(_plan(self, view) if is_own else self.scorer)

    @property
    def has_fit(self) -> bool:
        return type(self).fit is not PathMeasure.fit


def product_sizes(facts: NodeFacts, legs: list[PathLeg]) -> Floats:
    """For each two legs in a row, the paths through these nodes, and the links of both at them."""
    sizes = []
    for left, right in pairwise(legs):
        arriving = facts.degrees(facts.schema.transposed(left.links))
        leaving = facts.degrees(right.links)
        paths = np.dot(arriving * (right.scale(facts) > 0), leaving)
        sizes.append((paths, arriving.sum() + leaving.sum()))
    return np.array(sizes, float)


@dataclass(frozen=True)
class _Plan:
    measure: PathMeasure
    max_degree: int | None
    legs: list[PathLeg]
    products: dict[Step, Adjacency]
    returns: Floats | None

    def __call__(self, view: GraphView) -> Chain:
        if view.max_degree != self.max_degree:  # a forecast tries other limits
            return self.measure.scorer(view)
        for step, matrix in self.products.items():
            view.remember(step, lambda kept=matrix: kept)  # type: ignore[misc]
        ends = self.measure.end_sizes(view) if self.returns is None else (self.returns,) * 2
        divisor = Divisor(self.measure.divides(view.schema).value, *ends)
        back = partial(_backwards, view, self.legs[-1])
        return Chain(view, [leg.on(view) for leg in self.legs], back, divisor)


def _plan(measure: PathMeasure, view: GraphView) -> _Plan:
    schema, legs, returns = view.schema, measure.legs(view.schema), None

    def multiply(left: PathLeg, right: PathLeg, step: Step) -> None:
        forward = view.remember(step, lambda: _product(view, left, right))
        view.remember(step._replace(reverse=not step.reverse), forward.transposed)

    def shortened(legs: list[PathLeg]) -> list[PathLeg]:
        return measure.shortened(schema, legs, lambda legs: product_sizes(view, legs), multiply)

    if measure.divides(schema) == Divide.SUM:
        half = [leg.on(view) for leg in shortened(legs[: len(legs) // 2])]
        returns = return_counts(half, legs[len(legs) // 2].scale(view)) / 2
    legs = shortened(legs)
    for nearest in filter(None, (leg.nearest for leg in legs)):
        view.remember(nearest.step, partial(nearest_links, view, nearest))
    used = [leg.links for leg in legs]
    steps = {step for links in used for step in links.steps} - {*schema.steps}
    products = {step: view.matrix(LinkSet((step,))) for step in steps}
    return _Plan(measure, view.max_degree, legs, products, returns)


def _product(view: GraphView, left: PathLeg, right: PathLeg) -> Adjacency:
    first, last = Leg(view.matrix(left.links)), right.on(view)
    most = MOST_GROWTH * (len(first.links.indices) + len(last.links.indices))
    fill = partial(fill_product, (first,), last, Frontier.allocate(view.size), view.size)
    (rows,) = in_pieces(view.size, view.size, most, fill)
    return Adjacency(rows.indptr, rows.dst, rows.score)


def nearest_links(view: GraphView, nearest: Nearest) -> Adjacency:
    alike, counts = view.comparing(nearest.node_type), np.zeros(view.size, np.int64)
    scorer, sources = nearest.measure.scorer(alike), view.nodes.of_type(nearest.node_type)
    most = int(scorer.top_sizes(sources, nearest.k).sum())
    indices, weights, end = np.empty(most, np.int32), np.empty(most), 0
    for rows in scorer.each_top(sources, nearest.k, alike.mask()):
        own = slice(end, end := end + len(rows.dst))
        counts[rows.sources] = np.diff(rows.indptr)
        _, indices[own], weights[own] = Adjacency(rows.indptr, rows.dst, rows.score).in_order()
    return Adjacency(offsets(counts), indices[:end], weights[:end])


def _backwards(view: GraphView, leg: PathLeg) -> Adjacency:
    """Links that are not the graph's travel to the tasks in one direction only."""
    back = view.schema.transposed(leg.links)
    for step in {*back.steps} - {*view.schema.steps}:
        view.remember(step, view.matrix(leg.links).transposed)
    return view.matrix(back)
