import os
from pathlib import Path

# Set before numba loads, and inherited by every process that a test starts. Bounds-checked
# kernels get a cache of their own, because numba's cache key ignores that switch.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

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
