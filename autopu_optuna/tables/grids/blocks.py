"""From rows of text, as a CSV file or a sheet has them, to a table below its header."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.errors import InputError
from autopu_optuna.tables.grids.layout import HEAD_ROWS, Layout, Row, find_layout
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import NO_HEADER, Remarks, counted
from autopu_optuna.tables.table import PADDING, Table, Text

_HEAD_CELLS, _FEWEST_HEAD_ROWS = 400_000, 25


class Block(NamedTuple):
    """The rows that have one number of cells: their places from 0, and their columns."""

    rows: Indices
    columns: list[Text]


def table_from_blocks(
    blocks: list[Block],
    header: int | None,
    expected: Sequence[str],
    remarks: Remarks,
    comments: int = 0,
) -> Table:
    """Name the columns, and leave out titles, comments, empty rows and repeated headers."""
    return table_below(blocks, layout_of(blocks, header, expected, remarks, comments), remarks)


def layout_of(
    blocks: list[Block],
    header: int | None,
    expected: Sequence[str],
    remarks: Remarks,
    comments: int,
) -> Layout:
    depth = np.clip(_HEAD_CELLS // max(1, len(blocks[0].columns)), _FEWEST_HEAD_ROWS, HEAD_ROWS)
    layout = find_layout(_head(blocks, depth + comments + (header or 0)), header, expected, remarks)
    if layout.titles:
        remarks.note(f"Skipped {counted(layout.titles, 'title row')} above the table")
    if layout.headings is None:
        remarks.note(NO_HEADER)
    return layout


def table_below(blocks: list[Block], layout: Layout, remarks: Remarks) -> Table:
    headings = layout.headings or [""] * layout.width
    check_size(sum(int((block.rows >= layout.start).sum()) for block in blocks), layout.width)
    body = [
        _fitted(b, layout.start, layout.width, remarks)
        for b in blocks
        if len(b.rows) and b.rows[-1] >= layout.start
    ]
    blocks.clear()  # so that a column's memory is freed when the table drops it
    rows = np.concatenate([np.empty(0, np.intp), *(block.rows for block in body)])
    columns = [
        pa.chunked_array([c for block in body for c in block.columns[at].chunks], pa.string())
        for at in range(layout.width)
    ]
    if len(body) > 1:
        order = np.argsort(rows)
        rows, columns = rows[order], [column.take(order) for column in columns]
    keep = ~_rows_equal(columns, [""] * len(columns))
    if layout.headings is not None:
        for row in np.flatnonzero(_rows_equal(columns, headings) & keep):
            remarks.note("Skipped repeats of the header", f"row {rows[row] + 1}")
            keep[row] = False
    named = layout.headings is not None
    table = Table(headings, columns, rows + 1, named, remarks=remarks, is_grid=True)
    table.keep_rows(keep)
    return table


def _head(blocks: list[Block], count: int) -> list[Row]:
    found: dict[int, Row] = {}
    for rows, columns in blocks:
        end = int(rows.searchsorted(count))
        cells = zip(*(column[:end].to_pylist() for column in columns), strict=True)
        found.update(zip(rows[:end].tolist(), cells, strict=True))
    return [found[at] for at in range(len(found))]


def _fitted(block: Block, start: int, width: int, remarks: Remarks) -> Block:
    """The block's rows from `start` on, cut or padded to the header's width."""
    first = int(block.rows.searchsorted(start))
    rows, columns = block.rows[first:], [column[first:] for column in block.columns]
    if len(columns) == width:
        return Block(rows, columns)
    mark = "^(#|%|//)" if len(columns) == 1 else "^(#|%|//) "
    is_comment = pc.match_substring_regex(columns[0], mark).to_numpy()
    remarks.note_rows("Skipped comments", rows[is_comment] + 1)
    rows, columns = rows[~is_comment], [column.filter(~is_comment) for column in columns]
    if (
        len(columns) > width
        and not (is_fine := _rows_equal(columns[width:], [""] * (len(columns) - width))).all()
    ):
        raise InputError(
            f"Row {rows[is_fine.argmin()] + 1} has {len(columns)} cells but the header has "
            f"{width}: name every column, and put quotes around cells that hold the separator."
        )
    if len(columns) < width:
        is_short = sum(~_rows_equal([column], [""]) for column in columns) > np.ones(len(rows))
        remarks.warn_rows(
            "Rows with too few cells were read as ending in empty ones", rows[is_short] + 1
        )
    empty = pa.chunked_array([pa.repeat("", len(rows))])
    return Block(rows, [*columns, *[empty] * width][:width])


def _rows_equal(columns: list[Text], cells: Sequence[str]) -> Flags:
    """Which rows hold just these cells. Most tables are cleared by their first column."""
    same = np.ones(len(columns[0]), dtype=bool)
    for column, cell in zip(columns, cells, strict=True):
        if not same.any():
            break
        candidates = pc.utf8_trim(column.filter(same), PADDING)
        same[same] = pc.equal(candidates, cell.strip(PADDING)).to_numpy()
    return same
