from tests.deployment.jobs import ROOT, assert_same_results, run

# Databricks Runtime 15.4's versions, which are our floors.
OLDEST = [
    "pyspark==3.5.*",
    "graphframes-py==0.11.0",
    "numba==0.57.1",
    "numpy==1.23.5",
    "pandas==1.5.3",
    "pyarrow==14.0.1",
    "scipy==1.11.1",
]


def test_every_job_on_spark_35(environment, data, expected, tmp_path, java_17_env):
    python = environment("spark35", "--editable", ROOT, "psutil", *OLDEST, python="python3.11")
    run(python, ROOT / "tests/deployment/jobs.py", data, tmp_path, env=java_17_env)
    assert '"spark": "3.5' in (tmp_path / "ranking.csv.run.json").read_text()
    assert_same_results(tmp_path, expected, same_model=False)
