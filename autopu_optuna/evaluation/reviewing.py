"""A simulated review: check the top of a method's list, tell it the results, and go on.

The true classes stay here. A `Reviewer` hears only those of the rows that it proposed.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.entries import check_keys, inside, typed
from autopu_optuna.evaluation.splits import Predictions, Split
from autopu_optuna.inference.stopping import Progress, hypergeometric_p_value
from autopu_optuna.validation import whole_number

FIRST_CHECKS = 300
# The shares read at which the range for what is left is judged. They are fixed, because a moment
# that the truth chose would bias the coverage.
LOOKS = {"early": 0.05, "late": 0.3}
_SIGNIFICANCE = 0.05


class Reviewer(Protocol):
    """`cpu_seconds` are those of its start, and of other processes. `details` are columns."""

    cpu_seconds: float
    details: dict[str, Any]
    target_recall: float

    def propose(self, count: int) -> Indices: ...

    def record(self, rows: Indices, results: Flags) -> None: ...

    def progress(self) -> Progress | None:
        """None if the method gives no advice on stopping."""


@dataclass(frozen=True)
class Review:
    """A batch has `batch` rows, or `growth` times the rows checked so far if that is more."""

    batch: int = 10
    growth: float = 0.0
    most_checks: int | None = None

    @classmethod
    def of(cls, method: dict[str, Any]) -> "Review | None":
        if "review" not in method:
            return None
        entry = typed("review", method["review"], dict)
        with inside("review"):
            check_keys(entry, ("batch", "growth", "most_checks"))
            growth, most = entry.get("growth", 0), entry.get("most_checks")
            if type(growth) not in (int, float) or not 0 <= growth <= 1:
                raise InputError(f"growth is {growth!r}: give a share from 0 to 1, such as 0.05")
            return cls(
                whole_number("batch", entry.get("batch", cls.batch), 1),
                float(growth),
                None if most is None else whole_number("most_checks", most, 1),
            )

    def batch_ends(self, rows: int) -> Iterator[int]:
        """The number checked after each batch, where there are so many `rows` to check."""
        checked, last = 0, min(rows, self.most_checks or rows)
        while checked < last:
            checked = min(checked + max(self.batch, int(self.growth * checked)), last)
            yield checked


def simulate(review: Review, reviewer: Reviewer, rows: Split, positive: Flags) -> Predictions:
    """`positive` has the training rows' true classes."""
    known, hidden = int(rows.labelled.sum()), int(positive[rows.unlabelled].sum())
    listed = int(rows.unlabelled.sum())
    if not 0 < hidden < listed:
        raise InputError("a review needs unlabelled rows of both classes: give it fewer labels")
    start = time.process_time()
    results, advice = _work_down(review, reviewer, positive, listed, hidden)
    spent = reviewer.cpu_seconds + time.process_time() - start
    if results.sum() == hidden:  # The order of the remaining rows changes no figure.
        results = np.append(results, np.zeros(listed - len(results), bool))
    order = CheckingOrder(results, known, hidden, listed)
    figures = order.figures(review, advice, reviewer.target_recall)
    details = reviewer.details | {"figures": figures}
    return Predictions(np.empty(0), np.empty(0, bool), spent, details)


def _work_down(
    review: Review, reviewer: Reviewer, positive: Flags, listed: int, hidden: int
) -> tuple[Flags, dict[str, Progress]]:
    """The results in the order of checking, and the advice at each of `LOOKS` and at the stop."""
    results, advice = np.empty(0, bool), dict[str, Progress]()
    gives_advice = True
    for end in review.batch_ends(listed):
        due = [
            name for name, share in LOOKS.items() if name not in advice and end >= share * listed
        ]
        needs_stop = gives_advice and "stop" not in advice
        if results.sum() == hidden and not needs_stop and not (gives_advice and due):
            continue  # Only negatives are left. They join the batch before the next look, if any.
        proposed = reviewer.propose(end - len(results))
        reviewer.record(proposed, positive[proposed])
        results = np.append(results, positive[proposed])
        if end < listed and gives_advice and (due or needs_stop):
            progress = reviewer.progress()
            gives_advice = progress is not None
            if progress is not None:
                advice |= dict.fromkeys(due, progress)
                if needs_stop and progress.can_stop:
                    advice["stop"] = progress
    if gives_advice and "stop" not in advice and len(results) == listed:
        advice["stop"] = Progress(listed, hidden, None, None, 0.0, True, reviewer.target_recall)
    return results, advice


@dataclass(frozen=True)
class CheckingOrder:
    """`results` of checking some of `listed` rows, which hold `hidden` positives.

    Recall counts the `known` positives too, as `Progress` does.
    """

    results: Flags
    known: int
    hidden: int
    listed: int

    def figures(self, review: Review, advice: dict[str, Progress], target: float) -> dict[str, Any]:
        """Those that a review which was cut short cannot give are left out."""
        figures: dict[str, Any] = {}
        if len(self.results) == self.listed:
            figures["loss"] = round(self.loss(), 4)
        if len(self.results) >= min(FIRST_CHECKS, self.listed):
            figures["found_first"] = int(self.results[:FIRST_CHECKS].sum())
        recalls = (self.known + self.results.cumsum()) / (self.known + self.hidden)
        reached = np.flatnonzero(np.append(self.recall_after(0), recalls) >= target)
        stops = {
            "hindsight": int(reached[0]) if len(reached) else None,
            "can_stop": advice["stop"].checked if "stop" in advice else None,
            "hypergeometric": self.first_significant(review, target),
        }
        figures["target_recall"] = target
        figures["stops"] = {
            rule: [round(checked / self.listed, 4), self.recall_after(checked)]
            for rule, checked in stops.items()
            if checked is not None
        }
        figures["ranges"] = {
            f"left_{name}": [self.hidden - seen.found, seen.left.low, seen.left.high]
            for name, seen in advice.items()
            if seen.left is not None
        }
        return figures

    def loss(self) -> float:
        """ASReview's: the share of pairs in which the negative was checked before the positive."""
        negatives_before = (~self.results).cumsum()[self.results]
        return float(negatives_before.sum() / (self.hidden * (self.listed - self.hidden)))

    def recall_after(self, checked: int) -> float:
        return (self.known + int(self.results[:checked].sum())) / (self.known + self.hidden)

    def first_significant(self, review: Review, target: float) -> int | None:
        """The rows checked when the hypergeometric test, made after each batch, first says stop."""
        for end in Review(review.batch, review.growth, len(self.results)).batch_ends(self.listed):
            p = hypergeometric_p_value(self.results[:end], self.known, self.listed - end, target)
            if p < _SIGNIFICANCE:
                return end
        return None
