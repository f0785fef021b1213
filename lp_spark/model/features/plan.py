"""Which features a model reads. The same plan serves training and every later graph."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.measures.base import Measure
from lp_spark.model.features.routes import Route

CANDIDATES = 300
STEPS_PER_CANDIDATE = 300  # its features and trees, in the time of a step along a link
PAIR_TABLE = "pair_features"
# On links held out of three catalogues' training sets, twice the items found no more, and half
# the rank found fewer on one.
_SIMILAR_ITEMS, _RANK = 50, 64
_SIMILAR_VECTORS = 30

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


class Similar(NamedTuple):
    """A relation that the model adds: from each node of a type to the k that are most like it."""

    node_type: str
    k: int
    column: str | None = None
    """Of their vectors. Without one, items are alike by the users that they share."""

    @property
    def relation(self) -> RelationSchema:
        name, kind = f"similar:{self.node_type}", self.node_type
        name += f":{self.column}" if self.column else ""
        return RelationSchema(name, kind, kind, True, True, restates=False, derived=True)

    def routes(self, target: RelationSchema) -> list[Route]:
        own, name = target.name, self.relation.name
        if not self.column:
            return [(own, name)]
        alike = f"~{name}"
        if target.bipartite:
            return [(alike, own) if self.node_type == target.src_type else (own, alike)]
        return [(alike,), (alike, own), (own, alike), (alike, alike)]

    def added_to(self, schema: Schema) -> Schema:
        return replace(schema, relations={**schema.relations, self.relation.name: self.relation})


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
    similar: tuple[Similar, ...] = ()
    rank: int = 0
    """Of the factors of a target between two types, or 0 for none."""

    @property
    def by_vectors(self) -> list[Similar]:
        """No fold changes these."""
        return [each for each in self.similar if each.column]

    def smoothed(self, target: RelationSchema) -> list[str]:
        """The columns of vectors that are smoothed along the links, which takes one type."""
        return [each.column for each in self.similar if each.column and not target.bipartite]

    def for_graph(
        self, target: RelationSchema, vectors: Collection[tuple[str, str]] = ()
    ) -> "FeaturePlan":
        """With what items, and the `vectors` among its node columns, add to a new model."""
        similar = [
            Similar(node_type, _SIMILAR_VECTORS, column)
            for node_type, column in sorted(vectors)
            if column in self.node_columns and node_type in (target.src_type, target.dst_type)
        ]
        if self.standard and target.bipartite:
            return replace(
                self, similar=(*similar, Similar(target.dst_type, _SIMILAR_ITEMS)), rank=_RANK
            )
        return replace(self, similar=tuple(similar))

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
