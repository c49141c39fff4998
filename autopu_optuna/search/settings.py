"""The settings of a search that each have a flag.

The command's help reads this module, so it imports nothing heavy.
"""

from dataclasses import asdict, dataclass, fields
from typing import Any

from autopu_optuna.errors import InputError
from autopu_optuna.inference.aims import Aims
from autopu_optuna.validation import MAX_SEED, check_choice, whole_number

OBJECTIVES = {
    "f-measure": "F-measure, with unlabelled rows as negative",
    "auc": "AUC of labelled against unlabelled rows",
}
CHOICES = {
    "sampler": ("ga", "ga-lexicographic", "bo", "bo-ei", "ebo", "random", "tpe"),
    "space": ("base", "extended", "nas", "wide", "encoded"),
    "objective": tuple(OBJECTIVES),
    "final_model": ("best", "elite", "calibrated", "ensemble", "stack"),
    "engine": ("fast", "sklearn"),
}
OPTUNAS_SAMPLERS = ("random", "tpe")
DEFAULT_LEASE = 30.0
TO_CHECK, MAX_TO_CHECK = 30, 10_000
MAX_TRIALS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """A resumed study must have the same."""

    sampler: str
    space: str
    objective: str = "f-measure"
    final_model: str = "best"
    engine: str = "fast"
    population: int = 101
    batch_size: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name.replace("_", " "), getattr(self, name), choices)
        for name, low, high in (
            ("population", 2, 10_000),
            ("batch_size", 1, 100),
            ("seed", 0, MAX_SEED),
        ):
            value = whole_number(name.replace("_", " "), getattr(self, name), low, high)
            object.__setattr__(self, name, value)
        if self.sampler == "ga-lexicographic" and self.objective != "f-measure":
            raise InputError("the ga-lexicographic sampler needs the f-measure objective")
        if self.final_model == "elite" and self.sampler != "ga-lexicographic":
            raise InputError("the final model elite needs the ga-lexicographic sampler")
        if self.final_model == "stack" and not self.is_encoded:
            raise InputError("the final model stack needs the space encoded")
        if self.batch_size != 1 and self.sampler not in ("bo", "bo-ei", "random", "tpe"):
            raise InputError(
                f"the {self.sampler} sampler sets its own batches: leave out the batch size"
            )

    @property
    def has_estimates(self) -> bool:
        """Whether the final model is calibrated on held-out scores, as the published is not."""
        return self.final_model in ("calibrated", "ensemble", "stack")

    @property
    def is_encoded(self) -> bool:
        """Whether its learners read text and every category, each with an encoder of its own."""
        return self.space == "encoded"


def non_defaults(chosen: Settings | Aims) -> dict[str, Any]:
    """What names and keys are made from, so that a later setting changes none of them."""
    defaults = {field.name: field.default for field in fields(chosen)}
    return {name: value for name, value in asdict(chosen).items() if value != defaults[name]}
