"""A throwaway PostgreSQL server, for the tests and the scripts in studies/."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg2

# Characters that break a URL, a format string or an INI file unless they are escaped.
PASSWORD = "s3cr3t{b}@:/%"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH, or None."""
    if not shutil.which("pg_config"):
        return None
    folder = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    return folder if (folder / "initdb").exists() else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    """`prefix` is a command to run the server under. Only a `durable` one waits for the disk."""

    def __init__(self, host="127.0.0.1", prefix=(), *, durable=False):
        self.host, self.port = host, free_port()
        self._programs, self._prefix, self._durable = programs(), list(prefix), durable
        self._outer_prefix = prefix
        self._names = (f"db{number}" for number in itertools.count())
        self._folder = Path(tempfile.mkdtemp(prefix="autopu-pg-"))
        if os.geteuid() == 0:  # The server refuses to run as root.
            self._prefix += ["runuser", "-u", "nobody", "--"]
            shutil.chown(self._folder, "nobody")

    def __enter__(self):
        (secret := self._folder / "password").write_text(PASSWORD)
        secret.chmod(0o644)
        login = ("-U", "autopu", "--auth=scram-sha-256", f"--pwfile={secret}")
        self._run("initdb", *login, "--no-sync", "--no-locale", "-E", "UTF8")
        with (self._folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self._configure()
        self.start()
        return self

    @contextmanager
    def replica(self):
        """A read-only server that streams from this one."""
        other = Postgres(self.host, self._outer_prefix, durable=self._durable)
        try:
            source = ("-h", self._folder, "-p", str(self.port), "-U", "autopu")
            other._run("pg_basebackup", *source, "-R", "--checkpoint=fast", "--no-sync")
            other._configure()
            other.start()
            yield other
        finally:
            other.__exit__()

    def has_replayed(self, primary):
        [(written,)] = primary.sql("SELECT pg_current_wal_lsn()")
        return self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0][0]

    def stop_streaming(self):
        """From now on, this replica falls behind."""
        self.sql("ALTER SYSTEM SET primary_conninfo = ''")
        self.sql("SELECT pg_reload_conf()")

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def _configure(self):
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '{self.host}'\nport = {self.port}\n"
                f"unix_socket_directories = '{self._folder}'\nfsync = {self._durable}\n"
            )

    def __exit__(self, *exception):
        if (self._folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [*self._prefix, self._programs / program, "-D", "data", *arguments]
        settings = os.environ | {"PGPASSWORD": PASSWORD}
        subprocess.run(
            command, cwd=self._folder, env=settings, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        self._run("pg_ctl", "start", "--wait", "-l", "log")

    def crash(self):
        """Stop with no checkpoint and no goodbye, so that the next start runs crash recovery."""
        self._run("pg_ctl", "stop", "--wait", "-m", "immediate")

    def sql(self, statement, url="postgres"):
        """Run a statement in the database that `url` names."""
        name = url.rpartition("/")[2]
        login = {"user": "autopu", "password": PASSWORD, "dbname": name, "port": self.port}
        with closing(psycopg2.connect(host=str(self._folder), **login)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        """The URL of an empty database."""
        self.sql(f"CREATE DATABASE {(name := next(self._names))} {options}")
        return f"postgresql://autopu:{quote(PASSWORD, safe='')}@{self.host}:{self.port}/{name}"

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def by_socket(self, url):
        """The same database through a file, which no network namespace hides."""
        return f"{url}?host={self._folder}&port={self.port}"

    def by_encoded_socket(self, url):
        return url.replace(f"@{self.host}:", f"@{quote(str(self._folder), safe='')}:")

    def or_else(self, other, url):
        """A URL with both hosts, of which a client finds the one that takes writes."""
        return url.replace(f":{self.port}/", f":{self.port},{other.host}:{other.port}/")

    def connections(self, url):
        name = url.rpartition("/")[2]
        clients = f"datname = '{name}' AND backend_type = 'client backend'"
        return self.sql(f"SELECT count(*) FROM pg_stat_activity WHERE {clients}")[0][0]
