"""The types of arrays that every layer passes around, and the one form in which they are stored."""

import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]

_INDEX = "index.json"
# What zipfile and NumPy raise, depending on which byte is wrong.
DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def pack(header: Any, arrays: Mapping[str, np.ndarray]) -> bytes:
    """An uncompressed npz file of the arrays, which also holds `header` as JSON.

    The same input gives the same bytes. An array of Python objects raises ValueError.
    """
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # The names are listed because a zip file's own directory has no checksum.
        index = {"header": header, "arrays": list(arrays)}
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return content.getvalue()


def unpack(content: bytes) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays that `pack` was given. Raises ValueError if they are damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            index = json.loads(archive.read(_INDEX))
            return index["header"], {name: _read_array(archive, name) for name in index["arrays"]}
    except DAMAGE_ERRORS as error:
        raise ValueError(f"it is damaged ({error})") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile compares the checksum only at the member's end.
            raise ValueError(f"{name} is longer than its shape says")
    return array
