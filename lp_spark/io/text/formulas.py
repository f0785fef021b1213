"""Text that a spreadsheet would run. It is written after an apostrophe, and read without it."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.io.names import quoted

# Text that already has apostrophes gets one more, so that reading gives back what was written.
_FORMULA = r"'*(?:=|[-+@][\s\S]*[(|!])"


def as_text(cell: str) -> str:
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def unmarked(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def as_text_column(cell: Column) -> Column:
    return F.when(_is_formula(cell), F.concat(F.lit("'"), cell)).otherwise(cell)


def unmarked_column(cell: Column) -> Column:
    return F.regexp_replace(cell, f"^'(?={_FORMULA})", "")


def formula_count(frame: DataFrame) -> Column:
    """An aggregate: how many cells `as_text_column` would mark."""
    texts = [each.name for each in frame.schema if isinstance(each.dataType, T.StringType)]
    marks = [F.when(_is_formula(quoted(name)), "'") for name in texts]
    return F.sum(F.length(F.concat_ws("", *marks)) if marks else F.lit(0))


def _is_formula(cell: Column) -> Column:
    # Nearly all text starts with a letter or a digit, which spares it the regular expression.
    return F.substring(cell, 1, 1).isin(*"'=+-@") & cell.rlike(f"^{_FORMULA}")
