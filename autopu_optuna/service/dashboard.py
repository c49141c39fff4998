"""optuna-dashboard behind a guard: read-only unless asked, and never open to a network unasked."""

import base64
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Iterable
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from autopu_optuna.errors import InputError
from autopu_optuna.service.database import Database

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
        try:
            credentials = base64.b64decode(header.removeprefix("Basic "), validate=True)
        except ValueError:
            return False
        return hmac.compare_digest(credentials.partition(b":")[2], os.fsencode(self._password))


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64


class _IPv6Server(_Server):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *status: Any) -> None:
        """The page polls, so a line for each request would bury real errors."""


def check_exposure(host: str, password: str | None) -> None:
    if not password and not is_loopback(host):
        raise InputError(f"other machines could reach {host!r}: set {PASSWORD_VARIABLE} first")


def dashboard_server(
    database: Database, host: str, port: int, password: str | None, *, writable: bool
) -> WSGIServer:
    """A bound server, ready for `serve_forever`."""
    from optuna_dashboard import wsgi

    check_exposure(host, password)
    try:
        server = (_IPv6Server if ":" in host else _Server)((host, port), _QuietHandler)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error}; choose another --host or --port"
        ) from None
    app = wsgi(database.optuna_storage())
    server.set_app(Guard(app, password=password or None, writable=writable))
    return server
