"""Telling measurements from codes that look like them, and the reverse."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.cells.conventions import readings_of
from autopu_optuna.tables.cells.dates import YEAR, parse_date
from autopu_optuna.tables.cells.notations import in_plain_form
from autopu_optuna.tables.cells.quantities import Quantities
from autopu_optuna.tables.schema import Kind
from autopu_optuna.tables.table import Text

_SAMPLE = 24
_FEW_CODES = 30  # whole numbers that may be categories beside words, as chromosomes are beside X
_FEW_WORDS = 3  # different words that may all mean "not measured"
_MANY_VALUES = 20
_YEAR_1900 = 1900_00_00
_LONG = 1e15  # from here on, floats soon cannot tell whole numbers apart
_LETTERED_CODE = re.compile(r"[A-Za-z]{1,3}[0-9][0-9.]*")  # such as the diagnosis V58.61
_JOINED_UNIT = r"^([+-]?[0-9][0-9.,]*)(°?[A-Za-zµμ°][A-Za-z/]{0,5}[23²³]?|°)$"
_COMMON_UNIT = re.compile(r"[kcmnµμu]?[gmls]|lbs?|oz|ft|in|min|h|[kmg]b|°[cf]?|mph|ha|ppm|bp|yrs?")
_MEASUREMENT = re.compile(
    r"(?!10\.[0-9]{4,}/)"  # A DOI only starts like a number.
    r"[^\w]{0,2}[0-9]+([.,:°'][0-9]++(?!\.).{0,24}| ?[^\W\d_]{1,7}( [0-9].*)?|/[0-9]{1,3})"
    r"|.{0,20}[ T:][0-9]{1,2}:[0-5][0-9](:[0-5][0-9].*| .*)|[0-9]{8}T[0-9]{4,6}Z?"  # times
    r"|P(?=.*[0-9])([0-9.]+[YMWD])*(T([0-9.]+[HMS])+)?|([0-9.]+(d|h|min|m|s)){2,4}"  # durations
)
_VERSION = re.compile(r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2}")


def sample_of(text: Text) -> list[str]:
    """Cells that are not gaps, spread over the column and over its different values."""
    sample = _spread(text)
    return sample if len(sample) > _SAMPLE // 2 else sample + _spread(text.unique())


def _spread(cells: Text) -> list[str]:
    rows = np.linspace(0, len(cells) - 1, min(_SAMPLE, len(cells))).astype(np.int64)
    chosen = cells.take(rows).to_pylist()
    return [cell for cell in chosen if words.fold(cell) not in words.MISSING_NUMBER]


def likely_kind(text: Text, sample: list[str]) -> Kind | None:
    """The kind to try. A quarter of the sample is enough: the whole column then decides."""
    kinds: tuple[Kind, ...] = ("number", "date")
    for kind in kinds:
        if 4 * _count_readable(sample, kind) > len(sample):
            return kind
    if len(set(sample)) <= _FEW_WORDS + len(sample) // 4:  # A word for a gap may fill the column.
        different = _spread(text.unique())
        return next((k for k in kinds if _count_readable(different, k) > 3 * _FEW_WORDS), None)
    return None


def _count_readable(cells: list[str], kind: Kind) -> int:
    plain = in_plain_form(pa.array(cells, pa.string()), kind, "CR").to_pylist()
    return sum(bool(readings_of(cell, kind)) for cell in plain)


def are_compact_dates(values: Floats, text: Callable[[], Text]) -> bool:
    """Whether all numbers are dates such as 20240131, but for zeros or nines in place of one."""
    if np.fmax.reduce(values, initial=0) < _YEAR_1900 or values[values > 0].min() < _YEAR_1900:
        return False
    cells = text().filter(np.isfinite(values) & (values != 0) & (values != 99999999)).unique()
    if not len(cells) or _count_readable(_spread(cells), "date") < min(_SAMPLE, len(cells)):
        return False
    return pc.all(pc.match_substring(in_plain_form(cells, "date"), "-")).as_py()


def gap_words(text: Text, strays: Indices) -> tuple[str, ...]:
    """The cells in the rows `strays`, if they are few enough words to all mean "not measured"."""
    found = sorted({*map(words.fold, text.take(strays).unique().to_pylist())})
    return tuple(found) if len(found) <= _FEW_WORDS and not re.search(r"\d", "".join(found)) else ()


def are_codes(kind: Kind, found: Quantities, text: Text) -> bool:
    """Whether the words are too many to be slips or gaps in a column of measurements."""
    numbers = found.values[~np.isnan(found.values)]
    if len(found.bounds) == len(numbers) > 0:  # bands, such as <=50 and >50
        return True
    if not len(found.strays):
        return False
    strays, different = text.take(found.strays).unique().to_pylist(), np.unique(numbers)
    are_whole = kind == "number" and bool((different == np.round(different)).all())
    is_common = len(found.strays) > max(1, 0.02 * len(numbers))
    if is_common and all(map(_LETTERED_CODE.fullmatch, strays)):
        return True
    if len(found.strays) > len(numbers):
        is_varied = len(different) > (_FEW_CODES if are_whole else 3 * _FEW_WORDS)
        return not (is_varied and gap_words(text, found.strays))
    return len(different) <= min(_FEW_CODES, len(numbers) / 2) and is_common and are_whole


def are_years_among_dates(found: Quantities, text: Text) -> bool:
    """Whether the numbers are all years, and the other cells mostly dates."""
    if not len(found.strays):
        return False
    strays = _spread(text.take(found.strays))
    numbers = text.filter(~np.isnan(found.values))
    are_years = pc.all(pc.match_substring_regex(numbers, YEAR)).as_py()
    return are_years and 2 * sum(bool(parse_date(cell)) for cell in strays) > len(strays)


def are_long_codes(values: Floats, text: Callable[[], Text]) -> bool:
    """Whether whole numbers of 16 digits or more recur, or are too close for floats to tell."""
    if np.fmax.reduce(values, initial=0) < _LONG:
        return False
    cells = text().filter(~np.isnan(values)).unique()
    if not pc.all(pc.match_substring_regex(cells, r"^[0-9]{15,}$")).as_py():
        return False
    if pc.all(pc.ends_with(cells, "000")).as_py():  # such as times in nanoseconds
        return False
    known = values[~np.isnan(values)]
    return len(np.unique(known)) < 0.9 * len(cells) or 2 * len(cells) <= len(known)


def may_be_versions(sample: list[str]) -> bool:
    """Whether dates such as 2.2.11 have neither a century nor a leading zero."""
    return all(map(_VERSION.fullmatch, sample)) and not any(
        re.search(r"\b0\d\.", c) for c in sample
    )


def has_joined_unit(text: Text, sample: list[str]) -> bool:
    """Whether many different numbers end in one unit, as 9.5kg does. A few are categories."""
    matches = [match for cell in sample if (match := re.match(_JOINED_UNIT, cell))]
    units = {match[2].casefold() for match in matches}
    if len(units) != 1 or len(matches) < 0.8 * len(sample):
        return False
    has_fractions = any("." in match[1] or "," in match[1] for match in matches)
    is_unit = _COMMON_UNIT.fullmatch(unit := units.pop()) or (has_fractions and unit not in "nsew")
    return bool(is_unit) and len(text.unique()) > min(_MANY_VALUES, max(5, len(text) / 2))


def with_spaced_units(text: Text) -> Text:
    return pc.replace_substring_regex(text, _JOINED_UNIT, r"\1 \2")


def look_like_measurements(sample: list[str]) -> bool:
    return 4 * sum(bool(_MEASUREMENT.fullmatch(cell)) for cell in sample) > 3 * len(sample)
