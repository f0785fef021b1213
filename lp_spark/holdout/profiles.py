"""Quick scores of any meta path for a sample of pairs, by walking half of it from each end."""

from typing import Any

import numpy as np

from lp_spark.graph.schema import Path, Step
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct, offsets
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.step import Leg
from lp_spark.measures.scorers.chain import Chain

# Links followed in one step, from all the nodes together. The largest hubs are left out to fit it,
# which say least about any one pair.
_BUDGET = 2_000_000


class Profiles:
    """For pairs among `sources` and `targets`: the cosine of what the two ends reach."""

    def __init__(self, view: GraphView, sources: Indices, targets: Indices) -> None:
        self._view, self._starts = view, (distinct(sources), distinct(targets))
        self._reached: dict[tuple[int, Path], Adjacency] = {}

    def scores(self, path: Path, src: Indices, dst: Indices) -> Floats:
        view, middle = self._view, (len(path) + 1) // 2
        near = self._profile(0, path[:middle])
        far = self._profile(1, view.schema.backwards(path[middle:]))
        everyone = np.ones(view.size)
        return Chain(view, [Leg(near, everyone), Leg(far, everyone)], far).pairs(src, dst)

    def _profile(self, end: int, path: Path) -> Adjacency:
        """A row of length 1 for each start."""
        if (end, path) not in self._reached:
            if path:
                rows = self._step(self._profile(end, path[:-1]), path[-1])
            else:
                starts = self._starts[end]
                rows = Adjacency(offsets(np.bincount(starts, minlength=self._view.size)), starts)
            lengths = np.sqrt(rows._replace(weights=rows.values**2).strengths)
            weights = rows.values / np.maximum(lengths[rows.sources], 1e-300)
            self._reached[end, path] = rows._replace(weights=weights)
        return self._reached[end, path]

    def _step(self, rows: Adjacency, step: Step) -> Adjacency:
        links = self._view.adjacency(*step)
        costs = links.degrees[rows.indices]
        ordered = np.sort(costs)
        too_dear = np.append(ordered, np.inf)[np.searchsorted(np.cumsum(ordered), _BUDGET, "right")]
        keep = (costs < too_dear) | (costs == ordered[:1])
        product: Any = rows.where(keep).to_scipy() @ links.to_scipy()
        return Adjacency.from_scipy(product)
