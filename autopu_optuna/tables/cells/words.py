"""Words: categories, truth values and the ways of saying that a value is missing."""

import re
import unicodedata
from collections.abc import Iterable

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
_HETEROZYGOUS = re.compile(r"(?=[A-Z][a-z])(?i:(.)\1(?:(.)\2)*)")


def tidy(cell: str) -> str:
    """One spelling for text that differs only in spacing, Unicode form or a final full stop."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_FULL_WIDTH).split())
    return text[:-1] if text.endswith(".") and text[-3:-1].isalpha() and len(text) > 2 else text


def fold(cell: str) -> str:
    """One spelling for text that differs only in case, spacing or Unicode form."""
    return tidy(cell).casefold()


def are_genotypes(cells: Iterable[str]) -> bool:
    """Whether case has a meaning, as in AA, Aa and aa. (Ii is a Roman numeral.)"""
    return any(_HETEROZYGOUS.fullmatch(cell) and cell != "Ii" for cell in cells)
