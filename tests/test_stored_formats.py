"""Studies and models that earlier versions stored still open, whole."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier
from autopu_optuna.results.conclusion import conclude
from autopu_optuna.results.effort import Effort
from autopu_optuna.results.export import export
from autopu_optuna.service.database import Database
from autopu_optuna.service.location import locate
from autopu_optuna.service.status import describe
from autopu_optuna.service.study import Study

FOLDERS = sorted((Path(__file__).parent / "fixtures").glob("format-*"))
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def expected(folder, part):
    return json.loads((folder / "expected.json").read_text())[part].items()


def test_a_stored_model_predicts_as_it_did(folder):
    for name, probabilities in expected(folder, "models"):
        found = AutoPUClassifier.load(folder / name).predict_proba(
            pd.read_csv(folder / "table.csv")
        )
        np.testing.assert_allclose(found[:, 1], probabilities, atol=1e-6)


def test_a_stored_study_has_its_trials_and_table_and_exports(folder, tmp_path):
    (tmp_path / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    with Database(locate(tmp_path)) as database:
        assert describe(Study(database, "waiting"))["state"] == "waiting"
        for name, known in expected(folder, "studies"):
            study = Study(database, name)
            assert [[trial.params, trial.value] for trial in study.trials()] == known["trials"]
            table = study.table()
            summary, _ = export(study, table, conclude(study, table, Effort()), tmp_path / name)
            assert summary["best"]["params"] == known["best"]
            shortlist = pd.read_csv(tmp_path / name / "shortlist.csv", dtype=str)
            assert sorted(shortlist.name) == [f"{row:03d}" for row in range(16, 60)]
