"""A table that has been read: typed features, labels, ids and groups."""

import hashlib
import json
import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import InputError, options_spelled
from autopu_optuna.tables.contents import Contents, compacted
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.schema import BiasColumns, Schema, texts
from autopu_optuna.tables.sparse import matrix_from_bytes, matrix_to_bytes

_MAGIC = b"AUTOPUDS"
_FORMATS = (1, 2)  # 2 adds the fields from `negative` on, and is written only for those
_PREFIX = struct.Struct("<8sIIQ")  # magic, format, checksum of the rest, length of the JSON
# The options that messages may offer to those who pass arrays or frames.
ARGUMENTS = {"group": "groups", **{name: name for name in ("bias", "time", "categorical", "text")}}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of features, each a labelled positive, a confirmed negative or unlabelled.

    Attributes
    ----------
    values : (rows, features): numbers, days since 1970 or category codes, and NaN for missing.
    labelled : True for each labelled positive.
    ids : Each row's id as typed, or None for row numbers from 1.
    groups : Equal codes mark rows that must stay in one fold.
    notes, warnings : What was decided while reading, a line each.
    negative : True for each confirmed negative, or None if there is none.
    bias : The columns that say how likely a positive was to be labelled.
    times : When each row arose: days since 1970 if `time_is_date`, else the column's own numbers.
    kept : Columns to copy into the results, as typed.
    source : What to call the data in a report, such as its file's name.
    contents : The texts, or the sparse matrix, that `values` refer to.
    """

    schema: Schema
    values: Floats
    labelled: Flags
    ids: Sequence[str] | None = None
    groups: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    negative: Flags | None = None
    bias: BiasColumns | None = None
    times: Floats | None = None
    time_name: str | None = None
    time_is_date: bool = False
    kept: Mapping[str, Sequence[str]] = field(default_factory=dict)
    source: str | None = None
    contents: Contents = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        s: Any,
        groups: Any = None,
        *,
        bias: Any = None,
        time: Any = None,
        categorical: Any = None,
        text: Any = None,
    ) -> "Dataset":
        """Read a matrix or a frame, with labels as 1/0, 1/-1, true/false, yes/no or 1/blank.

        `time` is a column's name or its position from 0. `bias`, `categorical` and `text` are one
        such, or a list.
        """
        from autopu_optuna.tables.assembly import fields_from_data

        roles = {"bias": bias, "time": time, "categorical": categorical, "text": text}
        with options_spelled(ARGUMENTS):
            return cls(**fields_from_data(X, s, groups, **roles))

    @property
    def explains_labels(self) -> bool:
        """Whether bias or time columns say how likely a positive was to be labelled."""
        return self.bias is not None or self.times is not None

    def take(self, rows: ArrayLike) -> "Dataset":
        """The rows at these indices, or under this mask. Row numbers start again from 1."""
        chosen = np.arange(len(self.labelled))[np.asarray(rows)]

        def cells(column: Sequence[str]) -> tuple[str, ...]:
            return tuple(column[row] for row in chosen.tolist())

        negative = None if self.negative is None else self.negative[chosen]
        return replace(
            self,
            values=self.values.take(chosen, axis=0),
            labelled=self.labelled[chosen],
            ids=None if self.ids is None else cells(self.ids),
            groups=None if self.groups is None else self.groups[chosen],
            negative=negative if negative is not None and negative.any() else None,
            bias=self.bias and replace(self.bias, values=self.bias.values[chosen]),
            times=None if self.times is None else self.times[chosen],
            kept={name: cells(column) for name, column in self.kept.items()},
        )

    def compacted(self) -> "Dataset":
        """Without the contents of rows that `take` has left behind."""
        values, contents = compacted(self.values, self.contents)
        return replace(self, values=values, contents=contents)

    def without_contents(self) -> "Dataset":
        """For the learners that read only numbers and categories."""
        if not (is_content := self.schema.is_content).any():
            return self
        if is_content.all():
            what = "a sparse matrix" if self.schema.sparse_width else "free text"
            raise InputError(
                f"The data's only feature is {what}, which this search cannot read: use the auto "
                "preset with its own space, or give columns of numbers or categories."
            )
        columns = tuple(column for column in self.schema.columns if not column.is_content)
        names = listing([quote(column.name) for column in self.schema.columns if column.is_content])
        left = counted(len(columns), "feature")
        warning = f"Left out as free text, which only `auto` reads: {names}. That leaves {left}."
        return replace(
            self,
            schema=replace(self.schema, columns=columns),
            values=np.ascontiguousarray(self.values[:, ~is_content]),
            warnings=(*self.warnings, warning),
            contents={},
        )

    def digests(self) -> dict[str, str]:
        """A hash of each part's content, whatever dialect it was written in."""
        ids = None if self.ids is None else list(self.ids)
        parts: dict[str, bytes | memoryview] = {
            "columns": _described(self.schema),
            "ids": json.dumps(ids).encode(),
            **self._buffers(),
        }
        if self._texts():
            parts["texts"] = json.dumps(self._texts()).encode()
        if self.bias is not None:
            parts["bias"] = _described(self.bias.schema) + parts["bias"]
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
            **({"source": self.source} if self.source else {}),
        }
        additions = {
            "has_negatives": self.negative is not None,
            "bias": self.bias and self.bias.schema.to_json(),
            "time": self.times is not None and [self.time_name, self.time_is_date],
            "kept": {name: list(column) for name, column in self.kept.items()},
            "texts": self._texts(),
        }
        additions = {name: value for name, value in additions.items() if value}
        header = json.dumps(fields | additions).encode()
        parts: list[bytes | memoryview] = [header, *self._buffers().values()]
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        prefix = _PREFIX.pack(_MAGIC, 2 if additions or self.contents else 1, checksum, len(header))
        return b"".join([prefix, *parts])

    @classmethod
    def from_bytes(cls, stored: bytes | bytearray | memoryview) -> "Dataset":
        """Read what `to_bytes` wrote, or raise ValueError."""
        try:
            return cls._unpack(memoryview(stored).cast("B"))
        except (KeyError, TypeError, ValueError, struct.error) as error:
            raise ValueError(f"The stored table cannot be read: {error}") from error

    def _texts(self) -> list[tuple[int, tuple[str, ...]]]:
        return [] if self.schema.sparse_width else sorted(self.contents.items())

    def _buffers(self) -> dict[str, memoryview]:
        """The arrays as bytes, in the order in which they are stored."""
        matrix = matrix_to_bytes(self.contents[0]) if self.schema.sparse_width else None
        arrays = {
            "feature values": (self.values, "<f8"),
            "groups": (np.empty(0) if self.groups is None else self.groups, "<i8"),
            "labels": (self.labelled, "u1"),
            "negatives": (self.negative, "u1"),
            "bias": (None if self.bias is None else self.bias.values, "<f8"),
            "times": (self.times, "<f8"),
            "matrix": (matrix and np.frombuffer(matrix, "u1"), "u1"),
        }
        return {
            name: np.asarray(array, dtype).ravel().view("u1").data
            for name, (array, dtype) in arrays.items()
            if array is not None
        }

    @classmethod
    def _unpack(cls, stored: memoryview) -> "Dataset":
        magic, version, checksum, length = _PREFIX.unpack_from(stored)
        body = stored[_PREFIX.size :]
        if magic == _MAGIC and version not in _FORMATS:
            raise ValueError(f"its format is {version}, not {_FORMATS[-1]}; upgrade autopu-optuna")
        if magic != _MAGIC or zlib.crc32(body) != checksum:
            raise ValueError("it is damaged")
        fields = json.loads(bytes(body[:length]))
        rows, rest = fields["rows"], body[length:]

        def next_array(stored_type: str, dtype: type, *width: int) -> NDArray[Any]:
            nonlocal rest
            array = np.frombuffer(rest, stored_type, math.prod(width, start=rows))
            rest = rest[array.nbytes :]
            return array.astype(dtype).reshape(rows, *width)

        schema = Schema.from_json(fields["schema"])
        values = next_array("<f8", np.float64, len(schema.names))
        groups = next_array("<i8", np.int64) if fields["grouped"] else None
        labelled = next_array("u1", bool)
        added: dict[str, Any] = {}
        if "has_negatives" in fields:
            added["negative"] = next_array("u1", bool)
        if "bias" in fields:
            columns = Schema.from_json(fields["bias"])
            added["bias"] = BiasColumns(columns, next_array("<f8", np.float64, len(columns.names)))
        if "time" in fields:
            added["times"] = next_array("<f8", np.float64)
            added["time_name"], added["time_is_date"] = fields["time"]
        added["contents"] = {int(at): texts(cells) for at, cells in fields.get("texts", ())}
        if schema.sparse_width:
            added["contents"][0] = matrix_from_bytes(bytes(rest), schema.sparse_width)
            rest = rest[:0]
        if "source" in fields:
            [added["source"]] = texts([fields["source"]])
        kept = {name: texts(column) for name, column in dict(fields.get("kept", {})).items()}
        ids = None if fields["ids"] is None else texts(fields["ids"])
        if len(rest) or any(len(cells) != rows for cells in (*kept.values(), ids or labelled)):
            raise ValueError("its parts differ in length")
        remarks = texts(fields["notes"]), texts(fields["warnings"])
        return cls(schema, values, labelled, ids, groups, *remarks, kept=kept, **added)


def _described(schema: Schema) -> bytes:
    columns = [[column.name, column.kind, column.categories] for column in schema.columns]
    return json.dumps(columns).encode()
