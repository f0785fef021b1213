"""Sets up a ranking protocol: which links count, for whom they are ranked, and against what."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lp_spark.engine.sharded.chains import own_sources
from lp_spark.engine.sharded.in_task import WholeShard
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.engine.whole.scope import sources_in
from lp_spark.errors import InputError
from lp_spark.evaluation.candidates import ANY_DISTANCE, ROLES, Candidates, near_nodes, suggestible
from lp_spark.evaluation.labelled_pairs import LabelledPairs
from lp_spark.evaluation.protocol import Settings
from lp_spark.evaluation.ranking_protocol import RankingProtocol
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.holdout.folds import BEFORE, Fold
from lp_spark.holdout.negatives import (
    Targets,
    first_of_each,
    generator_for,
    is_unlinked,
    random_pairs,
)
from lp_spark.holdout.rules import hidden_rows
from lp_spark.holdout.sampling import (
    STAGE,
    PairTest,
    Sampled,
    is_seen,
    passing,
    sample_sources,
    sought_at,
)
from lp_spark.kernels.compiled import Flags, Indices, Offsets

# A measure may score every target of a source, so the sample shrinks as the graph grows.
SCORES_AFFORDED = 400_000_000
LEAST_SAMPLE, LARGEST_SAMPLE = 2_000, 20_000
# They give an AUC to about ±0.007, and scoring a pair can cost as much as ranking for a source.
MOST_POSITIVES = 5_000


def roles(fold: Fold, settings: Settings, scope: Scope | None) -> list[Messages]:
    """What says which nodes may be ranked for, and which suggested."""

    def assign(shard: Shard) -> Iterator[Block]:
        allowed, is_listed = is_seen(shard), np.zeros(shard.size, np.bool_)
        if settings.core:
            allowed &= (core := _core(shard, settings.core))
            yield to_driver(core=core.sum())
        is_whole = isinstance(shard, WholeShard)
        is_listed[sources_in(shard.view) if is_whole else shard.local(own_sources(shard))] = True  # type: ignore[attr-defined]
        yield shard.to_itself(ROLES, allowed=allowed, askable=allowed & is_listed)

    listed = [scope.sources] if scope else []
    assigned = fold.job.at_shards(STAGE, assign, fold.hidden, *listed, links=True)
    return [assigned, *(scope.masks if scope else [])]


def may_be_suggested(settings: Settings, at_any_distance: bool = True) -> PairTest:
    def test(shard: Shard, src: Indices, dst: Indices) -> Flags:
        sources, places = np.unique(src, return_inverse=True)
        candidates, own = Candidates.at(shard, settings, sources)
        include = candidates.mask.eligible if at_any_distance else candidates.include
        return include(own[places], dst)

    return test


def ranking_protocol(
    fold: Fold,
    sought: Messages,
    assigned: list[Messages],
    held: int,
    summary: ProtocolSummary,
    settings: Settings,
) -> RankingProtocol:
    job, is_new = fold.job, "new_users" in summary.facts
    _report_unseen(fold, sought, held, summary)
    if settings.core:
        summary.record(
            f"Only the {assigned[0].total('core'):,} nodes with at least {settings.core} links "
            "both in training and among the held-out links take part.",
            core=settings.core,
        )

    def is_source(shard: Shard) -> Flags:
        return shard.kept(ROLES, "askable") & (shard.kept(BEFORE, "new") | (not is_new))

    targets = Targets.of(job, suggestible, *assigned)
    affordable = SCORES_AFFORDED // max(targets.size, 1)
    most = settings.sample or min(max(affordable, LEAST_SAMPLE), LARGEST_SAMPLE)
    sampled = sample_sources(fold, sought, is_source, most, most, ("sample",), assigned[0])
    _require_links(sampled, held, "--core, or the limits on what may be suggested")
    _describe_sample(sampled, summary)
    near = near_nodes(job, sampled.nodes, settings.min_hops) if isinstance(job, Stages) else []
    assigned = [*assigned, *near]
    if settings.min_hops > ANY_DISTANCE:
        is_far = may_be_suggested(settings, at_any_distance=False)
        sampled = sampled.where(passing(job, sampled.src, sampled.links.indices, is_far, *assigned))
        _require_links(sampled, held, f"--min-hops {settings.min_hops}")
    counting = partial(_count_candidates, settings, sampled.nodes)
    candidates = job.at_shards(STAGE, counting, *assigned, links=True).total("candidates")

    links = first_of_each(sampled.src, sampled.links.indices, job.schema.target.symmetric)
    _describe_ranking(sampled, candidates, len(links), settings, summary)
    lost_all = is_new and not summary.facts["keep_links"]
    degrees = (sampled.earlier_degrees if lost_all else sampled.degrees)[sampled.links.sources]
    pairs = _among_negatives(fold, sampled, links, targets, assigned, settings, summary)
    return RankingProtocol(
        summary, settings, sampled, candidates, [assigned[0], *near], degrees, pairs, targets.size
    )


def _report_unseen(fold: Fold, sought: Messages, held: int, summary: ProtocolSummary) -> None:
    def count(shard: Shard) -> Iterator[Block]:
        seen = is_seen(shard)
        both = (
            np.count_nonzero(seen[src] & rows.columns["seen"]) for src, rows in sought_at(shard)
        )
        yield to_driver(seen=sum(both))

    counted = fold.job.at_shards(STAGE, count, sought, fold.hidden.only(BEFORE), links=True)
    unseen = held - counted.total("seen") // (1 + fold.job.schema.target.symmetric)
    if unseen == held:
        raise InputError(
            f"Each of the {held:,} held-out links has an end that training never saw, which "
            "leaves no test link. Check that the ids match, or hold out another share."
        )
    summary.record_if(
        unseen > 0,
        f"{unseen:,} of the held-out links ({unseen / held:.1%}) have an end that training "
        "never saw. No measure could suggest them, so they are in none of the figures.",
        unseen_links=unseen,
        unseen_share=unseen / held,
    )


def _core(shard: Shard, least: int) -> Flags:
    links, later = shard.schema.undirected(), np.zeros(shard.size, np.int64)
    for step in links.steps:
        for rows in hidden_rows(shard, step).within(EVERY_NODE):
            later += np.bincount(rows.indices, minlength=shard.size)
    return (shard.degrees(links) >= least) & (later >= least)


def _require_links(sampled: Sampled, held: int, cause: str) -> None:
    if not len(sampled.links.indices):
        raise InputError(
            f"None of the {held:,} held-out links passes {cause}, which leaves no test "
            "link. Loosen that, or raise --test-share."
        )


def _count_candidates(settings: Settings, sources: Indices, shard: Shard) -> Iterator[Block]:
    candidates, own = Candidates.at(shard, settings, sources)
    yield arrays_to_driver(candidates=candidates.counts(own))


def _describe_sample(sampled: Sampled, summary: ProtocolSummary) -> None:
    tested = np.count_nonzero(sampled.links.degrees)
    is_sample = len(sampled.nodes) < sampled.finding + sampled.idle
    summary.record_if(
        is_sample,
        f"To bound the cost, a random sample is ranked for: {tested:,} of the {sampled.finding:,} "
        f"nodes with a test link, and {len(sampled.nodes) - tested:,} of the {sampled.idle:,} "
        "others, which matter only to the ranking of all pairs. --sample raises it.",
        sampled=is_sample,
    )


def _describe_ranking(
    sampled: Sampled, candidates: Offsets, links: int, settings: Settings, summary: ProtocolSummary
) -> None:
    k, tested = settings.main_cutoff, sampled.links.degrees > 0
    summary.headline = f"recall@{k}"
    summary.chance = float(np.minimum(k / candidates[tested], 1).mean())
    if settings.min_hops > ANY_DISTANCE:
        summary.record(
            f"Only pairs at least {settings.min_hops} hops apart in training count, as test links "
            "and as their competitors.",
            min_hops=settings.min_hops,
        )
    summary.record(
        f"For each of {tested.sum():,} nodes, its share of the {links:,} test links is ranked "
        f"against all the nodes that it could be offered, {candidates[tested].mean():,.0f} "
        "on average. Ranking figures are means over those nodes.",
        test_links=links,
        sources=int(tested.sum()),
    )
    guessing = float(len(sampled.links.indices) / (sampled.weights @ candidates))
    summary.record(
        "Each measure also picks the best n of all pairs, n being the number of test links. Its "
        f"factor over random is its precision there over that of guessing, {guessing:.3g}.",
        random_precision=guessing,
    )


def _among_negatives(
    fold: Fold,
    sampled: Sampled,
    links: Offsets,
    targets: Targets,
    assigned: list[Messages],
    settings: Settings,
    summary: ProtocolSummary,
) -> LabelledPairs | None:
    job, generator = fold.job, generator_for(fold.job.seed, "negatives")
    positives = generator.permutation(links)[:MOST_POSITIVES]
    wanted = settings.negatives or len(positives)
    competes = may_be_suggested(settings, at_any_distance=False)

    def accept(shard: Shard, src: Indices, dst: Indices) -> Flags:
        return competes(shard, src, dst) & is_unlinked(shard, src, dst)

    src, dst = random_pairs(
        job,
        sampled.nodes,
        sampled.weights,
        targets,
        accept,
        wanted,
        generator,
        fold.hidden,
        *assigned,
    )
    if len(src) < wanted:
        summary.record(f"{wanted:,} negatives were wanted, but only {len(src):,} could be found.")
    if not len(src):
        return None
    summary.record(
        f"For AUC and the other classification figures, {len(positives):,} test links meet "
        f"{len(src):,} negatives, drawn uniformly from the pairs linked neither in training nor "
        "later, either way round.",
        positives=len(positives),
        negatives=len(src),
        negatives_drawn="uniform",
    )
    labels = np.arange(len(positives) + len(src)) < len(positives)
    src = np.append(sampled.src[positives], src)
    dst = np.append(sampled.links.indices[positives], dst)
    return LabelledPairs.of_links(job, src, dst, labels, sampled.nodes, summary)
