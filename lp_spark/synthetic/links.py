"""Links between people: power-law degrees, nested communities, and bursts after joining."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.synthetic.population import Population

LINKS_PER_USER = 10
_MEETINGS_PER_LINK = 1.235  # about a fifth of the meetings repeat an earlier one


def friendships(spark: SparkSession, links: int, seed: int = 0) -> DataFrame:
    """About `links` distinct undirected links, as `src`, `dst` and `time` (Unix seconds).

    The mean degree is about 20. A million links hold about 170 million two-step paths.
    """
    people = Population(links // LINKS_PER_USER, seed)
    return friends(spark, people, links)


def friends(spark: SparkSession, people: Population, links: int) -> DataFrame:
    """Each pair who met, once, with the time that they first did."""
    met = meetings(spark, people, links, "friend")
    ends = F.least("src", "dst").alias("src"), F.greatest("src", "dst").alias("dst")
    return _first_times(met.select(*ends, "time"))


def follows(spark: SparkSession, people: Population, links: int) -> DataFrame:
    """Directed links among the same communities, drawn independently of the friendships."""
    return _first_times(meetings(spark, people, links, "follow"))


def meetings(spark: SparkSession, people: Population, links: int, kind: str) -> DataFrame:
    """A row for each time that two people met."""
    row, host, guest = F.col("id"), F.col("host"), F.col("guest")
    both_joined = F.greatest(people.joined(host), people.joined(guest))
    return (
        spark.range(round(links * _MEETINGS_PER_LINK))
        .withColumn("host", people.pick(people.size, f"{kind} host", row))
        .withColumn("guest", people.nearby(host, people.size, f"{kind} guest", row))
        .where(host != guest)
        .select(
            people.user_id(host).alias("src"),
            people.user_id(guest).alias("dst"),
            people.moment(both_joined, f"{kind} time", row).alias("time"),
        )
    )


def _first_times(met: DataFrame) -> DataFrame:
    return met.groupBy("src", "dst").agg(F.min("time").alias("time"))
