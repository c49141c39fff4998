"""Ctrl-C and SIGTERM both stop a command, through a KeyboardInterrupt."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from autopu_optuna.cli import display

_RESEND_SECONDS = 0.05


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt(number)


def _signal_self(number: int) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)  # There `os.kill` would end the process on the spot.
    else:
        os.kill(os.getpid(), number)  # This also ends the main thread's wait.


@contextmanager
def interruptible() -> Iterator[None]:
    """Python drops an exception that strikes inside a finaliser, so that signal is sent again."""
    report = sys.unraisablehook

    def resend(dropped: "sys.UnraisableHookArgs") -> None:
        if not isinstance(error := dropped.exc_value, KeyboardInterrupt):
            report(dropped)
            return
        number = error.args[0] if error.args else signal.SIGINT
        # A moment later, because this hook drops exceptions too.
        timer = threading.Timer(_RESEND_SECONDS, _signal_self, (number,))
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, _interrupt)
    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = report


@contextmanager
def until_terminated() -> Iterator[None]:
    """SIGTERM is how a service is asked to stop, so it ends one with status 0."""
    terminated = False

    def terminate(number: int, frame: FrameType | None) -> None:
        nonlocal terminated
        terminated = True
        _interrupt(number, frame)

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except (KeyboardInterrupt, ImportError):  # A compiled module turns the one into the other.
        if not terminated:
            raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN if terminated else before)
    if terminated:
        display.say("Stopped.")
