"""One contract for all 18 classifiers, which holds the fast engine to scikit-learn."""

import json
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from autopu_optuna.classifiers import CLASSIFIER_NAMES, ENGINES, cascade, fit_classifier
from autopu_optuna.classifiers.state import from_state, to_state
from autopu_optuna.errors import ImpossibleFit

# The deterministic algorithms, each with the gap that its solver's stopping rule allows.
TOLERANCES = {
    "gaussian_nb": 1e-9,
    "bernoulli_nb": 1e-9,
    "lda": 1e-9,
    "knn": 0.0,
    "logistic_regression": 2e-3,
    "svm": 2e-3,
    "gaussian_process": 1e-6,
    "hist_gradient_boosting": 1e-6,
}
SEEDS = range(10)
FEATURES = 4

every_classifier = pytest.mark.parametrize("name", CLASSIFIER_NAMES)
both_engines = pytest.mark.parametrize("engine", ENGINES)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, FEATURES))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=rows) > 0.3


X, Y = table(90, seed=0)
UNSEEN, UNSEEN_Y = table(200, seed=1)


@pytest.fixture(autouse=True, scope="module")
def small_cascades():
    """Ten stock cascades of full size would take longer than the rest of this suite."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cascade, "_TREES", 25)
        yield


@cache
def fitted(name, engine, seed):
    # Later seeds also reorder the rows. Rounding settles tied splits, so scikit-learn's own
    # result depends on that order, which is part of its distance from itself.
    order = np.random.default_rng(seed).permutation(len(X)) if seed else np.arange(len(X))
    return fit_classifier(name, X[order], Y[order], seed=seed, engine=engine)


def mean_gap(pairs):
    return np.mean([np.abs(left - right).mean() for left, right in pairs])


def assert_sound(model, rows):
    scores = model.probability(rows)
    assert scores.shape == (len(rows),)
    assert scores.dtype == np.float64
    assert ((scores >= 0) & (scores <= 1)).all()
    model.check(rows.shape[1])


@pytest.mark.parametrize("name", TOLERANCES)
def test_deterministic_algorithm_equals_scikit_learn(name):
    fast, stock = (fitted(name, engine, 0).probability(UNSEEN) for engine in ENGINES)
    np.testing.assert_allclose(fast, stock, rtol=0, atol=TOLERANCES[name])


@pytest.mark.parametrize("name", [name for name in CLASSIFIER_NAMES if name not in TOLERANCES])
@pytest.mark.slow
def test_random_algorithm_is_as_near_scikit_learn_as_it_is_to_itself(name):
    fast, stock = (
        [fitted(name, engine, seed).plain().probability(UNSEEN) for seed in SEEDS]
        for engine in ENGINES
    )
    # Runs with one seed may share their random numbers, which would flatter the fast engine.
    across = mean_gap((fast[i], stock[j]) for i in SEEDS for j in SEEDS if i != j)
    assert across <= 1.25 * mean_gap(combinations(stock, 2)) + 1e-9


@every_classifier
def test_positives_score_higher_than_negatives(name):
    scores = fitted(name, "fast", 0).probability(UNSEEN)
    assert scores[UNSEEN_Y].mean() > scores[~UNSEEN_Y].mean() + 0.05


@every_classifier
def test_plain_form_of_a_stock_model_predicts_as_it_does(name):
    stock = fitted(name, "sklearn", 0)
    np.testing.assert_allclose(
        stock.plain().probability(UNSEEN), stock.probability(UNSEEN), rtol=0, atol=1e-7
    )


@every_classifier
@both_engines
def test_state_round_trip_is_exact(name, engine):
    model = fitted(name, engine, 0)
    description, stored = to_state(model)
    loaded = from_state(json.loads(json.dumps(description, allow_nan=False)), stored, FEATURES)
    np.testing.assert_array_equal(loaded.probability(UNSEEN), model.plain().probability(UNSEEN))


DAMAGES = {
    "extra axis": lambda array: array[None],
    "other type": lambda array: array.astype(np.float16),
    "empty": lambda array: array[:0],
}


@every_classifier
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_to_any_array_is_refused(name, damage):
    description, stored = to_state(fitted(name, "fast", 0))
    assert stored
    for key, array in stored.items():
        with pytest.raises(ValueError, match=r"\w"):
            from_state(description, {**stored, key: DAMAGES[damage](array)}, FEATURES)


@every_classifier
def test_state_for_a_wider_table_is_refused(name):
    with pytest.raises(ValueError, match=r"\w"):
        from_state(*to_state(fitted(name, "fast", 0)), 1)


@every_classifier
@pytest.mark.parametrize("value", [-7, 10**6, np.nan])
def test_a_changed_number_is_refused_or_harmless(name, value):
    description, stored = to_state(fitted(name, "fast", 0))
    for key, array in stored.items():
        changed = array.copy()
        with np.errstate(invalid="ignore"):
            changed.flat[0] = np.array(value).astype(array.dtype)
        try:
            model = from_state(description, {**stored, key: changed}, FEATURES)
        except ValueError:
            continue
        assert_sound(model, UNSEEN[:20])


@every_classifier
def test_same_seed_gives_the_same_model(name):
    first, second = (fit_classifier(name, X, Y, seed=2**32 - 1) for _ in range(2))
    np.testing.assert_array_equal(first.probability(UNSEEN), second.probability(UNSEEN))


@pytest.mark.parametrize("name", ["mlp", "sgd", "random_forest", "extra_trees", "deep_forest"])
def test_another_seed_gives_another_model(name):
    first, second = (fit_classifier(name, X, Y, seed=seed).probability(UNSEEN) for seed in (0, 1))
    assert not np.array_equal(first, second)


@every_classifier
def test_a_row_scores_the_same_alone_as_in_a_batch(name):
    model, rows = fitted(name, "fast", 0), np.tile(UNSEEN, (3, 1))
    alone = [model.probability(rows[i : i + 1])[0] for i in range(0, len(rows), 37)]
    # BLAS rounds a row by its place in the block; the Gaussian process has single precision.
    tolerance = 1e-7 if name == "gaussian_process" else 1e-12
    np.testing.assert_allclose(alone, model.probability(rows)[::37], rtol=0, atol=tolerance)


@every_classifier
def test_no_rows_get_no_scores(name):
    assert fitted(name, "fast", 0).probability(UNSEEN[:0]).shape == (0,)


@every_classifier
def test_huge_unseen_values_get_probabilities(name):
    assert_sound(fitted(name, "fast", 0), UNSEEN[:20] * 1e300)


@every_classifier
def test_read_only_strided_input_is_accepted_and_not_kept(name):
    rows, labels = np.asfortranarray(X), Y.copy()
    rows.flags.writeable = False
    model = fit_classifier(name, rows, labels, seed=0)
    labels[:] = False
    expected = fitted(name, "fast", 0).probability(X)
    np.testing.assert_array_equal(model.probability(rows), expected)


@every_classifier
@both_engines
def test_one_class_is_impossible(name, engine):
    with pytest.raises(ImpossibleFit, match="both classes"):
        fit_classifier(name, X, np.ones(len(X), bool), seed=0, engine=engine)


SMALL, SMALL_Y = X[:24], np.arange(24) % 2 == 0
# Each awkward table, with the classifiers that cannot be fitted on it.
AWKWARD = {
    "a constant column": (SMALL * [0, 1, 1, 1], SMALL_Y, set()),
    "only constant columns": (SMALL * 0, SMALL_Y, {"gaussian_nb", "lda", "adaboost"}),
    "ties": (np.sign(SMALL), SMALL_Y, set()),
    "rows in both classes": (np.repeat(SMALL[:12], 2, axis=0), SMALL_Y, {"adaboost"}),
    "a one-row class": (SMALL, np.arange(24) == 3, {"svm"}),
    "two rows": (SMALL[:2], SMALL_Y[:2], {"svm", "knn", "lda"}),
    "one column": (SMALL[:, :1], SMALL_Y, set()),
    "huge values": (SMALL * 1e12, SMALL_Y, set()),
}


@every_classifier
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_table_gives_probabilities_or_is_impossible_in_both_engines(name, case):
    rows, labels, impossible = AWKWARD[case]
    if name in impossible:
        for engine in ENGINES:
            with pytest.raises(ImpossibleFit, match=f"(?i){name}"):
                fit_classifier(name, rows, labels, seed=0, engine=engine)
    else:
        assert_sound(fit_classifier(name, rows, labels, seed=0), np.ascontiguousarray(rows))


VALUES = st.sampled_from([0.0, 1.0, -1.0, 0.1, 1e-300, 1e-9, 1e9, -1e14, 1e38, 1e300])


@every_classifier
@settings(max_examples=12)
@given(rows=arrays(np.float64, (12, 2), elements=VALUES), positives=st.sampled_from([6, 5, 1, 11]))
def test_any_finite_table_gives_probabilities_or_a_reason(name, rows, positives):
    try:
        model = fit_classifier(name, rows, np.arange(12) < positives, seed=0)
    except ImpossibleFit:
        return
    assert_sound(model, rows)
