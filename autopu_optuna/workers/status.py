"""Where a study stands."""

from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa
from optuna.trial import TrialState

from autopu_optuna.errors import InputError
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.study import Limits, Study, StudyGone, count_finished, study_names
from autopu_optuna.workers import leases, turns


@dataclass(frozen=True)
class SearchProgress:
    finished: int
    budget: int
    best: float | None


def search_progress(study: Study) -> SearchProgress:
    def read(connection: sa.Connection) -> SearchProgress:
        budget = study.limits(connection).trials
        best = optuna_tables.best_trials(connection, study.id, 1, budget)
        finished = count_finished(optuna_tables.count_trials(connection, study.id, budget))
        return SearchProgress(finished, budget, best[0].value if best else None)

    return study.database.read(read)


def describe_all(database: Database) -> list[dict[str, Any]]:
    """A study that this version cannot open is listed with the reason."""

    def one(name: str) -> dict[str, Any]:
        try:
            return describe(Study(database, name))
        except (InputError, StudyGone) as error:
            return {"study": name, "state": "unreadable", "error": str(error)}

    return [one(name) for name in study_names(database)]


def describe(study: Study) -> dict[str, Any]:
    """What `autopu status --json` prints for one study."""
    return study.database.read(lambda connection: _describe(connection, study))


def _describe(connection: sa.Connection, study: Study) -> dict[str, Any]:
    record = study.record(connection)
    limits = Limits(**record["limits"])
    counts = optuna_tables.count_trials(connection, study.id, limits.trials)
    best = optuna_tables.best_trials(connection, study.id, 1, limits.trials)
    if count_finished(counts) == limits.trials:
        state = "finished"
    elif limits.deadline is not None and study.database.backend.now(connection) >= limits.deadline:
        state = "out of time"
    else:
        state = "running" if leases.is_served(connection, study) else "waiting"
    exemptions = list(record.get("exemptions", ()))
    if enqueued := optuna_tables.trials_with(connection, study.id, "enqueued"):
        exemptions.append(f"trials were enqueued by hand: {enqueued[:10]}")
    if abandoned := optuna_tables.trials_with(connection, study.id, "abandoned"):
        exemptions.append(f"trials timed out or were abandoned: {abandoned[:10]}")
    if len(record["cpus"]) > 1:
        exemptions.append(f"it ran on several CPU types: {', '.join(record['cpus'])}")
    return {
        "study": study.name,
        "state": state,
        "trial_budget": limits.trials,
        "complete": counts[TrialState.COMPLETE],
        "failed": counts[TrialState.FAIL],
        "running": counts[TrialState.RUNNING],
        "waiting": counts[TrialState.WAITING],
        "best": {"trial": best[0].number, "score": best[0].value, "params": best[0].params}
        if best
        else None,
        "settings": asdict(study.settings),
        "reproducible": not exemptions,
        "exemptions": exemptions,
        "refusal": turns.refusal(connection, study) if state == "waiting" else None,
    }
