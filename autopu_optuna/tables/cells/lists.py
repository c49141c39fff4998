"""Cells that list terms, such as `GO:1;GO:2` or `['red', 'blue']`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from autopu_optuna.tables.cells import words
from autopu_optuna.tables.contents import TERM_SEPARATOR
from autopu_optuna.tables.schema import FEW_CATEGORIES

_BRACKETED = re.compile(r"\[(.*)]|\{(.*)}|c\((.*)\)", re.DOTALL)  # As Python, SQL and R write.
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])\S+")
_SAMPLE, _MOST_WORDS = 2_000, 6  # Cells; and the mean words of a term, where more make prose.
_LEAST_LISTS, _LEAST_RECURRING = 0.1, 0.3
_PATH_SHARE, _DEEPEST = 0.9, 8


def terms_of(cell: str, separator: str) -> list[str]:
    """The different terms, in order. Brackets and quotes are no part of them."""
    parts = None
    if bracketed := _BRACKETED.fullmatch(cell):
        cell = bracketed[bracketed.lastindex or 0]
        if not _QUOTED.sub("", cell).strip(", \n"):
            parts = [single or double for single, double in _QUOTED.findall(cell)]
    terms = {part.strip().strip('"') for part in parts or cell.split(separator)}
    terms = {term.replace(TERM_SEPARATOR, ",") for term in terms}
    return sorted(term for term in terms if term.casefold() not in words.MISSING)


def as_set(cell: str, separator: str) -> str:
    """The form in which a table holds a set. It is "" for an empty one."""
    return TERM_SEPARATOR.join(terms_of(cell, separator))


def separator_of(cells: Sequence[str]) -> str:
    """What stands between the terms, if these different cells are lists. Otherwise ""."""
    sample = cells[:: len(cells) // _SAMPLE + 1]
    for separator in ";|, ":
        if sum(separator in cell for cell in sample) <= _LEAST_LISTS * len(sample):
            continue
        lists = [terms for cell in sample if (terms := terms_of(cell, separator))]
        are_bracketed = all(_BRACKETED.fullmatch(cell) for cell in sample)
        if _are_lists(lists, separator, are_bracketed) and not _are_paths(sample, separator):
            return separator
    return ""


def _are_lists(lists: list[list[str]], separator: str, are_bracketed: bool) -> bool:
    counts = Counter(term for terms in lists for term in terms)
    if not counts or len(lists) <= min(len(counts), FEW_CATEGORIES):
        return False  # So few different cells are learned best one by one.
    if are_bracketed:
        return True
    # Cells that always have the same parts, as "Smith, Jo" has, are names and no lists.
    if max(Counter(map(len, lists)).values()) > (1 - _LEAST_LISTS) * len(lists):
        return False
    if sum(count for count in counts.values() if count > 1) < _LEAST_RECURRING * counts.total():
        return False
    # Commas and spaces are common in prose, so their terms must look less like it.
    if separator == " ":
        return sum(n for term, n in counts.items() if _CODE.fullmatch(term)) > 0.95 * counts.total()
    spaces = sum(term.count(" ") * count for term, count in counts.items()) / counts.total()
    return spaces < (0.1 if separator == "," else _MOST_WORDS - 1)


def _are_paths(cells: Sequence[str], separator: str) -> bool:
    """Whether each cell names a place in a tree, as `Surgery|Hand` does. That is one category.

    A term then has the same terms before it wherever it stands.
    """
    before = defaultdict(list)
    for cell in cells:
        parts = cell.split(separator)[:_DEEPEST]
        for at, part in enumerate(parts):
            before[part].append(tuple(parts[:at]))
    recurring = [Counter(own) for own in before.values() if len(own) > 1]
    agreeing = sum(max(own.values()) for own in recurring)
    return agreeing > _PATH_SHARE * sum(own.total() for own in recurring)
