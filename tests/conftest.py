import logging
import os
import signal
import sys
from pathlib import Path

# Set before numba loads, and inherited by every process that a test starts. Bounds-checked
# kernels get a cache of their own, because numba's cache key ignores that switch.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
# Without cached bytecode, each process that a test starts would take a second longer.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from tests.postgres import Postgres, programs  # noqa: E402
from tests.programs import need  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _kernels(worker_id):
    """The test processes share the compiling of the kernels."""
    if worker_id != "master":
        from autopu_optuna.workers.jobs import warm_up

        warm_up()


@pytest.fixture(scope="session")
def postgres():
    need(programs(), "PostgreSQL's server (initdb, in `pg_config --bindir`)")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    yield (made := postgres.new_database())
    postgres.drop(made)


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command in this process, which spares its start-up: (status, stdout, stderr)."""
    from autopu_optuna.cli import main
    from autopu_optuna.workers.runners import Pool

    close = Pool.close

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["autopu", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    # The next command takes over the runners, which take seconds to start.
    monkeypatch.setattr(Pool, "close", lambda pool, keep=True: close(pool))
    monkeypatch.delenv("AUTOPU_STORAGE", raising=False)
    monkeypatch.setattr(logging.getLogger("autopu_optuna"), "handlers", [])
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
