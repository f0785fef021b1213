"""Files and folders: on this machine, or on any file system that Spark's Hadoop client reaches."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from lp_spark.errors import InputError

Location = str | os.PathLike[str]


class Place(ABC):
    """A path. `str(place)` is absolute, and is what Spark's readers and writers take."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = posixpath.basename(path)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Place:
        return self._at(posixpath.join(self.path, name))

    @property
    def parent(self) -> Place:
        return self._at(posixpath.dirname(self.path))

    @property
    def pattern(self) -> str:
        """For Spark's readers."""
        return escaped(str(self))

    def files(self) -> Iterator[tuple[str, Place]]:
        """Every file below a folder, with its path from there."""
        for name in self.names():
            if (child := self / name).is_folder():
                yield from ((f"{name}/{below}", file) for below, file in child.files())
            else:
                yield name, child

    def read_text(self) -> str:
        return self.read_bytes().decode()

    def write_text(self, text: str) -> None:
        self.write(text.encode())

    @abstractmethod
    def _at(self, path: str) -> Place: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def names(self) -> list[str]:
        """What a folder holds, sorted."""

    @abstractmethod
    def resolved(self) -> str:
        """Its path once links and mounts are followed."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def modified(self) -> float: ...

    @abstractmethod
    def sha256(self) -> str: ...

    @abstractmethod
    def read_bytes(self, limit: int = 2**31 - 9) -> bytes: ...

    @abstractmethod
    def write(self, start: bytes, parts: Sequence[Place] = ()) -> None:
        """Write a file of `start` followed by the contents of `parts`."""

    @abstractmethod
    def make_folder(self, private: bool = False) -> None:
        """A `private` one is open to its owner alone."""

    @abstractmethod
    def move_to(self, target: Place) -> None:
        """Rename to a target that does not exist. Locally, a file may also replace a file."""

    @abstractmethod
    def remove(self) -> None:
        """Delete the file or the whole folder, if it is there."""


class LocalPlace(Place):
    def __init__(self, path: str, scheme: str = "") -> None:
        super().__init__(path)
        self.file = Path(path)
        self._scheme = scheme

    def __str__(self) -> str:
        return self._scheme + self.path

    def _at(self, path: str) -> Place:
        return LocalPlace(path, self._scheme)

    def exists(self) -> bool:
        return self.file.exists()

    def is_folder(self) -> bool:
        return self.file.is_dir()

    def names(self) -> list[str]:
        return sorted(child.name for child in self.file.iterdir())

    def resolved(self) -> str:
        return os.path.realpath(self.path)

    def size(self) -> int:
        return self.file.lstat().st_size

    def modified(self) -> float:
        return self.file.lstat().st_mtime

    def sha256(self) -> str:
        digest = hashlib.sha256()
        with self.file.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
        return digest.hexdigest()

    def read_bytes(self, limit: int = -1) -> bytes:
        with self.file.open("rb") as stream:
            return stream.read(limit)

    def write(self, start: bytes, parts: Sequence[Place] = ()) -> None:
        self.parent.make_folder()
        with self.file.open("wb") as stream:
            stream.write(start)
            for part in parts:
                with Path(part.path).open("rb") as source:
                    shutil.copyfileobj(source, stream)

    def make_folder(self, private: bool = False) -> None:
        self.file.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)

    def move_to(self, target: Place) -> None:
        self.file.replace(target.path)

    def remove(self) -> None:
        if self.is_folder():
            shutil.rmtree(self.file)
        else:
            self.file.unlink(missing_ok=True)


class HadoopPlace(Place):
    def __init__(self, spark: Any, path: str) -> None:
        self._spark = spark
        self._hadoop = spark._jvm.org.apache.hadoop
        given = self._hadoop.fs.Path(path)
        self._system = given.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        self._path = self._system.makeQualified(given)
        super().__init__(self._path.toString())

    def _at(self, path: str) -> Place:
        return HadoopPlace(self._spark, path)

    def exists(self) -> bool:
        return self._system.exists(self._path)

    def is_folder(self) -> bool:
        return self._system.isDirectory(self._path)

    def names(self) -> list[str]:
        return sorted(status.getPath().getName() for status in self._system.listStatus(self._path))

    def resolved(self) -> str:
        try:
            target = self._system.resolvePath(self._path).toString()
        except Py4JJavaError:  # it does not exist
            return self.path
        is_local = target.startswith("file:")
        return os.path.realpath(target.removeprefix("file:")) if is_local else target

    def size(self) -> int:
        return self._system.getFileStatus(self._path).getLen()

    def modified(self) -> float:
        return self._system.getFileStatus(self._path).getModificationTime() / 1000

    def sha256(self) -> str:
        stream = self._system.open(self._path)
        try:
            return self._spark._jvm.org.apache.commons.codec.digest.DigestUtils.sha256Hex(stream)
        finally:
            stream.close()

    def read_bytes(self, limit: int = 2**31 - 9) -> bytes:
        size = min(limit, self.size())
        stream = self._system.open(self._path)
        try:
            return bytes(self._spark._jvm.org.apache.commons.io.IOUtils.toByteArray(stream, size))
        finally:
            stream.close()

    def write(self, start: bytes, parts: Sequence[Place] = ()) -> None:
        stream = self._system.create(self._path, True)
        try:
            stream.write(bytearray(start))
            for part in parts:
                source = self._system.open(self._hadoop.fs.Path(part.path))
                self._hadoop.io.IOUtils.copyBytes(source, stream, 1 << 20, False)
                source.close()
        finally:
            stream.close()

    def make_folder(self, private: bool = False) -> None:
        permissions = [self._hadoop.fs.permission.FsPermission("700")] if private else []
        self._system.mkdirs(self._path, *permissions)

    def move_to(self, target: Place) -> None:
        destination = self._hadoop.fs.Path(target.path)
        if not self._system.rename(self._path, destination):
            raise OSError(f"Could not rename {self} to {target}.")

    def remove(self) -> None:
        self._system.delete(self._path, True)


def escaped(path: str) -> str:
    """Spark's readers take every path for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def has_jvm(spark: SparkSession) -> bool:
    return not type(spark).__module__.startswith("pyspark.sql.connect")


def is_one_machine(spark: SparkSession) -> bool:
    """Whether every task runs here, and so sees this machine's files."""
    return has_jvm(spark) and bool(re.fullmatch(r"local(\[.*)?", str(spark.sparkContext.master)))


def local_path(spark: SparkSession | None, location: Location) -> str | None:
    """The absolute path on this machine that Spark takes a location to mean, if it is one."""
    text = os.fspath(location)
    if text.startswith("file:"):
        return unquote(urlparse(text).path)
    if re.match(r"[a-z][a-z0-9+.-]+:/", text):
        return None
    # Databricks mounts volumes at the same path for Python and for Spark.
    if spark is not None and has_jvm(spark) and not text.startswith("/Volumes/"):
        settings = spark.sparkContext._jsc.hadoopConfiguration()
        if not settings.get("fs.defaultFS", "file:").startswith("file:"):
            return None
    return str(Path(text).expanduser().absolute())


def is_manageable(spark: SparkSession, location: Location) -> bool:
    """Whether `place_at` reaches it. A Connect client reaches only its own files."""
    return has_jvm(spark) or local_path(spark, location) is not None


def place_at(spark: SparkSession, location: Location) -> Place:
    if path := local_path(spark, location):
        scheme = "file:" if os.fspath(location).startswith("file:") else ""
        return LocalPlace(os.path.realpath(path), scheme)
    if not has_jvm(spark):
        raise InputError(
            f"Over Spark Connect, files cannot be managed at {location}. Use table:NAME, "
            "or a path that is mounted here and on the server, such as a Databricks volume."
        )
    return HadoopPlace(spark, os.fspath(location))


def read_text(spark: SparkSession, path: Location) -> str:
    """The contents of one UTF-8 file."""
    place = place_at(spark, path)
    if not place.exists() or place.is_folder():
        raise InputError(f"There is no file {path}. Check the path.")
    return place.read_text()
