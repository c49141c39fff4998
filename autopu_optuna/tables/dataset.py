"""A table that has been read: typed features, labels, ids and groups."""

import hashlib
import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.tables.schema import Schema, texts

_MAGIC = b"AUTOPUDS"
_FORMAT = 1
_PREFIX = struct.Struct("<8sIIQ")  # magic, format, checksum of the rest, length of the JSON


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of features, each either a labelled positive or unlabelled.

    Attributes
    ----------
    values : (rows, features): numbers, days since 1970 or category codes, and NaN for missing.
    ids : Each row's id as typed, or None for row numbers from 1.
    groups : Equal codes mark rows that must stay in one fold.
    notes, warnings : What was decided while reading, a line each.
    """

    schema: Schema
    values: Floats
    labelled: Flags
    ids: Sequence[str] | None = None
    groups: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_arrays(cls, X: Any, s: Any, groups: Any = None) -> "Dataset":
        """Read an array or a frame, with labels as 1/0, 1/-1, true/false, yes/no or 1/blank."""
        from autopu_optuna.tables.assembly import dataset_from_data

        return dataset_from_data(X, s, groups)

    def take(self, rows: ArrayLike) -> "Dataset":
        """The rows at these indices, or under this mask. Row numbers start again from 1."""
        chosen = np.arange(len(self.labelled))[np.asarray(rows)]
        return replace(
            self,
            values=self.values.take(chosen, axis=0),
            labelled=self.labelled[chosen],
            ids=None if self.ids is None else tuple(self.ids[row] for row in chosen.tolist()),
            groups=None if self.groups is None else self.groups[chosen],
        )

    def digests(self) -> dict[str, str]:
        """A hash of each part's content, whatever dialect it was written in."""
        columns = [[column.name, column.kind, column.categories] for column in self.schema.columns]
        ids = None if self.ids is None else list(self.ids)
        parts: dict[str, bytes | memoryview] = {
            "columns": json.dumps(columns).encode(),
            "ids": json.dumps(ids).encode(),
            **self._buffers(),
        }
        return {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}

    def to_bytes(self) -> bytes:
        """A versioned, checksummed form: JSON, then little-endian arrays."""
        fields = {
            "schema": self.schema.to_json(),
            "rows": len(self.labelled),
            "ids": None if self.ids is None else list(self.ids),
            "grouped": self.groups is not None,
            "notes": self.notes,
            "warnings": self.warnings,
        }
        header = json.dumps(fields).encode()
        parts: list[bytes | memoryview] = [header, *self._buffers().values()]
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        return b"".join([_PREFIX.pack(_MAGIC, _FORMAT, checksum, len(header)), *parts])

    @classmethod
    def from_bytes(cls, stored: bytes | bytearray | memoryview) -> "Dataset":
        """Read what `to_bytes` wrote, or raise ValueError."""
        try:
            return cls._unpack(memoryview(stored).cast("B"))
        except (KeyError, TypeError, ValueError, struct.error) as error:
            raise ValueError(f"The stored table cannot be read: {error}") from error

    def _buffers(self) -> dict[str, memoryview]:
        arrays = {
            "feature values": np.asarray(self.values, "<f8"),
            "groups": np.asarray([] if self.groups is None else self.groups, "<i8"),
            "labels": np.asarray(self.labelled, "u1"),
        }
        return {name: array.ravel().view("u1").data for name, array in arrays.items()}

    @classmethod
    def _unpack(cls, stored: memoryview) -> "Dataset":
        magic, version, checksum, length = _PREFIX.unpack_from(stored)
        body = stored[_PREFIX.size :]
        if magic == _MAGIC and version != _FORMAT:
            raise ValueError(f"its format is {version}, not {_FORMAT}; upgrade autopu-optuna")
        if magic != _MAGIC or zlib.crc32(body) != checksum:
            raise ValueError("it is damaged")
        fields = json.loads(bytes(body[:length]))
        schema, rows = Schema.from_json(fields["schema"]), fields["rows"]
        groups_at = length + 8 * rows * len(schema.names)
        labels_at = groups_at + 8 * rows * fields["grouped"]
        ids = None if fields["ids"] is None else texts(fields["ids"])
        if len(body) != labels_at + rows or (ids is not None and len(ids) != rows):
            raise ValueError("its parts differ in length")
        groups = np.frombuffer(body[groups_at:labels_at], "<i8").astype(np.int64)
        return cls(
            schema,
            np.frombuffer(body[length:groups_at], "<f8").astype(np.float64).reshape(rows, -1),
            np.frombuffer(body[labels_at:], "u1").astype(bool),
            ids,
            groups if fields["grouped"] else None,
            texts(fields["notes"]),
            texts(fields["warnings"]),
        )
