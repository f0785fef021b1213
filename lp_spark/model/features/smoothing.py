"""Vectors smoothed along the target's links, as a graph network's layers would, but untrained."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.node_vectors import UnitVectors
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.vector_products import lengths_of
from lp_spark.model.features.plan import Named

# On links held out of a citation network, the first found 3% more of them, and the second 0.5%.
ROUNDS = 2
_STAGE, _PARTS = "smooth vectors", "neighbours' vectors"


def smoothed_kind(column: str, done: int) -> str:
    return f"node({column}) after round {done}"


def smooth(job: Job, column: str, width: int) -> list[Messages]:
    """For each round, what it adds to a node's vector: its neighbours', over its degree's root."""
    rounds = list[Messages]()
    for done in range(ROUNDS):
        with job.freeing() as results:
            sent = job.at_shards(_STAGE, partial(_push, column, width, done), *rounds, links=True)
            results.append(
                job.at_shards(_STAGE, partial(_add_up, column, width, done), sent, links=True)
            )
        rounds += results
    return rounds


def added(shard: Shard, column: str, nodes: Indices, rounds: int = ROUNDS) -> list[np.ndarray]:
    """To these of the shard's nodes, by each round."""
    kinds = (smoothed_kind(column, done) for done in range(rounds))
    return [shard.kept(kind, "values").reshape(shard.size, -1)[nodes] for kind in kinds]


def smoothed_features(column: str, source: list[Floats], target: list[Floats]) -> Named:
    """Each end has its own vectors, where NaN is missing, and then what each round added."""
    near, far = _unit(source[0]), _unit(target[0])
    yield f"node({column}): source and target's neighbours", _cosine(near, target[1])
    yield f"node({column}): target and source's neighbours", _cosine(source[1], far)
    for done in range(1, ROUNDS + 1):
        near, far = near + source[done], far + target[done]
        yield f"node({column}): smoothed cosine {done}", _cosine(near, far)


def _unit(vectors: Floats) -> Floats:
    lengths = lengths_of(vectors)[:, None]
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape), where=lengths > 0)


def _cosine(one: Floats, other: Floats) -> Floats:
    return np.einsum("ij,ij->i", one, other) / np.maximum(lengths_of(one) * lengths_of(other), 1e-9)


def _push(column: str, width: int, done: int, shard: Shard) -> Iterator[Block]:
    own = UnitVectors.of(shard, shard.schema.target.src_type, column, width)
    for block in shard.rows(shard.schema.undirected().unweighted()).blocks:
        for piece in block.rows().pieces(most := max(shard.layout.entries // width, 1)):
            sums = np.zeros((len(piece.rows), width), np.float32)
            for start in range(0, piece.size, 2 * most):  # a hub's row is longer than a piece
                ends = piece.indices[start : start + 2 * most]
                bounds, places = np.clip(piece.indptr - start, 0, len(ends)), np.arange(len(ends))
                rows = csr_matrix((np.ones(len(ends)), places, bounds), (len(sums), len(ends)))
                sums += rows @ sum(added(shard, column, ends, done), own[ends])
            counts = np.full(len(sums), width)
            yield from shard.to_owners(
                _PARTS, SparseRows.of_counts(piece.rows, counts, weights=sums.ravel())
            )


def _add_up(column: str, width: int, done: int, shard: Shard) -> Iterator[Block]:
    sums = np.zeros((shard.size, width), np.float32)
    for part in shard.stored(_PARTS).within(EVERY_NODE):
        sums[shard.local(part.rows)] += part.weights.reshape(-1, width)
    sums /= np.sqrt(np.maximum(shard.degrees(shard.schema.undirected()), 1))[:, None]
    yield shard.to_itself(smoothed_kind(column, done), values=sums.ravel())
