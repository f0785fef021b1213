"""Reading links into a scipy matrix, and writing answers, for the peers that run in one process."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import scipy.sparse as sp

from benchmarks.harness import CORES

Scored = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Sources, targets and scores."""


def read_table(path: Path) -> pa.Table:
    return ds.dataset(path, format="csv" if path.name.endswith("csv") else "parquet").to_table()


def number(*columns: pa.ChunkedArray) -> tuple[pa.Array, list[np.ndarray]]:
    """The distinct ids of some columns, and each column as positions among them."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
    ends = np.cumsum([len(column) for column in columns])
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), ends[:-1])


def ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_matrix:
    """A matrix in which repeated rows are one link."""
    return sp.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape).astype(float)


def undirected(src: np.ndarray, dst: np.ndarray, nodes: int) -> sp.csr_matrix:
    src, dst = src[src != dst], dst[src != dst]
    return ones(np.r_[src, dst], np.r_[dst, src], (nodes, nodes))


@dataclass(frozen=True)
class Adjacency:
    ids: pa.Array
    matrix: sp.csr_matrix

    @classmethod
    def read(cls, path: Path) -> "Adjacency":
        links = read_table(path)
        ids, (src, dst) = number(links["src"], links["dst"])
        return cls(ids, undirected(src, dst, len(ids)))

    @property
    def degree(self) -> np.ndarray:
        return np.diff(self.matrix.indptr).astype(float)

    def positions(self, ids: pa.ChunkedArray) -> np.ndarray:
        return pd.Index(self.ids.to_pandas()).get_indexer(ids.to_pandas())

    def sources(self, table: Path | None) -> np.ndarray:
        if table is None:
            return np.arange(len(self.ids))
        return self.positions(read_table(table)["id"])

    def pairs(self, table: Path) -> tuple[np.ndarray, np.ndarray]:
        pairs = read_table(table)
        return self.positions(pairs["src"]), self.positions(pairs["dst"])

    def write(self, output: Path, src: np.ndarray, dst: np.ndarray, **scores: np.ndarray) -> None:
        ends = {"src": self.ids.take(src), "dst": self.ids.take(dst)}
        pq.write_table(pa.table({**ends, **scores}), output)


def in_blocks(
    work: Callable[[np.ndarray], Iterable[np.ndarray]], items: np.ndarray, size: int
) -> list[np.ndarray]:
    """Run `work` on every core, a block at a time, and join each of the arrays that it returns."""
    blocks = np.array_split(items, min(len(items), max(CORES, len(items) // size)))
    with ThreadPoolExecutor(CORES) as pool:
        return [np.concatenate(parts) for parts in zip(*pool.map(work, blocks), strict=True)]
