"""Dates and times, as days since 1970."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: at for at, name in enumerate(_MONTHS, 1) for n in (3, 4, 9)}
_TIME = re.compile(
    r"(?:^|,? |t)(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[+-])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",  # with points, the day comes first
        rf"{_DAY}\.?[-/ ]?(?P<m>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}",
        r"(?P<m>[a-z]{3,9})\.?[- ](?P<y>\d{4})",
    )
]
_EITHER_ORDER = re.compile(rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS_A_DAY = 86_400e6


def days(moments: NDArray[Any]) -> Floats:
    """Days since 1970 of datetime64 values."""
    counts = moments.astype("datetime64[us]").astype(np.int64)
    return np.where(np.isnat(moments), np.nan, counts / _MICROSECONDS_A_DAY)


def parse_date(cell: str) -> dict[str, float]:
    """A cell's value under each of "dmy" and "mdy" that it allows: neither if it is no date."""
    text, clock = _WEEKDAY.sub("", " ".join(cell.lower().split())), timedelta()
    if time := _TIME.search(text):
        text, clock = text[: time.start()] or "1970-01-01", _clock(time)
    if match := _EITHER_ORDER.fullmatch(text):
        first, second, year = match.groups()
        orders = {"dmy": (year, second, first), "mdy": (year, first, second)}
    elif match := next(filter(None, (form.fullmatch(text) for form in _UNAMBIGUOUS)), None):
        parts = (match["y"], match["m"], match.groupdict().get("d", "1"))
        orders = {"dmy": parts, "mdy": parts}
    else:
        return {}
    return {
        order: float((start - _EPOCH + clock) // timedelta(microseconds=1)) / _MICROSECONDS_A_DAY
        for order, parts in orders.items()
        if (start := _midnight(*parts))
    }


def _midnight(year: str, month: str, day: str) -> datetime | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    number = int(month) if month.isdecimal() else _MONTH_NUMBERS.get(month, 0)
    try:
        return datetime(century + int(year), number, int(day), tzinfo=UTC)
    except ValueError:  # the calendar has no such day
        return None


def _clock(time: re.Match[str]) -> timedelta:
    hours = int(time["h"]) % 12 + 12 * (time["half"] == "pm") if time["half"] else int(time["h"])
    seconds = float((time["s"] or "0").replace(",", "."))
    zone = timedelta(hours=int(time["zone_h"] or 0), minutes=int(time["zone_m"] or 0))
    local = timedelta(hours=hours, minutes=int(time["m"]), seconds=seconds)
    return local + zone if time["sign"] == "-" else local - zone
