"""Files whose columns have types, each read by its library."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from autopu_optuna.errors import InputError
from autopu_optuna.tables.formats.frames import arrow_cells, table_from_data
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.table import Table, loose

_BATCH_BYTES = 1 << 28


@contextmanager
def _reading(kind: str, *faults: type[Exception]) -> Iterator[None]:
    faults = (OSError, ValueError, *faults)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except faults as error:
        raise InputError(
            f"It is not a readable {kind} file ({str(error)[:120]!r}): save it again."
        ) from error


def read_arrow(kind: str, data: bytes) -> Table:
    from pyarrow import dataset

    # Spark's timestamps reach the year 9999, which nanoseconds cannot hold.
    parquet = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    with _reading(kind, pa.ArrowException):
        file = (parquet if kind == "Parquet" else dataset.IpcFileFormat()).make_fragment(
            pa.py_buffer(data)
        )
        schema, rows, size, batches = file.physical_schema, file.count_rows(), 0, []
        check_size(rows, len(schema))
        # Large batches are quicker, and the first rows tell how large is safe.
        step = max(1, _BATCH_BYTES * 100 // (file.head(100, batch_size=100).nbytes + 100))
        for batch in file.to_batches(batch_size=step, batch_readahead=0, use_threads=False):
            check_size(rows, len(schema), size := size + batch.nbytes)
            batches.append(batch)
        columns = [arrow_cells(column) for column in pa.Table.from_batches(batches, schema).columns]
    # Parquet itself forgets that numbers were categories, but pandas leaves a note.
    noted = (schema.pandas_metadata or {}).get("columns", [])
    names = {c["field_name"] for c in noted if (c["metadata"] or {}).get("ordered") is False}
    names |= {field.name for field in schema if getattr(field.type, "ordered", None) is False}
    nominal = frozenset(at for at, name in enumerate(schema.names) if name in names)
    return Table(schema.names, columns, range(1, rows + 1), nominal=nominal)


def read_statistics(kind: str, reader: str, data: bytes) -> Table:
    """A column whose every value has a label holds those labels, as its program shows them."""
    import pyreadstat

    read = getattr(pyreadstat, reader)
    with _reading(kind, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError):
        if reader == "read_xport" and len(data) % 80:  # It has lines of 80, but no count of rows.
            raise ValueError("it is cut short")
        _, about = read(io.BytesIO(data), metadataonly=True)
        check_size(about.number_rows or 0, about.number_columns, are_objects=True)
        frame, about = read(io.BytesIO(data))
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(labels).all():
            frame[name] = frame[name].map(labels)
    return table_from_data(frame)


def read_json(text: str, expected: Sequence[str]) -> Table:
    """Records in a list or on a line each, or an object of columns. Nested keys join with dots."""
    import pandas as pd

    check_size(text.count(",") // 1000, 1000, len(text), are_objects=True)  # a comma for a cell
    with _reading("JSON", TypeError, RecursionError):
        # Numbers stay as written, so that a long id keeps its digits.
        load = partial(json.loads, parse_int=str)
        is_lines = re.match(r"\s*\{.*\}\s*\n\s*\{", text)
        found: Any = load(
            "[" + re.sub(r"(?<=\S)(?=\s*\n\s*\S)", ",", text) + "]" if is_lines else text
        )
        if isinstance(found, dict):
            lists = [v for v in found.values() if isinstance(v, list) and v and type(v[0]) is dict]
            if {"columns", "data"} <= found.keys():
                found = [dict(zip(found["columns"], row, strict=True)) for row in found["data"]]
            elif lists or not all(isinstance(value, dict | list) for value in found.values()):
                found = max(lists, key=len, default=[found])
            elif _is_by_row(found, set(map(loose, expected))):
                found = [{"index": key} | record for key, record in found.items()]
        if isinstance(found, list) and all(type(record) is dict for record in found):
            check_size(len(found), len(set().union(*found)), are_objects=True)
            table = table_from_data(pd.json_normalize(found))
        else:
            table = table_from_data(pd.DataFrame(found))
    table.pointed = frozenset(range(len(table.names)))
    return table


def _is_by_row(found: dict[str, Any], names: set[str]) -> bool:
    """Whether the keys name rows, as only the inner objects have the columns asked for."""
    if not all(type(record) is dict for record in found.values()):
        return False
    outer, inner = (set(map(loose, keys)) for keys in (found, next(iter(found.values()), ())))
    return len(names & inner) > len(names & outer)
