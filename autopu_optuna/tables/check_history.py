"""Every result that was ever given for a project's rows, and the rules for adding one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from autopu_optuna.errors import InputError
from autopu_optuna.tables.remarks import quote

_LONGEST_NAME = 100


def checked_name(name: object) -> str:
    if not (
        isinstance(name, str) and 0 < len(name.strip()) <= _LONGEST_NAME and name.isprintable()
    ):
        raise InputError(f"give the checker's name as 1 to {_LONGEST_NAME} printable characters")
    return name.strip()


@dataclass(frozen=True)
class Check:
    """One entry of the history.

    Attributes
    ----------
    key, name : The row's key, and its id or else its number from 1 at the time.
    result : Whether the row is positive. None withdraws an earlier result.
    source : The file or the argument that gave it.
    by, when : Who checked, and the seconds since 1970. None in checks from version 0.2.0.
    score, score_error : The row's probability when it was proposed, and its standard error.
    place : Where it then ranked, from 0, among the unlabelled rows and the checked ones.
    stands : False for a second opinion, which leaves the earlier result in force.
    round, number : The round from 1, and the entry's place in the history from 1.
    token : What a page of the app called it, so that one sent twice is stored once.
    """

    key: int
    name: str
    result: bool | None
    source: str
    by: str | None = None
    when: float | None = None
    note: str = ""
    score: float | None = None
    score_error: float | None = None
    place: int | None = None
    stands: bool = True
    round: int = 0
    number: int = 0
    token: str = ""

    def as_proposed_in(self, other: "Check") -> "Check":
        """With the score and the place that `other` has."""
        return replace(self, score=other.score, score_error=other.score_error, place=other.place)

    @property
    def word(self) -> str:
        return {True: "yes", False: "no", None: "withdrawn"}[self.result]

    @property
    def time(self) -> str | None:
        if self.when is None:
            return None
        return datetime.fromtimestamp(self.when, UTC).isoformat(timespec="seconds")

    def __str__(self) -> str:
        parts = [self.word, self.by and f"by {self.by}", self.time and f"at {self.time}"]
        return " ".join(filter(None, parts)) + ("" if self.stands else " (a second opinion)")


@dataclass(frozen=True)
class CheckHistory:
    entries: tuple[Check, ...] = ()

    @cached_property
    def current(self) -> dict[int, Check]:
        """By row key, the results in force, in the order in which the rows were checked."""
        found: dict[int, Check] = {}
        for check in self.entries:
            if check.stands and check.result is None:
                found.pop(check.key, None)
            elif check.stands:
                found[check.key] = check
        return found

    def with_round(self, given: Iterable[Check], *, joins_last: bool = False) -> "CheckHistory":
        """With those of `given` that change anything. Its new rows make a round.

        A correction keeps its row's round and score. With `joins_last`, new rows join the last
        round if that came from the same source.
        """
        added: list[Check] = []
        last = max(self.entries, key=lambda check: check.round, default=None)
        for check in given:
            if (old := self.current.get(check.key)) is not None:
                if (old.result, check.note or old.note) == (check.result, old.note):
                    continue
                check = replace(check.as_proposed_in(old), round=old.round)
            elif check.result is None:
                continue
            elif last is None:
                check = replace(check, round=1)
            else:
                is_same_round = joins_last and last.source == check.source
                check = replace(check, round=last.round if is_same_round else last.round + 1)
            added.append(replace(check, number=len(self.entries) + len(added) + 1))
        return CheckHistory((*self.entries, *added))

    def with_file(self, lines: Sequence[Check]) -> tuple["CheckHistory", list[str]]:
        """With one file's lines, where a blank result is None. Also a sentence for each change.

        A file may correct or withdraw what it said before, but not what another source said. What
        it only repeats is no news, even if the row has been corrected since.
        """
        said = {(check.source, check.key): check.result for check in self.entries}
        news, changes = [], []
        for line in lines:
            old = self.current.get(line.key)
            if line.result == said.get((line.source, line.key)):
                continue
            if old is None or old.result == line.result:
                news.append(line)
            elif old.source == line.source:
                news.append(line)
                changes.append(
                    f"{quote(line.name)} was {old.word} in {line.source} before, and is now "
                    f"{line.word}."
                )
            elif line.result is not None:
                raise InputError(
                    f"{quote(line.name)} is {line.word} in {line.source}, but was {old.word} in "
                    f"{old.source} (round {old.round}): correct the wrong one. Give a corrected "
                    "file again from the same folder; Project.record can replace any result."
                )
        return self.with_round(news), changes
