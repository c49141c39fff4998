"""Rows beside a table's data that are not data: further headers, units, totals and footnotes."""

import math
import re
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from autopu_optuna.tables.cells.conventions import readings_of
from autopu_optuna.tables.grids.layout import is_quantity, is_word
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.table import PADDING, Table

_ASIDE_ROWS = 12  # at either end
_MOST_SUMMED_ROWS = 10_000
_COLUMNS_SEEN = 60
_FEWEST_FOR_A_PATTERN = 8  # rows
_TOTAL = re.compile(
    r"(?i)((grand|overall|column) |sub)?"
    r"(totals?|sum|summe|gesamt|mean|average|avg|median|mittelwert|moyenne)"
    r"( ?\(.*\)| (for|of) .*)? ?:?"
)
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?): .*|\*+ .*|\(\d+ rows?\)")
# These are ids, unless they stand beside a total.
_SPREAD = re.compile(
    r"(?i)(sd|sem|std|std?\.? ?dev\.?|standard (deviation|error)|variance"
    r"|min|max|minimum|maximum|count|n|\d\d%) ?:?"
)
_UNIT_OR_RULE = re.compile(r"[-=:_\u2013\u2014]*|\(.*\)|\[.*\]")
_END_MARK = re.compile(r"(?i)!\w+|[\W_]*(eof|end([ _]of[ _]\w+)?)[\W_]*")


def skip_asides(table: Table, label: str | None, id_name: str | None) -> None:
    """Leave such rows out with a warning. The label and the id help, if the table has them."""
    label_at, id_at = (None if name is None else table.position(name) for name in (label, id_name))
    rows = len(table.row_numbers)
    start, end = _first_below_units(table), _footer_start(table)
    start, end = _named_rows(table, start, end, label_at, id_at)
    for row in sorted({*range(start), *range(end, rows)}):
        text = quote(" ".join(filter(None, _cells(table, row))))
        topic = "Skipped rows that look like headings, units, totals or footnotes"
        table.remarks.warn(topic, f"row {table.row_numbers[row]} ({text})")
    table.keep_rows((np.arange(rows) >= start) & (np.arange(rows) < end))


def _cells(table: Table, row: int) -> list[str]:
    return [column[row].as_py().strip(PADDING) for column in table.columns[:_COLUMNS_SEEN]]


def _first_below_units(table: Table) -> int:
    top = [_cells(table, row) for row in range(min(len(table.row_numbers), _ASIDE_ROWS + 3))]
    for count in range(min(_ASIDE_ROWS, len(top) - 2), 0, -1):
        below = zip(*top[count : count + 3], strict=True)
        numeric = [any(map(is_quantity, cells)) and not any(map(is_word, cells)) for cells in below]
        if all(_is_units(row, numeric) for row in top[:count]):
            return count
    return 0


def _is_units(row: list[str], numeric: list[bool]) -> bool:
    """Whether a row has no number, but words or dashes where the rows below have numbers."""
    above = list(compress(row, numeric))
    if any(map(is_quantity, row)) or not any(above):
        return False
    only_marks = all(
        _UNIT_OR_RULE.fullmatch(cell) or (is_numeric and is_word(cell))
        for cell, is_numeric in zip(row, numeric, strict=True)
    )
    return sum(map(is_word, above)) >= max(2, len(above) / 3) or (only_marks and len(row) > 1)


def _footer_start(table: Table) -> int:
    """The first of the last rows, while they are totals or lone remarks."""
    numbers = table.row_numbers
    start = len(numbers)
    for row in range(len(numbers) - 1, max(0, len(numbers) - _ASIDE_ROWS), -1):
        cells = {at: cell for at, cell in enumerate(_cells(table, row)) if cell}
        if not cells:
            break
        at, first = next(iter(cells.items()))
        is_apart = numbers[row] - numbers[row - 1] > 1
        is_lone = len(cells) == 1 and len(table.columns) > 1 and is_word(first)
        is_spread = bool(_SPREAD.fullmatch(first))
        is_total = _TOTAL.fullmatch(first) or (
            is_spread and is_apart and start == row + 1 < len(numbers)
        )
        is_total = is_total and pc.sum(pc.equal(table.text(at), first)).as_py() == 1  # no category
        is_footnote = _FOOTNOTE.fullmatch(first) and len(cells) <= len(table.columns) / 2
        is_footnote = is_footnote and not _FOOTNOTE.fullmatch(_cells(table, 0)[at])
        if (
            is_total
            or is_footnote
            or _sums_rows_above(table, row)
            or (is_lone and (is_apart or _is_prose(first, _cells(table, 0)[at])))
        ):
            start = row
        elif not (is_lone or is_spread):
            break
    return start


def _sums_rows_above(table: Table, row: int) -> bool:
    """Whether each number of a row is its column's sum, which shows a total by any name."""
    if row > _MOST_SUMMED_ROWS:
        return False
    addends = 0
    for at, cell in enumerate(_cells(table, row)):
        if not (totals := readings_of(cell, "number")):
            continue
        above = [readings_of(each, "number") for each in table.text(at)[:row].to_pylist()]
        sums = {mark: sum(each.get(mark, 0) for each in above) for mark in totals}
        if not any(math.isclose(sums[mark], totals[mark], rel_tol=1e-4) for mark in totals):
            return False
        sizes = [abs(next(iter(each.values()))) for each in above if any(each.values())]
        if max(sizes, default=0) < max(map(abs, totals.values())):  # Else signs may have cancelled.
            addends = max(addends, len(sizes))
    return addends >= _FEWEST_FOR_A_PATTERN


def _is_prose(cell: str, first_in_column: str) -> bool:
    """Whether a lone cell is unlike the ids above it."""
    is_longer = len(cell.split()) > len(first_in_column.split())
    return is_longer or not any(map(str.isalnum, cell)) or bool(_END_MARK.fullmatch(cell))


def _named_rows(
    table: Table, start: int, end: int, label_at: int | None, id_at: int | None
) -> tuple[int, int]:
    """Narrow the data by rows of numbers at either end, such as doses or column means.

    Such rows have no label, and two of four signs: they alone lack an id, a label or a number in
    the first column, and they stand apart (below the only empty row, or headings that repeat).
    """
    key_at, count = id_at or 0, end - start
    if count < _FEWEST_FOR_A_PATTERN:
        return start, end
    ends = [
        table.columns[at][row].as_py().strip(PADDING)
        for at in {key_at, label_at or 0}
        for row in (start, end - 1)
    ]
    if all(ends):
        return start, end
    keys = table.text(key_at)[start:end]
    nameless = pc.match_substring_regex(keys, f"^$|^{_SPREAD.pattern}$").to_numpy(
        zero_copy_only=False
    )
    numbered = np.flatnonzero(pc.match_substring_regex(keys, "[0-9]"))
    if len(numbered) >= _FEWEST_FOR_A_PATTERN and np.ptp(numbered) < len(numbered):
        # Where all ids have digits, a bare word at either end names a summary, such as "All".
        nameless = nameless | ~np.isin(np.arange(count), numbered)
    names = keys.filter(~nameless)
    is_fraction = pc.any(pc.match_substring_regex(names, r"^-?\d*[.,]\d+$")).as_py()
    are_ids = id_at is not None or (len(names.unique()) == len(names) and not is_fraction)
    signs = [nameless] if are_ids else []
    candidates = nameless
    if label_at is not None:
        unlabelled = pc.equal(table.text(label_at)[start:end], "").to_numpy(zero_copy_only=False)
        signs.append(unlabelled)
        has_nameless_end = are_ids and (nameless[0] or nameless[-1])
        candidates = unlabelled & nameless if has_nameless_end else unlabelled
    if key_at != 0:
        signs.append(~pc.utf8_is_digit(table.text(0)[start:end]).to_numpy(zero_copy_only=False))
    above, below = int(candidates.argmin()), int(candidates[::-1].argmin())
    body = slice(above, count - below)
    gaps = np.flatnonzero(np.diff(table.row_numbers[start:end]) > 1) + 1

    def are_asides(rows: slice, *, stand_apart: bool) -> bool:
        return sum(s[rows].all() and not s[body].any() for s in signs) + stand_apart >= 2

    repeat = table.named and len(set(table.headings)) < len(table.headings)
    if 0 < above <= _ASIDE_ROWS and are_asides(slice(above), stand_apart=repeat):
        start += above
    is_apart = count - below in gaps and len(gaps) <= below
    if 0 < below <= _ASIDE_ROWS and are_asides(slice(-below, None), stand_apart=is_apart):
        end -= below
    return start, end
