"""Counting the instances of a meta path."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Path, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.step import Divide, Divisor, Leg, return_counts
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.parameters import require_choice
from lp_spark.measures.scorers.chain import Chain
from lp_spark.measures.scorers.shortening import Part, shortened

_MOST_DIGITS = 280


@dataclass(frozen=True)
class MetaPath(Measure):
    """The number of walks from u to v along `path`, such as `checkin/^checkin`.

    `normalize` is `walk` (each step divided by its node's degree), `idf` (each middle node weighs
    ln(1 + N / its links in)), or `pathsim` (2 c(u, v) / (c(u, u) + c(v, v)); Sun et al. 2011).
    """

    kind: ClassVar[str] = "meta_path"
    path: str
    normalize: str | None = "none"

    def __post_init__(self) -> None:
        object.__setattr__(self, "normalize", self.normalize or "none")
        require_choice(self.kind, "normalize", self.normalize, ["none", "pathsim", "walk", "idf"])

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        path = schema.parse(str(self.path))
        if self.normalize == "pathsim" and (len(path) % 2 or path != schema.backwards(path)):
            raise InputError(
                f"pathsim needs a path that comes back the way it went, such as checkin/^checkin, "
                f"and {self.path!r} does not. Normalise it with walk or idf."
            )

    @property
    def has_fit(self) -> bool:
        """Only a longer path has products to multiply out."""
        return self.path.count("/") > 1

    def scorer(self, view: GraphView) -> Chain:
        return self._plan(view)(view)

    def fit(self, view: GraphView) -> Fitted:
        return Fitted(self._plan(view))

    def _plan(self, view: GraphView) -> "_Plan":
        path = view.schema.parse(self.path)
        if self.normalize != "walk":
            self._require_in_range(view, path)
        parts = [Part((step,), self._scale(view, path, at)) for at, step in enumerate(path)]
        # idf weighs one place of this very path, so its products serve no other path.
        weighting = {"walk": "walk", "idf": self.path}.get(str(self.normalize), "plain")
        divisor = Divisor()
        if self.normalize == "pathsim":
            half = shortened(view, parts[: len(path) // 2], weighting)
            counts = return_counts([part.leg(view) for part in half], parts[len(path) // 2].scale)
            divisor = Divisor(Divide.SUM.value, counts / 2, counts / 2)
        return _Plan(self, view.max_degree, shortened(view, parts, weighting), divisor)

    def _require_in_range(self, view: GraphView, path: Path) -> None:
        """Weights multiply along a path, and a long one can leave the range of a double."""
        lowest = highest = 0.0
        for step in path:
            if (weights := view.stored[step].columns.get("weight")) is not None and len(weights):
                lowest += np.log10(weights.min())
                highest += np.log10(view.adjacency(*step).strengths.max())
        if lowest < -_MOST_DIGITS or highest > _MOST_DIGITS:
            raise InputError(
                f"Along {self.path!r}, products of the weights could be as small as 1e{lowest:.0f} "
                f"or as large as 1e{highest:.0f}, which a score cannot hold. Scale the weights "
                "toward 1, or set normalize=walk."
            )

    def _scale(self, view: GraphView, path: Path, at: int) -> Floats:
        """The weight of the nodes that step `at` leaves from."""
        leaving, scale = view.adjacency(*path[at]), np.ones(view.size)
        if self.normalize == "walk":
            scale /= np.where(leaving.degrees > 0, leaving.strengths, 1)
        if at == 0:
            return scale
        arriving = view.adjacency(path[at - 1].relation, not path[at - 1].reverse).degrees
        if self.normalize == "idf" and at in (len(path) // 2, (len(path) + 1) // 2):
            linking = np.count_nonzero(view.adjacency(*path[at - 1]).degrees)
            scale *= np.log1p(linking / np.maximum(arriving, 1))
        return scale * (np.maximum(leaving.degrees, arriving) <= (view.max_degree or np.inf))


@dataclass(frozen=True)
class _Plan:
    measure: MetaPath
    max_degree: int | None
    parts: list[Part]
    divisor: Divisor

    def __call__(self, view: GraphView) -> Chain:
        if view.max_degree != self.max_degree:  # a forecast tries other limits
            return self.measure.scorer(view)
        legs = [part.leg(view) for part in self.parts]
        if len(legs) == 1:
            legs.insert(0, _standing_still(view.size))
        return Chain(view, legs, self.parts[-1].matrices(view).backward, self.divisor)


def _standing_still(size: int) -> Leg:
    return Leg(Adjacency(np.arange(size + 1), np.arange(size, dtype=np.int32)), np.ones(size))
