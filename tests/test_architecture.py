import ast
from pathlib import Path

import lp_spark

LAYERS = [
    "cli",
    "api",
    "evaluation",
    "alignment",
    "model",
    "engine",
    "measures",
    "graph",
    "kernels",
]
LEAVES = ["io", "metrics", "synthetic"]
PACKAGE = Path(lp_spark.__file__).parent


def imported_folders(file):
    nodes = ast.walk(ast.parse(file.read_text("utf-8")))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {module.split(".")[1] for module in modules if module.startswith("lp_spark.")}


def test_imports_point_one_way():
    for folder in LAYERS + LEAVES:
        below = LAYERS[LAYERS.index(folder) :] + LEAVES if folder in LAYERS else [folder]
        for file in (PACKAGE / folder).rglob("*.py"):
            assert imported_folders(file) <= {*below, "errors"}, file
