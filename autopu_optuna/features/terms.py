"""A column's terms: the words or letter sequences of its texts, or a sparse matrix's columns."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any, ClassVar

import mmh3
import numpy as np
from scipy.sparse import csr_array, diags_array

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.features.column_encoder import (
    INNER_FOLDS,
    ColumnEncoder,
    Cost,
    Encoding,
    Fitting,
    Inputs,
    in_other_folds,
    leaning,
)
from autopu_optuna.tables import Contents, Dataset, Schema
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.texts import TERM

# Saved models hold the hashes of terms, so these two and `TERM` never change.
HASHES, LONGEST_TEXT = 2**20, 10_000
TELLING_WORDS, _TELLING_COLUMNS = 8, 100  # The terms that a dense learner sees one by one.
_MOST_TERMS, _FEW_ENTRIES = 100_000, 30_000
_MOST_CACHED_CHARACTERS = {False: 60_000_000, True: 5_000_000}  # By whether they make n-grams.


@dataclass(frozen=True, eq=False)
class Terms(ColumnEncoder):
    """
    Attributes
    ----------
    source : The column.
    by_letters : Whether a text's terms are its runs of 2 to 4 characters, and not its words.
    kept : (terms,): the hashes, or the matrix's columns, that two training rows or more had.
    scales : (terms,): a text term's rarity (IDF), or 1 over a matrix column's largest size.
    leanings : (terms,): how much each favours the positives.
    telling : Places in `kept` of the terms that tell the positives best.
    """

    example_counts: ClassVar[Mapping[str, int]] = {"texts": 1, "characters": 10_000, "entries": 0}
    source: int
    by_letters: bool
    kept: Indices
    scales: Floats
    leanings: Floats
    telling: Indices

    def __post_init__(self) -> None:
        if not len(self.kept) == len(self.scales) == len(self.leanings):
            raise ValueError("an encoder's arrays differ in length")

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["Terms", Inputs | None]]:
        for source in cls.sources(fitting.task.schema):
            fitted = cls._fit_column(fitting.task, source, fitting.encoding.by_letters)
            yield fitted, None if fitting.encoding.sparse else fitted._training_inputs(fitting)

    @staticmethod
    def sources(schema: Schema) -> list[int]:
        return [at for at, c in enumerate(schema.columns) if c.kind == "sparse" or c.has_words]

    @staticmethod
    def cells(
        schema: Schema, source: int, values: Floats, contents: Contents, by_letters: bool
    ) -> tuple[Indices, Any]:
        """Each row's place among the different cells, and their counts (cells, terms)."""
        if schema.columns[source].kind != "sparse":
            return _text_cells(schema, source, values[:, source], contents, by_letters)
        return referred_rows(values[:, source], contents.get(source))

    @classmethod
    def _fit_column(cls, task: Task, source: int, by_letters: bool) -> "Terms":
        is_matrix = task.schema.columns[source].kind == "sparse"
        cells, counts = cls.cells(task.schema, source, task.values, task.contents, by_letters)
        present, share = _presence(counts).T, float(task.labelled.mean())
        rows, positives = (
            present @ np.bincount(each, minlength=counts.shape[0]).astype(float)
            for each in (cells, cells[task.labelled])
        )
        kept = np.flatnonzero(rows >= 2)
        kept = np.sort(kept[np.argsort(-rows[kept], kind="stable")[:_MOST_TERMS]])
        rows, positives = rows[kept], positives[kept]
        if is_matrix:
            entries = _only(counts, kept)
            scales = 1 / abs(entries).max(axis=0).toarray() if len(kept) else np.empty(0)
            positives_sum = abs(entries).T @ np.bincount(
                cells[task.labelled], minlength=counts.shape[0]
            )
            seen, expected = positives_sum * scales, share * abs(entries).sum(axis=0) * scales
        else:
            scales, seen, expected = 1 + np.log(len(cells) / rows), positives, share * rows
        best = np.argsort(-np.abs(seen - expected) / np.sqrt(expected + 1), kind="stable")
        telling = best[: _TELLING_COLUMNS if is_matrix else TELLING_WORDS]
        return cls(source, by_letters, kept, scales, leaning(positives, rows, share), telling)

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        """The mean leaning of a row's terms, their number, and the telling terms."""
        cells, matrix = self.weights(schema, values, contents)
        leanings = _of_unit_length(matrix).power(2) @ self.leanings
        return self._dense_inputs(cells, matrix, leanings[cells])

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        return Inputs(blocks=[self.weights(schema, values, contents)])

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        """The columns with terms, the different texts' characters, and the matrices' entries."""
        sources, characters, entries = Terms.sources(dataset.schema), 0, 0
        for at in sources:
            column = dataset.schema.columns[at]
            if column.kind == "sparse":
                entries += dataset.contents[at].nnz
            else:
                texts = column.categories or dataset.contents[at]
                characters += sum(min(len(text), LONGEST_TEXT) for text in texts)
        return {"texts": len(sources), "characters": characters, "entries": entries}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        per_character = 2.0 if encoding.by_letters else 0.17
        terms = (counts["entries"] + counts["characters"] * per_character) / rows
        dense_width = counts["texts"] * (2 + TELLING_WORDS)
        if counts["entries"]:
            dense_width += _TELLING_COLUMNS - TELLING_WORDS
        return Cost(terms if encoding.sparse else dense_width, 25 * terms, entries=terms)

    def weights(self, schema: Schema, values: Floats, contents: Contents) -> tuple[Indices, Any]:
        """Each row's place among the different cells, and those as a CSR matrix (cells, terms)."""
        cells, counts = self.cells(schema, self.source, values, contents, self.by_letters)
        matrix = _only(counts, self.kept)
        matrix.data *= self.scales[matrix.indices]
        is_matrix = schema.columns[self.source].kind == "sparse"
        return cells, matrix if is_matrix else _of_unit_length(matrix)

    def _dense_inputs(self, cells: Indices, matrix: Any, leanings: Floats) -> Inputs:
        telling = matrix[:, self.telling].toarray()[cells]
        return Inputs(unscaled=[leanings, np.log1p(np.diff(matrix.indptr))[cells], *telling.T])

    def _training_inputs(self, fitting: Fitting) -> Inputs:
        """As `dense`, with each row's leanings from the other inner folds."""
        task, inner = fitting.task, fitting.inner_folds
        cells, matrix = self.weights(task.schema, task.values, task.contents)
        size, present = matrix.shape[0] * INNER_FOLDS, _presence(matrix).T
        slots = cells * INNER_FOLDS + inner
        rows, positives = (
            in_other_folds(
                present @ np.bincount(each, minlength=size).reshape(-1, INNER_FOLDS).astype(float)
            )
            for each in (slots, slots[task.labelled])
        )
        leanings = leaning(positives, rows, float(task.labelled.mean()))
        return self._dense_inputs(
            cells, matrix, (_of_unit_length(matrix).power(2) @ leanings)[cells, inner]
        )


def referred_rows(column: Floats, matrix: Any) -> tuple[Indices, Any]:
    """As `Terms.cells`, for references to a matrix's rows. Without one, every row is blank."""
    if matrix is None or not matrix.shape[0]:
        return np.zeros(len(column), np.intp), csr_array((1, HASHES))
    used, cells = np.unique(places(column), return_inverse=True)
    return cells, diags_array(1.0 * (used >= 0)) @ matrix[used]


def _text_cells(
    schema: Schema, source: int, column: Floats, contents: Contents, by_letters: bool
) -> tuple[Indices, Any]:
    known, new = schema.columns[source].categories, contents.get(source, ())
    texts, referred = ("", *known, *new), places(column)
    codes = np.where(referred >= 0, len(known) + referred, np.nan_to_num(column, nan=-1))
    used, cells = np.unique(codes.astype(np.intp) + 1, return_inverse=True)
    keeps_case = schema.columns[source].keeps_case
    is_large = sum(map(len, texts)) > _MOST_CACHED_CHARACTERS[by_letters]
    if is_large or (known and new) or len(column) == 1:
        return cells, _counts.__wrapped__(tuple(texts[at] for at in used), by_letters, keeps_case)
    return cells, _counts(texts, by_letters, keeps_case)[used]


@lru_cache(maxsize=16)
def _counts(texts: tuple[str, ...], by_letters: bool, keeps_case: bool = False) -> Any:
    """1 for each hash that a text has. It depends on no label, so the folds share it."""
    folded = [t[:LONGEST_TEXT] if keeps_case else t[:LONGEST_TEXT].casefold() for t in texts]
    if not by_letters:
        return hashed(folded, analyzer=TERM.findall)
    # No run of letters spans a space, so each different word is cut only once.
    words: dict[str, int] = {}
    held = [[words.setdefault(word, len(words)) for word in text.split()] for text in folded]
    starts = np.cumsum([0, *map(len, held)], dtype=np.int32)
    columns = np.fromiter(chain.from_iterable(held), np.int32)
    parts = np.ones(len(columns), np.float32), columns, starts
    runs = hashed([*words, ""], analyzer=partial(_runs_of_letters, keeps_case=keeps_case))
    counts = csr_array(parts, shape=(len(texts), len(words) + 1)) @ runs
    counts.data[:] = 1
    counts.sort_indices()
    return counts


def _runs_of_letters(word: str, keeps_case: bool) -> list[str]:
    """As scikit-learn's "char_wb" cuts a word, into runs of 2 to 4 characters."""
    padded = f" {word if keeps_case else word.lower()} " if word else ""
    return [padded[at : at + size] for size in (2, 3, 4) for at in range(len(padded) - size + 1)]


def hashed(texts: list[str], analyzer: Callable[[str], Iterable[str]]) -> Any:
    """A CSR matrix (texts, `HASHES`), with 1 for each term that `analyzer` finds in a text.

    The columns are those of scikit-learn's HashingVectorizer, which is slow to import.
    """
    hashes, starts = array("i"), [0]
    for text in texts:
        hashes.extend(map(mmh3.hash, set(analyzer(text))))
        starts.append(len(hashes))
    columns = (np.abs(np.array(hashes, np.int64)) % HASHES).astype(np.int32)
    parts = np.ones(len(columns), np.float32), columns, np.array(starts, np.int32)
    matrix = csr_array(parts, shape=(len(texts), HASHES))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def _only(counts: Any, kept: Indices) -> Any:
    """The columns `kept`, which are in order."""
    if counts.nnz > _FEW_ENTRIES or not len(kept):
        return csr_array(counts[:, kept], dtype=np.float64)
    # SciPy's way walks all the million columns, which is most of the time for a few rows.
    columns = kept.searchsorted(counts.indices).clip(max=len(kept) - 1)
    is_kept = kept[columns] == counts.indices
    starts = np.append(0, is_kept.cumsum())[counts.indptr]
    parts = counts.data[is_kept].astype(np.float64), columns[is_kept], starts
    return csr_array(parts, shape=(counts.shape[0], len(kept)))


def _presence(matrix: Any) -> Any:
    return csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)


def _of_unit_length(matrix: Any) -> Any:
    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    scaled = matrix.data / np.sqrt(np.bincount(owners, matrix.data**2))[owners].clip(1e-150)
    return csr_array((scaled, matrix.indices, matrix.indptr), shape=matrix.shape)
