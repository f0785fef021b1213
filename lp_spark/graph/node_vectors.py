"""A column of vectors in a node table, checked, and scaled to length 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lp_spark.errors import InputError
from lp_spark.graph.facts import NodeFacts
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.vector_products import lengths_of


@dataclass(frozen=True)
class UnitVectors:
    """Those of one type's nodes. Any other node has the zero vector.

    They are scaled as they are read, so that no copy in double precision is held.
    """

    span: range
    values: NDArray[Any]
    scales: Floats
    example: str
    """Names a node that has a vector of this width."""

    @staticmethod
    def of(facts: NodeFacts, node_type: str, column: str) -> "UnitVectors":
        span = facts.nodes.spans[node_type]
        lists = facts.attribute(node_type, column)[span.start : span.stop]
        _require_vectors(lists.type, column)
        if not span:
            return UnitVectors(span, np.empty((0, 0)), np.empty(0), "")

        def row(place: Any) -> str:
            name = facts.nodes.ids(node_type, np.array([span[place]], np.int32))[0].as_py()
            return f"the {column!r} of {node_type} {name!r}"

        widths = lists.value_lengths().fill_null(0).to_numpy()
        if not widths.all():
            raise _fault(f"{row(widths.argmin())} is null or empty")
        width = int(np.bincount(widths).argmax())
        usual, odd = (widths == width).argmax(), (widths != width).argmax()
        if widths[odd] != width:
            raise unlike_widths((row(odd), widths[odd]), (row(usual), width))
        entries = lists.flatten()
        entries = entries if entries.type == pa.float32() else entries.cast(pa.float64(), False)
        values = entries.to_numpy(zero_copy_only=False).reshape(-1, width)
        if not (is_finite := np.isfinite(lengths := lengths_of(values))).all():
            raise _fault(f"{row(is_finite.argmin())} holds a null, a NaN or too large a number")
        return UnitVectors(span, values, 1 / np.where(lengths > 0, lengths, np.inf), row(0))

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def lengths(self, size: int) -> Floats:
        """For all nodes: 1, or 0 without a direction."""
        lengths = np.zeros(size)
        lengths[self.span.start : self.span.stop] = self.scales > 0
        return lengths

    def __getitem__(self, nodes: Indices) -> Floats:
        rows = nodes - self.span.start
        is_own = (rows >= 0) & (rows < len(self.span))
        rows = np.where(is_own, rows, 0)
        return self.values[rows] * (self.scales[rows] * is_own)[:, None]


def unlike_widths(*examples: tuple[str, int]) -> InputError:
    return _fault(", but ".join(f"{row} has {width:,} numbers" for row, width in examples))


def _fault(cause: str) -> InputError:
    return InputError(
        f"In --nodes, {cause}. Give every node a vector of finite numbers, all of one length. "
        "Zeros may stand for a vector that is not known."
    )


def _require_vectors(kind: pa.DataType, column: str) -> None:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    numbers = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal
    if not is_list or not any(test(kind.value_type) for test in numbers):
        raise InputError(
            f"The column {column!r} of --nodes holds {kind}, not arrays of numbers. Give the "
            "vectors in Parquet, a table or a DataFrame, as an array column or an MLlib vector."
        )
