"""The encoder of each kind of column, by the name under which a model file stores it."""

from autopu_optuna.features.categories import Categories
from autopu_optuna.features.column_encoder import ColumnEncoder
from autopu_optuna.features.links import NeighbourMeans, Neighbours, Walk
from autopu_optuna.features.numbers import Numbers
from autopu_optuna.features.sets import Sets
from autopu_optuna.features.terms import Terms
from autopu_optuna.features.vectors import Vectors

# A stored model's inputs are in this order, so a new kind goes last.
COLUMN_ENCODERS: dict[str, type[ColumnEncoder]] = {
    "numbers": Numbers,
    "categories": Categories,
    "terms": Terms,
    "sets": Sets,
    "vectors": Vectors,
    "walk": Walk,
    "neighbours": Neighbours,
    "means": NeighbourMeans,
}
VIEWS = tuple(dict.fromkeys(kind.view for kind in COLUMN_ENCODERS.values()))
