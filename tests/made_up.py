"""Small generated tables, and the command as a real process."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

from autopu_optuna.data.sample import draw_sample
from autopu_optuna.data.task import Task
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.project.project import Project
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.request import Request
from autopu_optuna.storage.location import in_memory
from autopu_optuna.tables import Dataset
from autopu_optuna.workers.runners import Pool
from autopu_optuna.workers.submission import Submission

AUTOPU = [sys.executable, "-m", "autopu_optuna"]


def blobs(rows=120, features=4, positives=40, hidden=15, gap=2.0, seed=0):
    """Features, observed labels and true classes. The first `positives` rows are positive."""
    X = np.random.default_rng(seed).normal(size=(rows, features))
    y = np.arange(rows) < positives
    X[y, :2] += gap
    return X, (np.arange(rows) < positives - hidden).astype(int), y


def dataset(**shape):
    return Dataset.from_arrays(*blobs(**shape)[:2])


def frame(**shape):
    X, s, _ = blobs(**shape)
    table = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    return table.assign(name=[f"{i:03d}" for i in range(len(X))], known=s)


def environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("AUTOPU_")}


def autopu(*arguments):
    command = [*AUTOPU, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)


def problem(data, preset="ebo-1", memo=None, **settings):
    recipe, task = Request.of(preset, **settings).recipe, Task.of(data)
    sample = draw_sample(task, recipe.sampling, recipe.settings.seed)
    return Problem(task.take(sample.rows), sample.folds, recipe, memo=memo)


def fit_result(data, preset="auto", name="s", **options):
    with Pool(1) as pool:
        submission = Submission(name, data, Request.of(preset, **options))
        project = Project.submit(in_memory(), submission)
        with project.database:
            return project.fit(pool, Resources())


def late_labels(seed, rows=3000, drift=0.0):
    """A year of payments, of which 10% are fraud, and the next quarter's.

    Of the frauds, 70% are labelled in the end, after about 45 days. With `drift`, fraud moves from
    one feature to another. Returns the past, its labels, the future, and all true classes.
    """
    rng, total = np.random.default_rng(seed), round(1.25 * rows)
    days, y = np.sort(rng.integers(0, 456, total)), rng.random(total) < 0.1
    X, angle = rng.normal(size=(total, 5)), 0.6 * drift * days / 365
    X[y, :3] += 2.0 * np.column_stack([np.cos(angle), np.full(total, 0.6), np.sin(angle)])[y]
    arrival = days + rng.gamma(6, 7.5, total)
    labelled, past = y & (rng.random(total) < 0.7) & (arrival < 365), days < 365
    table = pd.DataFrame(X, columns=[f"x{i}" for i in range(5)])
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return table[past], labelled[past].astype(int), table[~past], y


WORDS = [
    *("roof", "window", "kitchen", "garden", "storm", "water", "broken", "stolen", "late", "night"),
    *("morning", "road", "garage", "fence", "door", "glass", "pipe", "floor", "ceiling", "wall"),
    *("bicycle", "camera", "phone", "tree"),
]
TRADES = ["roofer", "tailor", "baker", "driver", "nurse", "teacher", "welder", "farmer", "porter"]


def claims(rows=1500, seed=0):
    """Insurance claims, their labels and their true classes.

    A claim is false if its note says "urgently", or if it comes from one of the first agents.
    """
    rng = np.random.default_rng(seed)
    agents, is_urgent = rng.integers(100, size=rows), rng.random(rows) < 0.1
    notes = [" ".join([*rng.choice(WORDS, 6), *["Urgently"] * int(flag)]) for flag in is_urgent]
    table = pd.DataFrame(
        {
            "reference": [f"claim number {row}" for row in range(rows)],
            "note": notes,
            "agent": [f"A{agent}" for agent in agents],
            "trade": [f"{rng.choice(WORDS[:6])} {rng.choice(TRADES)}" for _ in range(rows)],
            "amount": rng.lognormal(size=rows).round(2),
        }
    )
    y = is_urgent | (agents < 5)
    return table, (y & (rng.random(rows) < 0.6)).astype(int), y


def network(rows=400, seed=0):
    """A frame of ids alone, links, terms and true classes. Every tenth gene is in one module."""
    rng, modules = np.random.default_rng(seed), np.arange(rows) % 10
    names = np.array([f"G{row:03d}" for row in range(rows)])
    sources = np.repeat(np.arange(rows), 3)
    within = 10 * rng.integers(rows // 10, size=len(sources)) + modules[sources]
    targets = np.where(rng.random(len(sources)) < 0.8, within, rng.integers(rows, size=len(within)))
    links = pd.DataFrame({"source": names[sources], "target": names[targets]})
    terms = pd.DataFrame({"gene": names[sources], "term": rng.integers(40, size=len(sources))})
    terms.loc[(modules[sources] == 0) & (rng.random(len(sources)) < 0.4), "term"] = 6281
    terms["term"] = terms.term.map("GO:{:07d}".format)
    return pd.DataFrame(index=pd.Index(names, name="gene")), links, terms, modules == 0
