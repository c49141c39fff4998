"""A process that compiles the kernels must compute what those that load them do."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autopu_optuna

pytestmark = pytest.mark.xdist_group("compilation")  # So that one worker alone compiles.

PROBE = """
import json, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from autopu_optuna.classifiers import CLASSIFIER_NAMES, fit_classifier
from autopu_optuna.classifiers.warmup import _VARIANTS

fits = [(name, {}) for name in CLASSIFIER_NAMES] + _VARIANTS
scores = {}
for rows, features in [(96, 4), (150, 37)]:
    X = np.random.default_rng(rows).normal(size=(rows, features))
    y = np.arange(rows) % 3 == 0
    X[y, :2] += 1.5
    for name, params in fits:
        fitted = fit_classifier(name, X, y, seed=0, settings=params)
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


@pytest.mark.slow
def test_a_first_run_scores_exactly_as_later_ones(runs):
    first, later = runs
    assert first["compiled"]
    assert not later["compiled"]
    assert [fit for fit, scores in first["scores"].items() if scores != later["scores"][fit]] == []


@pytest.mark.slow
def test_no_kernel_calls_a_function_whose_copies_may_round_differently(runs):
    """Whether two copies do differ depends on the CPU, so the test above can miss one."""
    code = "\n".join(runs[0]["compiled"].values())
    called = SHARED_FUNCTION.findall(code)
    assert FREE_ROUNDING.search(code)
    assert any("grow_tree" in name for name, _ in called)  # It is shared, but rounds exactly.
    assert [name for name, body in called if FREE_ROUNDING.search(body)] == []


def test_an_upgrade_that_changes_only_a_helper_compiles_again(tmp_path):
    package = Path(autopu_optuna.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__py*"))
    program = (
        "import numpy as np; from autopu_optuna.classifiers.kernels import distances;"
        "distances.distances_to_kernel(cell := np.ones((1, 1)), 1.0); print(cell.item())"
    )

    def kernel_value():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", program]
        return float(subprocess.check_output(command, cwd=tmp_path, env=settings))

    assert kernel_value() == pytest.approx(math.exp(-1))
    helpers = copy / "classifiers" / "kernels" / "vector_math.py"
    helpers.write_text(helpers.read_text().replace("x * -_LOG2_E", "2 * x * -_LOG2_E"))
    assert kernel_value() == pytest.approx(math.exp(-2))
