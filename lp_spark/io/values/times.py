"""What a time column's values mean, and moments and durations given in its terms."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from statistics import median

from lp_spark.errors import InputError, unknown

DAY = 86_400.0
YEAR = 365.2425 * DAY
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DATE_ORDERS = ("day-first", "month-first")
DATES = "dates"
SERIAL_DAYS = "spreadsheet-days"

_UNITS = {
    "nanoseconds": 1e-9,
    "microseconds": 1e-6,
    "milliseconds": 1e-3,
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": DAY,
    "weeks": 7 * DAY,
    "months": YEAR / 12,
    "years": YEAR,
}
_SHORT = dict(zip(("ns", "us", "ms", "s", "min", "h", "d", "w", "mo", "y"), _UNITS, strict=True))


def unit_named(text: str) -> str:
    word = text.strip().lower()
    for name in (word, word + "s", _SHORT.get(word)):
        if name in _UNITS or name in (*DATE_ORDERS, SERIAL_DAYS):
            return name
    raise unknown("time unit", text, [*_UNITS, *DATE_ORDERS, SERIAL_DAYS])


def unit_of(numbers: Sequence[float]) -> str | None:
    """The unit that numbers of this size are usually in. None if they follow no calendar."""
    if not numbers:
        return "seconds"
    if all(1500 <= number <= 2200 for number in numbers):
        return "years"
    if all(32_874 <= number <= 51_136 for number in numbers):  # 1990 to 2040
        return SERIAL_DAYS
    if all(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d\.0", str(float(n))) for n in numbers):
        return DATES
    size = median(abs(number) for number in numbers)
    floors = (
        (1e17, "nanoseconds"),
        (1e14, "microseconds"),
        (1e11, "milliseconds"),
        (1e8, "seconds"),
    )
    return next((unit for floor, unit in floors if size >= floor), None)


@dataclass(frozen=True)
class TimeScale:
    """Maps a column's values to Unix seconds. `unit` is that of its numbers, or "dates"."""

    unit: str = "seconds"
    day_first: bool = False
    has_calendar: bool = True

    @property
    def step(self) -> float:
        """The seconds in one of the column's units. For dates that is a day."""
        return _UNITS.get(self.unit, DAY)

    @property
    def origin(self) -> float:
        """The column's value at the Unix epoch."""
        return {"years": 1970.0, SERIAL_DAYS: 25_569.0}.get(self.unit, 0.0)

    def moment(self, value: str | float | date | datetime) -> float:
        """Unix seconds of an ISO date or time, or of a number such as the column holds."""
        if isinstance(value, date):
            return self._of_date(value)
        text = str(value).strip()
        try:
            if self.unit != DATES and re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text):
                return (float(text) - self.origin) * self.step
            if re.fullmatch(r"\d{9,10}(\.\d*)?", text):
                return float(text)
            text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text.removesuffix(".0"))
            text += {4: "-01-01", 7: "-01"}.get(len(text), "")
            parsed = datetime.fromisoformat(re.sub(r"Z$| UTC$", "+00:00", text))
        except ValueError:
            raise InputError(
                f"{value!r} is not a time. Write it as 2024-01-31 or 2024-01-31T18:00:00, "
                "or as a number like those in the time column."
            ) from None
        return self._of_date(parsed)

    def duration(self, value: str | float | timedelta) -> float:
        """Seconds in "30d" or "2 years", or in a bare number of the column's units."""
        text = f"{value.total_seconds()}s" if isinstance(value, timedelta) else str(value)
        match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*([A-Za-z]*)\s*", text)
        if not match or not 0 < float(match[1]) < math.inf:
            raise InputError(f"{value!r} is not a positive duration. Write it as 30d or '2 years'.")
        return float(match[1]) * (TimeScale(unit_named(match[2])) if match[2] else self).step

    def show(self, seconds: float) -> str:
        """A moment as the user would write it."""
        # Small numbers count from the start of the data, not from 1970.
        is_calendar = self.unit in (DATES, SERIAL_DAYS) or (
            self.unit != "years" and 3e8 < seconds < 1e10
        )
        if not is_calendar:
            return f"{seconds / self.step + self.origin:.15g}"
        moment = EPOCH + timedelta(seconds=seconds)
        return moment.replace(tzinfo=None).isoformat(" ", "seconds").removesuffix(" 00:00:00")

    def _of_date(self, value: date) -> float:
        if not self.has_calendar:
            raise InputError(
                f"The times are small numbers, so {value} has no place among them. Give a number "
                "like theirs, or name their unit since 1970 with --time-unit."
            )
        moment = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if self.unit != "years":
            return moment.timestamp()
        new_year = datetime(moment.year, 1, 1, tzinfo=moment.tzinfo)
        share = (moment - new_year) / timedelta(days=366)
        return (moment.year - self.origin + share) * self.step
