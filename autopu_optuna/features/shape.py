"""The size and the kinds of a table's columns, from which `auto` chooses and plans its search."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.features.encoders import TELLING_COLUMNS, TELLING_WORDS, Encoding
from autopu_optuna.features.levels import paired_columns, repeating_columns
from autopu_optuna.features.terms import LONGEST_TEXT, term_columns
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.schema import FEW_CATEGORIES

MOST_NUMBERS = 300
_MOST_PLAIN_ROWS = 5_000
_TELLING_GAPS = 30  # Fewer gaps than this in a column can teach a learner little.
_DATE_PARTS = 3


def is_plain(dataset: Dataset) -> bool:
    """Whether it is small, and has only numbers and few categories, with few gaps."""
    columns = dataset.schema.columns
    return (
        len(dataset.labelled) <= _MOST_PLAIN_ROWS
        and all(c.kind == "number" or 0 < len(c.categories) <= FEW_CATEGORIES for c in columns)
        and not (np.isnan(dataset.values).sum(axis=0) >= _TELLING_GAPS)[
            ~dataset.schema.categorical
        ].any()
    )


@dataclass(frozen=True)
class Shape:
    """
    Attributes
    ----------
    numbers : Inputs from numbers and dates.
    categories, pairs, repeats : Columns of categories, their pairs, and numbers that recur.
    texts : Columns with terms.
    characters : In all the different texts.
    entries : Of a sparse matrix.
    """

    rows: int
    positives: int
    numbers: int
    categories: int
    pairs: int
    repeats: int
    texts: int
    characters: int
    entries: int
    is_plain: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Shape":
        schema, values, rows = dataset.schema, dataset.values, len(dataset.labelled)
        dates = sum(column.kind == "date" for column in schema.columns)
        is_ordered = np.array([column.is_ordered for column in schema.columns])
        texts, paired = term_columns(schema), len(paired_columns(schema))
        matrix = dataset.contents[0] if schema.sparse_width else None
        cells = (schema.columns[at].categories or dataset.contents[at] for at in texts)
        return cls(
            rows,
            int(dataset.labelled.sum()),
            min(int(is_ordered.sum()) + _DATE_PARTS * dates, MOST_NUMBERS),
            int(schema.categorical.sum()),
            paired * (paired - 1) // 2,
            len(repeating_columns(schema, values)),
            len(texts),
            0
            if matrix is not None
            else sum(min(len(t), LONGEST_TEXT) for own in cells for t in own),
            0 if matrix is None else matrix.nnz,
            is_plain(dataset),
        )

    def levels(self, encoding: Encoding) -> int:
        """How many groups of levels a row belongs to."""
        return self.categories + self.pairs * encoding.pairs + self.repeats * encoding.repeats

    def terms(self, encoding: Encoding) -> float:
        """About how many terms the different cells have, for each row of the table."""
        return (self.entries + self.characters * (2.0 if encoding.by_letters else 0.17)) / self.rows

    def width(self, encoding: Encoding) -> float:
        """About how many inputs a row has that are not 0."""
        if encoding.sparse:
            return (
                self.numbers * (1 + encoding.steps) + self.levels(encoding) + self.terms(encoding)
            )
        telling = TELLING_COLUMNS if self.entries else TELLING_WORDS
        return self.numbers + 2 * self.levels(encoding) + self.texts * (2 + telling)


# It has a use for every gene, so a request can be checked before its table is read.
ANY_SHAPE = Shape(10_000, 1_000, 5, 5, 10, 1, 1, 10_000, 0, is_plain=False)
