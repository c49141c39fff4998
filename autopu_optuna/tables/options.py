"""The cures for files that can be read in more than one way."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from autopu_optuna.errors import InputError, option

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}


def _check_dialect(
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f"{option('decimal')} takes '.' or ',', not {decimal!r}.")
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"{option('date_order')} takes dmy or mdy, not {date_order!r}.")
    if separator is not None and (
        len(separator) != 1
        or not separator.isascii()
        or separator.isalnum()
        or separator in '"\r\n\0'
    ):
        raise InputError(
            f"{option('separator')} takes one character such as ';', or tab, not {separator!r}."
        )
    try:
        "".encode(codecs.lookup("utf-8" if encoding is None else encoding).name)
    except LookupError:
        raise InputError(
            f"{option('encoding')} {encoding!r} is unknown: try one like cp1251 or shift_jis."
        ) from None


@dataclass(frozen=True)
class Habits:
    """How a fitted table was read. For new rows, it settles what they leave open.

    The fields are the options that were given, with "" for none. `date_orders` pairs a column's
    name with the order that its dates showed, and `joined` counts the files that added columns.
    """

    missing: tuple[str, ...] = ()
    separator: str = ""
    encoding: str = ""
    sheet: str = ""
    decimal: str = ""
    date_order: str = ""
    date_orders: tuple[tuple[str, str], ...] = ()
    joined: int = 0

    def __post_init__(self) -> None:
        _check_dialect(
            *(v or None for v in (self.decimal, self.date_order, self.encoding, self.separator))
        )
        for _, order in self.date_orders:
            _check_dialect(date_order=order)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an ambiguous file. Whatever is None is worked out from the file.

    Attributes
    ----------
    sheet : The name of a workbook's sheet.
    header : The row that holds the column names, from 1, or 0 if no row does.
    decimal : "." or ",": the decimal mark in numbers such as 1,234.
    date_order : "dmy" or "mdy": the order in dates such as 01/02/2024.
    encoding : The encoding of a file that is not UTF-8, Windows-1252, or marked as Unicode.
    separator : The character between cells, or "tab" or "space".
    missing : Cells that stand for a missing value, such as "-999".
    query : A SELECT statement, if the source is a database.
    usual : How the fitted table was read.
    fitted_words : The words that each of its columns of categories or numbers held, by name.
    """

    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    separator: str | None = None
    missing: Sequence[str] = ()
    query: str | None = None
    usual: Habits = Habits()
    fitted_words: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.header is not None and self.header < 0:
            raise InputError(
                f"{option('header')} takes a row number from 1, or 0 for a file without one."
            )
        codes = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, codes or ())))
        if self.separator is not None:
            object.__setattr__(
                self, "separator", _SEPARATOR_NAMES.get(self.separator, self.separator)
            )
        _check_dialect(self.decimal, self.date_order, self.encoding, self.separator)

    @property
    def missing_codes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(code.strip() for code in (*self.usual.missing, *self.missing)))

    def for_other_files(self) -> "ReadOptions":
        """What a joined, gathered or listed file may share with the main one."""
        encoding = self.encoding or self.usual.encoding
        separator = self.separator or self.usual.separator
        usual = Habits(separator=separator, encoding=encoding)
        return ReadOptions(usual=usual, fitted_words=self.fitted_words)

    def for_gathered_files(self) -> "ReadOptions":
        """Their numbers and dates have no options of their own, so the main file's settle them."""
        decimal, order = (
            self.decimal or self.usual.decimal,
            self.date_order or self.usual.date_order,
        )
        other = self.for_other_files()
        usual = replace(other.usual, decimal=decimal, date_order=order, missing=self.missing_codes)
        return replace(other, usual=usual)

    def habits(self, date_orders: dict[str, str], joined: int) -> Habits:
        given = (self.separator, self.encoding, self.sheet, self.decimal, self.date_order)
        separator, encoding, sheet, decimal, date_order = (value or "" for value in given)
        orders = tuple(date_orders.items())
        return Habits(
            self.missing_codes, separator, encoding, sheet, decimal, date_order, orders, joined
        )
