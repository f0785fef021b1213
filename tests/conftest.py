import pytest
from hypothesis import settings

import lp_spark as lp

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _quick_jvms():
    """On data this small, the optimising compiler takes more time than it saves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "JAVA_TOOL_OPTIONS",
            "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
            prepend=" ",
        )
        yield


@pytest.fixture(scope="session")
def spark():
    session = lp.spark_session("local[2]", {"spark.driver.memory": "2g"})
    yield session
    session.stop()
