"""Katz and RWR: the summed levels, finished with one more product.

Thinning leaves noise in that product, so the best candidates are scored again from one step
further back: as the sum over the links into each.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lp_spark.engine.run_log import note
from lp_spark.engine.sharded import levels, products
from lp_spark.engine.sharded.chain_pairs import with_rows
from lp_spark.engine.sharded.chains import BYTES_PER_ENTRY, ChainScoring
from lp_spark.engine.sharded.finish import (
    SIZES,
    Fill,
    Reduction,
    Scoring,
    Wanted,
    best_lists,
    finish,
    lists_at,
)
from lp_spark.engine.sharded.levels import LevelWalk
from lp_spark.engine.sharded.pairs import Chunk, ShardedPairs, pair_blocks, spread_chunks
from lp_spark.engine.sharded.products import FRONTIER, Operands
from lp_spark.engine.sharded.radius import find_radius
from lp_spark.engine.sharded.scope import Masks, Scope
from lp_spark.engine.sharded.shard import Matrix, Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages, Tile, listed_rows
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.arrays import lowest_in_groups, runs, span_of, stable_order
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.row_products import meetings, renumbered
from lp_spark.kernels.score_rows import ScoreRows, replace_scores
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import Divide, Leg
from lp_spark.kernels.top_k import rounded
from lp_spark.kernels.walks.ranking import SPARE_CANDIDATES
from lp_spark.measures.katz import KATZ_ACCURACY, Katz
from lp_spark.measures.rwr import RWR, RWR_ACCURACY
from lp_spark.measures.scorers.walk_fitting import is_exact

# The first thinned level takes this many steps over the tolerance, and the tail may hold this
# many times the tolerance. Together they find about as much of the top 10 as one shard does.
STEPS_TIMES_TOLERANCE, TAIL_OVER_TOLERANCE = 250, 25
# With fewer links than this many times the steps, mass that has spread thin comes back to the hubs.
# Such a graph gets twice the steps.
SMALL_GRAPH = 40
_MOST_LEAST_LEVELS = 22
_USUAL_K = 10
_CANDIDATES, _CLOSER, _TERMS, REFINE = "candidates", "closer scores", "terms", "refine"


def fit(job: Stages, measure: RWR | Katz) -> LevelWalk:
    if isinstance(measure, Katz):
        beta = _damping(job, measure)
        walk = LevelWalk(measure.label, lambda facts: np.full(facts.size, beta), None, None)
    else:
        small = measure.accuracy(job.statistics.node_count).small_score
        walk = LevelWalk(measure.label, measure.scale, measure.restart, None, small_score=small)
    if not (tolerance := _tolerance(job, measure)):
        note(f"{measure.label} is exact.")
        return walk
    note(f"{measure.label} is approximate (tolerance {tolerance:g}).")
    return replace(walk, steps=_first_steps(job, tolerance), tail=TAIL_OVER_TOLERANCE * tolerance)


def _damping(job: Stages, measure: Katz) -> float:
    links = job.schema.walkable()

    def heaviest() -> float:
        def find(shard: Shard) -> Iterator[Block]:
            return (to_driver(weight=each.matrix.values.max()) for each in shard.pieces(links))

        return max(job.at_shards("find λmax", find, links=True).values("weight"), default=0)

    linked, directed = job.statistics.linked(links), job.schema.target.directed
    beta, line = measure.damping(directed, linked, partial(find_radius, job), heaviest)
    note(line)
    return beta


def _tolerance(job: Stages, measure: RWR | Katz) -> float:
    """0 if the walk is exact."""
    nodes, entries = job.statistics.node_count, job.statistics.entries(job.schema.walkable())
    if is_exact(measure.tolerance, nodes, entries):
        return 0
    usual = KATZ_ACCURACY if isinstance(measure, Katz) else RWR_ACCURACY
    return measure.tolerance or usual.tolerance


def _first_steps(job: Stages, tolerance: float) -> float:
    steps = STEPS_TIMES_TOLERANCE / tolerance
    is_small = job.statistics.entries(job.schema.walkable()) < SMALL_GRAPH * steps
    return 2 * steps if is_small else steps


def finer(walk: LevelWalk, times: float) -> LevelWalk:
    return replace(walk, steps=walk.steps and walk.steps * times, tail=walk.tail / times)


def steps_per_source(job: Stages, measure: RWR | Katz) -> float:
    """Over all its levels, of which an exact walk takes about a hundred."""
    exact, tolerance = (
        100.0 * job.statistics.entries(job.schema.walkable()),
        _tolerance(job, measure),
    )
    return min(12 * _first_steps(job, tolerance), exact) if tolerance else exact


def best(job: Stages, walk: LevelWalk, scope: Scope, wanted: Wanted) -> list[Messages]:
    candidates = _candidates_for(wanted)

    def rank(scoring: Scoring, wave: Scope, inputs: Sequence[Messages], work: float) -> Messages:
        lists = finish(job, scoring, wave, candidates, inputs, work)
        return _refined(job, walk, wave, lists, list(inputs), wanted, candidates.k)

    return _summed(job, walk, scope, wanted.k, rank if walk.steps else best_lists(job, wanted))


def reduced(job: Stages, walk: LevelWalk, scope: Scope, reduce: Reduction) -> list[Messages]:
    """Every score, with the highest as close as they are in a ranking."""
    candidates = _candidates_for(Wanted(_USUAL_K))

    def correct(scoring: Scoring, wave: Scope, inputs: Sequence[Messages], work: float) -> Messages:
        lists = finish(job, scoring, wave, candidates, inputs, work)
        closer = _refined(job, walk, wave, lists, list(inputs), candidates, candidates.k)
        sent = job.at_shards(REFINE, _to_every_shard, closer)
        return reduce(_Corrected(scoring), wave, [*inputs, sent], work)

    return _summed(job, walk, scope, _USUAL_K, correct if walk.steps else reduce)


def _candidates_for(wanted: Wanted) -> Wanted:
    return Wanted(wanted.k + wanted.k // 2 + SPARE_CANDIDATES, wanted.overall, _CANDIDATES)


def _summed(
    job: Stages, walk: LevelWalk, scope: Scope, k: int, reduce: Reduction
) -> list[Messages]:
    scoring = ChainScoring(None, job.schema.walkable(), Divide.PRODUCT)
    walk = replace(walk, least_levels=min(max(k + 2, 5), _MOST_LEAST_LEVELS))

    def in_wave(wave: Scope) -> list[Messages]:
        frontier, sizes, _ = levels.sum_levels(job, walk, wave)
        return [reduce(scoring, wave, [frontier, sizes], frontier.total("sent"))]

    return scope.in_waves(job, bytes_per_source(job, walk), in_wave)


def _to_every_shard(shard: Shard) -> Iterator[Block]:
    for rows in shard.stored(_CANDIDATES).within(EVERY_NODE, ["indices", "weights"]):
        yield Block.of_rows(_CLOSER, rows)


@dataclass(frozen=True)
class _Corrected:
    """Whole rows of scores, in which those that were scored again replace the first ones."""

    scoring: Scoring

    @property
    def links(self) -> LinkSet:
        return self.scoring.links

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        fill, closer = (
            self.scoring(shard, masks, step, mask, sizes, k),
            shard.stored(_CLOSER).take(step.sources),
        )
        own = renumbered(closer.matrix, shard.local(closer.indices))

        def corrected(floors: Floats, out: ScoreRows) -> int:
            count = fill(floors, out)
            done = out._replace(sources=out.sources[:count] - np.int32(shard.size))
            replace_scores(done, own, shard.frontier().sums)
            return count

        return corrected


def bytes_per_source(job: Stages, walk: LevelWalk) -> float:
    """Of the levels that are kept until they are added up."""
    nodes, entries = job.statistics.node_count, job.statistics.entries(job.schema.walkable())
    return BYTES_PER_ENTRY * min(26 * nodes, 4 * (walk.steps or np.inf) * nodes / entries)


def _refined(
    job: Stages,
    walk: LevelWalk,
    scope: Scope,
    lists: Messages,
    summed: list[Messages],
    wanted: Wanted,
    k: int,
) -> Messages:
    def as_pairs(shard: Shard) -> Iterator[Block]:
        sources = shard.own(shard.schema.target.src_type)
        for run in runs(shard.stored(_CANDIDATES).counts(sources), shard.layout.entries // 2):
            if (own := lists_at(shard, _CANDIDATES, sources[run], k)).size:
                yield from pair_blocks(shard, own.entry_rows, own.indices)
                yield shard.to_itself("ids", ids=own.columns["ids"])

    def meet(tile: Tile) -> Iterator[Block]:
        for shard in tile.shards():
            inward = partial(with_rows, shard, shard.schema.walkable(reverse=True))
            scale = walk.scale(shard)
            yield from meet_ends(tile, shard, [FRONTIER], tile.span, _TERMS, inward, scale)

    def rank_again(shard: Shard) -> Iterator[Block]:
        for chunk, ids in zip(numbering.chunks(shard), shard.blocks("ids"), strict=True):
            scores = shard.stored(_TERMS).sums(chunk.numbers) / source_sizes(shard, chunk)
            by_node = stable_order(chunk.dst)  # ties go to the lower number
            order = by_node[
                lowest_in_groups(chunk.src[by_node], -rounded(scores[by_node]), wanted.k)
            ]
            columns = {
                "indices": chunk.dst[order],
                "weights": scores[order],
                "ids": ids["ids"].take(order),
            }
            yield Block.of_rows(
                wanted.kind, SparseRows.of_entries(chunk.src[order], **columns), shard.number
            )

    pairs = ShardedPairs(job, job.at_shards(REFINE, as_pairs, lists))
    numbering, sent = pairs.numbering, summed[0].total("sent")
    terms = job.run(REFINE, meet, job.tiling(scope.span, sent, sent), summed[0], pairs.spread)
    return job.at_shards(REFINE, rank_again, pairs.sent, terms, *summed[1:])


def meet_ends(
    tile: Tile,
    shard: Shard,
    forward: list[str],
    span: range,
    kind: str,
    ends: Callable[[Chunk], Iterator[tuple[Chunk, Matrix]]],
    scale: Floats,
) -> Iterator[Block]:
    """For each pair, the next level of its `forward` frontier, times its row of `ends`."""
    entries = tile.layout.entries
    sources = listed_rows(shard.blocks(SOURCES), span, entries // 8)
    for batch in products.batches(shard.stored(*forward), sources, entries // 2):
        for step in products.operands(shard, shard.schema.walkable(), batch):
            frontier = shard.frontier(step.first.links)
            for whole in spread_chunks(shard, span_of(step.sources)):
                for chunk, (links, places) in ends(whole):
                    src = np.searchsorted(step.sources, chunk.src).astype(np.int32)
                    sums = meetings(
                        (step.first,), step.last, frontier, Leg(links, scale), src, places
                    )
                    yield chunk.take(sums > 0).values(kind, sums[sums > 0])


def source_sizes(shard: Shard, chunk: Chunk) -> Floats:
    sources, places = np.unique(chunk.src, return_inverse=True)
    return shard.stored(SIZES).sums(sources)[places]
