"""Fully labelled tables: a user's files, scikit-learn's own, and `make_classification` recipes."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets as bundled

from autopu_optuna.arrays import Flags
from autopu_optuna.errors import InputError, options_spelled
from autopu_optuna.evaluation.entries import check_keys, inside, kind_of, typed
from autopu_optuna.evaluation.species import BACKGROUNDS, species_names, species_table
from autopu_optuna.evaluation.splits import Split
from autopu_optuna.features.preparer import is_plain
from autopu_optuna.tables import Dataset, ReadOptions, read_dataset
from autopu_optuna.tables.sources import read_table
from autopu_optuna.validation import MAX_SEED, check_choice, flag, whole_number

_READING = {
    "sheet": str,
    "header": int,
    "decimal": str,
    "date_order": str,
    "encoding": str,
    "separator": str,
}
_FILE_KEYS = ("label", "positive", "known", "drop", "categorical", "text", "missing", *_READING)
_LINKED_KEYS = ("id", "gather", "links", "columns", "sets")
_SPELLINGS = {key: f"`{key}`" for key in (*_FILE_KEYS, *_LINKED_KEYS)}
_KEYS = {
    "file": (*_FILE_KEYS, *_LINKED_KEYS, "sample"),
    "folder": (*_FILE_KEYS, "sample"),
    "sklearn": ("positive", "sample"),
    "make_classification": (),
    "species": ("background", "develop"),
}
NOT_PLAIN = "+"  # It ends the key of a table for which `auto` may take its other recipe.
_BUNDLED = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True)
class Benchmark:
    """In `table`, `labelled` is the true class.

    It may bring the positives that are `known`, in place of hiding some, or a whole `split`.
    """

    table: Dataset
    known: Flags | None = None
    split: Split | None = None

    @property
    def key(self) -> str:
        """In single precision, because a recipe's last digits depend on the machine's BLAS."""
        table, column = self.table, self.split.column if self.split else None
        with np.errstate(over="ignore"):
            values = np.nan_to_num(table.values.astype("<f4"), nan=-np.inf)
        parts = [a.tobytes() for a in (values, table.labelled, self.known, column) if a is not None]
        contents = ("texts", *(table.schema.names[at] for at in table.schema.of_kind("links")))
        digests = table.digests() if table.contents else {}
        parts += [digests[name].encode() for name in contents if name in digests]
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12] + NOT_PLAIN * (not is_plain(table))


@dataclass(frozen=True)
class Source:
    """Where a table comes from. The report compares methods within each `collection`."""

    name: str
    collection: str
    entry: dict[str, Any]
    file: Path | None = None
    set_name: str | None = None  # The set whose members are the positives.

    @property
    def has_own_labels(self) -> bool:
        return "known" in self.entry or "species" in self.entry

    def load(self) -> Benchmark:
        return self._loaded

    @cached_property
    def _loaded(self) -> Benchmark:
        """Kept, because the run and its report both need it."""
        with inside(f"dataset {self.name!r}"), options_spelled(_SPELLINGS):
            whole = self._read()
            return _sampled(whole, self.entry["sample"]) if "sample" in self.entry else whole

    def _read(self) -> Benchmark:
        entry = self.entry
        if self.file is None:
            if "sklearn" in entry:
                return Benchmark(_from_sklearn(entry["sklearn"], entry.get("positive", 1)))
            return Benchmark(_from_recipe(entry["make_classification"]))
        if "species" in entry:
            table, split = species_table(self.file, entry["species"], entry["background"])
            return Benchmark(table, split=split)
        if self.set_name is not None:
            return Benchmark(_with_set_as_class(self.file, entry, self.set_name))
        if "known" not in entry:
            return Benchmark(_from_file(self.file, entry))
        label, drop = entry.get("label", "label"), _listed(entry.get("drop", []))
        own = {key: value for key, value in entry.items() if key != "positive"}
        known = _from_file(self.file, own | {"label": entry["known"], "drop": [*drop, label]})
        table = _from_file(self.file, entry | {"drop": [*drop, entry["known"]]})
        if (known.labelled & ~table.labelled).any():
            raise InputError(f"`known` marks rows that {label!r} calls negative: correct one")
        return Benchmark(table, known.labelled)


def sources(name: str, entry: Any, data: Path) -> list[Source]:
    """The one table that an entry names, or each CSV file or species of its folder."""
    kind = kind_of(entry, _KEYS)
    check_keys(entry, (kind, "collection", *_KEYS[kind]))
    typed(kind, entry[kind], dict if kind == "make_classification" else str)
    collection = typed("collection", entry.get("collection", ""), str)
    if kind == "species":
        return _species(name, collection, entry, data / entry[kind])
    entry = entry | {
        key: _paths(data, key, entry[key]) for key in ("gather", "links") if key in entry
    }
    if "sets" in entry:
        return _sets(name, collection, entry, data)
    if kind != "folder":
        return [Source(name, collection, entry, data / entry[kind] if kind == "file" else None)]
    folder = data / entry[kind]
    if not (files := sorted(folder.glob("*.csv"))):
        raise InputError(f"there are no CSV files in {folder}: give their folder with --data")
    return [Source(file.stem, collection, entry, file) for file in files]


def _paths(data: Path, key: str, names: Any) -> list[Path]:
    return [data / typed(key, name, str) for name in _listed(names)]


def _sets(name: str, collection: str, entry: dict[str, Any], data: Path) -> list[Source]:
    """One for each of `count` sets, spread evenly over those whose initials are `initials`."""
    check_keys(wanted := typed("sets", entry["sets"], dict), ("file", "initials", "count"))
    path = data / typed("sets.file", wanted.get("file"), str)
    first, _, last = typed("sets.initials", wanted.get("initials", "A-Z"), str).partition("-")
    names = [each for each in _members(path) if first <= each[:1].upper() <= (last or first)]
    count = min(whole_number("sets.count", wanted.get("count", len(names)), 1), len(names))
    entry = entry | {"sets": path}
    return [
        Source(f"{name}: {each}", collection, entry, data / entry["file"], each)
        for each in (names[at * len(names) // count] for at in range(count))
    ]


@cache
def _members(path: Path) -> dict[str, set[str]]:
    """By name, in order, from a table whose first columns are a set's name and a member's id."""
    table, found = read_table(path, ReadOptions(header=1), []), dict[str, set[str]]()
    for name, member in zip(table.text(0).to_pylist(), table.text(1).to_pylist(), strict=True):
        found.setdefault(name, set()).add(member)
    return dict(sorted(found.items()))


_last_table: dict[str, Dataset] = {}  # All the sets of an entry share one table.


def _with_set_as_class(file: Path, entry: dict[str, Any], name: str) -> Dataset:
    if (key := repr(entry)) not in _last_table:
        _last_table.clear()
        _last_table[key] = _from_file(file, entry)
    table, members = _last_table[key], _members(entry["sets"])[name]
    if table.ids is None:
        raise InputError("`sets` needs `id`")
    return replace(table, labelled=np.array([each in members for each in table.ids]))


def _species(name: str, collection: str, entry: dict[str, Any], folder: Path) -> list[Source]:
    check_choice("background", background := entry.get("background", "random"), BACKGROUNDS)
    return [
        Source(f"{each} {name}", collection, {"species": each, "background": background}, folder)
        for each in species_names(folder, flag("develop", entry.get("develop", False)))
    ]


def _sampled(whole: Benchmark, entry: Any) -> Benchmark:
    """So many rows, of which so many are positive, in the table's order."""
    check_keys(typed("sample", entry, dict), ("rows", "positives", "seed"))
    rows = whole_number("sample.rows", entry.get("rows"), 2)
    positives = whole_number("sample.positives", entry.get("positives"), 1, rows - 1)
    rng = np.random.default_rng(whole_number("sample.seed", entry.get("seed", 0), 0, MAX_SEED))
    truth, parts = whole.table.labelled, []
    for name, mask, count in (
        ("positives", truth, positives),
        ("negatives", ~truth, rows - positives),
    ):
        if mask.sum() < count:
            raise InputError(f"its sample needs {count} {name} of {mask.sum()}: ask for fewer")
        parts.append(rng.permutation(np.flatnonzero(mask))[:count])
    chosen = np.sort(np.concatenate(parts))
    known = None if whole.known is None else whole.known[chosen]
    return Benchmark(whole.table.take(chosen).compacted(), known)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_file(file: Path, entry: dict[str, Any]) -> Dataset:
    if not file.is_file():
        raise InputError(f"there is no file {file}: give its folder with --data")
    reading = {key: typed(key, entry[key], kind) for key, kind in _READING.items() if key in entry}

    def names(key: str) -> list[str]:
        return [typed(key, name, str) for name in _listed(entry.get(key, []))]

    table = read_dataset(
        file,
        id_column=typed("id", entry["id"], str) if "id" in entry else None,
        gather=entry.get("gather", ()),
        links=entry.get("links", ()),
        label=typed("label", entry.get("label", "label"), str),
        positive=_listed(entry["positive"]) if "positive" in entry else None,
        drop=names("drop"),
        categorical=names("categorical"),
        text=names("text"),
        reading=ReadOptions(missing=[*map(str, _listed(entry.get("missing", [])))], **reading),
        true_classes=True,
    )
    if flag("columns", entry.get("columns", True)):
        return table
    if not (kept := [at for at, column in enumerate(table.schema.columns) if column.derivation]):
        raise InputError("without its columns, the table needs `links` or `gather`")
    schema = replace(table.schema, columns=tuple(table.schema.columns[at] for at in kept))
    contents = {new: table.contents[old] for new, old in enumerate(kept) if old in table.contents}
    return replace(table, schema=schema, values=table.values[:, kept], contents=contents)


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
