"""Numbers that stand for a missing value: those that the user names, and those that show it."""

import re
from collections.abc import Sequence

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.tables.cells.conventions import readings_of
from autopu_optuna.tables.schema import Kind

# What rasters and NetCDF files hold where there is no data, however it was rounded when saved.
_NO_DATA = ((3.39e38, 3.41e38), (9.96e36, 9.97e36), (1.79e308, np.finfo(float).max))
_LEAST_INT32 = -(2.0**31)
_HUGE = 1e8
_NINES = re.compile(r"-?9{2,}[.]?9*0?")
_FEWEST_VALUES = 5


def named_gaps(values: Floats, codes: Sequence[str], kind: Kind) -> Flags:
    """Where the values equal a code, also after a trip through single precision."""
    numbers = np.array([next(iter(r.values())) for code in codes if (r := readings_of(code, kind))])
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32)
    return np.isin(values, [*numbers, *single[single != np.round(single)].tolist()])


def no_data(values: Floats) -> Indices:
    """The rows that hold a number type's extreme, which no measurement reaches."""
    if np.fmin.reduce(values, initial=0) > -_HUGE and np.fmax.reduce(values, initial=0) < _HUGE:
        return np.empty(0, np.intp)
    sizes = np.abs(values)
    extreme = np.any([(sizes >= low) & (sizes <= high) for low, high in _NO_DATA], axis=0)
    is_least = (values == _LEAST_INT32) | (values == _LEAST_INT32 + 1)
    # Among hashes or other huge numbers, the least integer is a value like any other.
    has_huge = (sizes[~is_least & ~extreme] > _HUGE).any()
    return np.flatnonzero(extreme if has_huge else extreme | is_least)


def likely_code(values: Floats) -> float | None:
    """A repeated lowest or highest value that lies apart from all others, such as -999."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not abs(code) >= 9 or np.count_nonzero(values == code) < 2:
            continue
        rest = values[(values != code) & ~np.isnan(values)]
        if len(rest) < _FEWEST_VALUES:
            continue
        low, high = float(rest.min()), float(rest.max())
        gap, has_nines = max(low - code, code - high), _NINES.fullmatch(repr(float(code)))
        is_apart = gap > (0.5 if has_nines else 2) * (high - low) or (
            code < 0 <= low and code % 1 == 0
        )
        if is_apart and len(np.unique(rest)) >= (2 if has_nines else _FEWEST_VALUES):
            return float(code)
    return None
