"""A walk as message passing. Each level is a superstep, in which only the frontier moves."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.chains import starting_rows
from lp_spark.engine.sharded.finish import SIZES
from lp_spark.engine.sharded.products import FRONTIER, Operands
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Frontier
from lp_spark.kernels.walks.thinning import packed_facts, thinned_step
from lp_spark.measures.scorers.walk_fitting import MOST_MASS, overflow

_LEAST_STEPS = 0.02  # of the first level's
# An exact walk ends when what the geometric series misses is this share of its mass.
_EXACT_ERROR = 1e-11
_LEVELS_PER_SUM, _PROBES = 24, 2
# The sum of the levels is thinned too, to this many times the first one's steps.
SUM_STEPS = 3
_WALK, _FACTS = "walk", "node facts"


@dataclass(frozen=True)
class LevelWalk:
    name: str
    scale: Callable[[NodeFacts], Floats]
    restart: float | None
    """If it has one, its scores are shares of all the mass that it has moved."""
    steps: float | None
    """For each source, in the first level that is thinned. None thins nothing."""
    tail: float = 0.0
    """The share of the mass that may be left to a geometric series."""
    small_score: float = 0.0
    """A pair that scores less need only be as close as this score would be."""
    least_levels: int = 5
    from_level: int = 0
    """The levels before this one are kept apart, and not added up."""
    decay: float = 0.92
    """Each level may take this share of the steps of the one before."""

    def steps_from(self, level: int) -> float | None:
        """The first two steps are exact."""
        if self.steps is None or level < 2:
            return None
        return self.steps * max(self.decay ** (level - 2), _LEAST_STEPS)


class SummedLevels(NamedTuple):
    """Its product with the links is the walk. `sizes` add up to each source's divisor."""

    frontier: Messages
    sizes: Messages
    first_levels: list[Messages]
    """Up to the first that is in the sum."""


def level_kind(level: int, is_backward: bool = False) -> str:
    return f"{'backward ' * is_backward}level {level}"


def sum_levels(job: Stages, walk: LevelWalk, scope: Scope) -> SummedLevels:
    """The levels added up, with a geometric series for those that were not taken."""
    started = job.at_shards(_WALK, partial(_start, walk, scope.span), scope.sources, links=True)
    first, waiting, older = [started], {0: started}, list[Messages]()
    masses, probes, gathered = [0.0], [np.zeros(_PROBES)], 1.0

    def add_up(levels: Iterable[int], factors: dict[int, float]) -> Messages:
        done = {at: waiting.pop(at) for at in levels}
        summed = _sum(job, walk, scope, done, older, factors)
        job.free(*older, *(each for at, each in done.items() if at > walk.from_level))
        return summed

    while (ratio := _tail_ratio(walk, masses, probes, gathered)) is None:
        level = len(masses)
        waiting[level] = latest = advance(job, walk, level, scope, waiting[level - 1], started)
        first += [latest] if level <= walk.from_level else []
        masses.append(latest.total("mass"))
        probes.append(np.sum([np.zeros(_PROBES), *latest.values("probes")], axis=0))
        sure, arrived = np.sum(latest.values("shares"), axis=0)
        gathered = sure / arrived if arrived else 1.0
        if masses[-1] > MOST_MASS:
            raise overflow(walk.name)
        if len(waiting) > _LEVELS_PER_SUM:
            older = [add_up(sorted(waiting)[:-4], {})]
    # The series starts from the last two levels, or to even out noise from the last four.
    pairs, last = 1 if walk.steps is None else 2, len(masses) - 1
    closing = {
        last - back: 1 + ratio ** (1 + back // 2) / (1 - ratio) / pairs for back in range(2 * pairs)
    }
    summed = add_up(sorted(waiting), closing)
    first_levels = [each.only(level_kind(at)) for at, each in enumerate(first)]
    return SummedLevels(summed.only(FRONTIER), summed.only(SIZES), first_levels)


def advance(
    job: Stages,
    walk: LevelWalk,
    level: int,
    scope: Scope,
    before: Messages,
    started: Messages,
    is_backward: bool = False,
) -> Messages:
    """A superstep: the level before, times the links, thinned. `started` has the `node_facts`."""
    kinds = level_kind(level - 1, is_backward), level_kind(level, is_backward)
    links = job.schema.walkable(reverse=is_backward)

    def step(tile: Tile) -> Iterator[Block]:
        (shard,), steps = tile.shards(), walk.steps_from(level)
        (facts,), shares = shard.blocks(_FACTS), np.zeros(2)
        scale, sends, mass, probes = facts["scale"], facts["sends"], 0.0, np.zeros(_PROBES)
        kernel: products.Kernel = products.exact_step
        if steps is not None:
            salts = walk.name, level, shard.number, int(steps)
            kernel = partial(
                _thinned,
                facts["packed"].view(np.float32).reshape(shard.size, -1),
                steps,
                salts,
                shares,
            )
        for rows in products.reached(
            shard, links, products.tile_batches(tile, kinds[0]), kernel=kernel
        ):
            sent = rows.weights * sends.take(rows.indices)
            mass += sent.sum()
            if walk.steps is None:
                probes += [_probe(shard, rows, sent, at) for at in range(_PROBES)]
            if walk.restart and shard.schema.target.directed:
                # All the mass adds up to 1 / restart, less what would have left the dead ends.
                lost = rows.row_sums(rows.weights * (sent == 0)) * (1 - 1 / walk.restart)
                yield Block.of_rows(
                    _sizes_kind(level), SparseRows.of_nodes(rows.rows, weights=lost)
                )
            yield products.frontier_block(shard, rows, scale, kinds[1])
        yield to_driver(mass=mass, probes=probes, shares=shares)

    tiling, sent = job.in_place(scope.span), before.only(kinds[0])
    return job.run(_WALK, step, tiling, scope.sources, started.only(_FACTS), superstep=sent)


def node_facts(walk: LevelWalk, shard: Shard, is_backward: bool = False) -> Block:
    links = shard.schema.walkable(reverse=is_backward)
    degrees = shard.strengths(links.unweighted())
    scale = walk.scale(shard) * (degrees > 0)
    sends = scale * shard.strengths(links)
    return shard.to_itself(
        _FACTS, scale=scale, sends=sends, packed=packed_facts(sends, degrees).ravel().view(np.int32)
    )


def _thinned(
    facts: np.ndarray,
    steps: float,
    salts: tuple,
    shares: Floats,
    shard: Shard,
    step: Operands,
    frontier: Frontier,
    out: ScoreRows,
) -> int:
    draws, shards = _draws(shard, step.sources, *salts), shard.partition.shards
    return thinned_step(
        (step.first,), step.last, frontier, facts, steps, shards, draws, shares, out
    )


def _start(walk: LevelWalk, span: range, shard: Shard) -> Iterator[Block]:
    rows, facts = starting_rows(shard, span), node_facts(walk, shard)
    yield from (facts, products.frontier_block(shard, rows, facts["scale"], level_kind(0)))
    sizes = np.where(facts["scale"][rows.indices] > 0, 1 / (walk.restart or 1), 1.0)
    yield Block.of_rows(_sizes_kind(0), SparseRows.of_nodes(rows.rows, weights=sizes))


def _sizes_kind(level: int) -> str:
    return f"{SIZES} of level {level}"


def _tail_ratio(
    walk: LevelWalk, masses: list[float], probes: list[Floats], gathered: float
) -> float | None:
    """What two steps leave of the mass, once the rest may be taken for a geometric series.

    Only the `gathered` share of a level counts. The rest is spread too thin to reorder the best.
    """
    if len(masses) > 1 and not masses[-1]:
        return 0.0
    if (
        len(masses) <= max(walk.least_levels, walk.from_level + 4)
        or (ratio := masses[-1] / masses[-3]) >= 1
    ):
        return None
    if walk.steps is not None:
        rest = (masses[-1] + masses[-2]) * ratio / (1 - ratio)
        return ratio if rest * gathered <= walk.tail * (sum(masses[2:]) + rest) else None
    missed = max(np.abs(probes[-at] - ratio * probes[-at - 2]).max() for at in (1, 2)) / (1 - ratio)
    return ratio if missed <= _EXACT_ERROR * np.abs(probes[2:]).sum(axis=0).max() else None


def _draws(shard: Shard, numbers: Indices, *salts: int | str) -> Floats:
    return uniform(numbers.astype(np.uint64), shard.seed, *salts)


def _probe(shard: Shard, rows: SparseRows, sent: Floats, probe: int) -> float:
    """A random projection of the level. Levels that differ are all but sure to differ in it."""
    of_nodes = shard.remember(
        ("probe", probe), lambda: _draws(shard, shard.numbers, "node", probe) - 0.5
    )
    return float(
        rows.row_sums(sent * of_nodes.take(rows.indices))
        @ (_draws(shard, rows.rows, "row", probe) - 0.5)
    )


def _sum(
    job: Stages,
    walk: LevelWalk,
    scope: Scope,
    levels: dict[int, Messages],
    older: list[Messages],
    factors: dict[int, float],
) -> Messages:
    """Each shard adds up the entries that it sent."""
    kinds = [FRONTIER, *(level_kind(at) for at in levels if at >= walk.from_level)]
    size_kinds = [SIZES, *map(_sizes_kind, levels)]
    by_kind = {
        kind(at): each for at, each in factors.items() if at for kind in (level_kind, _sizes_kind)
    }

    def add_up(tile: Tile) -> Iterator[Block]:
        (shard,), entries = tile.shards(), tile.layout.entries
        stored, sizes = (
            StoredRows(chain(*map(shard.blocks, own)), by_kind) for own in (kinds, size_kinds)
        )
        kernel: products.Kernel = products.exact_step
        if walk.steps and factors:
            links = shard.schema.walkable()
            facts = packed_facts(shard.strengths(links), shard.strengths(links.unweighted()))
            kernel = partial(
                _thinned, facts, SUM_STEPS * walk.steps, (walk.name, shard.number), np.zeros(2)
            )
        for sources in tile.sources(entries // 8):
            yield Block.of_rows(SIZES, SparseRows.of_nodes(sources, weights=sizes.sums(sources)))
            for rows in products.reached(
                shard,
                LinkSet(()),
                products.batches(stored, iter([sources]), entries),
                kernel=kernel,
            ):
                yield products.frontier_block(shard, rows, None)

    inputs = [each.only(*kinds, *size_kinds).back() for each in (*older, *levels.values())]
    return job.run(_WALK, add_up, job.in_place(scope.span), scope.sources, *inputs)
