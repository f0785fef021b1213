"""The features that users add: their own measures, and columns of nodes and of pairs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.errors import InputError, unknown
from lp_spark.graph.schema import RelationSchema
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.measures.base import Measure
from lp_spark.model.features.plan import PAIR_TABLE, FeaturePlan, Named
from lp_spark.model.features.smoothing import ROUNDS, added, smooth, smoothed_features

Extra = Callable[[Indices, Indices], Named]

_NUMBERS_AT_ONCE = 50_000  # so that their copies stay in the processor's cache


def extra_features(view: GraphView, plan: FeaturePlan) -> list[Extra]:
    return [
        *(_measure(view, measure) for measure in plan.measures),
        *(_node_column(view, column) for column in plan.node_columns),
        *(_pair_column(view, column) for column in plan.pair_columns),
        *(_smoothed(view, column) for column in plan.smoothed(view.target)),
    ]


def column_names(view: GraphView, plan: FeaturePlan) -> list[str]:
    """Of the features that come from the user's columns."""
    nobody, extras = np.empty(0, np.int32), extra_features(view, replace(plan, measures=()))
    return [name for extra in extras for name, _ in extra(nobody, nobody)]


def pair_values(view: GraphView, column: str) -> Callable[[Indices, Indices], Floats]:
    """One number for each pair, from a column of the pair table. It is 0 where there is none."""
    sums = _pair_sums(view, column)
    return lambda src, dst: as_evidence(sums(src, dst))


def as_evidence(values: Floats) -> Floats:
    """Positive wherever the first column has a value, and in its order."""
    return np.nan_to_num(np.exp(np.arcsinh(values[:, 0])))


def _measure(view: GraphView, measure: Measure) -> Extra:
    scorer = measure.scorer(view)

    def named(src: Indices, dst: Indices) -> Named:
        scores = scorer.pairs(src, dst) if len(src) else np.empty(0)
        yield from _number(measure.name or str(measure), scores)

    return named


def sides_with(column: str, listed: Mapping[str, Sequence[str]]) -> list[str]:
    """The ends whose node table has the column, given each table's columns."""
    if sides := [side for side, columns in listed.items() if column in columns]:
        return sides
    if known := {each for columns in listed.values() for each in columns[1:]}:
        raise unknown("node column", column, known)
    raise InputError(f"The feature node({column}) needs a table of nodes. Give it with --nodes.")


def end_types(target: RelationSchema) -> dict[str, str]:
    return {"source": target.src_type, "target": target.dst_type}


def of_node_values(name: str, ends: Mapping[str, Floats]) -> Named:
    """From a row for each pair, of each end that has the column."""
    widths = {values.shape[1] for values in ends.values()}
    comparable = len(ends) == 2 and len(widths) == 1
    if comparable:
        distance = np.linalg.norm(ends["source"] - ends["target"], axis=1)
        yield from _number(f"{name}: distance", distance)
    if comparable and widths != {1}:
        yield from _vector_likeness(name, ends["source"], ends["target"])
    else:
        for side, values in ends.items():
            yield from of_entries(f"{name}: {side}", values)


def _node_rows(view: GraphView, node_type: str, column: str) -> Floats:
    name = f"node({column})"
    return view.remember(
        (node_type, name), lambda: as_rows(view.attribute(node_type, column), name)
    )


def _node_column(view: GraphView, column: str) -> Extra:
    name, types = f"node({column})", end_types(view.target)
    listed = {side: _node_columns(view, node_type) for side, node_type in types.items()}
    sides = {side: _node_rows(view, types[side], column) for side in sides_with(column, listed)}

    def named(src: Indices, dst: Indices) -> Named:
        return of_node_values(
            name, {side: values[src if side == "source" else dst] for side, values in sides.items()}
        )

    return named


def _smoothed(view: GraphView, column: str) -> Extra:
    own, job = _node_rows(view, view.target.src_type, column), InTask(view)
    shard = cache(lambda: job.shard(*smooth(job, column, own.shape[1])))

    def of_some(src: Indices, dst: Indices) -> dict[str, Floats]:
        source, target = (
            [own[end], *(added(shard(), column, end) if len(end) else [own[end]] * ROUNDS)]
            for end in (src, dst)
        )
        return dict(smoothed_features(column, source, target))

    def named(src: Indices, dst: Indices) -> Named:
        count = len(src) * own.shape[1] // _NUMBERS_AT_ONCE + 1
        parts = list(map(of_some, np.array_split(src, count), np.array_split(dst, count)))
        return ((name, np.concatenate([part[name] for part in parts])) for name in parts[0])

    return named


def _vector_likeness(name: str, one: Floats, other: Floats) -> Named:
    product = np.einsum("ij,ij->i", one, other)
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    yield f"{name}: product", np.arcsinh(np.nan_to_num(product))
    yield f"{name}: cosine", np.nan_to_num(product / np.maximum(lengths, 1e-300))


def require_pair_column(column: str, columns: Sequence[str] | None) -> None:
    """`columns` are those of the pair table, if there is one."""
    if columns is None:
        raise InputError(
            f"The feature pair({column}) needs a table of pairs. Give --pair-features."
        )
    if column not in columns[2:]:
        raise unknown("pair column", column, columns[2:])


def summed(
    size: int, src: Indices, dst: Indices, values: Floats
) -> Callable[[Indices, Indices], Floats]:
    """Gives the sum of each pair's rows, or NaN for a pair without any."""
    listed = Adjacency.from_pairs(size, src, dst)
    sums = np.zeros((len(listed.indices) + 1, values.shape[1]))
    np.add.at(sums, listed.positions(src, dst), values)
    sums[-1] = np.nan  # what position −1 finds
    return lambda near, far: sums[listed.positions(near, far)]


def _pair_sums(view: GraphView, column: str) -> Callable[[Indices, Indices], Floats]:
    table, target = view.tables.get(PAIR_TABLE), view.target
    require_pair_column(column, None if table is None else table.column_names)
    assert table is not None
    values = as_rows(table[column].combine_chunks(), f"pair({column})")
    ends = view.nodes.find_pairs(target.src_type, target.dst_type, table)
    usable = (np.maximum(*ends) < view.nodes.count) & ~np.isnan(values).all(axis=1)

    def as_listed(src: Indices, dst: Indices) -> tuple[Indices, Indices]:
        return (np.minimum(src, dst), np.maximum(src, dst)) if target.symmetric else (src, dst)

    sums = summed(view.size, *as_listed(ends[0][usable], ends[1][usable]), values[usable])
    return lambda src, dst: sums(*as_listed(src, dst))


def _pair_column(view: GraphView, column: str) -> Extra:
    sums = _pair_sums(view, column)
    return lambda src, dst: of_entries(f"pair({column})", sums(src, dst))


def _node_columns(view: GraphView, node_type: str) -> list[str]:
    table = view.tables.get(f"nodes:{node_type}")
    return [] if table is None else table.column_names


def as_rows(column: pa.Array, name: str, width: int | None = None) -> Floats:
    """One row per value, with NaN for what is missing. A number is a vector of one."""
    if not _holds_vectors(column):
        return _finite_or_nan(column, name)[:, None]
    entries, width = (
        _finite_or_nan(column.flatten(), name),
        width or one_width(widths_in(column), name),
    )
    matrix = np.full((len(column), width), np.nan)
    matrix[column.value_lengths().fill_null(0).to_numpy() > 0] = entries.reshape(-1, width)
    return matrix


def widths_in(column: pa.Array) -> list[int]:
    if not _holds_vectors(column):
        return [1]
    return [each for each in column.value_lengths().unique().to_pylist() if each]


def one_width(widths: Iterable[int], name: str) -> int:
    width, *others = set(widths) or {1}
    if others:
        raise InputError(f"The vectors of {name} differ in length. Make them all one length.")
    return width


def _holds_vectors(column: pa.Array) -> bool:
    return bool(pa.types.is_list(column.type) or pa.types.is_large_list(column.type))


def _finite_or_nan(column: pa.Array, name: str) -> Floats:
    try:
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The feature {name} must hold numbers or arrays of numbers ({error}). "
            "For categories, add a relation from the node to its value instead."
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


def of_entries(name: str, values: Floats) -> Named:
    for at, column in enumerate(values.T):
        yield from _number(name if values.shape[1] == 1 else f"{name}[{at}]", column)


def _number(name: str, values: Floats) -> Named:
    """Trees ignore the scale, and the linear part is spared long tails. NaN becomes a flag."""
    missing = np.isnan(values)
    yield name, np.arcsinh(np.where(missing, 0, values))
    yield f"{name} is missing", missing
