import numpy as np
import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.experiment import read_experiment
from autopu_optuna.evaluation.grid import OuterFold
from autopu_optuna.evaluation.published import Published
from autopu_optuna.evaluation.report import Report
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.running import Run
from tests.made_up import claims


def run(folder, text):
    (folder / "e.toml").write_text(text)
    experiment = read_experiment(folder / "e.toml", folder)
    assert Run(experiment, RunOptions(), lambda line: None).finish() == 0
    return pd.read_csv(experiment.results), Report.of(experiment, Published()).markdown()


def test_shortlists_of_a_table_with_its_own_labels(tmp_path):
    table, known, y = claims(rows=800)
    table.assign(known=known, label=y).to_csv(tmp_path / "t.csv", index=False)
    rows, report = run(
        tmp_path,
        """folds = 1
        [methods]
        auto = { preset = "auto", trials = "portfolio" }
        both = { rival = "lightgbm-and-linear" }
        [datasets]
        claims = { file = "t.csv", known = "known" }""",
    )
    assert rows.hidden_positives.tolist() == [(y & (known == 0)).sum()] * 2
    assert (rows.trials[0], rows.tp.sum()) == (8, 0)
    assert rows.shortlist_average_precision[0] > 0.8 > rows.shortlist_average_precision[1] > 0.15
    assert f"| claims | {rows.hits[0]} | {rows.hits[1]} |" in report
    assert "| auto | Hits in the top 100 | 1 |" in report


def test_species_are_scored_on_their_surveys(tmp_path):
    rng = np.random.default_rng(0)

    def sites(count, **columns):
        return pd.DataFrame(rng.normal(size=(count, 4)), columns=["x", "y", "rain", "heat"]).assign(
            **columns
        )

    listed = {"spid": "wet", "region": "R", "target_group": "bird", "n_presence": 40, "develop": 1}
    listed |= {"test_file": "R_test.csv", "predictors": "rain heat", "categorical": ""}
    pd.DataFrame([listed]).to_csv(tmp_path / "species.csv")
    records = [sites(40, spid="wet", rain=lambda t: t.rain + 2), sites(100, spid="other")]
    pd.concat(records).assign(target_group="bird").to_csv(tmp_path / "R_presence.csv.gz")
    sites(300).to_csv(tmp_path / "R_background.csv.gz")
    sites(100, wet=lambda t: (t.rain > 1).astype(int)).to_csv(tmp_path / "R_test.csv.gz")
    text = """folds = 1
        [methods]
        linear = { rival = "linear" }
        [datasets]
        random = { species = "." }
        visited = { species = ".", background = "target-group" }"""
    rows, _ = run(tmp_path, text)
    assert rows.training_rows.tolist() == [340, 480]
    assert (rows.auc > 0.9).all()
    assert rows.hidden_positives.isna().all()
    with pytest.raises(InputError, match="set folds = 1"):
        run(tmp_path, text.replace("folds = 1", "folds = 5"))


def test_a_method_without_a_shortlist_is_refused_before_any_search(tmp_path):
    text = 'folds = 1\n[methods]\nb = { baseline = "s-em" }\n[datasets]\nd = { sklearn = "iris" }'
    with pytest.raises(InputError, match="'b' makes no shortlist"):
        run(tmp_path, text)


def test_a_search_that_its_time_budget_cuts_short_is_scored(tmp_path):
    rows, _ = run(
        tmp_path,
        """folds = 1
        [methods]
        short = { preset = "auto", trials = 100_000, time_budget = 2 }
        [datasets]
        d = { sklearn = "wine" }""",
    )
    assert 0 < rows.trials[0] < 100_000


def test_only_auto_runs_again_on_a_table_that_is_not_plain(tmp_path):
    text = '[methods]\na = { preset = "auto" }\nb = { preset = "bo-1" }\n'
    (tmp_path / "e.toml").write_text(text + '[datasets]\nd = { sklearn = "iris" }')
    plain, other = (OuterFold("d", key, 0.4, "random", 0, 0, 5) for key in ("abc", "abc+"))
    methods = read_experiment(tmp_path / "e.toml").methods
    assert [plain.key(method) == other.key(method) for method in methods] == [False, True]
