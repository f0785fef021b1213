"""Hiding links, and with them the rows of other relations that exist because of them.

A row goes with a link if it came from the same row of the same table, or from the same instant, or
if its relation is said to restate the target. No row from before a time cut ever goes.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Path, Step
from lp_spark.graph.view import GraphView
from lp_spark.holdout.profiles import Profiles
from lp_spark.holdout.suspects import undeclared
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct, lowest_in_groups
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.step import Leg
from lp_spark.measures.scorers.chain import Chain

_MOST_STEPS, _MOST_PATHS, _SAMPLED_ROWS = 3, 24, 1_000
# With fewer distinct times than this share of its rows, a target's times are days or years.
INSTANTS = 0.5


def hold_out(view: GraphView, src: Indices, dst: Indices, target: str | None = None) -> GraphView:
    """Without these links of `target`. Other rows may restate a link that the view lacks, too."""
    full = _aimed_at(view, view.schema.relation(target).name)
    name, is_linked = full.target.name, full.adjacency().contains(src, dst)
    rest = view.without(src, dst, name) if is_linked.any() else view
    others = sorted(undeclared(full.schema))
    return _hide_restatements(full, rest, src, dst, others) if others else rest


def cut_at(view: GraphView, time: float) -> GraphView:
    """Only the rows before `time`. A relation without times loses what restates later links."""
    past = view.before(time)
    for name in view.schema.targets:
        full = _aimed_at(view, name)
        untimed = sorted(
            each for each in undeclared(full.schema) if not view.schema.relation(each).timed
        )
        if view.schema.relation(name).timed and untimed:
            links = view.links(name)
            later = links.first >= time
            past = _hide_restatements(full, past, links.src[later], links.dst[later], untimed)
    return past


def _aimed_at(view: GraphView, target: str) -> GraphView:
    """The same view if it can be, so that what it remembers serves every fold."""
    return view if view.target.name == target else view.targeting(target)


def _hide_restatements(
    full: GraphView, rest: GraphView, src: Indices, dst: Indices, others: Iterable[str]
) -> GraphView:
    stored, origin = dict(rest.stored), f"origin:{full.target.name}"
    is_linked = full.adjacency().contains(src, dst)
    for name in others:
        for step in {Step(name), *full.schema.backwards((Step(name),))}:
            rows = stored[step]
            if origin in rows.columns:
                keys = full.pair_keys(src, dst)
                stored[step] = rows.where(~np.isin(rows.columns[origin], keys))
            elif "time" in rows.columns and full.target.timed:
                stored[step] = rows.where(~_of_the_same_instant(full, src, dst, rows))
        if full.schema.restating(name):
            known = ~is_linked & (np.maximum(src, dst) < full.nodes.count)
            added = src[known], dst[known], np.ones(known.sum())
            before = full.with_links(*added) if known.any() else full
            stored |= _derived_again(before, rest, stored, name)
    return replace(rest, stored=stored)


def _of_the_same_instant(full: GraphView, src: Indices, dst: Indices, rows: Rows) -> Flags:
    """The rows that touch an end of a hidden link at the very time of one of its own rows."""
    own = full.stored[Step(full.target.name)]
    times = full.remember("distinct times", lambda: distinct(own.columns["time"]))
    if len(times) <= INSTANTS * len(own.indices) / (1 + full.target.symmetric):
        return np.zeros(len(rows.indices), np.bool_)
    near = own.pairs.sources
    hidden = Adjacency.from_pairs(full.size, src, dst).contains(near, own.indices)
    instant = np.searchsorted(times, own.columns["time"][hidden]) << 32
    events = np.append(instant | near[hidden], instant | own.indices[hidden])
    at = np.minimum(np.searchsorted(times, rows.columns["time"]), len(times) - 1)
    touches = np.isin(at << 32 | rows.pairs.sources, events) | np.isin(
        at << 32 | rows.indices, events
    )
    return touches & (times[at] == rows.columns["time"])


def _derived_again(
    before: GraphView, rest: GraphView, stored: dict[Step, Rows], name: str
) -> dict[Step, Rows]:
    """The relation as it would be, had it been derived from the links that are left.

    Its link stays while any path that it restates does. Dropping it with the first such path would
    leave a gap, which gives a hidden link away just as well.
    """
    path = before.remember(("restated path", name), lambda: _restated_path(before, name))
    target, links = before.target.name, before.stored[Step(name)].links
    theirs = {step: rows for step, rows in rest.stored.items() if step.relation == target}
    after = replace(before, stored={**before.stored, **theirs}, added={})
    (back,) = before.schema.backwards((Step(name),))
    share = (
        _share_by_paths(before, after, name, path) if path else _share_by_ends(before, after, name)
    )
    derived = {}
    for step in {Step(name), back}:
        rows = stored[step]
        ends = rows.pairs.sources, rows.indices
        kept = share[links.positions(*(ends[::-1] if step.reverse else ends))]
        if "weight" in rows.columns and f"origin:{target}" not in rows.columns:
            rows = replace(rows, columns={**rows.columns, "weight": rows.columns["weight"] * kept})
        derived[step] = rows.where(kept > 0)
    return derived


def _share_by_paths(before: GraphView, after: GraphView, name: str, path: Path) -> Floats:
    """For each link of the relation, the share of the paths behind it that are left."""
    links = before.stored[Step(name)].links
    counts = before.remember(("restated counts", name), lambda: _counts(before, path, links))
    left = _counts(after, path, links)
    if before.schema.relation(name).symmetric:  # one link stands at both its ends
        mirror = links.positions(links.indices, links.sources)
        counts, left = counts + counts[mirror], left + left[mirror]
    return np.divide(left, counts, out=np.ones(len(counts)), where=counts > 0)


def _share_by_ends(before: GraphView, after: GraphView, name: str) -> Floats:
    """Where no path shows which rows belong to a link, a node keeps the same share of its rows as
    of its links. Without weights to scale, the rows that stay are drawn at random."""
    links, had = before.stored[Step(name)].links, before.undirected().degrees
    kept = np.divide(after.undirected().degrees, had, out=np.ones(len(had)), where=had > 0)
    src, dst = links.sources, links.indices
    if "weight" in before.stored[Step(name)].columns:
        return kept[src] * kept[dst]
    draws = uniform(before.pair_keys(src, dst, name), before.seed, "restated rows")
    stays = np.ones(len(src), np.bool_)
    for ends in (src, dst):
        quota = np.round(np.bincount(ends, minlength=len(kept)) * kept).astype(int)
        stays &= np.isin(np.arange(len(src)), lowest_in_groups(ends, draws, quota[ends]))
    return stays.astype(float)


def _restated_path(view: GraphView, name: str) -> Path | None:
    """The short path through the target that joins most of the relation's links beyond chance."""
    schema, relation, links = view.schema, view.schema.relation(name), view.adjacency(name)
    paths = [
        path
        for length in range(1, _MOST_STEPS + 1)
        for path in schema.paths(relation.src_type, relation.dst_type, length)
        if {step.relation for step in path} & {schema.target.name, name} == {schema.target.name}
    ][:_MOST_PATHS]
    draws = uniform(view.pair_keys(links.sources, links.indices, name), view.seed, "restated")
    sample = np.argsort(draws)[:_SAMPLED_ROWS]
    src, dst = links.sources[sample], links.indices[sample]
    profiles, best, most = Profiles(InTask(view), src, dst), None, 3 / np.sqrt(len(sample) + 1)
    covering = None
    for path in paths if len(sample) else ():
        own, shuffled = (profiles.scores(path, src, ends) for ends in (dst, np.roll(dst, 7)))
        # A longer path must explain clearly more than a shorter one.
        signs = np.sign(own - shuffled)
        if (lead := signs.mean() / (signs.std() + 0.1)) > 1.2 * most:
            best, most = path, lead
        if own.all():  # in a dense relation, chance alone joins nearly as many
            covering = covering or path
    return best or covering


def _counts(view: GraphView, path: Path, links: Adjacency) -> Floats:
    """How many instances of the path join the ends of each link."""
    matrices = [view.adjacency(*step).unweighted() for step in path]
    if len(path) == 1:
        return matrices[0].contains(links.sources, links.indices).astype(float)
    legs = [Leg(matrix, np.ones(view.size)) for matrix in matrices]
    inward = view.adjacency(path[-1].relation, not path[-1].reverse)
    return Chain(view, legs, inward.unweighted).pairs(links.sources, links.indices)
