"""Database URLs, for a storage and for a query. No message here repeats any part of one."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlencode

from autopu_optuna.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

_POSTGRES = ("postgres", "postgresql", "postgresql+psycopg2", "postgresql+psycopg")
# A scheme, even with a slip in its ://. A Path drops one of the slashes.
_SCHEME = re.compile(r".*://|\s*\w[\w+]+:/|\s*postgres[\w+]*(:|//)", re.IGNORECASE)
_LOGIN = re.compile(r":.*@|password\s*=", re.IGNORECASE | re.DOTALL)
_PATH_START = re.compile(r"[A-Za-z]:[\\/]|[.~]{0,2}[\\/](?!/)|//[^:/]*/")  # C:\, ./, \\share
# libpq takes a list of hosts, and a socket's folder, where SQLAlchemy takes one host's name.
_HOST_LIST = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^/?@]*[,%][^/?@]*)([/?][^@]*)?")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]*))(?::(\d*))?")


def is_url(source: str | os.PathLike[str]) -> bool:
    """Anything that could hold a password counts, so that no message repeats it as a path."""
    text = os.fspath(source)
    has_login = isinstance(source, str) and _LOGIN.search(text) and not _PATH_START.match(text)
    return bool(_SCHEME.match(text) or has_login) and not os.path.exists(text)


def parse_url(text: str, cure: str) -> "URL":
    """The URL of a PostgreSQL database or an SQLite file. `cure` ends the error for any other."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    # A second @ would move part of the password into the host's name, which messages show.
    if text.count("@") > 1 and not text.startswith("sqlite"):
        raise InputError("the URL has more than one @: write @ in a password as %40")
    try:
        url = make_url(_with_hosts_as_options(text))
        if url.drivername != "sqlite":
            text.encode()  # Fails on bytes that were no text, which the driver cannot send.
    except (ArgumentError, ValueError):
        url = None  # The error is raised below, so that it carries no trace of this one's text.
    if url is None or "\0" in unquote(text):
        raise InputError(f"the URL cannot be read: {cure}")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    if url.drivername not in _POSTGRES:
        raise InputError(f"the URL names no PostgreSQL database and no SQLite file: {cure}")
    if _is_garbled(text, url):
        raise InputError(f"the URL cannot be read: {cure}")
    return _with_a_port_for_each_host(url).set(drivername="postgresql+psycopg2")


def without_urls(message: str, arguments: Iterable[str]) -> str:
    """Hide the arguments that may hold a password, as one given in the wrong place is repeated."""
    for argument in arguments:
        text = argument.partition("=")[2] if argument.startswith("--") else argument
        if is_url(text) and (text.count(":") > 1 or _LOGIN.search(text)):
            for shown in (text, str(PurePath(text))):
                message = message.replace(shown, "<URL>").replace(repr(shown)[1:-1], "<URL>")
    return message


def sqlite_uri(file: PurePath) -> str:
    """For an absolute path. `as_uri` makes a Windows share's server a host, which SQLite bars."""
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{path}" if path.startswith("/") else f"file:///{path}"


def _with_hosts_as_options(text: str) -> str:
    """`//a:1,b:2/db` as `///db?host=a,b&port=1,2`. Raises ValueError on a port that is none."""
    if not (parts := _HOST_LIST.fullmatch(text)):
        return text
    start, hosts, rest = parts.groups("")
    found = [_HOST.fullmatch(host) for host in hosts.split(",")]
    if not all(found):
        raise ValueError("a port is no number")
    options = {"host": ",".join(unquote(each[1] or each[2]) for each in found if each)}
    if any(ports := [each[3] or "" for each in found if each]):
        options["port"] = ",".join(ports)
    return f"{start}{rest}{'&' if '?' in rest else '?'}{urlencode(options)}"


def _with_a_port_for_each_host(url: "URL") -> "URL":
    """libpq lets one port stand for all, and SQLAlchemy does not."""
    hosts, port = url.query.get("host"), url.query.get("port")
    if isinstance(hosts, str) and isinstance(port, str) and "," not in port:
        return url.update_query_dict({"port": ",".join([port] * len(hosts.split(",")))})
    return url


def _is_garbled(text: str, url: "URL") -> bool:
    """Whether a slip, such as a third slash, put the password in a part that messages show."""
    values = [str(value) for name, value in url.query.items() if not name.endswith("password")]
    names = [url.username or "", url.database or "", *url.query]
    # In `//host:5432/db?password=a@b`, all between the colon and the @ is taken for a password.
    parts = " ".join([url.password or "", url.host or "", *names, *values])
    return (
        "password=" in parts.lower()
        or ("@" in text and url.username is None)
        or (url.password is None and any(":" in name for name in names))
    )
