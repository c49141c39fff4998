"""Which words of a text, terms of a set or columns of a sparse row raise its score."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from autopu_optuna.arrays import Indices
from autopu_optuna.explain.probe import Probe
from autopu_optuna.features.terms import LONGEST_TEXT, Terms
from autopu_optuna.tables.contents import TERM_SEPARATOR, places, references
from autopu_optuna.tables.texts import TERM, UNSPACED_TERM

_NAMED, _MINOR = 3, 0.3
_TRIED = 5
_SEPARATORS = frozenset(",;:.-/|()[]'\"")  # They tell a reader nothing, where $ or ! may.


def raising_terms(probe: Probe, rows: Indices, column: int) -> list[tuple[str, ...]]:
    """For each row: the terms whose removal lowers its score most, as typed, strongest first."""
    content, own = probe.contents[column], places(probe.values[rows, column]).tolist()
    kind = probe.model.schema.columns[column].kind
    listed, without = _BY_KIND[kind]
    terms = [listed(content, at) for at in own]
    leanings = _leanings(probe, column, {term for each in terms for term in each})
    terms = [sorted(each, key=lambda term: -leanings[term])[:_TRIED] for each in terms]

    # Each row is scored as it is, and then without each of those terms.
    changes = [(at, gone) for at, each in zip(own, terms, strict=True) for gone in (None, *each)]
    counts = [len(each) + 1 for each in terms]
    owners = np.repeat(rows, counts)
    values = probe.values[owners]
    values[:, column] = references(np.arange(len(owners)))
    contents = {**probe.contents, column: without(content, changes)}
    changed = replace(probe, values=values, contents=contents, branches=probe.branches[owners])
    scores = np.split(changed.scores(np.arange(len(owners))), np.cumsum(counts)[:-1])

    named = []
    for place, each, found in zip(own, terms, scores, strict=True):
        falls = found[0] - found[1:]
        best = np.argsort(-falls, kind="stable")[:_NAMED]
        chosen = [each[at] for at in best[falls[best] > max(_MINOR * falls.max(initial=0), 1e-9)]]
        if kind == "sparse":
            chosen = [f"x{column}: {entry:g}" for column, entry in chosen]
        named.append(_rejoined(chosen, content[place]) if kind == "text" else tuple(chosen))
    return named


def _leanings(probe: Probe, column: int, terms: set[Any]) -> dict[Any, float]:
    """How much each term alone favoured the positives. It only picks those that are tried."""
    schema, listed = probe.model.schema, list(terms)
    fitted = next(each for each in probe.model.encoders_of(Terms) if each.source == column)
    if schema.columns[column].kind == "sparse":
        by_column = dict(zip(fitted.kept.tolist(), fitted.leanings.tolist(), strict=True))
        # In a column that most rows fill, it is the size of an entry that tells.
        by_column |= {at: 1 + max(by_column[at], 0) for at in fitted.kept[fitted.telling].tolist()}
        return {entry: by_column.get(entry[0], 0.0) for entry in listed}
    values = np.zeros((len(listed), len(schema.columns)))
    values[:, column] = references(np.arange(len(listed)))
    cells, matrix = fitted.weights(schema, values, {column: tuple(listed)})
    return dict(zip(listed, (matrix @ fitted.leanings)[cells].tolist(), strict=True))


def _rejoined(words: list[str], text: str) -> tuple[str, ...]:
    """In a script without spaces, characters that stand side by side are shown as one word."""
    if not (characters := [word for word in words if UNSPACED_TERM.fullmatch(word)]):
        return tuple(words)
    runs = re.findall(f"(?:{'|'.join(sorted(characters, key=len, reverse=True))})+", text)
    whole = {each: max((run for run in runs if each in run), key=len) for each in characters}
    return tuple(dict.fromkeys(whole.get(word, word) for word in words))


def _words(texts: tuple[str, ...], row: int) -> list[str]:
    text = texts[row]
    found = {word.casefold(): word for word in reversed(TERM.findall(text[:LONGEST_TEXT]))}
    return [word for word in found.values() if word not in _SEPARATORS]


def _entries(matrix: Any, row: int) -> list[tuple[int, float]]:
    own = slice(*matrix.indptr[row : row + 2])
    return list(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))


def _without_words(texts: tuple[str, ...], changes: list[tuple[int, Any]]) -> tuple[str, ...]:
    def without(text: str, gone: str) -> str:
        return TERM.sub(lambda word: " " if word[0].casefold() == gone else word[0], text)

    return tuple(without(texts[at][:LONGEST_TEXT], (gone or "").casefold()) for at, gone in changes)


def _terms(sets: tuple[str, ...], row: int) -> list[str]:
    return sets[row].split(TERM_SEPARATOR)


def _without_terms(sets: tuple[str, ...], changes: list[tuple[int, Any]]) -> tuple[str, ...]:
    kept = ([term for term in _terms(sets, at) if term != gone] for at, gone in changes)
    return tuple(map(TERM_SEPARATOR.join, kept))


def _without_entries(matrix: Any, changes: list[tuple[int, Any]]) -> Any:
    gone = [(place, *entry) for place, (_, entry) in enumerate(changes) if entry]
    owners, columns, entries = np.reshape(gone, (-1, 3)).T
    shape = len(changes), matrix.shape[1]
    taken = csr_array((entries, (owners.astype(int), columns.astype(int))), shape=shape)
    return matrix[[at for at, _ in changes]] - taken


# How to list a cell's terms, and how to make cells that each lack one.
_BY_KIND: dict[str, tuple[Callable[[Any, int], list[Any]], Callable[[Any, Any], Any]]] = {
    "text": (_words, _without_words),
    "set": (_terms, _without_terms),
    "sparse": (_entries, _without_entries),
}
