"""The encoder of each kind of column, by the name under which a model file stores it."""

from autopu_optuna.features.categories import Categories
from autopu_optuna.features.column_encoder import ColumnEncoder
from autopu_optuna.features.numbers import Numbers
from autopu_optuna.features.terms import Terms

# A stored model's inputs are in this order, so a new kind goes last.
COLUMN_ENCODERS: dict[str, type[ColumnEncoder]] = {
    "numbers": Numbers,
    "categories": Categories,
    "terms": Terms,
}
