"""How many shards and tasks a job gets, and the limits past which it is refused."""

import math

from lp_spark.errors import InputError

MOST_NODES = 2_000_000_000
MOST_ROWS = 20_000_000_000
MOST_DEGREE = 100_000_000
MOST_SHARDS = 4_096
MOST_PER_SOURCE = 100_000
MOST_OVERALL = 10_000_000

# What sorting takes for a row, and for each of its weight, time and sign.
BYTES_PER_ROW, BYTES_PER_VALUE = 32, 24
BYTES_PER_SHARD = 700_000_000

# Work is counted in steps along a link, which take a few nanoseconds each.
STEPS_PER_SECOND = 300_000_000
DEFAULT_HOURS = 4
SECONDS_PER_TASK = 15
TASKS_PER_CORE = 16


def within(name: str, value: int, most: int, remedy: str = "") -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value <= most:
        raise InputError(
            f"{name} must be a whole number from 1 to {most:,}, not {value!r}. {remedy}".strip()
        )
    return int(value)


def checked_seed(seed: int) -> int:
    if not hasattr(seed, "__index__") or not -(2**63) <= seed < 2**63:
        raise InputError(f"The seed must be a whole number that fits 64 bits, not {seed!r}.")
    return int(seed)


def shards_for(rows: int, values: int) -> int:
    """The fewest shards that fit a task's memory."""
    within("The number of rows", rows, MOST_ROWS, "Keep fewer with --where or --since.")
    return math.ceil((rows * BYTES_PER_ROW + values * BYTES_PER_VALUE) / BYTES_PER_SHARD)


def tasks_for(work: float, links: int, cores: int) -> int:
    """Few and large, since every task reads the blocks; more on long work, to lose less of it."""
    per_task = max(SECONDS_PER_TASK * STEPS_PER_SECOND, 100 * links)
    rounds = min(TASKS_PER_CORE, max(1, round(work / per_task / cores)))
    return min(rounds * cores, math.ceil(max(work, links, 1) / 100_000))


def default_max_work(cores: int) -> float:
    return DEFAULT_HOURS * 3600.0 * STEPS_PER_SECOND * cores


def duration(work: float, cores: int) -> str:
    seconds = work / STEPS_PER_SECOND / cores
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * length:
            return f"about {seconds / length:,.0f} {unit}"
    return "about a second"
