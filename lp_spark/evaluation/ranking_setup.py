"""Sets up a ranking protocol: which links count, for whom they are ranked, and against what."""

import numpy as np

from lp_spark.engine.whole.scope import sources_in
from lp_spark.errors import InputError
from lp_spark.evaluation.candidates import ANY_DISTANCE, Candidates
from lp_spark.evaluation.labelled_pairs import LabelledPairs
from lp_spark.evaluation.negatives import first_of_each, generator_for, unlinked_pairs
from lp_spark.evaluation.protocol import Settings
from lp_spark.evaluation.ranking_protocol import RankingProtocol, SampledSources
from lp_spark.evaluation.splits import NewUserSplit, Split, lowest
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.view import GraphView, Links
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Indices
from lp_spark.kernels.hashing import uniform

# A measure may score every target of a source, so the sample shrinks as the graph grows.
SCORES_AFFORDED = 1_000_000_000
LEAST_SAMPLE, LARGEST_SAMPLE = 2_000, 20_000
MOST_POSITIVES = 50_000


def ranking_protocol(
    full: GraphView,
    view: GraphView,
    split: Split,
    held: Links,
    summary: ProtocolSummary,
    settings: Settings,
) -> RankingProtocol:
    new_users = split.users(full) if isinstance(split, NewUserSplit) else None
    allowed = view.present if new_users is None else view.present | new_users
    _report_unseen(held, allowed, summary)
    if settings.core:
        allowed = allowed & _core(view, held, settings.core, summary)
    askable = allowed & np.isin(np.arange(view.size), sources_in(view))
    if new_users is not None:
        askable &= new_users
    candidates = Candidates.of(view, allowed, settings.within, settings.min_hops)

    src, dst = held.src, held.dst
    if view.target.symmetric:
        src, dst = np.append(src, dst), np.append(dst, src)
    counted = askable[src] & candidates.mask.eligible(src, dst)
    _require_links(counted, held, "--core, or the limits on what may be suggested")
    src, dst = src[counted], dst[counted]
    sampled = _sampled_sources(view, askable, src, candidates, settings.sample, summary)
    counted = np.isin(src, sampled.nodes)
    counted[counted] = candidates.include(src[counted], dst[counted])
    _require_links(counted, held, f"--min-hops {settings.min_hops}")
    tests = Adjacency.from_pairs(view.size, src[counted], dst[counted])

    _describe_ranking(view, tests, sampled, settings, summary)
    lost_all = isinstance(split, NewUserSplit) and not split.keep
    degrees = (full if lost_all else view).undirected().degrees[tests.sources]
    pairs = _among_negatives(view, held, tests, sampled, candidates, settings.negatives, summary)
    return RankingProtocol(summary, settings, sampled, allowed, tests, degrees, pairs)


def _report_unseen(held: Links, seen: Flags, summary: ProtocolSummary) -> None:
    unseen = ~(seen[held.src] & seen[held.dst])
    if unseen.all():
        raise InputError(
            f"Each of the {len(unseen):,} held-out links has an end that training never saw, which "
            "leaves no test link. Check that the ids match, or hold out another share."
        )
    summary.record_if(
        bool(unseen.any()),
        f"{unseen.sum():,} of the held-out links ({unseen.mean():.1%}) have an end that training "
        "never saw. No measure could suggest them, so they are in none of the figures.",
        unseen_links=int(unseen.sum()),
        unseen_share=float(unseen.mean()),
    )


def _core(view: GraphView, held: Links, least: int, summary: ProtocolSummary) -> Flags:
    later = np.bincount(np.append(held.src, held.dst), minlength=view.size)
    core = (view.undirected().degrees >= least) & (later >= least)
    summary.record(
        f"Only the {core.sum():,} nodes with at least {least} links both in training and among "
        "the held-out links take part.",
        core=least,
    )
    return core


def _require_links(counted: Flags, held: Links, cause: str) -> None:
    if not counted.any():
        raise InputError(
            f"None of the {len(held.src):,} held-out links passes {cause}, which leaves no test "
            "link. Loosen that, or raise --test-share."
        )


def _sampled_sources(
    view: GraphView,
    askable: Flags,
    tested: Indices,
    candidates: Candidates,
    most: int | None,
    summary: ProtocolSummary,
) -> SampledSources:
    """Sources with a test link are sampled apart from the rest, so that rare ones are all kept."""
    affordable = SCORES_AFFORDED // int(candidates.mask.allowed.sum())
    most = most or min(max(affordable, LEAST_SAMPLE), LARGEST_SAMPLE)
    has_test = np.bincount(tested, minlength=view.size) > 0
    others = askable & ~has_test
    rate = min(1, most / has_test.sum())
    other_count = min(most, int(np.ceil(rate * others.sum())))
    draws = uniform(view.nodes.keys, view.seed, "sample")
    chosen = lowest(np.where(has_test, draws, np.inf), min(most, int(has_test.sum())))
    chosen |= lowest(np.where(others, draws, np.inf), other_count)
    nodes = np.flatnonzero(chosen).astype(np.int32)
    sampled = len(nodes) < int(askable.sum())
    summary.record_if(
        sampled,
        f"To bound the cost, a random sample is ranked for: {(chosen & has_test).sum():,} of the "
        f"{has_test.sum():,} nodes with a test link, and {other_count:,} of the {others.sum():,} "
        "others, which matter only to the ranking of all pairs. --sample raises it.",
        sampled=sampled,
    )
    stands_for = max(1, rate * others.sum() / max(other_count, 1))
    return SampledSources(
        nodes, np.where(has_test[nodes], 1.0, stands_for), candidates.counts(nodes)
    )


def _describe_ranking(
    view: GraphView,
    tests: Adjacency,
    sampled: SampledSources,
    settings: Settings,
    summary: ProtocolSummary,
) -> None:
    k, tested = settings.main_cutoff, tests.degrees[sampled.nodes] > 0
    summary.headline = f"recall@{k}"
    summary.chance = float(np.minimum(k / sampled.candidates[tested], 1).mean())
    links = len(first_of_each(view, tests.sources, tests.indices))
    if settings.min_hops > ANY_DISTANCE:
        summary.record(
            f"Only pairs at least {settings.min_hops} hops apart in training count, as test links "
            "and as their competitors.",
            min_hops=settings.min_hops,
        )
    summary.record(
        f"For each of {tested.sum():,} nodes, its share of the {links:,} test links is ranked "
        f"against all the nodes that it could be offered, {sampled.candidates[tested].mean():,.0f} "
        "on average. Ranking figures are means over those nodes.",
        test_links=links,
        sources=int(tested.sum()),
    )
    guessing = float(len(tests.indices) / (sampled.weights @ sampled.candidates))
    summary.record(
        "Each measure also picks the best n of all pairs, n being the number of test links. Its "
        f"factor over random is its precision there over that of guessing, {guessing:.3g}.",
        random_precision=guessing,
    )


def _among_negatives(
    view: GraphView,
    held: Links,
    tests: Adjacency,
    sampled: SampledSources,
    candidates: Candidates,
    wanted: int | None,
    summary: ProtocolSummary,
) -> LabelledPairs | None:
    generator = generator_for(view.seed, "negatives")
    positives = generator.permutation(first_of_each(view, tests.sources, tests.indices))
    positives = positives[:MOST_POSITIVES]
    wanted = wanted or len(positives)
    future = Adjacency.from_pairs(view.size, held.src, held.dst)

    def accept(src: Indices, dst: Indices) -> Flags:
        return (
            candidates.include(src, dst) & ~future.contains(src, dst) & ~future.contains(dst, src)
        )

    targets = np.flatnonzero(candidates.mask.allowed).astype(np.int32)
    src, dst = unlinked_pairs(
        view, sampled.nodes, sampled.weights, targets, accept, wanted, generator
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
    src, dst = np.append(tests.sources[positives], src), np.append(tests.indices[positives], dst)
    return LabelledPairs.of_links(view, src, dst, labels, sampled.nodes, summary)
