"""Episodes: rehearsals of prediction, each a view together with links that it cannot see.

Every choice hashes the seed with node keys, and draws only among nodes present in the training
view, so links outside that view cannot change an episode.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Flags
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.hashing import pair_keys, uniform
from lp_spark.graph.view import Links, LoadedView
from lp_spark.learn.holdout.hiding import cut_at, hold_out

SPLITS = ("time", "random", "new-users")
ONE_WAY = "one-way"
"""As `random`, but each direction of a pair on its own, so that links are seen to be returned."""

_FOLDS = 10
_MOST_PERIODS = 8
_MOST_ENTRIES_REHEARSED = 8_000_000  # over all episodes, since each builds a view
_NEWCOMER_GROUPS = 8


@dataclass(frozen=True)
class Episode:
    view: LoadedView
    hidden: Adjacency
    """The links to find, weighted by their signs."""
    sources: Flags
    targets: Flags


class Rehearsal(NamedTuple):
    """An episode that is yet to be built, and its share of the training set."""

    build: Callable[[], Episode]
    share: float


def rehearsals(
    view: LoadedView, split: str, sources_wanted: int, relations: Collection[str] = ()
) -> list[Rehearsal]:
    """`relations` are those that the model's meta paths follow."""
    links = view.links()
    entries = sum(len(rows.indices) for rows in view.stored.values())
    affordable = max(2, _MOST_ENTRIES_REHEARSED // max(entries, 1))
    usual = _periods(view, links, min(affordable, _MOST_PERIODS)) if split == "time" else []
    if not usual:
        count = np.clip(_folds_needed(view, sources_wanted), 2, min(affordable, 2 * _FOLDS))
        usual = [partial(_fold, view, links, split, number) for number in range(count)]
    new_share = _share_of_newcomers(view, split, relations)
    groups = min(affordable, _NEWCOMER_GROUPS) if new_share else 0
    newcomers = [partial(_newcomers, view, links, number) for number in range(groups)]
    # Unless they are the point, newcomers come on top, and take no example from the others.
    usual_share = 1 - new_share if split == "new-users" else 1.0
    return [
        *(Rehearsal(build, usual_share / len(usual)) for build in usual),
        *(Rehearsal(build, new_share / len(newcomers)) for build in newcomers),
    ]


def first_episode(view: LoadedView, split: str) -> tuple[Episode, bool]:
    """A typical one, and whether it is cut at a time."""
    links = view.links()
    periods = _periods(view, links, _MOST_PERIODS) if split == "time" else []
    return (periods[0](), True) if periods else (_fold(view, links, split, 0), False)


def _folds_needed(view: LoadedView, sources_wanted: int) -> int:
    loses_a_link = 1 - (1 - 1 / _FOLDS) ** view.adjacency().degrees
    return int(np.ceil(sources_wanted / max(loses_a_link.sum(), 1)))


def _share_of_newcomers(view: LoadedView, split: str, relations: Collection[str]) -> float:
    """Other relations can tell of a node without links, if the model has met such nodes."""
    if view.target.signed:
        return 0.0
    if split == "new-users":
        return 0.7
    if any(view.schema.relation(name).anchor for name in relations):
        return 0.3
    return 0.1 if relations else 0.0


def _fold(view: LoadedView, links: Links, split: str, number: int) -> Episode:
    target, keys = view.target, view.nodes.keys
    together = target.symmetric or not (split == ONE_WAY or target.signed)
    pairs = pair_keys(keys[links.src], keys[links.dst], together)
    draw = uniform(pairs, view.seed, "fold", number // _FOLDS)
    hide = (draw * _FOLDS).astype(int) == number % _FOLDS
    rest = hold_out(view, links.src[hide], links.dst[hide])
    # Users who really are new would pass for users who link to no one.
    settled = view.undirected().degrees > 0 if split == "new-users" else view.present
    return _episode(rest, links, hide, settled, settled)


def _periods(view: LoadedView, links: Links, count: int) -> list[Callable[[], Episode]]:
    """Cuts in the later part of history, each followed by about a ninth more links."""
    births, periods = np.sort(links.first), {}
    for share in 0.9 - 0.04 * np.arange(count if len(births) else 0):
        cut = births[int(share * len(births))]
        earlier = np.searchsorted(births, cut)
        if earlier >= len(births) / 4:
            periods[cut] = births[min(int(earlier / 0.9), len(births) - 1)]
    return [partial(_period, view, links, cut, end) for cut, end in periods.items()]


def _period(view: LoadedView, links: Links, cut: float, end: float) -> Episode:
    past = cut_at(view, cut)
    hide = (links.first >= cut) & (links.first <= end)
    hide &= past.present[links.src] & past.present[links.dst]
    return _episode(past, links, hide, past.present, past.present)


def _newcomers(view: LoadedView, links: Links, number: int) -> Episode:
    """One group of nodes made to look new: half keep no link, and the rest about two."""
    keys, degrees = view.nodes.keys, view.adjacency().degrees
    group = (uniform(keys, view.seed, "newcomers") * _NEWCOMER_GROUPS).astype(int)
    new = (group == number) & (degrees > 0)
    keeps_some = uniform(keys, view.seed, "thinned") < 0.5
    kept = np.where(keeps_some, np.minimum(2 / np.maximum(degrees, 1), 0.5), 0)
    draw = uniform(view.pair_keys(links.src, links.dst), view.seed, "thinning")
    hide = new[links.src] & (draw >= kept[links.src])
    if not view.target.bipartite:
        hide |= new[links.dst] & (draw >= kept[links.dst])
    rest = hold_out(view, links.src[hide], links.dst[hide])
    return _episode(rest, links, hide, new, view.undirected().degrees > 0)


def _episode(
    view: LoadedView, links: Links, hide: Flags, sources: Flags, targets: Flags
) -> Episode:
    src, dst, sign = links.src[hide], links.dst[hide], links.sign[hide]
    if view.target.symmetric:
        src, dst, sign = np.append(src, dst), np.append(dst, src), np.append(sign, sign)
    return Episode(
        view,
        Adjacency.from_pairs(view.size, src, dst, sign),
        sources & view.nodes.is_type(view.target.src_type),
        targets & view.nodes.is_type(view.target.dst_type),
    )
