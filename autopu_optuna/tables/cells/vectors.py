"""Cells that hold a vector: a list of so many numbers, or a fingerprint's string of bits."""

import re
from collections import Counter
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells import kinds, words
from autopu_optuna.tables.derived import Derived
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.schema import Column, Derivation
from autopu_optuna.tables.table import Table, is_lists

_NUMBER = r"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN)"
_LIST = re.compile(rf"[\[{{(]?\s*{_NUMBER}(?:[,;\s]++(?:{_NUMBER}|\.\.\.))++[,\s]*[]}})]?")
_BITS = re.compile("[01]{32,}")
_SHORTEST = 16  # A shorter list is a vector only if it has brackets and fractions.
_GLANCE = 20


def holds_vectors(table: Table, at: int) -> bool:
    """Lists whose lengths vary are sets."""
    cells = table.columns[at]
    if isinstance(cells, np.ndarray):
        return False
    if is_lists(cells):
        lengths = [n for n in pc.list_value_length(cells).to_pylist() if n]
        has_fractions = pa.types.is_floating(cells.type.value_type)
    else:
        glance = [c.strip() for c in cells[:_GLANCE].to_pylist()]
        glance = [c for c in glance if c != "[]" and c.casefold() not in words.MISSING_NUMBER]
        if glance and not (_LIST.fullmatch(glance[0]) or _BITS.fullmatch(glance[0])):
            return False  # The usual case, seen quickly.
        sample = [c for c in kinds.sample_of(table.text(at))[::10] if c != "[]"]
        if sample and all(map(_BITS.fullmatch, sample)):
            return True
        if not all(map(_LIST.fullmatch, sample)):
            return False
        lengths = [len(re.findall(_NUMBER, cell)) for cell in sample]
        has_fractions = any("." in cell and cell[0] in "[{(" for cell in sample)
    [(length, count)] = Counter(lengths or [0]).most_common(1)
    return count > 0.9 * len(lengths) > 0 and (has_fractions or length >= _SHORTEST)


def components(table: Table, at: int) -> list[Derived]:
    """A feature for each number of the column's vectors."""
    name = table.names[at]
    return [
        Derived(Column(f"{name}[{n}]", derivation=Derivation("component", name, place=n)), values)
        for n, values in enumerate(read_vectors(table, at).T)
    ]


def read_vectors(table: Table, at: int, length: int | None = None) -> Floats:
    """(rows, length), with NaN for a blank cell. Without `length`, most cells' sets it."""
    lists = table.columns[at]
    if not is_lists(lists):
        lists = _split(table, at)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy(zero_copy_only=False)
    length = length or int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
    if (is_odd := (lengths > 0) & (lengths != length)).any():
        row = int(is_odd.argmax())
        _refuse(table, at, row, f"has {lengths[row]:,} numbers, where a vector has {length:,}")
    check_size(len(lengths), length)
    numbers = pc.list_flatten(lists)
    try:
        found = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        is_number = pc.match_substring_regex(numbers, f"^{_NUMBER}$")
        first = pc.index(is_number, False).as_py() // length
        _refuse(table, at, int(np.flatnonzero(lengths)[first]), "is no list of numbers")
    vectors = np.full((len(lengths), length), np.nan)
    vectors[lengths > 0] = found.reshape(-1, length)
    return np.where(np.isfinite(vectors), vectors + 0.0, np.nan)


def _split(table: Table, at: int) -> pa.Array:
    """Each cell as a list of its numbers' texts, or null."""
    text = pc.utf8_trim(table.text(at), "[]{}(), \n")
    if (row := pc.index(pc.match_substring(text, "..."), True).as_py()) >= 0:
        _refuse(table, at, row, "was cut short with dots when it was saved")
    is_blank = pc.is_in(pc.utf8_lower(text), pa.array(sorted(words.MISSING | {"none"})))
    text = pc.if_else(is_blank, None, text).cast(pa.large_string())
    if pc.all(pc.match_substring_regex(text, "^[01]+$")).as_py():
        text = pc.utf8_rtrim(pc.replace_substring_regex(text, "[01]", r"\0 "), " ")
    return pc.ascii_split_whitespace(
        pc.replace_substring(pc.replace_substring(text, ",", " "), ";", " ")
    )


def _refuse(table: Table, at: int, row: int, fault: str) -> NoReturn:
    raise InputError(
        f"{table.cell(at, row)} {fault}. Save every vector whole, best as a list in a Parquet file."
    ) from None
