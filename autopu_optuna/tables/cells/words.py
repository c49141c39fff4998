"""Words: categories, truth values and the ways of saying that a value is missing."""

import unicodedata

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "n.d.", "n.d", "n/d", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"}
)
# These can be categories in their own right, as a strand or North Dakota is.
MISSING_NUMBER = MISSING | {
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "*"),
    *("nd", "none", "nil", "missing", "unknown", "not available"),
}
TRUE = frozenset({"true", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui"})
FALSE = frozenset({"false", "no", "n", "falsch", "faux", "falso", "nein", "non"})


def fold(cell: str) -> str:
    """One spelling for text that differs only in case, spacing or Unicode form."""
    tidy = " ".join(unicodedata.normalize("NFC", cell).split())
    folded = tidy.casefold()
    is_genotype = len(folded) == 2 and folded[0] == folded[1]  # AA, Aa and aa differ
    return tidy if is_genotype else folded
