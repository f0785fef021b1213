"""Random pairs that are not links."""

from collections.abc import Callable

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Flags, Floats, Indices

_FEW_PAIRS = 250_000
_ROUNDS = 8


def generator_for(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, *purpose.encode()])


def unlinked_pairs(
    view: GraphView,
    sources: Indices,
    weights: Floats,
    targets: Indices,
    accept: Callable[[Indices, Indices], Flags],
    wanted: int,
    generator: np.random.Generator,
) -> tuple[Indices, Indices]:
    """Up to `wanted` distinct accepted pairs: no self pair, no link of `view`, no link's reverse.

    Sources are drawn in proportion to `weights`.
    """
    links, possible = view.undirected(), len(sources) * len(targets)
    src = dst = np.empty(0, np.int32)
    for attempt in range(_ROUNDS if possible else 0):
        draws = 2 * wanted << attempt
        # Where most pairs are needed or taken, drawing at random could miss the last few.
        exhaustive = possible <= max(draws, _FEW_PAIRS if attempt else 0)
        if exhaustive:
            row, column = np.divmod(generator.permutation(possible), len(targets))
        else:
            row = generator.choice(len(sources), draws, p=weights / weights.sum())
            column = generator.integers(len(targets), size=draws)
        near, far = sources[row], targets[column]
        usable = (near != far) & ~links.contains(near, far) & accept(near, far)
        src, dst = np.append(src, near[usable]), np.append(dst, far[usable])
        first = first_of_each(view, src, dst)[:wanted]
        src, dst = src[first], dst[first]
        if exhaustive or len(src) == wanted:
            break
    return src, dst


def first_of_each(view: GraphView, src: Indices, dst: Indices) -> np.ndarray:
    """The positions at which each distinct pair first stands, ascending."""
    return np.sort(np.unique(view.pair_keys(src, dst), return_index=True)[1])
