"""A process that compiles the kernels must compute what those that load them do."""

import json
import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.xdist_group("compilation")  # So that one worker alone compiles.

PROBE = """
import json, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from autopu_optuna.classifiers import CLASSIFIER_NAMES, fit_classifier

fits = [(name, {}) for name in CLASSIFIER_NAMES] + [("logistic_regression", {"l1_ratio": 1})]
scores = {}
for rows, features in [(96, 4), (150, 37)]:
    X = np.random.default_rng(rows).normal(size=(rows, features))
    y = np.arange(rows) % 3 == 0
    X[y, :2] += 1.5
    for name, params in fits:
        fitted = fit_classifier(name, X, y, seed=0, params=params)
        scores[f"{name} {params} {rows}"] = fitted.probability(X + 0.1).tolist()
compiled = {
    f"{name}.{key} {signature}": value.inspect_llvm(signature)
    for name, module in list(sys.modules.items()) if name.startswith("autopu_optuna")
    for key, value in vars(module).items()
    if isinstance(value, Dispatcher) and value.stats.cache_path
    for signature in value.stats.cache_misses
}
print(json.dumps({"scores": scores, "compiled": compiled}))
"""
SHARED_FUNCTION = re.compile(r'^define linkonce_odr [^@]*@"?([^"(]+)(.*?)^}', re.M | re.S)
FREE_ROUNDING = re.compile(r"\b(reassoc|contract|fast)\b")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    # Without bounds checks, as users run the kernels.
    settings = {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cache")), "NUMBA_BOUNDSCHECK": "0"}
    command = [sys.executable, "-c", PROBE]
    return [
        json.loads(subprocess.check_output(command, env=os.environ | settings)) for _ in range(2)
    ]


def test_a_first_run_scores_exactly_as_later_ones(runs):
    first, later = runs
    assert first["compiled"]
    assert not later["compiled"]
    assert [fit for fit, scores in first["scores"].items() if scores != later["scores"][fit]] == []


def test_no_kernel_calls_a_function_whose_copies_may_round_differently(runs):
    """Whether two copies do differ depends on the CPU, so the test above can miss one."""
    code = runs[0]["compiled"]
    assert any(FREE_ROUNDING.search(module) for module in code.values())
    called = [
        name
        for module in code.values()
        for name, body in SHARED_FUNCTION.findall(module)
        if FREE_ROUNDING.search(body)
    ]
    assert called == []
