"""optuna-dashboard, with a progress bar on each page. It is read-only unless asked."""

import gzip
import hashlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import bottle

from autopu_optuna.storage.database import Database
from autopu_optuna.web.dashboard_studies import StudyAnswers, View, progress_lines
from autopu_optuna.web.guard import Server, guarded_server

_ADDITIONS = """<body>
<link rel="stylesheet" href="/autopu/dashboard.css">
<script defer src="/autopu/dashboard.js"></script>
<footer id="autopu"><div id="autopu-progress" role="status"></div>{notice}</footer>"""
_READ_ONLY_NOTICE = """<p id="autopu-read-only" role="note">
This dashboard is read-only. To change studies, start it with --writable.</p>"""


def dashboard_server(
    database: Database, host: str, port: int, password: str | None, *, writable: bool
) -> Server:
    """A bound server, ready for `serve_forever`."""
    from optuna_dashboard import wsgi

    location, storage = database.location, database.optuna_storage()
    app = wsgi(storage)
    app.install(StudyAnswers(location, storage))
    app.install(_page_plugin(writable))
    # Bottle tries a fixed path before the stock route for all static files.
    app.get("/static/bundle.js", callback=_send_bundle)
    app.get("/autopu/<name:re:dashboard\\.(?:css|js)>", callback=_send_own_file)
    app.get("/autopu/progress", callback=lambda: progress_lines(location, storage, None))
    app.get(
        "/autopu/progress/<study_id:int>",
        callback=lambda study_id: progress_lines(location, storage, study_id),
    )
    return guarded_server(app, host, port, password, writable=writable)


def _page_plugin(writable: bool) -> Callable[[View], View]:
    """A bottle plugin that puts our additions in the stock page."""
    additions = _ADDITIONS.format(notice="" if writable else _READ_ONLY_NOTICE).encode()

    def plugin(view: View) -> View:
        def with_additions(**arguments: Any) -> Any:
            if not bottle.request.path.startswith("/dashboard"):
                return view(**arguments)
            # A browser's copy may come from a writable dashboard at the same address.
            for header in ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE", "HTTP_RANGE"):
                bottle.request.environ.pop(header, None)
            page = view(**arguments)
            if bottle.request.method == "GET":
                with page.body as file:
                    page.body = file.read().replace(b"<body>", additions, 1)
            for header in ("Content-Length", "ETag", "Last-Modified"):
                page.headers.pop(header, None)
            return page

        return with_additions

    return plugin


def _send_own_file(name: str) -> bottle.HTTPResponse:
    return bottle.static_file(name, Path(__file__).parent, headers={"Cache-Control": "no-cache"})


def _send_bundle() -> bottle.HTTPResponse:
    zipped, tag = _mended_bundle()
    headers = {"Content-Type": "text/javascript; charset=UTF-8", "ETag": tag}
    headers |= {"Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if bottle.request.get_header("If-None-Match") == tag:
        return bottle.HTTPResponse(status=304, headers=headers)
    if "gzip" in bottle.request.get_header("Accept-Encoding", ""):
        return bottle.HTTPResponse(zipped, headers=headers | {"Content-Encoding": "gzip"})
    return bottle.HTTPResponse(gzip.decompress(zipped), headers=headers)


@cache
def _mended_bundle() -> tuple[bytes, str]:
    """optuna-dashboard's script, zipped, and its ETag.

    In version 0.21, Smart Selection reads the first trial of a study that has none, and the error
    blanks the page for good. A version without that expression is left as it is.
    """
    stock = files("optuna_dashboard").joinpath("public/bundle.js").read_bytes()
    mended = stock.replace(b".trials[0].artifacts", b".trials[0]?.artifacts")
    return gzip.compress(mended, compresslevel=1), f'"{hashlib.sha256(mended).hexdigest()}"'
