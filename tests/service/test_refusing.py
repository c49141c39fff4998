"""A worker that ends by itself says whether it could do anything."""

import pytest

from autopu_optuna import InputError, environment, work
from autopu_optuna.workers import runners
from tests.service.harness import status, submit
from tests.service.objectives import no_warm_up


def test_a_worker_fails_only_if_it_refused_every_study(sqlite_url, monkeypatch):
    monkeypatch.setitem(runners.Pool.__init__.__kwdefaults__, "warm_up", no_warm_up)
    old = environment.versions() | {"numpy": "1.0"}
    with monkeypatch.context() as patch:
        patch.setattr(environment, "versions", lambda: old)
        submit(sqlite_url, "old")
    with pytest.raises(InputError, match=r"refused every study.*'old'.*numpy 1\.0"):
        work(sqlite_url)

    only = {"classifier_1a": "lda", "classifier_2": "lda", "flag_1b": False}
    submit(sqlite_url, "new", trials=1, only=only)
    work(sqlite_url)
    assert status(sqlite_url, "new")["state"] == "finished"
