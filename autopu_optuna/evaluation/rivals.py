"""Other libraries as methods. Each runs in a process, and an environment, of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.data.task import Label, labels_of
from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.entries import check_keys, typed
from autopu_optuna.evaluation.reviewing import Review
from autopu_optuna.evaluation.rival_process import ONE_THREAD, RivalProcess, failure
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import Exercise, Predictions
from autopu_optuna.inference.aims import TARGET_RECALL
from autopu_optuna.tables.contents import places
from autopu_optuna.validation import check_choice

_PACKAGES = {"tpot": "tpot", "elkan-noto": "pulearn", "pu-bagging": "pulearn"}
# These take the table as it is, and also make a shortlist.
_TABLE_RIVALS = {
    "lightgbm": "lightgbm",
    "linear": "sklearn",
    "lightgbm-and-linear": "lightgbm",
    "flaml": "flaml",
    "maxent": "elapid",
    "centroid": "sklearn",
    "walk": "sklearn",
    "neighbours": "sklearn",
    "asreview": "asreview",
}
_PACKAGES |= _TABLE_RIVALS


@dataclass(frozen=True)
class Rival:
    name: str
    params: dict[str, Any]
    review: Review | None = None
    is_ours: ClassVar[bool] = False

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Rival":
        check_keys(entry, ("rival", "params", "review"))
        check_choice("rival", entry["rival"], _PACKAGES)
        name, review = entry["rival"], Review.of(entry)
        if name == "asreview":
            if "params" in entry:
                raise InputError("asreview runs with its default model: remove `params`")
            review = review or Review()
        elif review:
            raise InputError(f"{name} learns nothing from checks: remove `review`")
        return cls(name, typed("params", entry.get("params", {}), dict), review)

    @property
    def definition(self) -> dict[str, Any]:
        review = {"review": vars(self.review)} if self.review else {}
        return {"rival": self.name, "params": self.params, **review}

    @property
    def package(self) -> str:
        return _PACKAGES[self.name]

    @property
    def makes_shortlist(self) -> bool:
        return self.name in _TABLE_RIVALS

    @property
    def _environment(self) -> str:
        return "rivals" if self.name in _TABLE_RIVALS else self.package

    def _python(self, options: RunOptions) -> str:
        return options.pythons.get(self._environment) or sys.executable

    def check(self, options: RunOptions) -> None:
        python = self._python(options)
        probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{self.package}'))"
        cure = f"give its Python with --{self._environment}-python, or leave it out with --skip"
        try:
            status = subprocess.run([python, "-c", probe], capture_output=True).returncode
        except OSError as error:
            raise InputError(f"cannot run {python} ({error.strerror}): {cure}") from None
        if status:
            raise InputError(f"{python} has no {self.package}: {cure}")

    def _order(self, exercise: Exercise) -> dict[str, Any]:
        named = {"name": self.name, "params": self.params, "package": self.package}
        return named | {"seed": exercise.seed}

    def predict(self, exercise: Exercise, options: RunOptions) -> Predictions:
        python, order = self._python(options), self._order(exercise)
        if self.makes_shortlist:
            answer = options.rival_process(python).ask(order, _table(exercise))
        else:
            answer = _ask_once(python, order, _matrices(exercise))
        spent, shortlist = float(answer["cpu_seconds"]), answer.get("shortlist")
        if shortlist is not None and exercise.training.negative is not None:
            shortlist = shortlist[~exercise.training.negative[shortlist]]
        return Predictions(answer["scores"], answer["predicted"], spent, {}, shortlist)

    def reviewer(self, exercise: Exercise, options: RunOptions) -> "RivalReviewer":
        if exercise.training.negative is None:
            raise InputError(f"{self.name} needs a negative to start from: set known_negatives = 1")
        if not any(column.has_words for column in exercise.training.schema.columns):
            raise InputError(f"{self.name} reads only text, and this table has none: --skip it")
        process = options.rival_process(self._python(options))
        return RivalReviewer(process, self._order(exercise), exercise)


class RivalReviewer:
    """The program gets the table with the first labels, and after that the labels alone."""

    def __init__(self, process: RivalProcess, order: dict[str, Any], exercise: Exercise) -> None:
        self._process, self._order = process, order
        self._labels, self._unsent = labels_of(exercise.training), _table(exercise)
        self.cpu_seconds, self.details, self.target_recall = 0.0, dict[str, Any](), TARGET_RECALL

    def propose(self, count: int) -> Indices:
        answer = self._process.ask(self._order, self._unsent | {"labels": self._labels})
        self._unsent = {}
        self.cpu_seconds += float(answer["cpu_seconds"])
        return answer["shortlist"][:count]

    def record(self, rows: Indices, results: Flags) -> None:
        self._labels[rows] = np.where(results, Label.POSITIVE, Label.NEGATIVE)

    def progress(self) -> None:
        return None


def _ask_once(python: str, order: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """In a process of its own, because these rivals leave threads and ports behind."""
    program = Path(__file__).with_name("rival_program.py")
    with tempfile.TemporaryDirectory() as folder:
        given, answered = Path(folder, "exercise.npz"), Path(folder, "predictions.npz")
        np.savez(given, **arrays)
        # Isolated, so that the program's own folder shadows no module of the rival's.
        command = [python, "-I", str(program), json.dumps(order), str(given), str(answered)]
        ended = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True)
        if ended.returncode:
            raise failure(order["name"], ended.returncode, ended.stderr)
        with np.load(answered) as answer:
            return dict(answer)


def _matrices(exercise: Exercise) -> dict[str, Any]:
    X, X_test = exercise.standardised()
    return {"X": X, "s": exercise.training.labelled.astype(int), "X_test": X_test}


def _table(exercise: Exercise) -> dict[str, Any]:
    """The training rows and then the test rows. A text, set or node is its place in a list."""
    table = exercise.training
    values, columns = np.vstack([table.values, exercise.test_values]), []
    links: dict[str, Any] = {}
    for at, column in enumerate(table.schema.columns):
        texts = column.categories if column.has_words else None
        if column.is_content:
            values[:, at] = np.where(np.isnan(values[:, at]), np.nan, places(values[:, at]))
        if column.has_strings:
            texts = table.contents[at]
        if column.kind == "links":
            links |= {f"{name} {at}": own for name, own in table.contents[at].arrays().items()}
        columns.append({"kind": column.kind, "texts": texts})
    # Ecologists give a model without a bias column only the visited sites as its background.
    is_used = np.ones(len(table.labelled), bool)
    if table.bias is not None and exercise.check is None:
        is_used = table.bias.values[:, 0] > 0
    described = np.frombuffer(json.dumps(columns).encode(), np.uint8)
    needs_shortlist = exercise.check is not None
    return {
        **links,
        "values": values,
        "columns": described,
        "s": table.labelled,
        "is_used": is_used,
        "needs_shortlist": needs_shortlist,
    }
