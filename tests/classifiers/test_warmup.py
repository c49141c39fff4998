import json
import subprocess
import sys

from autopu_optuna.classifiers.warmup import warm_up

# In a fresh process, because other tests have loaded kernels and scikit-learn into this one.
PROBE = """
import json, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from autopu_optuna.classifiers import CLASSIFIER_NAMES, fit_classifier
from autopu_optuna.classifiers.warmup import warm_up

def compiled():
    return {
        f"{name}.{key} {signature}"
        for name, module in list(sys.modules.items()) if name.startswith("autopu_optuna")
        for key, value in vars(module).items() if isinstance(value, Dispatcher)
        for signature in value.signatures
    }

warm_up()
before = compiled()
X = np.random.default_rng(1).normal(size=(300, 3))
for name in CLASSIFIER_NAMES:
    fit_classifier(name, X, X[:, 0] > 0, seed=2**32 - 1).probability(X)
heavy = [name for name in ("sklearn", "scipy.stats") if name in sys.modules]
print(json.dumps({"warmed": len(before), "late": sorted(compiled() - before), "heavy": heavy}))
"""


def test_warm_up_leaves_nothing_to_compile_and_imports_no_scikit_learn():
    warm_up()
    probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    assert probe.returncode == 0, probe.stderr
    seen = json.loads(probe.stdout)
    assert seen["warmed"] > 0
    assert (seen["late"], seen["heavy"]) == ([], [])
