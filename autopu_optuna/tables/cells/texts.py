"""Telling free text from ids, and cutting it into words."""

import re
from collections.abc import Sequence

_WORD = re.compile(r"[^\W\d_]{2,}")
# Chinese, Japanese and Thai are written without spaces, so there two characters count as a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}")
# What a learner sees as one term: a run of letters and digits, or any other single mark.
TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+|[^\w\s]")
_SAMPLE, _FEWEST_DIFFERENT_WORDS = 500, 12
_WORDS_IN_A_TEXT, _TEXT_SHARE = 3, 0.3


def _words(cells: Sequence[str]) -> list[list[str]]:
    """Of a sample of the cells. A code's letters, as in a UUID, are no words."""
    sample = cells[:: len(cells) // _SAMPLE + 1]
    spelled = (re.sub(r"(?a)[\w-]*\d[\w-]*", " ", cell) for cell in sample)
    return [_WORD.findall(_UNSPACED.sub(r" \g<0> ", cell)) for cell in spelled]


def have_words(cells: Sequence[str], fewest: int = 1) -> bool:
    """Whether many of these different cells have `fewest` words, which vary among them.

    Ids such as "case number 17" differ only in their digits.
    """
    found = _words(cells)
    is_varied = len({word for words in found for word in words}) >= _FEWEST_DIFFERENT_WORDS
    return is_varied and sum(len(words) >= fewest for words in found) >= _TEXT_SHARE * len(found)


def are_free_text(cells: Sequence[str]) -> bool:
    return have_words(cells, _WORDS_IN_A_TEXT)
