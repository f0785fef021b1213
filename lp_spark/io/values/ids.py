"""Node ids, from a column of any type that can hold them."""

import re
import shlex
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.io.columns import Columns
from lp_spark.io.fields import Field
from lp_spark.io.names import backticked, quoted
from lp_spark.io.values.numbers import PLACEHOLDERS, is_placeholder

SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"

_FEWEST_INTEGERS = 3  # to show that a column is numbered
_WHOLE_FLOAT = r"-?(\d+\.0+|\d\.\d{18}e\+\d\d)"  # as pandas and numpy write integers
_WIDE_DIGITS = "^[０-９]+$"
_EXACT_BITS = {T.FloatType: 24, T.DoubleType: 53, T.DecimalType: 63}


def id_field(table: Columns, name: str, ends: Sequence[str]) -> Field:
    kind, column = table.type_of(name), quoted(name)
    missing = f"is not an id. Fill it in, or {_way_to_drop(table, ends)}."
    if isinstance(kind, T.IntegralType):
        return Field(column.cast("long"), column.isNull(), name, missing)
    if isinstance(kind, T.FractionalType):
        return _whole_numbers(name, column, _EXACT_BITS[type(kind)], missing)
    if not isinstance(kind, T.StringType | T.VarcharType | T.CharType):
        raise table.wrong_type(name, "ids", "integers or text")
    ids = Field(column, F.coalesce(F.trim(column) == "", F.lit(True)), name, missing)
    if not table.from_text:
        return ids
    sample = table.sample(name)
    if sample and all(re.fullmatch(_WHOLE_FLOAT, text) for text in sample):
        # Otherwise 2.0 in one column and 2 in the other would be two nodes.
        integers = _whole_numbers(
            name, table.numbers(name).value, _EXACT_BITS[T.DoubleType], missing
        )
        return Field(integers.value.cast("string"), integers.fault, name, integers.complaint)
    if _is_numbered(sample):
        # Taken for an id, a placeholder would be a hub that joins strangers.
        is_odd = column >= ":"
        ids = ids.refusing((is_odd | (column < "0")) & is_placeholder(name), missing)
        is_wide = is_odd & column.rlike(_WIDE_DIGITS)
        ids = ids.refusing(is_wide, "has wide digits. Type it with 0-9.")
    garbled = "is not UTF-8. Name the file's encoding, as in --encoding cp1252."
    mangled = "is what a spreadsheet made of an id. Export the column again, as text."
    is_suspect = column.startswith("#") | column.contains("+")
    is_mangled = is_suspect & column.rlike(rf"^({SPREADSHEET_ERROR}|\d[.,]\d+E\+\d+)$")
    return ids.refusing(column.contains("\ufffd"), garbled).refusing(is_mangled, mangled)


def _way_to_drop(table: Columns, ends: Sequence[str]) -> str:
    """--where filters only the links, so other tables name no `ends`."""

    def has_id(name: str) -> str:
        if isinstance(table.type_of(name), T.StringType) and not table.from_text:
            return f"length(trim({backticked(name)})) > 0"
        return f"{backticked(name)} IS NOT NULL"

    condition = shlex.quote(" AND ".join(map(has_id, ends)))
    return f"leave such rows out with --where {condition}" if ends else "remove the row"


def _is_numbered(sample: Sequence[str]) -> bool:
    """Whether the ids are integers, but for placeholders. Elsewhere `NA` may be someone's name."""
    given = {text for text in sample if text.lower() not in PLACEHOLDERS}
    is_integer = re.compile(rf"0|-?[1-9]\d*|{_WIDE_DIGITS}", re.ASCII).fullmatch
    return len(given) >= _FEWEST_INTEGERS and all(map(is_integer, given))


def _whole_numbers(name: str, number: Column, bits: int, missing: str) -> Field:
    """Past `bits`, the type no longer tells neighbouring integers apart."""
    is_exact = F.when(F.abs(number) <= 2**bits - 1, number % 1 == 0).otherwise(False)
    ids = Field(F.when(is_exact, number.cast("long")), number.isNull(), name, missing)
    return ids.refusing(~is_exact, "is not an exact integer. Store ids as integers or text.")
