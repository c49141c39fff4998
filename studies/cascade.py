"""Our cascade forest against the `deep-forest` package: accuracy and CPU time.

That package needs an old environment of its own:
    python3.9 -m venv df && df/bin/pip install deep-forest==0.1.7 numpy==1.19.5 scikit-learn==1.0.2
    python -m studies.cascade df/bin/python
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from autopu_optuna.classifiers import fit_classifier
from autopu_optuna.workers import jobs
from studies.bench_tables import generated, true_table
from studies.markdown import RESULTS, markdown_table, write_result

THEIRS = """
import sys, time, numpy as np
from deepforest import CascadeForestClassifier
data = np.load(sys.argv[1])
X, y, folds = data["X"], data["y"].astype(int), data["folds"]
scores, start = np.empty(len(y)), time.process_time()
for fold in np.unique(folds):
    model = CascadeForestClassifier(random_state=0, verbose=0, n_jobs=1)
    model.fit(X[folds != fold], y[folds != fold])
    scores[folds == fold] = model.predict_proba(X[folds == fold])[:, 1]
np.savez(sys.argv[1], scores=scores, seconds=time.process_time() - start)
"""


def ours(X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, float]:
    scores, start = np.empty(len(y)), time.process_time()
    for fold in np.unique(folds):
        model = fit_classifier("deep_forest", X[folds != fold], y[folds != fold], seed=0)
        scores[folds == fold] = model.probability(X[folds == fold])
    return scores, time.process_time() - start


def theirs(python: str, **arrays: np.ndarray) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "exchange.npz"), **arrays)
        subprocess.run([python, "-c", THEIRS, path], check=True)
        with np.load(path) as answer:
            return answer["scores"], float(answer["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has the deep-forest package")
    python, rows = parser.parse_args().python, []
    jobs.warm_up()
    tables = {name: true_table(name) for name in ("wine", "wisconsin", "wide")}
    for name, (X, y) in (tables | {"generated": generated(1_000, 20)}).items():
        folds = np.empty(len(y), int)
        for fold, (_, test) in enumerate(
            StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
        ):
            folds[test] = fold
        both = ours(X, y, folds), theirs(python, X=X, y=y, folds=folds)
        rows.append(
            {
                "table": f"{name} {len(X)} x {X.shape[1]}",
                "accuracy": " / ".join(f"{((p > 0.5) == y).mean():.3f}" for p, _ in both),
                "AUC": " / ".join(f"{roc_auc_score(y, p):.3f}" for p, _ in both),
                "CPU seconds": " / ".join(f"{seconds:.2f}" for _, seconds in both),
                "mean gap in probability": f"{np.abs(both[0][0] - both[1][0]).mean():.3f}",
            }
        )
    method = "Ours / `deep-forest` 0.1.7, on the same five folds with true classes, one seed."
    command = "python -m studies.cascade PYTHON"
    write_result(RESULTS / "cascade.md", "The cascade", command, method, markdown_table(rows))


if __name__ == "__main__":
    main()
