"""Train weekly and predict nightly, with Airflow 3 and its Apache Spark provider.

It needs the connection `spark_default`, and two variables: `lp_spark_home`, a checkout in which
scripts/package has run, and `lp_spark_data`, a shared folder that holds the table `messages`.
The drivers run on the Airflow workers, whose Python must have the wheel from dist/ installed.
"""

from datetime import UTC, datetime

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

HOME, DATA = "{{ var.value.lp_spark_home }}", "{{ var.value.lp_spark_data }}"
# With --as-of, a rerun or a backfill reads the rows that the run of that night read.
GRAPH = [f"--edges={DATA}/messages", "--time=sent_at", "--as-of={{ ts }}"]
MODEL = f"--model={DATA}/model"
SHARED = {"start_date": datetime(2025, 1, 1, tzinfo=UTC), "max_active_runs": 1}


def lp_spark(job: str, *arguments: str) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=job,
        application=f"{HOME}/jobs/{job}.py",
        application_args=[*GRAPH, *arguments],
        properties_file=f"{HOME}/conf/cluster.properties",
        conf={"spark.archives": f"{HOME}/dist/environment.tar.gz#environment"},
        retries=1,
    )


with DAG("friend_suggestions_train", schedule="0 1 * * SUN", **SHARED):
    # A model is replaced only while the method still clears its floor on the latest links.
    floor = ["--measure=supervised", "--floor=auc=0.7", f"--output={DATA}/report"]
    lp_spark("evaluate", *floor) >> lp_spark("train", MODEL)

with DAG("friend_suggestions_predict", schedule="0 4 * * *", **SHARED):
    lp_spark("predict", MODEL, f"--output={DATA}/suggestions/{{{{ ds }}}}")
