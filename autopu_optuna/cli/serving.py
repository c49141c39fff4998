"""`autopu worker`, `status` and `dashboard`."""

import json
import logging
import math
import os
from typing import Annotated

from typer import Option

from autopu_optuna.checks import seconds
from autopu_optuna.cli import display
from autopu_optuna.cli.options import PluginModules, Storage, Workers
from autopu_optuna.cli.signals import until_terminated
from autopu_optuna.cli.wording import status_line
from autopu_optuna.errors import InputError
from autopu_optuna.recipes.settings import DEFAULT_LEASE


def worker(
    storage: Storage,
    study: Annotated[
        str | None, Option(help="Serve this study and end with it. [default: all, for ever]")
    ] = None,
    workers: Workers = 1,
    lease: Annotated[
        float, Option(metavar="SECONDS", help="Others take its trials after this long a silence.")
    ] = DEFAULT_LEASE,
    plugin: PluginModules = None,
) -> None:
    """Run trials of the studies in a storage."""
    from autopu_optuna.service.runners import Pool, runner_count

    if seconds("--lease", lease) < 1:
        raise InputError(f"--lease is {lease:g}: give at least 1 second")
    display.show_logs(logging.INFO)
    with until_terminated(), Pool(runner_count("--workers", workers)) as pool:
        from autopu_optuna.search.plugins import load_plugins
        from autopu_optuna.service.database import Database
        from autopu_optuna.service.location import locate
        from autopu_optuna.service.study import Study
        from autopu_optuna.service.worker import Worker

        location, plugins = locate(storage), load_plugins(plugin or ())
        # A worker may be the first to reach a new server, but a missing file is a typo.
        create = location.is_postgres and study is None
        with Database(location, create=create, patience=math.inf) as database:
            only = None if study is None else Study(database, study, plugins)
            if only:
                only.check_versions()
            pool.wait_until_warm()  # First, so that compiling uses none of a study's time budget.
            display.say(f"Working for {location}")
            Worker(database, pool, only, lease=lease, plugins=plugins).run()


def status(
    storage: Storage,
    study: Annotated[str | None, Option(help="[default: all]")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print an object for --study, else a list of them.")
    ] = False,
) -> None:
    """Show how far studies have got."""
    from autopu_optuna.service.database import Database
    from autopu_optuna.service.location import locate
    from autopu_optuna.service.status import describe, describe_all
    from autopu_optuna.service.study import Study

    with Database(locate(storage)) as database:
        found = describe_all(database) if study is None else [describe(Study(database, study))]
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
        from autopu_optuna.service import dashboard as web
        from autopu_optuna.service.database import Database
        from autopu_optuna.service.location import locate

        location, password = locate(storage), os.environ.get(web.PASSWORD_VARIABLE)
        web.check_exposure(host, password)
        with Database(location, create=location.is_postgres) as database:
            server = web.dashboard_server(database, host, port, password, writable=writable)
        with server:
            address = f"[{host}]" if ":" in host else host
            display.result([f"http://{address}:{server.server_port}/"])
            server.serve_forever()
