"""`autopu worker`, `status` and `dashboard`."""

import json
import signal
import socket
import sys

import pytest

from autopu_optuna.cli import display, main
from autopu_optuna.workers import runners
from tests.postgres import free_port
from tests.service.harness import AUTOPU, process, status, submit, wait_for, work
from tests.service.objectives import no_warm_up
from tests.signalling import signalled


@pytest.fixture
def autopu(monkeypatch, capsys):
    """Runs the command in this process, and returns its exit status, stdout and stderr."""
    monkeypatch.setattr(display, "show_logs", lambda *level: None)
    monkeypatch.setitem(runners.Pool.__init__.__kwdefaults__, "warm_up", no_warm_up)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["autopu", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize("command", ["worker", "status", "dashboard"])
def test_a_wrong_url_is_one_line_without_the_password(autopu, postgres, postgres_url, command):
    for wrong, reason in [
        (postgres_url.replace("s3cr3t", "s3cr3t-not"), "password authentication failed"),
        (postgres_url + "x", "does not exist"),
        (postgres_url.replace(f":{postgres.port}/", f":{free_port()}/"), "refused"),
        (postgres_url + "?colour=red", "colour"),
        (postgres_url + "?port=none", "cannot be read"),
        (postgres_url.replace("://", ":///"), "cannot be read"),
    ]:
        code, out, err = autopu(command, "--storage", wrong)
        assert (code, out, err.count("\n")) == (2, "", 1)
        assert reason in err
        assert "s3cr3t" not in err


@pytest.mark.parametrize("command", ["worker", "status"])
def test_a_wrong_study_name_lists_the_right_ones(autopu, postgres_url, command):
    submit(postgres_url, "right")
    for name in ("wrong", "\udcff"):
        code, _, err = autopu(command, "--storage", postgres_url, "--study", name)
        assert (code, err.count("\n")) == (2, 1)
        assert "its studies: 'right'" in err
        assert "s3cr3t" not in err


def test_a_mistyped_folder_is_not_created(autopu, tmp_path):
    assert autopu("worker", "--storage", tmp_path / "typo")[0] == 2
    assert not (tmp_path / "typo").exists()


def test_a_port_in_use_is_explained(autopu, sqlite_url):
    submit(sqlite_url)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, _, err = autopu("dashboard", "--storage", sqlite_url, "--port", port)
    assert code == 2
    assert "choose another --host or --port" in err


def test_status_and_export_show_an_unfinished_study(autopu, postgres_url, tmp_path):
    submit(postgres_url, trials=2)
    assert autopu("worker", "--storage", postgres_url, "--study", "s")[0] == 0
    submit(postgres_url, trials=9)
    assert "s: waiting, 2/9 trials" in autopu("status", "--storage", postgres_url)[1]
    (listed,) = json.loads(autopu("status", "--storage", postgres_url, "--json")[1])
    assert autopu("export", "--storage", postgres_url, "--out", tmp_path)[0] == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["trials"], summary["best"]["score"]) == (2, listed["best"]["score"])


def test_sigterm_stops_a_worker_even_if_it_strikes_in_a_finaliser(postgres_url):
    submit(postgres_url, trials=9)
    arguments = ("worker", "--storage", postgres_url, "--study", "s")
    done = signalled(signal.SIGTERM, "in a finaliser", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    assert status(postgres_url)["running"] == 0
    assert status(postgres_url)["waiting"]


def test_ctrl_c_stops_a_busy_worker_cleanly(postgres_url):
    submit(postgres_url, population=300, trials=300)
    work(postgres_url, stop=lambda: status(postgres_url)["waiting"])
    # A shell that runs the tests in the background hands down an ignored SIGINT.
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with process([*AUTOPU, "worker", "--storage", postgres_url], **heeding) as worker:
        wait_for(lambda: status(postgres_url)["running"])
        worker.send_signal(signal.SIGINT)
        _, err = worker.communicate()  # Returns only once the runners have closed stderr too.
    assert worker.returncode == 130
    assert "Traceback" not in err
    assert "s3cr3t" not in err
    assert status(postgres_url)["running"] == 0
