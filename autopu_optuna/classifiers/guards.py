"""Checks that the classifiers without trees share: on data and on saved fields."""

import math
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import ImpossibleFit

LARGEST = 1e100  # its square, summed over any table, is finite
LARGEST_SINGLE = 1e15  # the same in single precision


def require_moderate(name: str, X: Floats, limit: float = LARGEST) -> None:
    if X.max() > limit or X.min() < -limit:
        raise ImpossibleFit(f"{name} overflows on values beyond {limit:g}: standardise them")


def require_finite(name: str, *fitted: Any) -> None:
    if not all(np.isfinite(values).all() for values in fitted):
        raise ImpossibleFit(f"{name} diverged: its weights are not finite")


def require_defined(probabilities: Floats) -> Floats:
    if np.isnan(probabilities).any():
        raise ImpossibleFit("the model overflows on some rows, and gives them no probability")
    return probabilities


def check_floats(name: str, array: Any, *shape: int | None) -> None:
    """Raise ValueError unless this is a finite float64 array of that shape (None: any length)."""
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == np.float64
        and array.ndim == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
        and array.size > 0
        and (np.abs(array) <= LARGEST**2).all()
    ):
        raise ValueError(f"{name} is not a finite float64 array of shape {shape}")


def check_rows(rows: Any, n_features: int) -> None:
    check_floats("rows", rows, None, n_features)
    if np.abs(rows).max() > LARGEST:
        raise ValueError(f"rows holds values beyond {LARGEST:g}")


def check_numbers(**numbers: Any) -> None:
    for name, value in numbers.items():
        if not (isinstance(value, float) and math.isfinite(value)):
            raise ValueError(f"{name} is not a finite number")
