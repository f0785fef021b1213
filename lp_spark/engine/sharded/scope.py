"""Whom a ranking is for and what it may suggest. Each shard holds its part of the side tables."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.engine import side_tables
from lp_spark.engine.build import numbering
from lp_spark.engine.results.columns import Forecast, Ranking
from lp_spark.engine.sharded.pairs import UNKNOWN_SOURCES, Numbering, read_pairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import SOURCES, Stages
from lp_spark.engine.sharded.stored_rows import StoredRows, numbers_in
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.encoding import Batches, in_tables
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.chunks import distinct_in_order
from lp_spark.graph.coding import TEXT, as_ids
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.partition import EVERY_NODE, UNKNOWN
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import places_of, span_of
from lp_spark.kernels.compiled import Indices, Offsets
from lp_spark.kernels.masks import NO_GROUP, Mask
from lp_spark.kernels.sparse_rows import SparseRows

EXCLUDED, VISITED = "excluded", "visited"
_ALLOWED, _GROUPS, _STAGE = "allowed", "groups", "read side tables"


class Scope(NamedTuple):
    sources: Messages
    span: range
    """The numbers among which the sources lie."""
    size: int
    masks: list[Messages]
    within: str | None = None

    def in_waves(
        self, job: Stages, bytes_per_source: float, work: Callable[["Scope"], list[Messages]]
    ) -> list[Messages]:
        def in_wave(span: range) -> list[Messages]:
            return work(self._replace(span=span, size=-(-self.size * len(span) // len(self.span))))

        return job.in_waves(self.span, self.size * bytes_per_source, in_wave)

    def of_unknown_sources(self, job: Stages, forecast: Forecast) -> "Scope":
        return self._replace(span=job.partition.span(UNKNOWN), size=forecast.unknown)


def every_node(job: Stages, node_type: str) -> Scope:
    def listed(shard: Shard) -> Iterator[Block]:
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(shard.own(node_type)))

    span = job.partition.span(node_type)
    return Scope(job.at_shards("list sources", listed), span, len(span), [])


def these_nodes(job: Stages, nodes: Indices, scope: Scope | None = None) -> Scope:
    """A few sources, ascending, with the masks of `scope`."""

    def listed(shard: Shard) -> Iterator[Block]:
        yield Block.of_rows(SOURCES, SparseRows.of_nodes(nodes[shard.local(nodes) >= 0]))

    sent, span = (
        job.at_shards("list sources", listed),
        job.partition.span(job.schema.target.src_type),
    )
    if scope is None:
        return Scope(sent, span, len(nodes), [])
    return scope._replace(sources=sent, size=len(nodes))


def read_scope(job: Stages, ranking: Ranking) -> tuple[Scope, Forecast]:
    target, tables = job.schema.target, job.engine.tables
    lists = {side_tables.SOURCES: target.src_type, side_tables.TARGETS: target.dst_type}
    lists = {name: node_type for name, node_type in lists.items() if name in tables}
    shards, piece = job.partition.shards, job.layout.budget.piece

    def to_owners(name: str, batches: Batches) -> Iterator[Block]:
        for table in in_tables(batches, piece):
            ids = as_ids(table["id"])
            yield to_driver(**{f"example of {name}": ids[0].as_py()})
            for shard, places in enumerate(numbering.owned(ids, lists[name], shards)):
                yield Block(f"listed {name}", {"ids": ids.take(places)}, shard)

    inputs = [(tables[name], partial(to_owners, name)) for name in lists]
    listed = [job.kept(job.router.read(_STAGE, inputs))] if inputs else []
    sent = job.at_shards(_STAGE, partial(_scope, lists, ranking.within, ranking.fill), *listed)
    for name, node_type in lists.items():
        if not sent.total(name):
            examples = listed[0].values(f"example of {name}"), sent.values(f"a {node_type}")[0]
            raise side_tables.none_in_graph(name, node_type, *examples)
    job.free(*listed)
    masks = [sent.only(_ALLOWED, _GROUPS, UNKNOWN_SOURCES)]
    if side_tables.EXCLUDE in tables:
        with job.freeing() as results:
            pairs, _ = read_pairs(job, tables[side_tables.EXCLUDE], sent.only(UNKNOWN_SOURCES))
            results.append(
                job.at_shards(_STAGE, partial(_exclusions, pairs.numbering), pairs.blocks)
            )
        masks += results
    count, extremes = sent.total(side_tables.SOURCES), sorted(set().union(*sent.values("extremes")))
    forecast = Forecast(count, 0, sent.total("unknown"), (*extremes[:1], *extremes[-1:]))
    span = job.partition.span(target.src_type)
    return Scope(sent.only(SOURCES), span, count, masks, ranking.within), forecast


class Masks:
    """A kernel takes one numbering for both ends, so a batch's sources follow the shard's nodes."""

    def __init__(self, shard: Shard, within: str | None) -> None:
        self._shard, self._within = shard, within
        links, is_comparing = shard.schema.links().unweighted(), shard.schema.compared
        self._known = StoredRows([]) if is_comparing else shard.rows(links)
        self._barred = shard.stored(EXCLUDED, VISITED)
        self.allowed = shard.nodes.is_type(shard.schema.target.dst_type)
        for block in shard.blocks(_ALLOWED):
            self.allowed = block["flags"]

    def sizes(self, sources: Indices) -> Offsets:
        return self._known.counts(sources) + self._barred.counts(sources)

    def of(self, sources: Indices) -> Mask:
        size, own = self._shard.size, self._shard.local(sources)
        barred, rows = self._barred.take(sources).matrix, np.flatnonzero(own >= 0).astype(np.int32)
        excluded = Adjacency.from_pairs(
            len(sources), np.append(barred.sources, rows), np.append(barred.indices, own[rows])
        )
        groups = np.concatenate([self.groups, self._groups_of(sources)])
        return Mask(
            self.allowed, self._known.take(sources).matrix.after(size), excluded.after(size), groups
        )

    @cached_property
    def groups(self) -> Indices:
        if not self._within:
            return np.zeros(self._shard.size, np.int32)
        return self._codes(_group_names(self._shard, self._within))

    def _groups_of(self, sources: Indices) -> Indices:
        codes = np.full(len(sources), NO_GROUP if self._within else 0, np.int32)
        for part in self._shard.stored(_GROUPS).within(span_of(sources)):
            places, part = part.among(sources)
            codes[places] = self._codes(part.columns["names"])
        return codes

    def _codes(self, names: pa.Array) -> Indices:
        return np.where(
            pc.equal(names, ""), NO_GROUP, self._own_groups.find(_GROUPS, names, NO_GROUP)
        ).astype(np.int32)

    @cached_property
    def _own_groups(self) -> Nodes:
        names = _group_names(self._shard, str(self._within))
        return Nodes({_GROUPS: distinct_in_order([names], _GROUPS, TEXT, np.inf)})


def _scope(lists: dict[str, str], within: str | None, fill: bool, shard: Shard) -> Iterator[Block]:
    target, nodes = shard.schema.target, shard.nodes
    flags = {side_tables.SOURCES: nodes.is_type(target.src_type)}
    for name, node_type in lists.items():
        flags[name] = np.zeros(shard.size, np.bool_)
        for block in shard.blocks(f"listed {name}"):
            found = nodes.find(node_type, as_ids(block["ids"]))
            flags[name][found[found >= 0]] = True
        for example in nodes.ids(node_type, nodes.of_type(node_type)[:1]).to_pylist():
            yield to_driver(**{f"a {node_type}": example})
    yield to_driver(**{name: int(own.sum()) for name, own in flags.items()})
    if side_tables.TARGETS in flags:
        yield shard.to_itself(_ALLOWED, flags=flags[side_tables.TARGETS])
    own = np.flatnonzero(flags[side_tables.SOURCES])
    yield Block.of_rows(SOURCES, SparseRows.of_nodes(shard.numbers[own]))
    if within:
        names = _group_names(shard, within).take(own)
        yield Block.of_rows(_GROUPS, SparseRows.of_nodes(shard.numbers[own], names=names))
    yield from _unknown_sources(shard, fill)


def _unknown_sources(shard: Shard, fill: bool) -> Iterator[Block]:
    node_type, budget = shard.schema.target.src_type, shard.layout.budget
    kind, size = shard.nodes.ids(node_type, np.empty(0, np.int32)).type, 0

    def lacking() -> Iterator[pa.Array]:
        nonlocal size
        for block in shard.blocks(f"listed {side_tables.SOURCES}"):
            ids = as_ids(block["ids"])
            yield (ids := ids.filter(shard.nodes.find(node_type, ids) < 0))
            size += ids.nbytes + 24 * len(ids)
            budget.require(
                2 * size, "Listing the --sources that are not in the graph", "raise --shards"
            )

    if len(ids := distinct_in_order(lacking(), node_type, kind, budget.piece)):
        yield to_driver(
            unknown=len(ids), extremes=[each.as_py() for each in pc.min_max(ids).values()]
        )
        if fill:
            spare = shard.partition.span(UNKNOWN, shard.number)[2:][: len(ids)]
            yield shard.to_itself(UNKNOWN_SOURCES, ids=ids)
            yield Block.of_rows(SOURCES, SparseRows.of_nodes(numbers_in(spare)))


def _exclusions(pairs: Numbering, shard: Shard) -> Iterator[Block]:
    """Both ways round, as a matrix of the shards. Only a node of the graph is a column."""
    partition = shard.partition
    for chunk in pairs.chunks(shard):
        rows, columns = np.append(chunk.src, chunk.dst), np.append(chunk.dst, chunk.src)
        is_node = columns < partition.span(UNKNOWN).start
        rows, columns = rows[is_node], columns[is_node]
        for owner, places in enumerate(places_of(partition.owners(columns), partition.shards)):
            own = SparseRows.of_pairs(rows[places], partition.local(owner, columns[places]))
            yield Block.of_rows(EXCLUDED, own, owner, EVERY_NODE)


def _group_names(shard: Shard, column: str) -> pa.Array:
    types = {shard.schema.target.src_type, shard.schema.target.dst_type}
    return side_tables.group_names(*(shard.attribute(each, column) for each in types)).fill_null("")
