"""A file's bytes, out of any archive, and its text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import listing, quote

_CHUNK = 1 << 22
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_PACKED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PART = re.compile(r"\[Content_Types]\.xml|META-INF/manifest\.xml")
_BY_PRODUCT = re.compile(r"__MACOSX/|(.*/)?(\.|readme|licen[cs]e)|.*/$", re.IGNORECASE)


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
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"It is damaged, locked or cut short ({e}): save it again.") from e


def _packed_stream(data: bytes) -> Any:
    if not data.startswith(b"PK\3\4") or is_workbook(data):
        return next((f(io.BytesIO(data)) for at, f in _PACKED.items() if re.match(at, data)), None)
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = [name for name in archive.namelist() if not _BY_PRODUCT.match(name)]
    if len(names) != 1:
        held = listing([quote(name) for name in archive.namelist()])
        raise InputError(f"It is a zip archive of {held}: unpack it, and name the table's file.")
    return archive.open(names[0])


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"PK\3\4") and zipfile.is_zipfile(file := io.BytesIO(data)):
        return any(map(_WORKBOOK_PART.fullmatch, zipfile.ZipFile(file).namelist()))
    return data.startswith((b"\xd0\xcf\x11\xe0", b"PK\3\4"))  # or a damaged one


def decode(data: bytes, options: ReadOptions) -> tuple[str, str]:
    """The text, with line feeds for line ends and without NULs, and a warning or ""."""
    # The library ranks by likeness to prose, which garbles some tables in UTF-8 or Windows-1252.
    # So it is asked for every encoding that fits, and the commonest of those is taken.
    found = from_bytes(data, threshold=1e9, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    fitting = {name: m for m in found if _is_text(m) for name in m.could_be_from_charset}
    name = next((name for name in _ENCODINGS if name in fitting), None)
    given = options.encoding or (options.usual.encoding if name in (None, "cp1252") else None)
    try:
        text = (
            data.decode(given)
            if given and not (name and fitting[name].bom)
            else str(fitting[name or ""])
        )
    except (UnicodeError, KeyError):
        advice = cure("encoding", ", or name its encoding with {}")
        kind = given or "a usual encoding"
        raise InputError(f"It is not text in {kind}: save it as UTF-8 CSV{advice}.") from None
    advice = cure("encoding", "; if letters look wrong, give {}")
    warning = f"The file is not UTF-8 and was read as Windows-1252{advice}"
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    text = text.replace("\0", "") if "\0" in text else text  # Looking is the quicker.
    return text.removeprefix("\ufeff"), warning * (name == "cp1252" and not given)


def _is_text(match: Any) -> bool:
    """UTF-16 taken for anything else is full of NULs, and the reverse has no line end."""
    text = str(match)
    has_lines = match.bom or "16" not in match.encoding or "\n" in text or "\r" in text
    return has_lines and text.count("\0", 0, 4096) <= min(len(text), 4096) / 5
