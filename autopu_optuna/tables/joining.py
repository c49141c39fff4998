"""Adding the columns of other files to a table, and labelling it from a list, by id."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.errors import InputError, option, options_spelled
from autopu_optuna.tables.cells.words import FALSE, TRUE
from autopu_optuna.tables.formats.frames import arrow_cells
from autopu_optuna.tables.ids import IdIndex
from autopu_optuna.tables.labels import Labels
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.sources import Source, read_list, read_sets, read_table
from autopu_optuna.tables.table import Origin, Table, loose

_HEADING = re.compile(r"(?i)(.*[\W_])?(id|gene|symbol|name|known|positive|accession)s?|x|0")
_WHOLE_LINES = "\x1f"  # a separator that no text has
_YES, _NO = TRUE | {"1", "1.0"}, FALSE | {"0", "0.0"}
_EXPLAINED = 2_000  # ids that did not match


def join_file(table: Table, id_at: int, path: Source, expected: Sequence[str]) -> None:
    """Add a file's columns. The table keeps its rows, with gaps where the file lacks their id."""
    file, name = os.path.basename(path), table.names[id_at]
    with options_spelled({}):  # The options for finding a table are the main file's.
        other = read_table(path, table.options.for_other_files(), [name, *expected], id_name=name)
    other_at = other.position(name)
    ids, other_ids = table.text(id_at).to_pylist(), other.text(other_at or 0).to_pylist()
    index = IdIndex(other_ids)
    found = [index.find(cell) for cell in ids]
    if other_at is None and not any(found):
        raise InputError(
            f"{option('join')}: {file!r} has no column {quote(name)}. {other.suggestion(name)}"
        )
    missed = [cell for cell, match in zip(ids, found, strict=True) if match is None]
    summary = f"{len(ids) - len(missed):,} of {counted(len(ids), 'row')} matched an id in {file!r}"
    _report(
        table, "join", summary, missed, index, "the others have gaps in its columns", any(found)
    )
    if unused := [quote(cell) for cell in index.rows.keys() - set(found)]:
        table.remarks.note(f"Ids in {file!r} that the table lacks", *sorted(unused))
    if other_at is None:
        table.remarks.note(f"{file!r} has no column {quote(name)}, so its first gave the ids")
    for match in dict.fromkeys(filter(None, found)):
        _check_one_row(other, index.rows[match], match, file)
    rows = pa.array(
        [None if match is None else index.rows[match][0] for match in found], pa.int64()
    )
    _add_columns(table, other, other_at or 0, rows, file, expected)


def _check_one_row(other: Table, rows: list[int], name: str, file: str) -> None:
    """Copies of a row do no harm."""
    for row in rows[1:]:
        if any(str(cells[row]) != str(cells[rows[0]]) for cells in other.columns):
            raise InputError(
                f"{option('join')}: {file!r} has the id {quote(name)} in row "
                f"{other.row_numbers[rows[0]]} and again in row {other.row_numbers[row]}, with "
                "other values. Keep one row for each id, such as their mean."
            )


def _add_columns(
    table: Table, other: Table, id_at: int, rows: pa.Array, file: str, expected: Sequence[str]
) -> None:
    check_size(len(rows), len(table.columns) + len(other.columns) - 1)
    numbers = np.append(other.row_numbers, 0)[rows.fill_null(-1).to_numpy()]
    origin, headings = Origin(file, numbers, other.separator), list(table.headings)
    for at, cells in enumerate(other.columns):
        heading, name, place = other.headings[at], other.names[at], len(table.columns)
        if at == id_at:
            continue
        if heading in table.headings and f"{heading} (2)" not in expected:
            own = table.text(table.headings.index(heading))
            if pc.all(pc.equal(own, other.text(at).take(rows))).as_py():
                table.remarks.note(f"Left out of {file!r} as copies of the table's", quote(name))
                continue
        is_typed = isinstance(cells, np.ndarray)
        table.columns.append(arrow_cells((pa.array(cells) if is_typed else cells).take(rows)))
        headings.append(heading)
        table.origins[place] = origin
        for mark in ("pointed", "nominal", "gapless", "categorical"):
            if at in getattr(other, mark):
                setattr(table, mark, getattr(table, mark) | {place})
    table.rename(headings)
    table.remarks.include(other.remarks, file)


def labels_from_list(table: Table, id_at: int, path: Source, set_name: str | None) -> Labels:
    """The rows whose id a file lists are the labelled positives."""
    file, index = os.path.basename(path), IdIndex(table.text(id_at).to_pylist())
    if sets := read_sets(path, table.options.for_other_files(), index.rows):
        table.remarks.include(sets.remarks, file)
        listed = _members(sets, set_name, file)
    elif set_name is not None:
        raise InputError(
            f"{option('set')}: {file!r} is neither a GAF file nor named as a .gmt file. Rename it, "
            f"or leave out {option('set')}."
        )
    else:
        listed = _listed_ids(path, table, id_at, index)
    if not listed:
        raise InputError(f"{option('known')}: {file!r} lists no id. Write one on each line.")
    found = {cell: index.find(cell) for cell in listed}
    missed = [cell for cell, name in found.items() if name is None]
    summary = f"{len(found) - len(missed):,} of {counted(len(found), 'id')} in {file!r} matched"
    _report(
        table, "known", summary, missed, index, "the others are ignored", len(missed) < len(found)
    )
    positive = np.zeros(len(table.row_numbers), dtype=bool)
    positive[[row for name in found.values() if name for row in index.rows[name]]] = True
    if positive.all():
        raise InputError(
            f"{option('known')}: {file!r} lists every row, so none is unlabelled. List the known "
            "positives alone."
        )
    table.remarks.note(
        f"{positive.sum():,} of {counted(len(positive), 'row')} are labelled positive; the others "
        "are unlabelled"
    )
    return Labels(positive)


def _members(sets: Table, name: str | None, file: str) -> list[str]:
    """The ids of the set with this name, of the only set, or for "*" of all."""
    ids, terms = sets.text(0), sets.text(1)
    names = terms.unique().to_pylist()
    if name in names:
        return ids.filter(pc.equal(terms, name)).to_pylist()
    if name == "*" or (name is None and len(names) <= 1):
        return ids.to_pylist()
    by_case = {each.casefold(): each for each in names}
    near = [by_case[each] for each in difflib.get_close_matches((name or "").casefold(), by_case)]
    shown = listing([repr(each) for each in dict.fromkeys([*near, *names])], 8)
    fault = "holds several sets" if name is None else f"has no set {quote(name)}"
    raise InputError(
        f"{option('known')}: {file!r} {fault}. Give {option('set')} one of {shown}, or '*' for all."
    )


def _listed_ids(path: Source, table: Table, id_at: int, index: IdIndex) -> list[str]:
    """A list's ids: its lines, the column that names or holds them, or the cells of one line."""
    name = table.names[id_at]

    def matches(cells: list[str]) -> int:
        return sum(index.find(cell) is not None for cell in cells)

    def read(separator: str | None) -> list[str]:
        options = replace(table.options.for_other_files(), header=0, separator=separator)
        other = read_list(path, [name], options)
        columns = [other.text(at).to_pylist() for at in range(len(other.names))]
        if other.is_grid and len(other.row_numbers) == 1:
            columns = [[cell for column in columns for cell in column]]
        _warn_of_other_columns(table, os.path.basename(path), columns, index)
        if (at := other.position(name)) is not None:
            return columns[at]
        for column in columns:
            for row, cell in enumerate(column[:10]):
                if loose(cell) == loose(name) and cell not in index.rows:
                    return column[row + 1 :]
        cells = [c for c in max(columns, key=matches) if c in index.rows or c[:1] not in ("", "#")]
        has_heading = cells and cells[0] not in index.rows and _HEADING.fullmatch(cells[0])
        return cells[1:] if has_heading else cells

    try:
        lines = read(_WHOLE_LINES)  # An id may have spaces or commas in it.
    except InputError:  # The file has columns, or the next reading names its fault.
        lines = []
    if len(lines) == 1 and matches(words := lines[0].split()) > max(1, len(words) / 2):
        return lines if matches(lines) else words
    cells = lines if 2 * matches(lines) > len(lines) else max(read(None), lines, key=matches)
    return [cell for cell in cells if cell]


def _warn_of_other_columns(
    table: Table, file: str, columns: list[list[str]], index: IdIndex
) -> None:
    """One column gives the ids, so say if another would change who is positive."""
    if len(columns) < 2:
        return
    marks = [{cell.casefold() for cell in column[1:]} for column in columns]
    if any(cells <= _YES | _NO and cells & _YES and cells & _NO for cells in marks):
        table.remarks.warn(
            f"Every id in {file!r} counts as positive, though it has a column of yes and no (if "
            f"that is the label, give the file to {option('join')} and it to {option('label')})"
        )
    filled = [{cell for cell in column if cell and not cell.isdecimal()} for column in columns]
    ids = [found for cells in filled if 2 * len(found := cells & index.rows.keys()) > len(cells)]
    if ids and len(set().union(*ids)) > max(map(len, ids)):
        table.remarks.warn(f"Several columns of {file!r} hold ids, but only one was read")


def _report(
    table: Table,
    role: str,
    summary: str,
    missed: list[str],
    index: IdIndex,
    effect: str,
    has_match: bool,
) -> None:
    """Say how many ids matched, show some that did not, and say what would explain those."""
    if not missed:
        table.remarks.note(summary)
        return
    shown = listing([quote(cell) for cell in dict.fromkeys(missed)])
    reasons = [why for cell in missed[:_EXPLAINED] if (why := index.explanation(cell))]
    hint = f"Ids must match exactly, and {listing(reasons, 3)}" if reasons else ""
    if not has_match:
        theirs = listing([quote(cell) for cell in list(index.rows)[:3] or [""]])
        raise InputError(
            f"{option(role)}: {summary}. {hint or f'{shown} are not among ids such as {theirs}'}. "
            "Use the same ids in both files."
        )
    table.remarks.warn(f"{summary}; {effect}: {shown}" + (f". {hint}" if hint else ""))
