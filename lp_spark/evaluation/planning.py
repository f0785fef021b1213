"""Holds links out, and chooses the protocol that suits the split and the graph."""

from typing import NamedTuple

from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.stages import Job
from lp_spark.evaluation import ranking_setup
from lp_spark.evaluation.alignment_protocol import alignment_protocol
from lp_spark.evaluation.pair_protocol import given_pairs_protocol, sign_protocol
from lp_spark.evaluation.protocol import Protocol, Settings
from lp_spark.evaluation.splits import TEST, GivenPairs, Split
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.holdout.folds import Fold, Splitter
from lp_spark.holdout.given import PairTable
from lp_spark.holdout.leaks import check_for_leaks
from lp_spark.holdout.rules import Rule, TimeCut
from lp_spark.holdout.sampling import at_sources
from lp_spark.metrics.bootstrap import RESAMPLES


class Planned(NamedTuple):
    rule: Rule
    fold: Fold
    protocol: Protocol


def plan_protocol(
    job: Job, split: Split, settings: Settings, scope: Scope | None = None
) -> Planned:
    """On shards, `scope` holds the side tables."""
    summary = ProtocolSummary(facts={"split": split.name, "seed": job.seed, "k": settings.cutoffs})
    splitter = Splitter(job)
    if isinstance(split, GivenPairs):
        pairs = PairTable.of(job, TEST)
        fold = splitter.fold(rule := split.rule_for(pairs, job, summary))
        check_for_leaks(fold, by_time=False)
        protocol = given_pairs_protocol(fold.job, pairs, summary, settings)
        return Planned(rule, fold, _concluded(protocol, job))
    chosen = split.rule(splitter, summary)
    fold = splitter.fold(chosen)
    roles = ranking_setup.roles(fold, settings, scope)
    sought = at_sources(fold, ranking_setup.may_be_suggested(settings), *roles)
    ends = 1 + job.schema.target.symmetric
    held = sought.total("hidden") // ends
    split.account(job, held, sought.total("training") // ends, summary)
    if settings.aligning:
        aligned = alignment_protocol(fold.view, *fold.links()[:2], summary, settings)
        return Planned(chosen, fold, _concluded(aligned, job))
    check_for_leaks(fold, by_time=isinstance(chosen, TimeCut))
    if job.schema.target.signed:
        signs = sign_protocol(fold, sought, held, summary, settings)
        return Planned(chosen, fold, _concluded(signs, job))
    ranking = ranking_setup.ranking_protocol(fold, sought, roles, held, summary, settings)
    return Planned(chosen, fold, _concluded(ranking, job))


def _concluded(protocol: Protocol, job: Job) -> Protocol:
    protocol.summary.record(
        "Tied scores count as if in random order, and a pair without a score ranks last. "
        f"Intervals come from {RESAMPLES} resamples, the same for every measure, so differences "
        f"are paired. Random choices follow the seed {job.seed}."
    )
    return protocol
