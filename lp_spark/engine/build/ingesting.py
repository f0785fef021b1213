"""The one pass over the user's rows, which codes their ids and counts them."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine import parcels
from lp_spark.engine.routing import NOTE, Batches, Parcels, through
from lp_spark.engine.shelf import Shelf
from lp_spark.errors import InputError
from lp_spark.graph.chunks import Chunk, Coded
from lp_spark.graph.coding import TEXT
from lp_spark.graph.reading import Reading
from lp_spark.io import CHANGED, changed_file

ROWS_PER_CHUNK = 4_000_000


class Read(NamedTuple):
    name: str
    rows: int
    values: int = 0
    """The cells beside the ids."""
    textual: frozenset[str] = frozenset()
    faulty: bool = False


def coded_chunks(reading: Reading, shelf: Shelf) -> DataFrame:
    name, end_types, from_text = reading.name, reading.end_types, reading.from_text
    listed_type, sizes = reading.listed_type, reading.sizes

    def read_links(batches: Batches) -> Parcels:
        # Spark would read only as much of a rewritten file as it had when it was opened.
        if file := changed_file(sizes):
            raise InputError(f"{file} {CHANGED}")
        for table in _tables(batches):
            if table["faulty"].to_numpy().any():
                yield from parcels.pack(NOTE, Read(name, len(table), faulty=True))
                return
            ends = {end: Coded.of(kind, table[end], from_text) for end, kind in end_types.items()}
            values = table.drop(["faulty"])
            if listed_type:
                yield from parcels.pack("listed", ends["id"])
                yield from parcels.pack(f"table:{name}", values)
            else:
                columns = {n: values[n].to_numpy() for n in values.column_names if n not in ends}
                yield from parcels.pack("chunk", shelf.put(Chunk(name, ends, columns)))
            cells = 0 if listed_type else len(table) * (values.num_columns - 2)
            own = [coded for end, coded in ends.items() if not end.startswith("origin:")]
            textual = frozenset(coded.node_type for coded in own if coded.ids.type == TEXT)
            yield from parcels.pack(NOTE, Read(name, len(table), cells, textual))

    return through(reading.frame, read_links)


def _tables(batches: Batches) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += len(batch)
        if rows >= ROWS_PER_CHUNK:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)
