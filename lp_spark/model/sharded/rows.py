"""The walk's end. Each shard reads its own nodes' values, and the source's shard merges them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.engine.sharded.chains import own_sources
from lp_spark.engine.sharded.scope import Masks, Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.coding import as_ids
from lp_spark.kernels.arrays import (
    lowest_in_groups,
    places_of,
    runs,
    span_of,
    stable_order,
)
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.model.features.candidates import Listed, Pool, Rows, Trail, add_rows_of_trails, relate
from lp_spark.model.features.factors import Factors
from lp_spark.model.features.facts import FACTS, NodeRows
from lp_spark.model.features.pairs import PairFeatures, Reached
from lp_spark.model.features.tree import BLEND, RATING_BACK
from lp_spark.model.sharded import steps
from lp_spark.model.sharded.columns import Columns
from lp_spark.model.sharded.view import RATINGS, ShardedView

_GIVEN, _ROWS, _BEST, _STAGE = "given pairs", "walked pairs", "best of walks", "find features"
_TASTES = "tastes"
_CANDIDATE = -1
_BYTES_PER_STEP = 4  # of frontiers, for each link that a walk may follow


class Walked(NamedTuple):
    """Some pairs at their sources' shard."""

    pairs: Reached
    numbers: Indices
    """Those that they were given with."""
    target_ids: pa.Array
    """Blank for an unknown target."""


Use = Callable[[Shard, Walked], Iterable[Block]]


def given_blocks(shard: Shard, src: Indices, dst: Indices, numbers: Indices) -> Iterator[Block]:
    """Pairs to find the features of, on their way to their targets' shards."""
    partition = shard.partition
    for owner, places in enumerate(places_of(partition.owners(dst), partition.shards)):
        if len(places):
            own = partition.local(owner, dst[places])
            yield Block.of_rows(
                _GIVEN, SparseRows.of_pairs(src[places], own, numbers=numbers[places]), owner
            )


def walk(
    job: Stages,
    view: ShardedView,
    scope: Scope,
    candidates: int,
    use: Use,
    given: Sequence[Messages] = (),
) -> list[Messages]:
    """What `use` makes of each source's candidates and given pairs, wave by wave.

    With candidates, all the pairs of a source come together.
    """
    features, shards = view.features, job.partition.shards
    # Hashing spreads a source's best evenly, so a shard offers its share and three deviations.
    share = candidates / shards
    offered = min(candidates, int(share + 3 * share**0.5 + 2))

    def in_wave(wave: Scope) -> list[Messages]:
        fronts, tiling = steps.walk_fronts(job, view, wave), job.in_place(wave.span)
        read = partial(_read, features, view.columns, view.factors, offered, wave.within)
        inputs = wave.sources, *wave.masks, *fronts, *(each.only(_GIVEN) for each in given)
        if view.columns.of_nodes:
            send, held = (
                partial(view.columns.of_sources, wave.span),
                view.blocks.only(*view.columns.kinds).moved(),
            )
            inputs += (
                job.at_shards(_STAGE, send, wave.sources, *[held] * bool(view.columns.smoothed)),
            )
        rows = job.run(_STAGE, read, tiling, *inputs, resident=view.blocks)
        merge = partial(_merge, features, view.factors, candidates, use)
        facts = view.blocks.only(FACTS).moved()
        return [job.run(_STAGE, merge, tiling, wave.sources, rows, facts, links=False)]

    row_bytes = 4 * features.width * offered * shards
    return scope.in_waves(job, _BYTES_PER_STEP * features.routes.work + row_bytes, in_wave)


def _read(
    features: PairFeatures,
    columns: Columns,
    factors: Factors,
    candidates: int,
    within: str | None,
    tile: Tile,
) -> Iterator[Block]:
    (shard,), routes = tile.shards(), features.routes
    tree, masks, facts = routes.tree, Masks(shard, within), NodeRows.at(shard)
    taken, width = np.flatnonzero(tree.column >= 0).tolist(), features.width + 2 * columns.width
    popular, slots = shard.local(features.totals.popular), steps.step_scratch(shard, routes).slots
    most_given = max(8 * shard.layout.entries // width, 1)
    for batch in steps.batches(shard, routes, taken, tile.span, candidates * width / 4):
        sizes = masks.sizes(batch) + shard.stored(_GIVEN).counts(batch) * width // 8
        for sources in (batch[run] for run in runs(sizes, shard.layout.entries)):
            mask, trails = masks.of(sources), _trails(shard, features, taken, sources)
            pool = Pool(mask.known, facts.priors, popular[popular >= 0])
            rows_of_known = np.arange(shard.size, shard.size + len(sources), dtype=np.int32)
            tastes = factors.tastes(mask.known, rows_of_known, shard.numbers)
            yield from _tastes_to_sources(shard, sources, tastes)
            listed = Listed.allocate(shard.size, len(trails.nodes))
            given, linked = (
                shard.stored(_GIVEN).take(sources),
                shard.stored(steps.LINKED).counts(sources),
            )
            for start in range(0, max(given.size, 1), most_given):  # one source may have many
                bounds = np.clip(given.indptr.astype(np.int64), start, start + most_given)
                wanted = 0 if start else candidates
                count = len(sources) * wanted + bounds[-1] - bounds[0]
                rows = Rows.allocate(len(sources), count, tree, routes.width)
                add_rows_of_trails(
                    tree, pool, mask, trails, shard.size, shard.local(sources), linked > 0,
                    wanted, bounds, given.indices, slots, listed, rows,
                )  # fmt: skip
                numbers = given.columns.get("numbers", given.indices)[bounds[0] : bounds[-1]]
                yield from _to_sources(shard, facts, columns, sources, rows, numbers)


def _trails(shard: Shard, features: PairFeatures, taken: list[int], sources: Indices) -> Trail:
    starts, ends = np.zeros((2, len(sources), len(features.routes.steps)), np.int64)
    found, done = [], 0
    for step in taken:
        bounds, channels = steps.reached(shard, features.routes, step, sources)
        starts[:, step], ends[:, step] = bounds[:-1] + done, bounds[1:] + done
        found.append(channels)
        done += bounds[-1]
    nodes, values = map(np.concatenate, zip(*found, strict=True))
    return Trail(nodes, values, starts, ends)


def _tastes_to_sources(shard: Shard, sources: Indices, tastes: np.ndarray) -> Iterator[Block]:
    """The parts that come from this shard's items."""
    if len(own := np.flatnonzero(tastes.any(axis=1))):
        counts = np.full(len(own), tastes.shape[1])
        rows = SparseRows.of_counts(sources[own], counts, weights=tastes[own].ravel())
        yield from shard.to_owners(_TASTES, rows)


def _tastes(shard: Shard, sources: Indices, rank: int) -> np.ndarray:
    tastes = np.zeros((len(sources), rank), np.float32)
    for part in shard.stored(_TASTES).within(span_of(sources)):
        tastes[np.searchsorted(sources, part.rows)] += part.weights.reshape(-1, rank)
    return tastes


def _to_sources(
    shard: Shard, facts: NodeRows, users: Columns, sources: Indices, rows: Rows, given: Indices
) -> Iterator[Block]:
    counts, end = np.diff(rows.bounds), rows.bounds[-1]
    src, dst, raw = np.repeat(sources, counts), rows.targets[:end], rows.raw[:end]
    if shard.schema.target.signed:
        raw[:, RATING_BACK] = shard.stored(RATINGS).values(src, dst)
    numbers = np.full(end, _CANDIDATE, np.int32)
    numbers[np.arange(end) >= np.repeat(rows.bounds[:-1] + rows.offered, counts)] = given
    node_type = shard.schema.target.dst_type
    ids = shard.nodes.ids_or_blank(node_type, dst)
    carried = (each.astype(np.float32)[:, None] for _, each in users.features(shard, src, dst))
    values = np.hstack([raw, facts.rows.take(dst, axis=0), *carried])
    cuts = np.searchsorted(sources, shard.partition.firsts)
    for run in np.flatnonzero(np.diff(cuts)):
        own, owner = slice(cuts[run], cuts[run + 1]), int(run % shard.partition.shards)
        pairs, listed = slice(rows.bounds[own.start], rows.bounds[own.stop]), span_of(sources[own])
        yield Block(_BEST, {"src": sources[own], "best": rows.best[own].ravel()}, owner, listed)
        columns = {"src": src[pairs], "dst": shard.numbers[dst[pairs]], "numbers": numbers[pairs]}
        columns |= {"ids": ids[pairs], "values": values[pairs].ravel()}
        yield Block(_ROWS, columns, owner, listed)


def _merge(
    features: PairFeatures, factors: Factors, candidates: int, use: Use, tile: Tile
) -> Iterator[Block]:
    (shard,), tree = tile.shards(), features.routes.tree
    sources, blocks = own_sources(shard), shard.blocks(_ROWS)
    sources = sources[(sources >= tile.span.start) & (sources < tile.span.stop)]
    best, counts = (
        np.zeros((len(sources), len(tree.parent) + 1), np.float32),
        np.zeros(len(sources)),
    )
    for block in shard.blocks(_BEST):
        places = np.searchsorted(sources, block["src"])
        best[places] = np.maximum(best[places], block["best"].reshape(len(places), -1))
    for block in blocks:
        counts += np.bincount(np.searchsorted(sources, block["src"]), minlength=len(sources))
    width = features.width
    for run in runs(counts, 4 * shard.layout.entries // width):
        span = span_of(sources[run])
        near = [
            each
            for each in blocks
            if each.sources.start < span.stop and span.start < each.sources.stop
        ]
        is_crowded = not candidates and run.stop - run.start == 1
        tastes = _tastes(shard, sources[run], factors.rank)
        for group in [[each] for each in near] if is_crowded else [near]:
            if found := _gathered(group, span, width):
                walked = _walked(shard, features, candidates, sources[run], best[run], *found)
                src, dst, _, raw, *_ = walked.pairs
                bounds = np.append(np.searchsorted(src, sources[run]), len(src))
                factors.fill(tastes, bounds, dst, raw[:, features.routes.factors])
                yield from use(shard, walked)


def _gathered(
    blocks: list[Block], sources: range, width: int
) -> tuple[Indices, Indices, Indices, pa.Array, np.ndarray] | None:
    parts = []
    for block in blocks:
        low, high = np.searchsorted(block["src"], [sources.start, sources.stop]).tolist()
        if low < high:
            src, dst, numbers, ids = (
                block.columns[n][low:high] for n in ("src", "dst", "numbers", "ids")
            )
            values = block.columns["values"][low * width : high * width].reshape(-1, width)
            parts.append((src, dst, numbers, as_ids(ids), values))
    if not parts:
        return None
    src, dst, numbers, ids, values = zip(*parts, strict=True)
    return *map(np.concatenate, (src, dst, numbers)), pa.concat_arrays(ids), np.concatenate(values)  # type: ignore[return-value]


def _walked(
    shard: Shard,
    features: PairFeatures,
    candidates: int,
    sources: Indices,
    best: np.ndarray,
    src: Indices,
    dst: Indices,
    numbers: Indices,
    ids: pa.Array,
    values: np.ndarray,
) -> Walked:
    width, offered = features.routes.width, np.flatnonzero(numbers == _CANDIDATE)
    chosen = offered[lowest_in_groups(src[offered], -values[offered, width + BLEND], candidates)]
    kept = np.append(chosen, np.flatnonzero(numbers != _CANDIDATE))
    kept = kept[stable_order(src[kept])]
    src, raw = src[kept], values[kept, :width]
    relate(features.routes.tree, np.append(np.searchsorted(src, sources), len(src)), best, raw)
    of_src = NodeRows.at(shard).rows.take(shard.local(src), axis=0)
    pairs = Reached(src, dst[kept], numbers[kept] == _CANDIDATE, raw, of_src, values[kept, width:])
    return Walked(pairs, numbers[kept], ids.take(kept))
