import numpy as np

from autopu_optuna import TwoStepClassifier
from autopu_optuna.evaluation.estimators import Estimator
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import Exercise
from tests.made_up import dataset


def test_a_learner_without_reliable_negatives_finds_nothing(monkeypatch, caplog):
    monkeypatch.setattr(Estimator, "_build", lambda *_: TwoStepClassifier(threshold_1a=0))
    table = dataset()
    answer = Estimator("unused", {}).predict(Exercise(table, table.values, 0), RunOptions())
    assert not np.any(answer.predicted)
    assert "no reliable negatives" in caplog.text
