"""Our migrations, and databases that hold something else."""

import gzip
import os
import sqlite3
from contextlib import closing

import optuna
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from autopu_optuna.errors import InputError
from autopu_optuna.storage import migrations, own_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import locate
from autopu_optuna.storage.study import FORMAT
from tests.service.harness import ROOT, status, submit, trials, work

# As `pg_dump` shows the tables that version 0.1.0 made.
RELEASED_TABLES = """
CREATE TABLE autopu_blobs (
    study_key varchar(32), name varchar(64), part integer, content bytea NOT NULL,
    PRIMARY KEY (study_key, name, part));
CREATE TABLE autopu_fits (
    id bigserial PRIMARY KEY, study_key varchar(32) NOT NULL, number integer NOT NULL,
    worker bigint NOT NULL, cpu text NOT NULL, content bytea NOT NULL);
CREATE TABLE autopu_queue (
    study_id integer, number integer, study_key varchar(32) NOT NULL, trial_id integer,
    cost double precision NOT NULL, worker bigint, expires double precision,
    failures integer NOT NULL, losses integer NOT NULL, PRIMARY KEY (study_id, number));
"""


def engine_of(url):
    return sa.create_engine(locate(url).url, poolclass=sa.NullPool)


def content(url):
    """Each table's rows, as dictionaries."""
    (tables := sa.MetaData()).reflect(engine := engine_of(url))
    with engine.connect() as connection:
        return {
            table.name: [row._asdict() for row in connection.execute(ordered(table))]
            for table in tables.sorted_tables
        }


def ordered(table):
    return table.select().order_by(*table.primary_key)


@pytest.fixture
def released_sqlite(tmp_path):
    stored = (ROOT / "tests/fixtures/format-1/study.db.gz").read_bytes()
    (tmp_path / "study.db").write_bytes(gzip.decompress(stored))
    return str(tmp_path)


@pytest.fixture
def released_postgres(released_sqlite, postgres, postgres_url):
    """The same rows, in the released tables."""
    optuna.storages.RDBStorage(locate(postgres_url).optuna_url).engine.dispose()
    postgres.sql(RELEASED_TABLES, postgres_url)
    (tables := sa.MetaData()).reflect(engine := engine_of(postgres_url))
    with engine.begin() as connection:
        for name, rows in content(released_sqlite).items():
            connection.execute(tables.tables[name].delete())
            if rows:
                connection.execute(tables.tables[name].insert(), rows)
            if (key := tables.tables[name].autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(name, key.name)
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(key))))
    return postgres_url


@pytest.fixture(params=["sqlite", "postgres"])
def released(request):
    return request.getfixturevalue(f"released_{request.param}")


def differences_from_the_code(connection):
    def is_ours(name, kind, parents):
        return kind != "table" or name in own_tables.metadata.tables

    options = {"include_name": is_ours, "version_table": migrations.VERSION_TABLE}
    found = compare_metadata(
        MigrationContext.configure(connection, opts=options), own_tables.metadata
    )
    keys = {
        name: sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
        for name in own_tables.metadata.tables
    }
    tables = own_tables.metadata.tables.values()
    return found + [t.name for t in tables if t.primary_key.columns.keys() != keys[t.name]]


def test_the_migrations_make_the_tables_that_the_code_declares(url):
    with Database(locate(url), create=True) as database:
        assert database.read(differences_from_the_code) == []
        assert database.read(migrations.stored_revision) == migrations.REVISIONS[-1]


def test_a_released_storage_is_upgraded_whole_and_takes_new_studies(released):
    before = content(released)
    assert before["autopu_queue"]
    with Database(locate(released)) as database:
        assert database.read(differences_from_the_code) == []
    after = content(released)
    for blob in before["autopu_blobs"]:
        if blob["name"] in ("table", "folds"):  # test_stored_formats.py reads these.
            del blob["content"]
    for attr in before["study_user_attributes"]:
        if attr["key"] == "autopu:format":
            attr["value_json"] = str(FORMAT)
        if attr["key"].startswith("autopu:"):  # Ours are written again, as new rows.
            del attr["study_user_attribute_id"]
    for name, rows in before.items():
        lost = [old for old in rows if not any(old.items() <= new.items() for new in after[name])]
        assert lost == []
    assert status(released, "auto")["state"] == "finished"
    submit(released, trials=2)
    work(released)
    assert [trial.state.is_finished() for trial in trials(released)] == [True, True]


def test_an_upgrade_that_fails_midway_changes_nothing(released, monkeypatch):
    before, upgrade = content(released), migrations.upgrade

    def upgrade_and_die(connection):
        upgrade(connection)
        raise KeyboardInterrupt

    monkeypatch.setattr(migrations, "upgrade", upgrade_and_die)
    with pytest.raises(KeyboardInterrupt):
        Database(locate(released))
    assert content(released) == before


def test_a_read_only_released_file_is_upgraded_in_memory(released_sqlite, monkeypatch):
    before = content(released_sqlite)
    with monkeypatch.context() as patch:
        patch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # Root may write anywhere.
        assert status(released_sqlite, "auto")["state"] == "finished"
    assert content(released_sqlite) == before


def test_a_storage_from_before_the_table_of_fits_gets_it(released_sqlite):
    with closing(sqlite3.connect(locate(released_sqlite).file)) as connection:
        connection.execute("DROP TABLE autopu_fits")
    with Database(locate(released_sqlite)) as database:
        assert database.read(differences_from_the_code) == []


def test_tables_of_a_later_version_are_refused(sqlite_url):
    with Database(locate(sqlite_url), create=True) as database:
        database.write(lambda c: c.execute(sa.text("UPDATE autopu_version SET version_num='99'")))
    with pytest.raises(InputError, match="newer version 99: upgrade autopu-optuna"):
        Database(locate(sqlite_url))


VERSIONS = "CREATE TABLE alembic_version (version_num varchar(32))"
INFO = "CREATE TABLE version_info (schema_version integer, library_version text)"


@pytest.mark.parametrize(
    ("statements", "said"),
    [
        ([VERSIONS, "INSERT INTO alembic_version VALUES ('1975ea83b712')"], "another application"),
        ([VERSIONS], "another application's alembic_version"),
        (["CREATE TABLE trials (patient text)"], "another application's table 'trials'"),
        ([VERSIONS, INFO, "INSERT INTO alembic_version VALUES ('v2.6.0.a')"], "storage upgrade"),
        ([INFO, "INSERT INTO version_info VALUES (11, '0.8.0')"], "storage upgrade"),
        ([VERSIONS, INFO, "INSERT INTO alembic_version VALUES ('v10.0')"], "upgrade autopu-optuna"),
    ],
)
def test_a_database_with_other_tables_in_the_way_is_left_as_it_was(url, statements, said):
    if file := locate(url).file:
        file.parent.mkdir()
    with engine_of(url).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
    before = content(url)
    with pytest.raises(InputError, match=said):
        submit(url)
    assert content(url) == before


def test_a_schema_of_its_own_keeps_a_study_clear_of_another_application(postgres, postgres_url):
    postgres.sql(f"{VERSIONS}; CREATE SCHEMA pu", postgres_url)
    submit(url := f"{postgres_url}?options=-csearch_path%3Dpu", trials=2)
    work(url)
    assert status(url)["state"] == "finished"
    assert content(postgres_url) == {"alembic_version": []}
