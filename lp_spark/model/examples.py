"""Training examples: a fold's hidden links, among negatives sampled at known rates.

Negatives come from the candidates that will be ranked, most densely from the best of them, and
from all nodes, so that any pair can be scored. Every choice hashes the seed with nodes' keys, so
links outside the training view cannot change it.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.holdout.folds import BEFORE, Fold
from lp_spark.holdout.negatives import Targets, generator_for, random_pairs
from lp_spark.holdout.rules import NewGroup, Rule, TimeCut, hidden_rows
from lp_spark.holdout.sampling import Sampled, at_sources, sample_sources
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys
from lp_spark.kernels.hashing import pair_keys, salted, uniform
from lp_spark.model.features.facts import Totals
from lp_spark.model.features.pairs import Reached
from lp_spark.model.features.plan import CANDIDATES

SOURCES = 6000
"""How many sources with a hidden link a training set holds, whatever the graph's size."""

NO_RANKING = 0
"""The group of a pair that is no candidate."""

_HELD_OUT_SHARE = 0.12
_LINKS_PER_SOURCE, _MANY_LINKS = 4, 50
_UNIFORM_PER_SOURCE = 3
_IDLE_PER_SOURCE = 0.6  # sources with nothing to find, for each that has something
_CANDIDATE_RATE, _HELD_OUT_CANDIDATE_RATE = 1.2, 5.0


class Labels(NamedTuple):
    """The columns of a `Sample` but its features, for the pairs that are `chosen`."""

    chosen: Flags
    label: Flags
    weight: Floats
    kept: Floats
    group: np.ndarray
    held_out: Flags


@dataclass(frozen=True)
class Sampler:
    """Picks one fold's examples among what its sources' walks reach. It goes to the tasks."""

    sampled: Sampled
    given: tuple[Indices, Indices]
    """The pairs to find features of, beside the candidates, in order of source."""
    seed: int
    number: int
    """The fold's, which salts every draw."""
    symmetric: bool
    uniform_rate: float | None = None
    """The chance that a pair had of being a uniform negative. Without it, the given pairs are
    all the examples, and their signs are their labels."""

    @property
    def candidates(self) -> int:
        return 0 if self.uniform_rate is None else CANDIDATES

    def given_of(self, sources: Indices) -> tuple[Indices, Indices]:
        own = slice(*np.searchsorted(self.given[0], [sources[0], sources[-1] + 1]))
        return self.given[0][own], self.given[1][own]

    def labels(self, pairs: Reached, totals: Totals) -> Labels:
        sampled, places = self.sampled, self.sampled.places(pairs.src)
        keys, entries = sampled.keys[places], sampled.links.positions(places, pairs.dst)
        held_out, label = _is_held_out(keys, self.seed), entries >= 0
        if self.uniform_rate is None:
            chosen, label, kept = label, sampled.links.weights[entries] > 0, np.ones(len(label))
        else:
            rate = np.where(held_out, _HELD_OUT_CANDIDATE_RATE, _CANDIDATE_RATE)
            as_candidate = np.minimum(rate / (pairs.places() + 3), 1)
            kept = np.where(pairs.candidate, as_candidate, self.uniform_rate)
            both = pair_keys(keys, totals.keys(pairs.of_dst), self.symmetric)
            chosen = _chosen(
                pairs, label, uniform(both, self.seed, "candidates", self.number) < kept
            )
        group = np.where(pairs.candidate, salted(keys, self.number).view(np.int64), NO_RANKING)
        columns: tuple = label, sampled.weights[places], kept, group, held_out
        return Labels(chosen, *(column[chosen] for column in columns))


def sampler_of(fold: Fold, rule: Rule, split: str, number: int, quota: float) -> Sampler:
    """For about `quota` sources that have a hidden link, and for some that have none."""
    job, target = fold.job, fold.job.schema.target
    is_source, is_target = (partial(_takes_part, rule, split, end) for end in ("src", "dst"))
    before = fold.hidden.only(BEFORE)
    sought = at_sources(fold, lambda shard, _, dst: is_target(shard)[dst])
    most_idle = 0 if target.signed else round(_IDLE_PER_SOURCE * quota)
    sampled = sample_sources(fold, sought, is_source, round(quota), most_idle, ("sources", number))
    job.free(sought)
    sampler = Sampler(
        sampled, _some_links(sampled, job, number), job.seed, number, target.symmetric
    )
    if target.signed or not sampled.finding:
        return sampler
    targets, sources = Targets.of(job, is_target, before), sampled.nodes
    generator = generator_for(job.seed, f"uniform {number}")
    wanted, weights = _UNIFORM_PER_SOURCE * len(sources), np.ones(len(sources))
    src, dst = random_pairs(
        job, sources, weights, targets, _is_absent, wanted, generator, fold.hidden
    )
    codes = distinct(np.append(_codes(*sampler.given), _codes(src, dst)))
    given = (codes >> 32).astype(np.int32), codes.astype(np.int32)
    rate = max(len(src), 1) / (len(sources) * targets.size)
    return replace(sampler, given=given, uniform_rate=rate)


def _takes_part(rule: Rule, split: str, end: str, shard: Shard) -> Flags:
    """The nodes that may be sources, or targets."""
    if isinstance(rule, TimeCut):
        part = shard.present
    elif isinstance(rule, NewGroup) and end == "src":
        part = shard.kept(BEFORE, "new")
    elif isinstance(rule, NewGroup) or split == "new-users":
        # Users who really are new would pass for users who link to no one.
        part = shard.kept(BEFORE, "degrees") > 0
    else:
        part = shard.kept(BEFORE, "present")
    return part & shard.nodes.is_type(getattr(shard.schema.target, f"{end}_type"))


def _is_absent(shard: Shard, src: Indices, dst: Indices) -> Flags:
    links = shard.schema.links()
    return ~(shard.holds(links, src, dst) | hidden_rows(shard, *links.steps).contains(src, dst))


def _is_held_out(keys: Keys, seed: int) -> Flags:
    """Not salted by the fold, so that a source is held out in all of them or in none."""
    return uniform(keys, seed, "held out") < _HELD_OUT_SHARE


def _some_links(sampled: Sampled, job: Job, number: int) -> tuple[Indices, Indices]:
    """A few links of each source, so that busy ones do not drown the rest.

    Signs keep many, and so do held-out sources: calibration must see links at their true rate.
    """
    target, places = job.schema.target, sampled.links.sources
    keys = sampled.keys[places]
    most = np.where(_is_held_out(keys, job.seed) | target.signed, _MANY_LINKS, _LINKS_PER_SOURCE)
    draws = uniform(
        pair_keys(keys, sampled.target_keys, target.symmetric), job.seed, "links", number
    )
    keep = draws * sampled.links.degrees[places] < most
    return sampled.src[keep], sampled.links.indices[keep]


def _chosen(pairs: Reached, label: Flags, drawn: Flags) -> Flags:
    """The negative candidates that were drawn, and each given pair once: as a candidate if it is
    one. A uniform negative that is a candidate has only a candidate's chance."""
    code, candidate = _codes(pairs.src, pairs.dst), pairs.candidate
    chosen = candidate & drawn & ~label
    chosen[candidate & label] = np.isin(code[candidate & label], code[~candidate])
    chosen[~candidate] = ~np.isin(code[~candidate], code[candidate])
    return chosen


def _codes(src: Indices, dst: Indices) -> np.ndarray:
    return src.astype(np.int64) << 32 | dst
