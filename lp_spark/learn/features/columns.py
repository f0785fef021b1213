"""The features that users add: their own measures, and columns of nodes and of pairs."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from lp_spark.compiled import Floats, Indices
from lp_spark.engine.measure import Measure
from lp_spark.errors import InputError, unknown
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.view import LoadedView
from lp_spark.learn.features.plan import PAIR_TABLE, FeaturePlan, Named

Extra = Callable[[Indices, Indices], Named]


def extra_features(view: LoadedView, plan: FeaturePlan) -> list[Extra]:
    return [
        *(_measure(view, measure) for measure in plan.measures),
        *(_node_column(view, column) for column in plan.node_columns),
        *(_pair_column(view, column) for column in plan.pair_columns),
    ]


def _measure(view: LoadedView, measure: Measure) -> Extra:
    scorer = measure.scorer(view)

    def named(src: Indices, dst: Indices) -> Named:
        scores = scorer.pairs(src, dst) if len(src) else np.empty(0)
        yield from _number(measure.name or str(measure), scores)

    return named


def _node_column(view: LoadedView, column: str) -> Extra:
    name, sides = f"node({column})", {}
    for side, node_type in (("source", view.target.src_type), ("target", view.target.dst_type)):
        if column in _columns(view, f"nodes:{node_type}"):
            sides[side] = _matrix(view.attribute(node_type, column), name)
    if not sides:
        tables = [f"nodes:{view.target.src_type}", f"nodes:{view.target.dst_type}"]
        known = {each for table in tables for each in _columns(view, table)[1:]}
        if not known:
            raise InputError(f"The feature {name} needs a table of nodes. Give it with --nodes.")
        raise unknown("node column", column, known)

    def named(src: Indices, dst: Indices) -> Named:
        ends = {side: values[src if side == "source" else dst] for side, values in sides.items()}
        widths = {values.shape[1] for values in ends.values()}
        if len(ends) == 2 and len(widths) == 1:
            one, other = ends.values()
            yield from _number(f"{name}: distance", np.linalg.norm(one - other, axis=1))
            if widths != {1}:
                product = np.einsum("ij,ij->i", one, other)
                lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
                yield f"{name}: product", np.arcsinh(np.nan_to_num(product))
                yield f"{name}: cosine", np.nan_to_num(product / np.maximum(lengths, 1e-300))
                return
        for side, values in ends.items():
            yield from _entries(f"{name}: {side}", values)

    return named


def _pair_column(view: LoadedView, column: str) -> Extra:
    name, target = f"pair({column})", view.target
    if PAIR_TABLE not in view.tables:
        raise InputError(f"The feature {name} needs a table of pairs. Give --pair-features.")
    table = view.tables[PAIR_TABLE]
    if column not in table.column_names[2:]:
        raise unknown("pair column", column, table.column_names[2:])
    values = _matrix(table[column].combine_chunks(), name)
    ends = view.nodes.find_pairs(target.src_type, target.dst_type, table)
    usable = (np.maximum(*ends) < view.nodes.count) & ~np.isnan(values).all(axis=1)
    src, dst, values = ends[0][usable], ends[1][usable], values[usable]
    if target.symmetric:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    listed = Adjacency.from_pairs(view.size, src, dst)
    summed = np.zeros((len(listed.indices) + 1, values.shape[1]))
    np.add.at(summed, listed.positions(src, dst), values)
    summed[-1] = np.nan  # position −1: the pair is not listed

    def named(src: Indices, dst: Indices) -> Named:
        if target.symmetric:
            src, dst = np.minimum(src, dst), np.maximum(src, dst)
        yield from _entries(name, summed[listed.positions(src, dst)])

    return named


def _columns(view: LoadedView, table: str) -> list[str]:
    return view.tables[table].column_names if table in view.tables else []


def _matrix(column: pa.Array, name: str) -> Floats:
    """One row per value, with NaN for what is missing. A number is a vector of one."""
    try:
        if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)[:, None]
            return np.where(np.isfinite(values), values, np.nan)
        entries = column.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The feature {name} must hold numbers or arrays of numbers ({error}). "
            "For categories, add a relation from the node to its value instead."
        ) from None
    lengths = column.value_lengths().fill_null(0).to_numpy()
    if len(np.unique(lengths[lengths > 0])) > 1:
        raise InputError(f"The vectors of {name} differ in length. Make them all one length.")
    matrix = np.full((len(column), lengths.max(initial=1)), np.nan)
    matrix[lengths > 0] = np.where(np.isfinite(entries), entries, np.nan).reshape(
        -1, matrix.shape[1]
    )
    return matrix


def _entries(name: str, values: Floats) -> Named:
    for at, column in enumerate(values.T):
        yield from _number(name if values.shape[1] == 1 else f"{name}[{at}]", column)


def _number(name: str, values: Floats) -> Named:
    """Trees ignore the scale, and the linear part is spared long tails. NaN becomes a flag."""
    missing = np.isnan(values)
    yield name, np.arcsinh(np.where(missing, 0, values))
    yield f"{name} is missing", missing
