"""The most memory that one task may hold, and how a task divides it."""

import math
import re
from typing import NamedTuple

from lp_spark.errors import InputError

LEAST_BYTES = 1 << 20
_UNITS = "kmgt"
# Counts within one block have 32 bits, so no share is larger than this.
_MOST_SHARE = 6 << 30


class OverBudget(InputError):
    """A job needs more in one task than --task-memory allows."""


class Budget(NamedTuple):
    """All in bytes. A task holds its nodes, one matrix and one batch at a time."""

    total: int

    @staticmethod
    def of(size: str | int) -> "Budget":
        """From Spark's spelling, such as `512m` or `4g`. A bare number is in MiB, as there."""
        spelt = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(?:i?b)?|(b))?", str(size).strip().lower())
        if spelt is None:
            raise InputError(f"--task-memory must be a size such as 512m or 4g, not {size!r}.")
        total = float(spelt[1]) * (1 if spelt[3] else 1024 ** (_UNITS.index(spelt[2] or "m") + 1))
        if total < LEAST_BYTES:
            raise InputError(f"--task-memory must be at least 1m, not {size!r}.")
        if not (spelt[2] or spelt[3]) and total > 1 << 40:
            raise InputError(f"--task-memory {size} would be in MiB. Give its unit, as in 512m.")
        return Budget(int(total))

    @property
    def links(self) -> int:
        """One matrix of a shard, as kernels read it."""
        return self._share(0.4)

    @property
    def nodes(self) -> int:
        """The ids, facts and accumulators of a shard's own nodes."""
        return self._share(0.3)

    @property
    def batch(self) -> int:
        """The frontiers and results of some sources, with the copies made on the way."""
        return self._share(0.25)

    @property
    def piece(self) -> int:
        """What is read or sent at once. Working on it takes several times as much."""
        return min(self._share(0.06), 160 << 20)

    @property
    def arrow_batch(self) -> int:
        return self._share(0.08)

    def require(self, needed: float, what: str, remedy: str = "") -> None:
        if needed > self.total:
            raise OverBudget(
                f"{what} needs about {spell_size(needed)} in one task, and --task-memory is "
                f"{self}. Raise it to that{remedy and ', or '}{remedy}."
            )

    def __str__(self) -> str:
        return spell_size(self.total)

    def _share(self, fraction: float) -> int:
        return min(int(fraction * self.total), _MOST_SHARE)


def spell_size(size: float) -> str:
    """As --task-memory takes it, rounded up."""
    power = next((at for at in (4, 3, 2) if size >= 10 * 1024**at or size % 1024**at == 0), 1)
    power = max(power, 2) if size >= LEAST_BYTES else 1
    return f"{math.ceil(size / 1024**power)}{_UNITS[power - 1]}"
