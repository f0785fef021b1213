"""How many shards and tasks a job gets, and the limits past which it is refused."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from lp_spark.engine.budget import Budget, OverBudget, spell_size
from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics

MOST_NODES = 2_000_000_000
MOST_ROWS = 20_000_000_000
MOST_SHARDS = 4_096
MOST_PER_SOURCE = 100_000
MOST_OVERALL = 10_000_000

# A row of a shard's matrix has a number, a start, and a place in a lookup table.
BYTES_PER_ROW = 11
# Beside its id, a shard's own node has a key, an accumulator, a mask and a few facts.
BYTES_PER_OWN_NODE = 100
# Hashing fills the shards almost evenly. One that a hub overfills is read in parts.
FULLNESS = 0.9

# Work is counted in steps along a link, which take a few nanoseconds each.
STEPS_PER_SECOND = 300_000_000
DEFAULT_HOURS = 4
SECONDS_PER_TASK = 15
TASKS_PER_CORE = 16
SHARDS_PER_TASK = 16
WAVE_BYTES_PER_CORE = 3 << 30


class Extent(NamedTuple):
    """What is known of a graph once its rows have been read."""

    schema: Schema
    rows: Mapping[str, int]
    nodes: Mapping[str, int]
    id_bytes: float
    table_bytes: int

    def fits(self, shards: int, budget: Budget) -> bool:
        own = sum(self.nodes.values()) * (BYTES_PER_OWN_NODE + self.id_bytes) + self.table_bytes
        largest = max(self._matrix_bytes(name, shards) for name in self.schema.relations)
        return own / shards <= budget.nodes and largest <= FULLNESS * budget.links

    def _matrix_bytes(self, name: str, shards: int) -> float:
        """One shard's part of a relation, with direction ignored."""
        relation, entries = self.schema.relation(name), 2 * self.rows.get(name, 0) / shards
        nodes = sum(self.nodes.get(each, 0) for each in {relation.src_type, relation.dst_type})
        rows = -nodes * math.expm1(-entries / nodes) if nodes else 0
        return entries * (12 if relation.weighted else 4) + rows * BYTES_PER_ROW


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


def shards_for(extent: Extent, budget: Budget) -> int:
    """The fewest shards that fit a task's memory."""
    remedy = "Keep fewer with --where or --since."
    within("The number of rows", sum(extent.rows.values()), MOST_ROWS, remedy)
    if extent.fits(MOST_SHARDS, budget):
        return next(count for count in range(1, MOST_SHARDS + 1) if extent.fits(count, budget))
    enough = (Budget(budget.total << power) for power in range(1, 64))
    size = next(each for each in enough if extent.fits(MOST_SHARDS, each))
    raise OverBudget(
        f"With --task-memory {budget}, this graph would need over {MOST_SHARDS:,} shards. "
        f"Raise it to {spell_size(size.total)} or more."
    )


def whole_graph_bytes(schema: Schema, statistics: GraphStatistics) -> float:
    """What a task takes to hold all of a graph, with the links that a view derives."""
    nodes = statistics.node_count
    size = nodes * (statistics.id_bytes + 12) + statistics.table_bytes
    for step, found in statistics.steps.items():
        size += 16 * nodes + found.rows * (4 + 8 * found.columns)
        if found.columns:  # repeated rows are merged, and their weights summed
            size += found.rows * 9 + found.links * (
                20 if schema.relation(step.relation).weighted else 4
            )
    if not schema.comparing(None).target.symmetric:  # both directions in one matrix
        size += 8 * nodes + statistics.entries(schema.undirected()) * (
            12 if schema.target.weighted else 4
        )
    return size


def tasks_for(work: float, links: int, cores: int) -> int:
    """Few and large, since every task reads the blocks; more on long work, to lose less of it."""
    per_task = max(SECONDS_PER_TASK * STEPS_PER_SECOND, 100 * links)
    rounds = min(TASKS_PER_CORE, max(1, round(work / per_task / cores)))
    return min(rounds * cores, math.ceil(max(work, links, 1) / 100_000))


def tiling_for(
    statistics: GraphStatistics, sent: float, work: float, cores: int
) -> tuple[int, int]:
    """Groups of shards and batches of sources, for the least traffic.

    Either the shards stay where they are, and each gets all that is `sent`. Or a task reads
    several shards in turn, and the graph moves once for each batch of sources.
    """
    shards, core_seconds = statistics.shards, work / STEPS_PER_SECOND

    def batches(groups: int) -> int:
        tasks = tasks_for(work, statistics.link_count // groups, cores)
        # Where groups differ in size, a core that ends early should find another task.
        is_uneven = shards % groups and core_seconds > cores * SECONDS_PER_TASK / 2
        return math.ceil(max(tasks, 2 * cores if is_uneven else 1) / groups)

    fewest = min(shards, max(2, math.ceil(shards / SHARDS_PER_TASK)))
    has_idle_cores = shards < cores and core_seconds > SECONDS_PER_TASK
    in_place = [] if has_idle_cores else [(shards, 1)]
    tilings = [*in_place, *((groups, batches(groups)) for groups in range(fewest, shards + 1))]
    return min(tilings, key=lambda each: traffic(statistics, each[0], each[1], sent))


def traffic(statistics: GraphStatistics, groups: int, batches: int, sent: float) -> float:
    stays = (groups, batches) == (statistics.shards, 1)
    return groups * sent + (0 if stays else batches * stored_bytes(statistics))


def stored_bytes(statistics: GraphStatistics) -> float:
    """Of all the shards together."""
    size = statistics.node_count * statistics.id_bytes + statistics.table_bytes
    for each in statistics.steps.values():
        size += each.rows * (4 + 8 * each.columns) + 8 * min(
            each.links, each.linked * statistics.shards
        )
    return size


def default_max_work(cores: int) -> float:
    return DEFAULT_HOURS * 3600.0 * STEPS_PER_SECOND * cores


def duration(work: float, cores: int) -> str:
    seconds = work / STEPS_PER_SECOND / cores
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * length:
            return f"about {seconds / length:,.0f} {unit}"
    return "about a second"
