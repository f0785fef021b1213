"""Counting the instances of a meta path."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet, Path, Schema, Step, spell
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.step import Divide
from lp_spark.measures.parameters import require_choice
from lp_spark.measures.paths import MOST_GROWTH, PathLeg, PathMeasure, everyone

_MOST_DIGITS = 280


@dataclass(frozen=True)
class MetaPath(PathMeasure):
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
        if statistics and self.normalize != "walk":
            self._require_in_range(path, statistics)

    @property
    def has_fit(self) -> bool:
        """Only a longer path has products to multiply out."""
        return self.path.count("/") > 1

    def legs(self, schema: Schema) -> list[PathLeg]:
        path = schema.parse(self.path)
        first, *rest = (
            PathLeg(LinkSet((step,)), partial(self._scale, path, at), (step,))
            for at, step in enumerate(path)
        )
        return [first if self.normalize == "walk" else first._replace(scale=everyone), *rest]

    def divides(self, schema: Schema) -> Divide:
        return Divide.SUM if self.normalize == "pathsim" else Divide.NOTHING

    def product_step(self, schema: Schema, path: Path) -> Step:
        if self.normalize == "idf":  # it weighs one place of this very path
            return super().product_step(schema, path)
        if self.normalize == "walk":
            return Step(f"{spell(path)} by walk")
        # With middle nodes that weigh alike both ways, a path's reverse is its transpose.
        back = schema.backwards(path)
        return Step(spell(min(path, back)), reverse=back < path)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        path = schema.parse(self.path)
        factors = sum(statistics.steps[step].links for step in path) * self.has_fit
        scales = 16 * len(path) * statistics.node_count
        return super().working_bytes(schema, statistics) + scales + 24 * MOST_GROWTH * factors

    def _require_in_range(self, path: Path, statistics: GraphStatistics) -> None:
        """Weights multiply along a path, and a long one can leave the range of a double."""
        weighted = [each for step in path if (each := statistics.steps[step]).strongest]
        lowest = sum(np.log10(each.lightest) for each in weighted)
        highest = sum(np.log10(each.strongest) for each in weighted)
        if lowest < -_MOST_DIGITS or highest > _MOST_DIGITS:
            raise InputError(
                f"Along {self.path!r}, products of the weights could be as small as 1e{lowest:.0f} "
                f"or as large as 1e{highest:.0f}, which a score cannot hold. Scale the weights "
                "toward 1, or set normalize=walk."
            )

    def _scale(self, path: Path, at: int, facts: NodeFacts) -> Floats:
        """The weight of the nodes that step `at` leaves from."""
        leaving, scale = LinkSet(path[at : at + 1]), np.ones(facts.size)
        if self.normalize == "walk":
            scale /= np.where((strengths := facts.strengths(leaving)) > 0, strengths, 1)
        if at == 0:
            return scale
        before = LinkSet(path[at - 1 : at])
        arriving = facts.schema.transposed(before)
        if self.normalize == "idf" and at in (len(path) // 2, (len(path) + 1) // 2):
            scale *= np.log1p(facts.linked(before) / np.maximum(facts.degrees(arriving), 1))
        if facts.max_degree:
            scale *= np.maximum(facts.degrees(leaving), facts.degrees(arriving)) <= facts.max_degree
        return scale
