"""A study keeps its recipe, whatever its preset becomes."""

import gzip
import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import optuna
import pytest

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.classifiers import classifier_spec
from autopu_optuna.ensemble.candidates import candidate_trials
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.samplers.lexicographic import lexicographic_elite
from autopu_optuna.search.presets import PRESETS, Preset
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.request import Request
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.search.trials import StoredTrial
from tests.made_up import blobs
from tests.service.harness import fingerprint, opened, status, submit, trials, work

X, S, _ = blobs()
FORMAT_1_STUDIES = Path(__file__).parents[1] / "fixtures/format-1/study.db.gz"
# The params and scores that version 0.2.0 gave in the test below.
PUBLISHED_TRIALS = json.loads(Path(__file__).with_name("published_trials.json").read_text())


def change_auto(monkeypatch, **changes):
    settings = replace(PRESETS["auto"].settings, **changes)
    monkeypatch.setitem(PRESETS, "auto", Preset(settings, 7))
    space = SPACES[settings.space]
    monkeypatch.setitem(SPACES, settings.space, replace(space, portfolio=space.portfolio[::-1]))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_recipe_survives_json(preset):
    recipe = Request.of(preset).recipe
    assert Recipe.from_json(recipe.to_json()) == recipe


@pytest.mark.parametrize(
    ("preset", "sampler", "space", "budget"),
    [
        ("ga-1", "ga", "base", 5050),
        ("ga-2", "ga", "extended", 5050),
        ("bo-1", "bo", "base", 151),
        ("bo-2", "bo", "extended", 151),
        ("ebo-1", "ebo", "base", 651),
        ("ebo-2", "ebo", "extended", 651),
        ("nas", "ebo", "nas", 651),
    ],
)
def test_a_published_preset_still_means_what_it_did(preset, sampler, space, budget):
    request = Request.of(preset)
    recipe = json.loads(request.recipe.to_json())
    frozen = files("autopu_optuna.storage.migrations").joinpath(f"format_1_{space}.json")
    assert recipe["space"] == json.loads(frozen.read_text())
    assert recipe["settings"] == {
        "sampler": sampler,
        "space": space,
        "objective": "f-measure",
        "batch_size": 1,
        "final_model": "best",
        "population": 101,
        "engine": "fast",
        "seed": 0,
    }
    assert recipe["sampling"] == {
        "positives": 5_000,
        "unlabelled": 10_000,
        "cells": 50_000_000,
        "features": 1_000,
    }
    assert set(recipe["versions"].values()) == {1}
    assert (recipe["sampler_options"], request.default_trials) == ({}, budget)


@pytest.mark.parametrize("preset", PUBLISHED_TRIALS)
def test_a_published_presets_first_trials_are_the_releases(preset):
    model = AutoPUClassifier(preset, 5, population=3, random_state=0).fit(*blobs(rows=80)[:2])
    found = [[trial.params, trial.value] for trial in model.study_.trials]
    assert found == PUBLISHED_TRIALS[preset]


def test_an_estimator_resumes_its_study_after_the_portfolio_changed(tmp_path, monkeypatch):
    whole = AutoPUClassifier(n_trials=5).fit(X, S)
    AutoPUClassifier(n_trials=2, storage=tmp_path).fit(X, S)
    change_auto(monkeypatch)
    assert AutoPUClassifier(n_trials=5, storage=tmp_path).fit(X, S).summary_ == whole.summary_
    assert AutoPUClassifier(n_trials=1).fit(X, S).best_params_ != whole.study_.trials[0].params


def test_a_format_1_study_resumes_after_auto_changed(tmp_path, monkeypatch):
    def resumed(folder):
        folder.mkdir()
        (folder / "study.db").write_bytes(gzip.decompress(FORMAT_1_STUDIES.read_bytes()))
        with opened(folder, "auto") as study:
            table = study.table()
        submit(folder, "auto", data=table, preset="auto", population=None, trials=36)
        work(folder, "auto")
        with pytest.raises(InputError, match=r"population \(stored 32, given 8\)"):
            submit(folder, "auto", data=table, preset="auto", population=8)
        return trials(folder, "auto")

    before = resumed(tmp_path / "before")
    change_auto(monkeypatch, sampler="ga", population=9)
    assert len(before) == 36
    assert fingerprint(resumed(tmp_path / "after")) == fingerprint(before)


def test_a_changed_classifier_stops_only_the_studies_and_rows_that_can_use_it(
    tmp_path, monkeypatch
):
    def keys():
        return [Search.of({"preset": name}).definition for name in ("ga-1", "auto", "nas")]

    before = keys()
    submit(tmp_path, "with", trials=2)
    submit(tmp_path, "without", preset="auto", trials=2)
    monkeypatch.setitem(vars(classifier_spec("adaboost")), "version", 2)
    with pytest.raises(InputError, match=r"needs classifier adaboost 1 \(here 2\)"):
        work(tmp_path, "with")
    work(tmp_path, "without")
    assert status(tmp_path, "without")["reproducible"]
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, True, True]


def test_an_experiments_key_follows_the_recipe(monkeypatch):
    def key(**entry):
        return json.dumps(Search.of({"preset": "auto", "population": 32, **entry}).definition)

    keys = [key(), key(mutation_rate=0.3), key(only={"family": ["bagging"]})]
    space = SPACES[PRESETS["auto"].settings.space]
    monkeypatch.setitem(SPACES, PRESETS["auto"].settings.space, replace(space, portfolio=()))
    assert len({*keys, key()}) == 4


def test_an_experiment_sets_a_samplers_own_settings(tmp_path):
    submit(tmp_path, preset="ebo-1", sampler_options={"n_explorers": 2}, trials=12)
    submit(tmp_path, "usual", preset="ebo-1", trials=12)
    for name in ("s", "usual"):
        work(tmp_path, name)
    assert fingerprint(trials(tmp_path)[:6]) == fingerprint(trials(tmp_path, "usual")[:6])
    assert fingerprint(trials(tmp_path)) != fingerprint(trials(tmp_path, "usual"))
    with pytest.raises(InputError, match="the ga sampler has no n_explorers"):
        Search.of({"preset": "ga-1", "n_explorers": 2})
    with pytest.raises(InputError, match="mutation_rate is 2"):
        Search.of({"preset": "ga-1", "mutation_rate": 2})


def test_a_large_random_start_leaves_the_search_its_places_in_the_ensemble():
    recipe = Request.of("ebo-1", population=250, final_model="ensemble").recipe
    tried = [
        StoredTrial(number, attrs={"fold_scores": []}, value=number / 1000) for number in range(400)
    ]
    chosen = [trial.number for trial in candidate_trials(recipe, tried)]
    assert chosen == [*range(149, 250), *range(301, 400)]


def test_the_papers_winner_is_the_lexicographic_elite():
    recipe = Request.of("ga-paper").recipe
    assert recipe.space == SPACES["base"]
    differs = []
    for seed in range(4):
        quick = {f"classifier_{phase}": ["lda", "gaussian_nb"] for phase in ("1a", "1b", "2")}
        model = AutoPUClassifier("ga-paper", 24, population=8, only=quick, random_state=seed)
        study = model.fit(*blobs(gap=1.2, seed=seed)[:2]).study_
        assert model.best_params_ == lexicographic_elite(study.trials, 8).params
        differs.append(model.best_score_ < study.best_value)
    assert any(differs)
    assert study.direction == optuna.study.StudyDirection.MAXIMIZE
