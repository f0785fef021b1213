"""The Katz index."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.view import GraphView
from lp_spark.measures.base import Fitted
from lp_spark.measures.parameters import require_choice, require_range
from lp_spark.measures.scorers.walk import Accuracy
from lp_spark.measures.scorers.walk_fitting import fit_walk
from lp_spark.measures.walks import MOST_GROWTH, WalkMeasure

# Close enough to find about 0.98 of the top 10 on graphs with hubs and many near ties.
KATZ_ACCURACY = Accuracy(tolerance=0.004, noise=0.0015, pair_error=0.035)
PRECISE_NODES = 10_000


@dataclass(frozen=True)
class Katz(WalkMeasure):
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
        super().__post_init__()
        require_choice(self.kind, "bound", self.bound, ("singular_value", "eigenvalue"))

    def fit(self, view: GraphView) -> Fitted:
        from lp_spark.kernels.solvers import radius  # scipy is slow to import

        links, directed = view.walkable(), view.target.directed

        def find(is_singular: bool, precision: float) -> float:
            if is_singular:
                return radius.largest_singular_value(links, precision)
            return radius.spectral_radius(links, directed, precision)

        beta, note = self.damping(
            directed,
            view.linked(view.schema.walkable()),
            lambda *asked: view.remember(("radius", *asked), lambda: find(*asked)),
            lambda: float(links.values.max(initial=0)),
        )
        scale = np.full(view.size, beta)
        fitted = fit_walk(view, self.label, scale, self.tolerance, KATZ_ACCURACY, np.ones_like)
        return replace(fitted, notes=(note, *fitted.notes))

    def damping(
        self,
        directed: bool,
        nodes: int,
        find_radius: Callable[[bool, float], float],
        heaviest: Callable[[], float],
    ) -> tuple[float, str]:
        """β, and a line for the summary.

        `find_radius` gives σmax if its first argument is true, else λmax, to a precision.
        """
        # The default β is far from divergence, so on a large graph a rough radius will do.
        precision = 1e-10 if nodes <= PRECISE_NODES else 1e-4 if self.beta else 2e-3
        is_singular = directed and not self.beta and self.bound == "singular_value"
        radius = find_radius(is_singular, precision)
        # Without cycles any β converges, and heavy weights set the scale.
        beta = self.beta or 0.5 / (radius or max(heaviest(), 1.0))
        if beta * radius > MOST_GROWTH:
            raise InputError(
                f"katz diverges on this graph unless beta is below 1 / λmax = {1 / radius:.4g}, "
                f"and it is {beta:g}. Give at most {MOST_GROWTH / radius:.3g}, or leave beta out."
            )
        label = "σmax" if is_singular else "λmax"
        note = f"{self.label}: beta = {beta:.4g}, {label} = {radius:.4g}."
        return beta, note
