"""Numbers as people write them: with separators, signs, currencies, units and bounds."""

import re
import unicodedata
from typing import NamedTuple

PLAIN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
# 1.234 and 1,234 are about one, or over a thousand.
AMBIGUOUS = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}([^0-9.,eE][^0-9]*)?$"

_CURRENCY = r"(?:[$€£¥₹]|US\$|R\$|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥~≈])? ?(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<inner>-)?"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?[.,]?|[.,][0-9]+)(?:[eE](?P<power>[+-]?[0-9]{1,4}))?"
    rf"(?P<trailing>-)?(?: ?(?P<after>%|{_CURRENCY})| (?P<unit>°?[^\W\d][\w/]{{0,7}}))?"
)
_GROUPED = r"[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*[%s' ][0-9]{3})+"  # 1,234,567 or India's 12,34,567
_DIGITS = {
    mark: re.compile(rf"([0-9]*|{_GROUPED % other})(?:[{mark}]([0-9]*))?")
    for mark, other in ((".", ","), (",", "."))
}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_DURATION = re.compile(r"-?[0-9]{1,5} days?,? \+?[0-9]{1,2}:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")


class Number(NamedTuple):
    """A cell's value under each decimal mark that it allows."""

    readings: dict[str, float]
    unit: str = ""
    is_bound: bool = False


def parse_number(cell: str) -> Number | None:
    """Read a cell without padding, or return None if it is no number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    cell = cell.removeprefix("'")  # a spreadsheet's mark for a number kept as text
    if _INFINITY.fullmatch(cell):
        return Number(dict.fromkeys(".,", float("inf")))
    if _DURATION.fullmatch(cell):  # as pandas writes one; in days, as a typed duration is
        import pandas as pd

        return Number(dict.fromkeys(".,", pd.Timedelta(cell) / pd.Timedelta(days=1)))
    bracketed = cell.startswith("(") and cell.endswith(")")  # an accountant's minus
    match = _NUMBER.fullmatch(cell[1:-1] if bracketed else cell)
    if match is None:
        return None
    sign = "-" if bracketed or "-" in match.group("sign", "inner", "trailing") else ""
    power = int(match["power"] or 0) - 2 * (match["after"] == "%")
    readings = {
        mark: float(f"{sign}0{re.sub('[^0-9]', '', parts[1])}.{parts[2] or 0}e{power}")
        for mark, pattern in _DIGITS.items()
        if (parts := pattern.fullmatch(match["digits"]))
    }
    unit = match["before"] or match["after"] or match["unit"] or ""
    return Number(readings, unit, bool(match["bound"])) if readings else None
