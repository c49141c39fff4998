"""What each feature column holds, so that new rows can be read as the first ones were."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from autopu_optuna.arrays import Flags, Floats

Kind = Literal["number", "date", "category"]
UNSEEN = -1.0  # the code of a category that the fitted table did not have
_FORMAT = 1


@dataclass(frozen=True)
class Column:
    """A feature. Dates are days since 1970, and a category's code is its place in `categories`.

    `spellings` has each category as the table most often wrote it, to show to people.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()
    unit: str = ""
    spellings: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Schema:
    """The feature columns of a fitted table.

    `given` names every column that the table had, in order, including those left out.
    `named` is false if those names were made up, as for an array or a file without a header.
    `decimal_comma` is true if the table had numbers such as 1.234 or 1,234, and the comma was
    their decimal mark. `fit_only` names the bias and time columns, which new rows may lack.
    """

    columns: tuple[Column, ...]
    given: tuple[str, ...]
    named: bool = True
    id_name: str | None = None
    label_name: str | None = None
    decimal_comma: bool = field(default=False, compare=False)
    fit_only: tuple[str, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The feature columns, in order."""
        return tuple(column.name for column in self.columns)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the table had, but for its label."""
        return tuple(name for name in self.given if name != self.label_name)

    @cached_property
    def categorical(self) -> Flags:
        """Whether each feature column holds category codes."""
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    def to_json(self) -> str:
        return json.dumps(
            {
                "format": _FORMAT,
                "columns": [
                    [c.name, c.kind, c.categories, c.unit, c.spellings] for c in self.columns
                ],
                "given": self.given,
                "named": self.named,
                "id_name": self.id_name,
                "label_name": self.label_name,
                "decimal_comma": self.decimal_comma,
                **({"fit_only": self.fit_only} if self.fit_only else {}),
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> "Schema":
        """Read what `to_json` wrote, or raise ValueError."""
        try:
            fields = json.loads(text)
            if fields["format"] != _FORMAT:
                raise ValueError(f"its format is {fields['format']!r}, not {_FORMAT}")
            columns = tuple(
                Column(name, kind, texts(categories), texts([unit])[0], texts(spellings))
                for name, kind, categories, unit, spellings in fields["columns"]
            )
            given = texts(fields["given"])
            others = (fields[name] for name in ("named", "id_name", "label_name", "decimal_comma"))
            schema = replace(
                cls(columns, given, *others), fit_only=texts(fields.get("fit_only", []))
            )
            schema._validate()
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"The stored schema cannot be read: {error}") from error
        return schema

    def _validate(self) -> None:
        known = set(self.given)
        if not self.names or len(set(self.names)) < len(self.names) or len(known) < len(self.given):
            raise ValueError("it has no columns, or repeats one")
        if not {*self.names, self.id_name, self.label_name} <= {*known, None} or None in self.names:
            raise ValueError("it names a column that the table did not have")
        if not isinstance(self.named, bool) or not isinstance(self.decimal_comma, bool):
            raise ValueError("a flag is neither true nor false")
        for column in self.columns:
            has_codes = column.kind == "category"
            if column.kind not in get_args(Kind) or has_codes != bool(column.categories):
                raise ValueError(f"column {column.name!r} is of no known kind")
            if len(column.spellings) not in (0, len(column.categories)):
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
