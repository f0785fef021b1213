"""Hiding a link also hides the rows of other relations that give it away.

A row restates a link of a target when it came from the same row of the same table, or when its
relation is nearly all copies of the target's links: directly, or through the owner of one end,
as `post -> place` repeats `user -> place`.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.compiled import Indices
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Step

if TYPE_CHECKING:
    from lp_spark.graph.view import LoadedView

COPIED_SHARE = 0.9


def hide_restatements(
    view: "LoadedView", stored: Mapping[Step, Rows], target: str, src: Indices, dst: Indices
) -> dict[Step, Rows]:
    """`stored` without what restates the links (`src`, `dst`) of `view`'s relation `target`."""
    kept = dict(stored)
    if len(view.schema.relations) == 1:
        return kept
    origin = f"origin:{target}"
    for step, rows in stored.items():
        if origin in rows.columns:
            kept[step] = rows.where(
                ~np.isin(rows.columns[origin], view.pair_keys(src, dst, target))
            )
    if view.schema.relation(target).symmetric:
        src, dst = np.append(src, dst), np.append(dst, src)
    hidden = Adjacency.from_pairs(view.size, src, dst)
    for step, owner in view.remember(("copies", target), lambda: list(_copies(view, target))):
        links = kept[step].links
        starts = links.sources
        restates = hidden.contains(owner[starts], links.indices)
        near, far = starts[restates], links.indices[restates]
        (back,) = view.schema.backwards((step,))
        kept[step] = kept[step].without(near, far)
        kept[back] = kept[back].without(far, near)
    return kept


def _copies(view: "LoadedView", target: str) -> Iterator[tuple[Step, Indices]]:
    """The steps that copy the target, each with the node that its start stands for."""
    described, known = view.schema.relation(target), view.stored[Step(target)].links
    for step, rows in view.stored.items():
        start, end = view.schema.ends(step)
        if step.relation == target or end != described.dst_type:
            continue
        for owner in _owners(view, start, described.src_type, {target, step.relation}):
            copied = known.contains(owner[rows.links.sources], rows.links.indices)
            if len(copied) and copied.mean() >= COPIED_SHARE:
                yield step, owner


def _owners(view: "LoadedView", owned: str, owning: str, skip: set[str]) -> Iterator[Indices]:
    if owned == owning:
        yield np.arange(view.size, dtype=np.int32)
        return
    for step in view.schema.steps_from(owned):
        links = view.stored[step].links
        leads_to_owner = step.relation not in skip and view.schema.ends(step)[1] == owning
        if leads_to_owner and links.degrees.max() == 1:
            owner = np.full(view.size, view.nodes.unknown_src, np.int32)
            owner[links.sources] = links.indices
            yield owner
