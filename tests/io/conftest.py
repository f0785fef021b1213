import pytest

from lp_spark.io import TextOptions, read_table


@pytest.fixture
def table_of(spark, tmp_path):
    """Writes a file and opens it as a table."""

    def write_and_read(content, name="links.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(spark, path, TextOptions(**options))

    return write_and_read
