"""Run lp-spark beside its peers, compare the answers, and print Markdown tables."""

import argparse
import importlib
import pkgutil
import re
import tempfile
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench


def parse_options() -> argparse.Namespace:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default=names, help=f"any of {', '.join(names)}; by default all")
    add("--only", type=re.compile, default="", help="run the rows whose name matches this pattern")
    add("--without", action="append", default=[], metavar="PEER", help="leave out a slow peer")
    add("--data", type=Path, help="the folder of real networks, for the suites that read them")
    add("--cluster", action="store_true", help="run on a standalone cluster of this machine")
    add("--scale", type=float, default=1.0, help="multiply the sizes of generated inputs")
    add("--runs", type=int, default=3, help="time short jobs this often, and keep the best")
    add(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir()) / "lp-spark-benchmarks",
        help="where generated inputs are kept between runs",
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    return options


def main() -> None:
    options = parse_options()
    bench = Bench(
        work=options.work.resolve(),
        data_folder=options.data,
        only=options.only,
        without=options.without,
        scale=options.scale,
        runs=options.runs,
        on_cluster=options.cluster,
    )
    if options.scale != 1:
        print(f"Generated inputs are {options.scale:g} times the size that the rows name.")
    for name in options.suites:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        print(f"\n## {(suite.__doc__ or name).splitlines()[0].rstrip('.')}")
        with bench.surviving(name):
            suite.run(bench)
        bench.end_table()
    if bench.failures:
        raise SystemExit(f"Failed: {'; '.join(bench.failures)}")


if __name__ == "__main__":
    main()
