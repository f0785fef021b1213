import sys
import sysconfig

import pytest

from tests.deployment.jobs import ROOT, arguments, run, table


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_predicts(source, data, expected, tmp_path, clean_env):
    pip = [sys.executable, "-m", "pip"]
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*pip, "--python", venv, "install", "--no-deps", requirement)
    # The dependencies are borrowed. The checkout is not: a .pth file's own .pth files are not read.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    options = {"cwd": tmp_path, "env": clean_env}
    found = run(venv / "bin/python", "-c", "import lp_spark; print(lp_spark.__file__)", **options)
    assert str(site) in found.stdout
    run(venv / "bin/lp-spark", *arguments("ranking", data, tmp_path), **options)
    assert table(tmp_path / "ranking.csv").equals(table(expected / "ranking.csv"))
