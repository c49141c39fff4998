"""Finding a fitted schema's columns in a new table."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.contents import Contents
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.schema import Schema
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


def feature_values(table: Table, schema: Schema) -> tuple[Floats, Contents]:
    if schema.sparse_width:
        raise InputError("This model was fitted on a sparse matrix: predict with it in Python.")
    table.reads_notations = schema.format >= 3
    positions = _positions(table, schema)
    reader = ColumnReader(table, [*positions.values()], schema.decimal_comma)
    by_column, contents = np.empty((len(schema.names), len(table.row_numbers))), {}
    with_codes: dict[str, Floats] = {}  # A source comes before the columns that mark its codes.
    for place, column in enumerate(schema.columns):
        at = positions[column.source or column.name]
        values = with_codes[column.source] if column.source else reader.read_as(at, column)
        if column.gap_codes:
            with_codes[column.name] = values
        by_column[place] = column.without_gap_codes(values)
        if at in reader.texts:
            contents[place] = reader.texts[at]
    return table.finish(by_column), contents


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
    needed = [column.name for column in schema.columns if not column.source]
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
