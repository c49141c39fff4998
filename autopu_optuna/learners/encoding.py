"""The genes that say how a table is encoded for a learner."""

from autopu_optuna.features.encoders import Encoding
from autopu_optuna.genes import FLAG, Gene, OneOf, Params

ENCODING_GENES = (
    Gene("pairs", FLAG),
    Gene("repeats", FLAG),
    Gene("terms", OneOf(("words", "letters"))),
)
_PHRASES = {
    "pairs": "pairs of categories",
    "repeats": "recurring numbers as categories",
    "steps": "numbers in steps",
    "by_letters": "text as runs of letters",
}


def chosen_encoding(params: Params, *, sparse: bool) -> Encoding:
    """A space lacks the genes that its table has no use for."""
    pairs, repeats, steps = (bool(params.get(name)) for name in ("pairs", "repeats", "steps"))
    return Encoding(sparse, pairs, repeats, params.get("terms") == "letters", steps)


def describe_encoding(params: Params) -> list[str]:
    chosen = vars(chosen_encoding(params, sparse=False))
    return [phrase for name, phrase in _PHRASES.items() if chosen[name]]
