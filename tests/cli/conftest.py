import logging
import signal
import sys

import pytest

from autopu_optuna.cli import main
from autopu_optuna.workers.runners import Pool


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command in this process, which spares its start-up: (status, stdout, stderr)."""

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
