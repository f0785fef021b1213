"""A column of vectors in a node table, checked, and scaled to length 1."""

from collections.abc import Iterable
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
    """Those of one type's nodes. Any other node, or one that lacks its vector, has zeros.

    They are scaled as they are read, so that no copy in double precision is held.
    """

    span: range
    values: NDArray[Any]
    rows: Indices
    scales: Floats
    example: str = ""
    """Names a node that has a vector of this width."""
    missing: int = 0
    fault: str = ""
    """What is wrong with the first that is missing."""

    @staticmethod
    def of(facts: NodeFacts, node_type: str, column: str, width: int = 0) -> "UnitVectors":
        """`width` serves where these nodes have no vector to take it from."""
        if not (span := facts.nodes.spans[node_type]):
            return UnitVectors(span, np.empty((0, width)), np.empty(0, np.int32), np.empty(0))
        lists = facts.attribute(node_type, column)[span.start : span.stop]
        if not holds_vectors(lists.type):
            raise InputError(
                f"The column {column!r} of --nodes holds {lists.type}, not arrays of numbers. Give "
                "the vectors in Parquet, a table or a DataFrame, as an array column or an MLlib "
                "vector."
            )

        def row(place: Any) -> str:
            name = facts.nodes.ids(node_type, np.array([span[place]], np.int32))[0].as_py()
            return f"the {column!r} of {node_type} {name!r}"

        widths = lists.value_lengths().fill_null(0).to_numpy()
        given, example, fault = np.flatnonzero(widths), "", ""
        if len(given):
            width = int(np.bincount(widths[given]).argmax())
            example = row((widths == width).argmax())
            for odd in given[widths[given] != width][:1]:
                raise _unlike_widths((row(odd), widths[odd]), (example, width))
        entries = lists.flatten()
        entries = entries if entries.type == pa.float32() else entries.cast(pa.float64(), False)
        values = entries.to_numpy(zero_copy_only=False).reshape(len(given), width)
        lengths = np.full(len(span), np.nan)
        lengths[given] = lengths_of(values)
        missing = np.flatnonzero(~np.isfinite(lengths))
        for first in missing[:1]:
            cause = "holds a null, a NaN or too large a number"
            fault = f"{row(first)} {cause if widths[first] else 'is null or empty'}"
        rows = np.cumsum(widths > 0, dtype=np.int32) - 1
        scales = 1 / np.where(lengths > 0, lengths, np.inf)
        return UnitVectors(span, values, rows, scales, example, len(missing), fault)

    def complete(self) -> "UnitVectors":
        if self.missing:
            raise _fault(self.fault)
        return self

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def lengths(self, size: int) -> Floats:
        """For all nodes: 1, or 0 without a direction."""
        lengths = np.zeros(size)
        lengths[self.span.start : self.span.stop] = self.scales > 0
        return lengths

    def __getitem__(self, nodes: Indices) -> Floats:
        own = nodes - self.span.start
        places = np.flatnonzero((own >= 0) & (own < len(self.span)))
        places = places[self.scales[own[places]] > 0]
        known = self.values[self.rows[own[places]]] * self.scales[own[places], None]
        if len(known) == len(nodes):
            return known
        vectors = np.zeros((len(nodes), self.width))
        vectors[places] = known
        return vectors


def common_width(examples: Iterable[tuple[str, int]]) -> int:
    """Of several sets of vectors, each given by its `example` and its width. 0 if all are empty."""
    rows = {width: row for row, width in examples if row}
    if len(rows) > 1:
        raise _unlike_widths(*((rows[width], width) for width in list(rows)[:2]))
    return max(rows, default=0)


def _unlike_widths(*examples: tuple[str, int]) -> InputError:
    return _fault(", but ".join(f"{row} has {width:,} numbers" for row, width in examples))


def _fault(cause: str) -> InputError:
    return InputError(
        f"In --nodes, {cause}. Give every node a vector of finite numbers, all of one length. "
        "Zeros may stand for a vector that is not known."
    )


def holds_vectors(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    numbers = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal
    return is_list and any(test(kind.value_type) for test in numbers)
