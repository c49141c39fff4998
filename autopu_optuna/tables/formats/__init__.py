"""Each file format's way to a table of cells. The content tells the format, not the name."""

import gzip
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from autopu_optuna.errors import InputError, cure, option, options_spelled
from autopu_optuna.tables.formats.arff import is_arff, read_arff
from autopu_optuna.tables.formats.delimited import read_delimited
from autopu_optuna.tables.formats.frames import read_parquet
from autopu_optuna.tables.formats.grid import skip_asides
from autopu_optuna.tables.formats.text import TextFile
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.table import Table


def read_table(
    path: str | os.PathLike[str], options: ReadOptions, expected: Sequence[str]
) -> Table:
    """Read a file. The names in `expected` help to find its header."""
    table = _open(path, options, expected)
    if table.is_grid:
        skip_asides(table)
    if not len(table.row_numbers):
        raise InputError(f"{str(path)!r} has no rows of data.")
    return table


def read_list(path: str | os.PathLike[str], expected: Sequence[str]) -> Table:
    """Read a file of ids, which may have no rows. No row is taken for units or a total."""
    try:
        with options_spelled({}):  # the options for reading are about the main table
            return _open(path, ReadOptions(), expected)
    except InputError as error:
        if Path(path).name in str(error):
            raise
        raise InputError(f"{str(path)!r}: {error}") from error


def _open(path: str | os.PathLike[str], options: ReadOptions, expected: Sequence[str]) -> Table:
    file = Path(path).expanduser()
    name = repr(str(path))
    try:
        if not file.exists():
            raise InputError(f"There is no file {name}: check the path.")
        if not file.is_file():
            raise InputError(f"{name} is a folder or a pipe: give the path of a saved table.")
        table = _read(file, options, expected)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is damaged or cut short ({error}): copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or quote(str(error))}.") from error
    table.options = options
    return table


def _read(file: Path, options: ReadOptions, expected: Sequence[str]) -> Table:
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PK\x03\x04"):
        from autopu_optuna.tables.formats.workbook import read_workbook

        return read_workbook(file, options, expected)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{quote(file.name)} is an old .xls or a protected workbook: save it as .xlsx or CSV."
        )
    if options.sheet is not None:
        raise InputError(f"{quote(file.name)} is no workbook: leave out {option('sheet')}.")
    if start.startswith(b"PAR1\x15") or file.suffix.lower() == ".parquet":
        return read_parquet(file)
    text = TextFile.scan(file, options.encoding)
    table = read_arff(text) if is_arff(text) else read_delimited(text, options.header, expected)
    if text.guessed:
        table.remarks.warn(
            "The file is not UTF-8 and was read as Windows-1252"
            + cure("encoding", "; if letters look wrong, give {}")
        )
    return table
