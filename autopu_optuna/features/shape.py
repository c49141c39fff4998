"""The size and the kinds of a table's columns, from which `auto` chooses and plans its search."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autopu_optuna.features.column_encoder import Cost, Encoding
from autopu_optuna.features.preparer import is_plain
from autopu_optuna.features.registry import COLUMN_ENCODERS, VIEWS
from autopu_optuna.tables import Dataset


@dataclass(frozen=True)
class Shape:
    """`counts` has what every kind's `ColumnEncoder.count` gave."""

    rows: int
    positives: int
    counts: Mapping[str, int]
    is_plain: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Shape":
        counts: dict[str, int] = {}
        for kind in COLUMN_ENCODERS.values():
            counts |= kind.count(dataset)
        return cls(len(dataset.labelled), int(dataset.labelled.sum()), counts, is_plain(dataset))

    @property
    def views(self) -> list[str]:
        """Those that the table offers. Most have only "columns"."""
        columns = sum(self.counts[name] for name in ("numbers", "categories", "texts"))
        counts = {**self.counts, "columns": columns}
        return [view for view in VIEWS if counts.get(view)]

    def cost(self, encoding: Encoding) -> Cost:
        """The sum over all kinds of column."""
        counts = Counter(self.counts)  # It gives 0 for a kind that is newer than a stored shape.
        used = (kind for kind in COLUMN_ENCODERS.values() if kind.is_used_by(encoding))
        costs = [kind.cost(counts, self.rows, encoding) for kind in used]
        return Cost(*map(sum, zip(*costs, strict=True)))

    def to_json(self) -> dict[str, Any]:
        sizes = {"rows": self.rows, "positives": self.positives}
        return {**sizes, **self.counts, "is_plain": self.is_plain}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Shape":
        counts = dict(fields)
        rows, positives, plain = (counts.pop(name) for name in ("rows", "positives", "is_plain"))
        return cls(rows, positives, counts, plain)


# It has a use for every gene, so a request can be checked before its table is read.
ANY_SHAPE = Shape(
    10_000,
    1_000,
    {name: n for kind in COLUMN_ENCODERS.values() for name, n in kind.example_counts.items()},
    is_plain=False,
)
