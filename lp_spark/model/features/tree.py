"""The routes of a plan as one tree of steps. Routes that begin alike share those steps."""

from typing import NamedTuple

import numpy as np

from lp_spark.graph.schema import Schema
from lp_spark.kernels.compiled import Flags, Indices, Offsets
from lp_spark.model.features import factors
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.routes import Route, beginnings, oriented_routes, relation_of, walks
from lp_spark.model.features.stepping import CHANNELS

# A pair's raw values: those of each route in turn, those of the factors, and then these.
RELATIVE = CHANNELS  # after a wide route's channels: WALK as a share of the source's best
_LAST_COLUMNS = 4
BLEND, RELATIVE_BLEND, HOPS, RATING_BACK = range(-_LAST_COLUMNS, 0)


class Tree(NamedTuple):
    """One entry per step, parents first."""

    parent: Indices  # −1 for a first step
    hop: Indices
    budget: Offsets  # the most links that the step may follow
    wide: Flags  # whether it carries more than WALK
    column: Indices  # where its values are written, or −1


class Routes:
    """The `wide` ones carry every channel. The target's `long_walks` carry a walker's chance."""

    def __init__(self, schema: Schema, plan: FeaturePlan) -> None:
        for each in plan.similar:
            schema = each.added_to(schema)
        self.schema, self.plan, target = schema, plan, schema.target
        self.long_walks = [route for route in walks(target) if len(route) > 3]
        short = [route for route in walks(target) if len(route) <= 3]
        self.wide = [*short, *oriented_routes(target), *plan.meta_paths]
        self.wide += [route for each in plan.similar for route in each.routes(target)]
        self.hops = sorted({hop for route in self.wide for hop in route} - plan.companions.keys())
        """Those that follow the graph's own links."""
        described = (schema.relation(relation_of(hop)) for hop in self.hops)
        self.weighted = bool(plan.companions) or any(
            each.weighted or each.timed for each in described
        )
        starts = np.cumsum([0] + [RELATIVE + 1] * len(self.wide) + [1] * len(self.long_walks))
        self._column = dict(zip(self.wide + self.long_walks, starts.tolist(), strict=False))
        self.factors = slice(int(starts[-1]), int(starts[-1]) + factors.COLUMNS * bool(plan.rank))
        self.width = self.factors.stop + _LAST_COLUMNS
        self.steps = sorted(beginnings(self.wide + self.long_walks))
        self.tree = self._tree()

    def channels(self, raw: np.ndarray, route: Route) -> np.ndarray:
        """The route's values, to be indexed by channel."""
        return raw.T[self._column[route] :]

    @property
    def work(self) -> float:
        """At most how many links the walk from one source follows."""
        return float(self.tree.budget.sum())

    def _tree(self) -> Tree:
        wide, hops, budget = (
            beginnings(self.wide),
            [*self.hops, *self.plan.companions],
            self.plan.budget,
        )
        number = {step: at for at, step in enumerate(self.steps)}
        return Tree(
            parent=np.array([number.get(step[:-1], -1) for step in self.steps], np.int32),
            hop=np.array([hops.index(step[-1]) for step in self.steps], np.int32),
            budget=np.array(
                [budget.wide if step in wide else budget.narrow for step in self.steps]
            ),
            wide=np.array([step in wide for step in self.steps]),
            column=np.array([self._column.get(step, -1) for step in self.steps], np.int32),
        )
