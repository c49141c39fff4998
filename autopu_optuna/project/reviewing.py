"""A review by one or several people: who is offered which row, and whose result stands."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.errors import InputError
from autopu_optuna.project.live_ranking import LiveRanking
from autopu_optuna.project.project import Project
from autopu_optuna.project.submitting import check_against_labels, not_yet_labelled, with_forecasts
from autopu_optuna.storage import checks, projects
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location
from autopu_optuna.tables.check_history import Check, CheckHistory
from autopu_optuna.tables.row_keys import TableRows, fingerprint

# A page renews its rows every few seconds, but a browser wakes a hidden one only once a minute.
OFFER_SECONDS = 120.0
_READY_ROWS = 2
_PATIENCE_SECONDS = 5  # The page keeps an unsaved check, so it need not wait out an outage.
_SOURCE, _SETTLED = "autopu review", "autopu review, to settle a disagreement"


@dataclass(frozen=True)
class Decision:
    """What a reviewer says of a row.

    Attributes
    ----------
    page, serial : The page that it was made on, and its place among that page's decisions.
    result : None withdraws the reviewer's own result.
    seen : The number of the row's last entry that the page had shown, or 0.
    settles : Whether it is meant to replace another person's result.
    """

    page: str
    serial: int
    key: int
    result: bool | None
    by: str
    note: str = ""
    seen: int = 0
    settles: bool = False

    @property
    def token(self) -> str:
        return f"{self.page}:{self.serial}"


@dataclass(frozen=True)
class Offer:
    """`ready` has the next rows, best first. `taken` has asked-for rows that another page holds."""

    ready: list[int]
    taken: list[int]


@dataclass(frozen=True, eq=False)
class Opinions:
    """A history, by row and by person."""

    history: CheckHistory

    @cached_property
    def entries(self) -> dict[int, list[Check]]:
        by_key = defaultdict(list)
        for check in self.history.entries:
            by_key[check.key].append(check)
        return dict(by_key)

    def of_row(self, key: int) -> list[Check]:
        """Each person's last word, unless they withdrew it or the row was settled after it."""
        by_person: dict[str | None, Check] = {}
        for check in self.entries.get(key, ()):
            if check.source == _SETTLED and check.stands:
                by_person.clear()
            by_person[check.by] = check
        return [check for check in by_person.values() if check.result is not None]

    @cached_property
    def disputed(self) -> set[int]:
        """The rows on which somebody's last word is not the result in force."""
        found = set()
        for key, entries in self.entries.items():
            if len(entries) > 1:
                standing = self.history.current.get(key)
                result = None if standing is None else standing.result
                if any(opinion.result != result for opinion in self.of_row(key)):
                    found.add(key)
        return found


def with_decision(history: CheckHistory, decision: Decision, check: Check) -> CheckHistory:
    """`check` is the decision's entry. It is stored even if it changes no result, for its token."""
    own = [entry for entry in history.entries if entry.key == check.key]
    if any(entry.token == check.token for entry in own):
        return history
    old = history.current.get(check.key)
    if old is None and check.result is not None:
        return history.with_round([check], joins_last=True)
    if not own:
        return history
    stands = False
    if old is not None:
        # A decision that was delayed must not undo a result that its page never showed.
        is_seen = old.number <= decision.seen or old.token.startswith(f"{decision.page}:")
        stands = is_seen and (old.by == check.by or decision.settles)
    first = old or own[-1]
    entry = replace(
        check.as_proposed_in(first),
        stands=stands,
        round=first.round,
        number=len(history.entries) + 1,
    )
    return CheckHistory((*history.entries, entry))


class Review:
    """Any thread may call it. It has a connection of its own, beside that of the ranking."""

    def __init__(
        self,
        location: Location,
        name: str | None = None,
        plugins: Plugins = NO_PLUGINS,
        target_recall: float | None = None,
        offer_seconds: float = OFFER_SECONDS,
    ) -> None:
        if location.is_read_only:
            raise InputError(
                f"{location} is read-only, so no check could be stored: copy its folder to a "
                "place where you may write"
            )
        with ExitStack() as opened:
            project = Project.open(opened.enter_context(Database(location)), name, plugins)
            self._database = opened.enter_context(Database(location, patience=_PATIENCE_SECONDS))
            self.name, self._offer_seconds = project.name, offer_seconds
            study = projects.open_study(self._database, self.name)
            self.project_key = study.project_key
            self._rows_by_study = {study.key: study.rows()}
            self._lock, self._opinions = threading.Lock(), Opinions(CheckHistory())
            self.ranking = LiveRanking(project, target_recall)
            opened.callback(self.ranking.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    def opinions(self) -> Opinions:
        """As the storage has them now, whichever server stored them."""
        with self._lock:
            return self._remember(self._database.read(self._history))

    def offer(self, page: str, held: Sequence[int], passed: Collection[int]) -> Offer:
        """Reserve for `page` the rows that it has `held`, and the next ones but for `passed`.

        A row that a better one displaces stays reserved until the page no longer names it, since
        the reviewer may have moved on to it while this was on its way.
        """
        order = self.ranking.latest.order

        def write(connection: sa.Connection) -> Offer:
            projects.lock(connection, self.name)
            checked = self._history(connection).current
            holders = checks.offered(connection, self.project_key)
            others = {key for key, holder in holders.items() if holder != page}
            unwanted = {*checked, *others, *passed}
            ready = list(islice((k for k in map(int, order) if k not in unwanted), _READY_ROWS))
            keys = {*held, *ready} - others
            checks.offer(connection, self.project_key, page, keys, self._offer_seconds)
            return Offer(ready, [key for key in held if key in others])

        with self._lock:
            offer = self._database.write(write)
        self.ranking.renew()
        return offer

    def release(self, page: str) -> None:
        def write(connection: sa.Connection) -> None:
            projects.lock(connection, self.name)
            checks.offer(connection, self.project_key, page, (), 0)

        with self._lock:
            self._database.write(write)

    def decide(self, decision: Decision) -> Opinions:
        """Store it before returning, unless it is stored already."""
        check = self._check_of(decision)
        with self._lock:
            rows = self._latest_rows()

            def write(connection: sa.Connection) -> CheckHistory:
                projects.lock(connection, self.name)
                before = self._history(connection)
                after = with_decision(before, decision, check)
                if added := after.entries[len(before.entries) :]:
                    check_against_labels(added, rows)
                    added = tuple(not_yet_labelled(added, rows, before))
                    checks.append(connection, self.project_key, added)
                return self._history(connection)

            opinions = self._remember(self._database.write(write, durably=True))
        self.ranking.renew()
        return opinions

    def _check_of(self, decision: Decision) -> Check:
        ranking, key = self.ranking.latest, decision.key
        if key in ranking.rows:
            name = str(ranking.result.study.table.name_of(ranking.rows[key]))
        elif entries := self.opinions().entries.get(key):
            name = entries[-1].name
        else:
            raise InputError(
                f"the table has no row {fingerprint(key)}, perhaps since an update: look the row "
                "up, and check it again"
            )
        source = _SETTLED if decision.settles else _SOURCE
        check = Check(
            key,
            name,
            decision.result,
            source,
            decision.by,
            note=decision.note,
            token=decision.token,
        )
        return with_forecasts([check], ranking.result)[0]

    def _latest_rows(self) -> TableRows:
        """An update's labels hold at once, though the ranking waits for its search."""
        study = projects.open_study(self._database, self.name)
        if study.key not in self._rows_by_study:
            self._rows_by_study = {study.key: study.rows()}
        return self._rows_by_study[study.key]

    def _history(self, connection: sa.Connection) -> CheckHistory:
        return checks.catch_up(connection, self.project_key, self._opinions.history)

    def _remember(self, history: CheckHistory) -> Opinions:
        if history is not self._opinions.history:
            self._opinions = Opinions(history)
        return self._opinions
