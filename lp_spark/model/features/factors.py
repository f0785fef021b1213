"""Low-rank features of users and items, after PureSVD (Cremonesi, Koren and Turrin 2010).

The busiest items get vectors from a sample of the users, so their size is bounded on any graph.
A user's taste is the sum of the vectors of their items.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets, spans
from lp_spark.kernels.compiled import Indices, Offsets, kernel
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.solvers.decomposition import decompose
from lp_spark.model.features.plan import Named

MOST_ITEMS, MOST_USERS, MOST_LINKS = 50_000, 100_000, 1_500_000
# A link counts less by these powers of its ends' degrees. Weights are left to other features.
OF_USER, OF_ITEM = 0.5, 0.25
_SHARES = (8, 4, 2, 1)  # each product takes the rank over one of these
_TASTE, _ITEM = len(_SHARES), len(_SHARES) + 1
COLUMNS = len(_SHARES) + 2
_STAGE = "sample links"


class Factors(NamedTuple):
    items: Lookup
    vectors: np.ndarray
    scales: np.ndarray
    """Turns an item's vector as a part of a taste into its vector as a target."""

    @staticmethod
    def of(job: Job, rank: int) -> "Factors":
        numbers, users, items, order = _sampled(job) if rank else np.empty((4, 0), np.int32)
        of_users, of_items = np.bincount(users), np.bincount(items, minlength=len(numbers))
        weights = of_users[users] ** -OF_USER * of_items[items] ** -OF_ITEM
        # In order of their keys, so that the result does not depend on how nodes are numbered.
        links = Adjacency.from_pairs(max(len(of_users), len(numbers)), users, order[items], weights)
        found = decompose(links, rank, False, job.seed).right[order]
        damping, vectors = np.maximum(of_items, 1) ** OF_ITEM, np.zeros((len(numbers), rank), "f4")
        vectors[:, : found.shape[1]] = found / damping[:, None]
        return Factors(Lookup.of(numbers), vectors, (damping**2).astype(np.float32))

    @property
    def rank(self) -> int:
        return int(self.vectors.shape[1])

    def tastes(self, known: Adjacency, sources: Indices, numbers: Indices) -> np.ndarray:
        """From these rows. `numbers` are the graph's for the columns."""
        tastes = np.zeros((len(sources), self.rank), np.float32)
        if self.rank:
            starts = known.indptr[sources]
            counts = known.indptr[sources + 1] - starts
            places = self.items.find(numbers[known.indices[spans(starts, counts)]])
            _add_up(offsets(counts), places, self.vectors, tastes)
        return tastes

    def fill(self, tastes: np.ndarray, bounds: Offsets, dst: Indices, out: np.ndarray) -> None:
        """The raw values of pairs. Those of source i run from `bounds[i]` to `bounds[i + 1]`."""
        if self.rank:
            ends = self.rank // np.array(_SHARES)
            _multiply(tastes, bounds, self.items.find(dst), self.vectors, self.scales, ends, out)


def factor_features(raw: np.ndarray, rank: int) -> Named:
    columns = raw.T
    for share, product in zip(_SHARES, columns, strict=False):
        yield f"low rank: {rank // share}", np.arcsinh(np.float32(10) * product)
    whole, taste, item = columns[_TASTE - 1], columns[_TASTE], columns[_ITEM]
    yield "low rank: product", whole
    yield "low rank: cosine", whole / np.maximum(taste * item, 1e-3)
    yield "low rank: source's length", np.log(taste + 0.01)
    yield "low rank: target's length", np.log(item + 0.01)


def _sampled(job: Job) -> tuple[Indices, Indices, Indices, Indices]:
    """The items' numbers, ascending; each link's user and item, from 0; each item's place."""
    with job.freeing():
        # Hashing spreads the busiest evenly.
        most = min(2 * MOST_ITEMS // job.partition.shards + 100, MOST_ITEMS)
        sent = job.at_shards(_STAGE, partial(_busiest, most), links=True)
        degrees = sent.joined("degrees", float)
        busiest = np.argsort(-degrees)[:MOST_ITEMS]
        numbers, links = sent.joined("items")[busiest], degrees[busiest].astype(int).sum()
        share = min(MOST_LINKS / max(links, 1), MOST_USERS / max(sent.total("users"), 1))
        order = np.argsort(numbers).astype(np.int32)
        drawn = job.at_shards(_STAGE, partial(_draw, numbers[order], share), links=True)
    users = np.unique(drawn.joined("users", np.uint64), return_inverse=True)[1].astype(np.int32)
    return numbers[order], users, drawn.joined("items"), order


def _busiest(most: int, shard: Shard) -> Iterator[Block]:
    degrees = shard.degrees(shard.schema.links(reverse=True))
    items = np.flatnonzero(degrees)
    untied = degrees[items] + uniform(shard.nodes.keys[items], "busiest")
    busiest = np.argsort(-untied)[:most]
    yield arrays_to_driver(items=shard.numbers[items[busiest]], degrees=untied[busiest])
    yield to_driver(users=np.count_nonzero(shard.degrees(shard.schema.links()) > 1))


def _draw(items: Indices, share: float, shard: Shard) -> Iterator[Block]:
    keys, lookup = shard.nodes.keys, Lookup.of(items)
    is_drawn = uniform(keys, shard.seed, "factors") < share
    is_drawn &= shard.degrees(shard.schema.links()) > 1  # one item is like no other
    for piece in shard.pieces(shard.schema.links(reverse=True).unweighted()):
        places = np.repeat(lookup.find(piece.rows), piece.counts)
        kept = (places >= 0) & is_drawn[piece.indices]
        yield arrays_to_driver(users=keys[piece.indices[kept]], items=places[kept])


@kernel
def _add_up(bounds: Offsets, places: Indices, vectors: np.ndarray, tastes: np.ndarray) -> None:
    for at in range(len(tastes)):
        for place in places[bounds[at] : bounds[at + 1]]:
            for column in range(vectors.shape[1] * (place >= 0)):
                tastes[at, column] += vectors[place, column]


@kernel
def _multiply(
    tastes: np.ndarray,
    bounds: Offsets,
    places: Indices,
    vectors: np.ndarray,
    scales: np.ndarray,
    ends: Offsets,
    out: np.ndarray,
) -> None:
    for at, taste in enumerate(tastes):
        length = np.sqrt((taste * taste).sum())
        for row in range(bounds[at], bounds[at + 1]):
            out[row, _TASTE], place = length, places[row]
            if place < 0:
                continue
            product, squares, start = np.float32(0), np.float32(0), np.uint64(0)
            for part, end in enumerate(ends):
                for column in range(start, np.uint64(end)):
                    product += taste[column] * vectors[place, column]
                    squares += vectors[place, column] * vectors[place, column]
                out[row, part], start = product * scales[place], np.uint64(end)
            out[row, _ITEM] = np.sqrt(squares) * scales[place]
