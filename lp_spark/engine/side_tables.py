"""The tables that say whom a ranking is for, and what it may suggest."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.errors import InputError

SOURCES, TARGETS, EXCLUDE = "sources", "targets", "exclude"


def none_in_graph(table: str, node_type: str, listed: list[Any], example: Any) -> InputError:
    held = f"ids such as {listed[0]!r}" if listed else "no ids"
    return InputError(
        f"None of the --{table} is a {node_type} of the graph: the table has {held}, "
        f"and the graph has ids such as {example!r}. Check the table and its column."
    )


def group_names(*columns: pa.Array) -> pa.Array:
    """Each node's value of --within, from its own type's column. An empty one is null."""
    values = pc.coalesce(*(each.cast(pa.large_string()) for each in columns))
    return pc.if_else(pc.equal(values, ""), None, values)
