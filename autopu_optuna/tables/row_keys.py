"""Which row is which, as a table changes: by its id or, without one, by its content.

A row's key is a 64-bit number that stays with it from one table of a project to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats, Indices, pack, unpack
from autopu_optuna.digests import text_hashes
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.dataset import Dataset

Keys: TypeAlias = NDArray[np.int64]
_Hashes: TypeAlias = NDArray[np.uint64]


@dataclass(frozen=True)
class TableRows:
    """A table's rows as its project knows them.

    Attributes
    ----------
    keys : (rows,).
    labels : (rows,): 1, 0 or -1, as the table gave them, whatever was checked.
    changes : How the table differs from the project's last one, as `summary.json` has it.
    earlier_top : The key and the name of each row at the top of the last shortlist.
    outdated_checks : So many entries of the history were made before many of these rows came.
    """

    keys: Keys
    labels: NDArray[np.int8]
    changes: dict[str, Any] | None = None
    earlier_top: Sequence[tuple[int, Any]] = ()
    outdated_checks: int = 0

    def to_bytes(self) -> bytes:
        header: dict[str, Any] = {"changes": self.changes, "earlier_top": self.earlier_top}
        header["outdated_checks"] = self.outdated_checks
        return pack(header, {"keys": self.keys, "labels": self.labels})

    @classmethod
    def from_bytes(cls, content: bytes) -> "TableRows":
        header, arrays = unpack(content)
        return cls(**header | arrays)


def first_keys(dataset: Dataset) -> Keys:
    """(rows,), all different, for rows that no earlier table has.

    Rows that cannot be told apart get keys that hold for this very table alone.
    """
    names = np.zeros(len(dataset.labelled), np.uint64) if dataset.ids is None else _ids(dataset)
    if not (has_own_id := _has_own_id(dataset, names)).all():
        names = np.where(has_own_id, names, names + _content(dataset, _columns(dataset)))
    positions = _mixed(np.arange(len(names), dtype=np.uint64))
    whole_table = _mixed(names + positions).sum()
    return np.where(_is_unique(names), names, _mixed(positions + whole_table)).view(np.int64)


def earlier_rows(dataset: Dataset, earlier: Dataset) -> Indices:
    """(rows,): the row of `earlier` that each row certainly is, or -1."""
    found = np.full(len(dataset.labelled), -1)
    ids, old_ids = (np.zeros(len(table.labelled), np.uint64) for table in (dataset, earlier))
    has_ids = dataset.ids is not None and earlier.ids is not None
    if has_ids and dataset.schema.id_name == earlier.schema.id_name:
        ids, old_ids = _ids(dataset), _ids(earlier)
        has_own_id = _has_own_id(dataset, ids)
        found = np.where(has_own_id, _matches(ids, old_ids), -1)
        if has_own_id.all() and _is_unique(old_ids).all():
            return found
    if not (shared := _columns(dataset) & _columns(earlier)):
        return found
    new = ids + _content(_with_gap_codes_of(dataset, earlier), shared)
    old = old_ids + _content(_with_gap_codes_of(earlier, dataset), shared)
    if np.array_equal(new[: len(old)], old):  # No row has moved, so even copies are certain.
        return np.where(np.arange(len(new)) < len(old), np.arange(len(new)), -1)
    return np.where(found >= 0, found, _matches(new, old))


def places_of(keys: Keys, wanted: Sequence[int] | Keys) -> Indices:
    """The place in `keys` of each of `wanted`, or -1."""
    wanted = np.asarray(wanted, dtype=keys.dtype)
    if not len(wanted) or not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)
    nearest = order[np.searchsorted(wanted, keys, sorter=order).clip(max=len(wanted) - 1)]
    is_wanted = wanted[nearest] == keys
    found = np.full(len(wanted), -1)
    found[nearest[is_wanted]] = np.flatnonzero(is_wanted)
    return found


def fingerprint(key: int) -> str:
    """A key as text that no spreadsheet takes for a number or a date."""
    return f"r{key % 2**64:016x}"


def key_of(fingerprint: str) -> int:
    return int.from_bytes(bytes.fromhex(fingerprint[1:]), signed=True, byteorder="big")


def _matches(new: _Hashes, old: _Hashes) -> Indices:
    """For each of `new`, its place in `old` if both have it exactly once, and else -1."""
    found = np.full(len(new), -1)
    new_rows, old_rows = (np.flatnonzero(_is_unique(each)) for each in (new, old))
    _, in_new, in_old = np.intersect1d(new[new_rows], old[old_rows], True, return_indices=True)
    found[new_rows[in_new]] = old_rows[in_old]
    return found


def _is_unique(hashes: _Hashes) -> Flags:
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[inverse] == 1


def _ids(dataset: Dataset) -> _Hashes:
    assert dataset.ids is not None
    return text_hashes(dataset.ids)


def _has_own_id(dataset: Dataset, ids: _Hashes) -> Flags:
    """(rows,). An id that is blank, or that several rows have, does not say which row it is."""
    if dataset.ids is None:
        return np.zeros(len(ids), bool)
    return _is_unique(ids) & (ids != text_hashes([""]))


def _with_gap_codes_of(dataset: Dataset, other: Dataset) -> Dataset:
    """A code such as -999 may have been read as a gap in one table, and as a number in another."""
    codes = {c.name: c.gap_codes for c in other.schema.columns if c.gap_codes and not c.source}
    if not codes:
        return dataset
    values = dataset.values.copy()
    for at, column in enumerate(dataset.schema.columns):
        if column.is_ordered and column.name in codes:
            values[np.isin(values[:, at], codes[column.name]), at] = np.nan
    return replace(dataset, values=values)


def _features(dataset: Dataset) -> set[tuple[str, str]]:
    return {(c.name, "number" if c.is_ordered else "text") for c in dataset.schema.columns}


def _columns(dataset: Dataset) -> set[tuple[str, str]]:
    """The name and the kind of each column that helps to tell rows apart."""
    columns = _features(dataset) | {(name, "left out") for name in dataset.left_out}
    if dataset.times is not None:
        columns.add((str(dataset.time_name), "time"))
    return columns


def _content(dataset: Dataset, columns: set[tuple[str, str]]) -> _Hashes:
    """(rows,): a hash of each row's cells in these columns, whatever the columns' order."""
    total = np.zeros(len(dataset.labelled), np.uint64)
    positions = {name: at for at, name in enumerate(dataset.schema.names)}
    for name, kind in columns:
        if kind == "left out":
            cells = dataset.left_out[name]
        elif kind == "time":
            assert dataset.times is not None
            cells = _number_hashes(dataset.times)
        else:
            cells = _cell_hashes(dataset, positions[name])
        total += _mixed(cells + text_hashes([name]))
    return total


def feature_hashes(dataset: Dataset) -> _Hashes:
    """(rows,): the same for rows with the same features."""
    return _content(dataset, _features(dataset))


def _number_hashes(values: Floats) -> _Hashes:
    return (np.nan_to_num(values, nan=np.inf) + 0.0).view(np.uint64)  # -0.0 becomes 0.0.


def _cell_hashes(dataset: Dataset, at: int) -> _Hashes:
    """(rows,): of one feature's cells. They do not depend on the table's other rows."""
    column, values = dataset.schema.columns[at], dataset.values[:, at]
    if column.is_ordered:
        return _number_hashes(values)
    if column.kind == "sparse":
        matrix = dataset.contents[at]
        entries = _mixed(_mixed(matrix.indices.astype(np.uint64)) + matrix.data.view(np.uint64))
        sums = np.append(np.uint64(0), entries.cumsum())[matrix.indptr]
        return np.diff(sums).astype(np.uint64)[places(values)]
    if column.kind == "links":
        return np.append(dataset.contents[at].keys, np.uint64(0))[places(values)]
    if column.has_strings:
        return text_hashes([*dataset.contents[at], ""])[places(values)]
    return text_hashes([*column.categories, ""])[np.nan_to_num(values, nan=-1).astype(np.intp)]


def _mixed(values: _Hashes) -> _Hashes:
    """SplitMix64's finaliser, after which sums of hashes collide only by chance."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
