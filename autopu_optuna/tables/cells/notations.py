"""Ways of writing that only a whole column shows: 20240131, 5.00 CR, or the choices 1,2."""

import re

import pyarrow.compute as pc

from autopu_optuna.tables.schema import Kind
from autopu_optuna.tables.table import Table, Text

_GLANCE = 50
_CHOICES = re.compile(r"([1-9][0-9]?(, ?[1-9][0-9]?)*)?")
_AMOUNT = r"(?i)^(.*[0-9])\pZ*(%s)\.?$"
_COMPACT_DAY = r"^((?:19|20)\d\d|9999)(0[1-9]|1[0-2])([0-3]\d)"
# Patterns, and the plainer form that the parsers know.
_REWRITES = {
    "number": [
        (r"^([^0-9(]{1,4}?)\pZ*\(([0-9.,'\pZ]+)\)$", r"(\1\2)"),  # $(5.00)
        (r"^\(([0-9.,'\pZ]+)\)\pZ?([$€£%])$", r"(\1\2)"),  # (5.00)%
        (r"^([$€£])\pZ*-$", r"\1 0"),  # Excel's accounting format has a dash for zero.
    ],
    "date": [
        (rf"{_COMPACT_DAY}(?:\.0)?$", r"\1-\2-\3"),
        (rf"{_COMPACT_DAY}[T _-]?([0-2]\d):?([0-5]\d):?([0-5]\d)(Z?)$", r"\1-\2-\3 \4:\5:\6\7"),
        (r"^(\d{4}-\d\d-\d\d)[-_](\d\d)[:.](\d\d)[:.](\d\d)", r"\1 \2:\3:\4"),
    ],
}


def in_plain_form(text: Text, kind: Kind, negative_mark: str = "") -> Text:
    """The cells, with those of `kind` rewritten so that each can be read alone."""
    if negative_mark:
        text = pc.replace_substring_regex(text, _AMOUNT % negative_mark, r"(\1)")
        text = pc.replace_substring_regex(text, _AMOUNT % "CR|DR", r"\1")
    for pattern, plain in _REWRITES[kind]:
        text = pc.replace_substring_regex(text, pattern, plain)
    return text


def negative_mark(text: Text) -> str:
    """DR beside CR, as a bank has it; either beside bare amounts; or "" if signs do not vary."""
    marks = [mark for mark in ("DR", "CR") if _has(text, _AMOUNT % mark)]
    if len(marks) == 1 and not (_has(text, "[0-9]$") and _has(text, "[CD]R")):  # Cr may be crore.
        return ""
    return marks[0] if marks else ""


def _has(text: Text, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def are_choices(table: Table, at: int) -> bool:
    """Whether cells such as 1,2 list the options ticked in a survey, and are no decimals."""
    glance = table.columns[at][:_GLANCE].to_pylist()
    may_be = all(_CHOICES.fullmatch(cell) for cell in glance if cell[:1].isdigit())
    if not (may_be and pc.any(pc.match_substring(table.columns[at], ",")).as_py()):
        return False
    cells = [cell for cell in table.text(at).unique().to_pylist() if cell[:1].isdigit()]
    lists = [re.split(", ?", cell) for cell in cells if "," in cell]
    if not all(map(_CHOICES.fullmatch, cells)) or any(len(set(a)) < len(a) for a in lists):
        return False
    options = {option for each in lists for option in each}
    are_halves = len({each[-1] for each in lists}) < 2  # 1,5 and 2,5
    is_proven = any(len(each) > 2 for each in lists)
    return is_proven or (not are_halves and 4 * len(options & set(cells)) > 3 * len(options))
