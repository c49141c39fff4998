"""The columns of `autopu predict`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from autopu_optuna.ensemble.model import Model
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.report.cells import new_row_reasons
from autopu_optuna.report.novelty import Novelty
from autopu_optuna.report.sheets import prediction_columns
from autopu_optuna.tables import Rows

_MAYBE_TRAINED_ON = (
    "This table has the label column. If the model was fitted on some of its rows, their scores "
    "are flattered, and ignore any checks: use the shortlist for those."
)


class Predictions:
    """Scored rows, which wait in a temporary file. Iterating gives each piece's columns."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def score(
        self, model: Model, pieces: Iterable[Rows], resources: Resources, *, with_reasons: bool
    ) -> list[str]:
        """Score one or more pieces, in place of any earlier ones. Returns warnings."""
        novelty = Novelty(model)
        with self._file.open("wb") as file:
            for rows in pieces:
                batch = pa.table(_columns(model, rows, resources, with_reasons))
                with pa.ipc.new_stream(file, batch.schema) as writer:
                    writer.write(batch)
                novelty.add(rows.values)
        warnings = [*rows.warnings, *novelty.warnings()]
        return [*warnings, _MAYBE_TRAINED_ON] if rows.has_label else warnings

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._file.open("rb") as file:
            while file.peek(1):
                piece = pa.ipc.open_stream(file).read_all()
                yield {name: piece[name].to_numpy() for name in piece.column_names}


def _columns(model: Model, rows: Rows, resources: Resources, with_reasons: bool) -> dict[str, Any]:
    reasons = new_row_reasons(model, rows) if with_reasons else {}
    columns = prediction_columns(
        model, rows, model.probability(rows.values, rows.contents, resources)
    )
    for name in reasons.keys() & columns.keys():  # The user's column has a name of ours.
        role = "id" if name == rows.id_name else "kept"
        columns = {f"{role} {key}" if key == name else key: v for key, v in columns.items()}
    return columns | reasons
