"""A text file, perhaps gzipped, whose encoding and size are found in one pass."""

import codecs
import gzip
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import quote

_CHUNK = 1 << 22
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    guessed: bool
    lines: int
    size: int

    @classmethod
    def scan(cls, path: Path, encoding: str | None) -> "TextFile":
        with open_bytes(path) as stream:
            start = stream.read(4096)
        known = next((name for mark, name in _MARKS if start.startswith(mark)), encoding)
        known = known or _unmarked_utf16(start)
        for candidate in [known] if known else ["utf-8", "cp1252"]:
            if (measured := _measure(path, candidate)) is not None:
                return cls(path, candidate, not known and candidate != "utf-8", *measured)
        raise InputError(
            f"{quote(path.name)} is not text in {known or 'a usual encoding'}: save it as UTF-8 "
            f"CSV, xlsx or Parquet{cure('encoding', ', or name its encoding with {}')}."
        )

    def open(self) -> TextIO:
        """The text, with every kind of line end as a line feed."""
        return io.TextIOWrapper(open_bytes(self.path), self.encoding)


def open_bytes(path: Path) -> Any:
    with path.open("rb") as stream:
        is_gzip = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else path.open("rb")


def _unmarked_utf16(start: bytes) -> str | None:
    if start[1::2].count(0) > len(start) / 4:
        return "utf-16-le"
    return "utf-16-be" if start[::2].count(0) > len(start) / 4 else None


def _measure(path: Path, encoding: str) -> tuple[int, int] | None:
    """The lines and characters of a file, or None if it is not text in this encoding."""
    lines, size, last = 0, 0, "\n"
    with io.TextIOWrapper(open_bytes(path), encoding) as stream:
        check_size(text_bytes=path.stat().st_size)
        try:
            while chunk := stream.read(_CHUNK):
                if "\0" in chunk:
                    return None
                lines, size, last = lines + chunk.count("\n"), size + len(chunk), chunk[-1]
                check_size(rows=lines - 1, text_bytes=size)
        except UnicodeError:
            return None
    return lines + (last != "\n"), size
