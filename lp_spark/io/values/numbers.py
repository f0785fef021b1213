"""Numbers written as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from lp_spark.io.names import backticked, is_expanded, quoted

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_COMMA_GROUPS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_POINT_GROUPS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_DECIMAL_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
EITHER_WAY = r"^[-+]?[1-9]\d{0,2},\d{3}$"  # 1,234 is a thousand to some and about one to others
PLACEHOLDERS = ("", "-", "?", "na", "n/a", "nan", "null", "none", "#n/a", "\\n")
"""What exports write for a missing number, in lower case."""


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_placeholder(name: str) -> Column:
    return F.lower(F.coalesce(quoted(name), F.lit(""))).isin(*PLACEHOLDERS)


def _decimal_mark(sample: Iterable[str]) -> str | None:
    """The mark that the column's own values prove to be the decimal one, if any do."""
    telling = [text for text in sample if not re.match(EITHER_WAY, text.replace(".", ","))]
    if any(re.match(_DECIMAL_COMMA, text) or re.match(_POINT_GROUPS, text) for text in telling):
        return ","
    if any(re.match(_COMMA_GROUPS, text) or "." in text for text in telling):
        return "."
    return None


def parse_numbers(name: str, sample: Iterable[str]) -> Column:
    """A text column as doubles: NaN or null where a value is no number, or could be two."""
    mark = _decimal_mark(sample)
    text = F.translate(F.trim(quoted(name)), "−\u00a0\u202f’'", "-    ")
    if mark == ",":
        text = F.regexp_replace(text, _group_mark("[. ]", ","), "")
        return _plain(F.translate(text, ",", "."))
    text = F.regexp_replace(text, _group_mark("[, ]" if mark else " ", "[.,]"), "")
    text = F.regexp_replace(text, rf"^(?!{EITHER_WAY})([-+]?\d*),(\d+)$", "$1.$2")
    if is_expanded(name):
        return _plain(text)
    # Java also takes "30d" and "5f" for numbers, so the quick way needs a digit at the end.
    ends_in_digit = F.substring(quoted(name), -1, 1).between("0", "9")
    quick = F.when(ends_in_digit, F.expr(f"try_cast({backticked(name)} AS DOUBLE)"))
    return F.coalesce(quick, _plain(text))


def _group_mark(mark: str, decimal: str) -> str:
    """Matches a mark that stands between thousands."""
    return rf"(?<=\d)(?<!^[-+]?0){mark}(?=\d{{3}}({mark}\d{{3}})*({decimal}\d*)?$)"


def _plain(text: Column) -> Column:
    other = r"(?s)^(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$).*"
    return F.regexp_replace(text, other, "NaN").cast("double")


def not_finite(value: Column) -> Column:
    # Spark sorts NaN above infinity, so one comparison finds both.
    return F.coalesce(F.abs(value) >= float("inf"), F.lit(True))
