"""`work`, alone and on a real Dask cluster. `studies/engines.py` runs Slurm."""

import os
import subprocess
import sys

import pytest

from autopu_optuna import InputError, work
from tests.service.harness import dask_script, status, submit


@pytest.mark.slow
def test_the_manuals_dask_recipe_finishes_every_study(postgres_url, tmp_path):
    for name in "ab":
        submit(postgres_url, name, trials=8)
    (script := tmp_path / "on_dask.py").write_text(dask_script())
    settings = os.environ | {"AUTOPU_STORAGE": postgres_url}
    subprocess.run([sys.executable, script], env=settings, check=True, timeout=250)
    assert [status(postgres_url, name)["complete"] for name in "ab"] == [8, 8]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({"n_jobs": 0}, "n_jobs"), ({"study": "typo"}, "its studies: 's'"), ({"study": 3}, "study")],
)
def test_a_bad_argument_is_named(sqlite_url, arguments, said):
    submit(sqlite_url)
    with pytest.raises(InputError, match=said):
        work(sqlite_url, **arguments)
