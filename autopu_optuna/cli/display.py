"""Results go to stdout, and all else to stderr. A user's text is shown as text."""

import io
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from autopu_optuna.urls import without_urls

if TYPE_CHECKING:
    from autopu_optuna.ensemble.resources import Resources
    from autopu_optuna.workers.status import SearchProgress

_STARTING = "starting workers; the first run compiles them"
_LOG_LINE_SECONDS = 10


def printable(text: str) -> str:
    """Control characters as escapes, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def escape_what_cannot_be_encoded() -> None:
    """Have stdout write a character that its encoding lacks as an escape, as stderr does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(line: str) -> None:
    print(printable(without_urls(line, sys.argv)), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def result(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


class _Stderr(logging.Handler):
    """Looks up stderr for each record, because the progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            say(line)


def show_logs(level: int = logging.WARNING) -> None:
    logger = logging.getLogger("autopu_optuna")
    logger.handlers = [_Stderr()]
    logger.setLevel(level)


@contextmanager
def progress_bar(resources: "Resources") -> Iterator[Callable[["SearchProgress"], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    text = rich.TextColumn("{task.description}", markup=False)
    bar = rich.Progress(rich.BarColumn(), text, console=console, disable=not console.is_terminal)
    task = bar.add_task(_STARTING, total=None)
    first: tuple[float, int] | None = None
    next_line = 0.0

    def show(state: "SearchProgress") -> None:
        nonlocal first, next_line
        if not state.budget:
            bar.update(task, description="ranking")
            return
        now = time.monotonic()
        if not (console.is_terminal or first or state.finished):
            say(_STARTING)
        first = first or (now, state.finished)
        line = _describe(state, state.finished - first[1], now - first[0], resources.remaining)
        bar.update(task, completed=state.finished, total=state.budget, description=line)
        if not console.is_terminal and now >= next_line:
            next_line = now + _LOG_LINE_SECONDS
            say(line)

    with bar:
        yield show


def _describe(state: "SearchProgress", done: int, elapsed: float, remaining: float) -> str:
    parts = [f"{state.finished}/{state.budget} trials"]
    if state.best is not None:
        parts.append(f"best score {state.best:.4f}")
    if done:
        left = min((state.budget - state.finished) * elapsed / done, remaining)
        parts.append(f"{timedelta(seconds=max(0, round(left)))} left")
    return ", ".join(parts)
