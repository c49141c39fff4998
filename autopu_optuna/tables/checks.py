"""The results of checking rows: a filled-in to_check.csv, or a vector."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.formats.frames import vector_cells
from autopu_optuna.tables.ids import IdIndex, has_lost_nothing
from autopu_optuna.tables.labels import NEGATIVE_WORDS, POSITIVE_MARKS, meaning
from autopu_optuna.tables.remarks import listing, quote
from autopu_optuna.tables.sources import read_list
from autopu_optuna.tables.table import Table, loose

_RESULT = "result"
# An x may be a tick or a cross, and a dash may be a minus or a gap.
_RESULTS: dict[str | float, bool | None] = {
    **dict.fromkeys(words.MISSING_NUMBER | {"??", "???", "unsure", "unclear", "pending"}),
    **dict.fromkeys(POSITIVE_MARKS - {"x"}, True),
    **dict.fromkeys(NEGATIVE_WORDS | {0.0}, False),
}
_KEEP_AS_TEXT = "import the id column as text, so that the spreadsheet leaves it as it is"


def read_checks(paths: Sequence[str | os.PathLike[str]], dataset: Dataset) -> dict[int, bool]:
    """Row from 0 -> whether it is positive, from files with the id and a `result` column.

    Empty results are left out, and so are those that the row's own label gives already.
    """
    ids = dataset.ids or [str(row + 1) for row in range(len(dataset.labelled))]
    index = IdIndex(ids)
    found: dict[int, tuple[bool, str]] = {}
    for path in paths:
        for row, is_positive, place in _file_checks(path, dataset, index):
            earlier, earlier_place = found.setdefault(row, (is_positive, place))
            if earlier != is_positive:
                raise InputError(
                    f"{place}: {quote(ids[row])} is {_word(is_positive)}, but {_word(earlier)} in "
                    f"{earlier_place}. Correct one of the two."
                )
    return {
        row: is_positive
        for row, (is_positive, place) in sorted(found.items())
        if _is_news(dataset, row, is_positive, f"{place}: {quote(ids[row])}")
    }


def checks_from_vector(checked: Any, dataset: Dataset) -> dict[int, bool]:
    """As `read_checks`, from 1, 0 or a missing value for each row."""
    found = {}
    for row, cell in enumerate(vector_cells(checked, "checked", len(dataset.labelled))):
        if not cell:
            continue
        place = f"checked[{row}]"
        if meaning(cell) not in _RESULTS:
            raise InputError(f"{place} is {quote(cell)}: give 1, 0, or NaN for an unchecked row.")
        is_positive = _RESULTS[meaning(cell)]
        if is_positive is not None and _is_news(dataset, row, is_positive, place):
            found[row] = is_positive
    return found


def has_results(path: str | os.PathLike[str]) -> bool:
    """Whether someone may have typed in this file's `result` column. False if there is no file."""
    if not os.path.lexists(path):
        return False
    try:
        table = read_list(path, [_RESULT])
    except InputError:
        return True
    columns = [at for at, name in enumerate(table.headings) if loose(name) == _RESULT]
    return not columns or any(any(table.text(at).to_pylist()) for at in columns)


def _word(is_positive: bool) -> str:
    return "yes" if is_positive else "no"


def _is_news(dataset: Dataset, row: int, is_positive: bool, subject: str) -> bool:
    """Whether the row has no label yet. A result against its label is an error."""
    is_negative = dataset.negative is not None and dataset.negative[row]
    if not (dataset.labelled[row] or is_negative):
        return True
    if is_positive == is_negative:
        label = "a confirmed negative" if is_negative else "a labelled positive"
        raise InputError(
            f"{subject} is {_word(is_positive)}, but the table has it as {label}. Correct the "
            "result, or the label."
        )
    return False


def _file_checks(
    path: str | os.PathLike[str], dataset: Dataset, index: IdIndex
) -> Iterator[tuple[int, bool, str]]:
    """Each checked row, its result, and where the file says so."""
    file = repr(str(path))
    table, id_at, result_at = _open(path, dataset)
    cells = table.text(id_at).to_pylist()
    counts, is_intact = Counter(cells), has_lost_nothing(cells)
    seen: set[str] = set()
    for cell, result, number in zip(
        cells, table.text(result_at).to_pylist(), table.row_numbers, strict=True
    ):
        place = f"{file}, row {number}"
        if meaning(result) not in _RESULTS:
            raise InputError(
                f"{place}: cannot tell what the result {quote(result)} means. Write yes or no, or "
                "leave it empty."
            )
        if (is_positive := _RESULTS[meaning(result)]) is None:
            continue
        name = _find(cell, index, place, is_intact=is_intact)
        if len(index.rows[name]) > 1:
            raise InputError(
                f"{place}: the id {quote(name)} names {len(index.rows[name])} rows of the table. "
                f"Give each row an id of its own, or leave out {option('id')} to go by row number."
            )
        if counts[cell] > 1 or name in seen:
            rows = [str(n) for n, c in zip(table.row_numbers, cells, strict=True) if c == cell]
            where = f" (row {listing(rows).replace(', ', ', row ')})" if len(rows) > 1 else ""
            raise InputError(f"{place}: the id {quote(name)} is repeated{where}. Keep one row.")
        seen.add(name)
        yield index.rows[name][0], is_positive, place


def _open(path: str | os.PathLike[str], dataset: Dataset) -> tuple[Table, int, int]:
    """The file, and the positions of its ids and its results."""
    name = "row" if dataset.ids is None else dataset.schema.id_name or "row"
    # Our files say "id rank" where the id's own name is one of their other columns.
    headings = [f"id {name}"] if loose(name) == _RESULT else [f"id {name}", name]
    table = read_list(path, [*headings, _RESULT])
    heading = next((h for h in headings if table.position(h) is not None), headings[-1])
    for needed in (heading, _RESULT):
        if table.position(needed) is None or table.is_repeated(needed):
            raise InputError(
                f"{str(path)!r} needs one column {quote(headings[-1])} and one column 'result', as "
                f"to_check.csv has. Its columns are {listing([quote(n) for n in table.names], 8)}."
            )
    return table, table.find(heading, "checked"), table.find(_RESULT, "checked")


def _find(cell: str, index: IdIndex, place: str, *, is_intact: bool) -> str:
    """The one id that a cell stands for."""
    names = index.exact(cell)
    # In a file that has been through a spreadsheet, 7 may have been 007.
    if not names or (cell.isdecimal() and not is_intact):
        names = index.before_damage(cell) or names
    if len(names) > 1:
        raise InputError(
            f"{place}: {quote(cell)} may be {' or '.join(map(quote, names[:3]))}, as a spreadsheet "
            "saves them alike. Type the id in full, with an apostrophe before it."
        )
    if not names:
        why = index.explanation(cell)
        raise InputError(
            f"{place}: the table has no id {quote(cell)}. "
            + (f"Correct it: {why}." if why else f"Correct it, or remove the row; {_KEEP_AS_TEXT}.")
        )
    return names[0]
