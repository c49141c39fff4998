"""Finding a fitted schema's columns in a new table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.cells.vectors import read_vectors
from autopu_optuna.tables.contents import Contents
from autopu_optuna.tables.derived import Derived
from autopu_optuna.tables.other_files import RowIds
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.schema import Column, Schema
from autopu_optuna.tables.table import Table


def name_by_position(table: Table, schema: Schema) -> None:
    """Give a table the names of the fitted one, whose label, bias and time columns it may lack."""
    layouts = [schema.inputs, schema.given]
    layouts += [tuple(n for n in names if n not in schema.fit_only) for names in layouts]
    for names in layouts:
        if len(names) == len(table.names):
            table.rename(names)
            return
    raise InputError(
        f"The data has {counted(len(table.names), 'column')}, but the model expects "
        f"{len(schema.inputs):,}: without names, give the columns that it was fitted on, in order."
    )


def feature_values(
    table: Table,
    schema: Schema,
    rows: RowIds | None,
    gather: Sequence[Any],
    links: Sequence[Any],
    new_reader: Callable[..., ColumnReader] = ColumnReader,
) -> tuple[Floats, Contents]:
    """`rows` has the ids by which the paths or frames in `gather` and `links` are matched."""
    if schema.sparse_width:
        raise InputError("This model was fitted on a sparse matrix: predict with it in Python.")
    table.reads_notations = schema.format >= 3
    positions = _positions(table, schema)
    derived = _components(table, schema, positions)
    own = [positions[column.name] for column in schema.columns if column.name in positions]
    reader = new_reader(table, own, schema.decimal_comma)
    if rows or any(column.derivation and column.derivation.file for column in schema.columns):
        derived |= _from_other_files(table, schema, rows, gather, links)
    by_column, contents = np.empty((len(schema.names), len(table.row_numbers))), dict[int, Any]()
    with_codes: dict[str, Floats] = {}  # A source comes before the columns that mark its codes.
    for place, column in enumerate(schema.columns):
        if column.derivation:
            _, by_column[place], content = derived[column.name]
            contents |= {} if content is None else {place: content}
            continue
        at = positions[column.source or column.name]
        values = with_codes[column.source] if column.source else reader.read_as(at, column)
        if column.gap_codes:
            with_codes[column.name] = values
        by_column[place] = column.without_gap_codes(values)
        if at in reader.texts:
            contents[place] = reader.texts[at]
    return table.finish(by_column), contents


def _vectors(schema: Schema) -> dict[str, list[Column]]:
    """The components of each column of vectors, by its name."""
    found: dict[str, list[Column]] = {}
    for column in schema.columns:
        if column.derivation and column.derivation.how == "component":
            found.setdefault(column.derivation.of, []).append(column)
    return found


def _components(table: Table, schema: Schema, positions: dict[str, int]) -> dict[str, Derived]:
    found: dict[str, Derived] = {}
    for name, columns in _vectors(schema).items():
        vectors = read_vectors(table, positions[name], len(columns))
        found |= {c.name: Derived(c, values) for c, values in zip(columns, vectors.T, strict=True)}
    return found


def _from_other_files(
    table: Table, schema: Schema, rows: RowIds | None, gather: Sequence[Any], links: Sequence[Any]
) -> dict[str, Derived]:
    # These load SciPy's graphs, which most models have no use for.
    from autopu_optuna.tables.assembly import read_times
    from autopu_optuna.tables.gathering import gathered_as
    from autopu_optuna.tables.linking import linked_as

    rows = rows or RowIds.of_column(table, 0)  # Without files, it only comes to asking for them.
    if schema.time_name and gather:
        if (at := table.position(schema.time_name)) is None:
            raise InputError(
                f"The data lacks the column {quote(schema.time_name)}, up to which each row's "
                "gathered rows count: add it."
            )
        rows = replace(rows, **read_times(table, ColumnReader(table, [at]), at))
    return gathered_as(schema, rows, gather) | linked_as(schema, rows, links)


def id_position(table: Table, schema: Schema) -> int | None:
    if schema.id_name is None:
        return None
    at = table.position(schema.id_name)
    if at is None:
        table.remarks.warn(f"There is no id column {quote(schema.id_name)}, so rows go by number")
    return at


def _positions(table: Table, schema: Schema) -> dict[str, int]:
    given = set(schema.given)
    found: dict[str, int] = {}
    needed = [column.name for column in schema.columns if not (column.source or column.derivation)]
    needed += _vectors(schema)
    for name in needed:
        at = table.position(name)
        # A near name will do, unless it is another of the fitted table's columns.
        if at is not None and (table.names[at] == name or table.names[at] not in given):
            found[name] = at
        if table.is_repeated(name) and f"{name} (2)" not in given:
            raise InputError(f"Several columns are named {quote(name)}: remove all but one.")
    if missing := [name for name in needed if name not in found]:
        advice = table.suggestion(missing[0])
        if len({origin.file for origin in table.origins.values()}) < schema.habits.joined:
            files = counted(schema.habits.joined, "joined file")
            advice = cure("join", f"It was fitted with {files}: give {{}} here too.", advice)
        raise InputError(
            f"The data lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listing([quote(name) for name in missing])}. {advice}"
        )
    return found
