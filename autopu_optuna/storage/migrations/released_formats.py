"""Convert the tables and samples that were stored before revision 5.

These go from bytes to bytes without `Dataset`, so that they stay right when that class changes.
"""

import io
import json
import math
import struct
import zlib

import numpy as np

from autopu_optuna.arrays import pack

_MAGIC = b"AUTOPUDS"
_PREFIX = struct.Struct("<8sIIQ")  # magic, format, checksum of the rest, length of the JSON


def convert_table(stored: bytes) -> bytes:
    """`stored` is the prefix, JSON, and then arrays. Damage raises one of `DAMAGE_ERRORS`."""
    if len(stored) < _PREFIX.size:
        raise ValueError("it is too short")
    magic, version, checksum, length = _PREFIX.unpack_from(stored)
    body = memoryview(stored)[_PREFIX.size :]
    if magic != _MAGIC or version not in (1, 2) or zlib.crc32(body) != checksum:
        raise ValueError("its start or its own checksum is wrong")
    fields, rest = json.loads(bytes(body[:length])), body[length:]

    rows, schema = fields["rows"], json.loads(fields["schema"])
    layout: dict[str, tuple[str, tuple[int, ...]]] = {}
    layout["feature values"] = "<f8", (rows, len(schema["columns"]))
    if fields["grouped"]:
        layout["groups"] = "<i8", (rows,)
    layout["labels"] = "?", (rows,)
    if "has_negatives" in fields:
        layout["negatives"] = "?", (rows,)
    if "bias" in fields:
        layout["bias"] = "<f8", (rows, len(json.loads(fields["bias"])["columns"]))
    if "time" in fields:
        layout["times"] = "<f8", (rows,)

    arrays = {}
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(rest, dtype, math.prod(shape)).reshape(shape)
        rest = rest[arrays[name].nbytes :]
    if schema.get("sparse_width"):
        matrix = io.BytesIO(rest)
        for name in ("indptr", "indices", "data"):
            arrays[name] = np.load(matrix, allow_pickle=False)
    elif len(rest):
        raise ValueError("its parts differ in length")

    time_name, time_is_date = fields.get("time", (None, False))
    header = {
        "schema": fields["schema"],
        "ids": fields["ids"],
        "notes": fields["notes"],
        "warnings": fields["warnings"],
        "bias": fields.get("bias"),
        "time_name": time_name,
        "time_is_date": time_is_date,
        "kept": fields.get("kept", {}),
        "source": fields.get("source"),
        "texts": fields.get("texts", []),
    }
    return pack(header, arrays)


def convert_sample(stored: bytes) -> bytes:
    """`stored` is an npz file without a header. Damage raises one of `DAMAGE_ERRORS`."""
    with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
        return pack(None, {"rows": arrays["rows"], "folds": arrays["folds"]})
