"""Warnings about new rows that lie outside what a model saw."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.ensemble.model import Model
from autopu_optuna.report.cells import cell
from autopu_optuna.tables.remarks import counted, listing, quote

_NAMED_COLUMNS = 8
# Fresh rows from the same source pass the old extremes now and then, which is no news.
_MANY_OUTSIDE, _FEWEST_OUTSIDE = 0.1, 5
_MOST_UNUSUAL, _FEWEST_UNUSUAL = 0.5, 10


def novelty_warnings(model: Model, values: Floats) -> list[str]:
    novelty = Novelty(model)
    novelty.add(values)
    return novelty.warnings()


class Novelty:
    """Counts the odd values in each column of new rows, which may come in pieces."""

    def __init__(self, model: Model) -> None:
        self._seen, self._columns, self._rows = model.column_stats, model.schema.columns, 0
        self._counts = np.zeros((4, len(self._columns)), np.int64)
        self._extremes = np.full((2, len(self._columns)), np.nan)

    def add(self, values: Floats) -> None:
        if self._seen is None or not len(values):
            return
        is_ordered = np.array([column.is_ordered for column in self._columns])

        def beyond(low: Floats, high: Floats) -> Floats:
            return ((values < low) | (values > high)).sum(axis=0) * is_ordered

        low, high = self._seen.extremes
        with np.errstate(over="ignore"):
            outside, far = beyond(low, high), beyond(low - (high - low), high + (high - low))
        blank = np.isnan(values).sum(axis=0)
        self._counts += np.array([outside, far, beyond(*self._seen.usual), blank], np.int64)
        self._rows += len(values)
        self._extremes[0] = np.fmin(self._extremes[0], np.fmin.reduce(values))
        self._extremes[1] = np.fmax(self._extremes[1], np.fmax.reduce(values))

    def warnings(self) -> list[str]:
        """A line for each column, worst first. A model of format 1 has no ranges, so none."""
        seen, columns, rows = self._seen, self._columns, self._rows
        if seen is None:
            return []
        outside, far, unusual, blank = self._counts
        many = max(_MANY_OUTSIDE * rows, _FEWEST_OUTSIDE)
        is_outside = (far > 0) | (outside >= many)
        is_shifted = unusual >= max(_MOST_UNUSUAL * rows, _FEWEST_UNUSUAL)
        # The reader warns of a column that is blank throughout.
        is_blank = (seen.blanks == 0) & (blank >= many) & (blank < rows)
        counts = np.select([is_outside, is_shifted, is_blank], [outside, unusual, blank])

        def line(at: int) -> str:
            column = columns[at]
            start = f"Column {quote(column.name)}: {counts[at]:,} of {counted(rows, 'row')}"
            if not (is_outside[at] or is_shifted[at]):
                return f"{start} are blank, and the model saw no blank there. Check the column."

            def between(ends: Floats) -> str:
                return " to ".join(cell(column, end, rounded=True) for end in ends.tolist())

            now = between(self._extremes[:, at])
            what, ends = ("range", seen.extremes) if is_outside[at] else ("usual range", seen.usual)
            cure = "fit again on recent rows" if column.kind == "date" else "check the unit"
            return (
                f"{start} {'lies' if counts[at] == 1 else 'lie'} outside the {what} that the "
                f"model saw ({between(ends[:, at])}; here {now}). "
                f"Such scores are guesses: {cure}."
            )

        odd = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        lines = [line(at) for at in odd[:_NAMED_COLUMNS]]
        if rest := [quote(columns[at].name) for at in odd[_NAMED_COLUMNS:]]:
            lines.append(f"These columns also differ from what the model saw: {listing(rest)}.")
        return lines
