"""A file that is scored in pieces gives what it gives whole."""

import io
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier
from autopu_optuna.tables import pieces
from tests.made_up import claims

pytestmark = pytest.mark.xdist_group("pieces")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table, s, _ = claims(300)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300), "D")
    path = tmp_path_factory.mktemp("model") / "model.autopu"
    AutoPUClassifier(n_trials=3).fit(table.drop(columns="reference"), s).save(path)
    return path


def new_rows():
    table = claims(500, seed=1)[0]
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 12, "D"))


def late_date_order(table):
    days = table.day.dt.strftime("%d/%m/%Y")
    days[499] = "31/01/2024"
    return table.assign(day=days)


CHANGES = {
    "none": lambda table: table,
    "line ends in cells": lambda table: table.assign(note=table.note.str.replace(" ", "\n", n=2)),
    "strays": lambda t: t.assign(amount=t.amount.astype(str).mask(t.index % 170 == 9, "oops")),
    "a late piece tells the order of dates": late_date_order,
    "a piece without amounts": lambda t: t.assign(amount=t.amount.mask(t.index // 150 == 1)),
    "a total": lambda table: pd.concat(
        [table, pd.DataFrame({"reference": ["Total"], "amount": 9})]
    ),
}


@pytest.mark.parametrize(
    ("change", "suffix"), [*product(CHANGES, ["csv", "parquet"]), ("line ends in cells", "csv.gz")]
)
def test_pieces_give_the_same_rows_and_warnings(
    model, command, tmp_path, monkeypatch, change, suffix
):
    table, path = CHANGES[change](new_rows()), tmp_path / f"new.{suffix}"
    (table.to_parquet if suffix == "parquet" else table.to_csv)(path, index=False)

    def predicted():
        status, output, warnings = command("predict", model, path, "--keep", "trade")
        assert status == 0
        return pd.read_csv(io.StringIO(output)), warnings

    whole, warnings = predicted()
    monkeypatch.setattr(pieces, "PIECE_ROWS", 70)
    in_pieces, their_warnings = predicted()
    pd.testing.assert_frame_equal(in_pieces, whole, rtol=1e-12)
    assert their_warnings == warnings


def test_a_plain_file_is_never_read_whole(model, command, tmp_path, monkeypatch):
    new_rows().to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 70)
    monkeypatch.setattr("autopu_optuna.tables.read_rows", None)
    status, output, _ = command("predict", model, tmp_path / "new.csv")
    assert (status, output.splitlines()[-1].split(",")[0]) == (0, "500")


def test_one_row_is_scored_without_the_libraries_that_are_slow_to_load(model, tmp_path):
    new_rows()[:1].to_csv(tmp_path / "new.csv", index=False)
    arguments = ["-X", "importtime", "-m", "autopu_optuna", "predict", model, tmp_path / "new.csv"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"numba", "sklearn", "optuna", "sqlalchemy"}
