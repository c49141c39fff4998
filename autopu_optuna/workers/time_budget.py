"""A study's time budget runs only while some worker has a piece of its work in hand."""

from dataclasses import asdict

import sqlalchemy as sa

from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.study import Limits, Study, write_record
from autopu_optuna.workers import queue


def spend(connection: sa.Connection, study: Study, seconds: float) -> None:
    """Count the time that one worker has served the study, and end the study if it is all spent."""
    optuna_tables.lock_study(connection, study.id)
    record, now = study.record(connection), study.database.backend.now(connection)
    limits = Limits(**record["limits"])
    if limits.time_budget is None:
        return
    deadline = limits.deadline  # Version 0.1.0 set it at a study's start, and that one stands.
    if deadline is None:
        clock = record.get("clock") or {"spent": 0.0, "until": now - seconds}
        # Workers serve side by side, so time that another has reported does not count again.
        spent = clock["spent"] + max(min(seconds, now - clock["until"]), 0)
        write_record(connection, study.id, clock={"spent": spent, "until": now})
        if spent >= limits.time_budget:
            deadline = now
            write_record(connection, study.id, limits=asdict(limits) | {"deadline": deadline})
    if deadline is not None and deadline <= now:
        queue.drop(connection, study)
