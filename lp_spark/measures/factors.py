"""Measures that rebuild the adjacency matrix from a few numbers for each node."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.vector_products import lengths_of
from lp_spark.measures.base import Fitted, Measure
from lp_spark.measures.parameters import require_choice, require_count, require_range
from lp_spark.measures.scorers.vectors import NodeVectors

if TYPE_CHECKING:
    from lp_spark.kernels.solvers.decomposition import Decomposition

DEFAULT_RANK, _MOST_RANK = 32, 2_048
_MOST_DOUBLE_ENTRIES = 2_000_000  # larger factors travel to the tasks in single precision
_LOW_RANK_SCORES = ("entry", "common_neighbors", "katz")


@dataclass(frozen=True)
class Factors:
    """score(u, v) = left[u] × core × right[v]"""

    left: Floats
    core: Floats
    right: Floats
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


class FactorMeasure(Measure):
    rank: int

    def __post_init__(self) -> None:
        require_count(self.kind, "rank", self.rank, _MOST_RANK)

    @abstractmethod
    def factors(self, view: GraphView) -> Factors: ...

    def node_vectors(self, factors: Factors, bipartite: bool) -> Floats:
        """Each direction, scaled by the root of its weight. A directed graph has two sets."""
        root = np.sqrt(np.linalg.norm(factors.core, axis=1))
        if factors.left is factors.right:
            return factors.left * root
        sides = factors.left * root, factors.right * root
        return sides[0] + sides[1] if bipartite else np.hstack(sides)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        # The solver's basis holds twice the rank. The rest is its result, and the copy to send.
        numbers = (
            self.rank
            * (5 if schema.target.symmetric and not schema.compared else 8)
            * statistics.node_count
        )
        entries = statistics.entries(schema.undirected())
        return super().working_bytes(schema, statistics) + 4 * numbers + 12 * entries

    def fit(self, view: GraphView) -> Fitted:
        factors = self._likeness(view) if view.schema.compared else self.factors(view)
        precision = np.float64 if factors.left.size <= _MOST_DOUBLE_ENTRIES else np.float32
        left = factors.left.astype(precision, copy=False)
        right = (
            left if factors.right is factors.left else factors.right.astype(precision, copy=False)
        )
        vectors = NodeVectors(left, factors.core, right, view.undirected().components())
        return Fitted(vectors.scorer, factors.notes, factors.details)

    def _likeness(self, view: GraphView) -> Factors:
        """Their products are the cosines of the node vectors."""
        view = view.comparing(None)
        factors = self.factors(view)
        vectors = self.node_vectors(factors, view.target.bipartite)
        lengths = lengths_of(vectors)
        # A node that the factors do not describe has only rounding noise for a direction.
        unit = vectors / np.where(lengths > 1e-6 * lengths.max(), lengths, np.inf)[:, None]
        return Factors(unit, np.eye(unit.shape[1]), unit, factors.notes)

    def decompose(self, view: GraphView) -> "Decomposition":
        from lp_spark.kernels.solvers.decomposition import decompose  # scipy is slow to import

        links, symmetric = view.adjacency(), view.target.symmetric
        key = ("decomposition", self.rank)
        return view.remember(key, lambda: decompose(links, self.rank, symmetric, view.seed))

    def accuracy(self, spectrum: "Decomposition") -> tuple[str, ...]:
        if spectrum.residual < 1e-9:
            return ()
        return (
            f"{self.label}'s last vector is solved to {spectrum.residual:.0e} of the matrix's "
            "largest singular value.",
        )


@dataclass(frozen=True)
class LowRank(FactorMeasure):
    """The entry of A_k, the best approximation of A that has this rank.

    `score="common_neighbors"` counts two-step paths in A_k instead (three-step, if bipartite),
    and `score="katz"` sums its walks, with β at half its limit.
    """

    kind = "low_rank"
    rank: int = DEFAULT_RANK
    score: str = "entry"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice(self.kind, "score", self.score, _LOW_RANK_SCORES)

    def factors(self, view: GraphView) -> Factors:
        left, values, right, _ = spectrum = self.decompose(view)
        core = np.diag(values)
        if self.score != "entry" and len(values):
            # One more step multiplies the core by this. Between two types it goes there and back.
            step = core @ core if view.target.bipartite else right.T @ left @ core
            if self.score == "common_neighbors":
                core = core @ step
            else:
                beta = 0.5 / abs(values[0])
                damped = step * (beta**2 if view.target.bipartite else beta)
                core = beta * core @ np.linalg.inv(np.eye(len(values)) - damped)
        return Factors(left, core, right, self.accuracy(spectrum))


@dataclass(frozen=True)
class TriFactorization(FactorMeasure):
    """(U V Uᵀ)[u, v], where U, V ≥ 0 minimise ‖A − U V Uᵀ‖² + α‖U‖² + β‖V‖².

    A row of U says how far a node belongs to each group, and V how the groups link to each other.
    """

    kind = "tri_factorization"
    rank: int = DEFAULT_RANK
    alpha: float = 0.1
    beta: float = 0.1
    rounds: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self.kind, "alpha", self.alpha, 0, 1e12)
        require_range(self.kind, "beta", self.beta, 0, 1e12)
        require_count(self.kind, "rounds", self.rounds, 10_000)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        # A round holds U, its products and its next value, all in double precision.
        return super().working_bytes(schema, statistics) + 40 * self.rank * statistics.node_count

    def factors(self, view: GraphView) -> Factors:
        from lp_spark.kernels.solvers.tri_factors import starting_point, tri_factorize

        spectrum = self.decompose(view)
        if len(spectrum.values) == 0:
            return Factors(spectrum.left, np.zeros((0, 0)), spectrum.left)
        start = starting_point(spectrum, self.rank, view.seed)
        links, reverse = view.adjacency(), view.adjacency(reverse=True)
        nodes, groups, objectives = tri_factorize(
            links, reverse, start, self.alpha, self.beta, self.rounds
        )
        if nodes.max() ** 2 * groups.max() < 1e-6 * links.values.max():
            raise InputError(
                f"The penalties of {self.label} outweigh links whose weights are at most "
                f"{links.values.max():g}, so every score is 0. Lower alpha and beta, or scale the "
                "weights up."
            )
        note = (
            f"{self.label}'s objective fell from {objectives[0]:,.6g} to {objectives[-1]:,.6g} "
            f"in {len(objectives) - 1} rounds."
        )
        return Factors(nodes, groups, nodes, (note,), {"objectives": objectives})

    def node_vectors(self, factors: Factors, bipartite: bool) -> Floats:
        return factors.left
