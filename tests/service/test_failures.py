"""Each kind of PostgreSQL error, from a real server."""

from contextlib import closing

import psycopg2
import psycopg2.errorcodes
import pytest

from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import locate
from tests.postgres import free_port
from tests.service.harness import status, submit, wait_for, wait_until_finished, work, working

PASSING = {"08", "28", "3D", "40", "53", "55", "57", "58", "72", "F0", "25006", "25P03", "25P04"}


def name_of(url):
    return url.rpartition("/")[2]


def drop_connections(postgres, url):
    own = f"datname = '{name_of(url)}'"
    postgres.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {own}")


def test_every_error_code_is_waited_out_or_ends_in_one_line(postgres_url, monkeypatch):
    monkeypatch.setattr("autopu_optuna.storage.database.time.sleep", lambda seconds: None)
    known = {code for name, code in vars(psycopg2.errorcodes).items() if name.isupper()}
    codes = sorted(code for code in known if len(code) == 5 and code[:2] not in ("00", "01"))
    assert len(codes) > 200
    outcomes = {}
    with Database(locate(postgres_url), create=True) as database:
        for code in codes:
            statements = iter([f"DO $$BEGIN RAISE 'no' USING ERRCODE = '{code}'; END$$", "SELECT"])
            try:
                database.write(lambda c, next_one=statements: c.exec_driver_sql(next(next_one)))
                outcomes[code] = "waited"
            except AutoPUError as error:
                outcomes[code] = len(str(error).splitlines())
    assert outcomes == {code: "waited" if {code, code[:2]} & PASSING else 1 for code in codes}


def test_a_worker_waits_while_the_server_is_read_only(postgres, postgres_url, caplog):
    submit(postgres_url, "before", trials=1)
    with working(postgres_url, None):
        wait_until_finished(postgres_url, "before")
        setting = f"ALTER DATABASE {name_of(postgres_url)} SET default_transaction_read_only ="
        postgres.sql(f"{setting} on")
        drop_connections(postgres, postgres_url)
        submit(f"{postgres_url}?options=-cdefault_transaction_read_only%3Doff", trials=2)
        wait_for(lambda: "read-only transaction; promote the server" in caplog.text)
        assert status(postgres_url)["state"] == "waiting"
        postgres.sql(f"{setting} off")
        wait_until_finished(postgres_url)


@pytest.mark.parametrize("setting", ["lock_timeout", "statement_timeout"])
def test_a_worker_outlasts_a_lock_that_outlasts_a_timeout(postgres_url, caplog, setting):
    submit(postgres_url, trials=2)
    with closing(psycopg2.connect(postgres_url)) as other:
        other.cursor().execute("LOCK autopu_blobs")
        with working(f"{postgres_url}?options=-c{setting}%3D200", None):
            wait_for(lambda: setting in caplog.text)
            other.rollback()
            wait_until_finished(postgres_url)
    assert "Refusing" not in caplog.text


def test_a_worker_keeps_its_result_while_the_servers_disk_is_full(postgres, postgres_url, caplog):
    submit(postgres_url, trials=2)
    postgres.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; "
        "END$$; CREATE TRIGGER no_room BEFORE INSERT ON trial_values EXECUTE FUNCTION no_room()",
        postgres_url,
    )
    with working(postgres_url):
        wait_for(lambda: "free some space on the server's disk" in caplog.text)
        postgres.sql("DROP TRIGGER no_room ON trial_values", postgres_url)
        wait_until_finished(postgres_url)
    assert status(postgres_url)["complete"] == 2


def test_a_worker_listens_for_work_though_its_first_transaction_failed(postgres_url):
    statements = iter(["DO $$BEGIN RAISE lock_not_available; END$$", "SELECT"])
    with Database(locate(postgres_url), create=True) as database:
        database.write(lambda c: (database.backend.appear(c), c.exec_driver_sql(next(statements))))
        submit(postgres_url)
        assert wait_for(database.announcements, seconds=20)


@pytest.fixture
def guest_url(postgres, postgres_url):
    """As a role with no rights."""
    role = f"guest_{name_of(postgres_url)}"
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'first'")
    return f"postgresql://{role}:first@{postgres_url.partition('@')[2]}"


def test_a_role_without_create_is_told_so(guest_url):
    with pytest.raises(InputError, match="this role needs CREATE") as refusal:
        submit(guest_url)
    assert "password" not in str(refusal.value)


def test_a_result_that_may_not_be_stored_costs_its_trial_no_attempt(
    postgres, postgres_url, guest_url
):
    submit(postgres_url, trials=1)
    role = locate(guest_url).url.username
    postgres.sql(
        f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}; GRANT ALL ON ALL SEQUENCES IN SCHEMA "
        f"public TO {role}; REVOKE INSERT ON trial_values FROM {role}",
        postgres_url,
    )
    work(guest_url, None, until_idle=True)
    assert "permission denied for table trial_values" in status(postgres_url)["refusal"]
    left = "SELECT worker, losses FROM autopu_queue WHERE number = 0"
    assert postgres.sql(left, postgres_url) == [(None, 0)]


def test_a_worker_says_that_its_password_has_changed(postgres, postgres_url, guest_url, caplog):
    role = locate(guest_url).url.username
    postgres.sql(f"GRANT CREATE ON SCHEMA public TO {role}", postgres_url)
    submit(guest_url, "before", trials=1)
    with working(guest_url, None):
        wait_until_finished(guest_url, "before")
        postgres.sql(f"ALTER ROLE {role} PASSWORD 'second'")
        drop_connections(postgres, postgres_url)
        wait_for(lambda: "password authentication failed" in caplog.text)
        postgres.sql(f"ALTER ROLE {role} PASSWORD 'first'")
        submit(guest_url, trials=1)
        wait_until_finished(guest_url)
    assert caplog.text.count("password authentication failed") == 1


def test_a_name_that_the_databases_encoding_lacks_is_refused(postgres):
    url = postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    submit(url, "gènes", trials=1)
    work(url, "gènes")
    with pytest.raises(InputError, match=r"LATIN1.*use a plainer name"):
        submit(url, "遺伝子")
    postgres.drop(url)


def test_urls_with_several_hosts_or_a_socket_folder_reach_the_server(postgres, postgres_url):
    submit(postgres_url.replace("@", f"@127.0.0.1:{free_port()},"), trials=1)
    assert status(postgres.by_encoded_socket(postgres_url))["state"] == "waiting"
