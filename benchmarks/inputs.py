"""Generated inputs, written once to the work folder and reused by later runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.harness import Bench
from lp_spark.synthetic import friendships


def _draw(count: int, purpose: str) -> Column:
    return F.pmod(F.xxhash64("id", F.lit(purpose)), F.lit(count))


def _links(spark: SparkSession, rows: int, src: Column, dst: Column) -> DataFrame:
    return spark.range(rows).select(src.cast("long").alias("src"), dst.cast("long").alias("dst"))


def _grid(spark: SparkSession, links: int) -> DataFrame:
    side, node = isqrt(links // 2), F.col("id")
    across = _links(spark, side * side, node, node + 1).where(F.col("dst") % side != 0)
    return across.union(_links(spark, side * (side - 1), node, node + side))


def _dense_bipartite(spark: SparkSession, links: int) -> DataFrame:
    """Ten users to an item, and a tenth of all pairs linked. The two sides share no id."""
    items = isqrt(links)
    users = 10 * items
    return _links(spark, links, _draw(users, "user"), users + _draw(items, "item")).distinct()


def _catalogue(spark: SparkSession, links: int) -> DataFrame:
    """Users with 20 items on average, most of them from one of 100 shelves, of 1,000 items each
    at 10 M links. A few users are far busier than the rest, and a few items far more popular."""

    def skewed(count: int, purpose: str, power: float) -> Column:
        return F.floor(F.pow(_draw(2**40, purpose) / 2**40, power) * count)

    user = skewed(links // 20, "user", 1.5)
    shelf = F.when(_draw(10, "stray") < 7, user % 100).otherwise(skewed(100, "shelf", 2))
    item = shelf + 100 * skewed(max(links // 10_000, 10), "item", 3)
    return _links(spark, links, user, item).distinct()


def _giant_hubs(spark: SparkSession, links: int) -> DataFrame:
    """A social network, and three more nodes that each link to a fifth of its users."""
    users = links // 10
    spokes = _links(spark, 3 * users // 5, users + F.col("id") % 3, _draw(users, "fan"))
    return _social(spark, links).union(spokes.distinct())


def _tiny_components(spark: SparkSession, links: int) -> DataFrame:
    """Rings of five nodes."""
    node = F.col("id")
    return _links(spark, links, node, node - node % 5 + (node + 1) % 5)


def _social(spark: SparkSession, links: int) -> DataFrame:
    return friendships(spark, links).select("src", "dst")


SHAPES = {
    "social": _social,
    "grid": _grid,
    "dense bipartite": _dense_bipartite,
    "catalogue": _catalogue,
    "giant hubs": _giant_hubs,
    "tiny components": _tiny_components,
}


@dataclass(frozen=True)
class Network:
    """A table of links `src, dst`, and samples of its nodes and pairs."""

    bench: Bench
    links: int
    shape: str = "social"
    text_ids: bool = False
    format: str = "parquet"

    def __str__(self) -> str:
        size = f"{self.links // 10**6} M" if self.links >= 10**6 else f"{self.links:,}"
        traits = [self.shape] * (self.shape != "social") + ["text ids"] * self.text_ids
        return ", ".join([f"{size} links", *traits, *["CSV"] * (self.format == "csv")])

    @property
    def bipartite(self) -> bool:
        return self.shape == "dense bipartite"

    @property
    def path(self) -> Path:
        return self.stored("links", self._generate, self.format)

    def read(self) -> DataFrame:
        return self.bench.spark.read.parquet(str(self.path))

    def sources(self, count: int) -> Path:
        """A table `id` of nodes drawn evenly. A smaller sample is part of every larger one."""
        count = self.bench.scaled(count)
        return self.stored(
            f"{count}-sources", lambda: self._nodes().orderBy(F.xxhash64("id")).limit(count)
        )

    def pairs(self, count: int) -> Path:
        """A table `src, dst` of pairs drawn evenly. A smaller sample is part of a larger one."""
        count = self.bench.scaled(count)

        def draw() -> DataFrame:
            ids = self._nodes().toPandas()["id"].sort_values().to_numpy()
            ends = np.random.default_rng(0).choice(ids, (count, 2))
            pairs = self.bench.spark.createDataFrame(pd.DataFrame(ends, columns=["src", "dst"]))
            return pairs.where("src != dst").distinct()

        return self.stored(f"{count}-pairs", draw)

    def partial_copy(self) -> tuple[Path, Path]:
        """Four fifths of the links under new ids, and a fifth of the anchors."""

        def renamed(column: str) -> Column:
            return F.xxhash64(column).alias(column)

        def copy() -> DataFrame:
            kept = self.read().where(F.xxhash64("src", "dst") % 5 != 0)
            return kept.select(renamed("src"), renamed("dst"))

        def anchors() -> DataFrame:
            known = self.read().select("src").distinct().where(F.col("src") % 5 == 0)
            return known.withColumn("dst", F.xxhash64("src"))

        return self.stored("copy", copy), self.stored("anchors", anchors)

    def share(self, part: int, whole: int) -> float:
        """The size of one sample beside another's, under `--scale`."""
        return self.bench.scaled(part) / self.bench.scaled(whole)

    def stored(self, name: str, make: Callable[[], DataFrame], format: str = "parquet") -> Path:
        ids = "text" if self.text_ids else "integer"
        folder = f"{self.shape}-{self.bench.scaled(self.links)}-{ids}".replace(" ", "-")
        path = self.bench.work / "inputs" / folder / f"{name}-{format}"
        if not (path / "_SUCCESS").exists():
            with self.bench.off_the_clock():
                make().write.save(str(path), format=format, mode="overwrite", header=True)
        return path

    def _generate(self) -> DataFrame:
        if self.format != "parquet":
            return replace(self, format="parquet").read()
        links = SHAPES[self.shape](self.bench.spark, self.bench.scaled(self.links))
        if self.text_ids:
            return links.select(
                *(F.concat(F.lit("user-"), end).alias(end) for end in links.columns)
            )
        return links

    def _nodes(self) -> DataFrame:
        links = replace(self, format="parquet").read()
        ends = F.col("src") if self.bipartite else F.explode(F.array("src", "dst"))
        stored = self.stored("nodes", lambda: links.select(ends.alias("id")).distinct())
        return self.bench.spark.read.parquet(str(stored))
