import pytest

from tests.made_up import frame


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (None, [], "table.csv"),
        (frame(), ["--id", "nane"], "'nane'"),
        (frame().assign(known=0), [], "no positives"),
        (frame().assign(known=1), [], "no unlabelled rows"),
        (frame(positives=4, hidden=0), ["--preset", "ebo-1"], "too few labelled positives"),
        (frame(), ["--preset", "ebo-3"], "ebo-1, ebo-2"),
        (frame(), ["--trials", 0], "trials is 0"),
        (frame(), ["--time-budget", "nan"], "--time-budget is nan"),
        (frame(), ["--workers", 0], "--workers is 0"),
        (frame(), ["--seed", -1], "seed is -1"),
        (frame(), ["--prior", 1.5], "prior is 1.5"),
        (frame(), ["--preset", "ga-1", "--goal", "recall"], "--final-model ensemble"),
        (frame(), ["--preset", "ga-1", "--batch-size", 4], "sets its own batches"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(command, tmp_path, table, options, message):
    if table is not None:
        table.to_csv(tmp_path / "table.csv", index=False)
    status, stdout, stderr = command(
        "fit", tmp_path / "table.csv", "--label", "known", "--out", tmp_path / "out", *options
    )
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr
    assert not (tmp_path / "out").exists()


def test_a_name_cannot_steer_the_terminal(command, tmp_path):
    status, _, stderr = command("predict", tmp_path / "\x1b[31m[bold]", tmp_path / "table.csv")
    assert status == 2
    assert "\x1b" not in stderr
    assert "[bold]" in stderr


@pytest.mark.parametrize("name", ["model.autopu", "study.db", "predictions.parquet"])
def test_predictions_overwrite_no_other_kind_of_file(command, tmp_path, name):
    status, _, stderr = command("predict", tmp_path, "table.csv", "--out", tmp_path / name)
    assert status == 2
    assert "neither a .csv nor an .xlsx" in stderr
