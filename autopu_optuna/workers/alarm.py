"""One wait for whatever wakes a worker: a runner's result, new work, or the time."""

import selectors
import socket
from contextlib import suppress

from autopu_optuna.storage.database import Database


class Alarm:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._heard, self._rung = socket.socketpair()  # Windows can wait only on sockets.
        self._heard.setblocking(False)
        self._rung.setblocking(False)

    def close(self) -> None:
        self._heard.close()
        self._rung.close()

    def ring(self, *_: object) -> None:
        """End the wait, from any thread."""
        with suppress(OSError):  # It has rung already, or the worker has ended.
            self._rung.send(b"!")

    def wait(self, seconds: float, *, for_work: bool) -> set[str]:
        """With `for_work`, an announcement of work ends the wait too. Returns their study keys."""
        if for_work and (announced := self._database.announcements()):
            return announced
        with selectors.DefaultSelector() as selector:
            selector.register(self._heard, selectors.EVENT_READ)
            if for_work and (link := self._database.socket()) is not None:
                selector.register(link, selectors.EVENT_READ)
            selector.select(seconds)
        with suppress(BlockingIOError):
            self._heard.recv(4096)
        return self._database.announcements() if for_work else set()
