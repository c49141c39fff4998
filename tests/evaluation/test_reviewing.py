import sysconfig
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autopu_optuna.evaluation import overview
from autopu_optuna.evaluation.cells import scenarios
from autopu_optuna.evaluation.records import Records
from autopu_optuna.evaluation.reviewing import Review, simulate
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.running import Run
from autopu_optuna.evaluation.splits import Split
from autopu_optuna.inference.stopping import Progress
from autopu_optuna.metrics.intervals import Interval


class InTableOrder:
    """It says that 1 or 2 positives are left, and to stop from `stop` checks on."""

    def __init__(self, stop):
        self.cpu_seconds, self.details, self.target_recall = 0.0, {}, 0.95
        self.stop, self.heard, self.batches = stop, [], []

    def propose(self, count):
        self.batches.append(count)
        return 1 + len(self.heard) + np.arange(count)

    def record(self, rows, results):
        self.heard += results.tolist()

    def progress(self):
        if self.stop is None:
            return None
        checked, found = len(self.heard), sum(self.heard)
        return Progress(checked, found, Interval(1, 1, 2), None, 1.0, checked >= self.stop, 0.95)


def reviewed(review, stop, hidden=(1, 3, 15)):
    """Row 0 is known, and 100 rows follow."""
    rows, reviewer = np.arange(101), InTableOrder(stop)
    split = Split(rows, rows[:0], rows == 0)
    answer = simulate(review, reviewer, split, np.isin(rows, [0, *hidden]))
    return answer.details["figures"], reviewer.batches


def test_a_batch_grows_with_the_rows_checked_up_to_the_cap():
    assert list(Review(2, 0.5, 15).batch_ends(100)) == [2, 4, 6, 9, 13, 15]
    assert list(Review().batch_ends(25)) == [10, 20, 25]


def test_the_figures_of_a_review():
    figures, batches = reviewed(Review(5), stop=10)
    # 0, 1 and 12 of the 97 negatives come before the three positives.
    assert (figures["loss"], figures["found_first"]) == (round(13 / (3 * 97), 4), 3)
    # After m misses, one more positive would be among the unread with a chance of (85 - m) / 85.
    assert figures["stops"] == {
        "hindsight": [0.15, 1],
        "can_stop": [0.1, 0.75],
        "hypergeometric": [1, 1],
    }
    assert figures["ranges"] == {
        "left_early": [1, 1, 2],
        "left_stop": [1, 1, 2],
        "left_late": [0, 1, 2],
    }
    assert batches == [5, 5, 5, 15]


def test_the_hypergeometric_test_stops_once_under_5_percent_are_unread():
    figures, _ = reviewed(Review(1), stop=None)
    assert figures["stops"]["hypergeometric"] == [0.96, 1]  # 4 / 85 < 0.05 < 5 / 85


def test_a_method_without_advice_is_not_asked_after_the_last_positive():
    figures, batches = reviewed(Review(5), stop=None)
    assert (batches, figures["ranges"], "can_stop" in figures["stops"]) == ([5, 5, 5], {}, False)


def test_a_method_that_never_stops_reads_everything():
    assert reviewed(Review(50), stop=999)[0]["stops"]["can_stop"] == [1, 1]


def test_a_review_that_is_cut_short_has_no_loss_and_no_stop():
    figures, batches = reviewed(Review(5, most_checks=8), stop=999)
    assert (batches, figures["stops"], "loss" in figures) == ([5, 3], {}, False)


# It ranks the texts with "yes" first, and refuses any label that it should not have.
STAND_IN = """
import numpy as np

class ActiveLearningCycle:
    from_meta = classmethod(lambda cls, meta: cls())
    classifier = property(lambda self: self)
    size = 6
    def set_params(self, random_state): print("a library may print")
    def transform(self, texts): return texts.title.str.contains("yes").to_numpy()
    def fit(self, X, y):
        assert len(y) == self.size and (X == y).all()
        self.size += 10
    def rank(self, X): return np.argsort(~X)
"""


@pytest.fixture
def asreview_python(tmp_path):
    venv.create(home := tmp_path / "rival", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (models := packages / "asreview" / "models").mkdir(parents=True)
    (models.parent / "__init__.py").write_text(STAND_IN)
    (models / "models.py").write_text("get_ai_config = lambda: {'value': None}")
    (packages / "numpy.pth").write_text(str(Path(np.__file__).parents[1]))
    return str(home / "bin" / "python")


def test_a_search_and_asreview_review_the_same_table(experiment, tmp_path, asreview_python):
    y = np.arange(80) % 4 == 0
    texts = [
        f"a paper on topic{row % 7} part{row // 7} says {'yes' if y[row] else 'no'}"
        for row in range(80)
    ]
    (tmp_path / "data").mkdir()
    pd.DataFrame({"title": texts, "label": 1 * y}).to_csv(tmp_path / "data/t.csv", index=False)
    trial = experiment(
        "auto = { preset = 'auto', trials = 1, review = { batch = 20 } }\n"
        "asreview = { rival = 'asreview' }",
        "t = { file = 't.csv', text = 'title' }",
        "folds = 1\nknown = 5\nknown_negatives = 1",
    )
    assert Run(trial, RunOptions(pythons={"rivals": asreview_python}), print).finish() == 0
    ours, theirs = Records(trial.results).rows().values()
    assert (ours["hidden_positives"], ours["figures"]["found_first"]) == (15, 15)
    assert "can_stop" in ours["figures"]["stops"]
    # 14 of the 15 bring the recall to 19 of 20, and 74 rows had no label.
    assert theirs["figures"]["stops"]["hindsight"] == [round(14 / 74, 4), 0.95]
    tables = {table.title: table.rows for table in overview.tables(scenarios(trial))}
    assert tables["Reviews"][1][:7] == ["5 known", "random", "asreview", "1", "0.0000", "", "15.0"]
