"""Opening a file or a query as a table of cells, with errors that name the source."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from autopu_optuna.errors import InputError, cure, options_spelled
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.formats import read_file
from autopu_optuna.tables.formats.gene_sets import read_gene_sets
from autopu_optuna.tables.formats.interactions import read_sif
from autopu_optuna.tables.grids.asides import skip_asides
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.table import Table, loose
from autopu_optuna.urls import is_url

Source = str | os.PathLike[str]

_LABEL_MARKS = words.TRUE | words.FALSE | {"", "0", "1", "-1", "0.0", "1.0"}


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            "The table does not fit in memory: keep fewer columns or rows, or use a larger machine."
        ) from None


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    """Say which file an error is about. A URL is never repeated."""
    try:
        with within_memory():
            yield
    except OSError as error:
        name = "The database" if is_url(source) else repr(os.fspath(source))
        reason = error.strerror or quote(str(error))
        raise InputError(f"{name}: Cannot read it: {reason}.") from None
    except InputError as error:
        if is_url(source):
            raise
        raise InputError(f"{os.fspath(source)!r}: {error}") from error.__cause__


def read_table(
    source: Source,
    options: ReadOptions,
    expected: Sequence[str],
    *,
    label: str | None = None,
    id_name: str | None = None,
    needs_label: bool = False,
    may_be_empty: bool = False,
) -> Table:
    """Read the rows of data. The names in `expected` help to find the header."""
    with _naming(source):
        table = _open(source, options, expected)
        if table.is_grid:
            _refuse_transposed(table, label if needs_label else None)
            skip_asides(table, label, id_name)
        if not (len(table.row_numbers) or may_be_empty):
            raise InputError("It has no rows of data.")
    return table


def read_list(source: Source, expected: Sequence[str], options: ReadOptions | None = None) -> Table:
    """Read a file of ids, which may have no rows. No row is taken for units or a total."""
    with _naming(source), options_spelled({}):  # The options for reading are the main table's.
        return _open(source, options or ReadOptions(), expected)


def read_sets(source: Source, options: ReadOptions, ids: Container[str]) -> Table | None:
    """A GMT or GAF file as a long table of `id` and `term`, or None for any other file."""
    with _naming(source), options_spelled({}):
        return read_gene_sets(_file(source), options, ids)


def read_interactions(source: Source, options: ReadOptions) -> Table:
    """A SIF file as a table of `source` and `target`."""
    with _naming(source), options_spelled({}):
        return read_sif(_file(source), options)


def _open(source: Source, options: ReadOptions, expected: Sequence[str]) -> Table:
    if options.query is not None:
        from autopu_optuna.tables.database import read_query

        table = read_query(os.fspath(source), options.query)
    else:
        table = read_file(_file(source), options, expected)
    table.options = options
    return table


def _file(source: Source) -> Path:
    if is_url(source):
        advice = cure("query", "for a database, say what to read with {}; otherwise ")
        raise InputError(f"A URL is no file: {advice}save the table, and give its path.")
    file = Path(source).expanduser()
    if not file.exists():
        raise InputError("There is no file of this name: check the path.")
    if not file.is_file():
        raise InputError("It is a folder or a pipe: give the path of a saved table.")
    return file


def _refuse_transposed(table: Table, label: str | None) -> None:
    if label is None or label.isdecimal():
        return
    at, others = table.position(label), [heading.casefold() for heading in table.headings[1:]]
    if at is None:
        is_row = [*map(loose, table.text(0).to_pylist())].count(loose(label)) == 1
    else:  # The label's row was taken for the header.
        marks = [heading for heading in others if heading]
        is_row = at == 0 and len(marks) > len(set(marks)) and set(marks) <= _LABEL_MARKS
    if is_row:
        raise InputError(
            f"{quote(label)} is a row, not a column: transpose the table, so that each thing to "
            "rank is a row and each feature a column."
        )
