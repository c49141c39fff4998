"""Checks of a sampler's settings."""

from numbers import Integral, Real

from autopu_optuna.errors import InputError


def whole_number(name: str, value: int, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} is {value!r}: give a whole number of at least {least}.")
    return int(value)


def probability(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 <= value <= 1:
        raise InputError(f"{name} is {value!r}: give a probability from 0 to 1.")
    return float(value)
