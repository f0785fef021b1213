"""The last step of building: a shard sorts its rows, as many at a time as fit its memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lp_spark.engine.budget import Budget
from lp_spark.engine.transport.blocks import Block, Received, to_driver
from lp_spark.engine.transport.store import ColumnFile
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.rows import Unsorted, sort_rows
from lp_spark.graph.schema import Step
from lp_spark.graph.statistics import StepStatistics
from lp_spark.kernels.arrays import places_of
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.row_products import add_in_order
from lp_spark.kernels.sparse_rows import SparseRows

_SORTING_SHARE = 0.55
_SAMPLES_PER_WINDOW = 2_000


def sorting_bytes(columns: int) -> int:
    """For one row: its code and its place among the rows, and with columns their order too."""
    return 14 + (40 + 16 * columns if columns else 0)


def links_kind(step: Step) -> str:
    return f"links:{int(step.reverse)}:{step.relation}"


def sorted_blocks(
    step: Step, pieces: Sequence[Unsorted], size: int, shard: int, budget: Budget
) -> Iterator[Block]:
    """The links that end in a shard's `size` nodes. A hub's are spread over several blocks."""
    if not pieces:
        return
    degrees, mirrored = np.zeros(size, np.int32), list[int]()

    def in_order(window: Sequence[Unsorted]) -> SparseRows:
        rows, count = sort_rows(window, degrees)
        mirrored.append(count)
        return rows

    parts = map(in_order, _windows(pieces, budget))
    yield from counted_blocks(step, parts, degrees, len(pieces[0].columns), shard)
    yield to_driver(mirrored=(step.relation, sum(mirrored)))


def counted_blocks(
    step: Step, parts: Iterable[SparseRows], degrees: Indices, columns: int, shard: int
) -> Iterator[Block]:
    """The rows as a shard stores them, and their statistics. Reading `parts` fills `degrees`."""
    found, strengths = StepStatistics(columns=columns), np.zeros(len(degrees) if columns else 0)
    for rows in parts:
        if rows.size:
            found = found.merged(_of_values(rows, strengths))
            yield Block.of_rows(links_kind(step), rows, shard, EVERY_NODE)
        del rows
    of_far_ends = StepStatistics(
        links=int(degrees.sum()),
        linked=int(np.count_nonzero(degrees)),
        highest_degree=int(degrees.max(initial=0)),
        squared_degrees=float(np.square(degrees, dtype=float).sum()),
        strongest=float(strengths.max(initial=0)),
    )
    yield to_driver(sorted=(step, found.merged(of_far_ends)))


def _of_values(rows: SparseRows, strengths: np.ndarray) -> StepStatistics:
    found = StepStatistics(rows.size)
    if len(strengths):
        weights = rows.columns.get("weight", np.empty(0))
        add_in_order(strengths, rows.indices, weights)
        found = found._replace(lightest=float(weights.min()) if len(weights) else 1.0)
    if (times := rows.columns.get("time")) is not None:
        found = found._replace(earliest=float(times.min()), latest=float(times.max()))
    return found


def _windows(pieces: Sequence[Unsorted], budget: Budget) -> Iterator[Sequence[Unsorted]]:
    """The pieces' rows by ranges of their near ends."""
    count, each = sum(len(piece.near) for piece in pieces), sorting_bytes(len(pieces[0].columns))
    most = min(int(_SORTING_SHARE * budget.total / each), 2**31 - 1)
    if count <= most:
        yield pieces
        return
    stride = max(1, most // _SAMPLES_PER_WINDOW)
    sample = np.sort(np.concatenate([piece.near[:][::stride].copy() for piece in pieces]))
    windows = int(1.2 * count / most) + 1
    inner = sample[np.arange(1, windows) * len(sample) // windows]
    nodes, seen = np.unique(sample, return_counts=True)
    alone = nodes[seen > _SAMPLES_PER_WINDOW // 10]
    cuts = np.unique(np.concatenate([inner, alone, alone + 1, [0, EVERY_NODE.stop]]))
    file, by_window = ColumnFile(), [list[Unsorted]() for _ in cuts[1:]]
    for piece in pieces:
        window_of = np.searchsorted(cuts, piece.near[:], "right") - 1
        for window, places in zip(by_window, places_of(window_of, len(by_window)), strict=True):
            if len(places):
                window.append(_spooled(piece.take(places), file))
    for window in filter(None, by_window):
        needed = sum(len(piece.near) for piece in window) * each / _SORTING_SHARE
        budget.require(needed / 1.2, "Sorting one node's repeated rows", "merge them first")
        yield window


def _spooled(piece: Unsorted, file: ColumnFile) -> Unsorted:
    columns = {name: file.add(values) for name, values in piece.columns.items()}
    return piece._replace(near=file.add(piece.near), far=file.add(piece.far), columns=columns)  # type: ignore[arg-type]


def to_sort(piece: Unsorted, shard: int) -> Block:
    columns = {"near": piece.near, "far": piece.far, **piece.columns}
    return Block(_unsorted_kind(piece.step, piece.flipped), columns, shard)


def unsorted(received: Received, step: Step) -> list[Unsorted]:
    pieces = []
    for flipped in (False, True):
        for block in received(_unsorted_kind(step, flipped)):
            columns = dict(block.columns)
            pieces.append(Unsorted(step, columns.pop("near"), columns.pop("far"), flipped, columns))
    return pieces


def _unsorted_kind(step: Step, flipped: bool) -> str:
    return f"{'flipped' if flipped else 'unsorted'} {links_kind(step)}"
