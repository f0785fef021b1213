"""The features that users add: their own measures, and columns of nodes and of pairs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lp_spark.errors import InputError, unknown
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.measures.base import Measure
from lp_spark.model.features.plan import PAIR_TABLE, FeaturePlan, Named

Extra = Callable[[Indices, Indices], Named]


def extra_features(view: GraphView, plan: FeaturePlan) -> list[Extra]:
    return [
        *(_measure(view, measure) for measure in plan.measures),
        *(_node_column(view, column) for column in plan.node_columns),
        *(_pair_column(view, column) for column in plan.pair_columns),
    ]


def column_names(view: GraphView, plan: FeaturePlan) -> list[str]:
    """Of the features that come from the user's columns."""
    nobody, extras = np.empty(0, np.int32), extra_features(view, replace(plan, measures=()))
    return [name for extra in extras for name, _ in extra(nobody, nobody)]


def pair_values(view: GraphView, column: str) -> Callable[[Indices, Indices], Floats]:
    """One number for each pair, from a column of the pair table. It is 0 where there is none."""
    extra = _pair_column(view, column)

    def values(src: Indices, dst: Indices) -> Floats:
        (_, value), (_, missing), *_ = extra(src, dst)
        return np.where(missing, 0.0, np.exp(value))

    return values


def _measure(view: GraphView, measure: Measure) -> Extra:
    scorer = measure.scorer(view)

    def named(src: Indices, dst: Indices) -> Named:
        scores = scorer.pairs(src, dst) if len(src) else np.empty(0)
        yield from _number(measure.name or str(measure), scores)

    return named


def _node_column(view: GraphView, column: str) -> Extra:
    name = f"node({column})"
    types = {"source": view.target.src_type, "target": view.target.dst_type}
    listed = {side: _node_columns(view, node_type) for side, node_type in types.items()}
    sides = {
        side: _matrix(view.attribute(types[side], column), name)
        for side in types
        if column in listed[side]
    }
    if not sides:
        known = {each for columns in listed.values() for each in columns[1:]}
        if not known:
            raise InputError(f"The feature {name} needs a table of nodes. Give it with --nodes.")
        raise unknown("node column", column, known)
    widths = {values.shape[1] for values in sides.values()}
    comparable = len(sides) == 2 and len(widths) == 1

    def named(src: Indices, dst: Indices) -> Named:
        ends = {side: values[src if side == "source" else dst] for side, values in sides.items()}
        if comparable:
            distance = np.linalg.norm(ends["source"] - ends["target"], axis=1)
            yield from _number(f"{name}: distance", distance)
        if comparable and widths != {1}:
            yield from _vector_likeness(name, ends["source"], ends["target"])
        else:
            for side, values in ends.items():
                yield from _entries(f"{name}: {side}", values)

    return named


def _vector_likeness(name: str, one: Floats, other: Floats) -> Named:
    product = np.einsum("ij,ij->i", one, other)
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    yield f"{name}: product", np.arcsinh(np.nan_to_num(product))
    yield f"{name}: cosine", np.nan_to_num(product / np.maximum(lengths, 1e-300))


def _pair_column(view: GraphView, column: str) -> Extra:
    name, target = f"pair({column})", view.target
    if PAIR_TABLE not in view.tables:
        raise InputError(f"The feature {name} needs a table of pairs. Give --pair-features.")
    table = view.tables[PAIR_TABLE]
    if column not in table.column_names[2:]:
        raise unknown("pair column", column, table.column_names[2:])
    values = _matrix(table[column].combine_chunks(), name)
    ends = view.nodes.find_pairs(target.src_type, target.dst_type, table)
    usable = (np.maximum(*ends) < view.nodes.count) & ~np.isnan(values).all(axis=1)

    def as_listed(src: Indices, dst: Indices) -> tuple[Indices, Indices]:
        return (np.minimum(src, dst), np.maximum(src, dst)) if target.symmetric else (src, dst)

    src, dst = as_listed(ends[0][usable], ends[1][usable])
    listed = Adjacency.from_pairs(view.size, src, dst)
    summed = np.zeros((len(listed.indices) + 1, values.shape[1]))
    np.add.at(summed, listed.positions(src, dst), values[usable])
    summed[-1] = np.nan  # position −1: the pair is not listed

    def named(src: Indices, dst: Indices) -> Named:
        yield from _entries(name, summed[listed.positions(*as_listed(src, dst))])

    return named


def _node_columns(view: GraphView, node_type: str) -> list[str]:
    table = view.tables.get(f"nodes:{node_type}")
    return [] if table is None else table.column_names


def _matrix(column: pa.Array, name: str) -> Floats:
    """One row per value, with NaN for what is missing. A number is a vector of one."""
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return _finite_or_nan(column, name)[:, None]
    entries = _finite_or_nan(column.flatten(), name)
    lengths = column.value_lengths().fill_null(0).to_numpy()
    if len(np.unique(lengths[lengths > 0])) > 1:
        raise InputError(f"The vectors of {name} differ in length. Make them all one length.")
    width = lengths.max(initial=1)
    matrix = np.full((len(column), width), np.nan)
    matrix[lengths > 0] = entries.reshape(-1, width)
    return matrix


def _finite_or_nan(column: pa.Array, name: str) -> Floats:
    try:
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The feature {name} must hold numbers or arrays of numbers ({error}). "
            "For categories, add a relation from the node to its value instead."
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


def _entries(name: str, values: Floats) -> Named:
    for at, column in enumerate(values.T):
        yield from _number(name if values.shape[1] == 1 else f"{name}[{at}]", column)


def _number(name: str, values: Floats) -> Named:
    """Trees ignore the scale, and the linear part is spared long tails. NaN becomes a flag."""
    missing = np.isnan(values)
    yield name, np.arcsinh(np.where(missing, 0, values))
    yield f"{name} is missing", missing
