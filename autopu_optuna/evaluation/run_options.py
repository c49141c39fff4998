"""Where and how an experiment computes. None of it changes a score."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from autopu_optuna.errors import InputError
from autopu_optuna.storage.location import Location


@dataclass(frozen=True)
class RunOptions:
    """`pythons` is by environment. With `cold`, a search reuses no earlier search's fits.

    `searches` has this outer fold's projects, each as its name and its storage's bytes, for methods
    that differ only in their checks.
    """

    workers: int = 1
    storage: Location | None = None
    timed: bool = False
    pythons: Mapping[str, str | None] = field(default_factory=dict)
    study_name: str = "evaluate"
    cold: bool = True
    searches: dict[str, tuple[str, bytes]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.timed and self.storage:
            raise InputError("other workers' CPU time cannot be counted: drop --timed or --storage")

    def for_row(self, key: str, after_search: bool) -> "RunOptions":
        return replace(self, study_name=f"evaluate-{key}", cold=self.timed or not after_search)
