"""Columns in files, which a task maps into memory only while it works on them."""

import mmap
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lp_spark.graph.coding import as_ids
from lp_spark.kernels.arrays import row_buffers
from lp_spark.kernels.sparse_rows import SparseRows

# Less than this is read. A mapping takes a file descriptor, and longer to set up.
LEAST_MAPPED = 256 << 10
_ALIGNMENT = 64


@dataclass(frozen=True)
class StoredColumn:
    """A slice of it is a numpy array."""

    file: str | IO[bytes]
    position: int
    dtype: np.dtype
    length: int

    def __len__(self) -> int:
        return self.length

    @property
    def nbytes(self) -> int:
        return self.length * self.dtype.itemsize

    def __getitem__(self, part: slice) -> NDArray[Any]:
        if not isinstance(self.file, str):
            return self._read(self.file, range(self.length)[part])
        with Path(self.file).open("rb", buffering=0) as file:
            return self._read(file, range(self.length)[part])

    def _read(self, file: IO[bytes], part: range) -> NDArray[Any]:
        start, size = (
            self.position + part.start * self.dtype.itemsize,
            len(part) * self.dtype.itemsize,
        )
        if size < LEAST_MAPPED:
            return np.frombuffer(bytearray(os.pread(file.fileno(), size, start)), self.dtype)
        lead = start % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(file.fileno(), lead + size, access=mmap.ACCESS_COPY, offset=start - lead)
        return np.frombuffer(pages, self.dtype, len(part), lead)


@dataclass(frozen=True)
class StoredText:
    """A slice of it is an Arrow array."""

    ends: StoredColumn
    text: StoredColumn

    def __len__(self) -> int:
        return len(self.ends) - 1

    @property
    def nbytes(self) -> int:
        return self.ends.nbytes + self.text.nbytes

    def __getitem__(self, part: slice) -> pa.Array:
        rows = range(len(self))[part]
        ends = self.ends[rows.start : rows.start + len(rows) + 1]
        text = self.text[ends[0] : ends[-1]]
        buffers = [None, pa.py_buffer(ends - ends[0] if ends[0] else ends), pa.py_buffer(text)]
        return pa.Array.from_buffers(pa.large_string(), len(rows), buffers)


class ColumnFile:
    """A private file to which columns are added.

    In a `folder` it has a name, by which other tasks on this machine find its columns. Without
    one it is the task's own, and goes when its last column does.
    """

    def __init__(self, folder: Path | None = None) -> None:
        local = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
        self._file: IO[bytes] = (
            tempfile.NamedTemporaryFile(buffering=0, dir=folder, delete=False)  # noqa: SIM115
            if folder
            else tempfile.TemporaryFile(buffering=0, dir=local or None)  # noqa: SIM115
        )
        self._name, self._end = self._file.name if folder else self._file, 0

    def rewind(self) -> None:
        """Write over its columns, which is quicker than taking new pages from the system."""
        self._end = 0

    def reserve(self, dtype: np.dtype, length: int) -> StoredColumn:
        column = StoredColumn(self._name, self._end, dtype, length)
        self._end += column.nbytes + -column.nbytes % _ALIGNMENT
        return column

    def write(self, column: StoredColumn, offset: int, values: NDArray[Any]) -> None:
        rest = np.ascontiguousarray(values).view(np.uint8)
        position = column.position + offset * column.dtype.itemsize
        while len(rest):
            written = os.pwrite(self._file.fileno(), rest.data, position)
            rest, position = rest[written:], position + written

    def add(self, values: NDArray[Any]) -> StoredColumn:
        column = self.reserve(values.dtype, len(values))
        self.write(column, 0, values)
        return column

    def spooled(self, rows: SparseRows) -> SparseRows:
        """The same rows, which take no memory until a `part` is read."""
        columns = {name: self._stored(each) for name, each in rows.columns.items()}
        return SparseRows(self.add(rows.rows), self.add(rows.indptr), columns)  # type: ignore[arg-type]

    def _stored(self, column: NDArray[Any] | pa.Array) -> StoredColumn | StoredText:
        parts = [self.add(each) for each in plain_columns(column).values()]
        return StoredText(*parts) if len(parts) > 1 else parts[0]


def plain_columns(column: NDArray[Any] | pa.Array) -> dict[str, NDArray[Any]]:
    """By the name of their type. Text is two columns, `ends` and `text`."""
    if isinstance(column, np.ndarray):
        return {column.dtype.name: column}
    if (column := as_ids(column)).type == pa.int64():
        return {"int64": column.to_numpy()}
    ends, text = row_buffers(column)
    return {"ends": ends - ends[0], "text": text[ends[0] : ends[-1]]}
