"""The ways in: reading a table to fit on it, new rows to predict, and the results of checks."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import options_spelled
from autopu_optuna.tables.dataset import ARGUMENTS, Dataset
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.roles import Roles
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
    negative: Sequence[object] | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    bias: Sequence[str] = (),
    time: str | None = None,
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reading: ReadOptions = _AUTOMATIC,
    true_classes: bool = False,
) -> Dataset:
    """Read a CSV, TSV, xlsx, Parquet or ARFF file. Columns go by name, or by number from 1.

    With `true_classes`, a row that is not positive is negative, so none may lack its label.
    """
    from autopu_optuna.tables.assembly import fields_from_table
    from autopu_optuna.tables.formats import read_table
    from autopu_optuna.tables.labels import check_complete, read_labels

    roles = Roles(
        label=label,
        id=id_column,
        group=group,
        time=time,
        drop=drop,
        bias=bias,
        keep=keep,
        categorical=categorical,
    )
    table = read_table(path, reading, roles.names)
    label_at = table.find(label, "label")
    if true_classes:
        check_complete(table, label_at)
    marks = ([given] if isinstance(given, str) else given or () for given in (positive, negative))
    return Dataset(**fields_from_table(table, roles, read_labels(table, label_at, *marks)))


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


def feature_values_of(schema: Schema, data: Any) -> Floats:
    """Turn a frame (matched by name) or an array (by position) into (rows, features)."""
    from autopu_optuna.tables.formats.frames import table_from_data
    from autopu_optuna.tables.matching import feature_values, name_by_position

    with options_spelled(ARGUMENTS):
        table = table_from_data(data)
        if not (table.named and schema.named):
            name_by_position(table, schema)
        values = feature_values(table, schema)
    for warning in table.remarks.warnings:
        warnings.warn(warning, stacklevel=3)
    return values


def read_checks(paths: Sequence[str | os.PathLike[str]], dataset: Dataset) -> dict[int, bool]:
    """Row from 0 -> whether it is positive, from files with the id and a `result` column.

    Empty results are left out, and so are those that the row's own label gives already.
    """
    from autopu_optuna.tables.checks import checks_from_files

    return checks_from_files(paths, dataset)


def checks_from_vector(checked: Any, dataset: Dataset) -> dict[int, bool]:
    """As `read_checks`, from 1, 0 or a missing value for each row."""
    from autopu_optuna.tables.checks import checks_from_values

    return checks_from_values(checked, dataset)


def has_results(path: str | os.PathLike[str]) -> bool:
    """Whether someone may have typed in this file's `result` column. False if there is no file."""
    from autopu_optuna.tables.checks import holds_results

    return os.path.lexists(path) and holds_results(path)
