"""Today's code gives the release's trials, scores and rankings.

Last digits differ between CPUs, so the release is taken from git and run on this machine.
"""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.made_up import autopu, environment
from tests.programs import need
from tests.release import program

pytestmark = [pytest.mark.xdist_group("release"), pytest.mark.timeout(900)]
RELEASE = "9f9a2f3"
ROOT = Path(__file__).parents[2]


def released_source():
    """In a lasting folder, so that its kernels are compiled only once."""
    folder = ROOT / ".numba_cache" / f"release-{RELEASE}"
    if not folder.exists():
        command = ["git", "-C", ROOT, "archive", RELEASE, "autopu_optuna"]
        archive = shutil.which("git") and subprocess.run(command, capture_output=True).stdout
        need(archive, f"git, with commit {RELEASE},")
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(partial := folder.with_suffix(".part"), filter="data")
        partial.rename(folder)
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The folder of the release's half-finished studies, and what it made of each search."""
    folder, variables = tmp_path_factory.mktemp("release"), environment()
    variables["PYTHONPATH"] = str(released_source())
    subprocess.run([sys.executable, program.__file__, folder], env=variables, check=True)
    return folder, json.loads((folder / "seen.json").read_text())


def assert_same(seen, expected):
    assert set(seen.pop("keys")) >= set(expected["keys"])
    assert seen == {key: value for key, value in expected.items() if key != "keys"}


def status(storage):
    [study] = json.loads(autopu("status", "--storage", storage, "--json").stdout)
    return study


@pytest.mark.parametrize("name", program.SEARCHES)
def test_a_search_is_the_released_one(released, name):
    assert_same(program.observe(name), released[1][name])


@pytest.mark.parametrize("name", program.RESUMED)
def test_a_half_finished_study_resumes_to_the_same_end(released, name, tmp_path):
    storage = shutil.copytree(released[0] / name, tmp_path / name)
    before = status(storage)
    assert 0 < before["complete"] < before["trial_budget"]
    assert before["waiting"]
    assert_same(program.observe(name, storage=storage), released[1][name])
    after = status(storage)
    assert (after["study"], after["state"], after["reproducible"]) == (
        before["study"],
        "finished",
        True,
    )
