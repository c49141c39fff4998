"""Checks of the entries in an experiment's TOML file."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from autopu_optuna.errors import InputError

_KINDS = {str: "text in quotes", dict: "a table", list: "a list", int: "a whole number"}


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def typed(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{name} is {value!r}: give {_KINDS[kind]}")
    return value


def check_keys(entry: Mapping[str, Any], known: Collection[str]) -> None:
    for key in entry:
        if key not in known:
            raise InputError(f"unknown key {key!r}: choose from {', '.join(known)}")


def kind_of(entry: Any, kinds: Collection[str]) -> str:
    """The one key of `kinds` that the entry has."""
    found = [kind for kind in kinds if kind in typed("it", entry, dict)]
    if len(found) != 1:
        raise InputError(f"give exactly one of the keys {', '.join(kinds)}")
    return found[0]


def content_key(*parts: Any) -> str:
    """Results files outlive versions, so this must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]
