"""Run the folds that the results file lacks."""

import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout
from sklearn.metrics import average_precision_score

from autopu_optuna.arrays import Flags
from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.evaluation.entries import content_key, inside
from autopu_optuna.evaluation.estimators import Estimator
from autopu_optuna.evaluation.experiment import Experiment, Method
from autopu_optuna.evaluation.grid import OuterFold, load_tables, outer_folds, table_keys
from autopu_optuna.evaluation.records import Records, Row
from autopu_optuna.evaluation.reviewing import FIRST_CHECKS, simulate
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.splits import SIGNAL_TOP, TOP, Claims, Predictions, Split, split
from autopu_optuna.evaluation.whole_tables import MEASURES
from autopu_optuna.metrics.scores import auc
from autopu_optuna.permissions import create_restricted
from autopu_optuna.storage.sqlite_file import restrict_storage
from autopu_optuna.tables import Dataset
from autopu_optuna.workers import jobs

_ERROR_CHARACTERS = 300


class Run:
    """Creating it checks every table and method, so that no mistake surfaces after hours."""

    def __init__(
        self, experiment: Experiment, options: RunOptions, say: Callable[[str], None]
    ) -> None:
        self._options, self._say = options, say
        self._records = Records(experiment.results)
        self._tables = load_tables(experiment)
        # Searches follow one another, because idle runners do not keep their cache for long.
        self._methods = sorted(experiment.methods, key=lambda m: not isinstance(m.learner, Search))
        self._folds = outer_folds(experiment, table_keys(self._tables))
        self._failed: set[str] = set()
        rows = self._records.rows()
        wanted = [(fold, method) for fold in self._folds for method in self._suited(fold)]
        lacking = [method for fold, method in wanted if self._lacks(rows, fold.key(method))]
        self._check_shortlists(lacking)
        self._prepare([method for method in self._methods if method in lacking])
        create_restricted(experiment.results, experiment.files)
        if options.storage and options.storage.file:
            restrict_storage(options.storage.file, experiment.files)
        for name, table in self._tables.items():
            for warning in table.table.warnings:
                say(f"warning: dataset {name!r}: {warning}")
        if skipped := len(self._folds) * len(self._methods) - len(wanted):
            say(f"{skipped} rows are left out, as their tables are too small for them")
        say(f"{len(lacking)} of {len(wanted)} rows are still to run")

    def finish(self) -> int:
        """Returns the number of rows that failed."""
        try:
            self._run_folds()
        finally:
            self._options.close_rivals()
        return len(self._failed)

    def _suited(self, fold: OuterFold) -> list[Method]:
        return [each for each in self._methods if fold.suits(each, self._tables[fold.dataset])]

    def _run_folds(self) -> None:
        # A process takes all methods of a fold, for the sake of its cache. It passes over a fold
        # that another process holds, and at the end waits for it, in case that process dies.
        waiting = deque((fold, 0) for fold in self._folds)
        while waiting:
            fold, timeout = waiting.popleft()
            keys, rows = [fold.key(method) for method in self._suited(fold)], self._records.rows()
            if not any(self._lacks(rows, key) for key in keys):
                continue
            try:
                claim = self._records.lock(content_key(keys)).acquire(timeout)
            except Timeout:
                waiting.append((fold, -1))
                continue
            with claim:
                self._run_fold(fold)

    def _lacks(self, rows: dict[str, Row], key: str) -> bool:
        if (row := rows.get(key)) is None or row["error"]:
            return key not in self._failed
        return self._options.timed and row["cache"] in ("shared", "storage")

    def _check_shortlists(self, methods: list[Method]) -> None:
        """With one fold, a dataset that brings no test rows is judged by shortlists alone."""
        has_no_test = any(f.folds == 1 and not self._tables[f.dataset].split for f in self._folds)
        is_whole = all(f.folds == 1 and not self._tables[f.dataset].split for f in self._folds)
        for method in () if is_whole else methods:
            if method.review:
                raise InputError(
                    f"method {method.name!r} reviews a whole table with true classes: set "
                    "folds = 1, and leave out any species"
                )
        for method in methods if has_no_test else ():
            if not method.learner.makes_shortlist:
                raise InputError(f"method {method.name!r} makes no shortlist: give 2 folds or more")

    def _prepare(self, methods: list[Method]) -> None:
        for method in methods:
            with inside(f"method {method.name!r}"):
                method.learner.check(self._options)
        if any(method.learner.is_ours for method in methods):
            self._say("loading the kernels; the first run compiles them")
            jobs.warm_up()  # Or the first method's CPU time would include it.

    def _run_fold(self, fold: OuterFold) -> None:
        self._options.searches.clear()
        benchmark, searched = self._tables[fold.dataset], False
        place = {name: getattr(fold, name) for name in ("hiding", "seed", "fold", "folds")}
        place |= {"count": fold.known, "negatives": fold.known_negatives}
        table = benchmark.table
        rows = benchmark.split or split(table, share=fold.hidden, known=benchmark.known, **place)
        hides_none = benchmark.split or benchmark.known is not None
        title = f"{fold.dataset}, seed {fold.seed}, fold {fold.fold + 1}" if hides_none else fold
        for method in self._suited(fold):
            key = fold.key(method)
            with self._records.lock(key):
                if not self._lacks(self._records.rows(), key):
                    continue
                row = {"key": key, "method": method.name, "definition": method.key, **asdict(fold)}
                if fold.known:
                    row["hidden"] = None
                try:
                    options = self._options.for_row(key, searched)
                    predictions = _predictions(method, table, rows, fold, options)
                    row |= measures(table, rows, predictions)
                except (Exception, SystemExit) as error:  # noqa: BLE001 - recorded and run again
                    row["error"] = _described(error)
                    self._failed.add(key)
                searched |= isinstance(method.learner, Search)
                self._records.append(row)
            self._say(f"{title}, {method.name}: {_outcome(row)}")


def _predictions(
    method: Method, table: Dataset, rows: Split, fold: OuterFold, options: RunOptions
) -> Predictions:
    exercise, learner = rows.exercise(table, fold.seed, fold.fold), method.learner
    if isinstance(learner, Estimator) or learner.review is None:
        return learner.predict(exercise, options)
    reviewer = learner.reviewer(replace(exercise, check=None), options)
    return simulate(learner.review, reviewer, rows, table.labelled[rows.training])


def measures(table: Dataset, rows: Split, predictions: Predictions) -> dict[str, Any]:
    """The predictions against the true classes."""
    truth, called = table.labelled[rows.test], predictions.predicted
    if not called.shape == predictions.scores.shape == truth.shape:
        raise AutoPUError(f"{len(truth)} test rows got predictions of shape {called.shape}")
    measured = {
        "tp": np.count_nonzero(truth & called),
        "fp": np.count_nonzero(~truth & called),
        "fn": np.count_nonzero(truth & ~called),
        "tn": np.count_nonzero(~truth & ~called),
        "cpu_seconds": round(predictions.cpu_seconds, 3),
        "training_rows": len(rows.training),
    }
    if len(truth):
        measured["average_precision"] = round(average_precision_score(truth, predictions.scores), 4)
        measured["auc"] = round(auc(truth, predictions.scores), 4)
    if not rows.knows_training:
        return measured | predictions.details | {"estimates": None}
    positive = table.labelled[rows.training]
    return measured | {
        "hidden_positives": np.count_nonzero(positive & ~rows.labelled),
        "share_of_positives": round(float(positive.mean()), 4),
        "share_in_unlabelled": round(float(positive[rows.unlabelled].mean()), 4),
        **_shortlist_measures(positive, predictions),
        "figures": predictions.claims and judged(predictions.claims, positive),
        **predictions.details,
    }


def judged(claims: Claims, positive: Flags) -> dict[str, Any]:
    """Each range as its truth and its ends. `positive` has the training rows' true classes."""
    listed = positive[claims.shortlist]
    truths: dict[str, float] = {name: positive[rows].sum() for name, rows in claims.tops.items()}
    truths["share_of_positives"] = positive.mean()
    truths["progress_recall"] = 1 - listed.sum() / positive.sum()
    ranges = {
        name: [round(float(value), 5) for value in (truths[name], *ends)]
        for name, ends in claims.ranges.items()
    }
    lift = listed[:SIGNAL_TOP].mean() / listed.mean() if listed.any() else 0
    return {"ranges": ranges, "signal": claims.signal, "top_lift": round(float(lift), 3)}


def _shortlist_measures(positive: Flags, predictions: Predictions) -> dict[str, Any]:
    """`positive` has the training rows' true classes."""
    if predictions.shortlist is None or not (found := positive[predictions.shortlist]).any():
        return {}
    precisions = found.cumsum() / np.arange(1, len(found) + 1)
    measured = {"shortlist_average_precision": round(float(precisions[found].mean()), 4)}
    measured["hits"] = int(found[:TOP].sum())
    if (checked := predictions.checked) is None:
        return measured
    hits = {"found": int(positive[checked].sum()), "found_at_top": int(found[: len(checked)].sum())}
    return measured | {"checked": len(checked), **hits}


def _described(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS]
    return f"{what} ({Path(place.filename).name}, line {place.lineno})"


def _outcome(row: Row) -> str:
    if "error" in row:
        return f"failed ({row['error']})"
    if "stops" in (figures := row.get("figures") or {}):
        names = {"loss": "loss", "found_first": f"found in {FIRST_CHECKS} checks"}
        given = (f"{text} {figures[name]:g}" for name, text in names.items() if name in figures)
        figure = ", ".join(given) or "reviewed"
    elif row["folds"] > 1:
        figure = f"F-measure {2 * row['tp'] / (2 * row['tp'] + row['fp'] + row['fn']):.3f}"
    else:
        found = (f"{text} {row[name]:g}" for name, text in MEASURES.items() if name in row)
        figure = ", ".join(found).lower() or "no shortlist"
    return f"{figure} in {row['cpu_seconds']:.1f} CPU seconds"
