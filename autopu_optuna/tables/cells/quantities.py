"""A column of text as numbers or dates: clean cells in pyarrow, the others one by one."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.cells.conventions import Conventions, is_ambiguous, proven
from autopu_optuna.tables.cells.dates import YEAR, days, parse_date
from autopu_optuna.tables.cells.numbers import AMBIGUOUS, PLAIN, parse_number
from autopu_optuna.tables.schema import Kind
from autopu_optuna.tables.table import Text, distinct

_GLANCE, _LONG_GLANCE = 12, 10_000
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+)?$"
_COMMA_DECIMAL = r"^[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?$"
_PLAIN = re.compile(PLAIN)
_PROVES_ITS_MARK = r"^[+-]?(0?[.,][0-9]+|[0-9]+[.,]([0-9]{1,2}|[0-9]{4,})|[0-9]{4,}[.,][0-9]+)$"
_PROOF = re.compile(_PROVES_ITS_MARK)
_COMMON_GAPS = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "?", "NULL", "null")
_GAP_SET, _NULL = pa.array(_COMMON_GAPS), pa.scalar(None, pa.string())


@dataclass
class Quantities:
    """A column's values and unit, and the rows that held a word or a bound such as <0.01."""

    values: Floats
    strays: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    bounds: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    unit: str = ""
    conventions: set[str] = field(default_factory=set)  # those that its cells prove


def clean_numbers(cells: Text, at: int, conventions: Conventions) -> Quantities | None:
    """The quick way: the values of column `at`, if it has only plain numbers and common gaps."""
    glance = [cell for cell in cells[:_GLANCE].to_pylist() if cell not in _COMMON_GAPS]
    if not all(_PLAIN.match(cell.replace(",", ".")) for cell in glance):
        return None  # a cast that fails is slow
    mark = "," if any("," in cell for cell in glance) else "."
    if mark == "," and _first(pc.match_substring(cells, ".")) is not None:
        return None
    pointed = cells if mark == "." else pc.replace_substring(cells, ",", ".")
    try:
        values = _cast_around_gaps(pointed)
    except pa.ArrowInvalid:
        return None
    found = Quantities(values, conventions={mark} if mark == "," else set())
    if any(map(_PROOF.match, glance)) or _first(pc.match_substring(cells, mark)) is None:
        return found
    doubtful = _first(pc.match_substring_regex(cells, AMBIGUOUS))
    if doubtful is None or _matches(cells, _PROVES_ITS_MARK).any():
        return found
    return found if conventions.settle("number", at, doubtful, set()) == mark else None


def _cast_around_gaps(cells: Text) -> Floats:
    """Looking for gaps costs as much as the cast, so a long column that starts full is tried."""
    if len(cells) > _LONG_GLANCE and _first(pc.is_in(cells[:_LONG_GLANCE], _GAP_SET)) is None:
        with suppress(pa.ArrowInvalid):  # There is a gap or a word further down.
            return _cast(cells)
    gaps = pc.is_in(cells, _GAP_SET)
    return _cast(cells if _first(gaps) is None else pc.if_else(gaps, _NULL, cells))


def _first(flags: Text) -> int | None:
    rows = flags.to_numpy(zero_copy_only=False)
    return int(rows.argmax()) if rows.any() else None


def read_quantities(kind: Kind, text: Text, at: int, conventions: Conventions) -> Quantities:
    """Read column `at`, whose unpadded text is given, as numbers or as dates."""
    if kind == "number":
        values, evidence = _plain_numbers(text, at, conventions)
    else:
        if pc.any(pc.equal(pc.binary_length(text), 4)).as_py():  # perhaps a bare year
            text = pc.replace_substring_regex(text, YEAR, r"\0-01-01")
        values, evidence = _iso_dates(text), set()
    rest = np.flatnonzero(np.isnan(values))
    cells, indices = distinct(text.take(rest))
    first_rows = rest[np.unique(indices, return_index=True)[1]]
    numbers = [parse_number(cell) if kind == "number" else None for cell in cells]
    readings = [
        parse_date(cell) if kind == "date" else number.readings if number else {}
        for cell, number in zip(cells, numbers, strict=True)
    ]
    units = {n.unit.casefold(): row for n, row in zip(numbers, first_rows, strict=True) if n}
    unit = max(units, default="")
    if unit == "%":
        _check_percentages(values, at, conventions)
    if _mixes_units(units, has_plain=len(rest) < len(values)):
        unit = ""
        readings = [{} if n and n.unit else r for n, r in zip(numbers, readings, strict=True)]
    evidence |= proven(readings)
    if kind == "date" and len(evidence) > 1:
        raise InputError(_mixed_orders(readings, first_rows, at, conventions))
    settled = [
        found[conventions.settle(kind, at, int(row), evidence)]
        if is_ambiguous(found)
        else next(iter(found.values()), np.nan)
        for found, row in zip(readings, first_rows, strict=True)
    ]
    values[rest] = np.array(settled, dtype=np.float64)[indices]
    is_word = np.array([words.fold(cell) not in words.MISSING_NUMBER for cell in cells], bool)
    is_bound = np.array([bool(number and number.is_bound) for number in numbers], bool)
    strays = rest[(is_word & np.isnan(settled))[indices]]
    return Quantities(values, strays, rest[is_bound[indices]], unit, evidence)


def _check_percentages(plain: Floats, at: int, conventions: Conventions) -> None:
    """Beside 5%, 0.07 is a fraction, but 7 may be one or a percentage."""
    if len(doubtful := np.flatnonzero(np.abs(plain) > 1)):
        raise InputError(
            f"{conventions.table.cell(at, doubtful[0])} has no % sign, but other cells there do: "
            "write the sign in all of them or in none."
        )


def _mixes_units(units: dict[str, int], *, has_plain: bool) -> bool:
    """Whether dropping the units would put 5 g beside 5 kg, or 5 million beside 5."""
    named = set(units) - {""}
    has_word = any(unit[-1].isalnum() for unit in named)
    return len(named) > 1 or (has_word and has_plain)


def _mixed_orders(
    readings: list[dict[str, float]], rows: Indices, at: int, conventions: Conventions
) -> str:
    row_of = {next(iter(r)): row for r, row in zip(readings, rows, strict=True) if len(r) == 1}
    day_first, month_first = (conventions.table.cell(at, row_of[order]) for order in ("dmy", "mdy"))
    return (
        f"{day_first} has the day first, but {month_first} has the month first: "
        f"write all dates one way, or {cure('drop', '{}', 'remove')} the column."
    )


def _matches(text: Text, pattern: str) -> Flags:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _plain_numbers(text: Text, at: int, conventions: Conventions) -> tuple[Floats, set[str]]:
    """The cells that are digits around one mark (NaN for others), and the marks that they prove."""
    values = np.full(len(text), np.nan)
    plain, comma = _matches(text, PLAIN), _matches(text, _COMMA_DECIMAL)
    marked = {".": plain & _matches(text, r"\."), ",": comma}
    ambiguous = _matches(text, AMBIGUOUS) & (plain | comma)
    evidence = {mark for mark, cells in marked.items() if (cells & ~ambiguous).any()}
    easy = plain | comma
    for mark, cells in marked.items():
        doubtful = cells & ambiguous
        if not doubtful.any():
            continue
        # Cells such as 1,234,567 are evidence too, and are seen only one by one.
        others = text.filter(~(plain | comma)).unique().to_pylist()
        seen = evidence | proven(n.readings for n in map(parse_number, others) if n)
        if conventions.settle("number", at, int(doubtful.argmax()), seen) != mark:
            values[doubtful] = _cast(pc.replace_substring(text.filter(doubtful), mark, ""))
            easy &= ~doubtful
    values[easy] = _cast(pc.replace_substring(text.filter(easy), ",", "."))
    return values, evidence


def _cast(text: Text) -> Floats:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _iso_dates(text: Text) -> Floats:
    values = np.full(len(text), np.nan)
    iso = _matches(text, _ISO_DATE)
    try:
        values[iso] = days(text.filter(iso).cast(pa.timestamp("us")).to_numpy())
    except pa.ArrowInvalid:  # such as 30 February: each cell is then read alone
        return values
    return values
