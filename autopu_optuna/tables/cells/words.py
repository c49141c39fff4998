"""Words: categories, truth values and the ways of saying that a value is missing."""

import re
import unicodedata
from collections.abc import Sequence

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "n.d.", "n.d", "n/d", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"}
)
# These can be categories in their own right, as a strand or North Dakota is.
_GAP_PHRASES = (
    *("not available", "not applicable", "not measured", "not determined", "not done"),
    *("not evaluated", "not reported", "not recorded", "not collected", "not provided"),
    *("not tested", "no data", "unavailable", "unknown", "missing", "undefined"),
)
MISSING_NUMBER = MISSING | {
    *(form.format(phrase) for phrase in _GAP_PHRASES for form in ("{}", "[{}]", "({})")),
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "*"),
    *(phrase.replace(" ", "_") for phrase in _GAP_PHRASES),
    *("nd", "none", "nil", "'--", "-nan", "k.a."),
}
TRUE = frozenset({"true", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui"})
FALSE = frozenset({"false", "no", "n", "falsch", "faux", "falso", "nein", "non"})
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_HETEROZYGOUS = re.compile(r"(?=[A-Z][a-z])(?i:(.)\1(?:(.)\2)*)")  # Aa, or AaBb
_SMILES = re.compile(
    r"(?=.*([A-Z]\(?[=#][A-Z]|(\d)([^A-Za-z]*[A-Za-z]){2}.*\2))"  # It has a bond or a ring.
    r"(Cl|Br|[BCNOPSFIbcnops*]|\[[^]]+\]|[-=#:/\\.()%\d])+"
)
_KEY = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d[A-Za-z])[A-Za-z\d]{10,}")  # 001D00000IqhSL
_SAMPLE, _LONGEST_SAMPLED = 200, 300


def tidy(cell: str) -> str:
    """One spelling for text that differs only in spacing, Unicode form or a final full stop."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_FULL_WIDTH).split())
    return text[:-1] if text.endswith(".") and text[-3:-1].isalpha() and len(text) > 2 else text


def fold(cell: str) -> str:
    """One spelling for text that differs only in case, spacing or Unicode form."""
    return tidy(cell).casefold()


def are_symbols(cells: Sequence[str]) -> bool:
    """Whether these different cells are formulas or keys, in which c and C are two symbols."""
    sample = [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if fold(cell) not in MISSING]
    short = [cell for cell in sample if len(cell) <= _LONGEST_SAMPLED]
    return 3 * sum(bool(_SMILES.fullmatch(c) or _KEY.fullmatch(c)) for c in short) > len(short)


def spell_categories(cells: Sequence[str], gapless: bool = False) -> tuple[list[str | None], bool]:
    """The category of each different cell, or None for a gap, and whether case has a meaning.

    `gapless` says that the file has its own mark for gaps, so that no word is one.
    """
    are_genotypes = any(_HETEROZYGOUS.fullmatch(c) and c != "Ii" for c in cells)  # Ii is a numeral.
    keeps_case = are_genotypes or are_symbols(cells)
    gaps = {""} if gapless else MISSING
    if "" in cells and 2 * sum(len(cell) == 2 and cell.isalpha() for cell in cells) > len(cells):
        gaps = gaps - {"na"}  # Gaps are empty here, and NA is a code like the others: Namibia.
    spell = tidy if keeps_case else fold
    return [None if fold(cell) in gaps else spell(cell) for cell in cells], keeps_case
