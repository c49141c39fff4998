"""A user who may not write to the results, or to the installed package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autopu_optuna
from tests.programs import need
from tests.service.harness import AUTOPU, ROOT, submit, work


def run_unprivileged(*command, **options):
    """Root gives up its right to ignore permissions."""
    if os.geteuid() == 0:
        setpriv = need(shutil.which("setpriv"), "setpriv")
        command = (setpriv, "--bounding-set=-dac_override", *command)
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_read_only_folder_shows_its_status_in_any_terminal(tmp_path):
    submit(folder := tmp_path / "a 100% #", "遺伝子", trials=2)
    work(folder, "遺伝子")
    before = sorted(folder.iterdir())
    (folder / "study.db").chmod(0o444)
    folder.chmod(0o555)
    settings = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = run_unprivileged(*AUTOPU, "status", "--storage", folder, env=settings)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(r"\u907a\u4f1d\u5b50: finished, 2/2 trials")
    assert sorted(folder.iterdir()) == before


def test_kernels_run_with_no_writable_cache(tmp_path):
    package = Path(autopu_optuna.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__py*"))
    for folder in (tmp_path, copy / "classifiers/kernels"):
        folder.chmod(0o555)
    program = (
        "import numpy as np; from autopu_optuna import AutoPUClassifier;"
        f"AutoPUClassifier.load({str(ROOT / 'tests/fixtures/format-1/every-kind.autopu')!r});"
        "from autopu_optuna.classifiers.kernels import distances;"
        "distances.distances_to_kernel(cell := np.ones((1, 1)), 1.0); print(cell.item())"
    )
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"), str(tmp_path / "no"))
    done = run_unprivileged(sys.executable, "-c", program, cwd=tmp_path, env=os.environ | nowhere)
    assert done.stderr.count("\n") == 1
    assert "set NUMBA_CACHE_DIR" in done.stderr
    assert float(done.stdout) == pytest.approx(0.36787944)
