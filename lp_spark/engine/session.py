"""The Spark session: the caller's if there is one, else an embedded one tuned for this work."""

import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import py4j
import pyspark
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import lp_spark
from lp_spark.engine.budget import Budget
from lp_spark.io import has_jvm, is_one_machine, settings_for, temporary_folder

if TYPE_CHECKING:
    from pyspark import SparkContext

EMBEDDED = "spark.lp_spark.embedded"
CHECKPOINTS = "spark.checkpoint.dir"
_INTERPRETER_BYTES = 300 << 20
_SERVERLESS = Budget.of("700m")  # a function there may take 1 GB, with its interpreter
_ON_A_CLUSTER = Budget.of("2g")
# Dynamic allocation has no limit by default. Small jobs get fewer tasks than this allows.
_MOST_EXECUTORS = 256
_JVM_OPTIONS = (
    # A small young generation, on huge pages, spares the page faults of touching a whole heap.
    "-XX:+UseParallelGC -XX:+UseTransparentHugePages -Xmn400m -XX:MetaspaceSize=256m "
    "-XX:-UsePerfData "
    # Verifying Spark's own classes takes a fifth of a small job's time.
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


def spark_session(
    master: str | None = None,
    settings: Mapping[str, str] | None = None,
    tables: Iterable[str | None] = (),
) -> SparkSession:
    """The active session; else one on `master`, or as spark-submit says; else a local one.

    A local one is set up to reach `tables`, which matters for `delta:` and `table:` places.
    """
    with suppress(PySparkRuntimeError):  # there is none
        active = SparkSession.active()  # unlike getActiveSession, it sees other threads' sessions
        if not has_jvm(active) or active.sparkContext._jsc is not None:
            return active
    # Spark says so for any Arrow function, though ours give it no pandas object.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    builder = SparkSession.builder
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ or "DATABRICKS_RUNTIME_VERSION" in os.environ
    if master and master.startswith("sc://"):
        builder = builder.remote(master)
    elif master and not master.startswith("local"):
        builder = builder.master(master).appName("lp-spark")
    elif master or not (submitted or "SPARK_REMOTE" in os.environ):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.master(master or "local[*]").config(
            map=_embedded_settings() | settings_for(tables)
        )
        with _launch_output_held():
            spark = builder.config(map=dict(settings or {})).getOrCreate()
        threading.Thread(target=_start_workers, args=(spark,), daemon=True).start()
        return spark
    return builder.config(map=dict(settings or {})).getOrCreate()


def context_of(spark: SparkSession) -> "SparkContext | None":
    """The SparkContext, which Spark Connect does not have."""
    return spark.sparkContext if has_jvm(spark) else None


def cores_of(spark: SparkSession) -> int:
    """How many tasks can run at once, or could once dynamic allocation has added executors."""
    context = context_of(spark)
    # A range is cut into as many partitions as the default parallelism.
    present = (
        context.defaultParallelism
        if context
        else spark.range(10_000).select(F.spark_partition_id()).distinct().count()
    )
    if (_setting(spark, "spark.dynamicAllocation.enabled") or "").lower() != "true":
        return present
    executors = int(_setting(spark, "spark.dynamicAllocation.maxExecutors") or _MOST_EXECUTORS)
    return max(present, min(executors, _MOST_EXECUTORS) * _tasks_per_executor(spark))


def default_budget(spark: SparkSession) -> Budget:
    if given := _setting(spark, "spark.executor.pyspark.memory"):
        # Spark divides it among an executor's cores, and limits each worker's address space.
        size = Budget.of(given).total // int(_setting(spark, "spark.executor.cores") or 1)
        return Budget(max(size - _INTERPRETER_BYTES, size // 4))
    if os.environ.get("IS_SERVERLESS", "").lower() == "true" or not (
        has_jvm(spark) or _setting(spark, "spark.master")
    ):
        return _SERVERLESS
    if is_one_machine(spark):  # the JVM has a quarter, and stored blocks need the page cache
        size = _machine_memory() // 3 // spark.sparkContext.defaultParallelism
        return Budget(max(size >> 26 << 26, 1 << 30))
    return _ON_A_CLUSTER


def _setting(spark: SparkSession, name: str) -> str | None:
    try:
        return spark.conf.get(name, None)
    except PySparkException:  # serverless compute refuses to show most settings
        return None


def _tasks_per_executor(spark: SparkSession) -> int:
    cores, each = (
        int(_setting(spark, f"spark.{name}") or 1) for name in ("executor.cores", "task.cpus")
    )
    return max(cores // each, 1)


def _machine_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _start_workers(spark: SparkSession) -> None:
    """An empty job, so that Python's workers start while the caller plans a real one."""
    with suppress(Exception):  # the session may stop first, and a real job reports any real fault
        spark.range(0, 1, 1, 1).mapInArrow(lambda batches: batches, "id long").collect()


@contextmanager
def _launch_output_held() -> Iterator[None]:
    """The JVM prints before any logging is set up. Show that only if it fails to start."""
    with tempfile.TemporaryFile() as held:
        terminal = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except PySparkRuntimeError as error:
            held.seek(0)
            cause = held.read().decode(errors="replace").strip()
            raise RuntimeError(
                f"Spark did not start. It needs Java 17, 21 or 25.\n{cause}"
            ) from error
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def _embedded_settings() -> dict:
    embedded = Path(__file__).parent / "embedded"
    logging = (embedded / "log4j2.properties").as_uri()
    files = temporary_folder(tempfile.gettempdir())  # so that a killed run's files can be found
    worker_path = [embedded, *(Path(each.__path__[0]).parent for each in (lp_spark, pyspark, py4j))]
    return {
        EMBEDDED: "true",
        CHECKPOINTS: Path(files, "checkpoints").as_uri(),
        "spark.app.name": "lp-spark",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # Python workers live outside the heap, and they hold the shards.
        "spark.driver.memory": f"{max(1024, _machine_memory() // 4 >> 20)}m",
        "spark.driver.extraJavaOptions": (
            f'-Dlog4j2.configurationFile={logging} "-Djava.io.tmpdir={files}" {_JVM_OPTIONS}'
        ),
        "spark.ui.enabled": "false",
        # Even without a UI, Spark keeps the plans of past queries, and a walk runs hundreds.
        "spark.sql.ui.retainedExecutions": "20",
        "spark.ui.retainedJobs": "100",
        "spark.ui.retainedStages": "200",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.legacy.parquet.nanosAsLong": "true",  # as pandas writes timestamps
        # Any other limit in bytes has Spark measure its batch after every row.
        "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",
        "spark.sql.inMemoryColumnarStorage.compressed": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.python.daemon.module": "lp_spark_daemon",
        "spark.executorEnv.PYTHONPATH": os.pathsep.join(map(str, worker_path)),
        "spark.executorEnv.OMP_NUM_THREADS": "1",
        # Workers reuse the memory that they free. Faulting it in again adds a sixth to a light job.
        "spark.executorEnv.MALLOC_ARENA_MAX": "1",
        "spark.executorEnv.MALLOC_MMAP_MAX_": "0",
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(512 << 20),
    }
