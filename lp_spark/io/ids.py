"""Node ids, from a column of any type that can hold them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.io.fields import Field
from lp_spark.io.names import quoted

if TYPE_CHECKING:
    from lp_spark.io.table import Table

SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"

_MISSING = "is not an id. Fill it in, or leave such rows out with --where."
_WHOLE_FLOAT = r"-?(\d+\.0+|\d\.\d{18}e\+\d\d)"  # as pandas and numpy write integers
_EXACT_BITS = {T.FloatType: 24, T.DoubleType: 53, T.DecimalType: 63}


def id_field(table: Table, name: str) -> Field:
    kind, column = table.type_of(name), quoted(name)
    if isinstance(kind, T.IntegralType):
        return Field(column.cast("long"), column.isNull(), name, _MISSING)
    if isinstance(kind, T.FractionalType):
        return _whole_numbers(name, column, _EXACT_BITS[type(kind)])
    if not isinstance(kind, T.StringType | T.VarcharType | T.CharType):
        raise table.wrong_type(name, "ids", "integers or text")
    ids = Field(column, F.coalesce(F.trim(column) == "", F.lit(True)), name, _MISSING)
    if not table.from_text:
        return ids
    sample = table.sample(name)
    if sample and all(re.fullmatch(_WHOLE_FLOAT, text) for text in sample):
        # Otherwise 2.0 in one column and 2 in the other would be two nodes.
        whole = _whole_numbers(name, table.numbers(name).value, _EXACT_BITS[T.DoubleType])
        return Field(whole.value.cast("string"), whole.fault, name, whole.complaint)
    garbled = "is not UTF-8. Name the file's encoding, as in --encoding cp1252."
    mangled = "is what a spreadsheet made of an id. Export the column again, as text."
    is_suspect = column.startswith("#") | column.contains("+")
    is_mangled = is_suspect & column.rlike(rf"^({SPREADSHEET_ERROR}|\d[.,]\d+E\+\d+)$")
    return ids.refusing(column.contains("\ufffd"), garbled).refusing(is_mangled, mangled)


def _whole_numbers(name: str, number: Column, bits: int) -> Field:
    """Past `bits`, the type no longer tells neighbouring integers apart."""
    is_exact = F.when(F.abs(number) <= 2**bits - 1, number % 1 == 0).otherwise(False)
    ids = Field(F.when(is_exact, number.cast("long")), number.isNull(), name, _MISSING)
    return ids.refusing(~is_exact, "is not an exact integer. Store ids as integers or text.")
