"""Sets of terms, from cells that list them or from gathered rows. A term is never cut up."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.features.column_encoder import Cost, Encoding
from autopu_optuna.features.terms import TELLING_WORDS, Terms, hashed, referred_rows
from autopu_optuna.tables import Contents, Dataset, Schema
from autopu_optuna.tables.contents import TERM_SEPARATOR


@dataclass(frozen=True, eq=False)
class Sets(Terms):
    example_counts: ClassVar[Mapping[str, int]] = {"sets": 1, "terms in sets": 10_000}
    view: ClassVar[str] = "sets"

    @staticmethod
    def sources(schema: Schema) -> list[int]:
        return schema.of_kind("set")

    @staticmethod
    def cells(
        schema: Schema, source: int, values: Floats, contents: Contents, by_letters: bool
    ) -> tuple[Indices, Any]:
        sets = contents.get(source)
        return referred_rows(values[:, source], _counts(sets) if sets else None)

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        sources = Sets.sources(dataset.schema)
        cells = (cell for at in sources for cell in dataset.contents[at])
        terms = sum(cell.count(TERM_SEPARATOR) + 1 for cell in cells)
        return {"sets": len(sources), "terms in sets": terms}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        terms = counts["terms in sets"] / rows
        dense_width = counts["sets"] * (2 + TELLING_WORDS)
        return Cost(terms if encoding.sparse else dense_width, 25 * terms, entries=terms)


@lru_cache(maxsize=16)
def _counts(sets: tuple[str, ...]) -> Any:
    """1 for each hash that a set has. It depends on no label, so the folds share it."""
    return hashed(
        [each.casefold() for each in sets], analyzer=partial(str.split, sep=TERM_SEPARATOR)
    )
