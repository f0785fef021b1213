"""Saying what was read, and what cleaning did to it."""

from collections.abc import Iterator, Mapping

from lp_spark.engine.budget import Budget
from lp_spark.errors import InputError
from lp_spark.graph.reading import RelationReader
from lp_spark.graph.statistics import GraphStatistics, RelationStatistics


def cleaning_notes(
    readers: Mapping[str, RelationReader], statistics: GraphStatistics, budget: Budget
) -> Iterator[str]:
    """Lines for the run summary. A relation that cleaning leaves empty is an error."""
    for name, reader in readers.items():
        counts, schema = statistics.relations[name], reader.schema
        if not counts.links and not schema.anchor:
            raise InputError(f"{reader.table.name} has no links. {_why_empty(counts)}")
        kind = "directed" if schema.directed else "undirected"
        kind = f"{schema.src_type}-{schema.dst_type}" if schema.bipartite else kind
        label = f"{name}: " if len(readers) > 1 else ""
        read = f"{_many(counts.rows, 'row')} of {reader.table.name}"
        read += " that meet --where" * bool(reader.relation.where)
        yield f"{label}{read} gave {_many(counts.links, kind + ' link')}"
        yield from (f"  {label}{line}" for line in (*reader.notes, *_changes(reader, counts)))
    nodes = ", ".join(
        f"{count:,} {'' if kind == 'node' else kind + ' '}nodes"
        for kind, count in statistics.nodes.items()
    )
    yield f"{nodes}, in {_many(statistics.shards, 'shard')} for --task-memory {budget}"


def _changes(reader: RelationReader, counts: RelationStatistics) -> Iterator[str]:
    if counts.self_loops:
        yield f"Dropped {_many(counts.self_loops, 'self-loop')}"
    if counts.unlisted:
        yield f"Removed {_many(counts.unlisted, 'row')} with an end that is not in the node table"
    if counts.repeats:
        mirrored = f" ({counts.mirrored:,} links are listed in both directions)" * (
            counts.mirrored > 0
        )
        weights = "; their weights add up" * reader.schema.weighted
        signs = "; the latest sign wins" * reader.schema.signed
        yield f"Merged {_many(counts.repeats, 'repeated row')}{mirrored}{weights}{signs}"


def _many(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _why_empty(counts: RelationStatistics) -> str:
    if counts.unlisted:
        return "No row has both its ends in the --nodes table. Check that they hold the same ids."
    return (
        "Every row links a node to itself. Check --src and --dst, or give --src-type and "
        "--dst-type if the two columns hold different kinds of node."
    )
