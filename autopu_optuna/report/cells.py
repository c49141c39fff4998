"""Values, reasons and estimates as text, in the user's own names and spellings."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from autopu_optuna.ensemble.model import Model
from autopu_optuna.explain.probe import Probe
from autopu_optuna.explain.reasons import MOST_REASONS, NEW_ROW_TRIES, Reason, Reasons, reasons_for
from autopu_optuna.tables import Dataset, Rows, Schema
from autopu_optuna.tables.schema import Column

REASON_COLUMNS = tuple(f"reason_{number + 1}" for number in range(MOST_REASONS))
_DIGITS = 4


def cell(column: Column, value: float, *, rounded: bool = False) -> str:
    """A number keeps every digit unless it is `rounded`, or is one that we worked out."""
    if not math.isfinite(value):
        return "blank"
    if column.kind == "date":
        moment = np.datetime64(round(value * 86_400), "s")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")
    if column.kind != "number":
        return (column.spellings or column.categories)[int(value)] if value >= 0 else "a new value"
    if column.spellings and value in (0, 1):
        return column.spellings[int(value)]
    if rounded or column.is_gathered:
        value = round(value) if abs(value) >= 10**_DIGITS else float(f"{value:.{_DIGITS}g}")
    number = repr(float(value)).removesuffix(".0")
    # Other units are stored without their case, which tells mM from mm.
    return f"{number}%" if column.unit == "%" else number


def reason_parts(schema: Schema, reason: Reason) -> tuple[str, str, str]:
    """The column's name, the row's value, and what to compare that with."""
    column = schema.columns[reason.column]
    if column.kind == "links":
        known = "known " if reason.are_known else ""
        remark = "" if reason.are_known else "not to a known positive"
        return column.name, f"linked to {known}{_and(reason.terms)}", remark
    if column.kind == "set":
        value = f"has {_and(reason.terms)}" if reason.terms else "its terms"
        return column.name, value, "" if reason.terms else "as a whole"
    if column.is_content:
        return column.name, *_terms(reason.terms, is_text=column.kind == "text")
    if reason.like_any_rare:
        remark = "any rare value scores the same"
    elif reason.spelling:
        remark = "a new value, scored by its words"
    elif reason.share is not None:
        remark = f"in {percent(reason.share)} of rows"
    else:
        value, typical = (cell(column, v, rounded=True) for v in (reason.value, reason.typical))
        remark = f"typically {cell(column, reason.typical) if value == typical else typical}"
    return column.name, reason.spelling or cell(column, reason.value), remark


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _reason_text(schema: Schema, reason: Reason) -> str:
    name, value, remark = reason_parts(schema, reason)
    is_phrase = schema.columns[reason.column].kind in ("set", "links")
    return f"{name}{': ' if is_phrase else ' = '}{value}" + (f" ({remark})" if remark else "")


def _terms(terms: tuple[str, ...], *, is_text: bool) -> tuple[str, str]:
    if not terms:
        return "its text" if is_text else "its row", "as a whole"
    shown = [f'"{term}"' for term in terms] if is_text else terms
    return ", ".join(shown), "these count most" if len(terms) > 1 else "this counts most"


def reason_columns(schema: Schema, reasons: Reasons, rows: int) -> dict[str, list[str]]:
    """`reason_1` to `reason_3` for a table of so many rows, empty where there is none."""
    columns = {name: [""] * rows for name in REASON_COLUMNS}
    for row, found in reasons.by_row.items():
        for texts, reason in zip(columns.values(), found, strict=False):
            texts[row] = _reason_text(schema, reason)
    return columns


def new_row_reasons(model: Model, new: Rows | Dataset) -> dict[str, list[str]]:
    """As `reason_columns`. A row's reasons depend on no other row."""
    rows = np.arange(len(new.values))
    found = reasons_for(Probe.for_new_rows(model, new), rows, np.full(len(rows), NEW_ROW_TRIES))
    return reason_columns(model.schema, found, len(rows))


def percent(share: float) -> str:
    """Never a certain 0% or 100%."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def span(figure: Mapping[str, float], form: str) -> str:
    """Percentages are rounded outward, so that 99.6% is not shown as a certain 100%."""
    low, high = figure["low"], figure["high"]
    if form == ".0%":
        low, high = math.floor(round(100 * low, 6)) / 100, math.ceil(round(100 * high, 6)) / 100
    return f"{low:{form}} to {high:{form}}"


def spoken(figure: Mapping[str, float], form: str, unit: str = "") -> str:
    return f"{figure['estimate']:{form}}{unit} ({span(figure, form)})"
