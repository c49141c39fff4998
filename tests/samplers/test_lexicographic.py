import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autopu_optuna.errors import InputError
from autopu_optuna.samplers import GASampler
from autopu_optuna.samplers.lexicographic import Fitness, FoldSummary, champion, lexicographic_elite
from tests.samplers.problems import objective, search


def fitness(score, recall, spread=0.1):
    """Three folds whose sample standard deviation is `spread`."""
    offsets = np.array([-spread, 0, spread])
    return Fitness(score, FoldSummary.of(score + offsets), FoldSummary.of(recall + offsets))


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        pytest.param(fitness(0.521, 0.1), fitness(0.5, 0.9), id="d of 0.21: score decides"),
        pytest.param(fitness(0.5, 0.521), fitness(0.519, 0.5), id="d of 0.19: recall decides"),
        pytest.param(fitness(0.51, 0.5), fitness(0.5, 0.519), id="both close: score decides"),
        pytest.param(fitness(0.5001, 0.1, 0), fitness(0.5, 0.9, 0), id="no spread: any gap"),
        pytest.param(fitness(0.5, 0.5001, 0), fitness(0.5, 0.5, 0), id="no spread, equal scores"),
        pytest.param(fitness(0.5, 0.9, 0), fitness(0.514, 0.1), id="pooled deviation of 0.0707"),
    ],
)
def test_worked_comparison(winner, loser):
    assert winner.beats(loser)
    assert not loser.beats(winner)


def test_a_cycle_is_scanned_in_trial_order():
    cycle = [fitness(0.53, 0.1), fitness(0.515, 0.5), fitness(0.5, 0.9)]
    assert cycle[0].beats(cycle[2])
    assert champion(cycle, [2, 1, 0]) == 2


def test_first_of_equals_wins_and_failures_lose():
    assert champion([None, fitness(0.1, 0.1), fitness(0.1, 0.1), None], range(4)) == 1


@pytest.mark.parametrize(("lexicographic", "elite"), [(False, 0), (True, 9)])
def test_recall_picks_the_elite_and_parents_when_scores_are_close(lexicographic, elite):
    def trade_off(trial):
        x = trial.suggest_int("x", 0, 9)
        trial.set_user_attr("fold_scores", [0.3 - x / 1000, 0.7 - x / 1000])
        trial.set_user_attr("fold_recalls", [x / 10, x / 10])
        return 0.5 - x / 1000

    trials = search(GASampler(seed=0, lexicographic=lexicographic), 202, trade_off).trials
    assert trials[101].params == {"x": elite}
    distances = [abs(trial.params["x"] - elite) for trial in trials]
    # A tournament of two over ten equally common values gains 1.65 on average.
    assert np.mean(distances[:101]) - np.mean(distances[102:]) == pytest.approx(1.65, abs=0.7)


@pytest.mark.parametrize(("smaller", "larger"), [(0, 0.1), (0.1, 2)])
def test_a_smaller_violation_beats_any_score_and_recall(smaller, larger):
    winner = fitness(0.1, 0.1)._replace(violation=smaller)
    loser = fitness(0.9, 0.9)._replace(violation=larger)
    assert winner.beats(loser)
    assert not loser.beats(winner)


def tell(study, score, recall=0.5, violation=0):
    """Add a trial with its own `x`. It fails if `score` is None."""
    trial = study.ask()
    trial.suggest_float("x", 0, 1)
    if score is None:
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return
    trial.set_user_attr("fold_scores", [score - 0.1, score, score + 0.1])
    trial.set_user_attr("fold_recalls", [recall - 0.1, recall, recall + 0.1])
    trial.set_constraint("c", violation)
    study.tell(trial, score)


def lexicographic_study(outcomes):
    sampler = GASampler(seed=0, population_size=4, lexicographic=True)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for number, outcome in enumerate(outcomes):
        study.enqueue_trial({"x": number / 100})
        tell(study, *outcome)
    return study


def test_the_elite_is_of_the_last_generation_and_need_not_have_the_best_score():
    study = lexicographic_study([(0.9, 0.9)] * 4 + [(0.51, 0.2), (0.5, 0.8), (None,)])
    assert lexicographic_elite(study.trials, 4).number == 5


def test_there_is_no_elite_until_a_trial_completes():
    assert lexicographic_elite([], 4) is None
    assert lexicographic_elite(lexicographic_study([(None,)]).trials, 4) is None


def test_a_generation_that_has_only_been_asked_for_does_not_count():
    study = lexicographic_study([(0.9,)] * 4 + [(0.1,), (0.5,), (0.1,), (0.1,)])
    study.ask()
    assert lexicographic_elite(study.trials, 4).number == 5


COMPLETED = st.tuples(
    st.sampled_from([0.5, 0.515, 0.53]),
    st.sampled_from([0.1, 0.5, 0.9]),
    st.sampled_from([0, 0, 1]),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(COMPLETED, st.lists(COMPLETED | st.just((None,)), max_size=11))
def test_the_elite_is_the_one_that_the_sampler_carries_forward(first, rest):
    study = lexicographic_study([first, *rest])
    elite = lexicographic_elite(study.trials[::-1], 4)
    while len(study.trials) % 4:
        tell(study, None)
    assert study.ask().suggest_float("x", 0, 1) == elite.params["x"]


def test_missing_fold_results_are_reported_at_the_first_trial():
    study = optuna.create_study(sampler=GASampler(lexicographic=True))
    with pytest.raises(InputError, match=r"'fold_scores', which trial 0 lacks"):
        study.optimize(objective, n_trials=1)
