"""Starting runners, on Windows too as far as another system can tell."""

import errno
import io
import os
import subprocess
import sys

import pytest

from autopu_optuna import resources
from autopu_optuna.errors import AutoPUError
from autopu_optuna.workers import child, runners
from autopu_optuna.workers.runners import Pool, runner_count
from tests.service.objectives import endless_warm_up, no_warm_up, stdin_is_null


def test_a_runner_does_not_listen_on_stdin():
    with Pool(1, warm_up=no_warm_up) as pool:
        assert pool.runners[0].call(stdin_is_null).result()


def test_a_runner_that_never_gets_ready_is_given_up(monkeypatch):
    monkeypatch.setattr(runners, "_START_SECONDS", 0.2)
    with (
        Pool(1, warm_up=endless_warm_up) as pool,
        pytest.raises(AutoPUError, match=r"could not start.*not ready after 0\.2 s"),
    ):
        pool.wait_until_warm()


def test_on_windows_a_runner_gets_its_own_group_by_a_flag(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    assert runners._own_process_group() == {"creationflags": 0x200}


def test_only_a_dead_pipe_is_passed_over():
    class Failing(io.BytesIO):
        def write(self, content):
            raise OSError(code, os.strerror(code))

    for code in (errno.EPIPE, errno.EINVAL):  # noqa: B007
        child.send(Failing(), "message")
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        child.send(Failing(), "message")


@pytest.fixture
def large_host(monkeypatch, tmp_path):
    """64 cores, and control groups under the folder that this returns."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sysconf", lambda name: 2**20)
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return tmp_path


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "12"}, 3),
        ({"SLURM_CPUS_ON_NODE": "12", "SLURM_MEM_PER_NODE": "3000"}, 5),
        ({"SLURM_CPUS_ON_NODE": "12", "SLURM_MEM_PER_CPU": "10"}, 1),
    ],
)
def test_all_cores_means_those_of_the_job(large_host, monkeypatch, variables, count):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert runner_count("--workers", -1) == count


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu:/\n4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_memory_is_the_least_that_a_control_group_allows(large_host, own, file):
    (large_host / "own").write_text(own)
    (large_host / file).with_name("step").mkdir(parents=True)
    (large_host / file).write_text("2000000000\n")
    ((large_host / file).with_name("step") / "memory.max").write_text("max\n")
    assert resources.usable_memory() == 2_000_000_000
