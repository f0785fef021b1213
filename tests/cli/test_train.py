import pandas as pd
import pytest

from lp_spark.cli.main import main
from tests.model.networks import communities, share_within_groups


@pytest.fixture
def folder(spark, tmp_path):
    edges = pd.DataFrame(communities(), columns=["src", "dst"]).rename_axis("day").reset_index()
    edges[:1000].to_csv(tmp_path / "today.csv", index=False)
    edges.to_csv(tmp_path / "tomorrow.csv", index=False)
    return tmp_path


def test_a_model_trained_today_ranks_tomorrows_graph(folder, capsys):
    here = f"--time day --time-unit days --model {folder}/model"
    main(f"train --edges {folder}/today.csv {here} --classifier logistic_regression".split())
    assert "with a time split" in capsys.readouterr().err

    main(f"predict --edges {folder}/tomorrow.csv {here} --top-k 2 --output {folder}/o.csv".split())

    assert share_within_groups(pd.read_csv(folder / "o.csv").itertuples()) > 0.8


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("train", "needs --model"),
        ("train --model @/today.csv", "today.csv"),
        ("train --model @/model --measure katz", "Only supervised"),
        ("predict --model @/nothing --output @/o.csv", "not a model folder"),
        ("predict --measure katz --predict-sign negative --output @/o.csv", "Only a model"),
    ],
)
def test_bad_commands_stop_with_one_message(folder, capsys, command, complaint):
    with pytest.raises(SystemExit, match="2"):
        main(f"{command} --edges @/today.csv".replace("@", str(folder)).split())
    assert complaint in capsys.readouterr().err
