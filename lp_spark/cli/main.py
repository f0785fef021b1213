"""`lp-spark JOB`. A job is a module with a docstring, `OPTIONS` and `run`."""

import argparse
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from lp_spark import __version__
from lp_spark.cli import align, demo, evaluate, features, inspect, predict, similar, train, vectors
from lp_spark.cli.config import read_config
from lp_spark.cli.job import Job
from lp_spark.cli.options import Option
from lp_spark.engine.progress import showing_progress
from lp_spark.engine.run_log import run_log
from lp_spark.errors import InputError
from lp_spark.io import lack_of_room

JOBS: dict[str, ModuleType] = {
    "demo": demo,
    "inspect": inspect,
    "predict": predict,
    "similar": similar,
    "vectors": vectors,
    "train": train,
    "features": features,
    "evaluate": evaluate,
    "align": align,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Returns on success, as a Databricks wheel task must. Bad input exits with status 2."""
    job = None
    try:
        job = _job(arguments)
        token = run_log.set(job.run_log)
        with job.interruption, job.cleanup, showing_progress():
            job.cleanup.callback(run_log.reset, token)
            JOBS[job.name].run(job)
    except (Exception, KeyboardInterrupt) as error:
        if job and job.interruption.signal:
            _exit("interrupted.", 128 + job.interruption.signal)
        if isinstance(error, InputError):
            _exit(str(error), 2)
        if cause := lack_of_room(error):
            _exit(
                f"a disk is full ({cause}). Make room beside the output, and in the temporary "
                "folder or --scratch. Any earlier output is as it was.",
                1,
            )
        raise
    if job.run_log.notes:
        print(*job.run_log.notes, f"Done in {job.seconds:.1f} s.", sep="\n", file=sys.stderr)


def _exit(message: str, status: int) -> NoReturn:
    print(f"lp-spark: {message}", file=sys.stderr)
    raise SystemExit(status) from None


def _job(arguments: Sequence[str] | None) -> Job:
    flags = vars(_parser().parse_args(arguments))
    name = flags.pop("job")
    keys = {
        job: {option.name: option for group in module.OPTIONS.values() for option in group}
        for job, module in JOBS.items()
    }
    config = read_config(flags["config"], name, keys) if "config" in flags else {}
    # A flag also wins over the keys that it is an alternative to.
    for alternatives in getattr(JOBS[name], "ALTERNATIVES", []):
        if not flags.keys().isdisjoint(alternatives):
            config = {key: value for key, value in config.items() if key not in alternatives}
    return Job(name, keys[name], config | flags)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{re.sub('^argument ', '', message)}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lp-spark", description="Link prediction on Apache Spark.")
    parser.add_argument("--version", action="version", version=f"lp-spark {__version__}")
    jobs = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    for name, module in JOBS.items():
        own = jobs.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            usage="%(prog)s [options]",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        for title, options in module.OPTIONS.items():
            group = own.add_argument_group(title)
            for option in options:
                group.add_argument(
                    option.flag, help=option.help.replace("%", "%%"), **_kind(option)
                )
    return parser


def _kind(option: Option) -> dict[str, Any]:
    if option.type is bool:
        return {"action": argparse.BooleanOptionalAction}
    action = "append" if option.many else "store"
    return {"type": option.type, "metavar": option.metavar, "action": action}
