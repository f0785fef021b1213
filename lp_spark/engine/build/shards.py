"""Building the shards: the user's rows in, a DataFrame of numbered, sorted blocks out.

One pass codes each chunk's ids and counts its rows. A small graph is then built in one task.
Otherwise the shards number their own nodes, and each sorts the links that end in them.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine import planner
from lp_spark.engine.build.builder import Builder, node_kinds
from lp_spark.engine.build.ingest import chunk_reader
from lp_spark.engine.build.numbering import REPLY
from lp_spark.engine.transport.router import Messages, Router
from lp_spark.engine.transport.tiling import Tiling
from lp_spark.errors import InputError
from lp_spark.graph.chunks import lowest_keys, sketched_count
from lp_spark.graph.partition import Partition
from lp_spark.graph.reading import Reading
from lp_spark.graph.rows import FAINTEST
from lp_spark.graph.schema import Schema, Step
from lp_spark.graph.statistics import GraphStatistics, RelationStatistics, StepStatistics

_BUILD = "build shards"
# Building in one task holds every row as it was read, as numbers, and while it is sorted.
_BYTES_PER_BYTE_READ = 4


class Shards(NamedTuple):
    blocks: Messages
    partition: Partition
    statistics: GraphStatistics
    textual: frozenset[str]
    """The node types whose ids are text."""


def read_chunks(router: Router, readings: Sequence[Reading]) -> Messages:
    inputs = [(each.frame, chunk_reader(each, router.budget.piece)) for each in readings]
    chunks = router.read("read links", inputs)
    for reading in readings:
        if reading.name in chunks.values("faulty"):
            reading.selection.refuse()
        if reading.when_empty and not any(reading.name == own[0] for own in chunks.values("read")):
            raise InputError(reading.when_empty)
    return chunks


def build_shards(router: Router, schema: Schema, chunks: Messages, at_least: int = 1) -> Shards:
    rows, sizes = Counter[str](), Counter[str]()
    for name, count, size in chunks.values("read"):
        rows[name], sizes[name] = rows[name] + count, sizes[name] + size
    listed = frozenset(each for each in schema.types if f"nodes:{each}" in rows)
    table_bytes = sum(sizes[f"nodes:{each}"] for each in listed)
    ids = chunks.values("ids")
    id_bytes = sum(each[3] for each in ids) / max(sum(each[2] for each in ids), 1)
    extent = planner.Extent(schema, rows, _node_counts(ids), id_bytes, table_bytes)
    vectors = frozenset(map(tuple, chunks.values("vectors")))
    shards = max(planner.shards_for(extent, router.budget), at_least)
    textual = frozenset(node_type for node_type, is_text, *_ in ids if is_text)
    builder = Builder(schema, router.budget, shards, listed, textual)
    values = sum(
        rows[name] for name, each in schema.relations.items() if each.weighted or each.timed
    )
    if shards == 1 and _BYTES_PER_BYTE_READ * (sizes.total() + 32 * values) <= router.budget.total:
        # On one machine, the other cores would stand idle while this one task runs.
        work = partial(builder.in_one_task, threads=router.idle_cores)
        blocks = router.run_in_one_task(_BUILD, work, chunks)
        router.free(chunks)
        notes = blocks
    else:
        blocks, notes = _build_in_steps(router, builder, chunks)
    statistics = replace(_statistics(schema, rows, notes, shards, table_bytes), vectors=vectors)
    return Shards(blocks, _partition(builder, notes), statistics, textual)


def _node_counts(ids: list) -> dict[str, int]:
    sketches = defaultdict(list)
    for node_type, *_, sketch in ids:
        sketches[node_type].append(np.array(sketch, np.uint64))
    return {name: sketched_count(lowest_keys(*each)) for name, each in sketches.items()}


def _build_in_steps(
    router: Router, builder: Builder, chunks: Messages
) -> tuple[Messages, Messages]:
    schema, tasks = builder.schema, max(builder.shards, router.cores)
    by_shard, by_chunk = Tiling(builder.shards, builder.shards), Tiling(tasks, tasks)
    with_ids = [
        *(f"ids:{each}" for each in schema.relations),
        *(f"listed:{each}" for each in builder.listed),
    ]
    asked = router.run(_BUILD, builder.route_ids, by_chunk, [chunks.only(*with_ids).spread()])
    nodes = router.run(_BUILD, builder.number_nodes, by_shard, [asked])
    router.free(asked)
    partition = _partition(builder, nodes)
    replies = nodes.only(*(f"{REPLY}:{each}" for each in schema.types))
    rows = router.run(
        _BUILD, partial(builder.route_rows, partition), by_chunk, [chunks.spread(), replies]
    )
    router.free(chunks)
    sort = partial(builder.sort_shard, partition)
    blocks = router.run(_BUILD, sort, by_shard, [nodes.only(*node_kinds(schema)), rows])
    router.free(rows, nodes)
    notes = Messages(None, [*nodes.notes, *rows.notes, *blocks.notes])
    return router.place(_BUILD, blocks, by_shard) if builder.shards > 1 else blocks, notes


def _partition(builder: Builder, notes: Messages) -> Partition:
    counts = {each: [0] * builder.shards for each in builder.schema.types}
    for node_type, shard, count, _ in notes.values("nodes"):
        counts[node_type][shard] = count
    planner.within("The number of nodes", sum(map(sum, counts.values())), planner.MOST_NODES)
    return Partition.of(counts)


def _statistics(
    schema: Schema, rows: Counter[str], notes: Messages, shards: int, table_bytes: int
) -> GraphStatistics:
    nodes, id_bytes = Counter[str](), 0
    for node_type, _, count, size in notes.values("nodes"):
        nodes[node_type], id_bytes = nodes[node_type] + count, id_bytes + size
    relations = {name: RelationStatistics(rows[name]) for name in schema.relations}
    for name, self_loops, unlisted in notes.values("dropped"):
        relations[name].self_loops += self_loops
        relations[name].unlisted += unlisted
    for name, counts in relations.items():
        counts.mirrored = sum(own for of, own in notes.values("mirrored") if of == name) // 2
    read = GraphStatistics(
        dict(nodes), relations, shards, {}, id_bytes / nodes.total(), table_bytes
    )
    return with_links_counted(read, schema, notes)


def with_links_counted(read: GraphStatistics, schema: Schema, notes: Messages) -> GraphStatistics:
    """From the notes that `counted_blocks` sent."""
    steps = dict.fromkeys(schema.steps, StepStatistics())
    for step, found in notes.values("sorted"):
        # A shard counts the links at their far ends, from which the opposite step leaves.
        (back,) = schema.backwards((Step(*step),))
        steps[back] = steps[back].merged(StepStatistics(*found))
    relations = {  # every link is stored at both of its ends
        name: replace(
            each, links=sum(steps[step].links for step in schema.undirected(name).steps) // 2
        )
        for name, each in read.relations.items()
    }
    steps = {step: _as_weighted(schema, step, found) for step, found in steps.items()}
    return replace(read, relations=relations, steps=steps)


def _as_weighted(schema: Schema, step: Step, found: StepStatistics) -> StepStatistics:
    relation = schema.relation(step.relation)
    if not relation.weighted:
        return found._replace(strongest=0.0)
    if relation.half_life is None or not found.rows:
        return found
    age = (found.latest if relation.now is None else relation.now) - found.earliest
    return found._replace(
        lightest=found.lightest * max(0.5 ** (age / relation.half_life), FAINTEST)
    )
