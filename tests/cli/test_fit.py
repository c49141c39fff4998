"""`autopu fit` and `predict`."""

import io
import json
import signal
import subprocess
import sys

import optuna
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier, EBOSampler
from autopu_optuna.search.distributions import distributions, suggest
from autopu_optuna.search.objective import evaluate
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import locate
from autopu_optuna.storage.study import Study
from autopu_optuna.tables import read_dataset
from autopu_optuna.workers.status import search_progress
from tests import made_up
from tests.made_up import AUTOPU, autopu, frame
from tests.signalling import signalled

pytestmark = pytest.mark.xdist_group("fit")
TRIALS = 25
SEARCH = ["--preset", "ebo-2", "--population", 8, "--trials", TRIALS, "--seed", 3]


def fit_arguments(table, out, *more):
    return ["fit", table, "--label", "known", "--id", "name", "--out", out, *SEARCH, *more]


def trials_in(folder):
    study = optuna.load_study(study_name="autopu", storage=f"sqlite:///{folder}/study.db")
    return study.trials


def course(trials):
    return [(trial.number, trial.params, trial.value) for trial in trials]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "table.csv"
    frame(rows=90).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def out(table):
    done = autopu(*fit_arguments(table, table.parent / "out", "--workers", 2))
    assert done.returncode == 0, done.stderr
    assert f"Ran {TRIALS} of {TRIALS} trials" in done.stdout
    assert f"/{TRIALS} trials" in done.stderr
    assert done.stderr.index("rows are labelled") < done.stderr.index("first run compiles")
    return table.parent / "out"


def test_the_shortlist_ranks_every_unlabelled_row_with_hidden_positives_first(out):
    shortlist = pd.read_csv(out / "shortlist.csv", dtype={"name": str})
    assert list(shortlist) == ["name", "rank", "probability"]
    assert sorted(shortlist.name) == [f"{row:03d}" for row in range(25, 90)]
    assert shortlist["rank"].tolist() == list(range(1, 66))
    assert shortlist.probability.is_monotonic_decreasing
    assert (shortlist.name.astype(int).head(15) < 40).sum() >= 10


def test_the_summary_names_the_best_trial(out):
    summary, best = json.loads((out / "summary.json").read_text()), trials_in(out)
    best = max(best, key=lambda trial: trial.value)
    assert (summary["rows"], summary["labelled"], summary["trials"]) == (90, 25, TRIALS)
    assert (summary["best"]["params"], summary["best"]["score"]) == (best.params, best.value)
    assert summary["hidden_positives"] is None


def test_predict_gives_the_shortlists_probabilities_in_the_inputs_order(command, table, out):
    _, stdout, stderr = command("predict", out / "model.autopu", table)
    predicted = pd.read_csv(io.StringIO(stdout), dtype={"name": str}, index_col="name")
    shortlist = pd.read_csv(out / "shortlist.csv", dtype={"name": str}, index_col="name")
    assert predicted.index.tolist() == [f"{row:03d}" for row in range(90)]
    assert predicted.probability[shortlist.index].tolist() == shortlist.probability.tolist()
    assert (predicted.predicted == (predicted.probability > 0.5)).all()
    assert "their scores are flattered" in stderr


def test_plain_optimize_gives_the_same_trials(table, out):
    data, space = read_dataset(table, label="known", id_column="name"), SPACES["extended"]
    problem = made_up.problem(data, "ebo-2", seed=3)
    sampler = EBOSampler(seed=3, population_size=8, search_space=distributions(space))
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.optimize(lambda trial: evaluate(problem, suggest(space, trial)).value, n_trials=TRIALS)
    assert course(study.trials) == course(trials_in(out))


def test_the_estimator_gives_the_same_trials(table, out):
    rows = pd.read_csv(table)
    model = AutoPUClassifier("ebo-2", TRIALS, population=8, random_state=3)
    model.fit(rows.drop(columns=["name", "known"]), rows.known)
    assert course(model.study_.trials) == course(trials_in(out))


def test_a_repeat_takes_the_first_ones_score_without_running(out):
    trials, seen = trials_in(out), {}
    for trial in trials:
        first = seen.setdefault(frozenset(trial.params.items()), trial)
        assert trial.user_attrs.get("repeat_of", trial.number) == first.number
        assert trial.value == first.value
        assert (trial.user_attrs["seconds"] == 0) == (first is not trial)
    assert len(seen) < len(trials)


def finished_in(folder):
    with Database(locate(folder)) as database:
        return search_progress(Study(database, "autopu")).finished


def test_after_each_signal_the_same_command_resumes(command, table, out, tmp_path):
    arguments, before = fit_arguments(table, tmp_path, "--workers", 1), 0
    for number, how, status in (
        (signal.SIGINT, "in a finaliser", 130),
        (signal.SIGTERM, "directly", 130),
        (signal.SIGKILL, "directly", -9),
    ):
        done = signalled(number, how, *arguments)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False)
        assert ("the same command resumes" in done.stderr) == (status == 130)
        assert before < finished_in(tmp_path) < TRIALS
        before = finished_in(tmp_path)
    assert command(*arguments)[0] == 0
    assert course(trials_in(tmp_path)) == course(trials_in(out))
    assert (tmp_path / "shortlist.csv").read_bytes() == (out / "shortlist.csv").read_bytes()


def test_other_data_and_settings_are_both_named_and_change_nothing(command, out, tmp_path):
    frame(rows=90, seed=1).to_csv(other := tmp_path / "other.csv", index=False)
    before = {file.name: file.read_bytes() for file in out.glob("[ms]*[unv]")}, trials_in(out)
    status, _, stderr = command(*fit_arguments(other, out, "--seed", 4))
    assert (status, stderr.count("\n")) == (2, 1)
    assert "seed (stored 3, given 4) and the data (feature values)" in stderr
    assert before == ({f.name: f.read_bytes() for f in out.glob("[ms]*[unv]")}, trials_in(out))


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *AUTOPU[1:], "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "optuna", "pandas", "sklearn", "sqlalchemy", "numba"}
