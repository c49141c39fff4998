"""A table that has been read: typed features, labels, ids and groups."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autopu_optuna.arrays import Flags, Floats, pack, unpack
from autopu_optuna.digests import digest
from autopu_optuna.errors import InputError, options_spelled
from autopu_optuna.tables.contents import Contents, compacted
from autopu_optuna.tables.network import Network
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.schema import BiasColumns, Schema, texts
from autopu_optuna.tables.sparse import matrix_arrays, matrix_digest, matrix_from_arrays

# The options that messages may offer to those who pass arrays or frames.
_SAME_NAMES = ("bias", "time", "categorical", "text", "gather", "links")
ARGUMENTS = {"group": "groups", **{name: name for name in _SAME_NAMES}}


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
    contents : The texts, sets, networks or sparse matrix that `values` refer to.
    left_out : For each column that was left out as ids, a hash of each cell. These still tell
        which rows are one case, and which row is which in a later table.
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
    left_out: Mapping[str, NDArray[np.uint64]] = field(default_factory=dict)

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
        gather: Any = None,
        links: Any = None,
    ) -> "Dataset":
        """Read a matrix or a frame, with labels as 1/0, 1/-1, true/false, yes/no or 1/blank.

        `time` is a column's name or its position from 0. `bias`, `categorical` and `text` are one
        such, or a list. `gather` and `links` are each a frame, a path or a list of those, whose ids
        are those of the index of `X`.
        """
        from autopu_optuna.tables.assembly import fields_from_data

        roles = {"bias": bias, "time": time, "categorical": categorical, "text": text}
        with options_spelled(ARGUMENTS):
            return cls(**fields_from_data(X, s, groups, gather, links, **roles))

    @property
    def explains_labels(self) -> bool:
        """Whether bias or time columns say how likely a positive was to be labelled."""
        return self.bias is not None or self.times is not None

    def name_of(self, row: int) -> str | int:
        """The id of a row from 0, or else its number from 1."""
        return row + 1 if self.ids is None else self.ids[row]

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
            left_out={name: hashes[chosen] for name, hashes in self.left_out.items()},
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
            what = "a sparse matrix" if self.schema.sparse_width else "text, sets or links"
            raise InputError(
                f"The data's only feature is {what}, which this search cannot read: use the auto "
                "preset with its own space, or give columns of numbers or categories."
            )
        columns = tuple(column for column in self.schema.columns if not column.is_content)
        names = listing([quote(column.name) for column in self.schema.columns if column.is_content])
        left = counted(len(columns), "feature")
        warning = (
            f"Left out as free text, sets or links, which only `auto` reads: {names}. "
            f"That leaves {left}."
        )
        return replace(
            self,
            schema=replace(self.schema, columns=columns),
            values=np.ascontiguousarray(self.values[:, ~is_content]),
            warnings=(*self.warnings, warning),
            contents={},
        )

    def digests(self) -> dict[str, str]:
        """A hash of each part's content, whatever dialect it was written in.

        Stored studies are compared by these, so their values must never change.
        """
        ids = None if self.ids is None else list(self.ids)
        parts: dict[str, bytes | memoryview] = {
            "columns": _described(self.schema),
            "ids": json.dumps(ids).encode(),
            "groups": b"",
        }
        for name, array in self._arrays().items():
            parts[name] = array.ravel().view("u1").data
        if self._texts():
            parts["texts"] = json.dumps(self._texts()).encode()
        if self.bias is not None:
            parts["bias"] = _described(self.bias.schema) + parts["bias"]
        digests = {name: hashlib.sha256(part).hexdigest() for name, part in parts.items()}
        if self.schema.sparse_width:
            digests["matrix"] = matrix_digest(self.contents[0])
        for at in self.schema.of_kind("links"):
            arrays = self.contents[at].arrays().values()
            digests[self.schema.names[at]] = digest(*arrays).hex()
        return digests

    def to_bytes(self) -> bytes:
        """The stored form. A change to it needs a migration."""
        header: dict[str, Any] = {
            "schema": self.schema.to_json(),
            "ids": None if self.ids is None else list(self.ids),
            "notes": self.notes,
            "warnings": self.warnings,
            "bias": None if self.bias is None else self.bias.schema.to_json(),
            "time_name": self.time_name,
            "time_is_date": self.time_is_date,
            "kept": {name: list(column) for name, column in self.kept.items()},
            "source": self.source,
            "texts": self._texts(),
            "left_out": list(self.left_out),
        }
        arrays = self._arrays()
        for at in self.schema.of_kind("links"):
            network = self.contents[at]
            header[f"nodes {at}"] = list(network.names)
            profiles = {} if network.profiles is None else {"profiles": network.profiles}
            arrays |= {f"{at}/{k}": v for k, v in (network.arrays() | profiles).items()}
        arrays |= {f"left out {at}": hashes for at, hashes in enumerate(self.left_out.values())}
        if self.schema.sparse_width:
            arrays |= matrix_arrays(self.contents[0])
        return pack(header, arrays)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Dataset":
        """Read what `to_bytes` wrote, or raise ValueError."""
        try:
            dataset = cls._from_parts(*unpack(stored))
            dataset._check_shapes()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The stored table cannot be read: {error}") from error
        return dataset

    def _texts(self) -> list[tuple[int, tuple[str, ...]]]:
        return [(at, own) for at, own in sorted(self.contents.items()) if isinstance(own, tuple)]

    def _arrays(self) -> dict[str, np.ndarray]:
        """Those that the table has, with the same bytes on every machine."""
        arrays = {
            "feature values": (self.values, "<f8"),
            "groups": (self.groups, "<i8"),
            "labels": (self.labelled, "?"),
            "negatives": (self.negative, "?"),
            "bias": (None if self.bias is None else self.bias.values, "<f8"),
            "times": (self.times, "<f8"),
        }
        return {
            name: np.ascontiguousarray(array, dtype)
            for name, (array, dtype) in arrays.items()
            if array is not None
        }

    @classmethod
    def _from_parts(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Dataset":
        schema = Schema.from_json(header["schema"])
        contents: dict[int, Any] = {int(at): texts(cells) for at, cells in header["texts"]}
        if schema.sparse_width:
            contents[0] = matrix_from_arrays(arrays, schema.sparse_width)
        for at in schema.of_kind("links"):
            own = {k.partition("/")[2]: v for k, v in arrays.items() if k.startswith(f"{at}/")}
            contents[at] = Network.from_arrays(texts(header[f"nodes {at}"]), own)
        bias = None
        if header["bias"] is not None:
            bias = BiasColumns(Schema.from_json(header["bias"]), arrays["bias"])
        return cls(
            schema,
            values=arrays["feature values"],
            labelled=arrays["labels"],
            ids=None if header["ids"] is None else texts(header["ids"]),
            groups=arrays.get("groups"),
            notes=texts(header["notes"]),
            warnings=texts(header["warnings"]),
            negative=arrays.get("negatives"),
            bias=bias,
            times=arrays.get("times"),
            time_name=header["time_name"],
            time_is_date=header["time_is_date"],
            kept={name: texts(column) for name, column in header["kept"].items()},
            source=header["source"],
            contents=contents,
            left_out={
                name: arrays[f"left out {at}"] for at, name in enumerate(header.get("left_out", ()))
            },
        )

    def _check_shapes(self) -> None:
        rows = len(self.labelled)
        parts = [self.ids, *self.kept.values(), *self._arrays().values()]
        has_all_rows = all(len(part) == rows for part in parts if part is not None)
        if not has_all_rows or self.values.shape != (rows, len(self.schema.names)):
            raise ValueError("its parts differ in length")


def _described(schema: Schema) -> bytes:
    columns = [[column.name, column.kind, column.categories] for column in schema.columns]
    return json.dumps(columns).encode()
