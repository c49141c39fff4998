import csv
import shutil
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import optuna
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.experiment import read_experiment
from autopu_optuna.evaluation.records import Records
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.running import Run
from autopu_optuna.project import project
from autopu_optuna.storage.location import locate
from tests.service.harness import AUTOPU, process, wait_until_finished

BAYES = 'bayes = { estimator = "sklearn.naive_bayes.GaussianNB" }'
SEARCHES = "\n".join(f"s{n} = {{ preset = 'bo-1', trials = {n} }}" for n in (2, 3))


def run(experiment, **options):
    """All lines of the results file afterwards."""
    Run(experiment, RunOptions(**options), say=lambda line: None).finish()
    with experiment.results.open(newline="") as file:
        return list(csv.DictReader(file))


def write_table(path, shift=0):
    rows = np.column_stack([np.random.default_rng(0).normal(size=(40, 2)) + shift, [0, 1] * 20])
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, rows, "%g", ",", header="a,b,label", comments="")


def test_a_rerun_elsewhere_skips_finished_folds(experiment, tmp_path, tmp_path_factory):
    write_table(tmp_path / "data" / "one.csv")
    first = run(experiment(datasets="all = { folder = '.' }"))
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("other") / "copy")
    assert [row["dataset"] for row in first] == ["one", "one"]
    assert run(read_experiment(moved / "trial.toml")) == first


def test_a_name_is_no_formula_in_the_results_file(command, define, tmp_path):
    write_table(table := tmp_path / "data" / "one.csv")
    path = define(BAYES.replace("bayes =", "'@sum' ="), "'=1+1' = { file = 'one.csv' }")
    rows = run(read_experiment(path))
    assert {(row["dataset"], row["method"]) for row in rows} == {("'=1+1", "'@sum")}
    table.unlink()
    assert "@sum" in command("evaluate", path, "--report-only")[1]


def test_a_changed_table_is_run_again(experiment, tmp_path):
    for shift in (0, 1):
        write_table(tmp_path / "data" / "one.csv", shift)
        rows = run(experiment(datasets="one = { file = 'one.csv' }"))
    assert len({row["key"] for row in rows}) == 4


def test_two_runs_at_once_do_each_fold_once(experiment):
    both = experiment(head="seeds = [0, 1]\nhiding = ['random', 'biased']")
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(run, [both, both]))
    assert [len(rows) for rows in results] == [20, 20]
    assert len({row["key"] for row in results[0]}) == 20


def test_half_a_line_from_a_killed_run_is_replaced(experiment):
    whole = run(trial := experiment())
    trial.results.write_bytes(trial.results.read_bytes()[:-20])
    assert [(row["key"], row["tp"]) for row in run(trial)] == [(r["key"], r["tp"]) for r in whole]


def test_a_last_row_without_its_line_end_is_kept(experiment):
    whole = run(trial := experiment())
    trial.results.write_bytes(trial.results.read_bytes().rstrip())
    assert len(Records(trial.results).rows()) == 2
    assert run(experiment(head="folds = 3"))[:2] == whole


def test_a_damaged_line_is_named(experiment):
    run(trial := experiment())
    trial.results.write_text(trial.results.read_text() + "<<<<<<< HEAD\n")
    with pytest.raises(InputError, match="line 4"):
        Records(trial.results).rows()


def test_a_failing_method_is_reported_stops_no_other_and_is_tried_again(command, define, tmp_path):
    # It takes no negative values, and standardised features have them.
    path = define(f"bad = {{ estimator = 'sklearn.naive_bayes.MultinomialNB' }}\n{BAYES}")
    status, output, _ = command("evaluate", path)
    assert status == 1
    assert "bayes" in output
    assert "| iris | failed | 0." in (tmp_path / "results" / "trial.md").read_text()
    assert "2 of 4 rows are still to run" in command("evaluate", path)[2]


def test_searches_share_the_cache_unless_timed_and_score_alike(experiment):
    rows = run(trial := experiment(SEARCHES))
    assert [row["cache"] for row in rows] == ["cold", "shared"] * 2
    again = run(trial, timed=True)[4:]
    assert [row["cache"] for row in again] == ["cold", "cold"]
    for column in ("key", "tp", "fp", "average_precision", "genes", "curve"):
        assert [row[column] for row in again] == [row[column] for row in rows[1::2]]


def test_searches_in_a_storage_are_ordinary_studies(experiment, tmp_path):
    location = locate(tmp_path / "studies.db")
    rows = run(experiment(SEARCHES).select(["s2"]), storage=location)
    studies = optuna.get_all_study_summaries(location.optuna_url)
    assert {s.study_name: s.n_trials for s in studies} == {f"evaluate-{r['key']}": 2 for r in rows}


def test_a_postgres_worker_runs_an_experiments_trials_and_changes_no_row(
    experiment, postgres_url, monkeypatch
):
    def leave_it_to_the_worker(study, *_):
        wait_until_finished(postgres_url, study.name)

    alone = run(experiment(SEARCHES, name="alone").select(["s3"]))
    monkeypatch.setattr(project, "run", leave_it_to_the_worker)
    with process([*AUTOPU, "worker", "--storage", postgres_url]):
        spread = run(experiment(SEARCHES).select(["s3"]), storage=locate(postgres_url))
    for column in ("key", "tp", "fp", "average_precision", "genes", "curve"):
        assert [row[column] for row in spread] == [row[column] for row in alone]


def test_a_baseline_finds_hidden_positives(experiment):
    rows = run(experiment("m = { baseline = 's-em' }", "iris = { sklearn = 'iris', positive = 0 }"))
    assert sum(int(row["tp"]) for row in rows) >= 40
    assert sum(int(row["fp"]) for row in rows) == 0


STAND_IN = """
class BaggingPuClassifier:
    def __init__(self, cut, **settings): self.cut = cut
    def fit(self, X, s): return self
    def predict(self, X): return X[:, 3] > self.cut
"""


def test_a_rival_runs_in_its_own_environment(experiment, tmp_path):
    venv.create(home := tmp_path / "rival", symlinks=True)
    pythons = {"pulearn": str(home / "bin" / "python")}
    trial = experiment(
        "good = { rival = 'pu-bagging', params = { cut = -9 } }\nbad = { rival = 'pu-bagging' }"
    )
    with pytest.raises(InputError, match="has no pulearn: give its Python with --pulearn-python"):
        run(trial, pythons=pythons)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "pulearn.py").write_text(STAND_IN)
    (packages / "numpy.pth").write_text(str(Path(np.__file__).parents[1]))
    good, bad, *_ = run(trial, pythons=pythons)
    assert (good["tp"], good["fp"]) == ("25", "50")
    assert "missing 1 required positional argument: 'cut'" in bad["error"]


def test_reports_spare_the_users_notes_and_are_as_private_as_the_data(command, define, tmp_path):
    write_table(table := tmp_path / "data" / "one.csv")
    table.chmod(0o600)
    path, results = define(BAYES, "one = { file = 'one.csv' }"), tmp_path / "results"
    command("evaluate", path)
    (results / "trial.md").write_text("my notes")
    assert "trial-2.md" in command("evaluate", path, "--report-only")[1]
    assert (results / "trial.md").read_text() == "my notes"
    for name in ("trial.csv", "trial.html", "trial-2.md"):
        assert (results / name).stat().st_mode & 0o077 == 0
