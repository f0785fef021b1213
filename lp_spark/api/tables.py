"""The user's tables: opening them, and reading their ids as the graph's ids are."""

from collections.abc import Sequence
from os import PathLike
from typing import cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.engine.engine import Engine
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError
from lp_spark.graph.relation import TableLike
from lp_spark.io import Field, Input, Table, TextOptions, read_table


def as_table(
    given: TableLike,
    role: str,
    options: TextOptions | None = None,
    named: Sequence[str | int | None] = (),
) -> Table:
    if isinstance(given, Table):
        return given
    if isinstance(given, str | PathLike):
        return read_table(
            spark_session(tables=[str(given)]), given, options or TextOptions(), named
        )
    if isinstance(given, list | tuple | set | range) and given:
        rows = [each if isinstance(each, tuple | list) else (each,) for each in given]
        return Table(spark_session().createDataFrame(rows), f"the {role}")
    if not hasattr(given, "sparkSession"):
        raise InputError(
            f"The {role} must be a Spark DataFrame, a path, or a list of ids or pairs. "
            f"Convert this {type(given).__name__} with spark.createDataFrame."
        )
    return Table(cast(DataFrame, given), f"the {role}")


def inputs_among(*given: TableLike | None) -> list[Input]:
    """Those of these tables that are stored somewhere."""
    tables = (each.frame if isinstance(each, Table) else each for each in given)
    return [
        cast(Input, each)
        for each in tables
        if isinstance(each, str | PathLike) or hasattr(each, "sparkSession")
    ]


def ids_of(engine: Engine, node_type: str, table: Table, column: str) -> Field:
    """A column of ids, as longs or as text, whichever the graph's are."""
    ids = table.ids(column)
    if isinstance(engine.id_types[node_type], T.StringType):
        return Field(ids.value.cast("string"), ids.fault, column, ids.complaint)
    if not isinstance(table.type_of(column), T.StringType):
        return ids
    digits = F.regexp_extract(ids.value, r"^\s*([-+]?\d{1,19})(\.0*)?\s*$", 1)
    wide = F.when(digits != "", digits.cast("decimal(20, 0)"))
    integers = F.when(wide.between(-(2**63), 2**63 - 1), wide.cast("long"))
    complaint = f"cannot be an id here: the graph's {node_type} ids are integers."
    return Field(integers, ids.fault, column, ids.complaint).refusing(integers.isNull(), complaint)


def id_list(engine: Engine, node_type: str, given: TableLike, role: str) -> DataFrame:
    """One checked column, `id`."""
    table = as_table(given, role)
    return table.select(id=ids_of(engine, node_type, table, table.id_column())).checked()


def pair_ends(engine: Engine, table: Table, like: tuple[str, ...] = ()) -> dict[str, Field]:
    """`src` and `dst` of a table of pairs: the columns named `like` the graph's, if it has them."""
    target = engine.schema.target
    src, dst = table.ends(*(like if set(like) <= set(table.columns) else ()))
    return {
        "src": ids_of(engine, target.src_type, table, src),
        "dst": ids_of(engine, target.dst_type, table, dst),
    }
