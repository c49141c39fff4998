"""A plugin's stored classifier: what is trusted, what damage does, and metadata routing."""

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution, IntDistribution
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skops.io import dumps

from autopu_optuna.search.plugins import plugins_of
from tests.made_up import blobs

X, S, _ = blobs()
WIDTH = X.shape[1]
FAR = 10**9


def fitted(estimator, genes=None, weights=None, rows=X, **settings):
    """The plugin, and a fit of it."""
    plugin = plugins_of({"mine": (estimator, genes or {})})["mine"]
    return plugin, plugin.spec.fast(rows, S == 1, 0, weights, **settings)


def assert_comes_back(plugin, model, rows=X):
    restored = plugin.restore(model.to_bytes(), rows.shape[1])
    np.testing.assert_array_equal(restored.probability(rows), model.probability(rows))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(2),
        AdaBoostClassifier(n_estimators=2),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2),
        BaggingClassifier(n_estimators=2, max_features=2),
        CalibratedClassifierCV(SVC(), cv=2),
        KNeighborsClassifier(algorithm="ball_tree"),
        GaussianProcessClassifier(),
        MLPClassifier(3, max_iter=2),
        SGDClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_sound_classifier_comes_back_the_same(estimator):
    assert_comes_back(*fitted(estimator))


def test_types_that_depend_on_the_settings_or_the_width_are_trusted():
    genes = {"algorithm": CategoricalDistribution(["brute", "kd_tree"]), "p": IntDistribution(1, 4)}
    neighbours = KNeighborsClassifier(algorithm="brute")
    assert_comes_back(*fitted(neighbours, genes, algorithm="kd_tree", p=3))
    wide = np.tile(X, 20)
    last = make_column_transformer((StandardScaler(), [wide.shape[1] - 1]))
    assert_comes_back(*fitted(make_pipeline(last, RandomForestClassifier(2)), rows=wide), wide)


@pytest.mark.parametrize("stranger", [KFold(), SVC(), DecisionTreeClassifier().fit(X, S).tree_])
def test_no_other_class_of_scikit_learn_is_trusted(stranger):
    plugin, model = fitted(LogisticRegression())
    model.estimator.extra_ = stranger
    with pytest.raises(ValueError, match=f"{type(stranger).__name__}, which is no part of 'mine'"):
        plugin.restore(model.to_bytes(), WIDTH)


def set_root(tree, field, value):
    state = tree.tree_.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.tree_.__setstate__(state)


def widen_first_tree(model):
    model.estimators_[1, 0].n_features_in_ = FAR + 1
    set_root(model.estimators_[1, 0], "feature", FAR)


@pytest.mark.parametrize(
    ("estimator", "damage"),
    [
        (DecisionTreeClassifier(), lambda m: set_root(m, "left_child", FAR)),
        (DecisionTreeClassifier(), lambda m: set_root(m, "right_child", 0)),
        (RandomForestClassifier(2), lambda m: set_root(m.estimators_[1], "feature", FAR)),
        (GradientBoostingClassifier(n_estimators=2), widen_first_tree),
        (
            HistGradientBoostingClassifier(max_iter=2),
            lambda m: m._predictors[1][0].nodes["left"].fill(FAR),
        ),
        (KNeighborsClassifier(), lambda m: np.asarray(m._tree.get_arrays()[1]).fill(FAR)),
        (SVC(), lambda m: setattr(m, "_dual_coef_", m._dual_coef_[:, :1])),
        (SVC(), lambda m: np.add(m._n_support, np.int32([FAR, -FAR]), out=m._n_support)),
    ],
)
def test_an_index_out_of_range_is_an_error(estimator, damage):
    plugin, model = fitted(make_pipeline(estimator))
    damage(model.estimator[-1])
    with pytest.raises(ValueError, match="do not fit together"):
        plugin.restore(model.to_bytes(), WIDTH)


def test_other_damage_is_an_error():
    plugin, model = fitted(LogisticRegression())
    for content, message in [(model.to_bytes()[:-30], "cannot be read"), (dumps([]), "a list as")]:
        with pytest.raises(ValueError, match=message):
            plugin.restore(content, WIDTH)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        lambda: CalibratedClassifierCV(LogisticRegression(), cv=2),
    ],
)
@pytest.mark.parametrize("is_requested", [False, True])
def test_metadata_routing_changes_no_weighted_fit(make, is_requested):
    weights = 1 + 4.0 * S
    expected = fitted(make(), weights=weights)[1].probability(X)
    with config_context(enable_metadata_routing=True):
        estimator = make()
        if is_requested:
            [inner] = [v for v in estimator.get_params().values() if type(v) is LogisticRegression]
            inner.set_fit_request(sample_weight=True)
        plugin, model = fitted(estimator, weights=weights)
        np.testing.assert_array_equal(model.probability(X), expected)
        assert_comes_back(plugin, model)
