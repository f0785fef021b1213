"""Fitting a walk: exact or pruned, and how far."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.kernels.products import BLOCK
from lp_spark.measures.base import Fitted
from lp_spark.measures.scorers.walk import (
    STEPS_PER_PUSH,
    Accuracy,
    ExactWalk,
    PrunedWalk,
    WalkPlan,
    steps_per_level,
)

EXACT_NODES = 6_000
EXACT_NODES_TIMES_LINKS = 500_000_000
EXACT_ERROR, ROUGH_ERROR = 1e-9, 1e-4
LEVELS, LEVELS_IF_EXACT = 5, 2
STEPS_PER_SOURCE = 10_000
LEAST_LEVELS = 6
MOST_MASS = 1e200


def fit_walk(
    view: GraphView,
    name: str,
    scale: Floats,
    tolerance: float | None,
    usual: Accuracy,
    factor: Callable[[Floats], Floats],
) -> Fitted:
    """`factor` gives each source's multiplier from the total mass of its walk."""
    outward, nodes = view.walkable(), int(view.present.sum())
    exact = is_exact(tolerance, nodes, len(outward.indices))
    error = EXACT_ERROR if exact else ROUGH_ERROR
    future, levels = _series(lambda mass: scale * outward.times(mass), np.ones(view.size), error)
    if future.max() > MOST_MASS:
        raise overflow(name)
    levels = max(1, math.ceil(levels * math.log(EXACT_ERROR, error)))
    accuracy = usual.finer(usual.tolerance / tolerance) if tolerance else usual
    plan = WalkPlan(scale, factor(1 + future), future, accuracy, LEVELS, levels)
    if exact or not len(sample := _sample(view)):
        return _exact(view, name, plan, levels)
    pruned = PrunedWalk(view, plan)
    pruned.top(sample, 10, view.mask())
    pushes = pruned.steps_taken / len(sample)
    # On a dense graph, pruning still follows most links, and the exact sum settles in a few levels.
    affordable = int(pushes / steps_per_level(view))
    if tolerance is None and affordable > LEAST_LEVELS:
        needed = ExactWalk(view, replace(plan, exact_levels=affordable)).levels_needed(sample)
        if needed < affordable:
            return _exact(view, name, plan, needed)
    plan = replace(plan, steps_per_source=STEPS_PER_PUSH * pushes + STEPS_PER_SOURCE)
    return Fitted(plan, (f"{name} is approximate (tolerance {accuracy.tolerance:g}).",))


def is_exact(tolerance: float | None, nodes: int, links: int) -> bool:
    small = nodes <= EXACT_NODES or nodes * links <= EXACT_NODES_TIMES_LINKS
    return tolerance == 0 or (tolerance is None and small)


def overflow(name: str) -> InputError:
    return InputError(
        f"The scores of {name} pass {MOST_MASS:g} on this graph, where paths multiply faster "
        "than beta damps them. Give a smaller beta, or leave it out."
    )


def _exact(view: GraphView, name: str, plan: WalkPlan, usual_levels: int) -> Fitted:
    steps = usual_levels * steps_per_level(view)
    plan = replace(plan, levels=LEVELS_IF_EXACT, is_exact=True, steps_per_source=steps)
    return Fitted(plan, (f"{name} is exact.",))


def _sample(view: GraphView) -> Indices:
    sources = view.nodes.of_type(view.target.src_type)
    sources = sources[view.adjacency().degrees[sources] > 0]
    draws = uniform(view.nodes.keys[sources], view.seed, "check")
    return np.sort(sources[np.argsort(draws)[:BLOCK]])


def _series(step: Callable[[Floats], Floats], start: Floats, error: float) -> tuple[Floats, int]:
    """step(start) + step(step(start)) + ..., and how many terms bring it within `error`."""
    total, term, levels = np.zeros_like(start), start, 0
    while term.max() > error * start.max() and total.max() <= MOST_MASS:
        previous, term, levels = term, step(term), levels + 1
        total += term
        ratio = term.sum() / previous.sum()
        # Once every term is the last one times a constant, the rest is a geometric series.
        if (
            0 < ratio < 1
            and levels > 1
            and np.allclose(term, ratio * previous, error * (1 - ratio), 0)
        ):
            left = np.log(error * (1 - ratio) * start.max() / term.max()) / np.log(ratio)
            return total + term * ratio / (1 - ratio), levels + max(0, int(np.ceil(left)))
    return total, levels
