"""What each feature column holds, so that new rows can be read as the first ones were."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Literal

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.tables.options import Habits
from autopu_optuna.tables.texts import have_words

Kind = Literal["number", "date", "category", "text", "sparse", "set", "links"]
UNSEEN = -1.0  # the code of a category that the fitted table did not have
FEW_CATEGORIES = 32


@dataclass(frozen=True)
class Derivation:
    """How to make a feature that is no column of the table, for the fitted rows and for new ones.

    Attributes
    ----------
    how : "links", "component" for a number of a vector, or a summary of gathered rows.
    of : The column that it is made from, in the table or in the gathered file.
    file : The name of the file of links or of gathered rows, to ask for it by.
    place : From 0: of a component in its vector, or of a gathered file among the others.
    dated_by : The gathered file's column whose time must not be later than the row's own.
    latest : Where rows have no time of their own: the day from which recency is counted.
    unit : The weight that counts as 1 in a network: the fitted one's largest.
    """

    how: str
    of: str = ""
    file: str = field(default="", compare=False)
    place: int = 0
    dated_by: str = ""
    latest: float | None = None
    unit: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Column:
    """A feature. Dates are days since 1970, and a category's code is its place in `categories`.

    `spellings` has each category as the table most often wrote it, to show to people. For
    numbers that were written as no and yes, it has those two words. A text, a set of terms, a
    row of a sparse matrix and a node of a network are references to the table's `Contents`.
    `width` counts a sparse matrix's own columns, and `separator` stood between a set's terms.

    `keeps_case` is true if case has a meaning. `negative_mark` is the CR or DR that stands for a
    minus. `gap_codes` such as -999, and `gap_words` such as pending, are read as gaps. A column
    with a `source` is not in the table: it is 1 where that column holds its one gap code.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()
    unit: str = ""
    spellings: tuple[str, ...] = field(default=(), compare=False)
    keeps_case: bool = False
    negative_mark: str = ""
    gap_codes: tuple[float, ...] = ()
    source: str = ""
    gap_words: tuple[str, ...] = ()
    width: int = 0
    separator: str = ""
    derivation: Derivation | None = None

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def is_content(self) -> bool:
        return self.kind in ("text", "sparse", "set", "links")

    @property
    def has_strings(self) -> bool:
        """Whether its contents are a tuple of strings."""
        return self.kind in ("text", "set")

    @property
    def is_gathered(self) -> bool:
        return self.derivation is not None and self.derivation.how not in ("links", "component")

    @cached_property
    def has_words(self) -> bool:
        """Whether its cells are text, or categories that are too many to learn one by one."""
        is_many = len(self.categories) > FEW_CATEGORIES
        return self.kind == "text" or (is_many and have_words(self.categories))

    def show(self, value: float) -> str:
        """A number, or a date's day, as people write it."""
        return str(np.datetime64(int(value // 1), "D")) if self.kind == "date" else f"{value:.10g}"

    def without_gap_codes(self, values: Floats) -> Floats:
        """The feature's values, from those that the table has in its column or its `source`."""
        if not self.gap_codes:
            return values
        is_code = np.isin(values, self.gap_codes)
        return is_code.astype(np.float64) if self.source else np.where(is_code, np.nan, values)


@dataclass(frozen=True)
class Schema:
    """The feature columns of a fitted table.

    `given` names every column that the table had, in order, including those left out.
    `named` is false if those names were made up, as for an array or a file without a header.
    `decimal_comma` is true if the table had numbers such as 1.234 or 1,234, and the comma was
    their decimal mark. `fit_only` names the bias and time columns, which new rows may lack.
    `time_name` is the time column, if gathered rows were cut off at it.
    `habits` says how the table was read.
    `format` is the stored form. Below 3, new rows go without the rules of `cells/notations.py`.
    """

    columns: tuple[Column, ...]
    given: tuple[str, ...]
    named: bool = True
    id_name: str | None = None
    label_name: str | None = None
    decimal_comma: bool = field(default=False, compare=False)
    fit_only: tuple[str, ...] = ()
    habits: Habits = field(default=Habits(), compare=False)
    format: Literal[1, 2, 3] = field(default=3, compare=False)
    time_name: str | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The feature columns, in order."""
        return tuple(column.name for column in self.columns)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the table had, but for its label."""
        return tuple(name for name in self.given if name != self.label_name)

    @property
    def width(self) -> int:
        """The number of features, as the user counts them."""
        return sum(column.width or 1 for column in self.columns)

    @property
    def sparse_width(self) -> int:
        """The width of a table that is one sparse matrix and nothing else. Otherwise 0."""
        return self.columns[0].width if len(self.columns) == 1 else 0

    def of_kind(self, kind: Kind) -> list[int]:
        """The positions of the feature columns of this kind."""
        return [at for at, column in enumerate(self.columns) if column.kind == kind]

    @cached_property
    def is_content(self) -> Flags:
        """Whether each feature column holds references to contents."""
        return np.array([column.is_content for column in self.columns], dtype=bool)

    @cached_property
    def categorical(self) -> Flags:
        """Whether each feature column holds category codes."""
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    def to_json(self) -> str:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        columns = [*map(attrgetter(*Column.__dataclass_fields__), self.columns)]
        return json.dumps(stored | {"columns": columns}, default=asdict)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Schema":
        """Read what `to_json` wrote, or raise ValueError."""
        from pydantic import TypeAdapter, ValidationError

        try:
            fields = {"format": None} | json.loads(text)  # It must say which it has.
            keys = Column.__dataclass_fields__  # Formats 1 and 2 have the first five.
            fields["columns"] = [dict(zip(keys, c, strict=False)) for c in fields["columns"]]
            if width := fields.pop("sparse_width", 0):  # From when it had to be the only column.
                fields["columns"][0]["width"] = width
            schema = TypeAdapter(cls).validate_json(json.dumps(fields), strict=True)
            schema._validate()
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise ValueError(f"The stored schema cannot be read: {place}: {fault['msg']}") from None
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The stored schema cannot be read: {error}") from error
        return schema

    def _validate(self) -> None:
        known = set(self.given)
        if not self.names or len(set(self.names)) < len(self.names) or len(known) < len(self.given):
            raise ValueError("it has no columns, or repeats one")
        own = {column.name for column in self.columns if not (column.source or column.derivation)}
        if not {*own, self.id_name, self.label_name} <= {*known, None}:
            raise ValueError("it names a column that the table did not have")
        with_codes = {""}
        for column in self.columns:
            if column.source not in with_codes:
                raise ValueError(f"column {column.name!r} marks a code that no column has")
            if column.gap_codes and not column.source:
                with_codes.add(column.name)
            has_codes, is_matrix = column.kind == "category", column.kind == "sparse"
            if has_codes != bool(column.categories) or is_matrix != (column.width > 0):
                raise ValueError(f"column {column.name!r} is of no known kind")
            if len(column.spellings) not in (0, len(column.categories) or 2):
                raise ValueError(f"column {column.name!r} lacks a spelling for each category")


@dataclass(frozen=True, eq=False)
class BiasColumns:
    """Columns that say how likely a positive was to be labelled, typed as features are.

    `values` is (rows, columns of `schema`).
    """

    schema: Schema
    values: Floats


def texts(stored: object) -> tuple[str, ...]:
    """Check that a value from JSON is a list of strings."""
    if not isinstance(stored, list) or not all(isinstance(item, str) for item in stored):
        raise ValueError("a list of text was expected")
    return tuple(stored)
