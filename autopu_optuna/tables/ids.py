"""Finding rows by id, and recognising what a spreadsheet has done to an id."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property

from autopu_optuna.tables.cells.dates import parse_date
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.writing import defused

_NUMBER = re.compile(r"\+?0*([0-9]+?)(?:[.,]([0-9]*?)0*)?")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+|[0-9]{15}0+", re.IGNORECASE)
_DATE_LIKE = re.compile(r"[0-9]+[-/.]\w+[-/.][0-9]")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:t|c|ch|il|e|y)?"
_MONTH_AND_DAY = (
    re.compile(rf"{_MONTH}[- ]?(?P<day>[0-9]{{1,2}})"),  # the gene SEPT2, or Sep-02
    re.compile(rf"(?P<day>[0-9]{{1,2}})\.?[- ]{_MONTH}"),  # 2-Sep
)


def _as_shown(text: str) -> str:
    """One spelling for texts that look the same: accents joined, and no-break spaces plain."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _as_number(text: str) -> str | None:
    """One spelling for 007, 7 and 7.0."""
    match = _NUMBER.fullmatch(text)
    return match and match[1] + (f".{match[2]}" if match[2] else "")


def _as_day(text: str) -> str | None:
    """One spelling for SEPT2 and 2-Sep."""
    for pattern in _MONTH_AND_DAY:
        if match := pattern.fullmatch(text.casefold()):
            return f"{match['month']} {int(match['day'])}"
    return None


def _days_of_date(text: str) -> set[str]:
    """A whole date's day and month, as `_as_day` spells them, under each order that it allows."""
    dates = (date(1970, 1, 1) + timedelta(days) for days in parse_date(text).values())
    return {f"{_MONTHS[day.month - 1]} {day.day}" for day in dates}


class IdIndex:
    """A table's ids. `rows` gives the rows of each, from 0."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.rows: dict[str, list[int]] = {}
        for row, name in enumerate(ids):
            if name:
                self.rows.setdefault(name, []).append(row)

    @cached_property
    def _by_saved_form(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.rows:
            if form := _as_number(name) or _as_day(name):
                found.setdefault(form, []).append(name)
        return found

    @cached_property
    def _by_date(self) -> dict[str, list[str]]:
        """The ids that are whole dates, by their day and month."""
        dates = (name for name in self.rows if _DATE_LIKE.match(name))
        return {day: [name] for name in dates for day in _days_of_date(name)}

    @cached_property
    def _by_look(self) -> dict[str, str]:
        return {_as_shown(name): name for name in self.rows}

    @cached_property
    def _by_case(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.rows}

    def find(self, cell: str) -> str | None:
        """The id that is this cell, but for its Unicode form or a leading apostrophe."""
        if cell in self.rows:
            return cell
        found = (name for name in (cell.removeprefix("'"), f"'{cell}") if name in self.rows)
        return next(found, None) or self._by_look.get(_as_shown(cell))

    def exact(self, cell: str) -> list[str]:
        """The ids that our own files write as this cell, or that it holds behind an apostrophe."""
        bare = cell.removeprefix("'")
        if cell in self.rows and defused(bare) != cell:
            return [cell]
        names = dict.fromkeys((cell, bare, self.find(cell)))
        return [name for name in names if name and name in self.rows]

    def before_damage(self, cell: str) -> list[str]:
        """The ids that a spreadsheet would turn into this number or date."""
        form = _as_number(cell) or _as_day(cell)
        forms = [form] if form else sorted(_days_of_date(cell))
        return [name for form in forms for name in self._by_saved_form.get(form, [])]

    def explanation(self, cell: str) -> str | None:
        """Why a cell that is no id may have been meant as one."""
        if other := self._by_case.get(cell.casefold()):
            return f"{quote(cell)} differs from {quote(other)} only in case"
        others = self.before_damage(cell) or self._by_date.get(_as_day(cell) or "")
        if others:
            pair = f"{quote(cell)} and {quote(others[0])}"
            return f"{pair} differ as if a spreadsheet had turned one into a date or a number"
        if _ROUNDED.fullmatch(cell):
            return f"{quote(cell)} looks like an id that a spreadsheet rounded"
        return None


def has_lost_nothing(cells: Sequence[str]) -> bool:
    """Whether some id still has the leading zero that a spreadsheet would have dropped."""
    return any(re.fullmatch("0[0-9]+", cell) for cell in cells)
