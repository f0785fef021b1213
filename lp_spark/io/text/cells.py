"""Cutting lines into cells, in Python for a sample and in Spark for the file, by one pattern."""

import re
from collections.abc import Iterator

from pyspark.sql import Column
from pyspark.sql import functions as F

from lp_spark.io.text.formulas import unmarked, unmarked_column

BLANKS = " "  # as a separator: any run of spaces and tabs
COMMENT = r"^\s*([#%]+(\s|$)|%%)"

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_RECORD = re.compile(
    rf"(?![#%])(?:(?<![^\n\r,;\t| ]){_QUOTED}(?![^\n\r,;\t| ])|[^\n\r\"]+|\")+|[^\n\r]+"
)


def records(text: str) -> Iterator[str]:
    """The lines that are not empty. A quoted cell may hold line breaks."""
    return (match[0] for match in _RECORD.finditer(text))


def _padding(sep: str) -> str:
    return " \u00a0" if sep == "\t" else " \t\u00a0"


def _cell_pattern(sep: str) -> str:
    """Matches a separator and the cell after it, in both Python and Java."""
    if sep == BLANKS:
        return rf"[ \t]+({_QUOTED}(?![^ \t])|[^ \t]+)"
    mark, pad = re.escape(sep), f"[{_padding(sep)}]*"
    return rf"(?s){mark}{pad}({_QUOTED}|.*?){pad}(?={mark}|$)"


def split_cells(line: str, sep: str) -> list[str]:
    cells = re.findall(_cell_pattern(sep), sep + line)
    cells = [c[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, c) else c for c in cells]
    return [unmarked(cell) for cell in cells]


def cells_column(line: Column, sep: str) -> Column:
    """An array of the line's cells, for `cell_column`. Plain lines need no regular expression."""
    careful = F.regexp_extract_all(F.concat(F.lit(sep), line), F.lit(_cell_pattern(sep)), 1)
    if sep == BLANKS:
        is_odd = line.contains('"') | line.contains("\t") | line.contains("  ")
        return F.when(is_odd, careful).otherwise(F.split(F.trim(line), " "))
    is_odd = line.contains('"') | line.contains("\u00a0")
    if sep != "\t":
        is_odd |= line.contains("\t")
    return F.when(is_odd, careful).otherwise(F.split(line, re.escape(sep).replace("\\\t", "\t")))


def cell_column(cells: Column, position: int) -> Column:
    """One cell without its padding and quotes; null if it is empty."""
    cell = F.trim(F.get(cells, position))
    inner = F.regexp_replace(cell, r'^"|"\z|"(")', "$1")
    is_quoted = cell.startswith('"') & cell.rlike(f"^{_QUOTED}$")
    unquoted = F.when(is_quoted, F.nullif(unmarked_column(inner), F.lit("")))
    return unquoted.when(cell.startswith("'"), unmarked_column(cell)).when(cell != "", cell)


def has_open_quote(line: Column, sep: str) -> Column:
    mark = r"[ \t]" if sep == BLANKS else re.escape(sep)
    closed = F.regexp_replace(line, f"(^|{mark}) *{_QUOTED}", "$1")
    return line.contains('"') & closed.rlike(f'(^|{mark}) *"')
