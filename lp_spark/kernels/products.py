"""A sparse matrix times a dense block: the one operation that exact walks and solvers repeat."""

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, weight_at
from lp_spark.kernels.compiled import Floats, helper, in_place, prefetch
from lp_spark.kernels.lines import LINE, load, plus_scaled, store, zero_block

BLOCK = 2 * LINE
"""How many columns to take in one pass over the links."""

_LOOK_AHEAD = 32  # entries


def multiply(links: Adjacency, block: Floats, out: Floats | None = None) -> Floats:
    product = zero_block(*block.shape) if out is None else out
    _multiply(links, np.ascontiguousarray(block, np.float64), product)
    return product


@helper
def gather_row(links: Adjacency, row: int, block: Floats, out: Floats) -> None:
    """out[row] += links[row] × block"""
    indptr, indices, weights = links
    width, last = block.shape[1], len(indices) - 1
    entries, in_lines = range(indptr[row], indptr[row + 1]), width - width % LINE
    for column in range(0, in_lines, LINE):
        total = load(out, row * width + column)
        for entry in entries:
            prefetch(block, indices[np.uint64(min(entry + _LOOK_AHEAD, last))] * width + column)
            line = load(block, indices[np.uint64(entry)] * width + column)
            total = plus_scaled(total, weight_at(weights, entry), line)
        store(out, row * width + column, total)
    if in_lines < width:
        for entry in entries:
            other, weight = np.uint32(indices[entry]), weight_at(weights, entry)
            for column in range(in_lines, width):
                out[row, np.uint32(column)] += weight * block[other, np.uint32(column)]


@helper
def scatter_row(links: Adjacency, row: int, block: Floats) -> None:
    """block += links[row]ᵀ × block[row]"""
    indptr, indices, weights = links
    width = block.shape[1]
    in_lines = width - width % LINE
    for entry in range(indptr[row], indptr[row + 1]):
        other, weight = indices[entry], weight_at(weights, entry)
        for column in range(0, in_lines, LINE):
            at, line = other * width + column, load(block, row * width + column)
            store(block, at, plus_scaled(load(block, at), weight, line))
        for column in range(in_lines, width):
            block[other, column] += weight * block[row, column]


@in_place
def _multiply(links: Adjacency, block: Floats, product: Floats) -> None:
    for row in range(len(product)):
        for column in range(product.shape[1]):
            product[row, column] = 0
        gather_row(links, row, block, product)
