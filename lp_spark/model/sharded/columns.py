"""The user's columns of nodes and of pairs. Their features are found at the target's shard."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.engine.sharded.chains import own_sources
from lp_spark.engine.sharded.pairs import PAIRS, TABLE, read_pairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE, UNKNOWN
from lp_spark.kernels.arrays import places_of
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.model.features import columns
from lp_spark.model.features.plan import PAIR_TABLE, FeaturePlan, Named
from lp_spark.model.features.smoothing import (
    ROUNDS,
    added,
    smooth,
    smoothed_features,
    smoothed_kind,
)

_STAGE = "read columns"


class Columns(NamedTuple):
    """The width of each column: for those of nodes, at each end that has it."""

    of_nodes: Mapping[str, Mapping[str, int]]
    of_pairs: Mapping[str, int]
    smoothed: list[str]

    @staticmethod
    def of(job: Stages, plan: FeaturePlan) -> tuple["Columns", list[Messages]]:
        """With the pair table's rows, at their targets' shards. Faults in a column surface here."""
        of_nodes = _node_widths(job, plan.node_columns) if plan.node_columns else {}
        table, smoothed = job.engine.tables.get(PAIR_TABLE), plan.smoothed(job.schema.target)
        for column in plan.pair_columns:
            columns.require_pair_column(column, None if table is None else table.schema.names)
        if table is None or not plan.pair_columns:
            return Columns(of_nodes, {}, smoothed), []
        with job.freeing() as results:
            pairs, rows = read_pairs(job, table)
            found = job.at_shards(_STAGE, partial(_survey_pairs, plan.pair_columns), rows)
            widths = {
                each: columns.one_width(found.joined(f"widths of {each}").tolist(), f"pair({each})")
                for each in plan.pair_columns
            }
            results.append(job.at_shards(_STAGE, partial(_send_pairs, widths), pairs.blocks, rows))
        return Columns(of_nodes, widths, smoothed), results

    def smooth(self, job: Stages) -> list[Messages]:
        widths = {each: self.of_nodes[each]["source"] for each in self.smoothed}
        return [found for each, width in widths.items() for found in smooth(job, each, width)]

    @property
    def kinds(self) -> list[str]:
        """Of the blocks that `features` reads at the target's shard."""
        rounds = (smoothed_kind(each, done) for each in self.smoothed for done in range(ROUNDS))
        return [*(f"pair({each})" for each in self.of_pairs), *rounds]

    @property
    def names(self) -> list[str]:
        named = [
            *(
                columns.of_node_values(
                    f"node({each})", {side: np.empty((0, width)) for side, width in sides.items()}
                )
                for each, sides in self.of_nodes.items()
            ),
            *(
                columns.of_entries(f"pair({each})", np.empty((0, width)))
                for each, width in self.of_pairs.items()
            ),
            *(
                smoothed_features(each, *[[np.empty((0, 1))] * (1 + ROUNDS)] * 2)
                for each in self.smoothed
            ),
        ]
        return [name for features in named for name, _ in features]

    @property
    def width(self) -> int:
        """How many numbers a pair's features are made from."""
        return sum(self.of_pairs.values()) + sum(
            sum(sides.values()) * (1 + ROUNDS * (each in self.smoothed))
            for each, sides in self.of_nodes.items()
        )

    def of_sources(self, span: range, shard: Shard) -> Iterator[Block]:
        """For every shard."""
        sources = own_sources(shard)
        sources = sources[(sources >= span.start) & (sources < span.stop)]
        for column, sides in self.of_nodes.items():
            step = max(shard.layout.entries // (1 + ROUNDS) // sides.get("source", 1), 1)
            for start in range(0, len(sources) * ("source" in sides), step):
                own = sources[start : start + step]
                places = shard.local(own)
                parts = [_node_rows(shard, column, "source", sides["source"], places)]
                parts += added(shard, column, places) if column in self.smoothed else []
                values = np.hstack(parts)
                counts = np.full(len(own), values.shape[1])
                rows = SparseRows.of_counts(own, counts, weights=values.ravel())
                yield Block.of_rows(f"node({column})", rows)

    def features(self, shard: Shard, src: Indices, dst: Indices) -> Named:
        """Of pairs that end at the shard, which was sent their sources' values."""
        sources, places = np.unique(src, return_inverse=True)

        of_sources, of_targets = {}, {}
        for column, sides in self.of_nodes.items():
            ends = {}
            if width := sides.get("source"):
                sent = shard.stored(f"node({column})").take(sources).weights
                parts = sent.reshape(len(sources), 1 + ROUNDS * (column in self.smoothed), width)
                of_sources[column] = list(parts[places].swapaxes(0, 1))
                ends["source"] = of_sources[column][0]
            if width := sides.get("target"):
                ends["target"] = of_targets[column] = _node_rows(
                    shard, column, "target", width, dst
                )
            yield from columns.of_node_values(f"node({column})", ends)
        for column in self.of_pairs:
            yield from columns.of_entries(
                f"pair({column})", self.pair_sums(shard, column, src, dst)
            )
        for column in self.smoothed:
            target = [of_targets[column], *added(shard, column, dst)]
            yield from smoothed_features(column, of_sources[column], target)

    def pair_sums(self, shard: Shard, column: str, src: Indices, dst: Indices) -> Floats:
        sources, places = np.unique(src, return_inverse=True)
        rows = shard.stored(f"pair({column})").take(sources)
        sums = columns.summed(
            len(sources), rows.matrix.sources, rows.indices, _as_matrix(rows, self.of_pairs[column])
        )
        return sums(places.astype(np.int32), dst)

    def evidence(
        self, job: Stages, rows: list[Messages], column: str, src: Indices, dst: Indices
    ) -> Floats:
        """A pair column's scores for the check for leaks."""

        def send(shard: Shard) -> Iterator[Block]:
            own = shard.local(dst)
            here = np.flatnonzero(own >= 0)
            scores = columns.as_evidence(self.pair_sums(shard, column, src[here], own[here]))
            yield arrays_to_driver(places=here, scores=scores)

        found = job.at_shards(_STAGE, send, *rows)
        return found.joined("scores", float)[np.argsort(found.joined("places"))]


def _node_widths(job: Stages, wanted: tuple[str, ...]) -> dict[str, dict[str, int]]:
    def survey(shard: Shard) -> Iterator[Block]:
        for side, node_type in columns.end_types(shard.schema.target).items():
            for table in (block.table() for block in shard.blocks(f"table:nodes:{node_type}")):
                yield to_driver(**{f"columns of {side}": table.column_names})
                for column in set(wanted) & set(table.column_names):
                    yield _survey(shard, table[column], f"node({column})", f"{side} {column}")

    found = job.at_shards(_STAGE, survey)
    listed: dict[str, list[str]] = {
        side: max(found.values(f"columns of {side}"), default=[]) for side in ("source", "target")
    }
    return {
        column: {
            side: columns.one_width(
                found.joined(f"widths of {side} {column}").tolist(), f"node({column})"
            )
            for side in columns.sides_with(column, listed)
        }
        for column in wanted
    }


def _survey(shard: Shard, column: pa.ChunkedArray, name: str, key: str) -> Block:
    """Reading every value finds those that are no numbers."""
    values = column.combine_chunks()
    widths = columns.widths_in(values)
    step = max(shard.layout.entries // max(widths, default=1), 1)
    for start in range(0, len(values), step):
        columns.as_rows(values[start : start + step], name)
    return arrays_to_driver(**{f"widths of {key}": np.array(widths, np.int32)})


def _survey_pairs(wanted: tuple[str, ...], shard: Shard) -> Iterator[Block]:
    for table in (block.table() for block in shard.blocks(TABLE)):
        yield from (_survey(shard, table[each], f"pair({each})", each) for each in wanted)


def _send_pairs(widths: Mapping[str, int], shard: Shard) -> Iterator[Block]:
    partition = shard.partition
    for ends, block in zip(shard.blocks(PAIRS), shard.blocks(TABLE), strict=True):
        for column, width in widths.items():
            values = columns.as_rows(
                block.table()[column].combine_chunks(), f"pair({column})", width
            )
            src, dst = ends["src"], ends["dst"]
            usable = (np.maximum(src, dst) < partition.span(UNKNOWN).start) & ~np.isnan(values).all(
                axis=1
            )
            ways = [(src, dst, usable), (dst, src, usable & (src != dst))]
            for near, far, kept in ways[: 1 + shard.schema.target.symmetric]:
                rows = np.flatnonzero(kept)
                for owner, places in enumerate(
                    places_of(partition.owners(far[rows]), partition.shards)
                ):
                    own = rows[places]
                    listed = SparseRows.of_pairs(
                        near[own], partition.local(owner, far[own]), **_by_entry(values[own])
                    )
                    yield Block.of_rows(f"pair({column})", listed, owner, EVERY_NODE)


def _node_rows(shard: Shard, column: str, side: str, width: int, nodes: Indices) -> Floats:
    node_type = columns.end_types(shard.schema.target)[side]
    if not shard.blocks(f"table:nodes:{node_type}"):
        return np.full((len(nodes), width), np.nan)
    values = shard.remember((node_type, column), lambda: shard.attribute(node_type, column))
    return columns.as_rows(values.take(nodes), f"node({column})", width)


def _by_entry(values: Floats) -> dict[str, Floats]:
    return {str(at): np.ascontiguousarray(entry) for at, entry in enumerate(values.T)}


def _as_matrix(rows: SparseRows, width: int) -> Floats:
    return np.column_stack([rows.columns.get(str(at), np.empty(0)) for at in range(width)])
