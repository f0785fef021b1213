"""One small run of every job, and how to tell that two sets of results agree.

As a script it runs them all in one process, with any further arguments added to each.
"""

import json
import math
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]
_GRAPH = "--edges {data}/links.csv"
_MODEL = "--time time --model {out}/model"
COMMANDS = {
    "inspect": f"inspect {_GRAPH}",
    "ranking": f"predict {_GRAPH} --shards 3 --output {{out}}/ranking.csv",
    "walk": f"predict {_GRAPH} --measure rwr(0.7) --shards 2 --output {{out}}/walk",
    "pairs": f"predict {_GRAPH} --pairs {{data}}/pairs.csv --shards 2 --output {{out}}/pairs.csv",
    "empty": f"predict {_GRAPH} --targets {{data}}/hub.csv --sources {{data}}/hub.csv "
    "--output {out}/empty.csv",
    "train": f"train {_GRAPH} {_MODEL}",
    "learned": f"predict {_GRAPH} {_MODEL} --output {{out}}/learned.csv",
    "features": f"features {_GRAPH} {_MODEL} --pairs {{data}}/pairs.csv --output {{out}}/features",
    "evaluate": f"evaluate {_GRAPH} --time time --measure adamic_adar --output {{out}}/report",
    "vectors": f"vectors {_GRAPH} --measure low_rank --output {{out}}/vectors",
    "align": "align --left {data}/links.csv --right {data}/twin.csv --anchors {data}/anchors.csv "
    "--output {out}/matches.csv",
}


def arguments(name, data, out):
    return [word.format(data=data, out=out) for word in COMMANDS[name].split()]


def run(*command, **options):
    """The finished process. A failure shows the end of what it printed."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.run(list(map(str, command)), timeout=900, **options)
    assert process.returncode == 0, process.stdout[-6000:]
    return process


def table(path):
    frame = pd.read_parquet(path) if path.is_dir() else pd.read_csv(path)
    return frame.sort_values(["src", "dst"], ignore_index=True)


def assert_same_results(out, expected, same_model=True):
    """MLlib's forests differ between Spark versions, so across them models only mostly agree."""
    for name in ("ranking.csv", "walk", "pairs.csv"):
        pd.testing.assert_frame_equal(table(out / name), table(expected / name), rtol=1e-9)
    pd.testing.assert_frame_equal(table(out / "features"), table(expected / "features"), atol=1e-4)
    assert (out / "empty.csv").read_text() == "src,dst,score,rank\n"
    for name in ("learned.csv", "matches.csv"):
        ours, theirs = table(out / name), table(expected / name)
        shared = ours.merge(theirs, on=["src", "dst"])
        assert len(shared) >= (0.99 if same_model else 0.6) * max(len(ours), len(theirs), 1)
    assert len(pd.read_parquet(out / "vectors")) == len(pd.read_parquet(expected / "vectors"))
    ours, theirs = (
        json.loads((folder / "report/metrics.json").read_text())["results"]["adamic_adar"]
        for folder in (out, expected)
    )
    assert math.isclose(ours["auc"], theirs["auc"])


if __name__ == "__main__":
    from lp_spark.cli.main import main

    for name in COMMANDS:
        main([*arguments(name, *sys.argv[1:3]), *sys.argv[3:]])
