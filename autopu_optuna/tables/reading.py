"""Reading a file, to fit on it or to predict its rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from autopu_optuna.arrays import Floats
from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.schema import Schema

_AUTOMATIC = ReadOptions()


@dataclass(frozen=True, eq=False)
class Rows:
    """New rows under a fitted schema. `ids` is None where they go by row number from 1."""

    ids: Sequence[str] | None
    values: Floats
    has_label: bool
    warnings: tuple[str, ...]


def read_dataset(
    path: str | os.PathLike[str],
    *,
    label: str,
    id_column: str | None = None,
    positive: Sequence[object] | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    reading: ReadOptions = _AUTOMATIC,
    true_classes: bool = False,
) -> Dataset:
    """Read a CSV, TSV, xlsx, Parquet or ARFF file. Columns go by name, or by number from 1.

    With `true_classes`, a row that is not positive is negative, so none may lack its label.
    """
    from autopu_optuna.tables.assembly import dataset_from_table
    from autopu_optuna.tables.formats import read_table
    from autopu_optuna.tables.labels import check_complete

    expected = [name for name in (label, id_column, group, *drop) if name is not None]
    table = read_table(path, reading, expected)
    if true_classes:
        check_complete(table, table.find(label, "--label"))
    return dataset_from_table(table, label, id_column, positive, drop, group)


def read_rows(
    path: str | os.PathLike[str], schema: Schema, *, reading: ReadOptions = _AUTOMATIC
) -> Rows:
    """Read a file's rows as the table behind `schema` was read, matching columns by name."""
    from autopu_optuna.tables.formats import read_table
    from autopu_optuna.tables.matching import feature_values, name_by_position, row_ids

    table = read_table(path, reading, schema.given if schema.named else ())
    if not schema.named or reading.header == 0:
        name_by_position(table, schema)
    has_label = schema.label_name is not None and table.position(schema.label_name) is not None
    ids = row_ids(table, schema)
    return Rows(ids, feature_values(table, schema), has_label, table.remarks.warnings)
