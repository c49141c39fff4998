"""The options that say how to read a table, and what its columns are for."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from autopu_optuna.tables import Dataset, ReadOptions

# Text, because a Path would spoil a URL.
Data = Annotated[
    str,
    Argument(help="A table, such as a CSV, xlsx or Parquet file; with --query, a database URL."),
]
Join = Annotated[
    list[Path] | None, Option(metavar="FILE", help="More columns, matched on the id. Repeatable.")
]
Gather = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Several rows for each id: terms or events. Repeatable."),
]
Links = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Pairs of ids, and perhaps a weight: a network. Repeatable."),
]


@dataclass(frozen=True)
class Reading:
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None
    header: Annotated[
        int | None, Option(help="The row of column names, from 1; 0 if there is none.")
    ] = None
    decimal: Annotated[str | None, Option(help="'.' or ',', where 1,234 is ambiguous.")] = None
    date_order: Annotated[str | None, Option(help="dmy or mdy, where dates are ambiguous.")] = None
    encoding: Annotated[str | None, Option(help="An unusual text encoding.")] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="The character between cells, or tab or space.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="CODE", help="Stands for a gap, as -999 may. Repeatable.")
    ] = None
    query: Annotated[
        str | None, Option(metavar="SQL", help="Read this SELECT from PostgreSQL or SQLite.")
    ] = None

    def options(self) -> "ReadOptions":
        from autopu_optuna.tables import ReadOptions

        return ReadOptions(**asdict(replace(self, missing=self.missing or [])))


@dataclass(frozen=True)
class Columns:
    label: Annotated[
        str | None, Option(metavar="COL", help="The column that marks known positives.")
    ] = None
    known: Annotated[
        Path | None, Option(metavar="FILE", help="The known positives' ids, in place of --label.")
    ] = None
    set: Annotated[
        str | None, Option(metavar="NAME", help="Which set of a --known GMT or GAF file.")
    ] = None
    id: Annotated[str | None, Option(metavar="COL", help="The column that names rows.")] = None
    join: Join = None
    gather: Gather = None
    links: Links = None
    positive: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A label that means positive. Repeatable.")
    ] = None
    negative: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A label that marks a confirmed negative. Repeatable."),
    ] = None
    drop: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to leave out. Repeatable.")
    ] = None
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows with the same value in one fold.")
    ] = None
    bias: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Says how likely a positive was to be labelled. Repeatable."),
    ] = None
    time: Annotated[str | None, Option(metavar="COL", help="When each row arose.")] = None
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the results. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as categories. Repeatable.")
    ] = None
    text: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as free text. Repeatable.")
    ] = None

    def other_files(self) -> dict[str, Any]:
        return {"join": self.join or (), "gather": self.gather or (), "links": self.links or ()}

    def read(self, path: str | Path, reading: Reading) -> "Dataset":
        from autopu_optuna.tables import read_dataset

        return read_dataset(
            path,
            label=self.label,
            known=self.known,
            known_set=self.set,
            id_column=self.id,
            **self.other_files(),
            positive=self.positive,
            drop=self.drop or (),
            group=self.group,
            negative=self.negative,
            bias=self.bias or (),
            time=self.time,
            keep=self.keep or (),
            categorical=self.categorical or (),
            text=self.text or (),
            reading=reading.options(),
        )
