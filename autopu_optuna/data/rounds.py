"""The rows that a user has checked, round by round."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.errors import InputError


@dataclass(frozen=True)
class Check:
    """`row` counts from 0 and `round` from 1. `source` names the file or argument that gave it."""

    row: int
    is_positive: bool
    round: int
    source: str


@dataclass(frozen=True)
class Rounds:
    checks: tuple[Check, ...] = ()

    def __len__(self) -> int:
        return max((check.round for check in self.checks), default=0)

    @property
    def rows(self) -> Indices:
        return np.array([check.row for check in self.checks], dtype=np.intp)

    @property
    def results(self) -> Flags:
        return np.array([check.is_positive for check in self.checks], dtype=bool)

    @property
    def numbers(self) -> Indices:
        """The round of each check."""
        return np.array([check.round for check in self.checks], dtype=np.intp)

    def with_results(
        self, given: Mapping[str, Mapping[int, bool]], ids: Sequence[str] | None
    ) -> tuple["Rounds", list[str]]:
        """Each source's new rows make a round. Also returns a sentence for each correction.

        A source may correct what it said before, but not what another source said.
        """
        checks, corrections, number = {check.row: check for check in self.checks}, [], len(self)
        for source, results in given.items():
            number += not results.keys() <= checks.keys()
            for row, is_positive in sorted(results.items()):
                earlier = checks.setdefault(row, Check(row, is_positive, number, source))
                if earlier.is_positive == is_positive:
                    continue
                subject = f"row {row + 1}" if ids is None else repr(ids[row])
                now, before = ("yes", "no") if is_positive else ("no", "yes")
                fault = f"{subject} is {now} in {source}, but was {before}"
                if earlier.source != source:
                    raise InputError(
                        f"{fault} in {earlier.source} (round {earlier.round}): correct the wrong "
                        "one, and give that file again from the same folder"
                    )
                checks[row] = replace(earlier, is_positive=is_positive)
                corrections.append(f"{fault} there before: the new result stands.")
        return Rounds(tuple(checks.values())), corrections

    def to_bytes(self) -> bytes:
        return json.dumps([astuple(check) for check in self.checks]).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Rounds":
        return cls(tuple(Check(*fields) for fields in json.loads(content)))
