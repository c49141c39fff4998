import numpy as np
import pytest

from autopu_optuna.inference.signal import design_effect
from autopu_optuna.metrics.scores import auc
from autopu_optuna.report.summary import summarise
from autopu_optuna.tables import Dataset
from tests.made_up import fit_result

GROUPS = np.repeat(np.arange(50), 16)


def subjects(seed):
    """Rows and labels that are alike within a subject, and have nothing to do with each other."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 4))[GROUPS] + 0.2 * rng.normal(size=(800, 4))
    return X, (rng.random(50) < 0.3)[GROUPS] & (rng.random(800) < 0.7)


def test_the_design_effect_gives_the_spread_of_the_auc_of_grouped_noise():
    found = []
    for seed in range(100):
        X, s = subjects(seed)
        effect = design_effect(s, X[:, 0], GROUPS)
        variance = 801 / (12 * s.sum() * (~s).sum()) * effect
        found.append((auc(s, X[:, 0]) - 0.5) / variance**0.5)
    assert np.std(found) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("groups", [None, np.arange(800), np.arange(800) % 49])
def test_groups_whose_rows_are_unalike_change_nothing(groups):
    X, s = subjects(0)
    assert design_effect(s, X[:, 0], groups) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", [1, 4])
def test_grouped_noise_has_no_signal(seed):
    table = Dataset.from_arrays(*subjects(seed), GROUPS)
    summary = summarise(fit_result(table, trials=3, space="encoded"))
    assert not summary["signal"]
    assert summary["auc"]["low"] < 0.5
