"""An experiment's definition, read from its TOML file."""

import tomllib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.datasets import Source, sources
from autopu_optuna.evaluation.entries import check_keys, content_key, inside, kind_of, typed
from autopu_optuna.evaluation.estimators import Estimator
from autopu_optuna.evaluation.reviewing import Review
from autopu_optuna.evaluation.rivals import Rival
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.splits import HIDINGS
from autopu_optuna.features.shape import ANY_SHAPE
from autopu_optuna.validation import MAX_SEED, check_choice, whole_number

_LABELS = ("hidden", "known", "known_negatives", "hiding")
_KEYS = ("title", "results", *_LABELS, "seeds", "folds", "methods", "datasets")
_KINDS = ("preset", "baseline", "estimator", "rival")


@dataclass(frozen=True)
class Method:
    """`key` depends on what the method computes, and not on its name.

    `auto` computes otherwise on a table that is not small and plain.
    """

    name: str
    key: str
    key_if_not_plain: str
    learner: Search | Estimator | Rival

    @property
    def checks(self) -> int:
        return self.learner.checks if isinstance(self.learner, Search) else 0

    @property
    def review(self) -> Review | None:
        return None if isinstance(self.learner, Estimator) else self.learner.review


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    results: Path
    shares: list[float]
    hidings: list[str]
    seeds: list[int]
    folds: int
    methods: list[Method]
    sources: list[Source]
    known_counts: list[int]
    known_negatives: int

    @property
    def amounts(self) -> list[tuple[float, int | None]]:
        """Each share to hide, or else the count of positives to leave labelled."""
        counts: list[tuple[float, int | None]] = [(0.0, count) for count in self.known_counts]
        return counts + [(share, None) for share in self.shares]

    @property
    def files(self) -> list[Path]:
        """Those that the datasets are read from."""
        return [source.file for source in self.sources if source.file]

    def select(
        self, methods: Sequence[str] = (), skip: Sequence[str] = (), datasets: Sequence[str] = ()
    ) -> "Experiment":
        """The part with these names. No names means all."""
        for name in (*methods, *skip):
            check_choice("method", name, [method.name for method in self.methods])
        for name in datasets:
            known = [source.name for source in self.sources] + self.collections
            check_choice("dataset", name, [name for name in known if name])
        kept = [m for m in self.methods if m.name not in skip and _among(methods, m.name)]
        if not kept:
            raise InputError("no method is left: skip fewer")
        tables = [s for s in self.sources if _among(datasets, s.name, s.collection)]
        return replace(self, methods=kept, sources=tables)

    def select_labels(
        self,
        known: Sequence[int] = (),
        hidden: Sequence[float] = (),
        hidings: Sequence[str] = (),
        seeds: Sequence[int] = (),
    ) -> "Experiment":
        """The part with these values. `known` and `hidden` choose from one list, `amounts`."""
        counts = _chosen("known", known, self.known_counts)
        shares = _chosen("hidden", hidden, self.shares)
        return replace(
            self,
            known_counts=counts if known or not hidden else [],
            shares=shares if hidden or not known else [],
            hidings=_chosen("hiding", hidings, self.hidings),
            seeds=_chosen("seed", seeds, self.seeds),
        )

    @property
    def collections(self) -> list[str]:
        return list(dict.fromkeys(source.collection for source in self.sources))


def read_experiment(path: Path, data: Path | None = None) -> Experiment:
    """`data` is the folder of the tables' files: by default `data`, beside the file."""
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): give a TOML file") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    with inside(str(path)):
        check_keys(entries, _KEYS)
        results = typed("results", entries.get("results", f"results/{path.stem}.csv"), str)
        hidings = _values(entries, "hiding", "random")
        for hiding in hidings:
            check_choice("hiding", hiding, HIDINGS)
        counts = _values(entries, "known", None) if "known" in entries else []
        shares = _values(entries, "hidden", 0.4) if "hidden" in entries or not counts else []
        return Experiment(
            name=path.stem,
            title=typed("title", entries.get("title", path.stem), str),
            results=path.parent / results,
            shares=[_share(value) for value in shares],
            known_counts=[whole_number("known", count, 1) for count in counts],
            known_negatives=whole_number("known_negatives", entries.get("known_negatives", 0), 0),
            hidings=hidings,
            seeds=[whole_number("a seed", v, 0, MAX_SEED) for v in _values(entries, "seeds", 0)],
            folds=whole_number("folds", entries.get("folds", 5), 1, 100),
            methods=[_method(*item, path.parent) for item in _section(entries, "methods").items()],
            sources=_sources(_section(entries, "datasets"), data or path.parent / "data"),
        )


def _chosen(name: str, chosen: Sequence[Any], values: list[Any]) -> list[Any]:
    for value in chosen:
        if value not in values:
            cure = f"choose from {', '.join(map(str, values))}" if values else "leave it out"
            raise InputError(f"the experiment has no --{name} {value}: {cure}")
    return [value for value in values if not chosen or value in chosen]


def _among(chosen: Collection[str], *names: str) -> bool:
    return not chosen or any(name in chosen for name in names)


def _values(entries: dict[str, Any], name: str, default: Any) -> list[Any]:
    given = entries.get(name, default)
    values = given if isinstance(given, list) else [given]
    if not values or any(values.count(value) > 1 for value in values):
        raise InputError(f"{name} is {given!r}: give at least one value, and each only once")
    return values


def _share(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1:
        raise InputError(f"hidden has {value!r}: give shares from 0 to below 1, such as 0.4")
    return float(value)


def _section(entries: dict[str, Any], name: str) -> dict[str, Any]:
    if not entries.get(name):
        raise InputError(f"it names no {name}: add a [{name}] table")
    return typed(name, entries[name], dict)


def _method(name: str, entry: Any, folder: Path) -> Method:
    with inside(f"method {name!r}"):
        kind = kind_of(entry, _KINDS)
        learner = _learner(kind, {k: v for k, v in entry.items() if k != "revision"}, folder)
        other = learner.for_table(ANY_SHAPE) if isinstance(learner, Search) else learner
        keys = [
            content_key(each.definition, entry.get("revision"))[:12] for each in (learner, other)
        ]
        return Method(name, keys[0], keys[1], learner)


def _learner(kind: str, entry: dict[str, Any], folder: Path) -> Search | Estimator | Rival:
    if kind == "preset":
        return Search.of(entry)
    return Rival.of(entry) if kind == "rival" else Estimator.of(entry, folder)


def _sources(section: dict[str, Any], data: Path) -> list[Source]:
    found: list[Source] = []
    for name, entry in section.items():
        with inside(f"dataset {name!r}"):
            found += sources(name, entry, data)
    name, count = Counter(source.name for source in found).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} datasets are named {name!r}: rename or remove one")
    return found
