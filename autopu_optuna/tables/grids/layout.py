"""Where the header and the data start in a grid of cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.cells.conventions import readings_of
from autopu_optuna.tables.cells.words import MISSING_NUMBER, fold
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import PADDING, loose

Row = Sequence[str]

HEAD_ROWS = 200
_COLUMNS_SEEN = 60
COMMENT = r"(?:[#!%]|//|(?:--|;+|\*+) )"  # how a line starts that may be a comment
_COMMENT_MARKS = ("# ", "##", "!")


@dataclass(frozen=True)
class Layout:
    """`start` is the index of the first row of data, and `titles` counts the rows skipped."""

    headings: list[str] | None
    start: int
    width: int
    titles: int = 0


def filled(row: Row) -> int:
    return sum(bool(cell.strip(PADDING)) for cell in row)


def is_quantity(cell: str) -> bool:
    cell = cell.strip(PADDING)
    return bool(readings_of(cell, "number") or readings_of(cell, "date"))


def is_word(cell: str) -> bool:
    return fold(cell) not in MISSING_NUMBER and not is_quantity(cell)


def find_layout(
    head: Sequence[Row], header: int | None, expected: Sequence[str], remarks: Remarks
) -> Layout:
    """Lay out a grid from its first rows, and from the names that its header should hold."""
    used = {
        at: row[:_COLUMNS_SEEN] for at, row in enumerate(head) if filled(row[:1]) or filled(row)
    }
    if not used:
        raise InputError("The table is empty.")
    if header and header - 1 not in used:
        raise InputError(f"{option('header')}: row {header} is empty or beyond the table.")
    counts = [filled(row) for row in used.values() if not row[0].startswith(_COMMENT_MARKS)]
    typical = median_low(counts or map(filled, used.values()))
    wide = [at for at, row in used.items() if filled(row) > typical / 2]
    wide = [at for at in wide if not _is_remark(used[at], typical)]
    wide = [at for at in wide if filled(used[at]) > 1 or typical == 1] or list(used)
    if header is None:
        at = _row_with_names(head, expected, wide[0])
        at = _row_above_data(used, wide) if at is None else at
    else:
        at = header - 1 if header else None
    if at is None:
        first = next(a for a in used if a == wide[0] or not _is_title(used[a], typical))
        width = max(len(head[a]) for a in used if a >= first)
        return Layout(None, first, width, sum(a < first for a in used))
    headings = list(head[at])
    if _have_row_names([head[a] for a in used if a > at], len(headings)):
        remarks.warn("The header is one cell short, so the first column was taken as row names")
        headings.insert(0, "")
    return Layout(headings, at + 1, len(headings), sum(a < at for a in used))


def _have_row_names(body: list[Row], width: int) -> bool:
    """R writes no heading above its row names, which leaves the header one cell short."""
    are_names = width > 1 and len({row[0] for row in body}) == len(body)
    return are_names and {*map(len, body)} == {width + 1} and any(filled(r[-1:]) for r in body)


def _is_remark(row: Row, typical: int) -> bool:
    """A comment, unless it is as full as a row: numpy writes its header behind a #."""
    return row[0].startswith(_COMMENT_MARKS) and filled(row) < typical


def _is_title(row: Row, typical: int) -> bool:
    """Without a header, only a lone phrase can be told from a sparse row of data."""
    return _is_remark(row, typical) or (
        filled(row) == 1 and is_word(row[0]) and " " in row[0].strip()
    )


def _row_with_names(head: Sequence[Row], expected: Sequence[str], first_wide: int) -> int | None:
    """Of the first few rows that hold any of the names, the one most like a header."""
    names = {loose(name) for name in expected if not name.isdecimal()} - {""}
    bare = next((at for at, row in enumerate(head) if not re.match(f"{COMMENT}|$", row[0])), 0)
    best, best_score = None, (0, False, False, 0)
    for at, row in enumerate(head[: max(first_wide, bare) + 10]):
        found = len(names.intersection(map(loose, row)))
        if not found or (at < first_wide and filled(row) == 1):
            continue
        has_numbers = any(map(is_quantity, row[:_COLUMNS_SEEN]))
        fullness = 0 if has_numbers and best is not None else filled(row[1:])
        # Comments above a header may describe its columns in much the same words.
        follows_comments = at == bare and not has_numbers and head[best or 0][0].startswith("#")
        if (score := (found, at >= first_wide, follows_comments, fullness)) > best_score:
            best, best_score = at, score
        if found == len(names) and at >= max(first_wide, bare) and filled(row) == len(row):
            break
    return best


def _row_above_data(used: dict[int, Row], wide: list[int]) -> int | None:
    """The row that has words where the rows below have numbers, if any does."""
    body = [used[at] for at in wide[1:][-20:]]
    first = used[wide[0]]
    numeric = [
        column
        for column in range(max(map(len, body), default=0))
        if 2 * sum(is_quantity(row[column]) for row in body if column < len(row)) > len(body)
    ]

    def words(at: int) -> int:
        return sum(is_word(used[at][column]) for column in numeric if column < len(used[at]))

    if not numeric:
        recurring = sum(
            any(cell in row[at : at + 1] for row in body) for at, cell in enumerate(first)
        )
        return None if any(map(is_quantity, first)) or 2 * recurring >= len(first) else wide[0]
    above = []
    for at in wide:
        if 2 * words(at) <= len(numeric):
            break
        above.append(at)
    if above:
        return max(above, key=lambda at: filled(used[at]))
    counting = [[str(n) for n in range(start, start + len(first))] for start in (0, 1)]
    if words(wide[0]) or (len(first) > 2 and list(first) in counting):
        row = wide[0] + 1
        advice = cure("header", f", or give {{}} {row} if it is and 0 if it is data")
        raise InputError(
            f"Cannot tell whether row {row} is the header, as no column named was found in it: "
            f"check the names{advice}."
        )
    return None
