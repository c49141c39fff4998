"""The largest table that is read, checked before the memory is taken."""

import sys

from autopu_optuna.errors import InputError
from autopu_optuna.resources import usable_memory

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000
MAX_TEXT_BYTES = 2_000_000_000

_BYTES_PER_CELL = 24  # a text offset, the number, and one copy of it
_BYTES_PER_OBJECT = 80  # where a library hands over each cell as a Python object
_COPIES_OF_TEXT = 3  # decoded, as the parser takes it, and in columns


def check_size(
    rows: int = 0, columns: int = 0, text_bytes: int = 0, *, are_objects: bool = False
) -> None:
    """Refuse a table that is known to be at least this large, if that is too large."""
    for size, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
        (text_bytes, MAX_TEXT_BYTES, "bytes of uncompressed text"),
    ):
        if size > limit:
            raise InputError(
                f"The table is over the limit of {limit:,} {unit}: keep fewer columns or rows."
            )
    cells = rows * columns * (_BYTES_PER_OBJECT if are_objects else _BYTES_PER_CELL)
    needed, memory = max(cells + text_bytes, _COPIES_OF_TEXT * text_bytes), _memory()
    if memory is not None and needed > memory:
        raise InputError(
            f"The table needs more than the {memory / 1e9:.1f} GB of memory that there are: "
            "keep fewer columns or rows, or use a larger machine."
        )


def _memory() -> int | None:
    """The least of the job's memory and the process's own limits, in bytes."""
    limits = [usable_memory() or 0]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(r)[0] for r in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit > 0), default=None)
