"""Folds: each is a view together with links that it cannot see.

Every choice hashes the seed with node keys, and draws only among nodes present in the training
view, so links outside that view cannot change a fold.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView, Links
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags
from lp_spark.kernels.hashing import pair_keys, uniform
from lp_spark.model.holdout.hiding import cut_at, hold_out

SPLITS = ("time", "random", "new-users")
ONE_WAY = "one-way"
"""As `random`, but each direction of a pair on its own, so that links are seen to be returned."""

_FOLDS = 10
_MOST_PERIODS = 8
_MOST_FOLD_ENTRIES = 8_000_000  # over all folds, since each builds a view
_NEWCOMER_GROUPS = 8


@dataclass(frozen=True)
class Fold:
    view: GraphView
    hidden: Adjacency
    """The links to find, weighted by their signs."""
    sources: Flags
    targets: Flags


class PlannedFold(NamedTuple):
    """A fold that is yet to be built, and its share of the training set."""

    build: Callable[[], Fold]
    share: float


def planned_folds(
    view: GraphView, split: str, sources_wanted: int, relations: Collection[str] = ()
) -> list[PlannedFold]:
    """`relations` are those that the model's meta paths follow."""
    links = view.links()
    entries = sum(len(rows.indices) for rows in view.stored.values())
    affordable = max(2, _MOST_FOLD_ENTRIES // max(entries, 1))
    usual = _periods(view, links, min(affordable, _MOST_PERIODS)) if split == "time" else []
    if not usual:
        count = np.clip(_folds_needed(view, sources_wanted), 2, min(affordable, 2 * _FOLDS))
        usual = [partial(_random_fold, view, links, split, number) for number in range(count)]
    new_share = _share_of_newcomers(view, split, relations)
    groups = min(affordable, _NEWCOMER_GROUPS) if new_share else 0
    newcomers = [partial(_newcomers, view, links, number) for number in range(groups)]
    # Unless they are the point, newcomers come on top, and take no example from the others.
    usual_share = 1 - new_share if split == "new-users" else 1.0
    return [
        *(PlannedFold(build, usual_share / len(usual)) for build in usual),
        *(PlannedFold(build, new_share / len(newcomers)) for build in newcomers),
    ]


def first_fold(view: GraphView, split: str) -> tuple[Fold, bool]:
    """A typical one, and whether it is cut at a time."""
    links = view.links()
    periods = _periods(view, links, _MOST_PERIODS) if split == "time" else []
    return (periods[0](), True) if periods else (_random_fold(view, links, split, 0), False)


def _folds_needed(view: GraphView, sources_wanted: int) -> int:
    loses_a_link = 1 - (1 - 1 / _FOLDS) ** view.adjacency().degrees
    return int(np.ceil(sources_wanted / max(loses_a_link.sum(), 1)))


def _share_of_newcomers(view: GraphView, split: str, relations: Collection[str]) -> float:
    """Other relations can tell of a node without links, if the model has met such nodes."""
    if view.target.signed:
        return 0.0
    if split == "new-users":
        return 0.7
    if any(view.schema.relation(name).anchor for name in relations):
        return 0.3
    return 0.1 if relations else 0.0


def _random_fold(view: GraphView, links: Links, split: str, number: int) -> Fold:
    target, keys = view.target, view.nodes.keys
    together = target.symmetric or not (split == ONE_WAY or target.signed)
    pairs = pair_keys(keys[links.src], keys[links.dst], together)
    draw = uniform(pairs, view.seed, "fold", number // _FOLDS)
    hide = (draw * _FOLDS).astype(int) == number % _FOLDS
    rest = hold_out(view, links.src[hide], links.dst[hide])
    # Users who really are new would pass for users who link to no one.
    settled = view.undirected().degrees > 0 if split == "new-users" else view.present
    return _fold_of(rest, links, hide, settled, settled)


def _periods(view: GraphView, links: Links, count: int) -> list[Callable[[], Fold]]:
    """Cuts in the later part of history, each followed by about a ninth more links."""
    births, periods = np.sort(links.first), {}
    for share in 0.9 - 0.04 * np.arange(count if len(births) else 0):
        cut = births[int(share * len(births))]
        earlier = np.searchsorted(births, cut)
        if earlier >= len(births) / 4:
            periods[cut] = births[min(int(earlier / 0.9), len(births) - 1)]
    return [partial(_period, view, links, cut, end) for cut, end in periods.items()]


def _period(view: GraphView, links: Links, cut: float, end: float) -> Fold:
    past = cut_at(view, cut)
    hide = (links.first >= cut) & (links.first <= end)
    hide &= past.present[links.src] & past.present[links.dst]
    return _fold_of(past, links, hide, past.present, past.present)


def _newcomers(view: GraphView, links: Links, number: int) -> Fold:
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
    return _fold_of(rest, links, hide, new, view.undirected().degrees > 0)


def _fold_of(view: GraphView, links: Links, hide: Flags, sources: Flags, targets: Flags) -> Fold:
    src, dst, sign = links.src[hide], links.dst[hide], links.sign[hide]
    if view.target.symmetric:
        src, dst, sign = np.append(src, dst), np.append(dst, src), np.append(sign, sign)
    return Fold(
        view,
        Adjacency.from_pairs(view.size, src, dst, sign),
        sources & view.nodes.is_type(view.target.src_type),
        targets & view.nodes.is_type(view.target.dst_type),
    )
