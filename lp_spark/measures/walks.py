"""Measures of walks of any length."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.parameters import require_choice, require_range
from lp_spark.measures.scorers.distance import Distance
from lp_spark.measures.scorers.walk import Accuracy
from lp_spark.measures.scorers.walk_fitting import fit_walk

# Close enough to find about 0.98 of the top 10 on graphs with hubs and many near ties.
KATZ_ACCURACY = Accuracy(tolerance=0.004, noise=0.0015, pair_error=0.035)
RWR_ACCURACY = Accuracy(tolerance=0.002, noise=0.004, pair_error=0.035)
SMALL_SHARE = 0.1  # of the mean score of `rwr`
DENSE_NODES, PRECISE_NODES = 200, 10_000
# Closer to divergence than this, the series needs tens of thousands of terms.
MOST_GROWTH = 0.999


@dataclass(frozen=True)
class Katz(Measure):
    """Σ β^l (A^l)[u, v] over l ≥ 1 (Katz 1953).

    By default β is 0.5 over A's largest singular value, so that each step at least halves a walk's
    mass. `bound="eigenvalue"` takes λmax instead, which is smaller in a directed graph.
    `tolerance` is the least mass sent along a link, over the k-th score. 0 is exact.
    """

    kind: ClassVar[str] = "katz"
    beta: float | None = None
    tolerance: float | None = None
    bound: str = field(default="singular_value", kw_only=True)

    def __post_init__(self) -> None:
        if self.beta is not None:
            require_range(self.kind, "beta", self.beta, 1e-60, 1e60, "above 0 and below 1 / λmax")
        _require_tolerance(self.kind, self.tolerance)
        require_choice(self.kind, "bound", self.bound, ("singular_value", "eigenvalue"))

    def fit(self, view: GraphView) -> Fitted:
        links, directed = view.walkable(), view.target.directed
        precision = _radius_precision(links, self.beta)
        is_singular = directed and not self.beta and self.bound == "singular_value"
        label, find = ("σmax", largest_singular_value) if is_singular else ("λmax", spectral_radius)
        radius = view.remember((label, precision), lambda: find(view, precision))
        # Without cycles any β converges, and the weights set the scale.
        beta = self.beta or 0.5 / (radius or float(links.values.max(initial=1.0)))
        if beta * radius > MOST_GROWTH:
            raise InputError(
                f"katz diverges on this graph unless beta is below 1 / λmax = {1 / radius:.4g}, "
                f"and it is {beta:g}. Give at most {MOST_GROWTH / radius:.3g}, or leave beta out."
            )
        scale = np.full(view.size, beta)
        fitted = fit_walk(view, self.column, scale, self.tolerance, KATZ_ACCURACY, np.ones_like)
        chosen = f"{self.column}: beta = {beta:.4g}, {label} = {radius:.4g}."
        return replace(fitted, notes=(chosen, *fitted.notes))


@dataclass(frozen=True)
class RWR(Measure):
    """The share of time spent at v by a walker who restarts at u, by chance and at dead ends."""

    kind: ClassVar[str] = "rwr"
    restart: float = 0.15
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require_range(self.kind, "restart", self.restart, 1 - MOST_GROWTH - 1e-12, MOST_GROWTH)
        _require_tolerance(self.kind, self.tolerance)

    def fit(self, view: GraphView) -> Fitted:
        strengths = view.walkable().strengths
        scale = (1 - self.restart) / np.where(strengths > 0, strengths, 1)
        usual = replace(RWR_ACCURACY, small_score=SMALL_SHARE / max(int(view.present.sum()), 1))
        return fit_walk(view, self.column, scale, self.tolerance, usual, np.reciprocal)


@dataclass(frozen=True)
class ShortestPath(Measure):
    """Minus the number of hops, and null where there is no path."""

    kind: ClassVar[str] = "shortest_path"

    def scorer(self, view: GraphView) -> Distance:
        return Distance(view)

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return ("shortest_path counts hops, and ignores weights.",) * schema.target.weighted


def _radius_precision(links: Adjacency, beta: float | None) -> float:
    """The default β is far from divergence, so on a large graph a rough λmax will do."""
    if np.count_nonzero(links.degrees) <= PRECISE_NODES:
        return 1e-10
    return 1e-4 if beta else 2e-3


def spectral_radius(view: GraphView, precision: float) -> float:
    return _radius(view.walkable(), view.target.directed, precision)


def largest_singular_value(view: GraphView, precision: float) -> float:
    """It is the largest eigenvalue of [[0, A], [Aᵀ, 0]]."""
    from scipy.sparse import bmat

    matrix = view.walkable().to_scipy()
    doubled = Adjacency.from_scipy(bmat([[None, matrix], [matrix.T, None]]))
    return _radius(doubled, False, precision)


def _radius(links: Adjacency, directed: bool, precision: float) -> float:
    from scipy.sparse import csgraph, linalg

    matrix = links.to_scipy()
    if directed:
        # Links between strong components lie on no cycle, and would only upset the solver.
        component = csgraph.connected_components(matrix, connection="strong")[1]
        on_cycle = component[links.sources] == component[links.indices]
        links = links._replace(weights=links.values * on_cycle)
        matrix = links.to_scipy()
    active = np.flatnonzero(links.strengths)
    if len(active) <= DENSE_NODES:
        return float(np.abs(np.linalg.eigvals(matrix[active][:, active].toarray())).max(initial=0))
    solver, largest = (linalg.eigs, "LR") if directed else (linalg.eigsh, "LA")
    try:
        start = np.sign(links.strengths)
        values, _ = solver(matrix, 1, which=largest, v0=start, tol=precision, maxiter=300, ncv=12)
        return float(values[0].real)
    except linalg.ArpackNoConvergence:
        return _radius_bound(links)


def _radius_bound(links: Adjacency) -> float:
    """The Collatz-Wielandt bound from above, for long paths and cycles, where ARPACK stalls."""
    vector = np.ones(links.size)
    for _ in range(200):
        vector += links.times(vector) / links.strengths.max()
    return float((links.times(vector) / vector).max())


def _require_tolerance(measure: str, tolerance: float | None) -> None:
    if tolerance is not None:
        require_range(measure, "tolerance", tolerance, 0, 0.01)
