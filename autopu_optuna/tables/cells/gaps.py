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
_SURVEY_CODE = re.compile(r"-?(9+[6-8]|6{2,}|7{2,}|8{2,})[.]0")
_LEAST_CODE, _MOST_CODES = 9, 4
_FEWEST_VALUES, _MANY_VALUES = 5, 20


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


def placeholders(values: Floats, kind: Kind) -> list[float]:
    """The values that are surely codes: far nines that recur, and dates such as 9999-12-31."""
    if kind == "number":
        codes = likely_codes(values)
        nines = [code for code in codes if _NINES.fullmatch(repr(code))]
        return codes if nines and np.isin(values, nines).sum() > 1 else []
    days, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    years = np.floor(days).astype("datetime64[D]").astype("datetime64[Y]")
    into_year = days - years.astype("datetime64[D]").astype(np.int64)
    is_new_year = (into_year < 1) | (into_year >= 363)  # Excel counts from 1899-12-30.
    if len(others := days[~is_new_year]) < 2:
        return []
    years_apart = np.maximum(others[0] - days, days - others[-1]) / 365.25
    is_far = years_apart > np.where(counts > 1, 10, 100)
    return days[is_far].tolist() if is_far.sum() <= _MOST_CODES else []


def likely_codes(values: Floats) -> list[float]:
    """The lowest and highest values that recur and lie apart from all others, such as -999."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if not max(-lowest, highest) >= _LEAST_CODE:
        return []
    return [
        code for end in (lowest, highest) for code in _codes_from(float(end), values, end == lowest)
    ]


def _codes_from(end: float, values: Floats, is_lowest: bool) -> list[float]:
    """Surveys have a code for each reason, as in 997, 998 and 999, so a few may stand together."""
    is_small, has_nines = abs(end) < _LEAST_CODE, bool(_NINES.fullmatch(repr(end)))
    if is_small and not (is_lowest and end < 0 and end % 1 == 0):
        return []
    if np.count_nonzero(values == end) < 2 and not (has_nines and end <= -999):
        return []
    codes, rest = [end], values[~np.isnan(values)]
    fewest = 2 if has_nines else _MANY_VALUES if is_small else _FEWEST_VALUES
    while len(rest := rest[rest != codes[-1]]) >= _FEWEST_VALUES:
        low, high, code = float(rest.min()), float(rest.max()), codes[-1]
        is_far = max(low - code, code - high) > (0.5 if has_nines else 2) * (high - low)
        if is_far or (code < 0 <= low and code % 1 == 0):
            return codes if len(np.unique(rest)) >= fewest else []
        codes.append(low if is_lowest else high)
        if not has_nines or len(codes) > _MOST_CODES or not _SURVEY_CODE.fullmatch(repr(codes[-1])):
            break
    return []
