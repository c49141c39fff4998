"""Each study becomes a project's first, and its checks move to the project's own table.

A study of format 1 stored only its settings, and gets the recipe that they meant.
"""

import json
import logging
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import sqlalchemy as sa
from alembic import op

from autopu_optuna.data.sample import Sampling
from autopu_optuna.data.task import labels_of
from autopu_optuna.search.recipe import Recipe, parts_of
from autopu_optuna.search.settings import Settings
from autopu_optuna.search.space import Space
from autopu_optuna.storage import checks, optuna_tables
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.storage.own_tables import forget_blobs, read_blob, write_blob
from autopu_optuna.storage.study import KEY_ATTR, write_record
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import Check
from autopu_optuna.tables.row_keys import TableRows, first_keys

revision = "6"
down_revision = "5"

log = logging.getLogger("autopu_optuna.storage.migrations")  # Alembic renames this module.

_FORMAT_1_PRESETS = {
    "auto": Settings("ebo", "wide", "auc", "ensemble", population=32),
    **{f"{name}-1": Settings(name, "base") for name in ("ga", "bo", "ebo")},
    **{f"{name}-2": Settings(name, "extended") for name in ("ga", "bo", "ebo")},
    "nas": Settings("ebo", "nas"),
}


def upgrade() -> None:
    op.create_table(
        "autopu_checks",
        sa.Column("project_key", sa.String(32), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("entry", sa.Text, nullable=False),
        sa.Column("checksum", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "autopu_offers",
        sa.Column("project_key", sa.String(32), primary_key=True),
        sa.Column("row_key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.String(64), nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    connection = op.get_bind()
    for study in connection.execute(optuna_tables.studies_with(KEY_ATTR)).all():
        try:
            with connection.begin_nested():
                _upgrade_study(connection, study.study_id, study.study_name)
        except (Damaged, ValueError, LookupError, TypeError) as damage:
            log.warning("Study %r could not be upgraded: %s", study.study_name, damage)


def _upgrade_study(connection: sa.Connection, study_id: int, name: str) -> None:
    attrs, is_whole = optuna_tables.study_attrs(connection, study_id)
    record = {k.removeprefix("autopu:"): v for k, v in attrs.items() if k.startswith("autopu:")}
    # Version 0.1.0 knew no checksums, and may have changed a study that 0.2.0 had given some.
    if not is_whole and record["format"] != 1:
        raise ValueError("its settings are damaged")
    key = record["key"]
    if record["format"] == 1:
        record["presets"] = {name: asdict(each) for name, each in _FORMAT_1_PRESETS.items()}
        write_blob(connection, key, "recipe", _recipe(record["settings"]).to_json().encode())
    table = Dataset.from_bytes(read_blob(connection, key, "table"))
    keys = first_keys(table)
    write_blob(connection, key, "rows", TableRows(keys, labels_of(table)).to_bytes())
    given = json.loads(read_blob(connection, key, "checks") or b"[]")
    entries = [
        Check(int(keys[row]), str(table.name_of(row)), result, source, round=round_, number=number)
        for number, (row, result, round_, source) in enumerate(given, start=1)
    ]
    checks.store(connection, key, entries)
    forget_blobs(connection, key, "checks")
    added = {"format": 3, "project": [key, name, 1]}
    write_record(connection, study_id, **{"to_check": 30} | record | added)


def _recipe(stored: dict[str, Any]) -> Recipe:
    settings = Settings(**stored)
    file = files("autopu_optuna.storage.migrations").joinpath(f"format_1_{settings.space}.json")
    space = Space.from_json(json.loads(file.read_text("utf-8")))
    sampling = Sampling(positives=5_000, unlabelled=10_000, cells=50_000_000, features=1_000)
    return Recipe(settings, space, dict.fromkeys(parts_of(settings, space), 1), sampling)
