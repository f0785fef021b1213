"""What the target's own links make likely: the yardstick that other relations are held to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lp_spark.engine.sharded import chain_pairs, chains
from lp_spark.engine.sharded.finish import BEST, Wanted, lists_at
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.pairs import scores_on_driver
from lp_spark.engine.sharded.scope import EXCLUDED, these_nodes
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.holdout.evidence import LINKS, Joined, Shuffled
from lp_spark.holdout.folds import Fold, without_links
from lp_spark.holdout.profiles import STAGE
from lp_spark.holdout.rules import hidden_rows
from lp_spark.holdout.sampling import SignedPairs, random_links, random_nodes, shuffled, values_at
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.measures.neighbours import ResourceAllocation

_SOURCES, _ALIKE_PER_SOURCE = 500, 4
_HUB = 1_000  # look-alikes are not sought through nodes with more links
_LIKENESS = ResourceAllocation()


def is_patternless(job: Job) -> bool:
    """Whether shared neighbours find a few more hidden links no better than chance."""

    def links(shard: Shard) -> Iterator[SignedPairs]:
        for each in shard.links(shard.schema.target.name):
            yield SignedPairs(each.src, shard.numbers[each.dst], each.rating)

    def count(shard: Shard) -> Iterator[Block]:
        yield to_driver(entries=shard.degrees(shard.schema.links()).sum())

    with job.freeing():
        most = job.at_shards(STAGE, count, links=True).total("entries") // 10
        src, dst, _ = random_links(job, links, min(most, LINKS))
        pairs = Shuffled.of(job, src, dst)
        own = Joined.of(pairs, _scores(without_links(job, src, dst), pairs.src, pairs.dst))
    return own.lead < 3 * own.error or own.wins < 1.2 * own.losses


def look_alikes(fold: Fold, sources: Indices) -> SignedPairs:
    """The likeliest pairs that are linked neither now nor later, of these sources and some more."""
    job = fold.job
    sources = sources[values_at(job, sources, _has_links).ravel().astype(bool)]
    spare = random_nodes(job, _has_links, _SOURCES, ("leaks",))
    chosen = distinct(np.append(sources, spare)[:_SOURCES])
    src, dst = (_best_in_task if isinstance(job, InTask) else _best_on_shards)(fold, chosen)
    return shuffled(
        job.seed, job.schema.target.symmetric, SignedPairs(src, dst, np.ones(len(src))), LINKS
    )


def _has_links(shard: Shard) -> Flags:
    return shard.degrees(shard.schema.links()) > 0


def _scores(job: Job, src: Indices, dst: Indices) -> Floats:
    if isinstance(job, InTask):
        return _LIKENESS.scorer(replace(job.view, max_degree=_HUB)).pairs(src, dst)
    assert isinstance(job, Stages)
    job = job.with_max_degree(_HUB)
    return scores_on_driver(job, partial(chain_pairs.scored, job, _LIKENESS), src, dst)


def _barred(shard: Shard, sources: Indices) -> Iterator[Block]:
    links = shard.schema.undirected().unweighted()
    for stored in (shard.rows(links), *(hidden_rows(shard, step) for step in links.steps)):
        yield Block.of_rows(
            EXCLUDED, stored.take(sources).only("indices"), shard.number, EVERY_NODE
        )


def _best_in_task(fold: Fold, sources: Indices) -> tuple[Indices, Indices]:
    view, job = fold.view, InTask(fold.view)
    parts = [block.rows().read() for block in _barred(job.shard(fold.hidden), sources)]
    ends = (
        np.concatenate(each)
        for each in zip(*((p.entry_rows, p.indices) for p in parts), strict=True)
    )
    mask = view.mask()._replace(known=Adjacency.from_pairs(view.size, *ends))
    rows = _LIKENESS.scorer(replace(view, max_degree=_HUB)).top(sources, _ALIKE_PER_SOURCE, mask)
    return rows.src, rows.dst


def _best_on_shards(fold: Fold, sources: Indices) -> tuple[Indices, Indices]:
    def collect(shard: Shard) -> Iterator[Block]:
        best = lists_at(shard, BEST, sources, _ALIKE_PER_SOURCE)
        yield arrays_to_driver(src=best.entry_rows, dst=best.indices)

    job = fold.stages.with_max_degree(_HUB)
    with job.freeing():
        barred = job.at_shards(
            STAGE, lambda shard: _barred(shard, sources), fold.hidden, links=True
        )
        scope = these_nodes(job, sources)._replace(masks=[barred])
        found = job.at_shards(
            STAGE, collect, *chains.best(job, _LIKENESS, scope, Wanted(_ALIKE_PER_SOURCE))
        )
    return found.joined("src"), found.joined("dst")
