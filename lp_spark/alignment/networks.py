"""Two networks within one typed graph, as the channels through which their accounts compare."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import matmul
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from lp_spark.graph.schema import Path, RelationSchema, Schema, Step
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import lowest_in_groups
from lp_spark.kernels.compiled import Flags, Offsets

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Value = TypeVar("Value")

MOST_VALUES = 100
"""Of each type, an account is compared on this many of its most telling values."""


class Side(NamedTuple):
    """One network's links from accounts to their neighbours or values, and back."""

    outward: Adjacency
    inward: Adjacency

    def union(self, other: "Side") -> "Side":
        return Side(self.outward.union(other.outward), self.inward.union(other.inward))

    def reversed(self) -> "Side":
        return Side(self.inward, self.outward)


class Channel(NamedTuple):
    left: Side
    right: Side
    of_values: bool = False
    """It leads to places, words and the like, which are the same nodes for both networks."""

    def from_both_ends(self, work: Callable[[int, Side, Side], Value]) -> tuple[Value, Value]:
        """`work(end, own, other)` for the left (0) and the right (1), side by side: an alignment
        is its job's only task, and kernels release the interpreter's lock."""
        with ThreadPoolExecutor(1) as beside:
            from_right = beside.submit(work, 1, self.right, self.left)
            return work(0, self.left, self.right), from_right.result()


@dataclass(frozen=True, eq=False)
class Networks:
    """The left network is that of the target's `src` type, and the target holds the anchors."""

    view: GraphView

    @cached_property
    def is_left(self) -> Flags:
        return self.view.nodes.is_type(self.view.target.src_type)

    @cached_property
    def is_right(self) -> Flags:
        return self.view.nodes.is_type(self.view.target.dst_type)

    @cached_property
    def neighbours(self) -> Channel:
        """All links among accounts, with direction ignored."""
        left, right = (self._union(map(self.view.undirected, own)) for own in self._own_relations)
        return Channel(Side(left, left), Side(right, right))

    @cached_property
    def values(self) -> Channel | None:
        """The values of all shared types together."""
        if not self._by_value_type:
            return None
        left, right, _ = zip(*self._by_value_type, strict=True)
        return Channel(reduce(Side.union, left), reduce(Side.union, right), of_values=True)

    @cached_property
    def channels(self) -> list[Channel]:
        """Each gives features of its own. Direction counts when both networks have it."""
        relation = self.view.schema.relation
        if not all(any(relation(name).directed for name in own) for own in self._own_relations):
            return [self.neighbours, *self._by_value_type]
        left, right = (self._directed_side(own) for own in self._own_relations)
        followed, followers = Channel(left, right), Channel(left.reversed(), right.reversed())
        return [followed, followers, *self._by_value_type]

    @cached_property
    def degrees(self) -> Offsets:
        """How many neighbours and values each account has, over all channels."""
        sides = [side for channel in self.channels for side in (channel.left, channel.right)]
        return np.sum([side.outward.degrees for side in sides], axis=0)

    @cached_property
    def same_values(self) -> Adjacency:
        """Each value is its own match."""
        values = np.flatnonzero(~(self.is_left | self.is_right)).astype(np.int32)
        return Adjacency.from_pairs(self.view.size, values, values)

    @property
    def _own_relations(self) -> list[list[str]]:
        schema = self.view.schema
        return [
            [each.name for each in schema.relations.values() if _ends(each) == (own, own)]
            for own in _ends(schema.target)
        ]

    @cached_property
    def _by_value_type(self) -> list[Channel]:
        return [self._value_channel(*paths) for paths in shared_types(self.view.schema).values()]

    def _union(self, matrices: Iterable[Adjacency]) -> Adjacency:
        return reduce(Adjacency.union, matrices, Adjacency.empty(self.view.size)).unweighted()

    def _directed_side(self, relations: list[str]) -> Side:
        return Side(
            self._union(self.view.adjacency(name) for name in relations),
            self._union(self.view.adjacency(name, reverse=True) for name in relations),
        )

    def _value_channel(self, left: list[Path], right: list[Path]) -> Channel:
        counts = [self._counts(paths) for paths in (left, right)]
        holders = [np.bincount(each.indices, minlength=self.view.size) for each in counts]
        accounts = sum(np.count_nonzero(each.degrees) for each in counts)
        rarity = np.log1p(accounts / np.maximum(holders[0] + holders[1], 1))
        rarity[np.minimum(*holders) == 0] = 0
        sides = [_most_telling(each, rarity) for each in counts]
        return Channel(sides[0], sides[1], of_values=True)

    def _counts(self, paths: list[Path]) -> Adjacency:
        """How often each account reaches each value."""

        def row_counts(step: Step) -> "csr_matrix":
            rows = self.view.entries(*step).rows.astype(float)
            return self.view.adjacency(*step)._replace(weights=rows).to_scipy()

        return Adjacency.from_scipy(sum(reduce(matmul, map(row_counts, path)) for path in paths))


def shared_types(schema: Schema) -> dict[str, tuple[list[Path], list[Path]]]:
    """The types that both networks' accounts lead to, with the paths from each."""
    left, right = (_paths_to_values(schema, own) for own in _ends(schema.target))
    return {name: (left[name], right[name]) for name in sorted(left.keys() & right.keys())}


def _paths_to_values(schema: Schema, accounts: str) -> dict[str, list[Path]]:
    """An account's own values, and those of its things, such as the words of its posts."""

    def steps_from(node_type: str) -> list[Step]:
        steps = schema.steps_from(node_type)
        return [step for step in steps if schema.ends(step)[1] not in _ends(schema.target)]

    paths: dict[str, list[Path]] = defaultdict(list)
    for first in steps_from(accounts):
        thing = schema.ends(first)[1]
        paths[thing].append((first,))
        for second in steps_from(thing):
            if not second.reverse and schema.relation(second.relation).bipartite:
                paths[schema.ends(second)[1]].append((first, second))
    return paths


def _most_telling(counts: Adjacency, rarity: np.ndarray) -> Side:
    """TF-IDF weights, scaled so that a value counts about as much as a neighbour."""
    accounts = counts.sources
    weights = np.sqrt(counts.weights * rarity[counts.indices])
    best = lowest_in_groups(accounts, -weights, MOST_VALUES)
    kept = best[weights[best] > 0]
    accounts, values, weights = accounts[kept], counts.indices[kept], weights[kept]
    weights /= np.sqrt(weights @ weights / max(len(weights), 1))
    return Side(
        Adjacency.from_pairs(counts.size, accounts, values, weights),
        Adjacency.from_pairs(counts.size, values, accounts, weights),
    )


def _ends(relation: RelationSchema) -> tuple[str, str]:
    return relation.src_type, relation.dst_type
