"""Spectral growth: how the eigenvalues grew from older links to newer, applied once more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView, Links
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.products import multiply
from lp_spark.kernels.solvers.curves import CURVES, fit_curve
from lp_spark.measures.factors import DEFAULT_RANK, FactorMeasure, Factors
from lp_spark.measures.parameters import require_choice, require_undirected

_NEWER_SHARE = 0.25


class SpectralFit(NamedTuple):
    """The older links' eigenvalues in rising order, each one's growth uᵀBu, and the curve there."""

    eigenvalues: Floats
    observed: Floats
    fitted: Floats
    curve: str


@dataclass(frozen=True)
class Spectral(FactorMeasure):
    """(U f(Λ) Uᵀ)[u, v] for A = U Λ Uᵀ (Kunegis and Lommatzsch 2009).

    f is fitted to the newest quarter of the links, or to a random quarter where there are no times.
    """

    kind = "spectral"
    curve: str = "best"
    rank: int = DEFAULT_RANK

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice(self.kind, "curve", self.curve, ("best", *CURVES))

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        require_undirected(self.kind, schema, instead="low_rank or tri_factorization")
        if schema.target.bipartite and self.curve not in ("best", "odd"):
            raise InputError(
                f"Only walks of odd length join two types, so the {self.curve} curve does not "
                'suit a bipartite graph. Use spectral(curve="odd").'
            )

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        # The links' histories, and the older links as a graph of their own.
        entries = statistics.entries(schema.undirected())
        return super().working_bytes(schema, statistics) + 45 * entries

    def factors(self, view: GraphView) -> Factors:
        older, observed = self._growth(view)
        left, values, right, _ = spectrum = self.decompose(view)
        suitable = ("odd",) if view.target.bipartite else CURVES
        curve = fit_curve(older, observed, suitable if self.curve == "best" else [self.curve])
        if curve is None:
            note = f"{self.label} found no growth to fit a curve to, so it scores as low_rank."
            return Factors(left, np.diag(values), right, (note,))
        order = np.argsort(older)
        fit = SpectralFit(older[order], observed[order], curve(older[order]), curve.name)
        notes = (f"{self.label} fitted the {curve.name} curve.", *self.accuracy(spectrum))
        return Factors(left, np.diag(curve(values)), right, notes, {"spectrum": fit})

    def _growth(self, view: GraphView) -> tuple[Floats, Floats]:
        """The eigenvalues of the older links A, and uᵀBu of the newer links B for each."""
        links = view.links()
        newer = _newer(view, links)
        src, dst, adjacency = links.src[newer], links.dst[newer], view.adjacency()
        left, values, right, _ = self.decompose(view.without(src, dst))
        added = Adjacency.from_pairs(
            view.size, src, dst, adjacency.values[adjacency.positions(src, dst)]
        )
        growth = np.einsum("ij,ij->j", left, multiply(added, right))
        return values, growth * (2 if view.target.symmetric else 1)


def _newer(view: GraphView, links: Links) -> Flags:
    """Equal times stay on one side of the cut."""
    times = links.first
    if len(times) == 0 or not times.min() < times.max():
        times = uniform(view.pair_keys(links.src, links.dst), view.seed, "spectral")
    if len(times) < 2:
        return np.zeros(len(times), np.bool_)
    cut = np.quantile(times, 1 - _NEWER_SHARE)
    return times > cut if cut < times.max() else times == cut
