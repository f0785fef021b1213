import json

import pandas as pd

import lp_spark as lp
from lp_spark.cli import demo
from lp_spark.cli.main import main


def test_the_demo_leaves_a_report_a_model_and_suggestions(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "USERS", 200)
    out = tmp_path / "demo"
    main(["demo", "--output", str(out)])

    results = json.loads((out / "metrics.json").read_text("utf-8"))["results"]
    assert set(demo.META_PATHS) < set(results)
    assert results["supervised"]["auc"] > 0.7
    assert pd.read_csv(out / "suggestions.csv").groupby("src").size().max() == 10
    assert lp.load_model(out / "model").importance
    assert f"{out}/report.html" in capsys.readouterr().err
