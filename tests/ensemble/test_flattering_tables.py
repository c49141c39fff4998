"""Tables on which a learner can know rows by heart. Their features are noise."""

import numpy as np
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier
from autopu_optuna.data.copies import with_copies_grouped
from autopu_optuna.tables import Dataset
from tests.made_up import WORDS, blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def noise(rng, rows, width=5):
    return pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")


def visits(rng):
    who = np.repeat(np.arange(150), 4)
    X = noise(rng, 150).iloc[who].reset_index(drop=True) + 0.02 * noise(rng, 600)
    return X.assign(patient_id=[f"P{each}" for each in who]), who < 30


def copied_positives(rng):
    rows = np.append(np.repeat(np.arange(30), 3), np.arange(30, 600))
    return noise(rng, 600).iloc[rows].reset_index(drop=True), rows < 30


def shared_texts(rng):
    words = [a + b for a in WORDS for b in WORDS]
    case = np.append(np.arange(400), np.arange(120))
    texts = np.array([" ".join(rng.choice(words, 12)) for _ in range(400)])
    return noise(rng, 520, 1).assign(note=texts[case]), case < 50


def long_table(rng):
    gene = np.repeat(np.arange(80), 15)
    terms = [f"GO{each}" for each in rng.integers(40, size=1200)]
    return pd.DataFrame({"gene": [f"G{each}" for each in gene], "term": terms}), gene < 15


@pytest.mark.parametrize("make", [visits, copied_positives, shared_texts, long_table])
def test_rows_of_one_case_share_a_fold_and_give_no_signal(make):
    model = AutoPUClassifier(n_trials=4).fit(*make(np.random.default_rng(0)))
    assert model.summary_["signal"] is not True
    assert model.summary_["auc"]["low"] < 0.55
    assert any("count with it as one case" in n for n in model.summary_["reading"]["notes"])


def test_copies_of_the_known_rows_do_not_make_a_subject_of_a_column_that_marks_the_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    X[:, 0] = np.append(100 + np.arange(30) % 25, rng.integers(60, size=570))
    rows = np.append(np.arange(30), np.arange(600))
    groups = with_copies_grouped(Dataset.from_arrays(X[rows], rows < 30)).groups
    assert len(np.unique(groups)) == 600


def test_a_table_of_few_kinds_of_row_is_not_taken_for_copies():
    X = np.random.default_rng(0).integers(2, size=(400, 2))
    assert (
        with_copies_grouped(Dataset.from_arrays(X, X.all(axis=1) & (np.arange(400) < 200))).groups
        is None
    )


@pytest.mark.parametrize("marked", [0.6, 0.9])
def test_a_column_that_marks_the_known_positives_is_named_and_narrows_no_count(marked):
    X, s, _ = blobs(rows=800, positives=200, hidden=120, gap=2.5)
    table = pd.DataFrame(X).add_prefix("x").assign(reviewed=np.arange(800) < marked * 80)
    summary = AutoPUClassifier(n_trials=3, random_labels=True).fit(table, s).summary_
    assert "'reviewed'" in summary["cautions"]["marker_column"]
    assert summary["hidden_positives"]["low"] <= 120 <= summary["hidden_positives"]["high"]


@pytest.mark.parametrize(("label_rate", "is_grouped"), [(1.0, True), (0.1, False)])
def test_a_repeated_id_groups_its_rows_unless_they_are_labelled_one_by_one(label_rate, is_grouped):
    rng, managers = np.random.default_rng(0), np.arange(3000) // 6
    X = pd.DataFrame({"manager_id": 7 * managers + 1000, "x": rng.normal(size=3000)})
    table = Dataset.from_arrays(X, (managers < 100) & (rng.random(3000) < label_rate))
    assert (with_copies_grouped(table).groups is not None) == is_grouped
