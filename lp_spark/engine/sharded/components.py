"""Connected components: each node takes the lowest label among its neighbours' and its label's.

Following labels of labels, as in FastSV (Zhang, Azad and Hu 2020), ends in few rounds even on a
long path. A label is a node's number, and is held negated from the top so that 0 means none.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.results.columns import component_rows
from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages, Tile
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices, Offsets
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.row_products import raise_to
from lp_spark.kernels.sparse_rows import SparseRows

_STAGE, _LABELS, _OFFERS, _ASKED, _REPLIES = "components", "labels", "offers", "asked", "replies"
COMPONENTS = "own components"
_TOP = float(EVERY_NODE.stop)


def components(engine: Engine, schema: str) -> DataFrame:
    job = Stages(engine)
    with job.freeing():
        state, members = _labelled(job)
        counted = job.at_shards(_STAGE, _count_sizes, members)
        named = job.at_shards(
            _STAGE, partial(_number, _first_numbers(counted.values("sizes"))), members
        )
        rows = job.at_shards(_STAGE, _write, state.only(_LABELS), named, lasting=True)
    return job.router.table(rows, schema)


def at_own_shards(job: Stages) -> Messages:
    """Each shard's block of `COMPONENTS` has its nodes' `labels` and their components' `sizes`."""
    with job.freeing() as results:
        state, members = _labelled(job)
        sized = job.at_shards(_STAGE, _reply_sizes, members)
        results.append(job.at_shards(_STAGE, _keep, state.only(_LABELS), sized))
    return results[0]


def _labelled(job: Stages) -> tuple[Messages, Messages]:
    state = job.run(_STAGE, _round, job.in_place())
    while state.total("changed"):
        before, sent = state, state.only(_OFFERS, _ASKED, _REPLIES)
        state = job.run(_STAGE, _round, job.in_place(), state.only(_LABELS), superstep=sent)
        job.free(before)
    return state, job.at_shards(_STAGE, _send_members, state.only(_LABELS))


def _reply_sizes(shard: Shard) -> Iterator[Block]:
    sizes = vectors.arrived(shard, _ASKED)
    for block in shard.blocks(_ASKED):
        own = SparseRows.of_nodes(block["rows"], sizes=sizes[shard.local(block["rows"])])
        yield Block.of_rows(_REPLIES, own, block.sender)


def _keep(shard: Shard) -> Iterator[Block]:
    replies, sizes = _replies(shard), np.ones(shard.size, np.int64)
    for _, nodes, roots in _members(shard):
        if len(nodes):
            sizes[nodes] = replies.columns["sizes"][Lookup.of(replies.rows).find(roots)]
    return kept_components(shard, _node(shard.kept(_LABELS, "labels")), sizes)


def kept_components(shard: Shard, labels: Indices, sizes: Offsets) -> Iterator[Block]:
    yield shard.to_itself(COMPONENTS, labels=labels, sizes=sizes)
    yield to_driver(largest=sizes.max())


def _round(tile: Tile) -> Iterator[Block]:
    (shard,) = tile.shards()
    held = shard.blocks(_LABELS)
    old, older = (held[0]["labels"], held[0]["older"]) if held else (_TOP - shard.numbers,) * 2
    labels = np.maximum(old, vectors.arrived(shard, _OFFERS, raise_to))
    labels = np.maximum(labels, vectors.arrived(shard, _ASKED, raise_to))
    if (replies := _replies(shard)).size:
        for pointers in (old, older):
            places = Lookup.of(replies.rows).find(_node(pointers))
            labels = np.maximum(labels, np.where(places < 0, 0, replies.weights[places]))
    changed = (labels > old) | (not held)
    yield shard.to_itself(_LABELS, labels=labels, older=old)
    yield to_driver(changed=int(changed.sum()))
    for block in shard.blocks(_ASKED):
        yield Block.of_rows(
            _REPLIES,
            SparseRows.of_nodes(block["rows"], weights=labels[shard.local(block["rows"])]),
            block.sender,
        )
    links = shard.schema.undirected().unweighted()
    yield from vectors.pushed(shard, _OFFERS, links, labels * changed, Adjacency.row_maxima)
    # A node tells its old label of the new one, and asks both for theirs.
    asked, owners = np.unique(_node(np.append(old[labels > old], labels)), return_inverse=True)
    offers = np.zeros(len(asked))
    raise_to(offers, owners.astype(np.int32), np.append(labels[labels > old], labels))
    yield from shard.to_owners(_ASKED, SparseRows.of_nodes(asked, weights=offers))


def _node(labels: np.ndarray) -> Indices:
    return (_TOP - labels).astype(np.int32)


def _replies(shard: Shard) -> SparseRows:
    """One entry for each label that this shard asked about."""
    parts = [
        each.rows().read()
        for each in sorted(shard.blocks(_REPLIES), key=lambda each: each.sources.start)
    ]
    names = parts[0].columns if parts else ()
    rows = np.concatenate([np.empty(0, np.int32), *(each.rows for each in parts)])
    return SparseRows.of_nodes(
        rows, **{n: np.concatenate([each.columns[n] for each in parts]) for n in names}
    )


def _members(shard: Shard) -> Iterator[tuple[str, Indices, Indices]]:
    """Each of the target's types, with its nodes here and their components' lowest nodes."""
    target, labels = shard.schema.target, shard.blocks(_LABELS)[0]["labels"]
    for node_type in sorted({target.src_type, target.dst_type}):
        nodes = shard.nodes.of_type(node_type)
        yield node_type, nodes, _node(labels[nodes])


def _send_members(shard: Shard) -> Iterator[Block]:
    roots, counts = np.unique(
        np.concatenate([roots for *_, roots in _members(shard)]), return_counts=True
    )
    return shard.to_owners(_ASKED, SparseRows.of_nodes(roots, weights=counts.astype(float)))


def _roots(shard: Shard) -> Iterator[tuple[int, Indices, np.ndarray]]:
    """For each run of numbers that it owns, the components named after its nodes, largest first."""
    sizes = vectors.arrived(shard, _ASKED).astype(np.int64)
    for at, node_type in enumerate(shard.schema.types):
        roots = shard.nodes.of_type(node_type)
        roots = roots[sizes[roots] > 0]
        roots = roots[np.argsort(-sizes[roots], kind="stable")]
        yield at * shard.partition.shards + shard.number, roots, sizes[roots]


def _count_sizes(shard: Shard) -> Iterator[Block]:
    return (
        to_driver(sizes=(run, *np.unique(sizes, return_counts=True)))
        for run, _, sizes in _roots(shard)
    )


def _first_numbers(counted: list) -> dict[tuple[int, int], int]:
    """For each size and run, the number of its first component."""
    counts = {
        (-size, run): count for run, *found in counted for size, count in zip(*found, strict=True)
    }
    order = sorted(counts)
    return dict(zip(order, np.cumsum([1, *map(counts.__getitem__, order)]).tolist(), strict=False))


def _number(firsts: dict[tuple[int, int], int], shard: Shard) -> Iterator[Block]:
    numbers, sizes = np.zeros(shard.size, np.int64), np.zeros(shard.size, np.int64)
    for run, roots, own in _roots(shard):
        values, starts, places = np.unique(-own, return_index=True, return_inverse=True)
        first = np.array([firsts[size, run] for size in values.tolist()], np.int64)
        numbers[roots], sizes[roots] = first[places] + np.arange(len(roots)) - starts[places], own
    for block in shard.blocks(_ASKED):
        own = shard.local(block["rows"])
        yield Block.of_rows(
            _REPLIES,
            SparseRows.of_nodes(block["rows"], numbers=numbers[own], sizes=sizes[own]),
            block.sender,
        )


def _write(shard: Shard) -> Iterator[Block]:
    replies = _replies(shard)
    for node_type, nodes, roots in _members(shard):
        if len(nodes):
            own = replies.taking(Lookup.of(replies.rows).find(roots))
            rows = component_rows(node_type, shard.nodes.names(nodes), own["numbers"], own["sizes"])
            yield Block.of_table("rows", pa.Table.from_batches([rows]))
