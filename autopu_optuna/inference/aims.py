"""What the user says about the labels, and wants from the result.

The command's help reads this module, so it imports nothing heavy.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from autopu_optuna.errors import InputError, option
from autopu_optuna.validation import check_choice, flag

GOALS = {"f1": 1.0, "precision": 0.5, "recall": 2.0}  # Each is the beta of an F-measure.
CHECK_FOR = ("hits", "count")
TARGET_RECALL = 0.95


@dataclass(frozen=True)
class Aims:
    """No trial depends on these, so they may change at any time.

    Attributes
    ----------
    goal : What the threshold favours.
    prior : The share of positives, if it is known.
    case_control : The unlabelled rows are a sample of their own.
    random_labels : The known positives are a random sample of all positives.
    check_for : What the proposed rows are for. None is the count until it is pinned, then hits.
    target_recall : The share of all positives to find before stopping.
    """

    goal: str = "f1"
    prior: float | None = None
    case_control: bool = False
    random_labels: bool = False
    check_for: str | None = None
    target_recall: float = TARGET_RECALL

    def __post_init__(self) -> None:
        check_choice("goal", self.goal, GOALS)
        if self.check_for is not None:
            check_choice(option("check_for"), self.check_for, CHECK_FOR)
        for name in ("case_control", "random_labels"):
            object.__setattr__(self, name, flag(name, getattr(self, name)))
        if self.prior is not None:
            object.__setattr__(self, "prior", _share("prior", self.prior))
        object.__setattr__(self, "target_recall", checked_target(self.target_recall))

    def check_against(self, labelled_share: float) -> None:
        if self.prior is not None and not self.case_control and self.prior < labelled_share:
            raise InputError(
                f"prior is {self.prior}, but {labelled_share:.1%} of the rows are labelled "
                "positive already: give the share of positives in all rows, or mark the data as "
                "case-control"
            )


def checked_target(recall: Any) -> float:
    if isinstance(recall, bool) or not isinstance(recall, Real) or not 0 < float(recall) <= 1:
        raise InputError(
            f"the target recall is {recall!r}: give a share above 0 and up to 1, such as 0.95"
        )
    return float(recall)


def _share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} is {value!r}: give a share between 0 and 1")
    return float(value)
