"""A file's bytes, out of any archive, and its text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, listing, quote

ARCHIVE_FAULTS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CHUNK, _MOST_PIECE_BYTES = 1 << 22, 1 << 29
_PACKED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PART = re.compile(r"\[Content_Types]\.xml|META-INF/manifest\.xml")
_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^./]|$)")  # and folders
_DOCUMENT = re.compile(r"(^|/)(readme|licen[cs]e)(?![a-z])[^/]*$", re.IGNORECASE)


class NeedsWholeTable(Exception):
    """Reading the source in pieces might not give what reading it whole does."""


def unpacked(path: Path) -> bytes:
    """The file's content. What an archive holds is measured before any of it is kept."""
    check_size(text_bytes=path.stat().st_size)
    data = path.read_bytes()
    try:
        for _ in range(2):  # A downloaded zip may hold a gzipped table.
            if stream := _packed_stream(data):
                while stream.read(_CHUNK):
                    check_size(text_bytes=stream.tell())
                stream.seek(0)
                data = stream.read()
        return data
    except ARCHIVE_FAULTS as e:
        raise InputError(f"It is damaged, locked or cut short ({e}): save it again.") from e


def runs_of_lines(path: Path, count: int) -> Iterator[bytes]:
    """Two or more runs of at least `count` lines, from a plain or compressed file."""
    with path.open("rb") as file:
        opener = next((f for start, f in _PACKED.items() if re.match(start, file.peek())), None)
        stream = io.BufferedReader(opener(file)) if opener else file
        runs, run = 0, b"".join(_lines(stream, count))
        while len(lines := _lines(stream, count)) >= count:
            yield run
            runs, run = runs + 1, b"".join(lines)
        if not runs:
            raise NeedsWholeTable
        yield run + b"".join(lines)  # A footer is known by the rows above it.


def _lines(stream: IO[bytes], count: int) -> list[bytes]:
    """So many lines, and as many again at most to get to the end of a quoted cell."""
    lines, quotes, room = list[bytes](), 0, _MOST_PIECE_BYTES
    while len(lines) < count * (1 + quotes % 2) and (line := stream.readline(room)):
        lines.append(line)
        quotes, room = quotes + line.count(b'"'), room - len(line)
    if not room:
        raise NeedsWholeTable
    return lines


def _packed_stream(data: bytes) -> Any:
    if not data.startswith(b"PK\3\4") or is_workbook(data):
        return next((f(io.BytesIO(data)) for at, f in _PACKED.items() if re.match(at, data)), None)
    archive = zipfile.ZipFile(io.BytesIO(data))
    files = [name for name in archive.namelist() if not _HIDDEN.search(name)]
    names = [name for name in files if not _DOCUMENT.search(name)] or files
    if len(names) != 1:
        held = listing([quote(name) for name in archive.namelist()])
        raise InputError(f"It is a zip archive of {held}: unpack it, and name the table's file.")
    return archive.open(names[0])


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"PK\3\4") and zipfile.is_zipfile(file := io.BytesIO(data)):
        return any(map(_WORKBOOK_PART.fullmatch, zipfile.ZipFile(file).namelist()))
    return data.startswith((b"\xd0\xcf\x11\xe0", b"PK\3\4"))  # or a damaged one


def decode(data: bytes, options: ReadOptions, remarks: Remarks) -> tuple[str, str | None]:
    """The text, with line feeds for line ends and without stray NULs, and its encoding."""
    if not data:
        raise InputError("The table is empty.")
    names = (
        [options.encoding] if options.encoding else ["utf-8", options.usual.encoding or "cp1252"]
    )
    # Any bytes are Latin-1, so the library never goes on to a detector that may be installed.
    # A user's Latin-1 is told from this one by its standard name, iso8859-1.
    encodings = [*(codecs.lookup(name).name for name in names), "latin-1"]
    found = UnicodeDammit(data, user_encodings=encodings)
    text = found.unicode_markup or ""
    if found.original_encoding == "latin-1" or 5 * text.count("\0", 0, 4096) > len(text[:4096]):
        advice = cure("encoding", ", or name its encoding, such as cp1251 or utf-16-le, with {}")
        raise InputError(f"It is not text in {' or '.join(names)}: save it as UTF-8 CSV{advice}.")
    if found.original_encoding == "cp1252" and not (options.encoding or options.usual.encoding):
        advice = cure("encoding", "; if letters look wrong, give {}")
        remarks.warn(f"The file is not UTF-8 and was read as Windows-1252{advice}")
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    return text.replace("\0", "").removeprefix("\ufeff"), found.original_encoding
