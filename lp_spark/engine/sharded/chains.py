"""Neighbour measures and meta paths: expand along all legs but the last, and finish with that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lp_spark.engine.build import sorting
from lp_spark.engine.sharded import products, vectors
from lp_spark.engine.sharded.finish import (
    BEST,
    SIZES,
    Fill,
    Reduction,
    Wanted,
    best_lists,
    lists_at,
)
from lp_spark.engine.sharded.products import Operands
from lp_spark.engine.sharded.scope import Masks, Scope, every_node
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile, listed_rows
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.rows import Unsorted
from lp_spark.graph.schema import LinkSet, Step
from lp_spark.kernels.arrays import places_of, runs
from lp_spark.kernels.best_lists import even_each
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.path_rows import score_rows
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Divide, Divisor, Leg
from lp_spark.measures.paths import Nearest, PathLeg, PathMeasure, everyone, product_sizes

BYTES_PER_ENTRY = 12
_RETURNS, _EXPAND, _MULTIPLY = "returns", "expand", "multiply relations"
_NEAREST = "find nearest nodes"


class Reach(NamedTuple):
    """The last step along some legs. Its frontier has been sent, unless it is the first."""

    links: LinkSet
    is_first: bool

    def at_shards(self, tile: Tile) -> Iterator[tuple[Shard, Iterator[SparseRows]]]:
        frontier = [] if self.is_first else products.tile_batches(tile)
        for shard in tile.shards():
            if self.is_first:
                yield (
                    shard,
                    products.own_rows(shard, self.links, tile.sources(tile.layout.entries // 4)),
                )
            else:
                yield shard, products.reached(shard, self.links, frontier)


@dataclass(frozen=True)
class ChainScoring:
    measure: PathMeasure | None
    links: LinkSet
    divide: Divide

    def end_sizes(self, shard: Shard) -> tuple[Floats, Floats]:
        def compute() -> tuple[Floats, Floats]:
            if self.divide == Divide.SUM:
                return (vectors.arrived(shard, _RETURNS) / 2,) * 2
            return self.measure.end_sizes(shard) if self.measure else (np.ones(shard.size),) * 2

        return shard.remember(self, compute)

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        divisor = Divisor()
        if self.divide != Divide.NOTHING:
            of_src = np.concatenate([np.zeros(shard.size), sizes])
            divisor = Divisor(self.divide.value, of_src, self.end_sizes(shard)[1])
        first, frontier = Leg(step.first.links.after(shard.size)), shard.frontier(step.first.links)
        return lambda floors, out: score_rows(
            (first,), step.last, divisor, frontier, k, floors, mask, out
        )


class ShardedChain(NamedTuple):
    """A measure, with its products of relations multiplied out."""

    legs: list[PathLeg]
    scoring: ChainScoring
    growth: Floats
    """About how many entries one source has after each of the measure's own legs."""
    returns: list[Messages]

    @staticmethod
    def of(job: Stages, measure: PathMeasure, divides: bool = True) -> "ShardedChain":
        legs, returns = measure.legs(job.schema), []
        divide = measure.divides(job.schema) if divides else Divide.NOTHING
        growth = growth_along(job, legs)
        if divide == Divide.SUM:
            half = _shortened(job, measure, legs[: len(legs) // 2])
            returns = _returns(job, half, legs[len(legs) // 2], growth[len(legs) // 2 - 1])
        legs = _shortened(job, measure, legs)
        for nearest in filter(None, (leg.nearest for leg in legs)):
            if nearest.step.relation not in job.products:
                job.products[nearest.step.relation] = [nearest_links(job, nearest, nearest.step)]
        return ShardedChain(legs, ChainScoring(measure, legs[-1].links, divide), growth, returns)

    @property
    def frontier_bytes(self) -> float:
        return BYTES_PER_ENTRY * self.growth[:-1].max(initial=1)


def best(job: Stages, measure: PathMeasure, scope: Scope, wanted: Wanted) -> list[Messages]:
    return reduced(job, measure, scope, best_lists(job, wanted))


def reduced(job: Stages, measure: PathMeasure, scope: Scope, reduce: Reduction) -> list[Messages]:
    chain = ShardedChain.of(job, measure)
    scoring, sizes = chain.scoring, []
    if scoring.divide != Divide.NOTHING:

        def send_sizes(shard: Shard) -> Iterator[Block]:
            return source_values(shard, scoring.end_sizes(shard)[0])

        sizes = [
            job.at_shards(_EXPAND, send_sizes, scope.sources, *chain.returns, links=True),
            *chain.returns,
        ]

    def rank(wave: Scope) -> list[Messages]:
        inputs = [expand(job, chain.legs, wave), *sizes]
        return [reduce(scoring, wave, inputs, wave.size * chain.growth[-1])]

    return scope.in_waves(job, chain.frontier_bytes, rank)


def own_sources(shard: Shard) -> Indices:
    """Those of the listed sources whose ids hash to this shard."""
    spans = (shard.partition.span(each, shard.number) for each in shard.partition.types)
    rows = [part for span in spans for part in listed_rows(shard.blocks(SOURCES), span, shard.size)]
    return np.concatenate([np.empty(0, np.int32), *rows])


def source_values(shard: Shard, values: Floats) -> Iterator[Block]:
    """A source that is not in the graph gets the last value, which is that of an unknown end."""
    sources = own_sources(shard)
    yield Block.of_rows(SIZES, SparseRows.of_nodes(sources, weights=values[shard.local(sources)]))


def starting_rows(shard: Shard, span: range) -> SparseRows:
    """A frontier that has not moved yet."""
    sources = own_sources(shard)
    own = sources[(sources >= span.start) & (sources < span.stop)]
    return SparseRows.of_nodes(own, indices=shard.local(own), weights=np.ones(len(own)))


def expand(job: Stages, legs: Sequence[PathLeg], scope: Scope) -> Messages:
    """The frontier that the last leg leaves from, with that leg's scale multiplied in."""
    span, scale = scope.span, legs[-1].scale
    if len(legs) == 1:

        def start(shard: Shard) -> Iterator[Block]:
            yield products.frontier_block(shard, starting_rows(shard, span), scale(shard))

        return job.at_shards(_EXPAND, start, scope.sources, links=True)
    reach, inputs = reaching(job, legs[:-1], scope)

    def step(tile: Tile) -> Iterator[Block]:
        for shard, pieces in reach.at_shards(tile):
            scales = scale(shard)
            yield from (products.frontier_block(shard, rows, scales) for rows in pieces)

    sent = sum(each.total("sent") for each in inputs)
    frontier = job.run(_EXPAND, step, job.tiling(span, sent, sent), scope.sources, *inputs)
    job.free(*inputs)
    return frontier


def reaching(job: Stages, legs: Sequence[PathLeg], scope: Scope) -> tuple[Reach, list[Messages]]:
    is_first = len(legs) == 1 and legs[0].scale is everyone
    return Reach(legs[-1].links, is_first), [] if is_first else [expand(job, legs, scope)]


def growth_along(job: Stages, legs: Sequence[PathLeg]) -> Floats:
    """From the degrees alone. A link leads to a node in proportion to that node's degree."""
    sizes, size, statistics = [], 1.0, job.statistics
    for at, leg in enumerate(legs):
        if leg.nearest:
            sizes.append(size := size * leg.nearest.k)
            continue
        steps = [statistics.steps[each] for each in leg.links.steps]
        links, squares = (
            sum(each.links for each in steps),
            sum(each.squared_degrees for each in steps),
        )
        mean = links / statistics.nodes[job.schema.target.src_type]
        size = min(size * (len(steps) * squares / max(links, 1) if at else mean), links)
        sizes.append(size)
    return np.array(sizes)


def _shortened(job: Stages, measure: PathMeasure, legs: list[PathLeg]) -> list[PathLeg]:
    def sizes(legs: list[PathLeg]) -> Floats:
        counted = job.at_shards(
            _MULTIPLY, lambda shard: [to_driver(sizes=product_sizes(shard, legs))], links=True
        )
        return np.sum(counted.values("sizes"), axis=0)

    return measure.shortened(job.schema, legs, sizes, partial(_multiply, job))


def _multiply(job: Stages, left: PathLeg, right: PathLeg, step: Step) -> None:
    if step.relation in job.products:
        return
    back = step._replace(reverse=not step.reverse)

    def multiply(tile: Tile) -> Iterator[Block]:
        for shard, pieces in reach.at_shards(tile):
            for rows in (each.where(each.weights > 0) for each in pieces):
                yield Block.of_rows(sorting.links_kind(step), rows, shard.number, EVERY_NODE)
                for owner, part in shard.partition.by_owner(rows):
                    ends = (
                        shard.numbers.take(part.indices),
                        shard.partition.local(owner, part.entry_rows),
                    )
                    yield sorting.to_sort(
                        Unsorted(back, *ends, False, {"weights": part.weights}), owner
                    )

    with job.freeing() as results:
        scope = every_node(job, job.schema.ends(left.path[0])[0])
        reach, inputs = reaching(job, [PathLeg(left.links), right], scope)
        forward = job.run(_MULTIPLY, multiply, job.in_place(), scope.sources, *inputs)
        results += [
            forward.only(sorting.links_kind(step)),
            job.run(_MULTIPLY, partial(_sort, [back]), job.in_place(), forward, links=False),
        ]
    job.products[step.relation] = results


def nearest_links(
    job: Stages,
    nearest: Nearest,
    ahead: Step,
    column: str = "weights",
    rank: Callable[[Stages, Any, Scope, Wanted], list[Messages]] = best,
) -> Messages:
    """As a shard stores a relation, in both directions, with the scores in `column`."""
    back = ahead._replace(reverse=True)

    def send(shard: Shard) -> Iterator[Block]:
        sources, partition = shard.own(nearest.node_type), shard.partition
        for run in runs(shard.stored(BEST).counts(sources), shard.layout.entries // 2):
            lists = lists_at(shard, BEST, sources[run], nearest.k)
            even_each(lists.indptr, lists.weights)
            src, dst, weights = lists.entry_rows, lists.indices, {column: lists.weights}
            turned = Unsorted(back, dst, shard.local(src), False, weights)
            yield from [sorting.to_sort(turned, shard.number)] * bool(lists.size)
            for owner, own in enumerate(places_of(partition.owners(dst), partition.shards)):
                ends = src[own], partition.local(owner, dst[own])
                piece = Unsorted(ahead, *ends, False, {column: lists.weights[own]})
                yield from [sorting.to_sort(piece, owner)] * bool(len(own))

    with job.freeing() as results:
        alike = job.on(job.engine.comparing(nearest.node_type))
        scope = every_node(alike, nearest.node_type)
        sent = job.at_shards(
            _NEAREST, send, *rank(alike, nearest.measure, scope, Wanted(nearest.k))
        )
        sort = partial(_sort, [ahead, back])
        results.append(job.run(_NEAREST, sort, job.in_place(), sent, links=False))
    return results[0]


def _sort(steps: Sequence[Step], tile: Tile) -> Iterator[Block]:
    (shard,) = tile.shards()
    for step in steps:
        pieces = sorting.unsorted(tile.received, step)
        yield from sorting.sorted_blocks(step, pieces, shard.size, shard.number, tile.layout.budget)


def _returns(job: Stages, half: list[PathLeg], turn: PathLeg, entries: float) -> list[Messages]:
    """The terms of each node's count of paths to itself, at that node's shard."""

    def terms(reach: Reach, tile: Tile) -> Iterator[Block]:
        for shard, pieces in reach.at_shards(tile):
            scale = turn.scale(shard)
            for rows in pieces:
                squares = rows.weights**2 * scale.take(rows.indices)
                yield from shard.to_owners(_RETURNS, rows._replace(columns={"weights": squares}))

    def add_up(shard: Shard) -> Iterator[Block]:
        sums = vectors.arrived(shard, _RETURNS)
        rows = SparseRows.of_nodes(shard.numbers[sums > 0], weights=sums[sums > 0])
        yield Block.of_rows(_RETURNS, rows, shard.number, EVERY_NODE)

    def count(wave: Scope) -> list[Messages]:
        reach, inputs = reaching(job, half, wave)
        sent = job.run(
            _EXPAND, partial(terms, reach), job.in_place(wave.span), wave.sources, *inputs
        )
        return [job.at_shards(_EXPAND, add_up, sent)]

    scope = every_node(job, job.schema.target.src_type)
    return scope.in_waves(job, BYTES_PER_ENTRY * entries, count)
