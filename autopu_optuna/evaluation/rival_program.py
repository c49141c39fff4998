"""Fit one rival on one exercise. This file runs in the rival's environment, without our package."""

import json
import os
import sys
import time
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

_HOLD_OUT_DRAWS = 20
_LOOPBACK = "127.0.0.1"


def _elkan_noto(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Any:
    from pulearn import ElkanotoPuClassifier
    from sklearn.ensemble import RandomForestClassifier

    def fit(draw: int) -> Any:
        forest = RandomForestClassifier(random_state=seed)
        settings = {"hold_out_ratio": 0.2, "random_state": (seed + draw) % 2**32, **params}
        return ElkanotoPuClassifier(forest, **settings).fit(X, s)

    # Its hold-out set is not stratified, and it refuses one without a usable positive.
    for draw in range(_HOLD_OUT_DRAWS - 1):
        try:
            return fit(draw)
        except ValueError as error:
            if "hold-out" not in str(error):
                raise
    return fit(_HOLD_OUT_DRAWS - 1)


def _bagging(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Any:
    from pulearn import BaggingPuClassifier

    balanced = int(min(s.sum(), len(s) - s.sum()))
    settings = {"n_estimators": 100, "max_samples": balanced, "oob_score": False, **params}
    return BaggingPuClassifier(random_state=seed, **settings).fit(X, s)


def _tpot(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Any:
    dask = import_module("distributed")
    # In this process, so that its CPU time counts. Every port that Dask opens is on loopback.
    cluster = dask.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
    )
    settings = {"scorers": ["f1"], "cv": 5, "max_eval_time_mins": 1, "verbose": 0}
    # TPOT 1.1 trains on one column of a stacked classifier and predicts on two, which fails.
    settings |= {"allow_inner_classifiers": False, **params}
    client = dask.Client(cluster)
    model = import_module("tpot").TPOTClassifier(client=client, random_state=seed, **settings)
    return model.fit(X, s).fitted_pipeline_


def _switch_off_update_check() -> None:
    """TPOT asks a server for news when it is imported, and has no setting to stop that."""
    silent: Any = ModuleType("update_checker")
    silent.update_check = lambda *arguments, **options: None
    sys.modules["update_checker"] = silent


def main() -> None:
    order, exercise = json.loads(sys.argv[1]), np.load(sys.argv[2])
    fit = {"elkan-noto": _elkan_noto, "pu-bagging": _bagging, "tpot": _tpot}[order["name"]]
    _switch_off_update_check()
    import_module(order["package"])  # Before the clock starts.
    start = time.process_time()
    model = fit(exercise["X"], exercise["s"], order["seed"], order["params"])
    scores = predicted = model.predict(exercise["X_test"]) == 1
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(exercise["X_test"])[:, -1]
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(exercise["X_test"])
    spent = time.process_time() - start
    np.savez(sys.argv[3], scores=np.asarray(scores, float), predicted=predicted, cpu_seconds=spent)
    os._exit(0)  # Fits that TPOT has timed out may still hold threads.


if __name__ == "__main__":
    main()
