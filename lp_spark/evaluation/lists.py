"""The lists that a measure would suggest to the sampled sources."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.kernels.arrays import lowest_in_groups
from lp_spark.kernels.compiled import Floats, Indices, Offsets
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import rounded

LENGTH = 10


class Lists(NamedTuple):
    """One entry for each suggestion."""

    places: Indices = np.empty(0, np.int32)
    """Of its source in the sample."""
    nodes: Indices = np.empty(0, np.int32)
    scores: Floats = np.empty(0)
    links: Offsets = np.empty(0, np.int64)
    """How many end in the suggested node."""

    @staticmethod
    def at(shard: Shard, places: Indices, best: ScoreRows) -> "Lists":
        links = shard.schema.links(reverse=True)
        degrees = shard.remember(Lists, lambda: shard.degrees(links))
        of_entries = np.repeat(places, np.diff(best.indptr)).astype(np.int32)
        return Lists(of_entries, shard.numbers[best.dst], rounded(best.score), degrees[best.dst])

    @staticmethod
    def merged(parts: "Sequence[Lists]") -> "Lists":
        """In order of source, and best first."""
        every = Lists(*map(np.concatenate, zip(Lists(), *parts, strict=True)))
        by_node = np.argsort(every.nodes, kind="stable")  # which breaks ties, as in a ranking
        kept = by_node[lowest_in_groups(every.places[by_node], -every.scores[by_node], LENGTH)]
        return every.take(kept)

    def take(self, entries: np.ndarray) -> "Lists":
        return Lists._make(column[entries] for column in self)
