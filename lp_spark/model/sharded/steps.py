"""The steps of many sources' walks. Only frontiers move, and each stays within a step's budget.

A shard offers the nodes that it reached to their source's shard. That rations the budget among
them, as one task would, and sends those that remain to every shard.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lp_spark.engine.sharded.chains import own_sources
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Matrix, Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, listed_rows
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.kernels.arrays import distinct, offsets, runs
from lp_spark.kernels.compiled import Indices, Offsets, int64, kernel
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.model.features import stepping
from lp_spark.model.features.stepping import CHANNELS, WALK, Channels, Front, StepScratch, push
from lp_spark.model.features.tree import Routes
from lp_spark.model.sharded.view import DEGREES, ShardedView, hop_links

LINKED = "sources with links"
STAGE = "walk"
_CARRIED = (
    WALK,
    stepping.COUNT,
    stepping.ROOT_DAMPED,
    stepping.LOG_DAMPED,
    stepping.STRONG,
    stepping.FRESH,
)
# A shard offers this many times its share of a budget. No node counts for more than a
# sixteenth of that, so that one hub does not crowd out others that the whole budget has room for.
_SPARE, _LEAST_OFFERED = 3, 16


def walk_fronts(job: Stages, view: ShardedView, wave: Scope) -> list[Messages]:
    """The frontier that each step leaves from, at every shard."""
    routes = view.features.routes

    def at_shards(work: partial, *inputs: Messages) -> Messages:
        tiling = job.in_place(wave.span)
        return job.run(
            STAGE,
            lambda tile: work(*tile.shards()),
            tiling,
            *inputs,
            links=False,
            resident=view.blocks,
        )

    offers, fronts = at_shards(partial(_start, routes, wave.span), wave.sources), []
    linked = offers.only(LINKED)
    for depth in range(1, max(map(len, routes.steps)) + 1):
        if not offers.total("offered"):
            break
        fronts.append(at_shards(partial(_ration, routes, depth, wave.span), offers, wave.sources))
        job.free(*[offers] * (depth > 1))
        if any(len(step) > depth for step in routes.steps):
            offers = at_shards(
                partial(_advance, routes, depth, wave.span), fronts[-1], wave.sources
            )
    return [linked, *fronts]


def front_kind(step: int) -> str:
    return f"front of step {step}"


def batches(
    shard: Shard, routes: Routes, steps: list[int], span: range, beside: float = 0
) -> Iterator[Indices]:
    """Runs of the sources whose frontiers and results fit, with so many more entries each."""
    reached = routes.tree.budget[steps].sum() / shard.partition.shards + beside
    for sources in listed_rows(shard.blocks(SOURCES), span, shard.layout.entries // 8):
        sizes = reached + shard.stored(*map(front_kind, steps)).counts(sources)
        yield from (sources[run] for run in runs(sizes, 2 * shard.layout.entries))


def reached(shard: Shard, routes: Routes, step: int, sources: Indices) -> tuple[Offsets, Channels]:
    """The shard's own nodes that the step leads to, and where each source's start."""
    tree, front = routes.tree, shard.stored(front_kind(step)).take(sources)
    if not front.size:
        nothing = Channels(np.empty(0, np.uint32), np.empty((0, CHANNELS), np.float32))
        return np.zeros(len(sources) + 1, np.int64), nothing
    (indptr, indices, weights), places = _rows(shard, routes, step, front.indices)
    values = np.empty((front.size, CHANNELS if tree.wide[step] else 1), np.float32)
    for channel in _channels(routes, step):
        values[:, channel] = front.columns[str(channel)]
    degrees, shards = front.columns["degrees"], shard.partition.shards
    starts, costs = _own_links(indptr, places, degrees, front.columns["costs"], shards)
    most = int(np.minimum(np.diff(offsets(costs)[front.indptr]), shard.size).sum())
    out = Channels(np.empty(most, np.uint32), np.empty((most, CHANNELS), np.float32))
    unpacked = weights.view(np.float32).reshape(-1, 2)
    own, is_first = Front(values, degrees, starts, costs), tree.parent[step] < 0
    scratch = step_scratch(shard, routes)
    bounds = _push_each(
        indices, unpacked, front.indptr, own, is_first, tree.wide[step], scratch, out
    )
    return bounds, Channels(out.nodes[: bounds[-1]], out.values[: bounds[-1]])


def step_scratch(shard: Shard, routes: Routes) -> StepScratch:
    budget = int(routes.tree.budget.max())
    return shard.remember(StepScratch, lambda: StepScratch.allocate(shard.size, budget))


def _rows(shard: Shard, routes: Routes, step: int, nodes: Indices) -> Matrix:
    """The shard holds the matrix that most steps follow, if that fits, and reads rows of others."""
    links = hop_links(routes, hop := int(routes.tree.hop[step]))
    if not (routes.tree.wide[step] or shard.fits(links)):
        links = links.unweighted()  # a narrow step reads no weight, and the rest may fit
    if hop == np.bincount(routes.tree.hop).argmax() and shard.fits(links):
        return shard.matrix(links, nodes)  # type: ignore[return-value]
    needed = distinct(nodes)
    return Matrix(shard.rows(links).take(needed).matrix, Lookup.of(needed).find(nodes))


def _channels(routes: Routes, step: int) -> tuple[int, ...]:
    return _CARRIED if routes.tree.wide[step] else (WALK,)


def _start(routes: Routes, span: range, shard: Shard) -> Iterator[Block]:
    sources = own_sources(shard)
    sources = sources[(sources >= span.start) & (sources < span.stop)]
    own, is_linked = shard.local(sources), np.zeros(len(sources), np.bool_)
    front = Channels(own, np.ones((len(own), CHANNELS), np.float32))
    for step in np.flatnonzero(routes.tree.parent < 0).tolist():
        is_linked |= _degrees(shard, routes, step)[own] > 0
        yield from _offer(shard, routes, step, sources, np.arange(len(own) + 1), front)
    yield Block.of_rows(LINKED, SparseRows.of_nodes(sources[is_linked]))


def _advance(routes: Routes, depth: int, span: range, shard: Shard) -> Iterator[Block]:
    parents = routes.tree.parent
    for step in np.unique(parents[parents >= 0]).tolist():
        for sources in (
            batches(shard, routes, [step], span) if len(routes.steps[step]) == depth else ()
        ):
            bounds, found = reached(shard, routes, step, sources)
            for child in np.flatnonzero(parents == step).tolist():
                yield from _offer(shard, routes, child, sources, bounds, found)


def _degrees(shard: Shard, routes: Routes, step: int) -> Indices:
    return shard.kept(f"{DEGREES} {routes.tree.hop[step]}", "degrees")


def _offer(
    shard: Shard, routes: Routes, step: int, sources: Indices, bounds: Offsets, found: Channels
) -> Iterator[Block]:
    tree, counts = routes.tree, np.diff(bounds)
    degrees, nodes = (
        _degrees(shard, routes, step).take(found.nodes),
        shard.numbers.take(found.nodes),
    )
    share = max(_SPARE * int(tree.budget[step]) // shard.partition.shards, _LEAST_OFFERED)
    costs = np.minimum(degrees, share // _LEAST_OFFERED)
    if tree.parent[step] >= 0:  # walks that have returned to the source stop
        costs[nodes == np.repeat(sources, counts)] = 0
    keys = found.values[:, WALK] / (degrees + 1).astype(np.float32)
    _fit_each(bounds, keys, costs, share)
    kept = np.flatnonzero(costs)
    columns = {str(channel): found.values[kept, channel] for channel in _channels(routes, step)}
    src = np.repeat(sources, counts)[kept]
    rows = SparseRows.of_entries(src, indices=nodes[kept], degrees=degrees[kept], **columns)
    yield to_driver(offered=len(kept))
    yield from shard.to_owners(f"offers for step {step}", rows)


def _ration(routes: Routes, depth: int, span: range, shard: Shard) -> Iterator[Block]:
    sources = own_sources(shard)
    for step in (at for at, each in enumerate(routes.steps) if len(each) == depth):
        offers = shard.stored(f"offers for step {step}")
        for run in runs(offers.counts(sources), shard.layout.entries):
            if (rows := offers.take(sources[run])).size:
                costs = rows.columns["degrees"].copy()
                keys = rows.columns[str(WALK)] / (costs + 1).astype(np.float32)
                _fit_each(rows.indptr.astype(np.int64), keys, costs, routes.tree.budget[step])
                yield Block.of_rows(
                    front_kind(step), rows.with_columns(costs=costs).where(costs > 0)
                )


@kernel
def _fit_each(bounds: Offsets, keys: np.ndarray, costs: Indices, budget: int) -> None:
    for at in range(len(bounds) - 1):
        own = slice(bounds[at], bounds[at + 1])
        if costs[own].sum() > budget:
            stepping.fit_budget(keys[own], costs[own], budget)


@kernel
def _own_links(
    indptr: Offsets, places: Indices, degrees: Indices, costs: Indices, shards: int
) -> tuple[Offsets, Indices]:
    """Where each node's row starts here, and how much of it to follow."""
    starts, own = np.zeros(len(places), np.int64), np.zeros(len(places), np.int32)
    for at, place in enumerate(places):
        if place >= 0:
            starts[at], own[at] = indptr[place], indptr[place + 1] - indptr[place]
            if costs[at] < degrees[at]:
                own[at] = min(own[at], -(-costs[at] // shards))
    return starts, own


@kernel
def _push_each(
    indices: Indices,
    weights: np.ndarray,
    indptr: Indices,
    front: Front,
    is_first: bool,
    is_wide: bool,
    scratch: StepScratch,
    out: Channels,
) -> Offsets:
    bounds = np.zeros(len(indptr), np.int64)
    for at in range(len(indptr) - 1):
        rows, done = slice(indptr[at], indptr[at + 1]), int64(bounds[at])
        own = Front(front.values[rows], front.degrees[rows], front.starts[rows], front.costs[rows])
        room = Channels(out.nodes[done:], out.values[done:])
        bounds[at + 1] = done + push(indices, weights, own, is_first, is_wide, scratch, room)
    return bounds
