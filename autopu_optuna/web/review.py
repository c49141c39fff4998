"""The review app's routes. `guard.guarded_server` serves it."""

import json
import logging
import tempfile
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import bottle
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.project.reviewing import Decision, Review
from autopu_optuna.report.checking import CHECKS_FILE, checks_columns
from autopu_optuna.report.page import REPORT_FILE, write_report
from autopu_optuna.report.summary import summarise
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.tables import write_csv
from autopu_optuna.tables.check_history import checked_name
from autopu_optuna.tables.row_keys import key_of
from autopu_optuna.web.review_views import Json, Views

log = logging.getLogger(__name__)

_ASSETS = {
    "/": ("review.html", "text/html"),
    "/review.css": ("review.css", "text/css"),
    "/review.js": ("review.js", "text/javascript"),
    "/review_outbox.js": ("review_outbox.js", "text/javascript"),
    "/review_drawing.js": ("review_drawing.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LARGEST_BODY = 1_000_000
_LONGEST_NOTE = 2_000  # review.html has it too.

_Row = Annotated[str, Field(pattern=r"^r[0-9a-f]{16}$")]


class _FromPage(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    project: str
    page: Annotated[str, Field(pattern=r"^[0-9a-z]{1,32}$")]


class _Check(_FromPage):
    """As `Decision`."""

    serial: Annotated[int, Field(ge=0, lt=10**9)]
    row: _Row
    result: bool | None
    by: str
    note: Annotated[str, Field(max_length=_LONGEST_NOTE)] = ""
    seen: int = 0
    settles: bool = False


class _Wanted(_FromPage):
    """As `Review.offer`. `shown` is the row on the screen."""

    shown: _Row | None = None
    held: Annotated[list[_Row], Field(max_length=20)] = []
    passed: list[_Row] = []


class _Search(BaseModel):
    query: str = ""
    among: Literal["checked", "disputed", "all"] = "all"
    limit: Annotated[int, Field(ge=1)] = 50


class _Lookup(BaseModel):
    row: _Row


Body = TypeVar("Body", bound=_FromPage)


def review_app(review: Review, name: str | None) -> bottle.Bottle:
    """`name` is who checks, or None for the page to ask."""
    app = bottle.Bottle()
    app.install(_with_reasons_for_errors)
    app.default_error_handler = _error_as_json
    app.add_hook("after_request", lambda: bottle.response.headers.update(_HEADERS))
    for path in _ASSETS:
        app.get(path, callback=_asset)

    @app.get("/api/project")
    def project() -> Json:
        title = review.ranking.latest.result.study.table.source or review.name
        return {"project": review.project_key, "title": title, "name": name}

    @app.post("/api/next")
    def next_rows() -> Json:
        wanted = _body(_Wanted, review)
        held, passed = [*map(key_of, wanted.held)], {*map(key_of, wanted.passed)}
        offer = review.offer(wanted.page, held, passed)
        views, shown = Views(review, review.opinions()), None
        if wanted.shown is not None and views.has_row(key := key_of(wanted.shown)):
            shown = views.row(key) | {"is_taken": key in offer.taken}
        # An update may have come in since the offer, without one of its rows.
        ready = [views.row(key) for key in offer.ready if views.has_row(key)]
        return {"shown": shown, "ready": ready, "progress": views.progress()}

    @app.post("/api/check")
    def check() -> Json:
        given = _body(_Check, review)
        key, by = key_of(given.row), checked_name(given.by)
        decision = Decision(
            given.page, given.serial, key, given.result, by, given.note, given.seen, given.settles
        )
        opinions = review.decide(decision)
        return {"is_disputed": key in opinions.disputed}

    @app.post("/api/leave")
    def leave() -> Json:
        review.release(_body(_FromPage, review).page)
        return {}

    @app.get("/api/row")
    def row() -> Json:
        key = key_of(_Lookup.model_validate(_query()).row)
        return Views(review, review.opinions()).row(key)

    @app.get("/api/search")
    def search() -> Json:
        wanted = _Search.model_validate(_query())
        return Views(review, review.opinions()).search(wanted.query, wanted.among, wanted.limit)

    @app.get(f"/{CHECKS_FILE}")
    def checks_file() -> bytes:
        result = replace(review.ranking.latest.result, history=review.opinions().history)

        def write(path: Path) -> None:
            for warning in write_csv(path, checks_columns(result)):
                log.warning("%s", warning)

        return _download(CHECKS_FILE, "text/csv", write)

    @app.get(f"/{REPORT_FILE}")
    def report_file() -> bytes:
        with review.ranking.whole_result() as result:
            summary = summarise(result, None)
            return _download(REPORT_FILE, "text/html", lambda to: write_report(to, summary, result))

    return app


def _asset() -> bytes:
    name, kind = _ASSETS[bottle.request.route.rule]
    bottle.response.content_type = f"{kind}; charset=utf-8"
    return files("autopu_optuna.web").joinpath(name).read_bytes()


def _download(name: str, kind: str, write: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, name))
        content = Path(folder, name).read_bytes()
    bottle.response.content_type = f"{kind}; charset=utf-8"
    bottle.response.set_header("Content-Disposition", f'attachment; filename="{name}"')
    return content


def _query() -> dict[str, str]:
    try:
        return dict(bottle.request.query.decode())
    except UnicodeError:
        raise InputError("the address cannot be read: encode its query as UTF-8") from None


def _body(model: type[Body], review: Review) -> Body:
    request = bottle.request
    # A form on another site cannot send this type.
    if request.content_type.partition(";")[0] != "application/json":
        raise bottle.HTTPError(415, "Send the request as application/json.")
    content = request.body.read(_LARGEST_BODY + 1)
    if len(content) > _LARGEST_BODY:
        raise bottle.HTTPError(413, f"Send at most {_LARGEST_BODY:,} bytes.")
    body = model.model_validate_json(content)
    if body.project != review.project_key:
        raise bottle.HTTPError(
            409, "This address now serves another project: start the earlier one again, or reload."
        )
    return body


def _with_reasons_for_errors(route: Callable[[], Any]) -> Callable[[], Any]:
    """The page gives up on a check that gets 400, and sends it again after any other status."""

    def answer() -> Any:
        try:
            return route()
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the request"
            raise bottle.HTTPError(400, f"{field}: {first['msg']}") from None
        except AutoPUError as error:
            is_refusal = isinstance(error, InputError) and not isinstance(error, Damaged)
            raise bottle.HTTPError(400 if is_refusal else 503, str(error)) from None

    return answer


def _error_as_json(error: bottle.HTTPError) -> str:
    """In the form of the guard's refusals. Bottle has printed any traceback."""
    bottle.response.content_type = "application/json"
    if error.exception is None:
        return json.dumps({"reason": error.body})
    return json.dumps({"reason": f"The server failed with {error.exception!r}: see its terminal."})
