"""Telling free text from ids, and cutting it into words."""

import re
from collections.abc import Sequence

# Thai, Lao, Burmese, Khmer, Japanese and Chinese are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Accents and vowel signs belong to their word, but `\w` leaves them out. The Indic blocks stand
# here whole, but for their full stops, as their letters are in `\w` anyway.
_SIGNS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"
_UNSPACED_SIGNS = (
    "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b6-\u17d3"
)
UNSPACED_TERM = re.compile(f"[{_UNSPACED}][{_UNSPACED_SIGNS}]*")
# What a learner sees as one term: a run of letters and digits, or any other single character.
TERM = re.compile(rf"[^\W{_UNSPACED}]+(?:[{_SIGNS}]+[^\W{_UNSPACED}]*)*|{UNSPACED_TERM.pattern}|\S")
# Without spaces, two characters count as a word.
_WORD = re.compile(rf"[{_UNSPACED}]{{2}}|(?:[^\W\d_{_UNSPACED}]|[{_SIGNS}]){{2,}}")
_CODE = re.compile(r"(?a)(?<![\w-])[\w-]*\d[\w-]*")
_BREAK = re.compile(rf"[\s,;|{_UNSPACED}]")
_SAMPLE, _SAMPLED_CHARACTERS, _FEWEST_DIFFERENT_WORDS = 500, 2_000, 12
_WORDS_IN_A_TEXT, _TEXT_SHARE = 3, 0.3


def _sample(cells: Sequence[str]) -> list[str]:
    return [cell[:_SAMPLED_CHARACTERS] for cell in cells[:: len(cells) // _SAMPLE + 1]]


def have_words(cells: Sequence[str], fewest: int = 1) -> bool:
    """Whether many of these different cells have `fewest` words, which vary among them.

    Ids such as "case number 17" differ only in their digits, and a UUID's letters are no words.
    """
    found = [_WORD.findall(_CODE.sub(" ", cell)) for cell in _sample(cells)]
    is_varied = len({word for words in found for word in words}) >= _FEWEST_DIFFERENT_WORDS
    return is_varied and sum(len(words) >= fewest for words in found) >= _TEXT_SHARE * len(found)


def are_free_text(cells: Sequence[str]) -> bool:
    """A cell without a break, as an address, a path or a key is, names its row."""
    broken = [cell if _BREAK.search(cell) else "" for cell in _sample(cells)]
    return have_words(broken, _WORDS_IN_A_TEXT)
