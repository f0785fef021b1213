"""Stopping where another relation gives the held-out links away, and nothing says that it may."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Path, Schema, Step, spell
from lp_spark.graph.view import GraphView
from lp_spark.holdout.evidence import (
    Lead,
    LeakEvidence,
    Pairs,
    Scores,
    is_patternless,
    look_alikes,
    sample_of,
)
from lp_spark.holdout.profiles import Profiles
from lp_spark.holdout.suspects import doubted_relations, relations_of, suspect_paths
from lp_spark.holdout.totals import least_lead_on_signs, telling_totals
from lp_spark.kernels.adjacency import Adjacency


def check_for_leaks(
    view: GraphView, hidden: Adjacency, by_time: bool, columns: Mapping[str, Scores] | None = None
) -> None:
    """`view` lacks the links `hidden`, which are weighted by their signs. `by_time` says that it
    was cut at a time. `columns` are pair features."""
    doubted = doubted_relations(view, by_time)
    columns = {} if view.schema.pairs_restate is False else columns or {}
    if doubted or columns:
        seen = hidden.where(view.present[hidden.sources] & view.present[hidden.indices])
        for giver, figures, blamed in _leaks(view, seen, doubted, columns):
            raise InputError(
                f"The held-out links of {view.target.name!r} are given away by {giver}: {figures} "
                + _remedy(view.schema, sorted(blamed))
            )


def _leaks(
    view: GraphView, hidden: Adjacency, doubted: set[str], columns: Mapping[str, Scores]
) -> Iterator[tuple[str, object, set[str]]]:
    """What gives links away, the figures that show it, and the relations to blame."""
    paths, is_noise = suspect_paths(view, doubted), is_patternless(view)
    for sign in np.unique(hidden.values):  # a relation may hold the links of one sign only
        own = hidden.where(hidden.values == sign)
        links = sample_of(view, own.sources, own.indices)
        alike = look_alikes(view, hidden, links[0])
        for path, evidence in _leaking_paths(view, paths, links, alike, is_noise):
            yield f"the path {spell(path)}", evidence, relations_of(path) & doubted
        for name, score in columns.items():
            evidence = LeakEvidence.of(view, score, links, alike)
            is_lone = is_noise and not evidence.holds_for_look_alikes
            if evidence.is_real and (evidence.singles_out_links or is_lone):
                yield name, evidence, set()
    if view.target.signed:
        src, dst = sample_of(view, hidden.sources, hidden.indices)
        profiles, least = Profiles(view, src, dst), least_lead_on_signs(view, hidden)
        is_positive = hidden.values[hidden.positions(src, dst)] > 0
        for path in sorted(paths):
            if (lead := Lead.of(profiles.scores(path, src, dst), is_positive)).reaches(least):
                figures = f"it tells their signs, for an AUC of {0.5 + abs(lead.size):.2f}."
                yield f"the path {spell(path)}", figures, relations_of(path) & doubted
    for name in sorted(doubted):
        for figures in telling_totals(view, hidden, name, is_noise):
            yield f"each node's rows of {name!r}", figures, {name}


def _leaking_paths(
    view: GraphView, paths: set[Path], links: Pairs, alike: Pairs, is_noise: bool
) -> Iterator[tuple[Path, LeakEvidence]]:
    schema, target = view.schema, view.target.name
    profiles = Profiles(view, *map(np.concatenate, zip(links, alike, strict=True)))
    honest, following = {target}, _following(view)
    # A path along the target's own links joins look-alikes whatever its other steps do. So it comes
    # last, and the paths without such a step must vouch for its relations.
    for path in sorted(
        paths, key=lambda path: (bool(following & relations_of(path)), len(path), path)
    ):
        evidence = LeakEvidence.of(view, partial(profiles.scores, path), links, alike)
        relations = relations_of(path)
        # Hiding is seldom perfect, and a small remainder is no reason to refuse.
        is_hidden = any(map(schema.restating, relations - {target}))
        is_gap = evidence.is_large and target not in relations
        if not (evidence.is_large if is_hidden else evidence.is_real or is_gap):
            continue
        if evidence.held.lead > 0 and evidence.singles_out_links:
            yield path, evidence
        elif not relations & following and evidence.holds_for_look_alikes:
            honest |= relations
        elif is_noise and not relations <= honest:
            yield path, evidence


def _following(view: GraphView) -> set[str]:
    """The target, and the relations that lose rows with it and so may be its twins."""
    schema, target = view.schema, view.target
    return {target.name} | {
        name
        for name, relation in schema.relations.items()
        if schema.restating(name)
        or (relation.timed and target.timed)
        or f"origin:{target.name}" in view.stored[Step(name)].columns
    }


def _remedy(schema: Schema, blamed: list[str]) -> str:
    if not blamed:
        return (
            "If its values exist because those links do, leave the feature out. If they are known "
            "beforehand, add --no-restates (in Python, restates=False on the graph)."
        )
    unsaid = [name for name in blamed if schema.restating(name) is None]
    if not unsaid:
        return (
            f"That remains after restates = true on {' and '.join(map(repr, blamed))}. Make the "
            "relations from one table, whose rows are then hidden together, or leave them out."
        )
    return (
        f"If the rows of {' or '.join(map(repr, unsaid))} exist because those links do, set "
        "restates = true, and they are hidden with them. If they are known beforehand, set "
        "restates = false. The key goes in [relations.NAME] or Relation(...); for --attributes it "
        "is --restates or --no-restates."
    )
