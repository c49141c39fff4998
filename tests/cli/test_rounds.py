"""Fit, check, and fit again."""

import json
import re
import shlex

import numpy as np
import optuna
import pandas as pd
import pytest

from tests.made_up import frame

TABLE = frame(rows=150, positives=60, hidden=30).assign(note=lambda rows: "n" + rows.name)
POSITIVE = set(TABLE.name[:60])


@pytest.fixture
def fit(command, tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    given = (tmp_path / "table.csv", "--label", "known", "--id", "name", "--out", tmp_path)
    return lambda *more: command("fit", *given, "--trials", 3, "--workers", 1, *more)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fill(path, flip=()):
    rows = read(path)
    rows["result"] = ["yes" if (name in POSITIVE) != (name in flip) else "no" for name in rows.name]
    rows.to_csv(path, index=False)
    return rows


def checks(folder):
    return json.loads((folder / "summary.json").read_text())["checks"]


def test_the_printed_option_works_as_it_stands(fit, tmp_path):
    said = fit()[1]
    assert said.endswith(f"autopu review {tmp_path}\n")
    [printed] = re.findall(r"with (--checked .*)\.\n", said)
    fill(tmp_path / "to_check.csv")
    assert "Checked 30 and found" in fit(*shlex.split(printed))[1]


def test_the_terminal_says_that_copies_were_grouped(fit, tmp_path):
    pd.concat([TABLE, TABLE[:4]]).to_csv(tmp_path / "table.csv", index=False)
    assert fit()[2].count("as one case") == 1


def test_two_rounds(fit, command, tmp_path):
    def finishing_times():
        study = optuna.load_study(study_name="autopu", storage=f"sqlite:///{tmp_path}/study.db")
        return [trial.datetime_complete for trial in study.trials]

    assert "30 rows in to_check.csv" in fit("--keep", "note")[1]
    first, times = fill(tmp_path / "to_check.csv"), finishing_times()
    assert list(first) == ["name", "rank", "probability", "note", "result"]
    found, typed = (first.result == "yes").sum(), (tmp_path / "to_check.csv").read_bytes()

    _, said, _ = fit("--checked", tmp_path / "to_check.csv", "--to-check", 10)
    assert f"Checked 30 and found {found}" in said
    assert [(each["checked"], each["found"]) for each in checks(tmp_path)["rounds"]] == [
        (30, found)
    ]
    second = fill(tmp_path / "to_check-2.csv")
    assert (len(second), "note" in second) == (10, False)

    fit("--checked", tmp_path / "to_check-2.csv")  # The first round is kept with the study.
    assert [each["checked"] for each in checks(tmp_path)["rounds"]] == [30, 10]
    listed = read(tmp_path / "shortlist.csv")
    assert set(listed.name) == set(TABLE.name[30:]) - {*first.name, *second.name}
    assert (tmp_path / "to_check.csv").read_bytes() == typed
    assert finishing_times() == times

    command("export", "--storage", tmp_path, "--out", tmp_path / "again")
    assert read(tmp_path / "again/shortlist.csv").equals(listed)
    assert read(tmp_path / "again/to_check.csv").equals(read(tmp_path / "to_check-3.csv"))


def test_results_that_were_not_given_are_kept_and_pointed_out(fit, tmp_path):
    fit()
    first = fill(tmp_path / "to_check.csv")
    assert "to_check.csv holds results that this project lacks" in fit()[2]
    assert read(tmp_path / "to_check.csv").equals(first)
    assert "this project lacks" not in fit("--checked", tmp_path / "to_check.csv")[2]


def test_a_column_that_the_user_added_is_kept(fit, tmp_path):
    fit()
    read(file := tmp_path / "to_check.csv").assign(outcome="yes").to_csv(file, index=False)
    assert "has no result" in fit("--checked", file)[2]
    assert (read(file).outcome == "yes").all()


def test_a_file_may_correct_itself_but_not_another(fit, tmp_path):
    fit()
    name = read(file := tmp_path / "to_check.csv").name[0]
    fill(file, flip=[name])
    fit("--checked", file)
    before = checks(tmp_path)

    (tmp_path / "bob").mkdir()
    fill(file).to_csv(other := tmp_path / "bob/to_check.csv", index=False)
    status, _, error = fit("--checked", other, "--goal", "recall")
    assert status == 2
    assert (
        f"{name!r} is yes in bob/to_check.csv, but was no in {tmp_path.name}/to_check.csv" in error
    )
    assert "before, and is now yes" in fit("--checked", file)[2]
    after = checks(tmp_path)
    assert (len(after["rounds"]), after["positives"]) == (1, before["positives"] + 1)


def test_every_row_may_be_checked(fit, tmp_path):
    TABLE[30:].assign(result="").to_csv(file := tmp_path / "all.csv", index=False)
    fill(file)
    status, _, error = fit("--checked", file)
    assert status == 0, error
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["hidden_positives"]["high"] == len(read(tmp_path / "shortlist.csv")) == 0
    assert summary["share_of_positives"]["estimate"] == 0.4


@pytest.mark.parametrize("preset", ["auto", "ebo-1"])
def test_refuted_rows_stay_off_the_shortlist(command, tmp_path, preset):
    rows = np.arange(150)
    marks = np.select([rows < 30, (rows >= 50) & (rows < 60)], ["positive", "negative"], "")
    TABLE.assign(known=marks).to_csv(data := tmp_path / "table.csv", index=False)
    given = ("--label", "known", "--id", "name", "--negative", "negative", "--preset", preset)
    assert command("fit", data, *given, "--trials", 3, "--out", tmp_path, "--workers", 1)[0] == 0
    assert set(read(tmp_path / "shortlist.csv").name) == set(TABLE.name[marks == ""])
