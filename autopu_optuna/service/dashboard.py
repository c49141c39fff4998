"""optuna-dashboard behind a guard: read-only unless asked, and never open to a network unasked."""

import hmac
import ipaddress
import logging
import os
import re
import socket
import threading
from collections.abc import Iterable
from typing import Any, Self
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import bottle
from waitress import create_server, wasyncore

from autopu_optuna.errors import InputError
from autopu_optuna.service.dashboard_pages import ReadOnlyNotice, StudyProgress
from autopu_optuna.storage.database import Database

PASSWORD_VARIABLE = "AUTOPU_DASHBOARD_PASSWORD"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: WSGIApplication, *, password: str | None, writable: bool) -> None:
        self._app = app
        self._password = password
        self._writable = writable

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if refusal := self._refusal(environ):
            status, reason = refusal
            headers = [("Content-Type", "application/json")]
            if status.startswith("401"):
                headers.append(("WWW-Authenticate", 'Basic realm="autopu", charset="UTF-8"'))
            start_response(status, headers)
            return [f'{{"reason": "{reason}"}}'.encode()]
        return self._app(environ, start_response)

    def _refusal(self, environ: WSGIEnvironment) -> tuple[str, str] | None:
        host = environ.get("HTTP_HOST", "")
        if self._password is None:
            # A web page can point its own name at 127.0.0.1, but cannot hide that name.
            if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
                return "403 Forbidden", f"Set {PASSWORD_VARIABLE} to serve under another name."
        elif not self._knows_password(environ.get("HTTP_AUTHORIZATION", "")):
            return "401 Unauthorized", "Give the dashboard's password, with any user name."
        if environ["REQUEST_METHOD"] in ("GET", "HEAD"):
            return None
        if not self._writable:
            return "403 Forbidden", "This dashboard is read-only. Start it with --writable."
        if str(environ.get("HTTP_ORIGIN", host)).rpartition("://")[2] != host:
            return "403 Forbidden", "Another site may not change a study."
        return None

    def _knows_password(self, header: str) -> bool:
        assert self._password is not None
        given = bottle.parse_auth(header)
        return bool(given) and hmac.compare_digest(given[1].encode(), os.fsencode(self._password))


class Server:
    """waitress, in a loop that can be stopped. Its own loop would swallow an interrupt."""

    def __init__(self, app: WSGIApplication, listener: socket.socket) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is no fault.
        self.server_port: int = listener.getsockname()[1]
        self._sockets: dict[int, Any] = {}
        self._waitress = create_server(app, self._sockets, sockets=[listener], threads=8)
        self._stopping, self._serving = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._waitress.task_dispatcher.shutdown()
        wasyncore.close_all(self._sockets)

    def serve_forever(self, poll_seconds: float = 0.5) -> None:
        with self._serving:
            while not self._stopping.is_set():
                wasyncore.loop(poll_seconds, use_poll=True, map=self._sockets, count=1)

    def shutdown(self) -> None:
        """From another thread: returns once `serve_forever` has."""
        self._stopping.set()
        with self._serving:
            pass


def check_exposure(host: str, password: str | None) -> None:
    if not password and not is_loopback(host):
        raise InputError(f"other machines could reach {host!r}: set {PASSWORD_VARIABLE} first")


def dashboard_server(
    database: Database, host: str, port: int, password: str | None, *, writable: bool
) -> Server:
    """A bound server, ready for `serve_forever`."""
    from optuna_dashboard import wsgi

    check_exposure(host, password)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error}; choose another --host or --port"
        ) from None
    app = wsgi(storage := database.optuna_storage())
    app.install(StudyProgress(database.location, storage))
    if not writable:
        app.install(ReadOnlyNotice())
    return Server(Guard(app, password=password or None, writable=writable), listener)
