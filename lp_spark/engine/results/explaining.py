"""The columns `because` and `reasons`, from what was found for each reason."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Offsets
from lp_spark.measures.reasons import NAMED, Reason

_REASON = {
    "kind": T.StringType(),
    "relation": T.StringType(),
    "count": T.LongType(),
    "ids": T.ArrayType(T.StringType()),
}
FIELDS = [
    T.StructField("because", T.StringType()),
    T.StructField(
        "reasons", T.ArrayType(T.StructType([T.StructField(*e) for e in _REASON.items()]))
    ),
]
_NO_NAMES = pa.array([], pa.string())


class Found(NamedTuple):
    """For one reason: how many nodes each pair has, and in a row the names of the best of each."""

    counts: Offsets
    names: pa.Array = _NO_NAMES


def lacking(counts: Sequence[Offsets], pairs: int) -> Flags:
    """The pairs that have no reason so far."""
    return sum(counts, np.zeros(pairs)) == 0


def explanations(reasons: Sequence[Reason], found: Sequence[Found]) -> dict[str, pa.Array]:
    size, rows, structs, lines = len(found[0].counts), [], [], []
    for reason, (counts, names) in zip(reasons, found, strict=True):
        rows.append(own := np.flatnonzero(counts))
        counts, is_named = counts[own].astype(np.int64), bool(reason.chain) and reason.is_named
        bounds = offsets(np.minimum(counts, NAMED) * is_named).astype(np.int32)
        ids = pa.ListArray.from_arrays(bounds, names.cast(pa.string()) if is_named else _NO_NAMES)
        same = (pa.repeat(each, len(own)) for each in (reason.kind, reason.relation))
        columns = [*same, pa.array(counts * bool(reason.chain)), ids]
        structs.append(pa.StructArray.from_arrays(columns, list(_REASON)))
        lines.append(_lines(reason, counts, ids if is_named else None))
    order = np.argsort(of_entries := np.concatenate(rows), kind="stable")
    bounds = offsets(np.bincount(of_entries, minlength=size)).astype(np.int32)
    texts, records = (
        pa.ListArray.from_arrays(bounds, pa.concat_arrays(each).take(order))
        for each in (lines, structs)
    )
    return {"because": pc.binary_join(texts, "; "), "reasons": records}


def no_explanations(pairs: int) -> dict[str, pa.Array]:
    return explanations([Reason("", "", ("", ""))], [Found(np.zeros(pairs, np.int64))])


def _lines(reason: Reason, counts: Offsets, ids: pa.Array | None) -> pa.Array:
    """Such as "12 mutual friends: 3, 7, 9", or "you have 3, 7, 9 and 2 more"."""
    numbers, places = np.unique(counts, return_inverse=True)
    states_count = "{}" in reason.wording[0]

    def each_pair(texts: list[str]) -> pa.Array:
        return pa.array(texts, pa.string()).take(places)

    parts = [each_pair([reason.wording[int(n > 1)].replace("{}", f"{n:,}") for n in numbers])]
    if ids is not None:
        more = [f" and {n - NAMED:,} more" * int(n > NAMED and not states_count) for n in numbers]
        parts += [": " if states_count else " ", pc.binary_join(ids, ", "), each_pair(more)]
    return pc.binary_join_element_wise(*parts, "")
