"""Every command and snippet of the manual runs, and every link in it leads somewhere."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from lp_spark.cli.main import main
from lp_spark.model import training
from lp_spark.model.classifier import learners
from lp_spark.model.training_set import Drawing

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# scripts/test-deployment runs these, and the benchmarks take an hour.
ELSEWHERE = (
    "scripts/test",
    "scripts/cluster",
    "scripts/package",
    "source",
    "PYTHONPATH=",
    "pip",
    "python -m benchmarks",
)


@pytest.fixture
def checkout(spark, tmp_path, monkeypatch):
    """A folder with the examples and their data, as the working folder of Python and of Spark."""
    for folder in ("conf", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    hadoop = spark._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    before = files.getWorkingDirectory()
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    run("python examples/sample_data.py")
    yield tmp_path
    files.setWorkingDirectory(before)


@pytest.fixture
def brief_training(monkeypatch):
    """The pages train dozens of models, and only have to run."""
    monkeypatch.setattr(learners, "_ROUNDS", 1)
    monkeypatch.setattr(training, "Drawing", lambda plan, split, _: Drawing(plan, split, 1000))


def run(command):
    program, *arguments = shlex.split(command, comments=True)
    if program == "python":
        runpy.run_path(arguments[0], run_name="__main__")
    elif arguments:  # with none it is the demo, which has a test of its own
        assert program in ("lp-spark", "scripts/run")
        main(arguments)


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.manual
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, checkout, brief_training):
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec", dont_inherit=True), names)
        elif language == "toml":
            assert tomllib.loads(code)
            Path("page.toml").write_text(code)
            main(["inspect", "--config", "page.toml"])
        else:
            for command in code.replace("\\\n", " ").splitlines():
                if not command.startswith(ELSEWHERE):
                    run(command)
    if "graph" in names:
        names["graph"].close()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:\s]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]
