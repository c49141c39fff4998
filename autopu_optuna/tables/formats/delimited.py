"""CSV and its kin: find the separator, make the quoting regular, and let pyarrow parse."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.formats.content import NeedsWholeTable
from autopu_optuna.tables.grids.blocks import Block, layout_of, table_below, table_from_blocks
from autopu_optuna.tables.grids.layout import COMMENT, HEAD_ROWS, is_quantity
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table

_SEPARATORS = "\t;|,"  # a tie goes to the first, as commas are common inside cells
_DECLARATION = re.compile(r'"?sep=(.)"? *(?=\n)', re.IGNORECASE)
_COMMENTS = re.compile(rf"(?:{COMMENT}.*\n|\n)*+")
_QUOTED = re.compile(r'(?<!\w)(?:"(?:[^"\\\n]|\\.)*+"(?![\w"])|(?:"[^"]*")+)')
# A cell that is a number with a decimal comma, beside another separator.
_COMMA_NUMBER = re.compile(r"(?<=[\t;|])[-+ \d.]+,\d+ *(?=[\t;|]|$)|^[-+ \d.]+,\d+ *(?=[\t;|])")
_HEAD_CHARACTERS, _TOP_LINES = 2_000_000, 25


def read_delimited(text: str, options: ReadOptions, expected: Sequence[str]) -> Table:
    remarks = Remarks()
    text, mark, width, comments = _dialect(text, options, expected)
    blocks = _blocks(text, mark, width, comments, remarks)
    table = table_from_blocks(blocks, options.header, expected, remarks, comments.count("\n"))
    table.separator = mark
    return table


def read_delimited_pieces(
    texts: Iterable[str], options: ReadOptions, expected: Sequence[str], remarks: Remarks
) -> Iterator[Table]:
    """A table for each run of whole rows. The first tells the separator and the header."""
    layout, start = None, 0
    for text in texts:
        comments, about_quotes = "", Remarks()
        if layout is None:
            text, mark, width, comments = _dialect(text, options, expected)
        blocks = _blocks(text, mark, width, comments, about_quotes)
        if about_quotes.warnings:  # The quote may close in a later piece.
            raise NeedsWholeTable
        if layout is None:
            layout = layout_of(blocks, options.header, expected, remarks, comments.count("\n"))
        blocks = [Block(rows + start, columns) for rows, columns in blocks]
        start += sum(len(block.rows) for block in blocks)
        table = table_below(blocks, layout, remarks)
        table.separator = mark
        yield table


def _dialect(text: str, options: ReadOptions, expected: Sequence[str]) -> tuple[str, str, int, str]:
    """The text after any `sep=`, its separator, its usual width and the comments that open it."""
    if declared := _DECLARATION.match(text):
        text = text[declared.end() :]
    comments = _COMMENTS.match(text)[0]  # type: ignore[index]
    start = comments.rfind("\n", 0, -1) + 1  # The last comment may be the header.
    end = text.find("\n", start + _HEAD_CHARACTERS)
    lines = (
        text[start : end if end > 0 else None]
        .removesuffix("\x1a")
        .split("\n", HEAD_ROWS)[:HEAD_ROWS]
    )
    bare = _QUOTED.sub("q", "\n".join(lines)).split("\n")
    bare = [line for line in bare if line.strip() and not line.startswith("# ")]
    mark = options.separator or (declared and declared[1])
    mark = mark or _separator(lines, bare, expected, options.usual.separator)
    widths = Counter(len(line.split(mark.strip(" ") or None)) for line in bare)
    return text, mark, max(widths, key=widths.__getitem__, default=1), comments


def _blocks(text: str, mark: str, width: int, comments: str, remarks: Remarks) -> list[Block]:
    text = text.removesuffix("\x1a")  # the end-of-file mark of DOS
    check_size(rows := text.count("\n") - comments.count("\n"), width, len(text))
    block_size = min(max(1 << 22, 200 * len(text) // max(1, rows)), 1 << 26)
    return _parse(_regular(text, mark, width, len(comments), remarks), mark, width, block_size)


def _separator(lines: list[str], bare: list[str], expected: Sequence[str], usual: str) -> str:
    """The separator that sets the expected names apart, and cuts most lines into equal parts."""
    names = {name.casefold() for name in expected if not name.isdecimal()}
    top = [line.casefold().replace('"', "") for line in lines[:_TOP_LINES]]
    top = [line for line in top if any(name in line for name in islice(names, 5))]

    def names_found(mark: str) -> int:
        cut = (line.split(mark) for line in top if mark in line)
        return max((len(names.intersection(map(str.strip, cells))) for cells in cut), default=0)

    def agreement(counts: Iterable[int]) -> int:
        return max(Counter(count for count in counts if count).values(), default=0)

    plain = [_COMMA_NUMBER.sub("n", line) for line in bare]
    even = {mark: agreement(line.count(mark) for line in plain) for mark in usual + _SEPARATORS}
    likely = [mark for mark in even if 4 * even[mark] >= max(even.values())]
    best = max(likely, key=lambda mark: (names_found(mark), even[mark]))
    if 2 * sum(best in line for line in bare) >= len(bare):
        return best
    spaced = agreement(len(line.split()) - 1 for line in bare)
    share = 0.5 if names_found(" ") else 0.8
    return " " if spaced > max(1, share * len(bare)) and not names_found(best) else best


def _regular(text: str, mark: str, width: int, comments_end: int, remarks: Remarks) -> bytes:
    """The text as RFC 4180 has it: no padding before a quote, no \\" and no stray quote."""
    m, data = re.escape(mark), text.encode()
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{m}]*)'
    if mark != " " and ('"' not in text or _matches(data, rf"^{cell}(?:[{m}\n]{cell})*$")):
        return data
    end = rf"(?= *(?:{m}|$))"
    quoted = re.compile(
        rf'(?<![^{m}\n]) *"(?:(?P<escaped>(?:[^"\\\n]|\\.)*+)"{end}|(?P<doubled>(?:[^"]|"")*+)"|)',
        re.MULTILINE,
    )
    parts, at = [], 0
    while match := quoted.search(text, at):
        parts.append(text[at : match.start()])
        at, inner = match.end(), match["doubled"]
        if match["escaped"] is not None:
            inner = match["escaped"].replace('\\"', '""')
        elif inner is None or ("\n" in inner and _swallows_rows(match, mark, width)):
            at = text.index('"', match.start()) + 1
            inner, line = '""', text.count("\n", 0, at) + 1
            if mark in ",; " and at > comments_end:  # Writers quote these, so something is amiss.
                raise InputError(f"Line {line} has a quote that is not closed: close or remove it.")
            remarks.warn("Read a quote that is not closed as part of its cell", f"line {line}")
        parts.append(f'"{inner}"')
    parts.append(text[at:])
    if mark == " ":
        parts[::2] = (re.sub(r"[ \t]*\n[ \t]*", "\n", re.sub(" +", " ", p)) for p in parts[::2])
    return "".join(parts).strip(" ").encode()


def _matches(data: bytes, pattern: str) -> bool:
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)  # which spares a copy
    return pc.match_substring_regex(whole, pattern)[0].as_py()


def _swallows_rows(match: re.Match[str], mark: str, width: int) -> bool:
    """Whether a quoted cell of several lines ends amid a cell, or its lines are like rows."""
    text, start = match.string, match.string.rfind("\n", 0, match.start()) + 1
    lines = re.compile(r"(.*)\n+(.*)").match(text, start).groups()  # type: ignore[union-attr]
    first, second = (re.sub(r'"[^"]*"', "q", line).split(mark) for line in lines)
    truth = words.TRUE | words.FALSE
    return not re.compile(rf" *(?:{re.escape(mark)}|\n|$)").match(text, match.end()) or (
        len(first) == len(second) >= max(2, width)
        and any(
            mark == "\t" or (is_quantity(a) and is_quantity(b)) or {a.lower(), b.lower()} <= truth
            for a, b in zip(first, second, strict=True)
        )
    )


def _parse(data: bytes, mark: str, width: int, block_size: int) -> list[Block]:
    """The rows in blocks of equal width, starting with those that have `width` cells."""
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: Any) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    names = [str(at) for at in range(width)]
    reading = csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names)
    parsing = csv.ParseOptions(delimiter=mark, ignore_empty_lines=False)
    parsing.newlines_in_values, parsing.invalid_row_handler = b'"' in data, set_aside
    converting = csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, "string"))
    try:
        grid = csv.read_csv(pa.BufferReader(data or b"\n"), reading, parsing, converting)
    except pa.ArrowInvalid as error:
        if block_size > len(data):
            raise InputError(f"It cannot be read as CSV ({error}): save it again.") from error
        return _parse(data, mark, width, min(len(data) + 1, 2**31 - 1))  # for a very long row
    aside = [row for rows in others.values() for row in rows]
    blocks = [Block(np.delete(np.arange(grid.num_rows + len(aside)), aside), grid.columns)]
    for count, rows in others.items():
        check_size(len(rows), count)
        [block] = _parse("\n".join([*rows.values(), ""]).encode(), mark, count, block_size)
        blocks.append(Block(np.array(list(rows)), block.columns))
    return blocks
