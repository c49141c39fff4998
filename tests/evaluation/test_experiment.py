from inspect import signature
from pathlib import Path

import pytest
from sklearn.utils import all_estimators

from autopu_optuna import AutoPUClassifier, DFPUClassifier, SEMClassifier, TwoStepClassifier
from autopu_optuna.evaluation.estimators import Estimator
from autopu_optuna.evaluation.experiment import read_experiment
from autopu_optuna.evaluation.grid import OuterFold
from autopu_optuna.evaluation.run_options import RunOptions

STUDIES = Path(__file__).parents[2] / "studies"


@pytest.mark.parametrize(
    ("part", "text", "named"),
    [
        ("head", "hidden = [", "not valid TOML"),
        ("head", "hiden = 0.4", "unknown key 'hiden'"),
        ("head", "hidden = [40]", "such as 0.4"),
        ("head", "hidden = 0.99", "leaves 0 labelled"),
        ("head", "seeds = [1, 1]", "only once"),
        ("head", "hiding = 'sly'", "unknown hiding"),
        ("head", "folds = 60", "at least 60 of each"),
        ("head", "results = 'trial.toml'", "not a results file"),
        ("head", "known = [0]", "known is 0"),
        ("methods", "m = { preset = 'auto', review = {} }", "set folds = 1"),
        ("methods", "m = { preset = 'auto', review = { growth = 5 } }", "such as 0.05"),
        ("methods", "m = { preset = 'auto', review = {}, checks = 5 }", "remove `checks`"),
        ("methods", "m = { rival = 'linear', review = {} }", "remove `review`"),
        ("datasets", "d = { sklearn = 'iris', sample = { rows = 99, positives = 60 } }", "of 50"),
        ("methods", "", "names no methods"),
        ("methods", "m = 'bo-1'", "method 'm': it is 'bo-1': give a table"),
        ("methods", "m = { preset = 'bo-3' }", "unknown preset"),
        ("methods", "m = { preset = 'bo-1', seed = 1 }", "unknown key 'seed'"),
        ("methods", "m = { preset = 'bo-1', trials = 0 }", "trials is 0"),
        ("methods", "m = { preset = 'bo-1', rival = 'tpot' }", "exactly one"),
        ("methods", "m = { baseline = 's-em', params = { spies = 1 } }", "spies"),
        ("methods", "m = { baseline = 's-em', params = { spy_rate = 7 } }", "spy_rate is 7"),
        ("methods", "m = { baseline = 'df-pu', params = { engine = 'x' } }", "unknown engine"),
        ("methods", "m = { estimator = 'sklearn.svm.SVC', params = { C = -1 } }", "'C' parameter"),
        ("methods", "m = { baseline = 's-em', params = { random_state = 'x' } }", "random_state"),
        ("methods", "m = { estimator = 'SVC' }", "cannot import"),
        ("methods", "m = { estimator = 'pathlib.Path' }", "no scikit-learn estimator"),
        ("methods", "m = { estimator = 'sklearn.decomposition.PCA' }", "cannot predict"),
        ("methods", "m = { estimator = 'sklearn.linear_model.Ridge' }", "cannot predict classes"),
        ("datasets", "d = { file = 'absent.csv' }", "--data"),
        ("datasets", "d = { folder = 'absent' }", "no CSV files"),
        ("datasets", "d = { sklearn = 'iris', positive = 3 }", "[0, 1, 2]"),
        ("datasets", "d = { make_classification = { rows = 9 } }", "dataset 'd': correct"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(command, define, tmp_path, part, text, named):
    status, _, error = command("evaluate", define(**{part: text}))
    assert (status, error.count("\n")) == (2, 1)
    assert named in error
    assert not list(tmp_path.glob("results/*.csv"))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--method", "other"], "choose from bayes"),
        (["--dataset", "other"], "choose from iris"),
        (["--hiding", "soft"], "no --hiding soft: choose from random"),
        (["--known", "3"], "no --known 3: leave it out"),
        (["--skip", "bayes"], "no method is left"),
        (["--published", "absent.csv"], "cannot read absent.csv"),
        (["--timed", "--storage", "folder"], "drop --timed"),
    ],
)
def test_a_bad_flag_is_named(command, define, flags, named):
    status, _, error = command("evaluate", define(), *flags)
    assert status == 2
    assert named in error


@pytest.mark.parametrize(
    ("last", "named"),
    [("", "missing in 1 row, such as '' in column 'label', row 12"), ("2", "with `positive`")],
)
def test_a_row_without_a_clear_true_class_is_refused(command, define, tmp_path, last, named):
    rows = "".join(f"{row / 3},{label}\n" for row, label in enumerate([*"0101010101", last]))
    (tmp_path / "d.csv").write_text("x,label\n" + rows)
    path = define(datasets="d = { file = 'd.csv', header = 1 }")
    status, _, error = command("evaluate", path, "--data", tmp_path)
    assert status == 2
    assert named in error


@pytest.mark.filterwarnings("ignore:Class .* is deprecated")
def test_no_classifier_is_refused_for_its_default_params():
    ours = [AutoPUClassifier, DFPUClassifier, SEMClassifier, TwoStepClassifier]
    kinds = ours + [kind for _, kind in all_estimators("classifier")]
    plain = [
        k for k in kinds if all(p.default is not p.empty for p in signature(k).parameters.values())
    ]
    assert len(plain) > 30
    for kind in plain:
        if hasattr(kind(), "predict"):
            Estimator(f"{kind.__module__}.{kind.__name__}", kind().get_params(deep=False)).check(
                RunOptions()
            )


def test_a_methods_key_follows_its_resolved_settings_and_not_its_name(experiment):
    a, same, shorter, revised = experiment(
        "a = { preset = 'bo-1' }\n"
        "b = { preset = 'ebo-1', sampler = 'bo', trials = 151, population = 101 }\n"
        "c = { preset = 'bo-1', trials = 150 }\n"
        "d = { preset = 'bo-1', revision = 2 }"
    ).methods
    assert a.key == same.key
    assert len({a.key, shorter.key, revised.key}) == 3


def test_keys_stay_those_of_committed_results(experiment):
    (method,) = experiment("a = { preset = 'bo-1' }").methods
    assert (
        OuterFold("any", "0123456789ab", 0.4, "random", 0, 1, 5).key(method) == "0e587545f1307364"
    )


@pytest.mark.parametrize("path", sorted(STUDIES.glob("biomedical*.toml")), ids=lambda p: p.stem)
def test_the_biomedical_experiments_are_parts_of_one_results_file(path):
    part, whole = read_experiment(path), read_experiment(STUDIES / "thesis-grid.toml")
    assert part.results == whole.results
    assert {s.file for s in part.sources} <= {s.file for s in whole.sources}


def test_the_thesis_grid_seeds_each_recipe_by_its_number():
    recipes = read_experiment(STUDIES / "thesis-grid.toml").select(datasets=["synthetic"]).sources
    assert [s.entry["make_classification"]["random_state"] for s in recipes] == [*range(1, 21)]
    assert recipes[-1].load().table.values.shape == (516, 72)


def test_the_quick_experiment_needs_no_file():
    tables = [source.load().table for source in read_experiment(STUDIES / "quick.toml").sources]
    assert [len(table.labelled) for table in tables] == [178, 150, 200]
