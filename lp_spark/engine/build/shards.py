"""Building the shards: rows in, a DataFrame of numbered, sorted blocks out.

One pass codes each chunk's ids and counts its rows. One shard then does the rest in a single task.
Several shards number their own nodes, exchange rows once, and sort their own.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.engine import planner
from lp_spark.engine.build.builder import Builder, Numbered
from lp_spark.engine.build.ingesting import Read, coded_chunks
from lp_spark.engine.routing import (
    NOTE,
    join_with_tasks,
    notes_in,
    shuffle_to_tasks,
    through,
    together,
)
from lp_spark.engine.run_log import stage
from lp_spark.engine.storage import Storage
from lp_spark.errors import InputError
from lp_spark.graph.chunks import Dropped
from lp_spark.graph.reading import Reading
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics, RelationStatistics


class Shards(NamedTuple):
    blocks: DataFrame
    statistics: GraphStatistics
    textual: frozenset[str]
    """The node types whose ids are text."""


def build_shards(
    schema: Schema, readings: Sequence[Reading], shards: int | None, cores: int, storage: Storage
) -> Shards:
    spark = readings[0].selection.frame.sparkSession
    with stage(spark, "read links"):
        shelf = storage.shelf(spark)
        coded = together(coded_chunks(each, shelf) for each in readings)
        # Each chunk notes where it was made, which stays true however it is stored or rebuilt.
        chunks = storage.keep(coded.withColumn("task", F.spark_partition_id()), shelf)
        read = notes_in(chunks)
    rows = _checked_rows(readings, read)
    needed = planner.shards_for(rows.total(), sum(note.values for note in read))
    builder = Builder(
        schema,
        shards or needed,
        listed=frozenset(each.listed_type for each in readings if each.listed_type),
        textual=frozenset().union(*(note.textual for note in read)),
        shelf=storage.shelf(spark),
    )
    with stage(spark, "build shards"):
        blocks, notes = _blocks(chunks.where(F.col("part") != NOTE), builder, cores, storage)
    storage.free(chunks)
    return Shards(blocks, _statistics(schema, rows, notes, builder.shards), builder.textual)


def _checked_rows(readings: Sequence[Reading], notes: Sequence[Read]) -> Counter[str]:
    rows: Counter[str] = Counter()
    for reading in readings:
        own = [note for note in notes if note.name == reading.name]
        if any(note.faulty for note in own):
            reading.selection.refuse()
        if not own and reading.when_empty:
            raise InputError(reading.when_empty)
        rows[reading.name] = sum(note.rows for note in own)
    return rows


def _blocks(
    chunks: DataFrame, builder: Builder, cores: int, storage: Storage
) -> tuple[DataFrame, list]:
    if builder.shards == 1:
        # On one machine, the other cores would stand idle while this one task runs.
        builder = replace(builder, threads=cores if builder.shelf.folder else 1)
        built = through(chunks.coalesce(1), builder.build_one_shard)
        blocks = storage.keep_as_read(built, builder.shelf)
        return blocks, notes_in(blocks)
    ids = shuffle_to_tasks(
        through(storage.whole_parcels(chunks), builder.route_ids), builder.shards
    )
    nodes = storage.keep_as_read(through(ids, builder.number_nodes), builder.shelf)
    notes = notes_in(nodes)
    planner.within("The number of nodes", sum(note.nodes for note in notes), planner.MOST_NODES)
    tasks = min(builder.shards, max(cores, builder.shards // 2))
    dealt = chunks.where(F.col("part") == "chunk").withColumn("task", F.col("task") % tasks)
    joined = join_with_tasks(nodes.where(F.col("part") == "nodes").union(dealt), tasks)
    rows = shuffle_to_tasks(through(joined, builder.route_rows), builder.shards)
    blocks = storage.keep_as_read(through(rows, builder.sort_shard))
    return nodes.union(blocks), notes + notes_in(blocks)


def _statistics(
    schema: Schema, rows: Counter[str], notes: Iterable, shards: int
) -> GraphStatistics:
    nodes: Counter[str] = Counter()
    relations = {name: RelationStatistics(rows[name]) for name in schema.relations}
    for note in notes:
        if isinstance(note, Numbered):
            nodes[note.node_type] += note.nodes
        elif isinstance(note, Dropped):
            relations[note.relation].self_loops += note.self_loops
            relations[note.relation].unlisted += note.unlisted
        else:
            counts = relations[note.step.relation]
            remedy = "Leave that node's rows out with --where."
            planner.within("A node's degree", note.highest_degree or 1, planner.MOST_DEGREE, remedy)
            counts.links += note.entries
            counts.mirrored += note.mirrored
            counts.squared_degrees += note.squared_degrees
    # Every link is stored at both of its ends.
    halved = {
        n: replace(c, links=c.links // 2, mirrored=c.mirrored // 2) for n, c in relations.items()
    }
    return GraphStatistics(dict(nodes), halved, shards)
