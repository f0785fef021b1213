"""A protocol's questions, answered shard by shard.

The last product of a ranking is taken twice: once for the test links' scores, and once to count
the scores above them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lp_spark.engine.run_log import note
from lp_spark.engine.sharded import products
from lp_spark.engine.sharded.finish import SIZES, Fill, Scoring
from lp_spark.engine.sharded.levels import LevelWalk
from lp_spark.engine.sharded.measures import fitted
from lp_spark.engine.sharded.node_measures import NodeScoring
from lp_spark.engine.sharded.pairs import scores_on_driver
from lp_spark.engine.sharded.scope import Masks, Scope, these_nodes
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block, arrays_to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.evaluation.candidates import Candidates, EndValues, suggestible
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer
from lp_spark.evaluation.pair_protocol import PairProtocol
from lp_spark.evaluation.protocol import Protocol, Settings
from lp_spark.evaluation.ranking_protocol import RankingAnswer, RankingProtocol
from lp_spark.evaluation.tally import Tally, pairs_at
from lp_spark.holdout.sampling import Sampled
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.ordered import Queue, combined
from lp_spark.kernels.row_products import in_pieces
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import ALL, rounded
from lp_spark.measures.base import Measure

_STAGE = "score and count"


class _Asked(NamedTuple):
    """The pairs whose scores are read from a ranking. The test links come first."""

    src: Indices
    dst: Indices


def ask(job: Stages, protocol: Protocol, measure: Measure, scope: Scope) -> Any:
    """What `protocol.ask` gives for all the portions together."""
    with job.freeing():
        ready, for_rankings, for_pairs = fitted(job, measure)
        score = partial(_of_pairs, job, partial(for_pairs.scored, job, ready))
        if isinstance(protocol, PairProtocol):
            return score(protocol.pairs)
        assert isinstance(protocol, RankingProtocol)
        sampled, pairs = protocol.sampled, protocol.pairs
        asked = _Asked(sampled.src, sampled.links.indices)
        # Meeting from both ends would take a walk from every target too.
        is_read_off = pairs is not None and isinstance(ready, LevelWalk) and bool(ready.steps)
        if pairs and is_read_off:
            asked = _Asked(np.append(asked.src, pairs.src), np.append(asked.dst, pairs.dst))
            note(f"The AUC of {measure.label} is from its rankings, in which far pairs score 0.")
        scores = np.full(len(asked.src), np.nan)
        count = partial(_tallies, job, protocol, asked, scores)
        found = for_rankings.reduced(job, ready, these_nodes(job, sampled.nodes, scope), count)
        tallies = [each for wave in found for each in wave.notes if "tied" in each]
        if is_read_off:
            of_pairs = np.nan_to_num(scores[len(sampled.src) :])
            return RankingAnswer(tallies, (np.arange(len(of_pairs)), of_pairs))
        return RankingAnswer(tallies, score(pairs) if pairs else None)


def _of_pairs(job: Stages, scored: Callable, pairs: LabelledPairs) -> PairAnswer:
    scores = scores_on_driver(job, scored, pairs.src, pairs.dst)
    return np.arange(len(scores)), rounded(np.where(pairs.src == pairs.dst, np.nan, scores))


def _tallies(
    job: Stages,
    protocol: RankingProtocol,
    asked: _Asked,
    scores: Floats,
    scoring: Scoring,
    wave: Scope,
    inputs: Sequence[Messages],
    work: float,
) -> Messages:
    """It fills in the `scores` of the wave's pairs."""
    sampled, read = protocol.sampled, (wave.sources, *protocol.roles, *wave.masks, *inputs)
    places = sampled.places(asked.src)
    pairs, own = (
        Adjacency.from_pairs(len(sampled.nodes), places, asked.dst),
        _Pass(sampled, protocol.settings, scoring),
    )
    found = job.run(_STAGE, partial(own.scores_of, pairs), job.in_place(wave.span), *read)
    of_wave = np.full(len(pairs.indices), np.nan)
    of_wave[found.joined("pairs")] = found.joined("scores", float)
    np.fmax(scores, of_wave[pairs.positions(places, asked.dst)], out=scores)
    of_links = scores[: len(sampled.src)]
    return job.run(_STAGE, partial(own.counts, of_links), job.in_place(wave.span), *read)


class _Pass(NamedTuple):
    """One shard's part of the last product."""

    sampled: Sampled
    settings: Settings
    scoring: Scoring

    def scores_of(self, pairs: Adjacency, tile: Tile) -> Iterator[Block]:
        (shard,) = tile.shards()
        if isinstance(self.scoring, NodeScoring):
            for places, ends in self._end_values(tile, shard, self.scoring):
                numbers, rows, dst = pairs_at(shard, pairs, places)
                scores = combined(ends.of_src[rows], ends.of_dst[dst], ends.wraps)
                yield arrays_to_driver(
                    pairs=numbers[scores > 0], scores=rounded(scores[scores > 0])
                )
            return
        for places, _, found in self._rows(tile, shard):
            numbers, rows, dst = pairs_at(shard, pairs, places)
            if len(dst):
                scores = found.at(found.sources[rows], dst, shard.size, np.nan)
                yield arrays_to_driver(pairs=numbers, scores=rounded(scores))

    def counts(self, of_links: Floats, tile: Tile) -> Iterator[Block]:
        (shard,), tally = tile.shards(), Tally(self.sampled)
        tally.score = of_links
        if isinstance(self.scoring, NodeScoring):
            for places, ends in self._end_values(tile, shard, self.scoring):
                candidates, own = Candidates.at(shard, self.settings, self.sampled.nodes[places])
                tally.count_in_order(shard, candidates, places, own, ends)
        else:
            for places, candidates, found in self._rows(tile, shard):
                tally.count(shard, candidates, places, found)
        yield arrays_to_driver(**tally.columns())

    def _end_values(
        self, tile: Tile, shard: Shard, scoring: NodeScoring
    ) -> Iterator[tuple[Indices, EndValues]]:
        sizes, of_dst = StoredRows(tile.received(SIZES)), scoring.measure.end_values(shard)[1]
        queue = Queue.of(of_dst, suggestible(shard), Masks(shard, self.settings.within).groups)
        for sources in tile.sources(shard.layout.entries // 8):
            ends = EndValues(sizes.sums(sources), of_dst, scoring.measure.wraps, queue)
            yield self.sampled.places(sources), ends

    def _rows(self, tile: Tile, shard: Shard) -> Iterator[tuple[Indices, Candidates, ScoreRows]]:
        sizes, masks = StoredRows(tile.received(SIZES)), Masks(shard, self.settings.within)
        for batch in products.tile_batches(tile):
            for step in products.operands(shard, self.scoring.links, batch):
                candidates, own = Candidates.at(shard, self.settings, step.sources)
                fill = self.scoring(
                    shard, masks, step, candidates.mask, sizes.sums(step.sources), ALL
                )
                for piece in in_pieces(
                    len(own), shard.size, shard.layout.entries, partial(_fill_rest, fill, own)
                ):
                    places = self.sampled.places(step.sources[piece.sources])
                    yield places, candidates, piece._replace(sources=own[piece.sources])


def _fill_rest(fill: Fill, sources: Indices, out: ScoreRows) -> int:
    return fill(np.full(len(out.sources), -np.inf), out._replace(sources=sources[out.sources]))
