"""The ways in: reading a table to fit on it, and new rows to predict."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError, option, options_spelled
from autopu_optuna.tables.contents import Contents
from autopu_optuna.tables.dataset import ARGUMENTS, Dataset
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.roles import Roles
from autopu_optuna.tables.schema import Schema
from autopu_optuna.tables.sparse import sparse_values
from autopu_optuna.urls import is_url

if TYPE_CHECKING:
    from autopu_optuna.tables.cells.columns import ColumnReader
    from autopu_optuna.tables.table import Table

_AUTOMATIC = ReadOptions()


@dataclass(frozen=True, eq=False)
class Rows:
    """New rows under a fitted schema. `ids` is None where they go by row number from 1.

    `id_name` is the column that gave the ids, and `kept` has columns as typed. `start` counts
    the file's rows before these, if it is read in pieces.
    """

    ids: Sequence[str] | None
    values: Floats
    has_label: bool
    warnings: tuple[str, ...]
    id_name: str | None = None
    kept: Mapping[str, Sequence[str]] = field(default_factory=dict)
    contents: Contents = field(default_factory=dict)
    start: int = 0


def read_dataset(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    known: str | os.PathLike[str] | None = None,
    known_set: str | None = None,
    id_column: str | None = None,
    join: Sequence[str | os.PathLike[str]] = (),
    gather: Sequence[str | os.PathLike[str]] = (),
    links: Sequence[str | os.PathLike[str]] = (),
    positive: Sequence[object] | None = None,
    negative: Sequence[object] | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    bias: Sequence[str] = (),
    time: str | None = None,
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    reading: ReadOptions = _AUTOMATIC,
    true_classes: bool = False,
) -> Dataset:
    """Read a file, or `reading.query` at a URL. Columns go by name, or by number from 1.

    The positives come from the `label` column, or from the ids in the file `known`, which
    `known_set` narrows to one of its sets. The files in `join` add columns, those in `gather`
    summaries of their rows, and those in `links` networks. With `true_classes`, a
    row that is not positive is negative, so none may lack its label.
    """
    from autopu_optuna.tables.assembly import fields_from_table
    from autopu_optuna.tables.joining import join_file, labels_from_list
    from autopu_optuna.tables.labels import check_complete, read_labels
    from autopu_optuna.tables.sources import read_table, within_memory

    roles = Roles(
        label=label,
        id=id_column,
        group=group,
        time=time,
        drop=drop,
        bias=bias,
        keep=keep,
        categorical=categorical,
        text=text,
    )
    by_id = {"known": known, "join": join, "gather": gather, "links": links}
    _check_sources(roles, [name for name in by_id if by_id[name]], bool(positive or negative))
    if known_set is not None and known is None:
        raise InputError(f"{option('set')} names a set in a file: give that to {option('known')}.")
    table = read_table(
        path, reading, roles.names, label=label, id_name=id_column, needs_label=not join
    )
    with within_memory():
        id_at = 0 if id_column is None else table.find(id_column, "id")
        for other in join:
            join_file(table, id_at, other, roles.names)
        if known is not None:
            found = labels_from_list(table, id_at, known, known_set)
        else:
            label_at = table.find(str(label), "label")
            if true_classes:
                check_complete(table, label_at)
            marks = ([v] if isinstance(v, str) else v or () for v in (positive, negative))
            found = read_labels(table, label_at, *marks)
        fields = fields_from_table(table, roles, found, len(join), gather=gather, links=links)
        return Dataset(**fields, source=source_name(path))


def _check_sources(roles: Roles, by_id: list[str], has_marks: bool) -> None:
    """`by_id` names the options given whose files are matched by id."""
    label, known, has_list = option("label"), option("known"), "known" in by_id
    if has_list == (roles.label is not None):
        raise InputError(
            f"Give either {label} with the column that marks the known positives, or {known} with "
            "a file that lists their ids."
        )
    if has_list and has_marks:
        raise InputError(
            f"{option('positive')} and {option('negative')} go with {label}, not {known}."
        )
    if roles.id is None and by_id:
        raise InputError(
            f"{option(by_id[0])} matches rows by id: name that column with {option('id')}."
        )


def read_rows(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    reading: ReadOptions = _AUTOMATIC,
    join: Sequence[str | os.PathLike[str]] = (),
    gather: Sequence[str | os.PathLike[str]] = (),
    links: Sequence[str | os.PathLike[str]] = (),
    id_column: str | None = None,
    keep: Sequence[str] = (),
) -> Rows:
    """Read a file's rows as the table behind `schema` was read, matching columns by name.

    `id_column` replaces the fitted table's. The files in `join` add columns by that id, and
    those in `gather` and `links` stand for the ones that it was fitted with.
    """
    from autopu_optuna.tables.cells.columns import ColumnReader
    from autopu_optuna.tables.joining import join_file
    from autopu_optuna.tables.sources import read_table, within_memory

    reading, expected = prepare_reading(schema, reading, id_column, keep)
    id_name = id_column or schema.id_name
    table = read_table(path, reading, expected, label=schema.label_name, id_name=id_name)
    with within_memory():
        by_id = [
            name for name, files in (("join", join), ("gather", gather), ("links", links)) if files
        ]
        if by_id and id_name is None:
            raise InputError(
                f"{option(by_id[0])} matches rows by id: name that column with {option('id')}."
            )
        for other in join:
            join_file(table, table.find(str(id_name), "id"), other, expected)
        return match_rows(table, schema, id_column, keep, gather, links, reader=ColumnReader)


def prepare_reading(
    schema: Schema, reading: ReadOptions, id_column: str | None, keep: Sequence[str]
) -> tuple[ReadOptions, list[str]]:
    """The options for reading new rows, and the names that their header should hold."""
    expected = [*(schema.given if schema.named else ()), *filter(None, [id_column]), *keep]
    coded = [column for column in schema.columns if column.kind in ("number", "category")]
    words = {column.name: (*column.categories, *column.spellings) for column in coded}
    return replace(reading, usual=schema.habits, fitted_words=words), expected


def match_rows(
    table: "Table",
    schema: Schema,
    id_column: str | None,
    keep: Sequence[str],
    gather: Sequence[str | os.PathLike[str]] = (),
    links: Sequence[str | os.PathLike[str]] = (),
    *,
    reader: Callable[..., "ColumnReader"],
) -> Rows:
    """The ids, features and kept columns of a table of new rows."""
    from autopu_optuna.tables.matching import feature_values, id_position, name_by_position
    from autopu_optuna.tables.other_files import RowIds

    if not schema.named or table.options.header == 0:
        name_by_position(table, schema)
    has_label = schema.label_name is not None and table.position(schema.label_name) is not None
    id_at = table.find(id_column, "id") if id_column else id_position(table, schema)
    table.numbers_output = id_at is None
    ids = None if id_at is None else tuple(table.text(id_at).to_pylist())
    kept_at = [table.find(name, "keep") for name in keep]
    kept = {table.names[at]: tuple(table.text(at).to_pylist()) for at in kept_at}
    id_name = table.names[id_at] if id_column and id_at is not None else schema.id_name
    index = RowIds.of_column(table, table.find(str(id_name), "id")) if gather or links else None
    values, contents = feature_values(table, schema, index, gather, links, reader)
    return Rows(ids, values, has_label, table.remarks.warnings, id_name, kept, contents)


def source_name(path: str | os.PathLike[str]) -> str:
    """What to call the data in a report: the file's name, and never a URL."""
    return "a database query" if is_url(path) else os.path.basename(path)


def rows_of(schema: Schema, data: Any, gather: Any = None, links: Any = None) -> Rows:
    """Read a frame (matched by name) or a matrix (by position)."""
    from autopu_optuna.tables.formats.frames import table_from_data
    from autopu_optuna.tables.matching import feature_values, name_by_position
    from autopu_optuna.tables.other_files import RowIds, sources_of

    gather, links = sources_of(gather), sources_of(links)
    if schema.sparse_width:
        values, contents = sparse_values(data, schema.sparse_width)
        return Rows(None, values, False, (), contents=contents)
    with options_spelled(ARGUMENTS):
        table = table_from_data(data)
        table.options = ReadOptions(usual=schema.habits)
        if not (table.named and schema.named):
            name_by_position(table, schema)
        index = RowIds.of_index(data, table) if gather or links else None
        values, contents = feature_values(table, schema, index, gather, links)
    for warning in table.remarks.warnings:
        warnings.warn(warning, stacklevel=4)
    return Rows(None, values, False, table.remarks.warnings, contents=contents)
