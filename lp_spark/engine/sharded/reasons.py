"""Seeking each reason for some pairs. A middle node's shard sends its best few, and their count."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from lp_spark.engine.results.explaining import Found, explanations, lacking
from lp_spark.engine.sharded.chain_pairs import Terms, meet
from lp_spark.engine.sharded.chains import ShardedChain
from lp_spark.engine.sharded.pairs import Chunk, Numbering, ShardedPairs
from lp_spark.engine.sharded.scope import EXCLUDED, Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.coding import TEXT
from lp_spark.graph.partition import EVERY_NODE, UNKNOWN
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct, lowest_in_groups, runs, span_of, stable_order
from lp_spark.kernels.best_lists import joined
from lp_spark.kernels.compiled import Flags, Offsets
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.measures.reasons import NAMED, Reason

_STAGE, _STARTS = "find reasons", "starts"


def seek(
    job: Stages, reasons: Sequence[Reason], pairs: ShardedPairs, masks: Sequence[Messages] = ()
) -> list[Messages]:
    """What `explained` reads at the pairs' shards."""
    found, target = list[Messages](), job.schema.target
    for at, reason in enumerate(reasons):
        if not reason.chain:
            continue
        with job.freeing() as results:
            send = partial(_spread, pairs.numbering, reasons[: at + 1])
            spread = job.at_shards(_STAGE, send, pairs.blocks, *found * reason.is_last_resort)
            if spread.total("sought"):
                listed = job.at_shards(_STAGE, _list_starts, spread.only(_STARTS))
                span = job.partition.span(
                    target.dst_type if reason.is_backwards else target.src_type
                )
                scope = Scope(listed, span, listed.total(_STARTS), [])
                chain = ShardedChain.of(job, reason.chain, divides=False)
                results += meet(job, chain, spread, scope, partial(_best_middles, at), *masks)
        found += results
    return found


def explained(shard: Shard, reasons: Sequence[Reason], chunk: Chunk) -> dict[str, pa.Array]:
    counts = _counts(shard, reasons, chunk)
    found = [Found(own, _names(shard, at, chunk)) for at, own in enumerate(counts)]
    return explanations(reasons, found)


def _kind(at: int) -> str:
    return f"reason {at}"


def _is_sought(reason: Reason, earlier: list[Offsets], chunk: Chunk) -> Flags:
    return lacking(earlier * reason.is_last_resort, len(chunk.src)) & (chunk.src != chunk.dst)


def _counts(shard: Shard, reasons: Sequence[Reason], chunk: Chunk) -> list[Offsets]:
    found = list[Offsets]()
    for at, reason in enumerate(reasons):
        counts = _is_sought(reason, found, chunk) * np.int64(not reason.chain)
        for part in shard.stored(_kind(at)).within(span_of(chunk.numbers), ["counts"]):
            np.add.at(counts, part.entry_rows - chunk.numbers[0], part.columns["counts"])
        found.append(counts)
    return found


def _names(shard: Shard, at: int, chunk: Chunk) -> pa.Array:
    best = np.empty(0, np.int32), np.empty(0), pa.array([], TEXT)
    for part in shard.stored(_kind(at)).within(span_of(chunk.numbers)):
        more = part.entry_rows, part.weights, part.columns["names"]
        numbers, values, names = (joined(*both) for both in zip(best, more, strict=True))
        kept = lowest_in_groups(numbers, -values, NAMED)
        best = numbers[kept], values[kept], names.take(kept)
    return best[2]


def _spread(numbering: Numbering, reasons: Sequence[Reason], shard: Shard) -> Iterator[Block]:
    """The pairs for the last reason go to every shard, in order of the end that it starts from."""
    *earlier, reason = reasons
    for chunk in numbering.chunks(shard):
        is_known = np.maximum(chunk.src, chunk.dst) < shard.partition.span(UNKNOWN).start
        chunk = chunk.take(_is_sought(reason, _counts(shard, earlier, chunk), chunk) & is_known)
        if reason.is_backwards:
            chunk = chunk._replace(src=chunk.dst, dst=chunk.src).take(stable_order(chunk.dst))
        if len(chunk.src):
            yield chunk.spread(span_of(chunk.src))
            yield from shard.to_owners(_STARTS, SparseRows.of_nodes(distinct(chunk.src)))
            yield to_driver(sought=len(chunk.src))


def _list_starts(shard: Shard) -> Iterator[Block]:
    is_start = np.zeros(shard.size, np.bool_)
    for part in shard.stored(_STARTS).within(EVERY_NODE, columns=()):
        is_start[shard.local(part.rows)] = True
    yield Block.of_rows(SOURCES, SparseRows.of_nodes(shard.numbers[is_start]))
    yield to_driver(starts=int(is_start.sum()))


def _best_middles(at: int, shard: Shard, terms: Terms) -> Block:
    """A pair's count stands with the first of its nodes."""
    own = np.flatnonzero((terms.values > 0) & ~_is_excluded(shard, terms))
    _, counts = np.unique(terms.pairs.numbers[own], return_counts=True)
    own = own[lowest_in_groups(terms.pairs.numbers[own], -terms.values[own], NAMED)]
    rows = SparseRows.of_entries(
        terms.pairs.numbers[own],
        weights=terms.values[own],
        names=shard.nodes.names(terms.middles[own]),
        counts=np.zeros(len(own), np.int32),
    )
    rows.columns["counts"][rows.indptr[:-1]] = counts
    return Block.of_rows(_kind(at), rows, terms.pairs.owner)


def _is_excluded(shard: Shard, terms: Terms) -> Flags:
    found, stored = np.zeros(len(terms.middles), np.bool_), shard.stored(EXCLUDED)
    for ends in (terms.pairs.src, terms.pairs.dst) if stored.blocks else ():
        rows = distinct(ends)
        for run in runs(stored.counts(rows), shard.layout.entries // 2):
            part, places = stored.take(rows[run]).matrix, Lookup.of(rows[run]).find(ends)
            excluded = Adjacency.from_pairs(part.size, part.sources, part.indices)
            found[places >= 0] |= excluded.contains(places[places >= 0], terms.middles[places >= 0])
    return found
