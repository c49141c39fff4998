"""Each file format's way to a table of cells. The content tells the format, not the name."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.formats.arff import read_arff
from autopu_optuna.tables.formats.content import (
    NeedsWholeTable,
    decode,
    is_workbook,
    runs_of_lines,
    unpacked,
)
from autopu_optuna.tables.formats.delimited import read_delimited, read_delimited_pieces
from autopu_optuna.tables.formats.references import read_references
from autopu_optuna.tables.formats.typed import (
    read_arrow,
    read_json,
    read_parquet_pieces,
    read_statistics,
)
from autopu_optuna.tables.formats.workbook import read_workbook
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table

_ARFF = re.compile(r"(\s*+%.*)*+\s*+@relation", re.IGNORECASE)
_JSON = re.compile(r'\s*(```\w*\s+|//.*\s+)?(\[\s*(\{|\[|"[^"]*"\s*[],])|\{\s*")')
_PARQUET = b"PAR1\x15"
_ARROW = {_PARQUET: "Parquet", rb"ARROW1\0|FEA1\0": "Feather 2"}
_STATISTICS = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": ("Stata", "read_dta"),
    rb"\$FL[23]@": ("SPSS", "read_sav"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}
_REFUSED = {
    "an R data file": rb"RD[ABX][23]\n|[ABX]\n(\0\0\0[\x02\x03]|[23]\n\d{6}\n)",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an ORC, Avro or Arrow stream file": rb"ORC[\0-\x08\x11]|ORC\n[\0-\x1f]|Obj\x01|\xff{4}",
    "a dBase or shape file": rb"[\x03\x83].[\x01-\x0c][\x01-\x1f]|\0\0\x27\x0a",
    "an Access or DuckDB database": rb".{4}Standard (Jet|ACE)|.{8}DUCK\x40\0",
    "an SPSS portable file": rb".{40}ASCII SPSS PORT",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a",
    "a 7z, RAR or tar archive": rb"7z\xbc|Rar!\x1a|.{257}ustar[\0 ]",
    "compressed with Zstandard or LZ4": rb"\x28\xb5/\xfd|\x04\x22M",
    "an XML or HTML document": rb"(\xef\xbb\xbf)?\s*<(?i:\?xml|!doctype|html|table)",
    "an svmlight (LIBSVM) file": (
        rb"(#[^\n]*\n)*([-+.\d]+( \d+:[-+.\deE]+)? *\r?\n){0,20}"  # rows with few features
        rb"[-+.,\d]+[ \t]+(qid|\d+):[-+.\deE]+( +\d+:[-+.\deE]+)+ *[\r\n#]"
    ),
    "a Matrix Market file": rb"%%MatrixMarket",
    "a BibTeX file": rb"([^\n,]*\n){0,5}@(?i:article|book|inproceedings|misc) *\{",
}


def read_file(path: Path, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Read a file's cells. The names in `expected` help to find its header."""
    data = unpacked(path)
    if is_workbook(data):
        return read_workbook(data, options, expected)
    if options.sheet is not None:
        raise InputError(f"It is no workbook: leave out {option('sheet')}.")
    for start, kind in _ARROW.items():
        if re.match(start, data):
            return read_arrow(kind, data)
    for start, (kind, reader) in _STATISTICS.items():
        if re.match(start, data):
            return read_statistics(kind, reader, data, options)
    if data.startswith(b"SQLite format 3\0"):
        advice = cure("query", "say what to read with {}", "export the table as CSV")
        raise InputError(f"It is an SQLite database: {advice}.")
    for name, start in _REFUSED.items():
        if re.match(start, data, re.DOTALL):
            raise InputError(f"It is {name}, which is not read: save the table as CSV or Parquet.")
    remarks = Remarks()
    text, _ = decode(data, options, remarks)
    del data  # A large file is held once.
    if _ARFF.match(text):
        table = read_arff(text)
    elif _JSON.match(text):
        table = read_json(text, expected)
    else:
        table = read_references(text) or read_delimited(text, options, expected)
    for warning in remarks.warnings:
        table.remarks.warn(warning.removesuffix("."))
    return table


def read_file_in_pieces(
    path: Path, options: ReadOptions, expected: Sequence[str], rows: int
) -> Iterator[Table]:
    """A large CSV or Parquet file as tables of about so many rows, which share their remarks."""
    if options.sheet is not None:
        raise NeedsWholeTable
    with path.open("rb") as file:
        is_parquet = file.read(len(_PARQUET)) == _PARQUET
    remarks = Remarks()
    if is_parquet:
        return read_parquet_pieces(path, rows, remarks)
    texts = _delimited_texts(runs_of_lines(path, rows), options, remarks)
    return read_delimited_pieces(texts, options, expected, remarks)


def _delimited_texts(
    runs: Iterator[bytes], options: ReadOptions, remarks: Remarks
) -> Iterator[str]:
    encodings = set()
    for number, data in enumerate(runs):
        # Binary files have NULs, and so has UTF-16, whose lines do not end at a single byte.
        if b"\0" in data[:4096]:
            raise NeedsWholeTable
        text, encoding = decode(data, options, remarks)
        if not data.isascii():
            encodings.add(encoding)
        if len(encodings) > 1:
            raise NeedsWholeTable
        if number == 0 and (
            any(re.match(start, data, re.DOTALL) for start in (*_REFUSED.values(), *_STATISTICS))
            or _ARFF.match(text)
            or _JSON.match(text)
            or read_references(text)
        ):
            raise NeedsWholeTable
        yield text
