"""The adjacency matrix times a dense block: the one operation that the iterative solvers repeat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lp_spark.compiled import kernel
from lp_spark.graph.adjacency import Adjacency, weight_at


def multiply(links: Adjacency, block: NDArray[Any]) -> NDArray[Any]:
    product = np.zeros(block.shape, block.dtype)
    _add_product(links, np.ascontiguousarray(block), product)
    return product


@kernel
def _add_product(links: Adjacency, block: NDArray[Any], product: NDArray[Any]) -> None:
    indptr, indices, weights = links
    for row in range(len(product)):
        total = product[row]
        for entry in range(indptr[row], indptr[row + 1]):
            other, weight = block[indices[entry]], weight_at(weights, entry)
            for column in range(len(total)):
                total[column] += weight * other[column]
