"""The people of a generated network: how popular each is, whom they meet, and when they joined.

Every random number is a hash of the seed, a purpose and a key, so the rows are the same for any
partitioning, and nothing is computed outside Spark's own expressions.
"""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from lp_spark.errors import InputError

TOWN_SIZE = 400
CIRCLES_PER_TOWN = 16
MIN_USERS, MAX_USERS = 10, 3_000_000_000  # past the latter, scrambled ids would overflow

YEAR_START = 1_704_067_200  # 2024-01-01, in Unix seconds
YEAR = 365 * 86_400

_SKEW = 3  # ranks drawn as uniform³ give degrees a power law of exponent 2.5
_PRIME = 3_000_000_019
_CIRCLE_SHARE, _TOWN_SHARE = 0.30, 0.35


@dataclass(frozen=True)
class Population:
    """People numbered by falling popularity, dealt in turn into towns and their circles."""

    size: int
    seed: int

    def __post_init__(self) -> None:
        if not MIN_USERS <= self.size <= MAX_USERS:
            raise InputError(
                f"Cannot generate a network of {self.size:,} users (one for every ten links). "
                f"Ask for between {MIN_USERS} and {MAX_USERS:,} users."
            )

    @property
    def towns(self) -> int:
        return max(1, self.size // TOWN_SIZE)

    @property
    def circles(self) -> int:
        """A multiple of `towns`, so that each circle lies within one town."""
        return self.towns * max(1, min(self.size, TOWN_SIZE) * CIRCLES_PER_TOWN // TOWN_SIZE)

    def uniform(self, purpose: str, *keys: Column) -> Column:
        """A number in [0, 1) that depends only on the seed, the purpose and the keys."""
        hashed = F.xxhash64(F.lit(self.seed), F.lit(purpose), *keys)
        return F.shiftrightunsigned(hashed, 11) / 2.0**53

    def pick(self, count: int | Column, purpose: str, *keys: Column) -> Column:
        """One of 0 … count − 1, the low numbers far more often."""
        # Cutting off the head of the power law keeps the largest hub at a few thousand links.
        head = 6 * (self.size / 1e5) ** 0.8 / self.size
        low = head ** (1 / _SKEW)
        drawn = F.pow(low + (1 - low) * self.uniform(purpose, *keys), _SKEW)
        return F.greatest(F.floor((drawn - head) / (1 - head) * count), F.lit(0))

    def nearby(self, person: Column, count: int, purpose: str, *keys: Column) -> Column:
        """One of `count` people or things, most often one of the person's own circle or town."""
        reach = self.uniform(f"{purpose} reach", *keys)
        groups = (
            F.when(reach < _CIRCLE_SHARE, self.circles)
            .when(reach < _CIRCLE_SHARE + _TOWN_SHARE, self.towns)
            .otherwise(1)
        )
        return self.pick(F.floor(count / groups), purpose, *keys) * groups + person % groups

    def joined(self, person: Column) -> Column:
        """The share of the year that had passed when the person joined."""
        return 0.95 * F.pow(self.uniform("joined", person), 3)

    def moment(self, since: Column, purpose: str, *keys: Column) -> Column:
        """Unix seconds within the year, most often soon after the share `since` of it."""
        share = since + (1 - since) * F.pow(self.uniform(purpose, *keys), 2)
        return YEAR_START + F.floor(share * YEAR)

    def user_id(self, person: Column) -> Column:
        """A permutation of 0 … size − 1, so that an id gives away neither popularity nor town."""
        return (person + 1) * _PRIME % self.size
