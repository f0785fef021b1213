"""Measures from the pseudo-inverse L† of the Laplacian (Fouss, Pirotte, Renders, Saerens 2007)."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.parameters import require_range, require_undirected
from lp_spark.measures.scorers.laplacian import Formula, LaplacianScorer

if TYPE_CHECKING:
    from lp_spark.kernels.solvers.inverse import ExactEntries, Inverse, Places

_NARROWEST, _WIDEST = 128, 1024
_MOST_WIDENED_ENTRIES = 1 << 27
_BYTES_PER_SKETCHED, _BYTES_PER_NODE, _BYTES_PER_ENTRY = 10, 900, 30


@dataclass(frozen=True)
class LaplacianMeasure(Measure):
    """Exact in small components, and in those that are cheap to factorise.

    In the others, a ranking solves for each source, while given pairs and each node's own entry
    come from a sketch. It is widened until its median error is under `tolerance`.
    """

    tolerance: float = 0.01
    relative_error: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_range(self.kind, "tolerance", self.tolerance, 1e-6, 1)

    @abstractmethod
    def formula(self, places: "Places") -> Formula: ...

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        require_undirected(self.kind, schema, instead="rwr or katz")

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        nodes, entries = statistics.node_count, statistics.entries(schema.undirected())
        sketch = max(nodes * _NARROWEST, min(nodes * _WIDEST, _MOST_WIDENED_ENTRIES))
        return _BYTES_PER_SKETCHED * sketch + _BYTES_PER_NODE * nodes + _BYTES_PER_ENTRY * entries

    def fit(self, view: GraphView) -> Fitted:
        from lp_spark.kernels.solvers.inverse import Inverter  # scipy is slow to import

        inverter = view.remember("inverter", lambda: Inverter(view.undirected(), view.seed))
        width = _NARROWEST
        while True:
            inverse, places = view.remember(("inverse", width), partial(inverter.inverse, width))
            scorer = partial(LaplacianScorer, inverse=inverse, formula=self.formula(places))
            if not inverter.sketched:
                return Fitted(scorer, details={"error": 0.0})
            error = self._median_error(inverse, places, view.remember("sample", inverter.sample))
            affordable = min(_WIDEST, _MOST_WIDENED_ENTRIES // inverter.sketched)
            if error <= self.tolerance or 2 * width > affordable:
                note = self._accuracy(inverter.sketched, width, error)
                return Fitted(scorer, (note,), {"error": error})
            # The error falls as the root of the width.
            needed = min(width * (error / self.tolerance) ** 2, affordable)
            width = max(2 * width, 1 << int(np.log2(needed)))

    def _accuracy(self, nodes: int, width: int, error: float) -> str:
        off_by = f"{error:.2%}" if self.relative_error else f"{error:.2g}"
        note = (
            f"{self.label} is approximated for {nodes:,} nodes, by a sketch of width {width}. "
            f"Against exact solves for random pairs, its median error is {off_by}."
        )
        if error > self.tolerance:
            note += " That is above its tolerance, but a wider sketch would be too large."
        return note

    def _median_error(self, inverse: "Inverse", places: "Places", sample: "ExactEntries") -> float:
        start = inverse.components.start[sample.places]
        rows, columns = np.nonzero((start[:, None] == start) & ~np.eye(len(start), dtype=bool))
        src, dst, own = sample.places[rows], sample.places[columns], places.own.copy()
        own[sample.places] = sample.entries.diagonal()
        exact = self.formula(places._replace(own=own)).apply(
            sample.entries[rows, columns], src, dst
        )
        errors = self.formula(places).apply(inverse.entries(src, dst), src, dst) - exact
        return float(np.median(np.abs(errors / exact if self.relative_error else errors)))


@dataclass(frozen=True)
class HittingTime(LaplacianMeasure):
    """−H(u, v), the expected steps of a random walk from u to v.

    `normalize` multiplies by v's stationary probability, so that hubs do not always win.
    """

    kind = "hitting_time"
    normalize: bool = False

    def formula(self, places: "Places") -> Formula:
        """H = volume × (K[v, v] − K[u, v]), which is at least one step."""
        scale = places.degree if self.normalize else places.volume
        zero, one_step = np.zeros_like(scale), _inverted(places.volume)
        return Formula(zero, -places.own, zero + 1, scale, -one_step)


@dataclass(frozen=True)
class CommuteTime(LaplacianMeasure):
    """−(H(u, v) + H(v, u)) = −2m (L†[u, u] + L†[v, v] − 2 L†[u, v])"""

    kind = "commute_time"

    def formula(self, places: "Places") -> Formula:
        shift, one_step = -places.own / 2, _inverted(places.volume)
        return Formula(shift, shift, np.full_like(shift, 2), places.volume, -one_step)


@dataclass(frozen=True)
class LaplacianCosine(LaplacianMeasure):
    """L†[u, v] / √(L†[u, u] L†[v, v])"""

    kind = "laplacian_cosine"
    relative_error = False

    def formula(self, places: "Places") -> Formula:
        own = np.maximum(places.own - 2 * places.centre, 0)
        scale = _inverted(np.sqrt(own))
        return Formula(-places.centre, -places.centre, scale, scale, own)


def _inverted(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
