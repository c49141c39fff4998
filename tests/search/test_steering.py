"""Steering a search as users of Optuna and scikit-learn would."""

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from autopu_optuna import AutoPUClassifier, InputError, pu_scorer
from autopu_optuna.search.enqueued import completed
from autopu_optuna.search.request import Request
from tests.made_up import blobs
from tests.service.harness import fingerprint, status, submit, trials, work

X, S, Y = blobs()


def enqueue(folder, *params):
    study = optuna.load_study(study_name="s", storage=f"sqlite:///{folder}/study.db")
    for each in params:
        study.enqueue_trial(each)


@pytest.mark.parametrize("sampler", ["ebo", "random"])
def test_another_studys_best_trials_come_first(tmp_path, sampler):
    earlier = AutoPUClassifier(n_trials=4, storage=tmp_path).fit(*blobs(seed=1)[:2]).study_
    best = [trial.params for trial in sorted(earlier.trials, key=lambda trial: -trial.value)]
    for source in (tmp_path, (str(tmp_path), earlier.study_name), earlier):
        model = clone(AutoPUClassifier(n_trials=5, start_from=source, sampler=sampler)).fit(X, S)
        assert [trial.params for trial in model.study_.trials[:4]] == best
        assert model.study_.trials[4].params not in best


def test_a_start_that_cannot_serve_is_refused(tmp_path):
    submit(tmp_path, trials=2)
    with pytest.raises(InputError, match="no completed trial to start from"):
        AutoPUClassifier(start_from=tmp_path).fit(X, S)
    work(tmp_path)
    with pytest.raises(InputError, match="lies in this search's space"):
        AutoPUClassifier("nas", start_from=tmp_path).fit(X, S)


def test_a_start_storages_password_stays_out_of_the_display():
    url = "postgresql://user:s3cret@localhost/db"
    assert "s3cret" not in repr(clone(AutoPUClassifier(start_from=(url, "last month"))))


def test_an_enqueued_trial_runs_with_the_genes_that_it_implies(tmp_path, caplog):
    AutoPUClassifier(n_trials=1, population=2, storage=tmp_path, study_name="s").fit(X, S)
    enqueue(tmp_path, {"svm_c": 3}, {"svm_c": 99}, {"colour": "red"})
    model = AutoPUClassifier(population=2, storage=tmp_path, study_name="s").fit(X, S)
    assert "give the study 4 trials" in caplog.text
    _, good, outside, unknown, *later = model.set_params(n_trials=6).fit(X, S).study_.trials
    assert (good.params["classifier"], good.params["svm_c"]) == ("svm", 3)
    assert good.value > 0.5
    assert "svm_c cannot be 99" in outside.user_attrs["error"]
    assert "unknown gene 'colour'" in unknown.user_attrs["error"]
    assert all(trial.value for trial in later)
    assert not model.summary_["reproducible"]


@pytest.mark.parametrize("sampler", ["ga", "tpe"])
def test_a_restart_changes_nothing_after_an_enqueued_trial(tmp_path, sampler):
    for name, budgets in (("whole", [20]), ("pieces", [4, 7, 13, 20])):
        submit(tmp_path / name, sampler=sampler, trials=3)
        work(tmp_path / name)
        enqueue(tmp_path / name, {"classifier_1b": "lda"})
        for budget in budgets:
            submit(tmp_path / name, sampler=sampler, trials=budget)
            work(tmp_path / name)
    whole = trials(tmp_path / "whole")
    assert fingerprint(whole) == fingerprint(trials(tmp_path / "pieces"))
    assert (whole[3].params["flag_1b"], status(tmp_path / "whole")["complete"]) == (True, 20)


def test_a_trial_added_with_optuna_has_no_vote_and_breaks_nothing(tmp_path):
    model = AutoPUClassifier(n_trials=1, storage=tmp_path, study_name="s").fit(X, S)
    [first] = model.study_.trials
    study = optuna.load_study(study_name="s", storage=f"sqlite:///{tmp_path}/study.db")
    params = first.params | {"logistic_c": 2.0}
    study.add_trial(
        optuna.trial.create_trial(params=params, distributions=first.distributions, value=1.0)
    )
    members = model.set_params(n_trials=3).fit(X, S).summary_["members"]
    assert {member["trial"] for member in members} == {0, 2}


def test_a_gene_that_the_others_rule_out_is_refused():
    with pytest.raises(InputError, match="logistic_c is not in use"):
        completed({"classifier": "svm", "logistic_c": 3}, Request.of("auto").recipe, 0)


def test_callbacks_see_each_trial_in_order_and_can_stop_the_search(capsys):
    seen = []
    callbacks = [
        lambda study, trial: seen.append((trial.number, trial.value, len(study.trials))),
        optuna.study.MaxTrialsCallback(5),
    ]
    model = AutoPUClassifier(callbacks=callbacks, n_jobs=2, verbose=True).fit(X, S)
    plain = AutoPUClassifier(n_trials=5).fit(X, S)
    assert seen == [(t.number, t.value, t.number + 1) for t in plain.study_.trials]
    np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert "/20 trials" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["auto", "ebo-1"])
def test_scores_are_held_out_and_line_up_with_the_frame(preset):
    noise = pd.DataFrame(blobs(gap=0.0)[0], index=np.arange(len(X)) + 500)
    forests = {"classifier": ["random_forest"], "leaf_rows": 1}
    if preset == "ebo-1":
        forests = {"classifier_1a": "lda", "classifier_2": "extra_trees", "threshold_1a": 0.5}
    model = AutoPUClassifier(preset, 2, only=forests).fit(noise, S)
    scores = model.scores_
    assert scores.index.equals(noise.index)
    assert roc_auc_score(S, model.predict_proba(noise)[:, 1]) > 0.9
    assert roc_auc_score(S, scores.score) < 0.7
    assert (scores.status == "labelled").tolist() == (S == 1).tolist()
    assert scores["rank"].iloc[model.shortlist_].tolist() == list(range(1, 96))


@pytest.mark.parametrize("scorer", [pu_scorer("lee_liu"), pu_scorer("f1", prior=0.3)])
def test_a_scorer_chooses_the_setting_that_accuracy_misses(scorer):
    X, s, y = blobs(rows=1000, positives=300, hidden=200)
    grid = {"class_weight": [None, {1: 5}, {1: 500}]}

    def true_f_measure(scoring):
        folds = StratifiedKFold(shuffle=True, random_state=0)
        search = GridSearchCV(LogisticRegression(), grid, scoring=scoring, cv=folds).fit(X, s)
        return f1_score(y, search.predict(X))

    assert true_f_measure(scorer) > 0.8 > 0.5 > true_f_measure(None)


def test_the_scorers_values():
    X, s, y = blobs(rows=40_000, positives=12_000, hidden=6_000)
    model = LogisticRegression().fit(X, y)
    assert pu_scorer()(model, X, s) == pytest.approx(roc_auc_score(s, model.decision_function(X)))
    truth = f1_score(y, model.predict(X))
    assert pu_scorer("f1", 0.3)(model, X, 2 * s - 1) == pytest.approx(truth, abs=0.02)
    with pytest.raises(InputError, match="needs prior"):
        pu_scorer("f1")
