"""What a ranking will cost, and why it is refused if that is too much."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from lp_spark.engine import planner
from lp_spark.errors import InputError

STEPS_PER_ROW = 100
"""Sorting and writing a row takes as long as this many steps along a link."""
MOST_ROWS, MOST_ROWS_PER_SOURCE = 1_000_000_000, 100


def most_rows(sources: int) -> int:
    """What a job may write unless --max-work is given."""
    return max(MOST_ROWS, MOST_ROWS_PER_SOURCE * sources)


class Cost(NamedTuple):
    sources: int
    work: float
    rows: float

    def describe(self, cores: int) -> str:
        duration = planner.duration(self.work + STEPS_PER_ROW * self.rows, cores)
        return (
            f"{self.work:,.0f} steps and up to {self.rows:,.0f} rows, {duration} on {cores} cores"
        )


class Limit(NamedTuple):
    max_work: float | None
    cores: int
    highest_degree: int

    @property
    def work(self) -> float:
        return planner.default_max_work(self.cores) if self.max_work is None else self.max_work

    def objection(self, cost: Cost, work_under: Callable[[int], float]) -> str | None:
        """Why the job may not run, and the remedy. `work_under` forecasts a `max_degree`."""
        if self.max_work is None and cost.rows > most_rows(cost.sources):
            return (
                f"That is more than {most_rows(cost.sources):,} rows. Lower --top-k, "
                "rank for fewer --sources, or allow it with "
                f"--max-work {max(self.work, 1.1 * cost.work):.2g}."
            )
        if cost.work <= self.work:
            return None
        round_degrees = (step * 10**power for power in range(9) for step in (1, 2, 5))
        caps = [cap for cap in round_degrees if 1 < cap < self.highest_degree]
        fitting = bisect_left(caps, True, key=lambda cap: work_under(cap) > self.work)
        rank = f"Skip the hubs with --max-degree {caps[fitting - 1]}, rank" if fitting else "Rank"
        return (
            f"That is more than --max-work {self.work:.2g}. "
            f"{rank} for fewer --sources, or raise --max-work."
        )

    def enforce(self, cost: Cost, work_under: Callable[[int], float]) -> None:
        if objection := self.objection(cost, work_under):
            raise InputError(f"This job would take {cost.describe(self.cores)}. {objection}")

    def forecast(self, cost: Cost, work_under: Callable[[int], float]) -> list[str]:
        """The lines of `inspect`."""
        objection = self.objection(cost, work_under)
        return [
            cost.describe(self.cores),
            *[f"`predict` would stop. {objection}"] * bool(objection),
        ]
