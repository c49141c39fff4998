"""A file of links as pairs of ids and weights: which of its columns and lines hold them."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.grids.layout import is_quantity
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.other_files import count_matches, holds_dates, is_path, table_of_frame
from autopu_optuna.tables.remarks import NO_HEADER, counted, listing, quote
from autopu_optuna.tables.sources import read_interactions, read_list
from autopu_optuna.tables.table import Table, Text, loose

# The part of a heading that tells the two ends apart, as in "protein1" or "Interactor A".
_END = re.compile(r"(?i)source|target|from|to(?![a-z])|src|dst|citing|cited|[12]|[ab]$|^[uv]$")
_WEIGHTS = ("weight", "combinedscore", "score", "confidence", "strength", "value", "count")
_NO_WEIGHT = re.compile(r"(?i)(?<![a-z])[pqe].?value|account$|discount$")
_TITLE_LINES = 30
_COMPARABLE = 0.2  # Of the best column's matches.


class EdgeList(NamedTuple):
    sources: Text
    targets: Text
    weights: Floats
    table: Table  # For its remarks.


def read_edge_list(source: Any, options: ReadOptions, ids: Text, id_name: str) -> EdgeList:
    """`source` is a path or a frame. `ids` are the main table's, from its column `id_name`."""
    if not is_path(source):
        table = table_of_frame(source)
    elif ".sif" in [suffix.lower() for suffix in Path(source).suffixes]:
        table = read_interactions(source, options)
    else:
        table = read_list(source, [], replace(options, header=0))
        if not table.named:
            table.remarks.forget(NO_HEADER)
            _take_headings(table, ids)
    if len(table.names) < 2:
        raise InputError("It has one column. Give two ids on each line, and perhaps a weight.")
    first, second = _ends(table, ids, id_name)
    weights = _weights(table, [at for at in range(len(table.names)) if at not in (first, second)])
    return EdgeList(table.text(first), table.text(second), weights, table)


def _take_headings(table: Table, ids: Text) -> None:
    """The lines at the top that name nothing in the rest are titles, and the last the header."""
    columns = [table.text(at) for at in range(len(table.names))]
    headings, start = None, 0
    for start in range(min(_TITLE_LINES, len(table.row_numbers))):
        cells = [column[start].as_py() for column in columns]
        is_comment = cells[0].startswith(("#", "%"))
        filled = [(cell, column) for cell, column in zip(cells, columns, strict=True) if cell]
        is_data = len(filled) > 1 and any(
            is_quantity(cell) or pc.index(ids, cell).as_py() >= 0 for cell, _ in filled[:3]
        )
        is_data = is_data or (
            len(filled) > 1
            and any(pc.index(column, cell, start + 1).as_py() >= 0 for cell, column in filled[:3])
            and headings is not None
        )
        if is_data and not is_comment:
            break
        if all(cells[1:]) and (headings is None or not _names_ends(headings)):
            headings = cells
    table.keep_rows(np.arange(len(table.row_numbers)) >= start)
    if headings is not None:
        table.rename([heading.lstrip("# ") for heading in headings])
        table.named = True


def _names_ends(headings: list[str]) -> list[tuple[int, int]]:
    """The neighbouring columns that are named as the two ends of a link."""
    return [
        (at, at + 1)
        for at, pair in enumerate(pairwise(headings))
        if all(map(_END.search, pair)) and len({loose(_END.sub("", each)) for each in pair}) == 1
    ]


def _ends(table: Table, ids: Text, id_name: str) -> tuple[int, int]:
    matches = count_matches(table, ids)
    if table.named and (pairs := _names_ends(list(table.headings))):
        return max(pairs, key=lambda pair: matches[pair[0]] + matches[pair[1]])
    offered = list(range(len(matches)))
    if table.named and len(offered) > 2:  # pandas and R save their row numbers without a heading.
        offered = [at for at in offered if table.headings[at] and not _is_weight(table.names[at])]
    best = max(matches[at] for at in offered or [0])
    matching = [at for at in offered if matches[at] >= max(_COMPARABLE * best, 1)]
    if len(offered) == 2 or not matching:
        matching = offered
    elif len(matching) == 1:  # Rows are linked to other things, as accounts are to devices.
        others = [at for at in offered if at != matching[0] and not _holds_numbers(table, at)]
        matching += [at for at in others if not holds_dates(table, at)]
    if len(matching) < 2 or (best and len(matching) > 2 and table.named):
        raise InputError(
            f"Cannot tell which two columns are linked ({listing([*map(quote, table.names)])})"
            ": name them source and target."
        )
    first, second = matching[:2]
    if table.named and min(matches[first], matches[second]) and _holds_numbers(table, first):
        _refuse_two_numberings(table, first, second, id_name)
    return first, second


def _refuse_two_numberings(table: Table, first: int, second: int, id_name: str) -> None:
    names = [table.names[first], table.names[second]]
    if loose(id_name) in map(loose, names):
        raise InputError(
            f"The numbers in both {quote(names[0])} and {quote(names[1])} match the table's ids. "
            "If both name rows, call them source and target. If one numbers other things, put "
            f"a letter before those numbers, or give the file to {option('gather')}."
        )


def _is_weight(name: str) -> bool:
    return loose(name).endswith(_WEIGHTS) and not _NO_WEIGHT.search(name)


def _holds_numbers(table: Table, at: int) -> bool:
    cells = [cell for cell in table.text(at)[:200].to_pylist() if cell]
    return 2 * sum(map(is_quantity, cells)) > len(cells)


def _weights(table: Table, others: list[int]) -> Floats:
    """From the column that is named as one, or without a header the last."""
    numeric = [at for at in others if _holds_numbers(table, at)]
    named = [at for at in others if _is_weight(table.names[at])]
    named.sort(key=lambda at: [loose(table.names[at]).endswith(w) for w in _WEIGHTS].index(True))
    chosen = [at for at in named if at in numeric] if table.named else numeric[-1:]
    if not chosen:
        if numeric:
            names = (quote(table.names[at]) for at in numeric)
            table.remarks.note("Not read as weights (for that, name the column weight)", *names)
        return np.ones(len(table.row_numbers))
    column, weights = ColumnReader(table, chosen[:1]).infer(chosen[0])
    if column.kind == "date" or np.isnan(weights).all():
        return np.ones(len(weights))
    if column.kind != "number" or (weights < 0).any():
        is_bad = weights < 0 if column.kind == "number" else ~_are_numbers(table.text(chosen[0]))
        raise InputError(
            f"{table.cell(chosen[0], int(is_bad.argmax()))} is no weight: give numbers from 0 up, "
            "where more means closer, or remove the column."
        )
    table.remarks.note("Read as weights", quote(column.name))
    if blanks := int(np.isnan(weights).sum()):
        table.remarks.warn(f"{counted(blanks, 'link')} without a weight got the median weight")
    return np.nan_to_num(weights, nan=np.nanmedian(weights))


def _are_numbers(cells: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(cells, r"^[-+0-9.,eE]*$").to_numpy(zero_copy_only=False)
