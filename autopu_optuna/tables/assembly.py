"""From a table of cells to a dataset: giving each column its role."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.formats.frames import table_from_data, table_from_vector
from autopu_optuna.tables.labels import read_groups, read_labels
from autopu_optuna.tables.remarks import counted, quote
from autopu_optuna.tables.schema import Column, Schema
from autopu_optuna.tables.screening import GiveawayTest, is_constant, is_id_like, may_name_subjects
from autopu_optuna.tables.table import Table


def dataset_from_table(
    table: Table,
    label: str,
    id_column: str | None,
    positive: Sequence[object] | None,
    drop: Sequence[str],
    group: str | None,
) -> Dataset:
    label_at = table.find(label, "--label")
    id_at = None if id_column is None else table.find(id_column, "--id")
    group_at = None if group is None else table.find(group, "--group")
    dropped = [table.find(name, "--drop") for name in drop]
    if label_at in (id_at, group_at, *dropped):
        raise InputError(f"{quote(label)} is the label, so it cannot be --id, --group or --drop.")
    labelled = read_labels(table, label_at, [positive] if isinstance(positive, str) else positive)
    ids = None if id_at is None else _read_ids(table, id_at)
    groups = None if group_at is None else read_groups(table, group_at)
    for at in dropped:
        table.remarks.note("Left out by --drop", quote(table.names[at]))
    taken = {label_at, id_at, group_at, *dropped}
    offered = [at for at in range(len(table.names)) if at not in taken]
    schema, values = _features(table, offered, labelled, find_ids=True)
    id_name = None if id_at is None else table.names[id_at]
    schema = replace(schema, id_name=id_name, label_name=table.names[label_at])
    remarks = table.remarks
    return Dataset(schema, values, labelled, ids, groups, remarks.notes, remarks.warnings)


def dataset_from_data(X: Any, s: Any, groups: Any) -> Dataset:
    table = table_from_data(X)
    labelled = read_labels(table_from_vector(s, "s", table), 0, None, has_flags=False)
    codes = None if groups is None else read_groups(table_from_vector(groups, "groups", table), 0)
    # Whoever builds an array has chosen its columns; a frame may still carry its ids.
    schema, values = _features(table, range(len(table.names)), labelled, find_ids=table.named)
    remarks = table.remarks
    return Dataset(schema, values, labelled, None, codes, remarks.notes, remarks.warnings)


def _read_ids(table: Table, at: int) -> tuple[str, ...]:
    text = table.text(at)
    ids = tuple(text.to_pylist())
    name = quote(table.names[at])
    if blank := ids.count(""):
        table.remarks.warn(f"The id {name} is empty in {counted(blank, 'row')}")
    if repeats := len(ids) - len(text.unique()) - max(0, blank - 1):
        table.remarks.warn(
            f"The id {name} repeats an earlier one in {counted(repeats, 'row')}; if such rows "
            "are of one subject, keep them in one fold with --group"
        )
    return ids


def _features(
    table: Table, offered: Sequence[int], labelled: Flags, *, find_ids: bool
) -> tuple[Schema, Floats]:
    reader, giveaway, remarks = ColumnReader(table, offered), GiveawayTest(labelled), table.remarks
    columns: list[Column] = []
    by_column = np.empty((len(offered), len(labelled)))
    for at in offered:
        column, values = reader.infer(at)
        name = quote(column.name)
        if table.headings[at] not in ("", column.name):
            remarks.note("Numbered the columns whose names repeat", name)
        if is_constant(values):
            remarks.note("Left out as constant or empty", name)
        elif find_ids and is_id_like(column, values):
            remarks.note("Left out as ids or free text", name)
        else:
            by_column[len(columns)] = values
            columns.append(column)
            if may_name_subjects(column, values):
                remarks.warn(
                    "These have many small categories (--group one that names subjects)", name
                )
            if giveaway.catches(column, values):
                remarks.warn("These give the label away (--drop them if derived from it)", name)
    if not columns:
        raise InputError(
            "No feature is left once the label, ids and constant or dropped columns are set "
            "aside: add columns that describe the rows."
        )
    _note_kinds(table, columns)
    comma = reader.conventions.decimal_comma
    schema = Schema(tuple(columns), tuple(table.names), table.named, decimal_comma=comma)
    return schema, table.finish(by_column[: len(columns)])


def _note_kinds(table: Table, columns: list[Column]) -> None:
    table.remarks.note(f"Using {counted(len(columns), 'feature')}")
    for column in columns:
        if column.kind != "number":
            topic = "Read as dates" if column.kind == "date" else "Read as categories"
            table.remarks.note(topic, quote(column.name))
