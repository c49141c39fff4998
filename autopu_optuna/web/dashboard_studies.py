"""What we add to optuna-dashboard's answers about studies."""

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
from autopu_optuna.workers import turns
from autopu_optuna.workers.status import describe

log = logging.getLogger(__name__)

Answer = dict[str, Any]
View = Callable[..., Any]

_REMEMBERED_STUDIES = 8
_ALL_TRIALS = 2**31 - 1
_MOST_PROGRESS_LINES = 5


def progress_lines(location: Location, storage: Any, study_id: int | None) -> Answer:
    """The progress of one study or, given none, of the newest that have work left."""
    lines = []
    with Database(location, patience=0) as database:
        if study_id is None:
            ids = database.read(lambda c: turns.newest_unfinished(c, _MOST_PROGRESS_LINES))
        else:
            ids = [study_id]
        for each in ids:
            try:
                status = describe(Study(database, storage.get_study_name_from_id(each)))
            except (KeyError, AutoPUError) as reason:
                log.debug("Study %d has no progress to show: %s", each, reason)
                continue
            done, budget = status["complete"] + status["failed"], status["trial_budget"]
            text = f"{status['study']}: {status['state']}, {done:,} of {budget:,} trials done"
            if status["best"]:
                text += f", best score {status['best']['score']:.4f}"
            if status["refusal"]:
                text += f". A worker refused it: {status['refusal']}"
            lines.append({"id": each, "done": done, "budget": budget, "text": text})
    return {"studies": lines}


class StudyAnswers:
    """A bottle plugin that adds a study's facts and batches, and shows only trials that count.

    It repeats an answer while nothing changes, because the stock view reads and walks every trial
    on each poll, which takes seconds for thousands.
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
                status, strategy = describe(study), Strategy(study.recipe)
                facts = _facts(study, status)
                counts = database.read(
                    lambda c: optuna_tables.count_trials(c, study_id, _ALL_TRIALS)
                )
        except (KeyError, AutoPUError) as reason:
            log.debug("Study %d is shown as the stock dashboard shows it: %s", study_id, reason)
            return view(study_id=study_id)

        asked, budget = bottle.request.query.get("after", "0"), status["trial_budget"]
        if not asked.isdecimal():
            return view(study_id=study_id)  # It words the refusal.
        state = (study.key, asked, budget, counts, notes)
        remembered_state, answer = self._answers.get(study_id, (None, {}))
        if remembered_state != state:
            after = first = int(asked)
            best = status["best"]["trial"] if status["best"] else None
            is_lowered = sum(counts.values()) > budget
            if is_lowered and best is not None:
                # The stock view's best trial may not count, so have it describe ours too.
                first = min(after, best)
                bottle.request.params.replace("after", str(first))
            answer = view(study_id=study_id)
            if bottle.response.status_code != 200:
                return answer
            _add_batches(answer, strategy, study.settings.sampler)
            is_current = _is_current(answer, first, counts)
            if is_lowered:
                trials = answer["trials"]
                answer["best_trials"] = [trial for trial in trials if trial["number"] == best]
                answer["trials"] = [trial for trial in trials if after <= trial["number"] < budget]
            if is_current:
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


def _facts(study: Study, status: Answer) -> dict[str, str]:
    data = study.data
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
