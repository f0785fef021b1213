"""A step of a walk that keeps its level small without biasing it.

Entries with little mass are dropped by chance, and those that stay carry the mass of those that do
not (systematic resampling, as in a particle filter). Entries are drawn in the order in which they
were reached, so the neighbours of one hub keep nearly their exact sum.
"""

import numpy as np

from lp_spark.kernels.compiled import Floats, int64, kernel, prefetch
from lp_spark.kernels.row_products import add_row
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import LOOKAHEAD, Frontier, Leg

# An entry with this many steps' share of its level always stays, however many links it has.
HEAVY_STEPS = 250
# A node's chance falls with its degree to this power. Of 0.3, 0.6 and 1, the lowest came closest.
DEGREE_POWER = 0.3
# This share of the steps goes by mass alone, or a rare node with few links would carry too much.
EVEN_SHARE = 0.1
# So many entries are enough to set the chances of a level.
SAMPLE = 1_000
WORTH, DEGREE = range(2)


def packed_facts(sends: Floats, degrees: Floats) -> np.ndarray:
    """What a unit of mass at each node is worth keeping, given what it `sends` on, and its cost."""
    worth = (
        np.maximum(sends / sends.max(initial=1e-300), 1e-30)
        * np.maximum(degrees, 1) ** -DEGREE_POWER
    )
    return np.column_stack([np.where(degrees > 0, worth, np.inf), degrees]).astype(np.float32)


@kernel
def thinned_step(
    first: tuple[Leg],
    last: Leg,
    frontier: Frontier,
    facts: np.ndarray,
    steps: float,
    shards: int,
    draws: Floats,
    shares: Floats,
    out: ScoreRows,
) -> int:
    """One shard's part of a level, from which each source is to take about `steps` steps in all.

    The mass that is sure to stay, and all of it, are added to `shares`. Returns for how many
    sources `out` had room.
    """
    sums, reached, size = frontier.sums, frontier.reached, len(facts)
    claims, links = np.empty(2 * SAMPLE), np.empty(2 * SAMPLE)
    for at, row in enumerate(out.sources):
        count = out.indptr[at]
        if count + size > len(out.dst):
            return at
        found, total = add_row(first, last, frontier, int64(row)), 0.0
        for node in reached[:found]:
            total += sums[np.uint32(node)]
        stride, sampled = max(found // SAMPLE, 1), 0
        for node in reached[:found:stride]:
            claims[sampled], links[sampled] = sums[node] * facts[node, WORTH], facts[node, DEGREE]
            sampled += facts[node, DEGREE] > 0
        per_claim = 1 / _least_claim(claims[:sampled], links[:sampled], steps / shards / stride)
        heavy, chances = total * HEAVY_STEPS * shards / (steps + HEAVY_STEPS * shards), draws[row]
        per_link = EVEN_SHARE * steps / shards / total
        for entry in range(found):
            prefetch(facts, 2 * int64(reached[min(entry + 4 * LOOKAHEAD, found)]))
            node = np.uint32(reached[entry])
            mass, sums[node] = sums[node], 0.0
            chance = mass * max(facts[node, WORTH] * per_claim, per_link / facts[node, DEGREE])
            chance = chance if chance < 1 and mass < heavy else 1.0
            if (chances := chances + chance) >= 1:
                out.dst[count], out.score[count] = node, mass / chance
                count, chances = count + 1, chances - 1
                shares[0] += mass * (chance == 1)
        shares[1] += total
        out.indptr[at + 1] = count
    return len(out.sources)


@kernel
def _least_claim(claims: Floats, links: Floats, steps: float) -> float:
    """The claim from which an entry is sure to stay, if all are to take about this many steps."""
    least = np.inf if links.sum() > steps else 0.0
    for _ in range(3):  # the entries that are sure to stay leave steps for the others
        rest, left = 0.0, steps
        for at in range(len(claims)):
            is_sure = claims[at] >= least
            rest, left = rest + claims[at] * links[at] * (not is_sure), left - links[at] * is_sure
        least = min(least, rest / max(left, steps / 10))
    return least
