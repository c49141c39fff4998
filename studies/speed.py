"""engine="fast" against engine="sklearn": each classifier, single configurations, whole searches.

Run on an idle machine from the repository's top folder: python -m studies.speed
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median, variance

import numpy as np
import optuna
import pandas as pd

from autopu_optuna.classifiers import CLASSIFIER_NAMES, ENGINES, fit_classifier
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.tables import Dataset
from autopu_optuna.workers import jobs
from studies.bench_tables import table
from studies.markdown import RESULTS, markdown_table, write_result
from tests import made_up

AUTOPU = [sys.executable, "-m", "autopu_optuna"]
TABLES = ("wine", "wisconsin", "wide")
# Folds of the reference that are timed for each search: without the cascade, and with it.
SAMPLED = {False: 24, True: 4}
CONFIGURATIONS = 25
Row = dict[str, object]


def cpu_seconds(work: Callable[[], object], repeat_for: float = 0.0) -> float:
    """The median of the runs that fill `repeat_for` seconds, and of one at least."""
    times: list[float] = []
    while not times or sum(times) < repeat_for:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def fit_and_predict(name: str, engine: str, X: np.ndarray, y: np.ndarray) -> None:
    fit_classifier(name, X, y, seed=0, engine=engine).probability(X)


def classifiers() -> list[Row]:
    rows: dict[str, Row] = {name: {"classifier": name} for name in CLASSIFIER_NAMES}
    for title in (*TABLES, "tall"):
        X, y = table(title)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        for name, row in rows.items():
            fast, stock = (
                cpu_seconds(partial(fit_and_predict, name, engine, X, y), 0.1) for engine in ENGINES
            )
            row[f"{title} {len(X)} x {X.shape[1]}"] = (
                f"{1000 * stock:,.1f} / {1000 * fast:,.2f} = {stock / fast:.1f}"
            )
    return list(rows.values())


def problem(title: str, engine: str) -> Problem:
    """With no memo, so that nothing is reused."""
    data = Dataset.from_arrays(*table(title))
    return made_up.problem(data, engine=engine)


def fold_seconds(on: Problem, genes: dict, index: int) -> float:
    fold = on.fold(index % FOLDS, on.encoding(genes))

    def run() -> str | None:
        try:
            learn(fold.training, genes).predictor.probability(fold.X_held_out)
        except ImpossibleFit as reason:  # It scores 0 in a search, having cost what it cost.
            return str(reason)
        return None

    return cpu_seconds(run)


def configurations() -> list[Row]:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn, rows = [suggest(SPACES["base"], study.ask()) for _ in range(CONFIGURATIONS)], []
    for title in TABLES:
        fast, stock = (
            FOLDS * np.array([fold_seconds(on, genes, i) for i, genes in enumerate(drawn)])
            for on in (problem(title, engine) for engine in ENGINES)
        )
        rows.append(
            {
                "table": title,
                "median, sklearn (s)": f"{np.median(stock):.2f}",
                "median, fast (s)": f"{np.median(fast):.3f}",
                "median ratio": f"{np.median(stock / fast):.0f}",
                "ratio of totals": f"{stock.sum() / fast.sum():.0f}",
            }
        )
    return rows


def run_fit(title: str, preset: str, folder: Path, *options: str) -> list[optuna.trial.FrozenTrial]:
    X, labelled = table(title)
    pd.DataFrame(X).add_prefix("x").assign(s=labelled).to_csv(folder / "table.csv", index=False)
    arguments = ["table.csv", "--label", "s", "--preset", preset, "--workers", "1", "--out", "."]
    subprocess.run(
        [*AUTOPU, "fit", *arguments, *options], cwd=folder, check=True, stdout=sys.stderr
    )
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db").trials


def reference_seconds(title: str, distinct: list[dict]) -> tuple[float, float]:
    """An estimate of the reference's time for these configurations, and its standard error."""
    stock, rng, total, error = problem(title, "sklearn"), np.random.default_rng(0), 0.0, 0.0
    for cascade, count in SAMPLED.items():
        if stratum := [g for g in distinct if ("deep_forest" in g.values()) == cascade]:
            drawn = rng.integers(len(stratum), size=count)
            times = [FOLDS * fold_seconds(stock, stratum[at], i) for i, at in enumerate(drawn)]
            total += len(stratum) * fmean(times)
            error += len(stratum) ** 2 * variance(times) / count
    return total, math.sqrt(error)


def children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def searches() -> list[Row]:
    rows: list[Row] = []
    for title in TABLES:
        for preset in ("bo-1", "ebo-1", "ga-1"):
            with tempfile.TemporaryDirectory() as folder:
                start = children_seconds()
                trials = run_fit(title, preset, Path(folder))
                fast = children_seconds() - start
            distinct = [trial.params for trial in trials if "repeat_of" not in trial.user_attrs]
            stock, error = reference_seconds(title, distinct)
            rows.append(
                {
                    "table": title,
                    "search": preset,
                    "distinct configurations": len(distinct),
                    "sklearn, estimated (s)": f"{stock:,.0f} ± {error:,.0f}",
                    "fast (s)": f"{fast:.1f}",
                    "of which in trials": f"{sum(t.user_attrs['seconds'] for t in trials):.1f}",
                    "ratio": f"{stock / fast:.0f} ± {error / fast:.0f}",
                }
            )
            print(rows[-1], file=sys.stderr, flush=True)
    return rows


def start_up() -> list[Row]:
    helps, firsts = [], []
    for _ in range(5):
        start = time.time()
        subprocess.run([*AUTOPU, "--help"], check=True, stdout=subprocess.DEVNULL)
        helps.append(time.time() - start)
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            [trial] = run_fit("wisconsin", "ebo-1", Path(folder), "--trials", "1")
            written = Path(folder, "table.csv").stat().st_mtime  # Just before the command starts.
        firsts.append(trial.datetime_complete.timestamp() - written)
    return [
        {"until": "`autopu --help` ends", "median seconds": f"{median(helps):.2f}"},
        {"until": "`autopu fit` has stored a trial", "median seconds": f"{median(firsts):.2f}"},
    ]


PARTS = {
    "classifiers": (
        classifiers,
        "CPU milliseconds for one fit and one prediction of the same rows: sklearn / fast = ratio.",
    ),
    "configurations": (
        configurations,
        f"CPU seconds for each of the same {CONFIGURATIONS} random configurations of the base "
        "space, with no cache: five times the time of one fold.",
    ),
    "searches": (
        searches,
        "CPU seconds. The fast side is a whole `autopu fit` with one worker and cold caches: "
        "start-up, SQLite, sampler, refit and report included. The reference would take hours, so "
        f"it is estimated for the same distinct configurations, from {SAMPLED[False]} random folds "
        f"of those without the cascade and {SAMPLED[True]} of those with it (± one standard "
        "error). It is charged for its fits alone.",
    ),
    "start-up": (start_up, "Wall-clock time on Wisconsin, with the kernels compiled."),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    jobs.warm_up()
    for name in CLASSIFIER_NAMES:  # Imports are no part of a fit.
        if name != "deep_forest":
            fit_and_predict(name, "sklearn", *table("wine"))
    for name in parser.parse_args().part or PARTS:
        measure, method = PARTS[name]
        with one_blas_thread():
            rows = measure()
        command = f"python -m studies.speed --part {name}"
        path = RESULTS / f"speed-{name}.md"
        write_result(path, f"Speed: {name}", command, method, markdown_table(rows))


if __name__ == "__main__":
    main()
