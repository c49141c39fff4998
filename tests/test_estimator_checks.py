"""scikit-learn's own checks, on both main estimators."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from autopu_optuna import AutoPUClassifier, TwoStepClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def exceptions(estimator):
    reasons = {
        "check_dtype_object": "a stray cell among numbers is a missing value, as in a user's file",
        "check_classifiers_classes": "labels 'one' and 'two' do not say which one is positive",
    }
    if isinstance(estimator, AutoPUClassifier):
        # scikit-learn's own TunedThresholdClassifierCV is excused for the same reason.
        reasons["check_classifiers_train"] = "predict cuts at threshold_, which need not be 0.5"
    return reasons


@parametrize_with_checks(
    [TwoStepClassifier(), AutoPUClassifier(n_trials=2)],
    expected_failed_checks=exceptions,
    xfail_strict=True,
)
def test_estimator_check(estimator, check):
    check(estimator)
