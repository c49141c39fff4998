"""A ranking that follows the checks in a thread of its own, so that no reviewer waits for it."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from cachetools import TTLCache

from autopu_optuna.errors import AutoPUError
from autopu_optuna.explain.reasons import NEW_ROW_TRIES, Reason, reasons_for
from autopu_optuna.inference.stopping import Progress
from autopu_optuna.project.project import Project
from autopu_optuna.result import FitResult, FittedStudy
from autopu_optuna.storage import checks
from autopu_optuna.tables.row_keys import Keys

log = logging.getLogger(__name__)

_MOST_EXPLAINED = 1_000
_REASON_SECONDS = 300  # After this, a row's reasons are found anew, by a later ranking.


@dataclass(frozen=True, eq=False)
class Ranking:
    """A result whose slow parts are worked out, so that any thread can read it at once.

    `order` has the keys of the shortlist, best first. `rows` has each key's row from 0.
    """

    result: FitResult
    progress: Progress
    order: Keys
    rows: dict[int, int]


class LiveRanking:
    """`latest` is always ready. `fault` says why it could not be renewed, if it could not.

    It keeps `project` to itself, whose lock it holds for as long as a ranking takes.
    """

    def __init__(self, project: Project, target_recall: float | None) -> None:
        self._project, self._target_recall = project, target_recall
        self.fault: str | None = None
        with project.connected():
            self._project_key = project.study().project_key
            self.latest = self._ranking_of(project.result(), None)
        self._reasons: TTLCache[tuple[FittedStudy, int], list[Reason]] = TTLCache(
            _MOST_EXPLAINED, _REASON_SECONDS
        )
        self._unexplained: set[int] = set()
        self._reasons_lock = threading.Lock()
        self._asked, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._follow, name="ranking", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self._asked.set()
        self._thread.join()

    def renew(self) -> None:
        """Have it look for new checks and a new table. This returns at once."""
        self._asked.set()

    def reasons(self, ranking: Ranking, key: int) -> list[Reason] | None:
        """None until they are found, which this asks for."""
        with self._reasons_lock:
            found = self._reasons.get((ranking.result.study, key))
            if found is None:
                self._unexplained.add(key)
                self._asked.set()
        return found

    @contextmanager
    def whole_result(self) -> Iterator[FitResult]:
        """With every check so far. No other ranking runs within the block."""
        with self._project.connected():
            self._rank()
            result = self.latest.result
            aims = replace(result.aims, target_recall=self.latest.progress.target_recall)
            yield result.with_aims(aims)

    def _follow(self) -> None:
        while self._asked.wait() and not self._is_closed:
            self._asked.clear()
            try:
                with self._project.connected():
                    self._rank()
                    self._explain()
            except Exception as error:  # Checking goes on, and the page shows the fault.
                fault = str(error) if isinstance(error, AutoPUError) else repr(error)
                if fault != self.fault:
                    log.exception("The ranking could not be renewed: %s", fault)
                self.fault = fault
            else:
                self.fault = None
            if self._is_closed:  # `close` may have come just before `clear`.
                return

    def _rank(self) -> None:
        last, result = self.latest, self._project.finished_result()
        if result is None:  # Until an update's search ends, the earlier table serves.
            history = self._project.database.read(
                lambda connection: checks.catch_up(
                    connection, self._project_key, last.result.history
                )
            )
            is_same = history == last.result.history
            result = last.result if is_same else replace(last.result, history=history)
        if result is not last.result:
            self.latest = self._ranking_of(result, last)

    def _ranking_of(self, result: FitResult, last: Ranking | None) -> Ranking:
        keys = result.study.rows.keys
        if last is not None and last.result.study is result.study:
            rows = last.rows
        else:
            rows = {key: row for row, key in enumerate(keys.tolist())}
            result.study.loaded_branches()  # An update may replace the stored ones.
        progress = result.progress(self._target_recall or result.aims.target_recall)
        result.blank_checks(result.shortlist[:1], "")  # This fills the caches that a check reads.
        return Ranking(result, progress, keys[result.shortlist], rows)

    def _explain(self) -> None:
        ranking = self.latest
        study = ranking.result.study
        with self._reasons_lock:
            asked, self._unexplained = self._unexplained, set()
            keys = [k for k in asked if k in ranking.rows and (study, k) not in self._reasons]
        if keys:
            found = _reasons_of(ranking.result, [ranking.rows[key] for key in keys])
            with self._reasons_lock:
                self._reasons.update({(study, key): found[ranking.rows[key]] for key in keys})


def _reasons_of(result: FitResult, rows: Sequence[int]) -> dict[int, list[Reason]]:
    tries = np.full(len(rows), NEW_ROW_TRIES)
    return reasons_for(result.probe, np.array(rows, np.intp), tries).by_row
