"""Training examples: a fold's hidden links, among negatives sampled at known rates.

Negatives come from the candidates that will be ranked, most densely from the best of them, and
from all nodes, so that any pair can be scored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys
from lp_spark.kernels.hashing import salted, uniform
from lp_spark.model.classifier import Sample
from lp_spark.model.features.plan import CANDIDATES, FeaturePlan
from lp_spark.model.features.routes import relations_in
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.features.walker import Reached, in_walks
from lp_spark.model.folds import Fold, planned_folds

SOURCES = 6000
"""How many sources with a hidden link a training set holds, whatever the graph's size."""

NO_RANKING = 0
"""The group of a pair that is no candidate."""

_HELD_OUT_SHARE = 0.12
_LINKS_PER_SOURCE, _MANY_LINKS = 4, 50
_UNIFORM_PER_SOURCE = 3
_IDLE_PER_SOURCE = 0.6  # sources with nothing to find, for each that has something
_CANDIDATE_RATE, _HELD_OUT_CANDIDATE_RATE = 1.2, 5.0


class _Labelled(NamedTuple):
    pairs: Reached
    label: Flags
    kept: Floats


def draw(
    view: GraphView, plan: FeaturePlan, split: str, sources: int, part: int = 0, parts: int = 1
) -> Iterator[Sample]:
    """One part of a training set. The whole is the same for any number of parts."""
    if view.target.signed:
        sources *= 3  # a sign comes without sampled negatives
    planned = planned_folds(view, split, sources, relations_in(*plan.meta_paths))
    for number in range(part, len(planned), parts):
        sampler = _Sampler(planned[number].build(), plan, number)
        yield from filter(len, sampler.examples(sources * planned[number].share))


class _Sampler:
    """Draws the examples of one fold. Its `number` salts every draw."""

    def __init__(self, fold: Fold, plan: FeaturePlan, number: int) -> None:
        self._fold_of, self._view, self._number = fold, fold.view, number
        self._space = FeatureSpace(fold.view, plan)
        self._targets = np.flatnonzero(fold.targets).astype(np.int32)
        # Not salted by the fold, so that a source is held out in all of them or in none.
        draw = uniform(fold.view.nodes.keys, fold.view.seed, "held out")
        self._held_out = draw < _HELD_OUT_SHARE

    def examples(self, quota: float) -> Iterator[Sample]:
        """From about `quota` sources that have a hidden link, and from some that have none."""
        weight = self._source_weights(quota)
        src, dst = self._sampled_links(weight > 0)
        label_pairs = self._with_signs if self._view.target.signed else self._with_negatives
        for sources in in_walks(np.flatnonzero(weight).astype(np.int32), CANDIDATES):
            own = slice(*np.searchsorted(src, [sources[0], sources[-1] + 1]))
            pairs, label, kept = label_pairs(sources, (src[own], dst[own]))
            group = salted(self._view.nodes.keys[pairs.src], self._number).view(np.int64)
            yield Sample(
                features=self._space.features(pairs),
                label=label,
                weight=weight[pairs.src],
                kept=kept,
                group=np.where(pairs.candidate, group, NO_RANKING),
                held_out=self._held_out[pairs.src],
            )

    def _source_weights(self, quota: float) -> Floats:
        """0 for a source that is not drawn. Those with nothing to find weigh more, being few."""
        fold = self._fold_of
        finding = fold.sources & (fold.hidden.degrees > 0)
        rate = min(1.0, quota / max(int(finding.sum()), 1))
        draw = self._draw(self._view.nodes.keys, "sources")
        weight = np.where(finding & (draw < rate), 1.0, 0.0)
        if not self._view.target.signed:
            idle = fold.sources & ~finding
            idle_rate = min(rate, _IDLE_PER_SOURCE * quota / max(int(idle.sum()), 1))
            weight[idle & (draw < idle_rate)] = rate / idle_rate
        return weight

    def _sampled_links(self, chosen: Flags) -> tuple[Indices, Indices]:
        """A few links of each source, so that busy ones do not drown the rest.

        Signs keep many, and so do held-out sources: calibration must see links at their true rate.
        """
        hidden = self._fold_of.hidden
        of_chosen = chosen[hidden.sources]
        src, dst = hidden.sources[of_chosen], hidden.indices[of_chosen]
        keeps_many = self._held_out[src] | self._view.target.signed
        most = np.where(keeps_many, _MANY_LINKS, _LINKS_PER_SOURCE)
        keep = self._draw(self._view.pair_keys(src, dst), "links") * hidden.degrees[src] < most
        return src[keep], dst[keep]

    def _with_signs(self, sources: Indices, links: tuple[Indices, Indices]) -> _Labelled:
        hidden, pairs = self._fold_of.hidden, self._space.reach(sources, 0, given=links)
        positive = hidden.values[hidden.positions(pairs.src, pairs.dst)] > 0
        return _Labelled(pairs, positive, np.ones(len(positive)))

    def _with_negatives(self, sources: Indices, links: tuple[Indices, Indices]) -> _Labelled:
        src, dst = self._uniform_negatives(sources)
        given = np.unique(np.append(_codes(*links), _codes(src, dst)))
        given_ends = (given >> 32).astype(np.int32), given.astype(np.int32)
        pairs = self._space.reach(sources, given=given_ends)

        label = self._fold_of.hidden.contains(pairs.src, pairs.dst)
        kept = self._chance_of_keeping(pairs)
        drawn = self._draw(self._view.pair_keys(pairs.src, pairs.dst), "candidates") < kept
        code, candidate = _codes(pairs.src, pairs.dst), pairs.candidate
        keep = candidate & drawn & ~label & self._fold_of.targets[pairs.dst]
        # A sampled link that is also a candidate was reached twice, and stays as the candidate.
        keep[candidate & label] = np.isin(code[candidate & label], given)
        keep[~candidate] = ~np.isin(code[~candidate], code[candidate])
        return _Labelled(pairs.where(keep), label[keep], kept[keep])

    def _uniform_negatives(self, sources: Indices) -> tuple[Indices, Indices]:
        view, keys = self._view, self._view.nodes.keys[sources]
        draws = [self._draw(keys, "uniform", turn) for turn in range(_UNIFORM_PER_SOURCE)]
        src = np.tile(sources, _UNIFORM_PER_SOURCE)
        dst = self._targets[(np.concatenate(draws) * len(self._targets)).astype(int)]
        linked = view.adjacency().contains(src, dst) | self._fold_of.hidden.contains(src, dst)
        absent = (src != dst) & ~linked
        return src[absent], dst[absent]

    def _chance_of_keeping(self, pairs: Reached) -> Floats:
        """The chance that each pair would have of being drawn, were it a negative."""
        rate = np.where(self._held_out[pairs.src], _HELD_OUT_CANDIDATE_RATE, _CANDIDATE_RATE)
        as_candidate = np.minimum(rate / (pairs.places() + 3), 1)
        at_random = 1 - (1 - 1 / len(self._targets)) ** _UNIFORM_PER_SOURCE
        return np.where(pairs.candidate, as_candidate, at_random)

    def _draw(self, keys: Keys, purpose: str, *salts: int) -> Floats:
        return uniform(keys, self._view.seed, purpose, self._number, *salts)


def _codes(src: Indices, dst: Indices) -> np.ndarray:
    return src.astype(np.int64) << 32 | dst
