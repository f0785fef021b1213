"""A sample of a fold's sources, with the links that they have to find. It comes to the driver."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.holdout.folds import BEFORE, Fold
from lp_spark.holdout.rules import Salts, hidden_rows
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys, Offsets
from lp_spark.kernels.hashing import pair_keys, uniform
from lp_spark.kernels.sparse_rows import SparseRows

NodeTest = Callable[[Shard], Flags]
PairTest = Callable[[Shard, Indices, Indices], Flags]
"""At the shard of the pairs' targets, which are in its own numbers."""

STAGE = "sample sources"
_SOUGHT = "links to find"


class SignedPairs(NamedTuple):
    src: Indices
    dst: Indices
    sign: Floats


_NO_PAIRS = SignedPairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


class Sampled(NamedTuple):
    """Sources with a link to find are sampled apart from the idle ones, so rare ones are kept."""

    nodes: Indices
    """Ascending."""
    keys: Keys
    weights: Floats
    """How many sources each stands for, relative to those with a link to find."""
    degrees: Offsets
    earlier_degrees: Offsets
    """Before the split."""
    links: Adjacency
    """Row i holds the links of `nodes[i]`, weighted by their signs."""
    target_keys: Keys
    finding: int
    idle: int
    """How many there were to choose from."""

    @property
    def src(self) -> Indices:
        return self.nodes[self.links.sources]

    def places(self, sources: Indices) -> Indices:
        return np.searchsorted(self.nodes, sources).astype(np.int32)

    def where(self, keep: Flags) -> "Sampled":
        """With only some of the links."""
        return self._replace(links=self.links.where(keep), target_keys=self.target_keys[keep])


def is_seen(shard: Shard) -> Flags:
    """Whether training knows of each node. New users count, even without a link."""
    return shard.present | shard.kept(BEFORE, "new")


def at_sources(fold: Fold, counts: PairTest, *inputs: Messages, reverse: bool = False) -> Messages:
    """Each link to find at its source's shard, with what its target's shard says of it.

    With `reverse`, the two ends change roles.
    """

    def send(shard: Shard) -> Iterator[Block]:
        seen, back = is_seen(shard), shard.schema.links(reverse=True)
        yield to_driver(training=shard.degrees(back).sum())
        for rows in hidden_rows(shard, *shard.schema.links(reverse=reverse).steps).within(
            EVERY_NODE
        ):
            dst = rows.indices
            described = rows.with_columns(
                indices=shard.numbers[dst],
                key=shard.nodes.keys[dst],
                seen=seen[dst],
                counts=counts(shard, rows.entry_rows, dst),
            )
            yield to_driver(hidden=rows.size)
            yield from shard.to_owners(_SOUGHT, described)

    return fold.job.at_shards(STAGE, send, fold.hidden, *inputs, links=True)


def sought_at(shard: Shard) -> Iterator[tuple[Indices, SparseRows]]:
    """What `at_sources` sent, with each link's source in the shard's own numbers."""
    for rows in shard.stored(_SOUGHT).within(EVERY_NODE):
        yield np.repeat(shard.local(rows.rows), rows.counts), rows


def sample_sources(
    fold: Fold,
    sought: Messages,
    is_source: NodeTest,
    most: int,
    most_idle: int,
    salts: Salts,
    *inputs: Messages,
) -> Sampled:
    def offer(shard: Shard) -> Iterator[Block]:
        finds, askable = np.zeros(shard.size, np.bool_), is_source(shard)
        for src, rows in sought_at(shard):
            finds[src[rows.columns["counts"]]] = True
        finding, idle = askable & finds, askable & ~finds
        yield to_driver(finding=finding.sum(), idle=idle.sum())
        draws = uniform(shard.nodes.keys, shard.seed, *salts)
        own = np.append(
            _lowest(shard, draws, finding, most), _lowest(shard, draws, idle, most_idle)
        )
        yield arrays_to_driver(
            nodes=shard.numbers[own],
            keys=shard.nodes.keys[own],
            draws=draws[own],
            finds=finds[own],
            degrees=shard.degrees(shard.schema.undirected())[own],
            earlier=shard.kept(BEFORE, "degrees")[own],
        )

    offers = fold.job.at_shards(STAGE, offer, sought, fold.hidden.only(BEFORE), *inputs, links=True)
    finding, idle = offers.total("finding"), offers.total("idle")
    rate = min(1, most / max(finding, 1))
    idle_count = min(most_idle, int(np.ceil(rate * idle)))
    finds, order = offers.joined("finds", bool), np.argsort(offers.joined("draws"))
    chosen = np.append(order[finds[order]][:most], order[~finds[order]][:idle_count])
    chosen = chosen[np.argsort(offers.joined("nodes")[chosen])]
    nodes = offers.joined("nodes")[chosen]
    return Sampled(
        nodes,
        offers.joined("keys", np.uint64)[chosen],
        np.where(finds[chosen], 1.0, max(1, rate * idle / max(idle_count, 1))),
        offers.joined("degrees")[chosen],
        offers.joined("earlier")[chosen],
        *_links_of(fold.job, sought, nodes),
        finding,
        idle,
    )


def random_nodes(job: Job, among: NodeTest, count: int, salts: Salts) -> Indices:
    def offer(shard: Shard) -> Iterator[Block]:
        draws = uniform(shard.nodes.keys, shard.seed, *salts)
        own = _lowest(shard, draws, among(shard), count)
        yield arrays_to_driver(nodes=shard.numbers[own], draws=draws[own])

    offers = job.at_shards(STAGE, offer, links=True)
    return offers.joined("nodes")[np.argsort(offers.joined("draws"))[:count]]


def values_at(
    job: Job, nodes: Indices, values: Callable[[Shard], np.ndarray], *inputs: Messages
) -> np.ndarray:
    """Of each of these nodes, from its shard. `values` has a row for each of a shard's nodes."""

    def send(shard: Shard) -> Iterator[Block]:
        own = shard.local(nodes)
        yield arrays_to_driver(
            places=np.flatnonzero(own >= 0), values=values(shard)[own[own >= 0]].ravel()
        )

    found = job.at_shards(STAGE, send, *inputs, links=True)
    rows = np.concatenate(found.values("values")).reshape(len(nodes), -1 if len(nodes) else 1)
    return rows[np.argsort(found.joined("places"))]


def random_links(
    job: Job, links: Callable[[Shard], Iterable[SignedPairs]], count: int, *inputs: Messages
) -> SignedPairs:
    """Up to so many distinct ones, in a random order that the number of shards does not change."""

    def offer(shard: Shard) -> Iterator[Block]:
        kept = _NO_PAIRS
        for more in links(shard):
            kept = shuffled(
                seed,
                symmetric,
                SignedPairs._make(np.append(kept[at], more[at]) for at in range(3)),
                count,
            )
        yield arrays_to_driver(**kept._asdict())

    seed, symmetric = job.seed, job.schema.target.symmetric
    found = job.at_shards(STAGE, offer, *inputs, links=True)
    pairs = SignedPairs(found.joined("src"), found.joined("dst"), found.joined("sign", float))
    return shuffled(seed, symmetric, pairs, count)


def shuffled(seed: int, symmetric: bool, pairs: SignedPairs, count: int) -> SignedPairs:
    """The first so many distinct ones. An undirected pair starts at its lower number if it can."""
    src, dst = pairs.src.astype(np.uint64), pairs.dst.astype(np.uint64)
    draws = uniform(pair_keys(src, dst, symmetric), seed, "random links")
    low = np.flatnonzero(draws * len(draws) < 4 * count + 100)
    low = low[np.argsort(src[low], kind="stable")]
    chosen = low[np.unique(draws[low], return_index=True)[1][:count]]
    return SignedPairs._make(column[chosen] for column in pairs)


def passing(job: Job, src: Indices, dst: Indices, test: PairTest, *inputs: Messages) -> Flags:
    def ask(shard: Shard) -> Iterator[Block]:
        own = shard.local(dst)
        here = np.flatnonzero(own >= 0)
        yield arrays_to_driver(passed=here[test(shard, src[here], own[here])])

    passed = np.zeros(len(src), np.bool_)
    passed[job.at_shards(STAGE, ask, *inputs, links=True).joined("passed")] = True
    return passed


def are_links(job: Job, src: Indices, dst: Indices) -> Flags:
    return passing(job, src, dst, lambda shard, *ends: shard.holds(shard.schema.links(), *ends))


def _lowest(shard: Shard, draws: Floats, among: Flags, count: int) -> Offsets:
    """Enough to find the lowest `count` of all among. Hashing spreads those evenly."""
    own, count = np.flatnonzero(among), min(count, 2 * count // shard.partition.shards + 100)
    return own[np.argpartition(draws[own], count)[:count]] if len(own) > count else own


def _links_of(job: Job, sought: Messages, nodes: Indices) -> tuple[Adjacency, Keys]:
    found = job.at_shards(STAGE, partial(_send_links, nodes), sought)
    places, dst = found.joined("places"), found.joined("dst")
    order, indptr = np.lexsort((dst, places)), offsets(np.bincount(places, minlength=len(nodes)))
    links = Adjacency(indptr, dst[order], found.joined("signs", float)[order])
    return links, found.joined("keys", np.uint64)[order]


def _send_links(nodes: Indices, shard: Shard) -> Iterator[Block]:
    own, place_of = shard.local(nodes), np.full(shard.size, -1, np.int32)
    place_of[own[own >= 0]] = np.flatnonzero(own >= 0)
    for src, rows in sought_at(shard):
        if len(kept := np.flatnonzero((place_of[src] >= 0) & rows.columns["counts"])):
            columns = rows.taking(kept)
            yield arrays_to_driver(
                places=place_of[src[kept]],
                dst=columns["indices"],
                signs=columns["weights"],
                keys=columns["key"],
            )
