"""Hashes of ids. They place nodes, order ties and drive random choices; none is an identity."""

import zlib
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lp_spark.kernels.arrays import row_buffers
from lp_spark.kernels.compiled import Floats, Keys, Offsets, kernel

Key = TypeVar("Key", np.uint64, Keys)


def salted(keys: Keys, *salts: int | str) -> Keys:
    """Keys that are independent of those under any other salts."""
    salt = np.uint64(zlib.crc32("/".join(map(str, salts)).encode()))
    return _salted(_read_only(keys.ravel()), salt).reshape(keys.shape)


def uniform(keys: Keys, *salts: int | str) -> Floats:
    """One draw from [0, 1) per key, such as `uniform(keys, seed, "folds")`."""
    return (salted(keys, *salts) >> np.uint64(11)) / 2.0**53


def pair_keys(src: Keys, dst: Keys, symmetric: bool) -> Keys:
    if symmetric:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    return _scramble(_scramble(src) + dst)


def id_keys(ids: pa.Array, node_type: str) -> Keys:
    """Salted by type, so that equal ids of two networks are not even ordered alike."""
    if pa.types.is_integer(ids.type):
        return salted(ids.to_numpy().view(np.uint64), node_type)
    return salted(_hash_texts(*text_arrays(ids)), node_type)


def text_arrays(texts: pa.Array) -> tuple[Offsets, NDArray[np.uint8]]:
    bounds, text = row_buffers(texts)
    return _read_only(bounds), _read_only(text)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Arrow's arrays may or may not be writable, and numba would compile for each."""
    return np.broadcast_to(array, array.shape)


@kernel
def _scramble(values: Key) -> Key:
    """The finaliser of SplitMix64: a one-to-one map that spreads every bit."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


@kernel
def _salted(keys: Keys, salt: np.uint64) -> Keys:
    mixed, spread = np.empty(len(keys), np.uint64), _scramble(salt)
    for row, key in enumerate(keys):
        mixed[row] = _scramble(key ^ spread)
    return mixed


@kernel
def _hash_texts(bounds: Offsets, text: NDArray[np.uint8]) -> Keys:
    """FNV-1a of each text."""
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(bounds[row], bounds[row + 1]):
            value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        hashes[row] = value
    return hashes
