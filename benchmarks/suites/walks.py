"""Approximate walks: their accuracy, and their speed beside a power iteration that is as close."""

import time
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

import lp_spark as lp
from benchmarks.harness import CORES, Bench
from benchmarks.inputs import Network

_PAIRS, _CHECKED_SOURCES, _RANKED_SOURCES, _BLOCK = 100_000, 1_024, 320, 32
_CLOSE, _ENOUGH = 0.1, 0.9


def run(bench: Bench) -> None:
    def public(name: str) -> pd.DataFrame:
        return pd.read_csv(bench.data / name, sep=r"\s+", comment="#", header=None).iloc[:, :2]

    inputs: dict[str, Callable[[], pd.DataFrame]] = {
        "1 M generated links": lambda: pd.read_parquet(Network(bench, 1_000_000).path),
        "A grid of 160 by 160": lambda: pd.read_parquet(Network(bench, 51_200, "grid").path),
        "Weights over eight decades": _widely_weighted,
        "Mail with many leaves": _mail,
        "Slashdot": lambda: public("static/soc-Slashdot0902.txt.gz"),
        "DBLP": lambda: public("temporal/dblp-years.tsv"),
    }
    for name, read in inputs.items():
        for measure in ("rwr", "katz"):
            if bench.wants(row := f"{name}, {measure}"):
                with bench.surviving(row):
                    bench.report(row, _figures(bench, read(), measure))


def _widely_weighted() -> pd.DataFrame:
    links = pd.DataFrame(nx.powerlaw_cluster_graph(30_000, 5, 0.3, seed=7).edges)
    return links.assign(weight=10 ** np.random.default_rng(7).uniform(-4, 4, len(links)))


def _mail() -> pd.DataFrame:
    """A thousand colleagues, and 50,000 outside addresses, most of which only one of them knows."""
    random, staff = np.random.default_rng(7), 1_000
    activity = np.minimum(random.pareto(1.3, staff) + 0.05, 60)
    inside = random.choice(staff, (20_000, 2), p=activity**0.5 / (activity**0.5).sum())
    outside = np.repeat(staff + np.arange(50_000), np.minimum(random.zipf(2.6, 50_000), 300))
    known_to = random.choice(staff, len(outside), p=activity / activity.sum())
    return pd.DataFrame(np.concatenate([inside, np.column_stack([outside, known_to])]))


def _figures(bench: Bench, links: pd.DataFrame, measure: str) -> dict[str, object]:
    links = links.set_axis(["src", "dst", "weight"][: links.shape[1]], axis=1)
    links = links[links.src != links.dst]
    ids, ends = np.unique(links[["src", "dst"]], return_inverse=True)
    links[["src", "dst"]], size = ends.reshape(-1, 2), len(ids)
    weight = "weight" if "weight" in links else None
    matrix = sp.csr_matrix(
        (links.get("weight", np.ones(len(links))), (links.src, links.dst)), (size, size)
    )
    matrix = matrix + matrix.T if weight else (matrix + matrix.T).sign()
    if measure == "rwr":
        step, first = matrix @ sp.diags(0.85 / matrix.sum(axis=1).A1), 0.15
    else:
        step, first = matrix * (0.5 / eigsh(matrix, 1, which="LA")[0][0]), 1.0

    random = np.random.default_rng(1)
    pairs = pd.DataFrame(
        random.integers(size, size=(bench.scaled(_PAIRS), 2)), columns=["src", "dst"]
    )
    pairs, folder = pairs[pairs.src != pairs.dst], bench.work / "inputs"
    links.to_parquet(folder / "walk-links.parquet")
    pairs.to_parquet(folder / "walk-pairs.parquet")
    sources = random.permutation(size)[:_CHECKED_SOURCES]

    def graph() -> lp.Graph:
        assert bench.spark  # a path is read in the active session
        return lp.Graph.from_edges(folder / "walk-links.parquet", weight=weight)

    def score(output: Path) -> None:
        with graph() as opened:
            lp.score_pairs(opened, folder / "walk-pairs.parquet", measure).write.parquet(
                str(output)
            )

    seconds, answer = bench.time(score)
    with graph() as opened:
        ranked = lp.top_k(opened, measure, sources=sources[:_RANKED_SOURCES].tolist()).toPandas()
    scored, checked, found = pd.read_parquet(answer), [], []
    for block in np.array_split(sources, len(sources) // _BLOCK):
        true, column = _settled(step, first, block), pd.Index(block)
        own = scored[scored.src.isin(block)]
        checked.append(own.assign(true=true[own.dst, column.get_indexer(own.src)]))
        true[matrix[:, block].nonzero()] = true[block, np.arange(len(block))] = 0
        own, tenth = ranked[ranked.src.isin(block)], np.partition(true, -10, axis=0)[-10]
        at = column.get_indexer(own.src)
        found.append(own.assign(true=true[own.dst, at], tenth=tenth[at]))
    scored, ranked = pd.concat(checked), pd.concat(found)
    bar = 0.1 / size if measure == "rwr" else scored.true.quantile(2 / 3)
    errors = (scored[measure] / scored.true - 1).abs()[scored.true > bar]
    rounds, per_source = _peer(step, first, sources[:_BLOCK], bar)
    return {
        "Top 10 found": (ranked.true >= ranked.tenth * (1 - 1e-4)).mean(),
        "Their mean error": (ranked.score / ranked.true - 1).abs().mean(),
        "Pairs checked": len(errors),
        "Within 10%": (errors <= 0.1).mean(),
        "Within 5%": (errors <= 0.05).mean(),
        "lp-spark (s)": seconds,
        "scipy's rounds": rounds,
        "Ratio, an iteration a pair": per_source * len(pairs) / CORES / seconds,
        "Ratio, one a source": per_source * pairs.src.nunique() / CORES / seconds,
    }


def _settled(step: sp.csr_matrix, first: float, sources: np.ndarray) -> np.ndarray:
    """A column for each source, summed until the nearer half of the nodes have stopped changing."""
    mass = np.zeros((step.shape[0], len(sources)))
    mass[sources, np.arange(len(sources))] = first
    total = mass.copy()
    while True:
        before = total.copy()
        for _ in range(10):
            mass = step @ mass
            total += mass
        reached = total > 0
        is_still = np.count_nonzero(reached) == np.count_nonzero(before)
        near = total >= np.median(total[reached])
        if is_still and (total[near] - before[near] <= 1e-4 * total[near]).all():
            return total


def _peer(step: sp.csr_matrix, first: float, sources: np.ndarray, bar: float) -> tuple[int, float]:
    """The rounds that bring `_ENOUGH` of the scores over `bar` that close, and one source's time on
    one core. It works in single precision unless the scores are too small for that."""
    true, kind = _settled(step, first, sources), np.float32 if bar > 1e-30 else np.float64
    own, step, seconds = (sources, np.arange(len(sources))), step.astype(kind).tocsr(), 0.0
    mass, rounds = np.zeros(true.shape, kind), 0
    mass[own] = first
    while np.mean(np.abs(mass[true > bar] / true[true > bar] - 1) <= _CLOSE) < _ENOUGH:
        started = time.perf_counter()
        mass = step @ mass
        mass[own] += first
        seconds, rounds = seconds + time.perf_counter() - started, rounds + 1
    return rounds, seconds / len(sources)
