"""The one pass over the user's rows, which codes their ids and counts them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lp_spark.engine.transport.blocks import Block, failure, to_driver
from lp_spark.engine.transport.encoding import Batches, in_tables
from lp_spark.engine.transport.router import Reader
from lp_spark.errors import InputError
from lp_spark.graph.chunks import coded, lowest_keys
from lp_spark.graph.coding import TEXT
from lp_spark.graph.node_vectors import holds_vectors
from lp_spark.graph.reading import Reading
from lp_spark.io import CHANGED, changed_file
from lp_spark.kernels.hashing import id_keys

ENDS = ("src", "dst")


def chunk_reader(reading: Reading, chunk_bytes: int) -> Reader:
    """A chunk of links is two blocks: its distinct `ids`, and its `codes` into them.

    A chunk's address is its number, until the shards are known.
    """
    name, end_types, from_text = reading.name, reading.end_types, reading.from_text
    listed_type, sizes = reading.listed_type, reading.sizes

    def chunk_blocks(table: pa.Table, number: int) -> Iterator[Block]:
        ends = {end: coded(table[end], kind, from_text) for end, kind in end_types.items()}
        for end in ends.keys() & {*ENDS, "id"}:
            ids, node_type = ends[end][0], end_types[end]
            sketch = lowest_keys(id_keys(ids, node_type))
            yield to_driver(ids=(node_type, ids.type == TEXT, len(ids), ids.nbytes, sketch))
        if listed_type:
            block = Block.of_table(f"listed:{listed_type}", table, number)
            yield block.with_columns(chunk=np.array([number]))
            for column in (each.name for each in table.schema if holds_vectors(each.type)):
                yield to_driver(vectors=(listed_type, column))
        else:
            values = {n: table[n].to_numpy() for n in table.column_names if n not in ends}
            yield Block(f"ids:{name}", {end: ends[end][0] for end in ENDS}, number)
            origins = {f"ids:{end}": ids for end, (ids, _) in ends.items() if end not in ENDS}
            codes = {end: codes for end, (_, codes) in ends.items()}
            yield Block(f"codes:{name}", {**codes, **origins, **values}, number)
        yield to_driver(read=(name, len(table), table.nbytes))

    def read_links(batches: Batches) -> Iterator[Block]:
        # Spark would read only as much of a rewritten file as it had when it was opened.
        if file := changed_file(sizes):
            raise InputError(f"{file} {CHANGED}")
        for number, table in enumerate(in_tables(batches, chunk_bytes)):
            if table["faulty"].to_numpy().any():
                yield from (to_driver(faulty=name), failure(f"A row of {name} is faulty."))
                return
            yield from chunk_blocks(table.drop(["faulty"]), number)

    return read_links
