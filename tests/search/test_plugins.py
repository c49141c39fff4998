"""Users' own classifiers."""

import io
import os
import pickle
import zipfile
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
from optuna.distributions import CategoricalDistribution, FloatDistribution
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, SplineTransformer
from skops.io import dumps

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.classifiers.plugin import own_settings
from autopu_optuna.search.plugins import load_plugins, plugins_of
from tests.made_up import AUTOPU, blobs, frame
from tests.service.harness import process, status, trials

X, S, Y = blobs()
CURVED = {
    "curved": (
        make_pipeline(PolynomialFeatures(), RidgeClassifier()),
        {
            "ridgeclassifier__alpha": FloatDistribution(0.1, 10, log=True),
            "polynomialfeatures__degree": CategoricalDistribution([1, 2]),
        },
    )
}
LIGHTGBM = """
from lightgbm import LGBMClassifier
from optuna.distributions import FloatDistribution, IntDistribution

CLASSIFIERS = {
    "lightgbm": (
        LGBMClassifier(n_estimators=20, min_child_samples=5, verbose=-1),
        {"num_leaves": IntDistribution(2, 8), "learning_rate": FloatDistribution(0.05, 0.3)},
    )
}
"""


class Mute(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.slow
def test_lightgbm_goes_through_submit_two_workers_export_and_predict(
    postgres_url, tmp_path, command
):
    (plugin := tmp_path / "boosters.py").write_text(LIGHTGBM)
    frame().to_csv(data := tmp_path / "table.csv", index=False)
    study, named = ("--storage", postgres_url, "--study", "s"), ("--plugin", plugin)
    search = ("--trials", 8, "--only", "classifier=lightgbm", "--only", "family=weighted")
    code, _, error = command(
        "submit", data, "--label", "known", "--id", "name", *study, *named, *search
    )
    assert code == 0, error

    code, _, error = command("worker", *study)
    assert code == 2
    assert "needs the added classifier 'lightgbm'" in error
    assert "--plugin" in error
    worker = [*AUTOPU, "worker", *study]
    with (
        process([*worker, *named]) as first,
        process([*worker, "--plugin", "boosters"], env=with_path(tmp_path)) as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0), second.stderr.read()
    assert status(postgres_url)["complete"] == 8
    assert len({trial.params["lightgbm.num_leaves"] for trial in trials(postgres_url)}) > 1

    code, _, error = command("export", *study, *named, "--out", tmp_path / "out")
    assert code == 0, error
    with zipfile.ZipFile(tmp_path / "out/model.autopu") as archive:
        for name in archive.namelist()[1:]:
            np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
    assert "'lightgbm': give the --plugin" in command("predict", tmp_path / "out", data)[2]
    predicted = pd.read_csv(io.StringIO(command("predict", tmp_path / "out", data, *named)[1]))
    assert predicted.probability[Y].mean() > 0.6 > 0.3 > predicted.probability[~Y].mean()


def with_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.getcwd()])}


def test_a_pipeline_joins_the_portfolio_and_the_model_file(tmp_path):
    model = AutoPUClassifier(n_trials=3, classifiers=CURVED).fit(X, S)
    assert model.study_.trials[1].params["curved.polynomialfeatures__degree"] == 2
    assert "curved" in [member["params"]["classifier"] for member in model.summary_["members"]]
    model.save(path := tmp_path / "model")
    for copy in (AutoPUClassifier.load(path, CURVED), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    with pytest.raises(InputError, match="give the classifiers that it was fitted with"):
        AutoPUClassifier.load(path)


def test_a_published_space_takes_one_in_any_phase():
    only = {"classifier_1a": "lda", "classifier_2": "curved", "flag_1b": False}
    model = AutoPUClassifier("ebo-1", 3, classifiers=CURVED, only=only).fit(X, S)
    assert "curved.ridgeclassifier__alpha" in model.best_params_
    assert model.best_score_ > 0.4


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_a_choice_may_be_any_object():
    degrees = {"polynomialfeatures__degree": CategoricalDistribution([(1, 2), (2, 3)])}
    [plugin] = plugins_of({"curved": (CURVED["curved"][0], degrees)}).values()
    built = plugin.build({"polynomialfeatures__degree": plugin.genes[0].values.choices[1]}, 7)
    assert (built[0].degree, built[1].random_state) == ((2, 3), 7)


def test_choices_that_python_calls_equal_stay_apart():
    settings = {
        "max_features": CategoricalDistribution([1, 1.0]),
        "bootstrap": CategoricalDistribution([False, True]),
        "verbose": CategoricalDistribution([0]),
        "oob_score": CategoricalDistribution([False]),
    }
    given = {"trees": (ExtraTreesClassifier(5), settings)}
    only = {"classifier": "trees", "family": "weighted"}
    model = AutoPUClassifier(n_trials=12, classifiers=given, only=only).fit(X, S)
    plugin = plugins_of(given)["trees"]
    built = [plugin.build(own_settings("trees", t.params), 0) for t in model.study_.trials]
    assert {repr(each.max_features) for each in built} == {"1", "1.0"}
    assert {repr((each.verbose, each.oob_score)) for each in built} == {"(0, False)"}


def test_a_study_is_not_resumed_with_another_classifier_of_the_same_name(tmp_path):
    fit = partial(AutoPUClassifier, n_trials=2, storage=tmp_path, study_name="s")
    fit(classifiers={"mine": (LogisticRegression(), {})}).fit(X, S)
    with pytest.raises(InputError, match="differs in plugins"):
        fit(classifiers={"mine": (LogisticRegression(C=3), {})}).fit(X, S)


def test_a_stored_member_may_hold_nothing_that_the_plugin_does_not():
    foreign = make_pipeline(FunctionTransformer(os.getcwd), RidgeClassifier())
    with pytest.raises(ValueError, match="getcwd, which is no part of 'curved'"):
        plugins_of(CURVED)["curved"].restore(dumps(foreign), 3)


def test_a_class_that_a_trusted_module_only_imported_is_not_trusted(monkeypatch):
    content = dumps(Namespace(a=1))
    monkeypatch.setattr(sklearn.pipeline, "Namespace", Namespace, raising=False)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        new.writestr(
            "schema.json", old.read("schema.json").replace(b"argparse", b"sklearn.pipeline")
        )
    with pytest.raises(ValueError, match="Namespace, which is no part of"):
        plugins_of(CURVED)["curved"].restore(out.getvalue(), 3)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize(
    "entry",
    [
        (StackingClassifier([("ridge", RidgeClassifier())], cv=2), {}),
        (make_pipeline(SplineTransformer(), LogisticRegression()), {}),
        (
            Pipeline([("last", LogisticRegression())]),
            {"last": CategoricalDistribution([KNeighborsClassifier()])},
        ),
    ],
)
def test_composite_classifiers_score_and_are_stored(entry, tmp_path):
    options = {"classifiers": {"mine": entry}, "only": {"classifier": "mine"}}
    model = AutoPUClassifier(n_trials=1, **options).fit(X, S)
    model.save(tmp_path / "model")
    assert model.best_score_ > 0.7
    assert (AutoPUClassifier.load(tmp_path / "model", {"mine": entry}).predict(X) == Y).mean() > 0.7


def test_a_new_default_in_its_library_leaves_a_plugin_the_same():
    def digest(version):
        class Booster(Mute):
            __init__ = version

        return plugins_of({"mine": (Booster(depth=2), {})})["mine"].digest

    def old(self, depth=1):
        self.depth = depth

    def new(self, depth=1, rate=0.1):
        self.depth, self.rate = depth, rate

    assert digest(old) == digest(new)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ((Mute(), {}), "'mine' gives no scores"),
        ((LinearRegression(), {}), "'mine' is no scikit-learn classifier"),
        ((LogisticRegression, {}), "'mine' is no scikit-learn classifier"),
        ((LogisticRegression(), {"c": FloatDistribution(1, 2)}), "has no setting 'c'"),
        ((LogisticRegression(), {"C": [1, 2]}), "mine.C is .*give Optuna's"),
        ((LogisticRegression(solver="guess"), {}), "mine failed.*solver"),
        ((make_pipeline(FunctionTransformer(lambda X: X), RidgeClassifier()), {}), "no lambda"),
    ],
)
def test_an_unusable_classifier_is_named_before_any_study(entry, message, tmp_path):
    with pytest.raises(InputError, match=message):
        AutoPUClassifier(classifiers={"mine": entry}, storage=tmp_path).fit(X, S)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [("empty_one", "", "set CLASSIFIERS"), ("broken_one", "1 / 0", "ZeroDivisionError")],
)
def test_an_unusable_module_is_named(tmp_path, name, source, message):
    (file := tmp_path / f"{name}.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_plugins([str(file)])
