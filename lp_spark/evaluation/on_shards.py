"""A protocol's questions, answered shard by shard.

The last product of a ranking is taken twice: once for the test links' scores, and once to count
the scores above them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.finish import SIZES, Scoring
from lp_spark.engine.sharded.measures import fitted
from lp_spark.engine.sharded.node_measures import NodeScoring
from lp_spark.engine.sharded.pairs import ShardedPairs, pair_blocks
from lp_spark.engine.sharded.scope import Masks, Scope, these_nodes
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block, arrays_to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.evaluation.candidates import Candidates, EndValues
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer
from lp_spark.evaluation.pair_protocol import PairProtocol
from lp_spark.evaluation.protocol import Protocol, Settings
from lp_spark.evaluation.ranking_protocol import RankingAnswer, RankingProtocol
from lp_spark.evaluation.tally import Tally
from lp_spark.holdout.sampling import Sampled
from lp_spark.kernels.arrays import stable_order
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.ordered import Queue, combined
from lp_spark.kernels.row_products import in_pieces
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import ALL, rounded
from lp_spark.measures.base import Measure

_STAGE = "score and count"


def ask(job: Stages, protocol: Protocol, measure: Measure, scope: Scope) -> Any:
    """What `protocol.ask` gives for all the portions together."""
    with job.freeing():
        ready, for_rankings, for_pairs = fitted(job, measure)
        score = partial(_of_pairs, job, partial(for_pairs.scored, job, ready))
        if isinstance(protocol, PairProtocol):
            return score(protocol.pairs)
        assert isinstance(protocol, RankingProtocol)
        listed = these_nodes(job, protocol.sampled.nodes, scope)
        found = for_rankings.reduced(job, ready, listed, partial(_tallies, job, protocol))
        tallies = [each for wave in found for each in wave.notes if "tied" in each]
        return RankingAnswer(tallies, score(protocol.pairs) if protocol.pairs else None)


def _of_pairs(job: Stages, scored: Callable, pairs: LabelledPairs) -> PairAnswer:
    order = stable_order(pairs.src)
    src, dst = pairs.src[order], pairs.dst[order]

    def own(shard: Shard) -> Iterator[np.ndarray]:
        here, most = np.flatnonzero(shard.local(src) >= 0), shard.layout.entries // 2
        return (here[start : start + most] for start in range(0, len(here), most))

    def send(shard: Shard) -> Iterator[Block]:
        return (block for here in own(shard) for block in pair_blocks(shard, src[here], dst[here]))

    def collect(shard: Shard) -> Iterator[Block]:
        for here, chunk in zip(own(shard), numbering.chunks(shard), strict=True):
            values = np.where(chunk.src == chunk.dst, np.nan, scores(shard, chunk))
            yield arrays_to_driver(places=here, scores=rounded(values))

    sent = ShardedPairs(job, job.at_shards(_STAGE, send))
    numbering, (terms, scores) = sent.numbering, scored(sent, "score")
    found = job.at_shards(_STAGE, collect, sent.blocks, *terms)
    return order[found.joined("places")], found.joined("scores", float)


def _tallies(
    job: Stages,
    protocol: RankingProtocol,
    scoring: Scoring,
    wave: Scope,
    inputs: Sequence[Messages],
    work: float,
) -> Messages:
    read = wave.sources, protocol.roles, *wave.masks, *inputs
    run = partial(_Pass, protocol.sampled, protocol.settings, scoring)
    found = job.run(_STAGE, run(None), job.in_place(wave.span), *read)
    scores = np.full(len(protocol.degrees), np.nan)
    scores[found.joined("links")] = found.joined("scores", float)
    return job.run(_STAGE, run(scores), job.in_place(wave.span), *read)


class _Pass:
    """Without the links' scores it finds those, and with them it counts."""

    def __init__(
        self, sampled: Sampled, settings: Settings, scoring: Scoring, scores: Floats | None
    ) -> None:
        self._sampled, self._settings, self._scoring = sampled, settings, scoring
        self._scores = scores

    def __call__(self, tile: Tile) -> Iterator[Block]:
        (shard,), tally = tile.shards(), Tally(self._sampled)
        if self._scores is not None:
            tally.score = self._scores
        sizes = StoredRows(tile.received(SIZES))
        for batch in products.tile_batches(tile):
            if isinstance(self._scoring, NodeScoring):
                self._in_order(shard, tally, batch.rows.rows, sizes.sums(batch.rows.rows))
                continue
            for step in products.operands(shard, self._scoring.links, batch):
                self._product(shard, tally, step, sizes.sums(step.sources))
        if self._scores is None:
            links = np.flatnonzero(~np.isnan(tally.score))
            yield arrays_to_driver(links=links, scores=tally.score[links])
        else:
            yield arrays_to_driver(**tally.columns())

    def _in_order(self, shard: Shard, tally: Tally, sources: Indices, of_src: Floats) -> None:
        assert isinstance(self._scoring, NodeScoring)
        measure, places = self._scoring.measure, self._sampled.places(sources)
        of_dst = measure.end_values(shard)[1]
        if self._scores is None:
            links, rows, dst = tally.links_at(shard, places)
            scores = combined(of_src[rows], of_dst[dst], measure.wraps)
            tally.score[links] = np.where(scores > 0, rounded(scores), np.nan)
            return
        candidates, own = Candidates.at(shard, self._settings, sources)
        queue = Queue.of(of_dst, candidates.mask.allowed[: shard.size], candidates.mask.groups)
        ends = EndValues(of_src, of_dst, measure.wraps, queue)
        tally.count_in_order(shard, candidates, places, own, ends)

    def _product(self, shard: Shard, tally: Tally, step: products.Operands, sizes: Floats) -> None:
        candidates, own = Candidates.at(shard, self._settings, step.sources)
        masks = shard.remember(Masks, lambda: Masks(shard, self._settings.within))
        fill = self._scoring(shard, masks, step, candidates.mask, sizes, ALL)

        def fill_rest(out: ScoreRows) -> int:
            return fill(np.full(len(out.sources), -np.inf), out._replace(sources=own[out.sources]))

        for piece in in_pieces(len(own), shard.size, shard.layout.entries, fill_rest):
            places = self._sampled.places(step.sources[piece.sources])
            found = piece._replace(sources=own[piece.sources])
            if self._scores is None:
                links, rows, dst = tally.links_at(shard, places)
                tally.score[links] = rounded(found.at(found.sources[rows], dst, shard.size, np.nan))
            else:
                tally.count(shard, candidates, places, found)
