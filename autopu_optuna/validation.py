"""Validate single settings. Each InputError names the setting and the cure."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from autopu_optuna.errors import InputError

MAX_SEED = 2**32 - 1
_MAX_SECONDS = 1e9


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | Real) or value not in choices:
        raise InputError(f"unknown {name} {value!r}: choose from {', '.join(map(str, choices))}")


def flag(name: str, value: Any) -> bool:
    # NumPy's booleans are no numbers, and the text "false" would count as true.
    if str(value) not in ("True", "False", "1", "0") or isinstance(value, str):
        raise InputError(f"{name} is {value!r}: give true or false")
    return bool(value)


def whole_number(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if not (_is_number(value) and isinstance(value, Integral) and low <= int(value) <= high):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise InputError(f"{name} is {value!r}: give a whole number {span}")
    return int(value)


def positive_number(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 < value < math.inf):
        raise InputError(f"{name} is {value!r}: give a number above 0")
    return float(value)


def share(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 <= value <= 1):
        raise InputError(f"{name} is {value!r}: give a number from 0 to 1")
    return float(value)


def seconds(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 < value < _MAX_SECONDS):
        raise InputError(f"{name} is {value!r}: give a number of seconds above 0")
    return float(value)
