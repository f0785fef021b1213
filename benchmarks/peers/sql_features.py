"""The five neighbour scores of given pairs, by joins in Spark SQL."""

from pathlib import Path

from pyspark.sql import SparkSession

_NEIGHBOURS = """
    SELECT node, other, count(*) OVER (PARTITION BY other) AS other_degree FROM (
        SELECT src AS node, dst AS other FROM {links} WHERE src <> dst
        UNION SELECT dst, src FROM {links} WHERE src <> dst)"""

_FEATURES = """
    WITH degrees AS (SELECT node, count(*) AS degree FROM {neighbours} GROUP BY node),
    shared AS (
        SELECT src, dst, count(*) AS count,
            sum(1 / ln(a.other_degree)) AS damped, sum(1 / a.other_degree) AS divided
        FROM {pairs} JOIN {neighbours} a ON a.node = src
            JOIN {neighbours} b ON b.node = dst AND b.other = a.other
        GROUP BY src, dst)
    SELECT src, dst,
        coalesce(count, 0) AS common_neighbors,
        coalesce(count / (a.degree + b.degree - count), 0) AS jaccard,
        coalesce(damped, 0) AS adamic_adar,
        coalesce(divided, 0) AS resource_allocation,
        a.degree * b.degree AS preferential_attachment
    FROM {pairs} LEFT JOIN shared USING (src, dst)
        JOIN degrees a ON a.node = src JOIN degrees b ON b.node = dst"""


def spark_pair_features(spark: SparkSession, links: Path, pairs: Path, output: Path) -> None:
    neighbours = spark.sql(_NEIGHBOURS, links=spark.read.parquet(str(links))).cache()
    features = spark.sql(_FEATURES, neighbours=neighbours, pairs=spark.read.parquet(str(pairs)))
    features.write.parquet(str(output))
    neighbours.unpersist()
