"""Random graphs, and their dense matrices built without the engine."""

import numpy as np
from hypothesis import strategies as st

from tests.views import numbers, view_of


@st.composite
def graphs(draw, directed=None, weighted=None, most_nodes=12):
    """A view with repeats and self-loops, and its adjacency matrix by node number."""
    node = st.integers(0, draw(st.integers(2, most_nodes)))
    edges = [(0, 1), *draw(st.lists(st.tuples(node, node), max_size=40))]
    directed = draw(st.booleans()) if directed is None else directed
    weighted = draw(st.booleans()) if weighted is None else weighted
    weights = [draw(st.sampled_from([0.5, 1.0, 3.0])) for _ in edges] if weighted else None
    view = view_of(edges, weight=weights, directed=directed)
    return view, matrix_of(view, edges, weights, directed)


def matrix_of(view, edges, weights=None, directed=False, types=("node", "node")):
    matrix = np.zeros((view.size, view.size))
    src, dst = (
        numbers(view, list(ids), kind)
        for ids, kind in zip(zip(*edges, strict=True), types, strict=True)
    )
    np.add.at(matrix, (src, dst), weights or 1.0)
    np.fill_diagonal(matrix, 0)
    matrix = matrix if directed else matrix + matrix.T
    return matrix if weights else (matrix > 0).astype(float)


def all_pairs(view, scorer):
    """Every pair's score by node number, from `pairs`."""
    src, dst = np.indices((view.size, view.size), np.int32).reshape(2, -1)
    return scorer.pairs(src.copy(), dst.copy()).reshape(view.size, view.size)


def off_diagonal(matrix):
    return matrix[~np.eye(len(matrix), dtype=bool)]


def rwr(matrix, restart=0.15):
    degree = matrix.sum(axis=1, keepdims=True)
    step = np.divide(matrix, degree, out=np.zeros_like(matrix), where=degree > 0)
    visits = np.linalg.inv(np.eye(len(matrix)) - (1 - restart) * step)
    return visits / visits.sum(axis=1, keepdims=True)


def katz(matrix, beta):
    return np.linalg.inv(np.eye(len(matrix)) - beta * matrix) - np.eye(len(matrix))


def random_relations(seed):
    """A typed graph for `typed_view`: users, posts and words, and two relations of random ends."""
    random = np.random.default_rng(seed)
    ends = {"follow": ("user", "user"), "write": ("user", "post"), "contain": ("post", "word")}
    ends |= {name: tuple(random.choice(["user", "post", "word"], 2).tolist()) for name in "xy"}
    return {
        name: {
            "edges": [(0, 1), *map(tuple, random.integers(0, 8, (15, 2)).tolist())],
            "weight": random.integers(1, 4, 16).tolist() if random.random() < 0.3 else None,
            "src_type": src_type,
            "dst_type": dst_type,
            "directed": src_type == dst_type and bool(random.random() < 0.5),
        }
        for name, (src_type, dst_type) in ends.items()
    }
