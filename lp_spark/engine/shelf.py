"""Where all tasks run on one machine, large parcels hold only the address of a file.

That spares copying the arrays into the JVM and out again, and tasks map the same pages.
"""

import os
import pickle
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from lp_spark.engine.parcels import ALIGNMENT
from lp_spark.io import is_one_machine, temporary_folder

LEAST_BYTES = 1 << 20


@dataclass(frozen=True)
class Shelf:
    """Serves one cached frame. Its addresses must not pass a shuffle, which would outlive it."""

    folder: Path | None = None

    @staticmethod
    def of(spark: SparkSession) -> "Shelf":
        if not is_one_machine(spark):
            return Shelf()
        from pyspark import SparkFiles  # a Connect client has none

        local_dir = Path(SparkFiles.getRootDirectory()).parents[1]
        return Shelf(Path(tempfile.mkdtemp(prefix="shelf-", dir=temporary_folder(str(local_dir)))))

    def put(self, value: Any) -> Any:
        """What to pack in place of `value`. It unpacks as the value itself."""
        # A result can be computed again after its graph was closed, and the folder removed.
        if self.folder is None or not os.access(self.folder, os.W_OK):
            return value
        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        if sum(each.raw().nbytes for each in buffers) < LEAST_BYTES:
            return value
        places = []
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            for each in buffers:
                start = file.tell() + file.write(bytes(-file.tell() % ALIGNMENT))
                places.append(slice(start, start + file.write(each.raw())))
        return _Address(file.name, head, places)

    def clear(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class _Address:
    path: str
    head: bytes
    places: list[slice]

    def __reduce__(self) -> tuple[Callable[..., Any], tuple]:
        return _fetch, (self.path, self.head, self.places)


def _fetch(path: str, head: bytes, places: list[slice]) -> Any:
    space = np.asarray(np.memmap(path, np.uint8, "c"))
    return pickle.loads(head, buffers=[space[place].data for place in places])
