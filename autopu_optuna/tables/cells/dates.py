"""Dates and times, as days since 1970.

pandas' free-form parser would change what is read: it takes ids such as SEPT2 for dates, moves the
century of a two-digit year with today's date, and does not tell whether a date had two readings.
"""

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
    r"(?:^|,? |t|(?<=[a-z]{3}\d\d):|(?<=[a-z]{3}\d{4}):)"  # SAS has 01JAN20:10:00
    r"(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|(?P<zone>utc|[a-z]{2,3}t)"
    r"|(?:utc|gmt)?(?P<sign>[+-])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?$"
)
# Hours ahead of UTC. A time in any other named zone is taken as it stands.
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
YEAR = r"^(1[5-9]|20)[0-9]{2}$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
        rf"{_DAY}\.?[-/ ]?(?P<m>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}",
        r"(?P<m>[a-z]{3,9})\.?[- ](?P<y>\d{4})",
    )
]
_EITHER_ORDER = re.compile(rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}")
WITH_POINTS = re.compile(rf"(\d\d?)\. ?(\d\d?)\. ?{_YEAR}")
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
    if match := _EITHER_ORDER.fullmatch(text) or WITH_POINTS.fullmatch(text):
        first, second, year = match.groups()
        if "." in text and len(first) == 1 and len(year) == 2 and int(second) > 12:
            return {}  # a version, such as 3.13.10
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
    zone += timedelta(hours=_ZONES.get(time["zone"], 0))
    local = timedelta(hours=hours, minutes=int(time["m"]), seconds=seconds)
    return local + zone if time["sign"] == "-" else local - zone
