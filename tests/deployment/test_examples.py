import json
import re

import nbformat
import yaml
from databricks.bundles.jobs import Job
from nbclient import NotebookClient

from lp_spark.cli.main import _job
from tests.deployment.jobs import ROOT, run

EXAMPLES = ROOT / "examples"
RENDER_TASKS = """
import json, sys
from types import SimpleNamespace
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
variables = SimpleNamespace(value={"lp_spark_home": sys.argv[2], "lp_spark_data": "/data"})
context = {"var": variables, "ts": "2025-03-02T04:00:00+00:00", "ds": "2025-03-02"}
tasks = [task for dag in bag.dags.values() for task in dag.tasks]
for task in tasks:
    task.render_template_fields(context)
print(json.dumps({task.application: task.application_args for task in tasks}))
"""


def test_the_notebook_runs(tmp_path, clean_env):
    notebook = nbformat.read(EXAMPLES / "suggesting_friends.ipynb", as_version=4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path, env=clean_env)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("because" in output.get("text", "") for output in outputs)
    assert any("adamic_adar" in output.get("data", {}).get("text/html", "") for output in outputs)


def test_the_bundle_parses_and_calls_real_options():
    bundle = yaml.safe_load((EXAMPLES / "databricks/databricks.yml").read_text())
    assert list(bundle["resources"]["jobs"]) == ["train", "predict"]
    for name, resource in bundle["resources"]["jobs"].items():
        (task,) = Job.from_dict(resource).as_dict()["tasks"]
        parameters = task["python_wheel_task"]["parameters"]
        assert _job(parameters).name == name
        assert set(re.findall(r"\$\{var\.(\w+)}", str(parameters))) <= set(bundle["variables"])


def test_the_dags_parse_and_call_real_options(environment, tmp_path, clean_env):
    python = environment(
        "airflow", "apache-airflow>=3.2,<4", "apache-airflow-providers-apache-spark"
    )
    env = clean_env | {"AIRFLOW_HOME": str(tmp_path)}
    printed = run(python, "-c", RENDER_TASKS, EXAMPLES / "airflow", ROOT, env=env).stdout
    tasks = json.loads(printed.splitlines()[-1])
    for name in ("evaluate", "train", "predict"):
        job = _job([name, *tasks[f"{ROOT}/jobs/{name}.py"]])
        assert job["as_of"] == "2025-03-02T04:00:00+00:00"
