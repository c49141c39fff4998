"""The cures for files that can be read in more than one way."""

import codecs
from dataclasses import dataclass

from autopu_optuna.errors import InputError, option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an ambiguous file. Whatever is None is worked out from the file.

    Attributes
    ----------
    sheet : The name of a workbook's sheet.
    header : The row that holds the column names, from 1, or 0 if no row does.
    decimal : "." or ",": the decimal mark in numbers such as 1,234.
    date_order : "dmy" or "mdy": the order in dates such as 01/02/2024.
    encoding : The encoding of a text file that is neither Unicode nor Windows-1252.
    """

    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.header is not None and self.header < 0:
            raise InputError(
                f"{option('header')} takes a row number from 1, or 0 for a file without one."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"{option('date_order')} takes dmy or mdy, not {self.date_order!r}.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(
                    f"{option('encoding')} {self.encoding!r} is unknown: try cp1251 or the like."
                ) from None
