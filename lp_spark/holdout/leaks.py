"""Stopping where another relation gives the held-out links away, and nothing says that it may."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.router import Messages
from lp_spark.errors import InputError
from lp_spark.graph.schema import Path, Schema, spell
from lp_spark.holdout.evidence import LINKS, Lead, LeakEvidence, Scores, Shuffled
from lp_spark.holdout.folds import Fold
from lp_spark.holdout.likeness import is_patternless, look_alikes
from lp_spark.holdout.profiles import Profiles
from lp_spark.holdout.sampling import SignedPairs, at_sources, random_links, sought_at
from lp_spark.holdout.suspects import Survey, relations_of, suspect_paths, undeclared
from lp_spark.holdout.totals import SAMPLE, least_lead_on_signs, telling_degrees, telling_signs

_Leak = tuple[str, object, set[str]]
"""What gives links away, the figures that show it, and the relations to blame."""


def check_for_leaks(fold: Fold, by_time: bool, columns: Mapping[str, Scores] | None = None) -> None:
    """`by_time` says that the fold was cut at a time. `columns` are pair features."""
    job, schema = fold.job, fold.job.schema
    columns = {} if schema.pairs_restate is False else columns or {}
    if not (undeclared(schema) or columns):
        return
    with job.freeing():
        survey = Survey.of(job)
        doubted = survey.doubted(schema, by_time)
        for giver, figures, blamed in (
            _leaks(fold, survey, doubted, columns) if doubted or columns else ()
        ):
            raise InputError(
                f"The held-out links of {schema.target.name!r} are given away by {giver}: "
                f"{figures} {_remedy(schema, sorted(blamed))}"
            )


def _leaks(
    fold: Fold, survey: Survey, doubted: set[str], columns: Mapping[str, Scores]
) -> Iterator[_Leak]:
    job, target = fold.job, fold.job.schema.target
    paths, is_noise = suspect_paths(job.schema, doubted, survey.categories), is_patternless(job)
    sides = [False] if target.symmetric else [False, True]
    sought = [
        at_sources(fold, lambda shard, _, dst: shard.present[dst], reverse=each) for each in sides
    ]
    following = _following(job.schema, survey)
    for sign in (-1, 1):  # a relation may hold the links of one sign only
        src, dst, _ = random_links(job, partial(_seen, sign), LINKS, sought[0])
        if not len(src):
            continue
        links, alike = Shuffled.of(job, src, dst), Shuffled.of(job, *look_alikes(fold, src)[:2])
        for path, evidence in _leaking_paths(job, paths, following, links, alike, is_noise):
            yield f"the path {spell(path)}", evidence, relations_of(path) & doubted
        for name, score in columns.items():
            evidence = LeakEvidence.of(score, links, alike)
            is_lone = is_noise and not evidence.holds_for_look_alikes
            if evidence.is_real and (evidence.singles_out_links or is_lone):
                yield name, evidence, set()
    if target.signed:
        yield from _leaking_signs(job, sought[0], paths, doubted)
    for name, (reverse, own) in product(sorted(doubted), zip(sides, sought, strict=True)):
        for figures in telling_degrees(job, own, reverse, name, is_noise):
            yield f"each node's rows of {name!r}", figures, {name}


def _seen(sign: int | None, shard: Shard) -> Iterator[SignedPairs]:
    """The hidden links whose ends both have others."""
    for src, rows in sought_at(shard):
        keep = shard.present[src] & rows.columns["counts"] & (sign is None or rows.weights == sign)
        yield SignedPairs(rows.entry_rows[keep], rows.indices[keep], rows.weights[keep])


def _leaking_signs(
    job: Job, sought: Messages, paths: set[Path], doubted: set[str]
) -> Iterator[_Leak]:
    hidden = random_links(job, partial(_seen, None), SAMPLE, sought)
    src, dst, sign = hidden.src[:LINKS], hidden.dst[:LINKS], hidden.sign[:LINKS]
    profiles, least = Profiles(job, src, dst), least_lead_on_signs(job, hidden)
    for path in sorted(paths):
        if (lead := Lead.of(profiles.scores(path, src, dst), sign > 0)).reaches(least):
            figures = f"it tells their signs, for an AUC of {0.5 + abs(lead.size):.2f}."
            yield f"the path {spell(path)}", figures, relations_of(path) & doubted
    for name, reverse in product(sorted(doubted), (False, True)):
        for figures in telling_signs(job, hidden, reverse, name, least):
            yield f"each node's rows of {name!r}", figures, {name}


def _leaking_paths(
    job: Job,
    paths: set[Path],
    following: set[str],
    links: Shuffled,
    alike: Shuffled,
    is_noise: bool,
) -> Iterator[tuple[Path, LeakEvidence]]:
    schema, target = job.schema, job.schema.target.name
    profiles = Profiles(job, np.append(links.src, alike.src), np.append(links.dst, alike.dst))
    honest = {target}
    # A path along the target's own links joins look-alikes whatever its other steps do. So it comes
    # last, and the paths without such a step must vouch for its relations.
    for path in sorted(
        paths, key=lambda path: (bool(following & relations_of(path)), len(path), path)
    ):
        evidence = LeakEvidence.of(partial(profiles.scores, path), links, alike)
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


def _following(schema: Schema, survey: Survey) -> set[str]:
    """The target, and the relations that lose rows with it and so may be its twins."""
    return {schema.target.name, *survey.sharing_rows} | {
        name
        for name, relation in schema.relations.items()
        if schema.restating(name) or (relation.timed and schema.target.timed)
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
