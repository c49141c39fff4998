"""A user's program, which the tests run under the released code and under today's.

It uses public names alone, apart from `store_half`, which only the release runs.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from autopu_optuna import AutoPUClassifier

# Each runs past its random start, so that its sampler's own choices are compared too.
SMALL = {"population": 5, "n_trials": 9}
SEARCHES = {
    "auto": {"preset": "auto", "n_trials": 45},
    **{name: {"preset": name, **SMALL} for name in ("ga-1", "ga-2", "bo-1", "bo-2")},
    **{name: {"preset": name, **SMALL} for name in ("ebo-1", "ebo-2", "nas")},
    "auto-tpe": {"preset": "auto", "sampler": "tpe", "n_trials": 13},
    "bo-1-ensemble": {"preset": "bo-1", "final_model": "ensemble", **SMALL},
}
# For a table with text and many categories, a new study has another recipe.
EARLIER = {"auto-with-text": {"preset": "auto", "n_trials": 6}}
SEARCHES["bo-1-with-text"] = {"preset": "bo-1", **SMALL}
RESUMED = ("auto", "ebo-2", *EARLIER)
FIGURES = ("hidden_positives", "share_of_positives", "precision", "recall", "f_measure", "top")


def table(name):
    rng = np.random.default_rng(7)
    positive = np.arange(90) < 40
    X = pd.DataFrame(rng.normal(size=(90, 3)) + np.outer(positive, [1.5, 1, 0]), columns=[*"abc"])
    X.loc[::11, "b"] = np.nan
    X["kind"] = np.where(rng.random(90) < 0.3 + 0.4 * positive, "red", "blue")
    if name.endswith("with-text"):
        X["note"] = [" ".join(rng.choice(dir(str)[-30:], 5)) for _ in range(90)]
        X["town"] = [f"t{row % 40}" for row in range(90)]
    return X, (np.arange(90) < 26).astype(int)


def observe(name, **where):
    """All that a user can see of a search, but for times and sentences."""
    X, s = table(name)
    model = AutoPUClassifier(**(SEARCHES | EARLIER)[name], random_state=3, **where).fit(X, s)
    summary = model.summary_
    seen = {
        "trials": [[list(trial.params.items()), trial.value] for trial in model.study_.trials],
        "shortlist": model.shortlist_.tolist(),
        "probabilities": model.predict_proba(X)[:, 1].tolist(),
        "figures": {key: summary.get(key) for key in FIGURES},
        **{key: summary[key] for key in ("study", "settings", "best", "members", "threshold")},
        "keys": sorted(summary),
    }
    return json.loads(json.dumps(seen))


def store_half(name, storage):
    """Leave a study as a stopped worker does: some trials finished, and others waiting."""
    from autopu_optuna.storage.database import Database
    from autopu_optuna.storage.location import locate
    from autopu_optuna.workers.runners import Pool
    from autopu_optuna.workers.status import progress
    from autopu_optuna.workers.submission import Submission
    from autopu_optuna.workers.worker import Worker

    estimator = AutoPUClassifier(**(SEARCHES | EARLIER)[name], random_state=3)
    submission = Submission(None, estimator._read(*table(name)), estimator._request())
    with Pool(1) as pool, Database(locate(storage), create=True) as database:
        study = submission.to(database)
        Worker(database, pool, study).run(lambda: progress(study).finished >= 3)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in RESUMED:
        store_half(name, folder / name)
    (folder / "seen.json").write_text(
        json.dumps({name: observe(name) for name in SEARCHES | EARLIER})
    )
