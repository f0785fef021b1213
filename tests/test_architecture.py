import ast
from graphlib import TopologicalSorter
from pathlib import Path

import lp_spark

LAYERS = [
    "cli",
    "api",
    "evaluation",
    "alignment",
    "model",
    "holdout",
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


def imported_files(file):
    """Also those imported inside a function, or only for types."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("lp_spark"):
            module = PACKAGE.parent.joinpath(*node.module.split("."))
            for name in node.names:
                places = (
                    module / f"{name.name}.py",
                    module.with_suffix(".py"),
                    module / "__init__.py",
                )
                if (found := next(filter(Path.exists, places))) != PACKAGE / "__init__.py":
                    yield found


def test_no_files_import_each_other_in_a_circle():
    imports = {file: set(imported_files(file)) for file in PACKAGE.rglob("*.py")}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
