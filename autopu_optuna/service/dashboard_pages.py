"""What we add to optuna-dashboard's answers, as plugins of its bottle application."""

import io
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import bottle
from optuna.trial import TrialState

from autopu_optuna.errors import AutoPUError
from autopu_optuna.search.settings import OBJECTIVES
from autopu_optuna.search.strategies import Strategy
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location
from autopu_optuna.storage.study import KEY_ATTR, Study
from autopu_optuna.workers.status import describe

log = logging.getLogger(__name__)

Answer = dict[str, Any]
View = Callable[..., Any]

_REMEMBERED_STUDIES = 8
_ALL_TRIALS = 2**31 - 1
_READ_ONLY_NOTICE = b"""<body>
<style>[aria-label="rename study"], [aria-label="delete study"] { display: none !important }</style>
<p role="note" style="position: fixed; right: 0; bottom: 0; z-index: 9999; margin: 0;
padding: 6px 14px; background: #fdf3e4; color: #5c2e06; font: 14px system-ui, sans-serif;
pointer-events: none">
This dashboard is read-only. To change studies, start it with --writable.</p>"""


class ReadOnlyNotice:
    """Says on every page that nothing can be changed, before a visitor tries."""

    api = 2

    def apply(self, view: View, route: bottle.Route) -> View:
        def with_notice(**arguments: Any) -> Any:
            # A browser's copy may come from a writable dashboard at the same address.
            for header in ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE"):
                bottle.request.environ.pop(header, None)
            page = view(**arguments)
            if isinstance(page.body, io.IOBase):
                with page.body as file:
                    page.body = file.read().replace(b"<body>", _READ_ONLY_NOTICE, 1)
                for header in ("Content-Length", "ETag", "Last-Modified"):
                    page.headers.pop(header, None)
            return page

        return with_notice if route.rule.startswith("/dashboard") else view


class StudyProgress:
    """Adds a study's progress, objective and batches, and repeats an answer while nothing changes.

    The stock view reads and walks every trial on each poll, which takes seconds for thousands.
    """

    api = 2

    def __init__(self, location: Location, storage: Any) -> None:
        self._location, self._storage = location, storage
        self._answers: dict[int, tuple[object, Answer]] = {}

    def apply(self, view: View, route: bottle.Route) -> View:
        if (route.method, route.rule) == ("GET", "/api/studies"):
            return lambda: _without_our_attrs(view())
        if (route.method, route.rule) == ("GET", "/api/studies/<study_id:int>"):
            return lambda study_id: self._answer(view, study_id)
        return view

    def _answer(self, view: View, study_id: int) -> Any:
        try:
            name = self._storage.get_study_name_from_id(study_id)
            notes = self._storage.get_study_system_attrs(study_id)
            with Database(self._location, patience=0) as database:
                study = Study(database, name)
                facts, strategy = _facts(study), Strategy(study.recipe)
                counts = database.read(
                    lambda c: optuna_tables.count_trials(c, study_id, _ALL_TRIALS)
                )
        except (KeyError, AutoPUError) as reason:
            log.debug("Study %d is shown as the stock dashboard shows it: %s", study_id, reason)
            return view(study_id=study_id)

        after = bottle.request.query.get("after", "0")
        state = (study.key, after, counts, notes)
        remembered_state, answer = self._answers.get(study_id, (None, {}))
        if remembered_state != state:
            answer = view(study_id=study_id)
            if bottle.response.status_code != 200:
                return answer
            _add_batches(answer, strategy, study.settings.sampler)
            if _is_current(answer, int(after), counts):
                recent = list(self._answers.items())[1 - _REMEMBERED_STUDIES :]
                self._answers = dict(recent) | {study_id: (state, answer)}
        others = [attr for attr in answer["user_attrs"] if not attr["key"].startswith("autopu:")]
        return answer | {
            "user_attrs": [*({"key": k, "value": v} for k, v in facts.items()), *others],
            "objective_names": [study.settings.objective],
        }


def _without_our_attrs(answer: Any) -> Any:
    """A study's page prefers the attributes in the list of studies, which it never reloads."""
    for study in answer["study_summaries"] if bottle.response.status_code == 200 else ():
        if any(attr["key"] == KEY_ATTR for attr in study["user_attrs"]):
            del study["user_attrs"]
    return answer


def _facts(study: Study) -> dict[str, str]:
    status, data = describe(study), study.data
    failed = f", {status['failed']:,} of them failed" if status["failed"] else ""
    done = status["complete"] + status["failed"]
    facts = {
        "state": status["state"],
        "trials": f"{done:,} of {status['trial_budget']:,} done{failed}",
        "objective": OBJECTIVES[study.settings.objective],
        "table": f"{data['rows']:,} rows, {data['labelled']:,} labelled, "
        f"{data['features']:,} features",
        "settings": ", ".join(f"{name} {value}" for name, value in status["settings"].items()),
        "refused by a worker": status.get("refusal"),
        "not reproducible": "; ".join(status["exemptions"]),
    }
    return {name: text for name, text in facts.items() if text}


def _add_batches(answer: Answer, strategy: Strategy, sampler: str) -> None:
    """Number each trial's batch from 0. A genetic algorithm's batches are its generations."""
    key = "generation" if sampler.startswith("ga") else "batch"
    second = strategy.batch(strategy.batch(0).stop)
    for trial in (*answer["trials"], *answer["best_trials"]):
        batch = max(0, (trial["number"] - second.start) // len(second) + 1)
        trial["user_attrs"].insert(0, {"key": key, "value": str(batch)})
    answer["union_user_attrs"].insert(0, {"key": key, "sortable": True})


def _is_current(answer: Answer, after: int, counts: dict[TrialState, int]) -> bool:
    """The stock view keeps its trials for some seconds, so it may lag behind the storage."""
    states = Counter(trial["state"].upper() for trial in answer["trials"])
    return after + states.total() == sum(counts.values()) and all(
        states[state.name] == counts[state] for state in (TrialState.RUNNING, TrialState.WAITING)
    )
