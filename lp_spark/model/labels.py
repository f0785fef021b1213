"""Folds made of the user's own labelled pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.errors import InputError
from lp_spark.holdout.given import PairTable
from lp_spark.holdout.rules import Listed, Rule
from lp_spark.holdout.sampling import Sampled, are_links, values_at
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Flags, Indices, Keys
from lp_spark.kernels.hashing import pair_keys, uniform
from lp_spark.model.examples import Sampler
from lp_spark.model.folds import FOLDS
from lp_spark.model.settings import LABELS

MOST_LABELS = 300_000


class LabelledFolds(NamedTuple):
    folds: list[tuple[Rule, Sampler]]
    notes: list[str]


def labelled_folds(job: Job) -> LabelledFolds:
    """A labelled pair that is a link, as an accepted suggestion soon is, is hidden from its own
    features. Each fold hides about a tenth of the graph at most."""
    pairs, target = PairTable.of(job, LABELS), job.schema.target
    usable = ~pairs.unknown & (pairs.src != pairs.dst)
    src, dst, labels = pairs.src[usable], pairs.dst[usable], pairs.labels[usable]
    _require_both_labels(labels, len(usable))
    nodes = distinct(np.append(src, dst))
    keys, links = _keys_and_links(job, nodes)
    of_src, of_dst = (keys[np.searchsorted(nodes, end)] for end in (src, dst))
    share = min(1, MOST_LABELS / len(src))
    draws = uniform(pair_keys(of_src, of_dst, symmetric=True), job.seed, "labels") / share
    src, dst, labels, draws = src[draws < 1], dst[draws < 1], labels[draws < 1], draws[draws < 1]
    linked = are_links(job, src, dst)
    count = int(np.clip(np.ceil(FOLDS * linked.sum() / max(links, 1)), 1, FOLDS))
    folds = list[tuple[Rule, Sampler]]()
    for number in range(count):
        own = (draws * count).astype(int) == number
        rule = Listed((target.name,), src[own], dst[own], np.ones(own.sum()))
        sampled = _as_sampled(src[own], dst[own], labels[own], nodes, keys)
        given = sampled.src, sampled.links.indices
        folds.append((rule, Sampler(sampled, given, job.seed, number, target.symmetric)))
    notes = [f"Learned from {len(src):,} labelled pairs, of which {labels.sum():,} have label 1."]
    if share < 1:
        notes.append(f"Those are a random {share:.1%} of the table.")
    if left_out := int((~usable).sum()):
        notes.append(f"{left_out:,} name a node that is not in the graph, or one node twice.")
    if linked.any():
        notes.append(
            f"{linked.sum():,} are links of the graph, and were hidden from their features."
        )
    return LabelledFolds(folds, notes)


def _require_both_labels(labels: Flags, rows: int) -> None:
    if labels.all() or not labels.any():
        raise InputError(
            f"Of the {rows:,} rows of --labels, {len(labels):,} pair two nodes of the graph, and "
            f"{labels.sum():,} of those have label 1. Training needs both labels. Check that the "
            "ids match, or leave --labels out to learn from the graph's own links."
        )


def _keys_and_links(job: Job, nodes: Indices) -> tuple[Keys, int]:
    def count(shard: Shard) -> Iterator[Block]:
        yield to_driver(entries=shard.degrees(shard.schema.links()).sum())

    entries = job.at_shards("read labels", count, links=True).total("entries")
    keys = values_at(job, nodes, lambda shard: shard.nodes.keys).ravel()
    return keys, entries // (1 + job.schema.target.symmetric)


def _as_sampled(src: Indices, dst: Indices, labels: Flags, nodes: Indices, keys: Keys) -> Sampled:
    """A pair that stands more than once is positive if any of its rows is."""
    sources, places = np.unique(src, return_inverse=True)
    links = Adjacency.from_pairs(len(sources), places.astype(np.int32), dst, labels.astype(float))
    of_sources, of_targets = (keys[np.searchsorted(nodes, end)] for end in (sources, links.indices))
    unused = np.zeros(len(sources), np.int64)
    return Sampled(
        sources,
        of_sources,
        np.ones(len(sources)),
        unused,
        unused,
        links,
        of_targets,
        len(sources),
        0,
    )
