"""Whether another relation holds a node's totals: how many links it has, or their signs.

Less what the remaining links add up to, such a total is what was hidden.
"""

from collections.abc import Iterator

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.holdout.evidence import Lead
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats

# Activity in one relation honestly predicts activity in another, but never nearly without fail.
NEARLY_ALWAYS, IN_NOISE = 0.4, 0.06
_EVEN_DEGREES = 2.0  # variance over mean, which is 1 for links drawn at random


def telling_totals(
    view: GraphView, hidden: Adjacency, name: str, is_patternless: bool
) -> Iterator[str]:
    """The figures, for each total of the relation that looks like a leak."""
    src, dst, target = hidden.sources, hidden.indices, view.target
    both = np.append(src, dst)
    for reverse, ends in [(False, both)] if target.symmetric else [(False, src), (True, dst)]:
        node_type = target.dst_type if reverse else target.src_type
        degrees = view.adjacency(reverse=reverse).degrees
        nodes = np.flatnonzero(degrees)
        lost_a_link = np.bincount(ends, minlength=view.size)[nodes] > 0
        is_even = len(nodes) > 0 and degrees[nodes].var() < _EVEN_DEGREES * degrees[nodes].mean()
        for total in _totals(view, name, node_type, degrees.astype(float)):
            lead = Lead.of(total[nodes], lost_a_link, degrees[nodes])
            if lead.reaches(IN_NOISE if is_patternless and is_even else NEARLY_ALWAYS):
                yield _figures(node_type, "as many links, it tells those that lost one", lead)
        if target.signed:
            signs = _sums_of_signs(view, reverse)
            for total in _totals(view, name, node_type, signs):
                lead = Lead.of(total[ends], hidden.values > 0, signs[ends])
                if lead.reaches(least_lead_on_signs(view, hidden)):
                    yield _figures(node_type, "like signs, it tells the sign of the next", lead)


def least_lead_on_signs(view: GraphView, hidden: Adjacency) -> float:
    """From which lead a score is taken to give signs away. Less is asked if signs are noise."""
    given, received = (_sums_of_signs(view, reverse) for reverse in (False, True))
    own = Lead.of(given[hidden.sources] + received[hidden.indices], hidden.values > 0)
    return NEARLY_ALWAYS if own.reaches(0) else IN_NOISE


def _sums_of_signs(view: GraphView, reverse: bool) -> Floats:
    entries = view.entries(reverse=reverse)
    return np.bincount(entries.src, entries.sign, view.size).astype(float)


def _totals(view: GraphView, name: str, node_type: str, own: Floats) -> Iterator[Floats]:
    """Each node's rows, their weight, and the mean of `own` among the nodes with like rows."""
    for step in view.schema.steps_from(node_type):
        if step.relation == name:
            ahead = view.adjacency(name, step.reverse)
            back = view.adjacency(name, not step.reverse).unweighted()
            means = back.times(own) / np.maximum(back.degrees, 1)
            yield from (ahead.degrees.astype(float), ahead.strengths)
            yield ahead.unweighted().times(means) / np.maximum(ahead.degrees, 1)


def _figures(node_type: str, finding: str, lead: Lead) -> str:
    return f"among {node_type} nodes with {finding}, for an AUC of {0.5 + abs(lead.size):.2f}."
