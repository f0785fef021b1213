"""Chooses the trial that suits a split and a graph."""

from lp_spark.evaluation.alignment_trial import alignment_trial
from lp_spark.evaluation.pair_trial import given_pairs_trial, labelled_trial
from lp_spark.evaluation.protocol import Protocol
from lp_spark.evaluation.ranking_setup import ranking_trial
from lp_spark.evaluation.splits import GivenPairs, Split, TimeSplit, signed_links
from lp_spark.evaluation.trial import Settings, Trial
from lp_spark.graph.view import LoadedView
from lp_spark.learn.holdout.leaks import check_for_leaks
from lp_spark.metrics.bootstrap import RESAMPLES


def plan_trial(whole: LoadedView, view: LoadedView, split: Split, settings: Settings) -> Trial:
    protocol = Protocol(facts={"split": split.name, "seed": view.seed, "k": settings.cutoffs})
    trial: Trial
    if isinstance(split, GivenPairs):
        split.describe(protocol, whole)
        check_for_leaks(view, split.positives(whole), by_time=False)
        trial = given_pairs_trial(view, protocol, settings)
    else:
        held = split.held_out(whole, view, protocol)
        if not settings.aligning:
            hidden = signed_links(view, held.src, held.dst, held.sign)
            check_for_leaks(view, hidden, by_time=isinstance(split, TimeSplit))
        if settings.aligning:
            trial = alignment_trial(view, held, protocol, settings)
        elif view.target.signed:
            trial = labelled_trial(view, held.src, held.dst, held.sign > 0, protocol, settings)
        else:
            trial = ranking_trial(whole, view, split, held, protocol, settings)
    protocol.record(
        "Tied scores count as if in random order, and a pair without a score ranks last. "
        f"Intervals come from {RESAMPLES} resamples, the same for every measure, so differences "
        f"are paired. Random choices follow the seed {view.seed}."
    )
    return trial
