"""Which features a model reads. The same plan serves training and every later graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lp_spark.measures.base import Measure
from lp_spark.model.features.routes import Route

CANDIDATES = 300
STEPS_PER_CANDIDATE = 300  # its features and trees, in the time of a step along a link
PAIR_TABLE = "pair_features"

Named = Iterator[tuple[str, np.ndarray]]
"""Features, each with one value per pair."""


def as_matrix(features: Named) -> np.ndarray:
    """One row per pair."""
    return np.array([values for _, values in features], np.float32).T


class WalkBudget(NamedTuple):
    """The most links that one step of a source's walk follows. Features depend on it."""

    wide: int = 10_000
    narrow: int = 1_000
    """For the steps of long walks, which carry only a walker's chance. On links held out of two
    real networks, 2,500 found no more."""
    search: int = 0
    """For a breadth-first search that counts the hops of pairs beyond the longest walk. Shards
    leave it out: on a large graph, it would seldom get that far."""
    hops_by_search: bool = False
    """It counts the hops of all pairs, as it did before model format 3."""


# On development splits of three networks, this found 2 to 4% more links in twice the time.
# On a small graph, that time is a few seconds in all.
THOROUGH, SMALL_GRAPH = WalkBudget(wide=30_000, narrow=10_000, search=20_000), 300_000


@dataclass(frozen=True)
class FeaturePlan:
    standard: bool = True
    """The built-in features. Without them the walks still choose the candidates."""
    meta_paths: tuple[Route, ...] = ()
    measures: tuple[Measure, ...] = ()
    node_columns: tuple[str, ...] = ()
    pair_columns: tuple[str, ...] = ()
    companions: Mapping[str, Any] = field(default_factory=dict)
    """What was `Learned` for other targets, by the hop that follows their predictions."""
    budget: WalkBudget = field(default_factory=WalkBudget)

    @property
    def obstacle(self) -> str | None:
        """If these features need the whole graph in a task, what the user could change."""
        if self.budget.hops_by_search:
            return "train the model again with this release"
        if self.companions:
            return "train with collective=false"
        if self.measures:
            return "train without a measure among the features"
        return None
