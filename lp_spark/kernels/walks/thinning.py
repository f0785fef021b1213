"""A step of a walk that keeps its level small without biasing it.

Entries with little mass are dropped by chance, and those that stay carry the mass of those that do
not (systematic resampling, as in a particle filter). Entries are drawn in the order in which they
were reached, so the neighbours of one hub keep nearly their exact sum.
"""

import numpy as np

from lp_spark.kernels.compiled import Floats, in_place, int64, kernel
from lp_spark.kernels.row_products import add_row
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Frontier, Leg

# An entry with this many steps' share of its level always stays, however many links it has.
HEAVY_STEPS = 250
# A node's chance falls with its degree to this power. Of 0.3, 0.6 and 1, the lowest came closest.
DEGREE_POWER = 0.3
SENDS, WORTH, DEGREE = range(3)


def node_facts(sends: Floats, degrees: Floats) -> np.ndarray:
    """Side by side, so that one cache line has all three. A unit of mass `sends` so much on."""
    worth = np.maximum(degrees, 1) ** -DEGREE_POWER
    return np.column_stack([sends / sends.max(initial=1e-300), worth, degrees]).astype(np.float32)


@kernel
def thinned_step(
    first: tuple[Leg],
    last: Leg,
    frontier: Frontier,
    facts: np.ndarray,
    steps: float,
    shards: int,
    draws: Floats,
    out: ScoreRows,
) -> int:
    """One shard's part of a level, from which each source is to take about `steps` steps in all.

    Returns for how many sources `out` had room.
    """
    sums, reached, size = frontier.sums, frontier.reached, len(facts)
    claims, links = frontier.values, np.empty(size, np.float32)
    for at, row in enumerate(out.sources):
        count = out.indptr[at]
        if count + size > len(out.dst):
            return at
        found, total, work = add_row(first, last, frontier, int64(row)), 0.0, 0.0
        for entry in range(found):
            node = np.uint32(reached[entry])
            sent = sums[node] * max(facts[node, SENDS], 1e-30)
            claims[entry], links[entry] = sent * facts[node, WORTH], facts[node, DEGREE]
            total, work = total + sent, work + facts[node, DEGREE]
        least = (
            _least_claim(claims[:found], links, steps / shards) if work * shards > steps else 0.0
        )
        heavy, chances = total * HEAVY_STEPS * shards / (steps + HEAVY_STEPS * shards), draws[row]
        per_claim = 1 / least
        for entry in range(found):
            node = np.uint32(reached[entry])
            chance = claims[entry] * per_claim if claims[entry] < least else 1.0
            chance = 1.0 if claims[entry] >= heavy * facts[node, WORTH] else chance
            if (chances := chances + chance) >= 1:
                out.dst[count], out.score[count] = node, sums[node] / chance
                count, chances = count + (links[entry] > 0), chances - 1
            sums[node] = 0
        out.indptr[at + 1] = count
    return len(out.sources)


@in_place
def _least_claim(claims: Floats, links: np.ndarray, steps: float) -> float:
    """The claim from which an entry is sure to stay, if all are to take about this many steps."""
    least = np.inf
    for _ in range(3):  # the entries that are sure to stay leave steps for the others
        rest, left = 0.0, steps
        for at in range(len(claims)):
            is_sure = claims[at] >= least
            rest, left = rest + claims[at] * links[at] * (not is_sure), left - links[at] * is_sure
        least = min(least, rest / max(left, steps / 10))
    return least
