"""What the user says that a table's columns are for."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns by name, or by number from 1. Each field is named as its option is."""

    label: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    bias: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()

    def of(self, role: str) -> list[str]:
        """The columns that have this role."""
        given = getattr(self, role)
        return [] if given is None else [given] if isinstance(given, str) else list(given)

    @property
    def names(self) -> list[str]:
        """Every column that has a role."""
        return [name for role in vars(self) for name in self.of(role)]
