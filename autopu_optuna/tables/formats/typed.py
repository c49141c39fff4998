"""Files whose columns have types, each read by its library."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.formats.content import NeedsWholeTable
from autopu_optuna.tables.formats.frames import arrow_cells, table_from_data
from autopu_optuna.tables.grids.layout import is_quantity
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table, loose

_BATCH_BYTES = 1 << 28
# How a Stata, an SPSS and a SAS file say that their text is UTF-8.
_SAYS_UTF8 = re.compile(
    rb"<stata_dta><header><release>1(?!17)|\$FL.*?UTF-8|\0{12}.{58}\x14", re.DOTALL
)


@contextmanager
def _reading(kind: str, *faults: type[Exception], advice: str = "") -> Iterator[None]:
    faults = (OSError, ValueError, *faults)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except faults as error:
        raise InputError(
            f"It is not a readable {kind} file ({str(error)[:120]!r}): save it again{advice}."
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
        return _from_batches(batches, schema, 0, rows)


def read_parquet_pieces(path: Path, count: int, remarks: Remarks) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    # Without a buffer, it would hold a whole row group, which may be the whole file.
    settings = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with _reading("Parquet", pa.ArrowException), ParquetFile(path, **settings) as file:
        schema, rows, start = file.schema_arrow, file.metadata.num_rows, 0
        if rows <= count:
            raise NeedsWholeTable
        check_size(count, len(schema))
        for batch in file.iter_batches(count, use_threads=False):
            table = _from_batches([batch], schema, start, rows)
            table.remarks, start = remarks, start + len(batch)
            yield table


def _from_batches(batches: list[pa.RecordBatch], schema: pa.Schema, start: int, rows: int) -> Table:
    """Of a file's `rows`, those from `start` on."""
    end = start + sum(map(len, batches))
    columns = [arrow_cells(column) for column in pa.Table.from_batches(batches, schema).columns]
    # Parquet itself forgets that numbers were categories, but pandas leaves a note.
    noted = (schema.pandas_metadata or {}).get("columns", [])
    names = {c["field_name"] for c in noted if (c["metadata"] or {}).get("ordered") is False}
    names |= {field.name for field in schema if getattr(field.type, "ordered", None) is False}
    nominal = frozenset(at for at, name in enumerate(schema.names) if name in names)
    headings = schema.names
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        # pandas saves evenly spaced ids as a note, which a later cut of the rows leaves stale.
        if isinstance(index, dict) and index["name"] not in (None, *headings):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == rows:
                headings.append(str(index["name"]))
                columns.append(np.array(ids[start:end]))
    return Table(headings, columns, range(start + 1, end + 1), nominal=nominal)


def read_statistics(kind: str, reader: str, data: bytes, options: ReadOptions) -> Table:
    import pandas as pd
    import pyreadstat

    encoding = options.encoding
    if not encoding and options.usual.encoding and not _SAYS_UTF8.match(data):
        encoding = options.usual.encoding
    iconv_name = codecs.lookup(encoding).name.replace("_", "-") if encoding else None
    read = partial(getattr(pyreadstat, reader), encoding=iconv_name)
    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError)
    with _reading(kind, *faults, advice=cure("encoding", ", or name its encoding with {}")):
        if reader == "read_xport" and len(data) % 80:  # It has lines of 80, but no count of rows.
            raise ValueError("it is cut short")
        _, about = read(io.BytesIO(data), metadataonly=True)
        check_size(about.number_rows or 0, about.number_columns, are_objects=True)
        frame, about = read(io.BytesIO(data))
        # SPSS and SAS keep times and durations alike as seconds, which the library wraps at a day.
        timed = [name for name in frame if isinstance(next(iter(frame[name].dropna()), 0), time)]
        if timed and kind != "Stata":
            seconds, _ = read(io.BytesIO(data), usecols=timed, disable_datetime_conversion=True)
            for name in timed:
                frame[name] = pd.to_datetime(seconds[name], unit="s").dt.round("us")
    for name, labels in about.variable_value_labels.items():
        codes = frame[name].dropna()
        if _takes_labels(codes, labels, options.fitted_words.get(name)):
            unlabelled = {code: str(code).removesuffix(".0") for code in codes.unique()}
            frame[name] = frame[name].map(unlabelled | labels)
    return table_from_data(frame)


def _takes_labels(codes: Any, labels: dict[Any, str], fitted: Sequence[str] | None) -> bool:
    """Whether a column is read as its labels: as when it was fitted, or if every code has one."""
    shown = set(map(words.fold, labels.values()))
    if fitted and shown.intersection(map(words.fold, fitted)):
        return True
    are_words = not (shown & (words.TRUE | words.FALSE) or any(map(is_quantity, shown)))
    if fitted is not None and all(map(is_quantity, fitted)) and are_words:
        return False  # It held the codes, as a scale does whose ends alone have labels.
    return bool(codes.isin(labels).all())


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
        index: Any = []
        if isinstance(found, dict):
            lists = [v for v in found.values() if isinstance(v, list) and v and type(v[0]) is dict]
            if {"columns", "data"} <= found.keys():
                index = found["index"] if isinstance(found.get("index"), list) else []
                found = [dict(zip(found["columns"], row, strict=True)) for row in found["data"]]
            elif lists or not all(isinstance(value, dict | list) for value in found.values()):
                found = max(lists, key=len, default=[found])
            elif _is_by_row(found, set(map(loose, expected))):
                found = [{"index": key} | record for key, record in found.items()]
        if isinstance(found, list) and all(type(record) is dict for record in found):
            check_size(len(found), len(set().union(*found)), are_objects=True)
            frame = pd.json_normalize(found)
        else:
            frame = pd.DataFrame(found)
            index = frame.index
        ids = [str(name) for name in index]
        if ids != [str(row) for row in range(len(ids))]:  # pandas' own numbering says nothing.
            frame.insert(0, "" if "index" in frame else "index", ids, allow_duplicates=True)
        table = table_from_data(frame)
    table.pointed = frozenset(range(len(table.names)))
    return table


def _is_by_row(found: dict[str, Any], names: set[str]) -> bool:
    """Whether the keys name rows, as only the inner objects have the columns asked for."""
    if not all(type(record) is dict for record in found.values()):
        return False
    outer, inner = (set(map(loose, keys)) for keys in (found, next(iter(found.values()), ())))
    return len(names & inner) > len(names & outer)
