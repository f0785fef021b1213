"""Training examples: an episode's hidden links, among negatives sampled at known rates.

Negatives come from the candidates that will be ranked, most densely from the best of them, and
from all nodes, so that any pair can be scored.
"""

from collections.abc import Iterator

import numpy as np

from lp_spark.compiled import Flags, Floats, Indices
from lp_spark.graph.hashing import salted, uniform
from lp_spark.graph.view import LoadedView
from lp_spark.learn.classifier import Sample
from lp_spark.learn.episodes import Episode, rehearsals
from lp_spark.learn.features.plan import CANDIDATES, FeaturePlan
from lp_spark.learn.features.routes import relation_of
from lp_spark.learn.features.space import FeatureSpace
from lp_spark.learn.features.walker import Reached, in_walks

SOURCES = 6000
"""How many sources with a hidden link a training set holds, whatever the graph's size."""

NO_RANKING = 0
"""The group of a pair that is no candidate."""

_HELD_OUT_SHARE = 0.12
_LINKS_PER_SOURCE, _MANY_LINKS = 4, 50
_UNIFORM_PER_SOURCE = 3
_CANDIDATE_RATE, _HELD_OUT_CANDIDATE_RATE = 1.2, 5.0


def draw(
    view: LoadedView, plan: FeaturePlan, split: str, sources: int, part: int = 0, parts: int = 1
) -> Iterator[Sample]:
    """One part of a training set. The whole is the same for any number of parts."""
    sources *= 3 if view.target.signed else 1  # a sign comes without sampled negatives
    followed = {relation_of(hop) for route in plan.meta_paths for hop in route}
    planned = rehearsals(view, split, sources, followed)
    for number, rehearsal in list(enumerate(planned))[part::parts]:
        episode = rehearsal.build()
        space = FeatureSpace(episode.view, plan)
        yield from filter(len, _examples(episode, space, number, sources * rehearsal.share))


def _examples(episode: Episode, space: FeatureSpace, number: int, quota: float) -> Iterator[Sample]:
    """Examples from about `quota` sources that have a hidden link, and from some that have none."""
    view = episode.view
    weight = _source_weights(episode, number, quota)
    held_out = uniform(view.nodes.keys, view.seed, "held out") < _HELD_OUT_SHARE
    chosen = np.flatnonzero(weight).astype(np.int32)
    links = _sampled_links(episode, number, weight > 0, held_out)
    pool = np.flatnonzero(episode.targets).astype(np.int32)
    for sources in in_walks(chosen, CANDIDATES):
        own = slice(*np.searchsorted(links[0], [sources[0], sources[-1] + 1]))
        given = links[0][own], links[1][own]
        if view.target.signed:
            pairs = space.reach(sources, 0, given=given)
            label = episode.hidden.values[episode.hidden.positions(pairs.src, pairs.dst)] > 0
            kept = np.ones(len(label))
        else:
            pairs, label, kept = _with_negatives(
                episode, space, number, sources, given, pool, held_out
            )
        group = salted(view.nodes.keys[pairs.src], number).view(np.int64)
        group[~pairs.candidate] = NO_RANKING
        yield Sample(
            space.features(pairs), label, weight[pairs.src], kept, group, held_out[pairs.src]
        )


def _source_weights(episode: Episode, number: int, quota: float) -> Floats:
    """0 for a source that is not drawn. Those with nothing to find are fewer, and weigh more."""
    view = episode.view
    finding = episode.sources & (episode.hidden.degrees > 0)
    idle = episode.sources & ~finding & (not view.target.signed)
    rate = min(1.0, quota / max(finding.sum(), 1))
    idle_rate = min(rate, 0.6 * quota / max(idle.sum(), 1))
    lot = uniform(view.nodes.keys, view.seed, "sources", number)
    return (finding & (lot < rate)) + (idle & (lot < idle_rate)) * (rate / idle_rate)


def _sampled_links(
    episode: Episode, number: int, chosen: Flags, held_out: Flags
) -> tuple[Indices, Indices]:
    """A few links of each source, so that busy ones do not drown the rest. Signs keep many, and so
    do held-out sources, as calibration must see links at their true rate."""
    view, src, dst = episode.view, episode.hidden.sources, episode.hidden.indices
    src, dst = src[chosen[src]], dst[chosen[src]]
    most = np.where(held_out[src] | view.target.signed, _MANY_LINKS, _LINKS_PER_SOURCE)
    lot = uniform(view.pair_keys(src, dst), view.seed, "links", number)
    keep = lot * episode.hidden.degrees[src] < most
    return src[keep], dst[keep]


def _with_negatives(
    episode: Episode,
    space: FeatureSpace,
    number: int,
    sources: Indices,
    links: tuple[Indices, Indices],
    pool: Indices,
    held_out: Flags,
) -> tuple[Reached, Flags, Floats]:
    view = episode.view
    draws = [
        uniform(view.nodes.keys[sources], view.seed, "uniform", number, turn)
        for turn in range(_UNIFORM_PER_SOURCE)
    ]
    src, dst = np.tile(sources, len(draws)), pool[(np.concatenate(draws) * len(pool)).astype(int)]
    linked = view.adjacency().contains(src, dst) | episode.hidden.contains(src, dst)
    absent = (src != dst) & ~linked
    codes = np.unique(np.append(_codes(*links), _codes(src[absent], dst[absent])))
    pairs = space.reach(sources, given=((codes >> 32).astype(np.int32), codes.astype(np.int32)))

    code, candidate = _codes(pairs.src, pairs.dst), pairs.candidate
    label = episode.hidden.contains(pairs.src, pairs.dst)
    rate = np.where(held_out[pairs.src], _HELD_OUT_CANDIDATE_RATE, _CANDIDATE_RATE)
    kept = np.where(
        candidate, np.minimum(rate / (pairs.places() + 3), 1), 1 - (1 - 1 / len(pool)) ** len(draws)
    )
    drawn = uniform(view.pair_keys(pairs.src, pairs.dst), view.seed, "candidates", number) < kept
    keep = candidate & drawn & ~label & episode.targets[pairs.dst]
    keep[candidate & label] = np.isin(code[candidate & label], codes)
    keep[~candidate] = ~np.isin(code[~candidate], code[candidate])
    return pairs.where(keep), label[keep], kept[keep]


def _codes(src: Indices, dst: Indices) -> np.ndarray:
    return src.astype(np.int64) << 32 | dst
