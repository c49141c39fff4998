"""What a study's trials come to before any check, and the form in which the study stores it."""

from dataclasses import dataclass, field, fields

import numpy as np

from autopu_optuna.arrays import Floats, pack, unpack


@dataclass(frozen=True)
class Ensemble:
    """The scores and the make-up of a study's model. Its fitted learners are kept apart.

    Attributes
    ----------
    scores : (rows,). An ensemble's are held out and standardised, and the published winner's are
        its in-sample probabilities. None if there were too few positives for any trial.
    best : The number of the highest-scoring trial that could be refitted.
    members : The number of each trial in the model, with its share of the vote.
    baseline : (rows of the final sample,): the plain learner's held-out scores.
    planned_signal : Standard errors above chance of the learners that no search chose. None if
        the search chose none.
    exposure : (rows,): see `Evidence`.
    later : (rows,): the latest rows' scores from a fit on the earlier ones, which have NaN.
    held_out, tie_breaks : (rows,), of the published winner: its cross-validated probabilities, and
        what orders rows of equal score.
    row_limited : The classifiers that met their row limit in the model's own fit.
    budget_notes : How a time budget changed the model.
    """

    scores: Floats | None = None
    best: int | None = None
    members: list[tuple[int, float]] = field(default_factory=list)
    baseline: Floats | None = None
    planned_signal: float | None = None
    exposure: Floats | None = None
    later: Floats | None = None
    held_out: Floats | None = None
    tie_breaks: Floats | None = None
    row_limited: list[str] = field(default_factory=list)
    budget_notes: list[str] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return pack({name: values[name] for name in values if name not in arrays}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Ensemble":
        header, arrays = unpack(content)
        return cls(**header | arrays)
