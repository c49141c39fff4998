"""`autopu worker`, `status` and `dashboard`."""

import json
import logging
import os
from typing import Annotated

from typer import Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import PluginModules, Storage, Workers
from autopu_optuna.cli.signals import until_terminated
from autopu_optuna.cli.wording import status_line
from autopu_optuna.errors import InputError
from autopu_optuna.search.settings import DEFAULT_LEASE
from autopu_optuna.validation import seconds


def worker(
    storage: Storage,
    study: Annotated[
        str | None, Option(help="Serve this study and end with it. [default: all, for ever]")
    ] = None,
    workers: Workers = 1,
    lease: Annotated[
        float, Option(metavar="SECONDS", help="Others take its trials after this long a silence.")
    ] = DEFAULT_LEASE,
    until_idle: Annotated[
        bool, Option("--until-idle", help="End when no study has work left for this worker.")
    ] = False,
    plugin: PluginModules = None,
) -> None:
    """Run trials of the studies in a storage."""
    from autopu_optuna.workers.runners import Pool, runner_count

    if seconds("--lease", lease) < 1:
        raise InputError(f"--lease is {lease:g}: give at least 1 second")
    display.show_logs(logging.INFO)
    with until_terminated(), Pool(runner_count("--workers", workers)) as pool:
        from autopu_optuna.search.plugins import load_plugins
        from autopu_optuna.storage.location import locate
        from autopu_optuna.workers.worker import serve

        location, plugins = locate(storage), load_plugins(plugin or ())
        serve(location, study, pool, plugins, until_idle=until_idle, lease=lease)


def status(
    storage: Storage,
    study: Annotated[str | None, Option(help="[default: all]")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print an object for --study, else a list of them.")
    ] = False,
) -> None:
    """Show how far studies have got."""
    from autopu_optuna.storage.database import Database
    from autopu_optuna.storage.location import locate
    from autopu_optuna.storage.projects import open_study
    from autopu_optuna.workers.status import describe, describe_all

    with Database(locate(storage)) as database:
        found = describe_all(database) if study is None else [describe(open_study(database, study))]
    if as_json:
        print(json.dumps(found if study is None else found[0], indent=2))
    else:
        display.result([status_line(each) for each in found] or ["No studies yet."])


def dashboard(
    storage: Storage,
    host: Annotated[
        str, Option(help="Beyond loopback, set AUTOPU_DASHBOARD_PASSWORD too.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(help="0 picks a free one.")] = 8080,
    writable: Annotated[
        bool, Option("--writable", help="Let visitors edit and delete studies.")
    ] = False,
) -> None:
    """Browse the trials in optuna-dashboard."""
    with until_terminated():
        from autopu_optuna.storage.database import Database
        from autopu_optuna.storage.location import locate
        from autopu_optuna.web.dashboard import dashboard_server
        from autopu_optuna.web.guard import PASSWORD_VARIABLE, check_exposure

        location, password = locate(storage), os.environ.get(PASSWORD_VARIABLE)
        check_exposure(host, password)
        with Database(location, create=location.is_postgres) as database:
            server = dashboard_server(database, host, port, password, writable=writable)
        with server:
            display.result([f"{server.url}/"])
            server.serve_forever()
