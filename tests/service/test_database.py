import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.storage import backends, optuna_tables, own_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import in_memory, locate
from autopu_optuna.storage.study import study_names
from tests.service.harness import opened, submit, wait_for, wait_until_finished, working


def test_eight_clients_start_on_an_empty_database_and_submit_one_study(url):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        submit(url)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(start, range(8)))
    with Database(locate(url)) as database:
        assert study_names(database) == ["s"]


def test_connections_stay_flat_over_many_studies(postgres, postgres_url):
    submit(postgres_url, "0", trials=2)
    with working(postgres_url, None):
        for name in "012":
            submit(postgres_url, name, trials=2)
            wait_until_finished(postgres_url, name)
        assert wait_for(lambda: postgres.connections(postgres_url) == 1, 20)
    assert wait_for(lambda: postgres.connections(postgres_url) == 0, 20)


def test_a_client_frozen_in_a_transaction_loses_its_locks(postgres_url, monkeypatch):
    submit(postgres_url)
    monkeypatch.setattr(
        backends, "_POSTGRES_SESSION", backends._POSTGRES_SESSION.replace("'20s'", "'300ms'")
    )
    with opened(postgres_url) as frozen:
        monkeypatch.undo()
        attempts = []

        def lock_and_freeze(connection):
            attempts.append(connection)
            if len(attempts) == 1:
                optuna_tables.lock_study(connection, frozen.id)
                submit(postgres_url, trials=99)  # Needs the same lock.
            return frozen.limits(connection).trials

        assert frozen.database.write(lock_and_freeze) == 99


def test_an_outage_past_the_patience_is_one_line_without_the_password(postgres, postgres_url):
    with Database(locate(postgres_url), create=True, patience=0.1) as database:
        postgres.crash()
        try:
            with pytest.raises(AutoPUError, match=r"^postgresql://autopu:\*\*\*@.* failed: .*$"):
                study_names(database)
        finally:
            postgres.start()
        assert study_names(database) == []


def test_an_interrupted_transaction_is_undone_and_spares_a_database_in_memory():
    def interrupted(connection):
        own_tables.write_blob(connection, "key", "name", b"content")
        raise KeyboardInterrupt

    with Database(in_memory(), create=True) as database:
        with pytest.raises(KeyboardInterrupt):
            database.write(interrupted)
        assert database.read(lambda c: own_tables.read_blob(c, "key", "name")) == b""


def test_blobs_come_back_whole_around_the_size_of_a_part(url, monkeypatch):
    monkeypatch.setattr(own_tables, "_PART_BYTES", 4)

    def round_trip(connection):
        for size in (9, 8, 5, 4, 3, 0):
            own_tables.write_blob(connection, "key", "name", bytes(range(size)))
            assert own_tables.read_blob(connection, "key", "name") == bytes(range(size))

    with Database(locate(url), create=True) as database:
        database.write(round_trip)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (file := tmp_path / "table.csv").write_text("a,b\n" * 100)
    with pytest.raises(InputError, match="not a database"):
        Database(locate(file), create=True)
    assert file.read_text() == "a,b\n" * 100
