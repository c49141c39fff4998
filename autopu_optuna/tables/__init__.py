"""A user's file or frame -> features, labels, ids, and a schema that can be applied again.

Importing this package loads numpy alone: the libraries for files load on first use.
"""

from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.reading import (
    Rows,
    checks_from_vector,
    feature_values_of,
    has_results,
    read_checks,
    read_dataset,
    read_rows,
    source_name,
)
from autopu_optuna.tables.schema import BiasColumns, Schema
from autopu_optuna.tables.writing import atomic_path, defused, write_csv, write_xlsx

__all__ = [
    "BiasColumns",
    "Dataset",
    "ReadOptions",
    "Rows",
    "Schema",
    "atomic_path",
    "checks_from_vector",
    "defused",
    "feature_values_of",
    "has_results",
    "read_checks",
    "read_dataset",
    "read_rows",
    "source_name",
    "write_csv",
    "write_xlsx",
]
