"""Stopping where another relation gives the held-out links away, and nothing says that it may.

An honest signal, such as a shared town, also joins the *look-alikes*: the unlinked pairs that the
target's own links make likeliest. A relation made from the links joins the links alone. It may
even predict links that are *patternless*: ones that say nothing of each other.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Floats, Indices
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.masks import Mask
from lp_spark.errors import InputError
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.arrays import distinct
from lp_spark.graph.hashing import uniform
from lp_spark.graph.schema import Path, Schema, Step, spell
from lp_spark.graph.view import LoadedView
from lp_spark.learn.holdout.profiles import Profiles
from lp_spark.measures.neighbours import ResourceAllocation

Pairs = tuple[Indices, Indices]
Scores = Callable[[Indices, Indices], Floats]

_LINKS, _SOURCES, _ALIKE_PER_SOURCE, _SHUFFLES = 2_000, 500, 4, 4
_HUB = 1_000  # look-alikes are not sought through nodes with more links
_ANY_PATH_STEPS, _MOST_STEPS, _PATHS_PER_RELATION, _MOST_OPEN = 4, 8, 16, 20_000
# A lead is an AUC less one half. It counts from these sizes, and these many standard errors.
_LEAST_LEAD, _SURE, _LARGE_LEAD, _SURE_IF_LARGE = 0.005, 4.0, 0.05, 3.2


class _Joined(NamedTuple):
    """How a score tells some pairs from unlinked ones, made by shuffling their targets."""

    scores: Floats
    lead: float
    error: float
    chance: float
    """The share of the shuffled pairs that have a score."""
    wins: float
    losses: float

    @staticmethod
    def of(view: LoadedView, score: Scores, src: Indices, dst: Indices) -> "_Joined":
        if not len(src):
            return _Joined(np.empty(0), 0.0, 0.0, 0.0, 0.0, 0.0)
        sources = np.tile(src, _SHUFFLES + 1)
        targets = np.concatenate([np.roll(dst, 7 * turn) for turn in range(_SHUFFLES + 1)])
        scores = score(sources, targets).reshape(_SHUFFLES + 1, -1)
        is_open = (sources != targets) & ~view.undirected().contains(sources, targets)
        counted = is_open.reshape(scores.shape)[1:]
        signs = np.sign(scores[0] - scores[1:]) * counted
        leads = signs.mean(axis=0) / 2 / max(counted.mean(), 0.1)
        error = np.sqrt((leads.var() + 0.25 / len(leads)) / len(leads))
        chance = np.count_nonzero(scores[1:][counted]) / max(counted.sum(), 1)
        return _Joined(scores[0], leads.mean(), error, chance, np.sum(signs > 0), np.sum(signs < 0))

    @property
    def share(self) -> float:
        return float(np.mean(self.scores != 0)) if len(self.scores) else 0.0


class _Evidence(NamedTuple):
    """What a score says of the held-out links, and of their look-alikes."""

    held: _Joined
    near: _Joined

    @staticmethod
    def of(view: LoadedView, score: Scores, links: Pairs, alike: Pairs) -> "_Evidence":
        return _Evidence(_Joined.of(view, score, *links), _Joined.of(view, score, *alike))

    @property
    def is_large(self) -> bool:
        """Either way: a gap that only hidden links leave gives them away too."""
        return abs(self.held.lead) >= max(_LARGE_LEAD, _SURE_IF_LARGE * self.held.error)

    @property
    def is_real(self) -> bool:
        held = self.held
        return held.lead > 0 and (
            self.is_large or held.lead >= max(_LEAST_LEAD, _SURE * held.error)
        )

    @property
    def singles_out_links(self) -> bool:
        held, near = self
        missed, missed_near = (len(held.scores) * (1 - each.share) for each in self)
        misses_none = missed + 1 < missed_near / 8 and near.share < 0.95
        return near.share < held.share / 3 or misses_none or _auc(held.scores, near.scores) > 0.85

    @property
    def holds_for_look_alikes(self) -> bool:
        held, near = self
        is_as_strong = abs(near.lead) >= abs(held.lead) / 2 + near.error
        return is_as_strong or near.lead >= _SURE * near.error > 0

    def __str__(self) -> str:
        held, near = self
        return (
            f"it joins {held.share:.1%} of them, {held.chance:.1%} of random pairs and "
            f"{near.share:.1%} of the unlinked pairs that look most like links, for an AUC of "
            f"{0.5 + held.lead:.2f}."
        )


def may_leak(schema: Schema, by_time: bool) -> bool:
    return bool(_doubted(schema, by_time))


def check_for_leaks(
    view: LoadedView, hidden: Adjacency, by_time: bool, columns: Mapping[str, Scores] | None = None
) -> None:
    """`view` lacks the links `hidden`, which are weighted by their signs. `by_time` says that it
    was cut at a time. `columns` are pair features."""
    schema, doubted = view.schema, _doubted(view.schema, by_time)
    paths = {path for name in doubted for path in _paths(schema, name, doubted)}
    columns = {} if schema.restates is False else columns or {}
    if not (paths or columns):
        return
    opening = f"The held-out links of {view.target.name!r} are given away by"
    seen = view.present[hidden.sources] & view.present[hidden.indices]
    is_patternless = _is_patternless(view)
    for sign in np.unique(hidden.values[seen]):  # a relation may hold the links of one sign only
        kept = seen & (hidden.values == sign)
        links = _shuffled(view, hidden.sources[kept], hidden.indices[kept])
        alike = _look_alikes(view, hidden, links[0])
        for path, evidence in _leaking_paths(view, paths, links, alike, is_patternless):
            blamed = sorted(_relations(path) & doubted)
            raise InputError(
                f"{opening} the path {spell(path)}: {evidence} {_remedy(schema, blamed)}"
            )
        for name, score in columns.items():
            evidence = _Evidence.of(view, score, links, alike)
            is_lone = is_patternless and not evidence.holds_for_look_alikes
            if evidence.is_real and (evidence.singles_out_links or is_lone):
                raise InputError(
                    f"{opening} {name}: {evidence} If its values exist because those links do, "
                    "leave the feature out. If they are known beforehand, give the graph "
                    "restates = false (--no-restates)."
                )


def _leaking_paths(
    view: LoadedView, paths: set[Path], links: Pairs, alike: Pairs, is_patternless: bool
) -> Iterator[tuple[Path, _Evidence]]:
    schema, target = view.schema, view.target.name
    profiles = Profiles(view, *map(np.concatenate, zip(links, alike, strict=True)))
    honest, following = {target}, _following(view)
    # A path along the target's own links joins look-alikes whatever its other steps do. So it comes
    # last, and the paths without such a step must vouch for its relations.
    for path in sorted(
        paths, key=lambda path: (bool(following & _relations(path)), len(path), path)
    ):
        evidence = _Evidence.of(view, partial(profiles.scores, path), links, alike)
        relations = _relations(path)
        # Hiding is seldom perfect, and a small remainder is no reason to refuse.
        is_hidden = any(map(schema.restating, relations - {target}))
        is_gap = evidence.is_large and target not in relations
        if not (evidence.is_large if is_hidden else evidence.is_real or is_gap):
            continue
        if evidence.held.lead > 0 and evidence.singles_out_links:
            yield path, evidence
        elif not relations & following and evidence.holds_for_look_alikes:
            honest |= relations
        elif is_patternless and not relations <= honest:
            yield path, evidence


def _following(view: LoadedView) -> set[str]:
    """The target, and the relations that lose rows with it and so may be its twins."""
    schema, target = view.schema, view.target
    return {target.name} | {
        name
        for name, relation in schema.relations.items()
        if schema.restating(name)
        or (relation.timed and target.timed)
        or f"origin:{target.name}" in view.stored[Step(name)].columns
    }


def _relations(path: Path) -> set[str]:
    return {step.relation for step in path}


def _remedy(schema: Schema, blamed: list[str]) -> str:
    unsaid = [name for name in blamed if schema.restating(name) is None]
    said = " and ".join(repr(name) for name in blamed if name not in unsaid)
    if said and not unsaid:
        return (
            f"That is so although restates = true hides what it can of {said}. Make the relations "
            "from one table, whose rows are then hidden together, or leave them out."
        )
    names = " or ".join(map(repr, unsaid))
    return (
        f"If the rows of {names} exist because those links do, give that relation restates = true, "
        "and they are hidden with them. If they are known beforehand, give it restates = false. "
        "(For attributes, --restates or --no-restates.)"
    )


def _doubted(schema: Schema, by_time: bool) -> set[str]:
    """The relations that neither the user nor a time cut has cleared."""
    return {
        name
        for name, relation in schema.relations.items()
        if name != schema.target.name
        and (said := schema.restating(name)) is not False
        and (said or not (by_time and relation.timed))
    }


def _paths(schema: Schema, name: str, doubted: set[str]) -> Iterator[Path]:
    """The shortest paths through a relation. Another network is evidence in its own right."""

    def is_suspect(path: Path) -> bool:
        return name in _relations(path) and not _is_padded(schema, path, doubted)

    return islice(filter(is_suspect, _all_paths(schema, doubted)), _PATHS_PER_RELATION)


def _all_paths(schema: Schema, doubted: set[str]) -> Iterator[Path]:
    """By length. The long ones take no relation twice."""
    paths: list[Path] = [()]
    for length in range(1, _MOST_STEPS + 1):
        paths = [
            (*path, step)
            for path in paths
            for step in schema.steps_from(_end(schema, path))
            if step.relation in doubted or not schema.relation(step.relation).anchor
            if length <= _ANY_PATH_STEPS or len(_relations((*path, step))) == length
        ][:_MOST_OPEN]
        yield from (path for path in paths if _end(schema, path) == schema.target.dst_type)


def _is_padded(schema: Schema, path: Path, doubted: set[str]) -> bool:
    """Whether it is a cleared path with a detour, and so knows the links by that path's right."""
    for start, end in combinations(range(len(path) + 1), 2):
        rest = _relations((*path[:start], *path[end:]))
        is_loop = _end(schema, path[:start]) == _end(schema, path[:end])
        if is_loop and rest - {schema.target.name} and not rest & doubted:
            return True
    return False


def _end(schema: Schema, path: Path) -> str:
    return schema.ends(path[-1])[1] if path else schema.target.src_type


def _likeness(view: LoadedView) -> Scorer:
    return ResourceAllocation().scorer(replace(view, max_degree=_HUB))


def _is_patternless(view: LoadedView) -> bool:
    """Whether shared neighbours find a few more hidden links no better than chance."""
    links = view.adjacency()
    src, dst = (
        end[: len(links.indices) // 10] for end in _shuffled(view, links.sources, links.indices)
    )
    own = _Joined.of(view, _likeness(view.without(src, dst)).pairs, src, dst)
    return own.lead < 3 * own.error or own.wins < 1.2 * own.losses


def _shuffled(view: LoadedView, src: Indices, dst: Indices) -> Pairs:
    """Up to `_LINKS` distinct pairs, in an order that depends only on their ids and the seed."""
    draws = uniform(view.pair_keys(src, dst), view.seed, "leaks")
    low = np.flatnonzero(draws * len(draws) < 4 * _LINKS)
    chosen = low[np.unique(draws[low], return_index=True)[1][:_LINKS]]
    return src[chosen], dst[chosen]


def _look_alikes(view: LoadedView, hidden: Adjacency, sources: Indices) -> Pairs:
    linked = np.flatnonzero(view.adjacency().degrees).astype(np.int32)
    spare = linked[np.argsort(uniform(view.nodes.keys[linked], view.seed, "leaks"))[:_SOURCES]]
    chosen = distinct(np.append(sources[np.isin(sources, linked)], spare)[:_SOURCES])
    both_ways = np.append(hidden.sources, hidden.indices), np.append(hidden.indices, hidden.sources)
    barred = view.undirected().unweighted().union(Adjacency.from_pairs(view.size, *both_ways))
    rows = _likeness(view).top(chosen, _ALIKE_PER_SOURCE, Mask.of(view)._replace(known=barred))
    return _shuffled(view, rows.src, rows.dst)


def _auc(higher: Floats, lower: Floats) -> float:
    ordered = np.sort(lower)
    ranks = np.searchsorted(ordered, higher) + np.searchsorted(ordered, higher, "right")
    return float(ranks.mean() / 2 / len(ordered)) if len(ordered) else 0.5
