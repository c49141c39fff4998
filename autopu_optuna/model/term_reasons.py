"""Which words of a text, or which columns of a sparse row, raise its score."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.terms import LONGEST_TEXT
from autopu_optuna.model.probe import Probe
from autopu_optuna.tables.cells.texts import TERM, UNSPACED_TERM
from autopu_optuna.tables.contents import places, references

_NAMED, _MINOR = 3, 0.3
_TRIED = 24


def raising_terms(probe: Probe, rows: Indices, column: int) -> list[tuple[str, ...]]:
    """For each row: the terms whose removal lowers its score most, as typed, strongest first."""
    content, own = probe.contents[column], places(probe.values[rows, column]).tolist()
    is_text = isinstance(content, tuple)
    terms = [_words(content[at]) if is_text else _entries(content, at) for at in own]
    removed = _without_words if is_text else _without_entries

    def falls(groups: list[list[list[Any]]]) -> Iterator[Floats]:
        """For each row, how far its score falls without each of its groups of terms."""
        counts = [len(each) + 1 for each in groups]
        changes = [(at, g) for at, each in zip(own, groups, strict=True) for g in [[], *each]]
        owners = np.repeat(rows, counts)
        values = probe.values[owners]
        values[:, column] = references(np.arange(len(owners)))
        contents = {**probe.contents, column: removed(content, changes)}
        changed = replace(probe, values=values, contents=contents, branches=probe.branches[owners])
        scores = np.split(changed.scores(np.arange(len(owners))), np.cumsum(counts)[:-1])
        return (each[0] - each[1:] for each in scores)

    # Too many terms are tried in groups first, and then those of the strongest groups one by one.
    while any(len(each) > _TRIED for each in terms):
        groups = [[t[at::_TRIED] for at in range(_TRIED)] if len(t) > _TRIED else [] for t in terms]
        for place, found in enumerate(falls(groups)):
            if len(found):
                best = np.argsort(-found, kind="stable")[: _TRIED // 4]
                terms[place] = [term for at in best for term in groups[place][at]]
    named = []
    one_by_one = falls([[[term] for term in t] for t in terms])
    for place, each, found in zip(own, terms, one_by_one, strict=True):
        best = np.argsort(-found, kind="stable")[:_NAMED]
        best = best[found[best] > max(_MINOR * found.max(initial=0), 1e-9)]
        chosen = [each[at] for at in best]
        named.append(_rejoined(chosen, content[place]) if is_text else _spelled(chosen))
    return named


def _spelled(entries: list[tuple[int, float]]) -> tuple[str, ...]:
    return tuple(f"x{column}: {entry:g}" for column, entry in entries)


def _rejoined(words: list[str], text: str) -> tuple[str, ...]:
    """In a script without spaces, characters that stand side by side are shown as one word."""
    if not (characters := [word for word in words if UNSPACED_TERM.fullmatch(word)]):
        return tuple(words)
    runs = re.findall(f"(?:{'|'.join(sorted(characters, key=len, reverse=True))})+", text)
    whole = {each: max((run for run in runs if each in run), key=len) for each in characters}
    return tuple(dict.fromkeys(whole.get(word, word) for word in words))


def _words(text: str) -> list[str]:
    found = {word.casefold(): word for word in reversed(TERM.findall(text[:LONGEST_TEXT]))}
    return [*found.values()]


def _entries(matrix: Any, row: int) -> list[tuple[int, float]]:
    own = slice(*matrix.indptr[row : row + 2])
    return list(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))


def _without_words(texts: tuple[str, ...], changes: list[tuple[int, list[str]]]) -> tuple[str, ...]:
    def without(text: str, gone: set[str]) -> str:
        return TERM.sub(lambda word: " " if word[0].casefold() in gone else word[0], text)

    return tuple(
        without(texts[at][:LONGEST_TEXT], {*map(str.casefold, gone)}) for at, gone in changes
    )


def _without_entries(matrix: Any, changes: list[tuple[int, list[tuple[int, float]]]]) -> Any:
    gone = [
        (place, column, entry) for place, (_, own) in enumerate(changes) for column, entry in own
    ]
    owners, columns, entries = np.reshape(gone, (-1, 3)).T
    shape = len(changes), matrix.shape[1]
    taken = csr_array((entries, (owners.astype(int), columns.astype(int))), shape=shape)
    return matrix[[at for at, _ in changes]] - taken
