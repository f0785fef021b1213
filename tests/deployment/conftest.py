import os
import shutil
import socket
import subprocess
import sys
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lp_spark as lp
from lp_spark.cli.main import main
from lp_spark.io import settings_for
from tests.deployment.jobs import COMMANDS, ROOT, arguments, run


class Cluster(NamedTuple):
    url: str
    pid: int


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Here the session has Delta Lake."""
    warehouse = {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    session = lp.spark_session("local[2]", settings_for(["delta:"]) | warehouse)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A network with text ids, its twin under other names, and half of the anchors."""
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    edges = nx.powerlaw_cluster_graph(600, 6, 0.7, seed=0).edges
    links = pd.DataFrame([(f"u{a}", f"u{b}") for a, b in edges], columns=["src", "dst"])
    links["time"] = 1_700_000_000 + 60 * random.permutation(len(links))
    links.to_csv(folder / "links.csv", index=False)
    ("twin_" + links[["src", "dst"]]).sample(frac=0.9, random_state=0).to_csv(folder / "twin.csv")
    known = pd.Series(links.dst.unique()[::2])
    pd.DataFrame({"src": known, "dst": "twin_" + known}).to_csv(folder / "anchors.csv")
    pairs = pd.DataFrame({"src": known[:50], "dst": known[50:100].to_numpy()})
    pairs.to_csv(folder / "pairs.csv", index=False)
    (folder / "hub.csv").write_text("id\nu0\n")
    return folder


@pytest.fixture(scope="session")
def expected(spark, data, tmp_path_factory):
    """What every job gives in a plain embedded session."""
    out = tmp_path_factory.mktemp("expected")
    for name in COMMANDS:
        main(arguments(name, data, out))
    return out


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(free_port, tmp_path_factory):
    command = [ROOT / "scripts/cluster", str(free_port), tmp_path_factory.mktemp("cluster")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("spark://127.0.0.1:")
            yield Cluster(url, process.pid)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def environment():
    """Makes another Python environment once, under .venv, and gives its interpreter."""

    def prepare(name, *requirements, python=sys.executable):
        folder, env = ROOT / ".venv" / name, os.environ | {"PYTHON": python}
        assert shutil.which(python), f"This test needs {python} on the PATH."
        script = 'source "$0" && prepare_environment "$@"'
        run("bash", "-c", script, ROOT / "scripts/prepare", folder, *requirements, env=env)
        return folder / "bin/python"

    return prepare


@pytest.fixture
def java_17_env(clean_env):
    """For older Sparks: 4.1 fails on Java 25, and Arrow in 3.5 fails on 21."""
    script = 'source "$0" && prepare_java 17 && echo "$JAVA_HOME"'
    printed = run("bash", "-c", script, ROOT / "scripts/prepare").stdout
    return clean_env | {"JAVA_HOME": printed.splitlines()[-1]}  # an install prints before it


@pytest.fixture
def clean_env():
    """The environment of a new shell: nothing in it points at this process's Spark or Python."""
    ours = ("PYSPARK_", "SPARK_", "PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    path = f"{sys.prefix}/bin:{os.environ['PATH']}"
    return kept | {"SPARK_LOCAL_IP": "127.0.0.1", "PATH": path}
