"""What reading ids, times and conditions needs to know of a table."""

from typing import Protocol

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from lp_spark.errors import InputError
from lp_spark.io.fields import Field


class Columns(Protocol):
    @property
    def frame(self) -> DataFrame: ...

    @property
    def name(self) -> str: ...

    @property
    def from_text(self) -> bool: ...

    @property
    def columns(self) -> list[str]: ...

    def type_of(self, name: str) -> DataType: ...

    def sample(self, name: str) -> list[str]: ...

    def numbers(self, name: str) -> Field: ...

    def wrong_type(self, name: str, role: str, wanted: str) -> InputError: ...
