"""The matrices behind hops, and the age of links."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lp_spark.graph.schema import LinkSet, Schema
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices, Offsets
from lp_spark.model.features.routes import marks_of, relation_of

# Time scales, as shares of a relation's links.
_SLOW, _FAST = 0.2, 0.04
_LEAST_FRESHNESS = 1e-3

Clocks = Mapping[str, Floats]
"""For each relation with times, the quantiles of when its links first appear."""


class Hops(NamedTuple):
    """Several matrices end to end: hop h's row u is `indptr[h, u]` up to `indptr[h, u + 1]`."""

    indptr: Offsets
    indices: Indices
    weights: np.ndarray
    """Per entry, its share of the row's strength, and its freshness. Empty if no hop has either."""

    def followed_by(self, more: "Hops", reusing: "Hops | None" = None) -> "Hops":
        """`reusing` is an earlier result. If it has room, only its tail is written anew."""
        rows, start = len(self.indptr), len(self.indices)
        end = start + len(more.indices)
        if reusing is None or len(reusing.indices) < end:
            return Hops(
                np.concatenate([self.indptr, more.indptr + start]),
                np.concatenate([self.indices, more.indices]),
                np.concatenate([self.weights, more.weights]),
            )
        reusing.indptr[rows:] = more.indptr + start
        reusing.indices[start:end], reusing.weights[start:end] = more.indices, more.weights
        return reusing


def ages(clock: Floats, times: Floats) -> Floats:
    """The share of a relation's links that appeared after each time, from their quantiles.

    Networks grow in bursts, so this clock carries over from one period to the next far better
    than the calendar does, and it needs no unit.
    """
    return 1 - np.searchsorted(clock, times, side="right") / max(len(clock), 1)


def packed_weights(strong: Adjacency, fresh: Adjacency, strengths: Floats) -> np.ndarray:
    """As `Hops` has them. `strengths` are those of the whole rows."""
    share = strong.values / np.repeat(strengths, strong.degrees)
    return np.column_stack([share, fresh.values]).astype(np.float32)


def stack_hops(size: int, matrices: Sequence[tuple[Adjacency, Adjacency]], weighted: bool) -> Hops:
    indptr = np.empty((len(matrices), size + 1), np.int64)
    indices, weights, start = [], [np.empty((0, 2), np.float32)], 0
    for row, (strong, fresh) in enumerate(matrices):
        indptr[row] = strong.indptr + start
        indices.append(strong.indices)
        start += len(strong.indices)
        if weighted:
            weights.append(packed_weights(strong, fresh, strong.strengths))
    joined = indices[0] if len(indices) == 1 else np.concatenate(indices)
    return Hops(indptr, joined, np.concatenate(weights))


def hop_matrices(view: GraphView, hop: str, clocks: Clocks) -> tuple[Adjacency, Adjacency]:
    """The hop's links twice: weighted by strength, and by freshness."""
    relation, marks = relation_of(hop), marks_of(hop)
    if "~" in marks:
        ahead, back = (hop_matrices(view, each, clocks) for each in (relation, f"^{relation}"))
        return ahead[0].union(back[0]), ahead[1].union(back[1])
    links = view.adjacency(relation, "^" in marks)
    # Likeness takes the place of freshness, so that a channel adds it up.
    strong, fresh = links, links if view.schema.relation(relation).derived else links.unweighted()
    if view.schema.relation(relation).timed:
        entries = view.entries(relation, "^" in marks)
        age = ages(clocks[relation], entries.last)
        intensity = links.values if len(links.weights) else np.sqrt(entries.rows)
        strong = links._replace(weights=intensity * np.exp(-age / _SLOW))
        fresh = links._replace(weights=np.exp(-age / _FAST) + _LEAST_FRESHNESS)
    if "+" in marks or "-" in marks:
        keep = (view.entries(relation, "^" in marks).sign > 0) == ("+" in marks)
        return strong.where(keep), fresh.where(keep)
    return strong, fresh


def links_of(schema: Schema, hop: str) -> LinkSet:
    """The links that a hop follows, whatever their sign."""
    relation, marks = relation_of(hop), marks_of(hop)
    return schema.undirected(relation) if "~" in marks else schema.links(relation, "^" in marks)
