import time
from functools import partial

import numpy as np
import pytest
from optuna.trial import TrialState
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from autopu_optuna import AutoPUClassifier, AutoPUError, InputError, environment
from autopu_optuna.classifiers import classifier_spec
from autopu_optuna.data.sample import Sampling
from autopu_optuna.ensemble import members
from autopu_optuna.ensemble.candidates import Candidates
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.search import request
from autopu_optuna.search.objective import evaluate
from autopu_optuna.search.portfolio import BASELINE
from autopu_optuna.workers import running
from autopu_optuna.workers.worker import Worker
from tests.made_up import blobs

X, S, Y = blobs()


def endless_but_for_the_baseline(problem, genes):
    while genes != BASELINE:
        time.sleep(1)
    return evaluate(problem, genes)


def test_the_time_budget_ends_a_trial_that_never_would(monkeypatch):
    AutoPUClassifier(n_trials=1).fit(X, S)  # Leaves a runner warm, so that the budget is spare.
    monkeypatch.setattr(running, "Worker", partial(Worker, objective=endless_but_for_the_baseline))
    model = AutoPUClassifier(time_budget=8).fit(X, S)
    states = [trial.state for trial in model.study_.trials]
    assert states[:2] == [TrialState.COMPLETE, TrialState.WAITING]
    assert model.best_params_ == BASELINE
    assert model.summary_["exemptions"] == ["the search has not run all its trials"]


def test_a_budget_too_small_for_any_trial_says_so():
    with pytest.raises(AutoPUError, match="give the search more time"):
        AutoPUClassifier(time_budget=1e-6).fit(X, S)


def test_if_the_winner_cannot_be_refitted_the_next_best_is_taken(monkeypatch):
    first = AutoPUClassifier("ebo-1", 6).fit(X, S)
    learn = members.learn

    def refuse_the_winner(training, genes):
        if genes == first.best_params_:
            raise ImpossibleFit("no reliable negatives")
        return learn(training, genes)

    monkeypatch.setattr(members, "learn", refuse_the_winner)
    values = sorted(trial.value for trial in first.study_.trials)
    assert AutoPUClassifier("ebo-1", 6).fit(X, S).best_score_ == values[-2]


def test_auto_gives_the_same_result_with_any_number_of_workers():
    one, two = (AutoPUClassifier(n_trials=43, n_jobs=jobs).fit(X, S) for jobs in (1, 2))
    assert one.summary_ == two.summary_
    assert one.shortlist_.tolist() == two.shortlist_.tolist()
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_a_rows_own_fold_has_no_say_in_the_weights_that_score_it():
    rng, labelled, folds = np.random.default_rng(0), np.arange(100) < 40, np.arange(100) % 5
    scores = rng.normal(size=(6, 100)) + labelled
    candidates = Candidates([None] * 6, scores, np.ones(6, bool))
    relabelled = labelled ^ (folds == 0)
    before, after = (candidates.blend(s, folds).shares for s in (labelled, relabelled))
    assert before[0].tolist() == after[0].tolist()
    assert before[1].tolist() != after[1].tolist()


@pytest.mark.parametrize("preset", ["auto", "ebo-1"])
def test_a_large_table_is_sampled_for_the_search_and_ranked_whole(monkeypatch, preset):
    monkeypatch.setattr(request, "Recipe", partial(request.Recipe, sampling=Sampling(5000, 100)))
    X, s, y = blobs(rows=1000, positives=150, hidden=100, gap=3.0)
    model = AutoPUClassifier(preset, 5).fit(X, s)
    assert "sample of 150 of the 1,000 rows" in model.summary_["limits"][0]
    assert len(model.shortlist_) == 950
    assert y[model.shortlist_[:100]].mean() > 0.8


def test_five_positives_at_the_top_of_400_rows_are_enough():
    X, s, y = blobs(rows=400, positives=12, hidden=7, gap=4.0)
    model = AutoPUClassifier(n_trials=20).fit(X, s)
    assert model.summary_["failed_trials"] == 0
    assert y[model.shortlist_[:7]].sum() >= 6


def test_calling_everything_positive_does_not_win_where_most_rows_are_labelled():
    X, s, y = blobs(rows=150, positives=120, hidden=10, gap=3.0)
    assert AutoPUClassifier(n_trials=10).fit(X, s).predict(X[~y]).mean() < 0.3


def test_the_goal_moves_the_threshold_and_no_trial():
    wide, narrow = (AutoPUClassifier(n_trials=4, goal=g).fit(X, S) for g in ("recall", "precision"))
    assert wide.predict(X).sum() > narrow.predict(X).sum()
    assert wide.best_score_ == narrow.best_score_


def test_a_prior_below_the_labelled_share_is_refused():
    with pytest.raises(InputError, match=r"20\.8% of the rows are labelled"):
        AutoPUClassifier(prior=0.1).fit(X, S)


def test_a_storage_password_stays_out_of_the_estimators_display():
    model = AutoPUClassifier(storage="postgresql://user:s3cret@localhost/db")
    pipeline = clone(make_pipeline(model))
    assert "s3cret" not in repr(pipeline) + estimator_html_repr(pipeline) + repr(model)
    assert pipeline[0].storage == "postgresql://user:s3cret@localhost/db"


def test_a_lowered_budget_gives_what_a_fresh_study_would(tmp_path):
    fit = partial(AutoPUClassifier, "bo-1", random_state=1)
    longer = fit(8, storage=tmp_path).fit(X, S)
    lowered, fresh = (fit(1, storage=s).fit(X, S) for s in (tmp_path, None))
    assert lowered.summary_ == fresh.summary_
    assert lowered.best_score_ < longer.best_score_


def test_rows_that_a_published_winner_ties_are_ranked_by_the_baseline(monkeypatch):
    learn = members.learn

    def one_tree(training, genes):
        last = {} if genes == BASELINE else {"classifier_2": "decision_tree"}
        return learn(training, genes | last)

    monkeypatch.setattr(members, "learn", one_tree)
    order = np.arange(len(X))[::-1]  # The hidden positives last, where a tie would leave them.
    model = AutoPUClassifier("ebo-1", 3).fit(X[order], S[order])
    probabilities = model.predict_proba(X[order][model.shortlist_])[:, 1]
    assert set(probabilities) == {0, 1}
    assert (np.diff(probabilities) <= 0).all()
    assert Y[order][model.shortlist_[:5]].sum() >= 4
    assert "plain logistic regression" in model.summary_["limits"][-1]


def test_a_threshold_set_by_hand_is_used_and_saved(tmp_path):
    model = AutoPUClassifier(n_trials=2).fit(X, S)
    model.threshold_ = float(np.median(model.predict_proba(X)[:, 1]))
    model.save(tmp_path / "model")
    assert (
        model.predict(X).sum() == AutoPUClassifier.load(tmp_path / "model").predict(X).sum() == 60
    )


def test_after_an_upgrade_a_study_goes_on_and_says_so(tmp_path, monkeypatch):
    fit = partial(AutoPUClassifier, storage=tmp_path)
    first = fit(n_trials=3).fit(X, S)
    upgraded = environment.versions() | {"numpy": "99"}
    monkeypatch.setattr(environment, "versions", lambda: upgraded)
    assert fit(goal="recall").fit(X, S).threshold_ < first.threshold_
    for summary in (fit(n_trials=n).fit(X, S).summary_ for n in (4, 5)):
        assert not summary["reproducible"]
        assert summary["exemptions"] == [
            f"it was resumed without its numpy {np.__version__} (here 99)"
        ]
    assert summary["trials"] == 5


def test_the_limits_name_a_row_limit_that_only_the_refit_met(monkeypatch):
    learn = members.learn
    # In this process, and not in the runners.
    monkeypatch.setitem(vars(classifier_spec("gaussian_nb")), "row_limit", 30)
    monkeypatch.setattr(
        members, "learn", lambda rows, genes: learn(rows, genes | {"classifier_2": "gaussian_nb"})
    )
    limits = AutoPUClassifier("ebo-1", 3).fit(X, S).summary_["limits"]
    assert "gaussian_nb was fitted on at most 30 rows." in limits
