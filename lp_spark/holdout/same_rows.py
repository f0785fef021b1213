"""On shards: the rows of other relations that go with hidden links, as `hiding` says.

Such a row and its link share a key: the link's own, or that of an instant and a node. Both send
their keys to the shard that the hash names, which says where they met.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE, shard_of
from lp_spark.graph.schema import Step
from lp_spark.holdout.hiding import INSTANTS
from lp_spark.holdout.rules import KEYS, Rule, TimeCut, hidden_rows
from lp_spark.holdout.suspects import Survey, undeclared
from lp_spark.kernels.arrays import distinct, places_of
from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys
from lp_spark.kernels.hashing import pair_keys, salted
from lp_spark.kernels.lookup import Lookup
from lp_spark.kernels.sparse_rows import SparseRows

_STAGE = "hold out links"
_OF_LINKS, _OF_ROWS, _MET = "keys of hidden links", "keys of rows", "keys that met"


class SameRows(NamedTuple):
    """Which relations lose rows with which targets."""

    others: Mapping[str, Sequence[str]]
    """For each target."""
    by_instant: Sequence[str]
    """The targets whose times are fine enough to tell one link from another."""
    cut: float | None

    @staticmethod
    def of(job: Stages, rule: Rule) -> "SameRows":
        schema, cut = job.schema, rule.time if isinstance(rule, TimeCut) else None
        relations = schema.relations
        targets = (
            rule.relations
            if cut is None
            else [each for each in schema.targets if relations[each].timed]
        )
        others = {
            target: [
                each
                for each in sorted(undeclared(schema.targeting(target)))
                if cut is None or not relations[each].timed
            ]
            for target in targets
        }
        timed = [
            name
            for name in targets
            if relations[name].timed and any(relations[each].timed for each in others[name])
        ]
        survey = Survey.of(job) if timed else None
        fine = [
            name for name in timed if survey and survey.times[name] > INSTANTS * survey.rows[name]
        ]
        return SameRows({target: names for target, names in others.items() if names}, fine, cut)

    def find(self, job: Stages, hidden: Messages, keys: Messages) -> Messages:
        with job.freeing() as results:
            sent = job.at_shards(_STAGE, self._send, hidden, keys, links=True)
            results.append(job.at_shards(_STAGE, _meet, sent))
        return results[0]

    def going(self, shard: Shard, relation: str, rows: SparseRows) -> Flags:
        """Which of these rows go, at a shard that was sent what `find` found."""
        going = np.zeros(rows.size, np.bool_)
        for keys in self._keys_of_rows(shard, relation, rows):
            going |= shard.remember(_MET, partial(_lookup, shard, _MET)).find(keys) >= 0
        return going

    def _keys_of_rows(self, shard: Shard, relation: str, rows: SparseRows) -> Iterator[Keys]:
        for target in (target for target, names in self.others.items() if relation in names):
            if f"origin:{target}" in rows.columns:
                yield salted(rows.columns[f"origin:{target}"], target)
            elif "time" in rows.columns and target in self.by_instant:
                for nodes in (rows.entry_rows, shard.numbers[rows.indices]):
                    yield _events(target, rows.columns["time"], nodes)

    def _send(self, shard: Shard) -> Iterator[Block]:
        for target in self.others:
            for keys in self._keys_of_links(shard, target):
                yield from _to_shards(shard, _OF_LINKS, keys)
        for step in shard.schema.steps:
            for rows in shard.stored(links_kind(step)).within(EVERY_NODE):
                for keys in self._keys_of_rows(shard, step.relation, rows):
                    yield from _to_shards(shard, _OF_ROWS, keys)

    def _keys_of_links(self, shard: Shard, target: str) -> Iterator[Keys]:
        symmetric = shard.schema.relation(target).symmetric
        for links in shard.entries(Step(target)):
            if self.cut is None:
                is_hidden = hidden_rows(shard, Step(target)).contains(links.src, links.dst)
            else:
                is_hidden = links.first >= self.cut
            src = vectors.of_neighbours(shard, KEYS, "key", links.src[is_hidden])
            yield salted(pair_keys(src, shard.nodes.keys[links.dst[is_hidden]], symmetric), target)
        for rows in (
            shard.stored(links_kind(Step(target))).within(EVERY_NODE)
            if target in self.by_instant
            else ()
        ):
            rows = rows.where(
                hidden_rows(shard, Step(target)).contains(rows.entry_rows, rows.indices)
            )
            for nodes in (rows.entry_rows, shard.numbers[rows.indices]):
                yield _events(target, rows.columns["time"], nodes)


def _events(target: str, times: Floats, nodes: Indices) -> Keys:
    return salted(
        pair_keys(times.view(np.uint64), nodes.astype(np.uint64), False), target, "instant"
    )


def _to_shards(shard: Shard, kind: str, keys: Keys) -> Iterator[Block]:
    keys, shards = distinct(keys), shard.partition.shards
    for owner, places in enumerate(places_of(shard_of(keys, shards), shards)):
        if len(places):
            yield Block(kind, {"keys": keys[places]}, owner)


def _lookup(shard: Shard, kind: str) -> Lookup:
    return Lookup.of(
        distinct(
            np.concatenate([np.empty(0, np.uint64), *(each["keys"] for each in shard.blocks(kind))])
        )
    )


def _meet(shard: Shard) -> Iterator[Block]:
    of_links = _lookup(shard, _OF_LINKS)
    for block in shard.blocks(_OF_ROWS):
        keys = block["keys"]
        yield Block(_MET, {"keys": keys[of_links.find(keys) >= 0]}, block.sender)
