"""The manual's way to add a classifier and a learner family: one file and one line each."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import autopu_optuna

PACKAGE = Path(autopu_optuna.__file__).parent
MANUAL = (PACKAGE.parent / "docs/extending.md").read_text()
PROGRAM = """
import json
from autopu_optuna import AutoPUClassifier
from autopu_optuna.learners.registry import describe
from autopu_optuna.search.request import Request
from tests.made_up import blobs

X, s, y = blobs()
only = {"family": ["one_sample"], "classifier": ["centroid"]}
model = AutoPUClassifier(n_trials=3, only=only).fit(X, s)
model.save("model")
published, auto = (Request.of(preset).recipe for preset in ("ga-2", "auto"))
print(json.dumps({
    "accuracy": (AutoPUClassifier.load("model").predict(X) == y).mean(),
    "sentence": describe(model.best_params_),
    "published": published.to_json(),
    "auto": auto.to_json(),
}))
"""


def add_line(registry, after, line):
    assert after in registry.read_text()
    registry.write_text(registry.read_text().replace(after, after + line, 1))


def test_auto_sees_both_and_the_published_spaces_neither(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name)
    # The kernels load from where they are, so that they need not be compiled again.
    kernels = "classifiers/kernels"
    (copy / kernels / "__init__.py").write_text(f"__path__ = [{str(PACKAGE / kernels)!r}]")
    files = re.findall(r"^```py\n# autopu_optuna/(\S+)\n(.*?)^```", MANUAL, re.M | re.S)
    assert [name for name, _ in files] == ["classifiers/centroid.py", "learners/one_sample.py"]
    for name, source in files:
        (copy / name).write_text(source)
    add_line(copy / "classifiers/registry.py", '"hist_boosting",\n', '"centroid": "centroid",\n')
    add_line(copy / "learners/registry.py", '    "two_step",\n', '"one_sample",\n')

    variables = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["accuracy"] > 0.8
    assert seen["sentence"].startswith("The nearer class mean (sharpness")
    for word in ("centroid", "one_sample"):
        assert [word in seen[key] for key in ("auto", "published")] == [True, False]
