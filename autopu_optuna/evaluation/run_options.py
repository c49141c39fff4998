"""Where and how an experiment computes. None of it changes a score."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.rival_process import RivalProcess
from autopu_optuna.result import FitResult
from autopu_optuna.storage.location import Location


@dataclass(frozen=True)
class RunOptions:
    """`pythons` is by environment. With `cold`, a search reuses no earlier search's fits.

    `searches` has this outer fold's results, for methods that differ only in what follows the
    search. `rivals` has the rivals' living programs, by their Python.
    """

    workers: int = 1
    storage: Location | None = None
    timed: bool = False
    pythons: Mapping[str, str | None] = field(default_factory=dict)
    study_name: str = "evaluate"
    cold: bool = True
    searches: dict[str, FitResult] = field(default_factory=dict)
    rivals: dict[str, RivalProcess] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.timed and self.storage:
            raise InputError("other workers' CPU time cannot be counted: drop --timed or --storage")

    def rival_process(self, python: str) -> RivalProcess:
        """A new one, if an error has ended the last."""
        if python in self.rivals and not self.rivals[python].is_alive:
            self.rivals.pop(python).close()
        if python not in self.rivals:
            self.rivals[python] = RivalProcess(python)
        return self.rivals[python]

    def close_rivals(self) -> None:
        while self.rivals:
            self.rivals.popitem()[1].close()

    def for_row(self, key: str, after_search: bool) -> "RunOptions":
        return replace(self, study_name=f"evaluate-{key}", cold=self.timed or not after_search)
