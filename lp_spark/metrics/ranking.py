"""Ranking figures from counts of the candidates that score above, and equal to, each test link.

Figures at k are expectations over a random order of the tied. Reciprocal ranks use the mean rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

DEPTHS = (2, 5, 10)
"""How deep the ranking of all pairs is read, in multiples of the number of test links."""


@dataclass(frozen=True, eq=False)
class Ranks:
    """Where each test link stands in its own list."""

    group: np.ndarray  # the list: a source node, or a group of given pairs
    above: np.ndarray  # candidates that score higher, other test links included
    tied: np.ndarray  # candidates that score the same, the link itself included

    def __getitem__(self, kept: np.ndarray) -> "Ranks":
        return Ranks(self.group[kept], self.above[kept], self.tied[kept])

    def chance_in_top(self, k: int) -> np.ndarray:
        return np.clip((k - self.above) / self.tied, 0, 1)

    def mean_by_group(self, values: np.ndarray) -> np.ndarray:
        """The mean of a value of each link, for each list, in the order of the sorted groups."""
        return np.bincount(self._lists, values) / np.bincount(self._lists)

    @cached_property
    def _lists(self) -> np.ndarray:
        return np.unique(self.group, return_inverse=True)[1]


def nulls_last(scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), -np.inf, scores)


def rank_among(
    scores: np.ndarray, groups: np.ndarray, candidates: np.ndarray, candidate_groups: np.ndarray
) -> Ranks:
    """Count the competitors above and equal to each score within its group. Groups are integers."""
    values, place = np.unique(nulls_last(np.concatenate([scores, candidates])), return_inverse=True)
    start = groups.astype(np.int64) * len(values)
    own = start + place[: len(scores)]
    ordered = np.sort(candidate_groups.astype(np.int64) * len(values) + place[len(scores) :])
    past_ties = np.searchsorted(ordered, own, side="right")
    above = np.searchsorted(ordered, start + len(values)) - past_ties
    return Ranks(groups, above, past_ties - np.searchsorted(ordered, own))


def list_metrics(ranks: Ranks, cutoffs: Sequence[int]) -> dict[str, np.ndarray]:
    """Recall, precision, hits and NDCG at each k, and the reciprocal rank: one value per list."""
    ranks = ranks[np.lexsort((ranks.above, ranks.group))]
    _, first, lists, links = np.unique(
        ranks.group, return_index=True, return_inverse=True, return_counts=True
    )
    best = ranks[first]
    tied_for_best = np.bincount(lists, ranks.above == best.above[lists])

    metrics = {}
    for k in cutoffs:
        found = np.bincount(lists, ranks.chance_in_top(k))
        metrics[f"recall@{k}"] = found / links
        metrics[f"precision@{k}"] = found / k
        metrics[f"hits@{k}"] = 1 - _chance_of_no_hit(best, tied_for_best, k)
        metrics[f"ndcg@{k}"] = _ndcg(ranks, lists, links, k)
    # Of p test links shuffled among t tied candidates, the first comes at (t + 1) / (p + 1).
    metrics["mrr"] = 1 / (best.above + (best.tied + 1) / (tied_for_best + 1))
    return metrics


def _chance_of_no_hit(best: Ranks, links: np.ndarray, k: int) -> np.ndarray:
    """The chance that every place left in the top k goes to a tied candidate that is no link."""
    places = np.clip(k - best.above, 0, best.tied)
    # The chance is symmetric in places and links, so the loop runs over the fewer.
    fewer, more = np.minimum(places, links), np.maximum(places, links)
    chance = np.ones(len(places))
    for taken in range(int(fewer.max())):
        going = fewer > taken
        left = best.tied[going] - taken
        chance[going] *= np.maximum(left - more[going], 0) / left
    return chance


def _ndcg(ranks: Ranks, lists: np.ndarray, links: np.ndarray, k: int) -> np.ndarray:
    end = np.minimum(ranks.above + ranks.tied, k)
    gain_to = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(end.max()) + 2))])
    gain = (gain_to[end] - gain_to[np.minimum(ranks.above, k)]) / ranks.tied
    return np.bincount(lists, gain) / gain_to[np.minimum(links, k)]


def global_metrics(ranks: Ranks) -> dict[str, np.ndarray]:
    """Per test link, its chance to be among the best n, 2n, 5n and 10n pairs of the whole graph.

    There are n test links, so the mean at n is both the precision and the recall.
    """
    n = len(ranks.above)
    deeper = {f"recall@{times}n": ranks.chance_in_top(times * n) for times in DEPTHS}
    return {"precision@n": ranks.chance_in_top(n), **deeper}


def ogb_metrics(
    scores: np.ndarray, labels: np.ndarray, groups: np.ndarray, cutoffs: Sequence[int]
) -> dict[str, np.ndarray]:
    """The Open Graph Benchmark's figures, per positive. Positives compete with negatives only."""
    positives, negatives = scores[labels], scores[~labels]
    overall = rank_among(positives, np.zeros(len(positives)), negatives, np.zeros(len(negatives)))
    grouped = rank_among(positives, groups[labels], negatives, groups[~labels])
    hits = {f"ogb_hits@{k}": overall.above + overall.tied < k for k in cutoffs}
    return {**hits, "ogb_mrr": 1 / (1 + grouped.above + grouped.tied / 2)}
