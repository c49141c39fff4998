"""A researcher's estimator, in a module beside the experiment's file."""

import csv
import sys

import pytest

SOURCE = """
import sys
from sklearn.naive_bayes import GaussianNB

class Mine(GaussianNB):
    def predict(self, X):
        found = super().predict(X)
        return {}
"""


@pytest.fixture
def evaluate(command, define, tmp_path, monkeypatch):
    """Run it beside plain naive Bayes: the status, what was said, and all rows."""

    def run(prediction, *flags):
        (tmp_path / "mine.py").write_text(SOURCE.format(prediction))
        plain = "plain = { estimator = 'sklearn.naive_bayes.GaussianNB' }"
        path = define(f"mine = {{ estimator = 'mine.Mine' }}\n{plain}")
        status, _, said = command("evaluate", path, *flags)
        sys.modules.pop("mine", None)
        results = tmp_path / "results" / "trial.csv"
        lines = results.read_text().splitlines() if results.exists() else []
        return status, said, list(csv.DictReader(lines))

    monkeypatch.setattr(sys, "path", list(sys.path))
    return run


@pytest.mark.parametrize("prediction", ["found[:, None]", "2 * found - 1", "list(found > 0)"])
def test_any_usual_form_of_prediction_is_counted_alike(evaluate, prediction):
    _, _, (mine, plain, *_) = evaluate(prediction)
    assert [mine[n] for n in ("tp", "fp", "fn", "tn")] == [
        plain[n] for n in ("tp", "fp", "fn", "tn")
    ]


@pytest.mark.parametrize(
    ("prediction", "reason"),
    [
        ("found + 0.5", "must give 1 for positive"),
        ("found[1:]", "75 test rows"),
        ("sys.exit(0)", "SystemExit: 0 (mine.py, line 8)"),
    ],
)
def test_its_failure_is_recorded_and_stops_no_other(evaluate, prediction, reason):
    status, _, (mine, plain, *_) = evaluate(prediction)
    assert (status, plain["error"]) == (1, "")
    assert reason in mine["error"]


def test_it_runs_again_only_after_an_edit(evaluate):
    assert [len(evaluate(text)[2]) for text in ("found", "found", "1 - found")] == [4, 4, 6]


def test_a_module_that_cannot_be_imported_stops_a_run_but_no_report(evaluate):
    status, said, _ = evaluate("(")
    assert (status, "cannot import 'mine.Mine'" in said) == (2, True)
    assert evaluate("(", "--report-only")[0] == 0
