"""The columns of `autopu predict`."""

from typing import Any

from autopu_optuna.ensemble.model import Model
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.report.cells import new_row_reasons
from autopu_optuna.report.novelty import novelty_warnings
from autopu_optuna.report.sheets import prediction_columns
from autopu_optuna.tables import Rows

_MAYBE_TRAINED_ON = (
    "This table has the label column. If the model was fitted on some of its rows, their scores "
    "are flattered, and ignore any checks: use the shortlist for those."
)


def predict(
    model: Model, rows: Rows, resources: Resources, *, with_reasons: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """Score new rows. Returns the columns to write, and warnings."""
    reasons = new_row_reasons(model, rows) if with_reasons else {}
    columns = prediction_columns(
        model, rows, model.probability(rows.values, rows.contents, resources)
    )
    for name in reasons.keys() & columns.keys():  # The user's column has a name of ours.
        role = "id" if name == rows.id_name else "kept"
        columns = {f"{role} {key}" if key == name else key: v for key, v in columns.items()}
    warnings = [*rows.warnings, *novelty_warnings(model, rows.values)]
    return columns | reasons, [*warnings, _MAYBE_TRAINED_ON] if rows.has_label else warnings
