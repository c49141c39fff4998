"""What was decided while reading, kept to a few lines however wide the table is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

MERGED_SPELLINGS = "Merged spellings that differ in case, spacing or a full stop"
NO_HEADER = "Found no header, so the columns go by number"
_LONGEST_QUOTE = 60


def quote(text: str) -> str:
    """Show a user's text on one short line, with control characters escaped."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def listing(items: Sequence[str], shown: int = 5) -> str:
    """Join the first few items, and count the rest."""
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass
class Remarks:
    """Notes and warnings. The cases of one topic share a line."""

    shows_notes: bool = True  # False in Python, where only warnings are seen.
    _notes: dict[str, list[str]] = field(default_factory=dict)
    _warnings: dict[str, list[str]] = field(default_factory=dict)

    def note(self, topic: str, *cases: str) -> None:
        self._notes.setdefault(topic, []).extend(cases)

    def warn(self, topic: str, *cases: str) -> None:
        self._warnings.setdefault(topic, []).extend(cases)

    def forget(self, topic: str) -> None:
        self._notes.pop(topic, None)

    def leave_out(self, topic: str, column: str) -> None:
        (self.note if self.shows_notes else self.warn)(topic, column)

    def note_rows(self, topic: str, numbers: Iterable[int]) -> None:
        if rows := [f"row {number}" for number in numbers]:
            self.note(topic, *rows)

    def warn_rows(self, topic: str, numbers: Iterable[int]) -> None:
        if rows := [f"row {number}" for number in numbers]:
            self.warn(topic, *rows)

    def include(self, other: "Remarks", file: str) -> None:
        """Add the remarks about another file, under its name."""
        for own, theirs in ((self._notes, other._notes), (self._warnings, other._warnings)):
            own.update({f"{file!r}: {topic}": cases for topic, cases in theirs.items()})

    @property
    def notes(self) -> tuple[str, ...]:
        return _lines(self._notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        return _lines(self._warnings)


def _lines(topics: dict[str, list[str]]) -> tuple[str, ...]:
    return tuple(
        f"{topic}: {listing(cases)}." if cases else f"{topic}." for topic, cases in topics.items()
    )
