"""The genes that say how a table is encoded for a learner."""

from autopu_optuna.features.encoders import Encoding
from autopu_optuna.features.registry import VIEWS
from autopu_optuna.genes import FLAG, Gene, OneOf, Params

ENCODING_GENES = (
    Gene("pairs", FLAG),
    Gene("repeats", FLAG),
    Gene("terms", OneOf(("words", "letters"))),
    Gene("triples", FLAG),
    Gene("sees", OneOf(("all", *VIEWS))),
)
_PHRASES = {
    "pairs": "pairs of categories",
    "triples": "triples of categories",
    "repeats": "recurring numbers as categories",
    "steps": "numbers in steps",
    "by_letters": "text as runs of letters",
}
_VIEW_PHRASES = {
    "columns": "the table's columns",
    "sets": "the sets of terms",
    "vectors": "the vectors' directions",
    "walk": "a walk from the known positives",
    "neighbours": "each row's neighbours",
    "neighbour_means": "the features around each row",
}


def chosen_encoding(params: Params, *, sparse: bool) -> Encoding:
    """A space lacks the genes that its table has no use for."""
    flags = {name: bool(params.get(name)) for name in ("pairs", "triples", "repeats", "steps")}
    by_letters, sees = params.get("terms") == "letters", params.get("sees", "all")
    if sees not in ("all", "columns"):  # The other genes are about the columns.
        return Encoding(sparse, sees=sees)
    return Encoding(sparse, by_letters=by_letters, sees=sees, **flags)


def describe_encoding(params: Params) -> list[str]:
    chosen = vars(chosen_encoding(params, sparse=False))
    view = [] if chosen["sees"] == "all" else [f"only {_VIEW_PHRASES[chosen['sees']]}"]
    return view + [phrase for name, phrase in _PHRASES.items() if chosen[name]]
