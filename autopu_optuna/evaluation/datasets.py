"""Fully labelled tables: a user's files, scikit-learn's own, and `make_classification` recipes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets as bundled

from autopu_optuna.checks import check_choice
from autopu_optuna.errors import InputError, options_spelled
from autopu_optuna.evaluation.entries import check_keys, inside, kind_of, typed
from autopu_optuna.tables import Dataset, ReadOptions, read_dataset

_READING = {
    "sheet": str,
    "header": int,
    "decimal": str,
    "date_order": str,
    "encoding": str,
    "separator": str,
}
_FILE_KEYS = ("label", "positive", "drop", "categorical", "missing", *_READING)
_SPELLINGS = {key: f"`{key}`" for key in _FILE_KEYS}
_KEYS = {
    "file": _FILE_KEYS,
    "folder": _FILE_KEYS,
    "sklearn": ("positive",),
    "make_classification": (),
}
_BUNDLED = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True)
class Source:
    """Where a table comes from. The report compares methods within each `collection`."""

    name: str
    collection: str
    entry: dict[str, Any]
    file: Path | None = None

    def load(self) -> Dataset:
        """The table, in which `labelled` is the true class."""
        with inside(f"dataset {self.name!r}"), options_spelled(_SPELLINGS):
            return self._read()

    def _read(self) -> Dataset:
        if self.file is not None:
            return _from_file(self.file, self.entry)
        if "sklearn" in self.entry:
            return _from_sklearn(self.entry["sklearn"], self.entry.get("positive", 1))
        return _from_recipe(self.entry["make_classification"])


def sources(name: str, entry: Any, data: Path) -> list[Source]:
    """The one table that an entry names, or each CSV file of its folder."""
    kind = kind_of(entry, _KEYS)
    check_keys(entry, (kind, "collection", *_KEYS[kind]))
    typed(kind, entry[kind], dict if kind == "make_classification" else str)
    collection = typed("collection", entry.get("collection", ""), str)
    if kind != "folder":
        return [Source(name, collection, entry, data / entry[kind] if kind == "file" else None)]
    folder = data / entry[kind]
    if not (files := sorted(folder.glob("*.csv"))):
        raise InputError(f"there are no CSV files in {folder}: give their folder with --data")
    return [Source(file.stem, collection, entry, file) for file in files]


def table_key(table: Dataset) -> str:
    """In single precision, because a recipe's last digits depend on the machine's BLAS."""
    with np.errstate(over="ignore"):
        values = np.nan_to_num(table.values.astype("<f4"), nan=-np.inf)
    return hashlib.sha256(values.tobytes() + table.labelled.tobytes()).hexdigest()[:12]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_file(file: Path, entry: dict[str, Any]) -> Dataset:
    if not file.is_file():
        raise InputError(f"there is no file {file}: give its folder with --data")
    reading = {key: typed(key, entry[key], kind) for key, kind in _READING.items() if key in entry}
    return read_dataset(
        file,
        label=typed("label", entry.get("label", "label"), str),
        positive=_listed(entry["positive"]) if "positive" in entry else None,
        drop=[typed("drop", name, str) for name in _listed(entry.get("drop", []))],
        categorical=[
            typed("categorical", name, str) for name in _listed(entry.get("categorical", []))
        ],
        reading=ReadOptions(missing=[*map(str, _listed(entry.get("missing", [])))], **reading),
        true_classes=True,
    )


def _from_sklearn(name: str, positive: Any) -> Dataset:
    check_choice("scikit-learn table", name, _BUNDLED)
    X, y = getattr(bundled, f"load_{name}")(return_X_y=True)
    classes = np.unique(y).tolist()
    if any(value not in classes for value in _listed(positive)):
        raise InputError(f"positive is {positive!r}: choose from the classes {classes}")
    return Dataset.from_arrays(X, np.isin(y, positive))


def _from_recipe(recipe: dict[str, Any]) -> Dataset:
    try:
        X, y = bundled.make_classification(**{"random_state": 0, **recipe})
    except (TypeError, ValueError) as error:
        raise InputError(f"correct the recipe: {error}") from None
    return Dataset.from_arrays(X, y == 1)
