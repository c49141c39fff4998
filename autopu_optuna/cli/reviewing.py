"""`autopu review`."""

import os
from typing import Annotated

from typer import Argument, Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import PluginModules
from autopu_optuna.cli.signals import until_terminated
from autopu_optuna.errors import InputError
from autopu_optuna.inference.aims import checked_target

_DEFAULT_FOLDER = "autopu-out"


def review(
    folder: Annotated[
        str | None, Argument(help=f"A fit's output folder. [default: {_DEFAULT_FOLDER}]")
    ] = None,
    storage: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="A PostgreSQL or SQLite URL, in place of FOLDER. [env var: AUTOPU_STORAGE]",
        ),
    ] = None,
    study: Annotated[str | None, Option(help="Needed if the storage has several.")] = None,
    host: Annotated[
        str, Option(help="Beyond loopback, set AUTOPU_DASHBOARD_PASSWORD too.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(help="0 picks a free one.")] = 8081,
    name: Annotated[
        str | None, Option(metavar="WHO", help="Who is checking. [default: the page asks]")
    ] = None,
    target_recall: Annotated[
        float | None,
        Option(metavar="R", help="The share of all positives to find. [default: the fit's]"),
    ] = None,
    plugin: PluginModules = None,
) -> None:
    """Check rows one at a time in a browser, and see when to stop."""
    if folder is not None and storage is not None:
        raise InputError("FOLDER and --storage both say where the project is: give only one")
    if folder is not None:
        storage = folder
    elif storage is None:
        storage = os.environ.get("AUTOPU_STORAGE") or _DEFAULT_FOLDER
    if target_recall is not None:
        checked_target(target_recall)
    with until_terminated():
        from autopu_optuna.project.reviewing import Review
        from autopu_optuna.search.plugins import load_plugins
        from autopu_optuna.storage.location import locate
        from autopu_optuna.tables.check_history import checked_name
        from autopu_optuna.web.guard import PASSWORD_VARIABLE, check_exposure, guarded_server
        from autopu_optuna.web.review import review_app

        name = None if name is None else checked_name(name)
        password = os.environ.get(PASSWORD_VARIABLE)
        check_exposure(host, password)
        with (
            Review(locate(storage), study, load_plugins(plugin or ()), target_recall) as opened,
            guarded_server(review_app(opened, name), host, port, password, writable=True) as server,
        ):
            display.result([f"{server.url}/"])
            display.say("Open that in a browser. Each check is stored at once. Ctrl-C ends this.")
            server.serve_forever()
