"""Studies and models that earlier versions stored still open, whole."""

import gzip
import json
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier
from tests.made_up import autopu

FIXTURES = Path(__file__).parent / "fixtures"
in_each_format = pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name
)


def expected(folder, part, file="expected.json"):
    return json.loads((folder / file).read_text())[part].items()


@in_each_format
def test_a_stored_model_predicts_as_it_did(folder):
    for name, probabilities in expected(folder, "models"):
        found = AutoPUClassifier.load(folder / name).predict_proba(
            pd.read_csv(folder / "table.csv")
        )
        np.testing.assert_allclose(found[:, 1], probabilities, atol=1e-6)


@in_each_format
def test_a_stored_study_has_its_trials_and_table_and_exports(folder, tmp_path):
    (tmp_path / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    status = autopu("status", "--storage", tmp_path, "--study", "waiting", "--json")
    assert json.loads(status.stdout)["state"] == "waiting"
    rankings = dict(expected(folder, "shortlists", "shortlists.json"))
    for name, known in expected(folder, "studies"):
        trials = optuna.load_study(study_name=name, storage=f"sqlite:///{tmp_path}/study.db").trials
        assert [[trial.params, trial.value] for trial in trials] == known["trials"]
        done = autopu("export", "--storage", tmp_path, "--study", name, "--out", tmp_path / name)
        assert done.returncode == 0, done.stderr
        summary = json.loads((tmp_path / name / "summary.json").read_text())
        assert summary["best"]["params"] == known["best"]
        shortlist = pd.read_csv(tmp_path / name / "shortlist.csv", dtype={"name": str})
        assert shortlist.name.tolist() == rankings[name]["ids"]
        assert shortlist.probability.tolist() == pytest.approx(
            rankings[name]["probabilities"], abs=1e-5
        )


def test_a_stored_study_and_model_of_a_table_with_text(tmp_path):
    folder = FIXTURES / "encoded-2"
    known = json.loads((folder / "expected.json").read_text())
    model = AutoPUClassifier.load(folder / "auto.autopu")
    found = model.predict_proba(pd.read_csv(folder / "table.csv"))[:, 1]
    np.testing.assert_allclose(found, known["probabilities"], atol=1e-6)

    (tmp_path / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    done = autopu("export", "--storage", tmp_path, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "summary.json").read_text())["best"]["params"] == known["best"]
    # An export fits again, and on another CPU a last digit may turn a tree's split.
    assert np.corrcoef(pd.read_csv(tmp_path / "scores.csv").score, known["scores"])[0, 1] > 0.98
