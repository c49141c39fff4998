"""`Project`, as a user's script calls it."""

import getpass
import os

import numpy as np
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier, AutoPUError, InputError, Project
from autopu_optuna.ensemble import builder
from autopu_optuna.workers.runners import Runner
from tests.project.desk import TABLE, history, in_force, read
from tests.service.harness import submit


def test_a_round(fitted, tmp_path):
    desk = fitted()
    project, listed = Project(str(desk.out)), read(desk.out / "shortlist.csv").name.tolist()
    assert list(project.checks) == ["id", "result", "round", "by", "when"]
    rows = project.propose(10)
    assert list(rows) == list(read(desk.out / "to_check.csv"))
    assert (rows.name.tolist(), rows["rank"].tolist()) == (listed[:10], [*range(1, 11)])
    spread = project.propose(10, check_for="count")
    assert (spread.name.nunique(), spread["rank"].max() > 10) == (10, True)
    assert (len(project.propose(0)), len(project.propose(1000))) == (0, 95)

    first, second, third = listed[:3]
    project.record({first: True, second: False, third: None}, by="kim")
    project.record(pd.Series({third: np.True_}))
    checks = Project(desk.out, study="autopu").checks
    assert checks[["id", "result", "round", "by"]].to_numpy().tolist() == [
        [first, True, 1, "kim"],
        [second, False, 1, "kim"],
        [third, True, 2, getpass.getuser()],
    ]
    assert (checks.when.notna().all(), str(checks.when.dt.tz)) == (True, "UTC")
    assert not set(project.propose(1000).name) & set(checks.id)

    progress = project.progress(target_recall=0.95)
    assert (progress.checked, progress.found, progress.can_stop) == (3, 2, False)
    assert 0 <= progress.left.low <= progress.left.estimate <= progress.left.high <= 92
    assert 0 < progress.recall.low <= progress.recall.high <= 1
    assert 0 <= progress.p_value <= 1
    assert project.progress(target_recall=0.05).can_stop

    project.export(folder := tmp_path / "new/results")
    assert len(read(folder / "shortlist.csv")) == 92
    # Each has the score of the proposal, although the ranking had changed before the third.
    assert pd.read_csv(folder / "checks.csv").score.tolist() == pytest.approx(
        rows.probability[:3].tolist(), abs=1e-4
    )


def test_corrections_and_withdrawals_keep_the_history(fitted):
    desk = fitted()
    project = desk.project
    project.record({"G030": False, "G031": True}, by="kim")
    project.record({"G030": False}, by="lee")  # No news.
    with pytest.warns(UserWarning, match="'G030' was no by kim, and is now yes by lee"):
        project.record({"G030": True}, by="lee")
    project.record({"G031": None}, by="kim")
    assert in_force(project) == {"G030": True}
    assert "G031" in set(project.propose(1000).name)
    first, _, corrected, _ = history(project)
    assert (corrected.round, corrected.score) == (1, first.score)
    assert 0 < first.score < 1

    project.export(desk.out)
    written = read(desk.out / "checks.csv").set_index("name")
    assert written.result.to_dict() == {"G030": "yes", "G031": ""}
    assert written.history["G030"].startswith("no by kim at 2")
    assert "; withdrawn by kim at 2" in written.history["G031"]


def test_checks_refit_none_of_the_searchs_learners(fitted, monkeypatch, tmp_path):
    def refuse(*arguments):
        raise AssertionError("the ensemble was built again")

    desk, call, jobs = fitted(), Runner.call, set()
    monkeypatch.setattr(builder, "build", refuse)
    monkeypatch.setattr(Runner, "call", lambda r, *job: jobs.add(job[0].__name__) or call(r, *job))
    project = desk.project
    before = project.progress()
    project.record(dict.fromkeys(project.propose(20).name, False))
    assert project.progress().left != before.left
    project.export(tmp_path / "export")
    desk.fit(TABLE, *desk.checked({"G119": "no"}), "--goal", "recall")
    assert jobs <= {"warm_up"}


def test_the_estimators_round_refits_none_either(monkeypatch):
    X, checked = TABLE.drop(columns=["name", "known"]), np.full(120, np.nan)
    model = AutoPUClassifier(n_trials=2).fit(X, TABLE.known)
    monkeypatch.delattr(builder, "build")
    for row in (30, 100):
        checked[:] = np.nan
        checked[row] = row < 45
        model.fit(X, TABLE.known, checked=checked)
    assert (model.summary_["checks"]["checked"], len(model.shortlist_)) == (2, 93)
    with pytest.raises(InputError, match="labelled positive"):
        model.fit(X, TABLE.known, checked=[0, *[None] * 119])


def test_bad_calls_name_the_cause_and_store_nothing(fitted):
    project = fitted().project
    for call, message in [
        (lambda: project.propose(-1), "n is -1"),
        (lambda: project.propose(2.5), "whole number"),
        (lambda: project.propose(5, check_for="luck"), "hits, count"),
        (lambda: project.progress(target_recall=95), "such as 0.95"),
        (lambda: project.export(None), "path of a folder"),
        (lambda: project.record(["G030"]), "as a dict"),
        (lambda: project.record(project.propose(2)), "as a dict"),
        (lambda: project.record({"G030": True, "G999": True}), "no id 'G999'"),
        (lambda: project.record({"g030": True}), "only in case"),
        (lambda: project.record({"G030": True, "G031": 0.7}), "result of 'G031' is '0.7'"),
        (lambda: project.record({"G030": True, "G000": False}), "'G000' .* labelled positive"),
        (lambda: project.record(pd.Series([True, False], ["G030"] * 2)), "one row twice"),
        (lambda: project.record({"G030": True}, by=" "), "checker's name"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert history(project) == ()


def test_an_id_that_two_proposed_rows_have_is_refused(desk):
    desk.fit(TABLE.assign(name=TABLE.name.replace("G031", "G030")))
    project = desk.project
    project.propose(1000)
    with pytest.raises(InputError, match="'G030' names 2 rows"):
        project.record({"G030": True})


def test_opening(tmp_path):
    for name in "ab":
        submit(tmp_path, name)
    for arguments, message in [
        ((tmp_path / "absent",), "absent"),
        ((None,), "the storage is a NoneType"),
        ((tmp_path,), "name a study with study;.* 'a', 'b'"),
        ((tmp_path, "c"), "no study 'c'"),
        ((tmp_path, 1), "study is 1"),
    ]:
        with pytest.raises(InputError, match=message):
            Project(*arguments)
    assert not (tmp_path / "absent").exists()


def test_a_project_that_has_no_trial_yet_takes_checks_but_proposes_nothing(postgres_url):
    submit(postgres_url)
    project = Project(postgres_url)
    project.record({4: True})
    assert in_force(project) == {4: True}
    assert "s3cr3t" not in repr(project)
    with pytest.raises(AutoPUError, match="trial"):
        project.propose(1)


def test_a_read_only_project_proposes_but_records_nothing(fitted, monkeypatch):
    desk = fitted()
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # Root may write anywhere.
    project = desk.project
    [name] = project.propose(1).name
    with pytest.raises(InputError, match="read-only"):
        project.record({name: True})
