import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.genes import OneOf
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.narrowing import parse_only
from autopu_optuna.search.request import Request
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.search.strategies import Strategy
from tests.made_up import blobs


def test_every_trial_and_member_keeps_to_what_was_asked():
    only = {"classifier": ["svm", "lda"], "svm_c": (2, 5), "compress": False}
    model = AutoPUClassifier(n_trials=14, population=8, only=only).fit(*blobs()[:2])
    for trial in model.study_.trials:
        assert trial.params["classifier"] in ("svm", "lda")
        assert 2 <= trial.params.get("svm_c", 2) <= 5
        assert trial.params["compress"] is False
    assert model.study_.trials[0].params["svm_gamma"] == 1.0  # The portfolio's first SVM.


def test_flags_and_python_values_give_one_recipe():
    flags = parse_only(["classifier=svm", "classifier = KNN", "svm_c=1:5", "compress=true"])
    values = {"compress": [True], "svm_c": (1.0, 5), "classifier": ("knn", "svm")}
    assert Request.of("auto", only=flags).recipe == Request.of("auto", only=values).recipe


def test_a_range_keeps_to_its_steps():
    recipe = Request.of("ga-1", only={"threshold_1a": "0.12:0.31"}).recipe
    assert recipe.only == {"threshold_1a": "0.15 to 0.3 in steps of 0.05"}


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ({"clasifier": ["svm"]}, "unknown gene 'clasifier': did you mean 'classifier'"),
        ({"classifier": ["xgboost"]}, "classifier cannot be 'xgboost': choose from"),
        ({"classifier": []}, "no value is left for classifier"),
        ({"svm_c": (20, 30)}, "svm_c has no value from 20 to 30"),
        ({"leaf_rows": "1.2:1.8"}, "leaf_rows has no value"),
        ({"svm_c": "5:1"}, "LOW:HIGH"),
        (parse_only(["svm_c=1,10"]), "LOW:HIGH"),
        ({"svm_c": "many"}, "LOW:HIGH"),
        ({"family": "mixture", "classifier": "svm"}, "no trial is left that uses classifier"),
        ({"classifier": "lda", "svm_c": 1}, "svm_c, which needs classifier=svm"),
        ("classifier=svm", "give a dict"),
    ],
)
def test_a_mistake_is_named_before_any_trial(only, message):
    with pytest.raises(InputError, match=message):
        Request.of("auto", only=only)


@given(st.data())
def test_any_narrowing_of_a_gene_binds_the_portfolio_and_the_draws(data):
    preset, name = data.draw(st.sampled_from([("auto", "wide"), ("ga-2", "extended")]))
    gene = data.draw(st.sampled_from(SPACES[name].genes))
    ends = sorted(gene.values.at(data.draw(st.floats(0, 0.999))) for _ in range(2))
    recipe = Request.of(preset, space=name, only={gene.name: ends}).recipe
    Strategy(recipe)  # It refuses a portfolio outside the space.
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [suggest(recipe.space, study.ask()) for _ in range(5)]
    for params in (*recipe.space.portfolio, *drawn):
        value = params.get(gene.name, ends[0])
        assert value in ends if isinstance(gene.values, OneOf) else ends[0] <= value <= ends[1]
