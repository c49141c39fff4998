"""A user's file or frame -> features, labels, ids, and a schema that can be applied again.

Importing this package loads numpy alone: the libraries for files load on first use.
"""

from autopu_optuna.tables.contents import NO_CONTENTS, Contents
from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.reading import (
    Rows,
    read_dataset,
    read_rows,
    rows_of,
    source_name,
)
from autopu_optuna.tables.schema import BiasColumns, Schema
from autopu_optuna.tables.writing import atomic_path, defused, write_csv, write_xlsx

__all__ = [
    "NO_CONTENTS",
    "BiasColumns",
    "Contents",
    "Dataset",
    "ReadOptions",
    "Rows",
    "Schema",
    "atomic_path",
    "defused",
    "read_dataset",
    "read_rows",
    "rows_of",
    "source_name",
    "write_csv",
    "write_xlsx",
]
