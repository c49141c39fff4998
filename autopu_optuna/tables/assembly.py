"""From a table of cells to the fields of a `Dataset`: reading each column for its role."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.digests import text_hashes
from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.cells.kinds import look_like_measurements, sample_of
from autopu_optuna.tables.cells.lists import separator_of
from autopu_optuna.tables.cells.vectors import components, holds_vectors
from autopu_optuna.tables.cells.words import are_symbols
from autopu_optuna.tables.derived import Derived, with_own_names
from autopu_optuna.tables.formats.frames import table_from_data, table_from_vector
from autopu_optuna.tables.gathering import GatheredFile
from autopu_optuna.tables.labels import Labels, read_groups, read_labels
from autopu_optuna.tables.linking import linked
from autopu_optuna.tables.other_files import RowIds, sources_of
from autopu_optuna.tables.remarks import MERGED_SPELLINGS, counted, listing, quote
from autopu_optuna.tables.roles import Roles
from autopu_optuna.tables.schema import BiasColumns, Column, Schema
from autopu_optuna.tables.screening import (
    GiveawayTest,
    is_constant,
    is_counter,
    is_free_text,
    is_id_like,
    may_name_subjects,
)
from autopu_optuna.tables.sparse import is_sparse, sparse_schema, sparse_values
from autopu_optuna.tables.table import Table

Fields = dict[str, Any]  # keyword arguments of `Dataset`
Positions = dict[str, list[int]]  # the columns of each role

_NO_FEATURES = ("label", "id", "group", "time", "drop", "bias")
# As R, Spark and Excel name a column without a heading, and the name that makes it one of a series.
_INDEX_HEADINGS = {"": "", "X": "Y", "X.1": "Y.1", "V1": "V2", "_c0": "_c1", "Column1": "Column2"}
_OF_GATHERED_TOO = ("drop", "categorical", "text")
_READ_AS = {"date": "dates", "category": "categories", "text": "text", "set": "sets of terms"}
_SUBJECT = "patient, site or customer"
_CLASHES = (
    *(("label", role) for role in (*_NO_FEATURES[1:], "categorical")),
    *((role, "text") for role in (*_NO_FEATURES, "categorical")),
    ("drop", "bias"),
    ("drop", "time"),
    ("id", "bias"),
    ("time", "categorical"),
)


def fields_from_table(
    table: Table,
    roles: Roles,
    labels: Labels,
    joined: int = 0,
    *,
    gather: Sequence[Any] = (),
    links: Sequence[Any] = (),
    index: RowIds | None = None,
) -> Fields:
    """Read a table whose labels are known, with `joined` files in it. Its cells are freed.

    `gather` and `links` are paths or frames. They go by the id column, or by a frame's `index`.
    """
    rows = index
    if roles.id is not None and (gather or links):
        rows = RowIds.of_column(table, table.find(roles.id, "id"))
    files = [GatheredFile(rows, source, is_fit=True) for source in gather if rows]
    at = _positions(table, roles, [file.table for file in files])
    fields: Fields = {"labelled": labels.positive, "negative": labels.negative}
    if at["id"]:
        fields["ids"] = _read_ids(table, at["id"][0])
    if at["group"]:
        fields["groups"] = read_groups(table, at["group"][0])
    fields["kept"] = {table.names[c]: tuple(table.text(c).to_pylist()) for c in at["keep"]}
    for column in at["drop"]:
        table.remarks.note(f"Left out by {option('drop')}", quote(table.names[column]))
    table.categorical |= set(at["categorical"])
    taken = {column for role in _NO_FEATURES for column in at[role]}
    offered = [column for column in range(len(table.names)) if column not in taken]
    declared = {*at["categorical"], *at["text"]}
    vectors = [c for c in offered if c not in declared and holds_vectors(table, c)]
    offered = [column for column in offered if column not in vectors]
    reader = ColumnReader(table, [*offered, *at["bias"], *at["time"]])
    if at["bias"]:
        fields["bias"] = _read_bias(table, reader, at["bias"])
    if at["time"]:
        fields |= read_times(table, reader, at["time"][0])
        name = quote(fields["time_name"])
        if is_constant(fields["times"]):
            raise InputError(
                f"{option('time')}: {name} is the same in every row, so no row is later than "
                "another. Name a column that varies."
            )
        table.remarks.note("Read as the time of each row, not as a feature", name)
    derived = [component for column in vectors for component in components(table, column)]
    for column in vectors:
        table.remarks.note("Read as vectors", quote(table.names[column]))
    if rows is not None:
        timing = {
            name: fields[name] for name in ("times", "time_name", "time_is_date") if name in fields
        }
        for place, file in enumerate(files):
            derived += file.features(roles, place, replace(rows, **timing))
        derived += [linked(rows, source) for source in links]
        if links and timing:
            table.remarks.warn(
                "Links have no time, so each row sees them all: any that arose after its "
                f"{quote(timing['time_name'])} make the estimates too good"
            )
    derived = _worth_using(table, with_own_names(derived, table.names), labels.positive)
    # Whoever builds an array has chosen its columns; a frame or a file may still carry its ids.
    may_be_ids = set() if table.is_array else set(offered) - set(at["categorical"])
    columns, by_column, fields["left_out"] = _read_features(
        table, reader, offered, labels.positive, may_be_ids, at["text"], derived
    )
    made = {each.column.name: each.content for each in derived}
    fields["contents"] = {
        place: made[column.name]
        if column.derivation
        else reader.texts[table.names.index(column.name)]
        for place, column in enumerate(columns)
        if column.is_content
    }
    if table.options.missing:
        say = table.remarks.note if reader.missing_count else table.remarks.warn
        say(f"{option('missing')} made {counted(reader.missing_count, 'cell')} missing")
    names = {role: [table.names[column] for column in at[role]] for role in at}
    schema = Schema(
        columns,
        tuple(table.names),
        table.named,
        id_name=next(iter(names["id"]), None),
        label_name=next(iter(names["label"]), None),
        decimal_comma=reader.conventions.decimal_comma,
        fit_only=(*names["bias"], *names["time"]),
        habits=table.options.habits(reader.conventions.date_orders, joined),
        time_name=fields.get("time_name") if files else None,
    )
    fields |= {"schema": schema, "values": table.finish(by_column)}
    return fields | {"notes": table.remarks.notes, "warnings": table.remarks.warnings}


def fields_from_data(
    X: Any, s: Any, groups: Any, gather: Any, links: Any, **columns: Any
) -> Fields:
    """Read an array or a frame. `columns` gives each role's names, or positions from 0."""
    if is_sparse(X) and (given := [role for role, named in columns.items() if named is not None]):
        raise InputError(f"{option(given[0])} names a column, so X must be dense or a frame.")
    gather, links = sources_of(gather), sources_of(links)
    # Beside a sparse matrix, the labels need only a table of as many rows.
    table = table_from_data(np.zeros((X.shape[0], 1)) if is_sparse(X) else X)
    table.remarks.shows_notes = False
    index = RowIds.of_index(X, table) if gather or links else None
    labels = read_labels(table_from_vector(s, "s", table), 0)
    codes = None if groups is None else read_groups(table_from_vector(groups, "groups", table), 0)
    if is_sparse(X):
        values, contents = sparse_values(X, X.shape[1])
        sparse = {"schema": sparse_schema(X.shape[1]), "values": values, "contents": contents}
        marks = {"labelled": labels.positive, "negative": labels.negative, "groups": codes}
        return sparse | marks | {"warnings": table.remarks.warnings}
    names = {role: _names(table, role, given) for role, given in columns.items()}
    if len(times := names.pop("time")) > 1:
        raise InputError(f"{option('time')} takes one column, not {len(times)}.")
    roles = Roles(time=next(iter(times), None), **names)  # type: ignore[arg-type]
    fields = fields_from_table(table, roles, labels, gather=gather, links=links, index=index)
    return fields | {"groups": codes}


def _names(table: Table, role: str, given: Any) -> list[str]:
    names = []
    for column in [] if given is None else np.ravel(np.array(given, dtype=object)):
        is_position = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if is_position and 0 <= column < len(table.names):
            names.append(table.names[column])
        elif isinstance(column, str) and table.position(column) is not None:
            names.append(column)
        else:
            hint = table.suggestion(column) if table.named and isinstance(column, str) else ""
            raise InputError(
                f"{option(role)}: there is no column {column!r}. "
                + (hint or f"Give a position from 0 to {len(table.names) - 1}, or a frame's name.")
            )
    return names


def _positions(table: Table, roles: Roles, gathered: Sequence[Table]) -> Positions:
    def is_only_gathered(name: str, role: str) -> bool:
        is_elsewhere = any(other.position(name) is not None for other in gathered)
        return role in _OF_GATHERED_TOO and is_elsewhere and table.position(name) is None

    at = {}
    for role in vars(roles):
        names = [name for name in roles.of(role) if not is_only_gathered(name, role)]
        at[role] = list(dict.fromkeys(table.find(name, role) for name in names))
    for first, second in _CLASHES:
        if both := set(at[first]) & set(at[second]):
            role = "the label" if first == "label" else f"given to {option(first)}"
            raise InputError(
                f"{quote(table.names[min(both)])} is {role}, so it cannot be {option(second)}."
            )
    at["bias"].sort()  # so that the order of the flags changes no digest
    return at


def _read_ids(table: Table, at: int) -> tuple[str, ...]:
    text = table.text(at)
    ids = tuple(text.to_numpy(zero_copy_only=False))  # quicker than to_pylist
    name = quote(table.names[at])
    if blank := ids.count(""):
        table.remarks.warn(f"The id {name} is empty in {counted(blank, 'row')}")
    if repeats := len(ids) - len(text.unique()) - max(0, blank - 1):
        table.remarks.warn(f"The id {name} repeats an earlier one in {counted(repeats, 'row')}")
    return ids


def _read_bias(table: Table, reader: ColumnReader, positions: Sequence[int]) -> BiasColumns:
    columns, values = zip(*map(reader.infer, positions), strict=True)
    for column, cells in zip(columns, values, strict=True):
        reader.find_gap_codes(column, cells, is_feature=False)
        if is_constant(cells):
            raise InputError(
                f"{option('bias')}: {quote(column.name)} is the same in every row, so it cannot "
                "say which positives were likelier to be labelled. Name a column that varies."
            )
        table.remarks.note(
            "Read as the chance of being labelled, not as features", quote(column.name)
        )
    schema = Schema(columns, tuple(column.name for column in columns), table.named)
    return BiasColumns(schema, np.column_stack(values))


def read_times(table: Table, reader: ColumnReader, at: int) -> Fields:
    column, times = reader.infer(at)
    reader.find_gap_codes(column, times, is_feature=False)
    unread = reader.rows_without_quantity(at) if column.kind == "category" else np.isnan(times)
    if unread.any() or column.kind == "category":
        raise InputError(
            f"{option('time')}: {table.cell(at, int(unread.argmax()))} is no date or number. "
            "Give every row a date such as 2024-01-31, or every row a number such as a year, or "
            "remove the rows without one."
        )
    return {"times": times, "time_name": column.name, "time_is_date": column.kind == "date"}


def _read_features(
    table: Table,
    reader: ColumnReader,
    offered: Sequence[int],
    labelled: Flags,
    may_be_ids: set[int],
    texts: Sequence[int],
    derived: Sequence[Derived],
) -> tuple[tuple[Column, ...], Floats, dict[str, np.ndarray]]:
    """The columns that are worth using, their values as (columns, rows), and `left_out`."""
    giveaway, remarks = GiveawayTest(labelled), table.remarks
    grouping = cure(
        "group",
        f"if rows share a {_SUBJECT}, give its column to {{}}",
        f"does one name a {_SUBJECT}?",
    )
    columns: list[Column] = []
    marks: dict[Column, Floats] = {}
    unread: list[str] = []  # left out as ids, but perhaps text
    left_out = {}
    by_column = np.empty((len(offered), len(labelled)))
    for at in offered:
        column, values, is_id = _read_feature(table, reader, at, at in texts, at in may_be_ids)
        name = quote(column.name)
        if is_id and not is_counter(values, column):
            left_out[column.name] = text_hashes(table.text(at).to_pylist())
        if table.headings[at] not in ("", column.name):
            remarks.note("Numbered the columns whose names repeat", name)
        if is_constant(values):
            remarks.leave_out("Left out as constant or empty", name)
        elif is_id and column.kind != "category":
            remarks.leave_out("Left out as ids", name)
        elif is_id:
            unread.append(name)
            remarks.leave_out("Left out as ids" + cure("text", " (give free text to {})"), name)
            if look_like_measurements(sample_of(table.text(at))):
                topic = "Left out, though they look like measurements (write them as plain numbers)"
                remarks.warn(topic, f"{name} ({quote(column.spellings[0])})")
        else:
            column = reader.find_gap_codes(column, values, is_feature=True)
            for code in column.gap_codes:
                mark = _mark_of(column, code, table.names)
                marks[mark] = mark.without_gap_codes(values)
            by_column[len(columns)] = column.without_gap_codes(values)
            columns.append(column)
            if column.kind == "category" and at in reader.merged:
                remarks.note(MERGED_SPELLINGS, name)
            if may_name_subjects(column, values):
                remarks.warn(f"These columns have many small categories ({grouping})", name)
            if giveaway.catches(column, values, reader.texts.get(at, ())):
                remarks.warn(_giveaway_topic(), name)
    if not columns and not derived:
        advice = "add columns that describe the rows"
        if unread:
            as_text = cure("text", f"give {listing(unread)} to {{}} to read it as text, or ")
            advice = f"the cells of {listing(unread)} differ as ids do; {as_text}{advice}"
        raise InputError(
            "No feature is left once the label, ids and constant or dropped columns are set "
            f"aside: {advice}."
        )
    by_column = by_column[: len(columns)]
    columns += [*marks, *(each.column for each in derived)]
    remarks.note(f"Using {counted(len(columns), 'feature')}")
    for column in columns:
        if column.kind in _READ_AS:
            remarks.note(f"Read as {_READ_AS[column.kind]}", quote(column.name))
    if marks or derived:
        by_column = np.vstack([by_column, *marks.values(), *(each.values for each in derived)])
    return tuple(columns), by_column, left_out


def _giveaway_topic() -> str:
    return (
        f"These give the label away ({cure('drop', '{} them', 'remove them')} if derived from it)"
    )


def _worth_using(table: Table, derived: Sequence[Derived], labelled: Flags) -> list[Derived]:
    """Without the constant summaries. A vector keeps its length."""
    giveaway = GiveawayTest(labelled)
    kept = [each for each in derived if not (each.column.is_gathered and is_constant(each.values))]
    for column, values, content in kept:
        if column.is_gathered and giveaway.catches(column, values, content or ()):
            table.remarks.warn(_giveaway_topic(), quote(column.name))
    return kept


def _mark_of(column: Column, code: float, taken: Sequence[str]) -> Column:
    name = f"{column.name} is {column.show(code)}"
    while name in taken:
        name += "'"
    return Column(name, spellings=("no", "yes"), gap_codes=(code,), source=column.name)


def _read_feature(
    table: Table, reader: ColumnReader, at: int, is_text: bool, may_be_id: bool
) -> tuple[Column, Floats, bool]:
    """Also returns whether the column names its rows."""
    if not is_text:
        column, values = reader.infer(at)
        is_open = column.kind == "category" and at not in table.categorical
        if is_open and (separator := separator_of(column.spellings)):
            column = Column(column.name, "set", separator=separator)
            return column, reader.read_sets(at, separator), False
        may_be_id = may_be_id and not is_constant(values)
        is_id = may_be_id and is_id_like(column, values, is_index=_is_index(table, at))
        if not (is_id and is_free_text(column)):
            return column, values, is_id
    values = reader.read_text(at)
    return Column(table.names[at], "text", keeps_case=are_symbols(reader.texts[at])), values, False


def _is_index(table: Table, at: int) -> bool:
    """Whether a file's first column has no heading, or one that a program then makes up."""
    if (heading := table.headings[at]) not in _INDEX_HEADINGS:
        return False
    is_first = at == 0 or table.origin(at).file != table.origin(at - 1).file
    is_first = is_first or [table.headings[at - 1], heading] == ["X.1", "X"]  # saved twice by R
    is_in_series = heading and table.position(_INDEX_HEADINGS[heading]) is not None
    return table.named and is_first and not is_in_series
