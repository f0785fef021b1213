"""Where intermediate frames go when Spark's cache may not be used."""

from collections.abc import Callable
from uuid import uuid4

from pyspark.sql import DataFrame, SparkSession

from lp_spark.io import catalog
from lp_spark.io.places import Place, place_at
from lp_spark.io.writing.staging import check_destination, hidden_folder_beside


class Scratch:
    """A folder, or `table:CATALOG.SCHEMA`. Only what was written here is ever removed."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._folder: Place | None = None

    def write(self, frame: DataFrame) -> tuple[DataFrame, Callable[[], object]]:
        """The frame as read back, and the function that deletes it."""
        spark, name = frame.sparkSession, _new_name()
        if self.holds_tables:
            parts = catalog.full_name(spark, f"{self._location}.{name}")
            catalog.check_schema_exists(spark, parts, self._location)
            table = catalog.sql_name(parts)
            frame.write.saveAsTable(table)
            return spark.read.table(table), lambda: spark.sql(f"DROP TABLE IF EXISTS {table}")
        place = self.new_place(spark)
        frame.write.parquet(str(place), compression="none")
        return spark.read.schema(frame.schema).parquet(place.pattern), place.remove

    @property
    def holds_tables(self) -> bool:
        return self._location.startswith(catalog.TABLE)

    def new_place(self, spark: SparkSession) -> Place:
        if self._folder is None:
            beside = place_at(spark, self._location) / "lp-spark"
            check_destination(spark, beside, inputs=())
            self._folder = hidden_folder_beside(beside, private=True)
        return self._folder / _new_name()

    def close(self) -> None:
        if self._folder is not None:
            self._folder.remove()
            self._folder = None


def _new_name() -> str:
    return f"lp_spark_scratch_{uuid4().hex}"
