"""Counts of known positives, samples, and the tables that pool over datasets and seeds."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autopu_optuna.evaluation import overview, searching, table_rival_program
from autopu_optuna.evaluation.experiment import read_experiment
from autopu_optuna.evaluation.grid import load_tables, outer_folds
from autopu_optuna.evaluation.records import Records
from autopu_optuna.evaluation.rival_process import RivalProcess
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.running import Run, judged
from autopu_optuna.evaluation.splits import Claims, split
from autopu_optuna.project.project import Project

STUDIES = Path(__file__).parents[2] / "studies"


def test_a_count_leaves_labelled_those_that_a_share_would_hide_last(experiment):
    table = load_tables(experiment())["iris"].table
    place = {"hiding": "soft", "seed": 0, "fold": 0, "folds": 1}
    by_count = split(table, share=0, count=5, negatives=2, **place)
    assert np.array_equal(by_count.labelled, split(table, share=0.9, **place).labelled)
    assert table.labelled[by_count.negative].tolist() == [False, False]
    assert by_count.exercise(table, 0, 0).training.negative.sum() == 2


def test_a_sample_has_its_rows_and_positives_and_follows_its_seed(experiment):
    entry = "{} = {{ sklearn = 'iris', sample = {{ rows = 40, positives = 7, seed = {} }} }}"
    entries = "\n".join(map(entry.format, "abc", (0, 0, 1)))
    a, b, c = load_tables(experiment(datasets=entries)).values()
    assert (len(a.table.labelled), a.table.labelled.sum()) == (40, 7)
    assert a.key == b.key != c.key


def test_a_slice_keeps_its_rows_keys(experiment):
    whole = experiment(head="known = [1, 3]\nhidden = 0.4\nhiding = ['random', 'soft']\nfolds = 1")

    def keys(part):
        return [fold.key(whole.methods[0]) for fold in outer_folds(part, {"iris": "key"})]

    assert len(set(keys(whole))) == 6
    assert keys(whole.select_labels(known=[3], hidings=["soft"])) == [keys(whole)[4]]
    assert keys(whole.select_labels(hidden=[0.4])) == keys(whole)[2::3]


def test_claims_are_judged_on_the_list_as_it_stands():
    positive, listed = np.isin(np.arange(210), [0, 1, 2, 10, 11, 200]), np.arange(10, 210)
    stated = dict.fromkeys(("left", "top_50", "share_of_positives", "progress_recall"), (0, 1))
    figures = judged(
        Claims(stated, {"left": listed, "top_50": listed[:50]}, listed, None), positive
    )
    assert [truth for truth, _, _ in figures["ranges"].values()] == [3, 2, 0.02857, 0.5]
    assert figures["top_lift"] == 2.667  # 2 of 50, against 3 of 200


def test_checks_and_aims_share_one_search_and_small_tables_are_spared(experiment, monkeypatch):
    calls = defaultdict(int)

    def counted(name, function):
        def call(*arguments):
            calls[name] += 1
            return function(*arguments)

        return call

    monkeypatch.setattr(Project, "fit", counted("fit", Project.fit))
    monkeypatch.setattr(searching, "summarise", counted("summary", searching.summarise))
    trial = experiment(
        "plain = { preset = 'auto', trials = 2 }\n"
        "random = { preset = 'auto', trials = 2, random_labels = true, checks = 10 }\n"
        "too-many = { preset = 'auto', trials = 2, checks = 71 }",
        head="folds = 1\nknown = [10, 50]",
    )
    assert Run(trial, RunOptions(), print).finish() == 0
    plain, checked = Records(trial.results).rows().values()
    assert calls == {"fit": 1, "summary": 2}
    assert (plain["known"], plain["hidden"], checked["checked"]) == (10, None, 10)
    assert plain["figures"]["ranges"]["left"][0] == 40
    assert checked["figures"]["ranges"]["left"][0] == 40 - checked["found"]
    assert len(checked["figures"]["ranges"]) == 5  # A list of 130 has no top 100.


def test_the_plain_rivals_start_from_one_positive_in_one_process(experiment, monkeypatch):
    trial = experiment(
        "bad = { rival = 'linear', params = { C = -1 } }\n"
        "linear = { rival = 'linear' }\ncentroid = { rival = 'centroid' }",
        "iris = { sklearn = 'iris', positive = 0 }",
        "folds = 1\nknown = 1",
    )
    processes, ask = [], RivalProcess.ask
    monkeypatch.setattr(
        RivalProcess, "ask", lambda *given: processes.append(given[0]) or ask(*given)
    )
    assert Run(trial, RunOptions(), print).finish() == 1
    bad, *others = Records(trial.results).rows().values()
    assert "'C' parameter" in bad["error"]
    assert [row["shortlist_average_precision"] > 0.9 for row in others] == [True, True]
    assert processes[0] is not processes[1] is processes[2]
    assert not processes[2].is_alive


def test_the_centroid_is_a_cosine():
    X, s = pd.DataFrame({"n0": [5.0, 5, 1, 1], "n1": [1.0, -1, 1, -1]}), np.array([1, 1, 0, 0])
    scores = table_rival_program._centroid(X, s, 0, {})(X, s, X)
    assert scores == pytest.approx(np.array([1, 1, -1, -1]) / 2**0.5)


def runs(**methods):
    rows = {
        name: [{"dataset": "d", "seed": seed, "fold": 0} | row for seed, row in enumerate(own)]
        for name, own in methods.items()
    }
    return {("3 known", "soft"): rows}


def test_coverage_width_and_false_alarms_of_a_cell():
    said = [({"left": [5, 0, 5]}, False, 2), ({"left": [9, 1, 8]}, False, 1.9), ({}, None, 3)]
    cell = runs(a=[{"figures": {"ranges": r, "signal": s, "top_lift": n}} for r, s, n in said])
    assert overview.ranges(cell, "", {"left": ""}).rows[0][3:] == ["3", "50% of 2, 6"]
    assert overview.signals(cell).rows[0][3:] == ["0", "1", "2", "1 of 2"]


def test_average_precisions_are_compared_on_the_same_runs():
    def scored(*values):
        return [{"shortlist_average_precision": value} for value in values]

    cell = runs(a=scored(0.2, 0.4, 0.9), b=scored(0.1, 0.3), checked=scored(0.2))
    assert overview.average_precisions(cell, {"checked"}).rows[0][2:] == ["2", "0.300", "0.200"]


def test_losses_and_stops_are_pooled():
    def review(loss, read, recall):
        figures = {"loss": loss, "stops": {"can_stop": [read, recall]}, "target_recall": 0.95}
        return {"figures": figures, "cpu_seconds": 1}

    cell = runs(a=[review(0.09, 0.4, 0.95), review(0.31, 0.6, 0.9)], b=[review(0.1, 1, 1)])
    assert overview.reviews(cell).rows[0][3:6] == ["2", "0.2000", "0.900"]
    assert overview.stops(cell).rows[0][3:] == ["can_stop", "2 of 2", "1 of 2", "50.0%", "90.0%"]


def test_the_maps_halves_share_their_methods_and_no_table():
    first, second = (read_experiment(STUDIES / f"{name}.toml") for name in ("map", "map-confirm"))
    assert [method.key for method in first.methods] == [method.key for method in second.methods]
    assert not set(first.files) & set(second.files)


@pytest.mark.parametrize(("name", "tables"), [("reviews", 11), ("review-tables", 7)])
def test_five_tables_of_a_review_study_are_for_development(name, tables):
    whole = read_experiment(STUDIES / f"{name}.toml")
    assert (len(whole.sources), len(whole.select(datasets=["development"]).sources)) == (tables, 5)
