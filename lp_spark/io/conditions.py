"""The user's --where condition."""

import re

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.columns import Columns
from lp_spark.io.names import ADDED, PROBLEM, backticked, is_expanded, quoted
from lp_spark.io.sources import first_line
from lp_spark.io.values.numbers import PLACEHOLDERS, is_number, is_placeholder

_OPERATOR = r"\s*(?:[<>=!]+|(?:not\s+)?(?:in\s*\(|between|[ri]?like))\s*"
_NULL_TEST = r"\s+is\s+(?:not\s+)?null"


def with_condition(table: Columns, sql: str, mark: str) -> DataFrame:
    _refuse_quoted_columns(table, sql)
    try:
        marked = _on_text(table, sql, mark) if table.from_text else _marked(table.frame, sql, mark)
        marked.where(mark).isEmpty()  # a comparison of unlike types fails only when it meets a row
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(
            f"--where {sql!r} does not work on {table.name}: {first_line(error)} "
            f"Write a Spark SQL condition on its columns: {', '.join(table.columns)}."
        ) from None
    return marked


def _marked(frame: DataFrame, sql: str, mark: str) -> DataFrame:
    stand_ins = {}
    for position, name in enumerate(filter(is_expanded, frame.columns)):
        stand_ins[f"{ADDED}name_{position}"] = quoted(name)
        sql = sql.replace(backticked(name), f"{ADDED}name_{position}")
    frame = frame.withColumns(stand_ins) if stand_ins else frame
    return frame.withColumn(mark, F.expr(sql)).drop(*stand_ins)


def _on_text(table: Columns, sql: str, mark: str) -> DataFrame:
    """Left to Spark, the text '2.5' > 2 is false in 3.5 and an error in 4, so we convert first."""
    numeric = [name for name in table.columns if _is_used_as_number(table, name, sql)]
    originals = {name: f"{ADDED}text_{position}" for position, name in enumerate(numeric)}
    problems, numbers = [F.col(PROBLEM)], {}
    for name in numeric:
        if not re.search(rf"{_mention(name)}(?!{_NULL_TEST})", sql):  # only tested for null
            numbers[name] = F.when(~is_placeholder(name), quoted(name))
            continue
        field = table.numbers(name)
        complaint = F.lit(f"column {name!r} holds no number here, but --where treats it as one.")
        problems.append(F.when(field.fault & ~is_placeholder(name), complaint))
        numbers[name] = F.when(~field.fault, field.value)
        if any(text.isdecimal() and len(text) > 15 for text in table.sample(name)):
            is_decimal = quoted(name).rlike(r"^[-+]?\d{1,29}(\.\d*)?$")
            numbers[name] = F.when(is_decimal, quoted(name)).cast("decimal(38, 9)")
    columns = table.frame.columns
    typed = table.frame.select(
        *[numbers.get(name, quoted(name)).alias(name) for name in columns if name != PROBLEM],
        *[quoted(name).alias(original) for name, original in originals.items()],
        F.coalesce(*problems).alias(PROBLEM),
    )
    restored = [quoted(originals.get(name, name)).alias(name) for name in columns]
    return _marked(typed, sql, mark).select(*restored, mark)


def _refuse_quoted_columns(table: Columns, sql: str) -> None:
    """To Spark, "Friend ID" is a text, so the condition would hold for every row or for none."""
    for name in table.columns:
        if re.search(rf'(?i)"{re.escape(name)}"(?:{_OPERATOR}|{_NULL_TEST})', sql):
            raise InputError(
                f'In --where, "{name}" is a text and not the column. Write {backticked(name)}.'
            )


def _mention(name: str) -> str:
    return rf"(?i)(?:{re.escape(backticked(name))}|(?<![\w'\"`]){re.escape(name)}(?![\w'\"`(]))"


def _is_used_as_number(table: Columns, name: str, sql: str) -> bool:
    mention = _mention(name)
    if not re.search(mention, sql) or re.search(rf"{mention}{_OPERATOR}['\"]", sql):
        return False
    if re.search(rf"{mention}{_OPERATOR}[-+]?\.?\d", sql):
        return True
    sample = [text for text in table.sample(name) if text.lower() not in PLACEHOLDERS]
    has_leading_zero = any(re.match(r"0\d", text) for text in sample)
    return not has_leading_zero and 2 * sum(map(is_number, sample)) > len(sample)
