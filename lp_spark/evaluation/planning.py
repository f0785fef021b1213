"""Chooses the protocol that suits a split and a graph."""

from lp_spark.evaluation.alignment_protocol import alignment_protocol
from lp_spark.evaluation.pair_protocol import given_pairs_protocol, labelled_protocol
from lp_spark.evaluation.protocol import Protocol, Settings
from lp_spark.evaluation.ranking_setup import ranking_protocol
from lp_spark.evaluation.splits import GivenPairs, Split, TimeSplit, signed_links
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.view import GraphView
from lp_spark.metrics.bootstrap import RESAMPLES
from lp_spark.model.holdout.leaks import check_for_leaks


def plan_protocol(full: GraphView, view: GraphView, split: Split, settings: Settings) -> Protocol:
    summary = ProtocolSummary(facts={"split": split.name, "seed": view.seed, "k": settings.cutoffs})
    protocol: Protocol
    if isinstance(split, GivenPairs):
        split.describe(summary, full)
        check_for_leaks(view, split.positives(full), by_time=False)
        protocol = given_pairs_protocol(view, summary, settings)
    else:
        held = split.held_out(full, view, summary)
        if not settings.aligning:
            hidden = signed_links(view, held.src, held.dst, held.sign)
            check_for_leaks(view, hidden, by_time=isinstance(split, TimeSplit))
        if settings.aligning:
            protocol = alignment_protocol(view, held, summary, settings)
        elif view.target.signed:
            protocol = labelled_protocol(view, held.src, held.dst, held.sign > 0, summary, settings)
        else:
            protocol = ranking_protocol(full, view, split, held, summary, settings)
    summary.record(
        "Tied scores count as if in random order, and a pair without a score ranks last. "
        f"Intervals come from {RESAMPLES} resamples, the same for every measure, so differences "
        f"are paired. Random choices follow the seed {view.seed}."
    )
    return protocol
