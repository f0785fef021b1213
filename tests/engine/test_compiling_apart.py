"""In a small budget, a worker loads the kernels that a child process compiled."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
from lp_spark.engine.budget import Budget
from lp_spark.engine.transport.worker import keeping_to
from lp_spark.kernels.compiled import kernel

@kernel
def twice(number):
    return 2 * number

with keeping_to(Budget.of(sys.argv[1])):
    print(twice(21), twice.stats.cache_hits.total())
"""


@pytest.mark.parametrize(("budget", "loaded"), [("200m", "1"), ("2g", "0")])
def test_only_a_small_budget_compiles_apart(budget, loaded, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, script, budget], text=True)
    assert printed.split() == ["42", loaded]
