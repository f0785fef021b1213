"""Whether another relation holds a node's totals: how many links it has, or their signs.

Less what the remaining links add up to, such a total is what was hidden.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet
from lp_spark.holdout.evidence import Lead
from lp_spark.holdout.profiles import STAGE
from lp_spark.holdout.sampling import SignedPairs, random_nodes, sought_at, values_at
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.row_products import add_in_order

SAMPLE = 100_000
"""Of nodes, or of links."""
# Activity in one relation honestly predicts activity in another, but never nearly without fail.
NEARLY_ALWAYS, IN_NOISE = 0.4, 0.06
_EVEN_DEGREES = 2.0  # variance over mean, which is 1 for links drawn at random

Values = Callable[[Shard], Floats]


def telling_degrees(
    job: Job, sought: Messages, reverse: bool, name: str, is_patternless: bool
) -> Iterator[str]:
    """The figures, for each total of the relation that tells which nodes lost a link.

    `sought` has the hidden links at their sources, or with `reverse` at their targets.
    """
    node_type, own = _end_type(job, reverse), partial(_degrees, reverse)

    def describe(shard: Shard) -> np.ndarray:
        lost = np.zeros(shard.size)
        for ends, rows in sought_at(shard):
            lost[ends[rows.columns["counts"]]] = 1
        return np.column_stack([own(shard), lost])

    if not len(nodes := random_nodes(job, lambda shard: own(shard) > 0, SAMPLE, ("totals",))):
        return
    degrees, lost_a_link = values_at(job, nodes, describe, sought).T
    is_even = degrees.var() < _EVEN_DEGREES * degrees.mean()
    for total in _totals(job, name, node_type, own, nodes):
        lead = Lead.of(total, lost_a_link > 0, degrees)
        if lead.reaches(IN_NOISE if is_patternless and is_even else NEARLY_ALWAYS):
            yield _figures(node_type, "as many links, it tells those that lost one", lead)


def telling_signs(
    job: Job, hidden: SignedPairs, reverse: bool, name: str, least: float
) -> Iterator[str]:
    """The same for the totals that tell the signs of a sample of the hidden links."""
    node_type, own = _end_type(job, reverse), partial(_sums_of_signs, reverse)
    ends = hidden.dst if reverse else hidden.src
    signs = values_at(job, ends, own).ravel()
    for total in _totals(job, name, node_type, own, ends):
        if (lead := Lead.of(total, hidden.sign > 0, signs)).reaches(least):
            yield _figures(node_type, "like signs, it tells the sign of the next", lead)


def least_lead_on_signs(job: Job, hidden: SignedPairs) -> float:
    """From which lead a score is taken to give signs away. Less is asked if signs are noise."""
    given = values_at(job, hidden.src, partial(_sums_of_signs, False))
    received = values_at(job, hidden.dst, partial(_sums_of_signs, True))
    return (
        NEARLY_ALWAYS
        if Lead.of((given + received).ravel(), hidden.sign > 0).reaches(0)
        else IN_NOISE
    )


def _end_type(job: Job, reverse: bool) -> str:
    return job.schema.target.dst_type if reverse else job.schema.target.src_type


def _degrees(reverse: bool, shard: Shard) -> Floats:
    return shard.degrees(shard.schema.links(reverse=reverse)).astype(float)


def _sums_of_signs(reverse: bool, shard: Shard) -> Floats:
    sums = np.zeros(shard.size)
    for links in shard.entries(*shard.schema.links(reverse=not reverse).steps):
        add_in_order(sums, links.dst, links.sign)
    return sums


def _totals(job: Job, name: str, node_type: str, own: Values, nodes: Indices) -> Iterator[Floats]:
    """Each node's rows, their weight, and the mean of `own` among the nodes with like rows."""
    for step in job.schema.steps_from(node_type):
        if step.relation == name:
            ahead = LinkSet((step,))
            with job.freeing():
                back = job.at_shards(
                    STAGE, partial(_push, job.schema.transposed(ahead), own), links=True
                )
                means = partial(_mean, job.schema.transposed(ahead))
                forth = job.at_shards(STAGE, partial(_push, ahead, means), back, links=True)
                found = values_at(job, nodes, partial(_of_rows, ahead), forth)
            yield from found.T


def _push(links: LinkSet, values: Values, shard: Shard) -> Iterator[Block]:
    return vectors.pushed(shard, "sums", links.unweighted(), values(shard))


def _mean(links: LinkSet, shard: Shard) -> Floats:
    return vectors.arrived(shard, "sums") / np.maximum(shard.degrees(links), 1)


def _of_rows(links: LinkSet, shard: Shard) -> np.ndarray:
    return np.column_stack([shard.degrees(links), shard.strengths(links), _mean(links, shard)])


def _figures(node_type: str, finding: str, lead: Lead) -> str:
    return f"among {node_type} nodes with {finding}, for an AUC of {0.5 + abs(lead.size):.2f}."
