"""`autopu fit`, and its first and last steps on their own: `submit` and `export`."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import (
    Checked,
    OptionalStorage,
    Out,
    PluginModules,
    SearchOptions,
    Storage,
    Workers,
    grouped,
)
from autopu_optuna.cli.table_options import Columns, Data, Reading
from autopu_optuna.cli.wording import status_line, summary_lines

if TYPE_CHECKING:
    from autopu_optuna.result import FitResult
    from autopu_optuna.tables import Dataset

_DEFAULT_STUDY = "autopu"


@grouped
def fit(
    data: Data,
    columns: Columns,
    *,
    out: Out = Path("autopu-out"),
    workers: Workers = -1,
    storage: OptionalStorage = None,
    study: Annotated[str, Option(help="The study's name.")] = _DEFAULT_STUDY,
    checked: Checked = None,
    search: SearchOptions,
    reading: Reading,
) -> None:
    """Search a table, and write a shortlist and a model. Run it again to resume."""

    def read() -> "Dataset":
        from autopu_optuna.report.export import check_is_no_result

        for source in filter(None, (data, columns.known, *(columns.join or ()), *(checked or ()))):
            check_is_no_result(source, out)
        return columns.read(data, reading)

    run_fit(read, search, out, workers, storage, study, checked or ())


def run_fit(
    read: Callable[[], "Dataset"],
    options: SearchOptions,
    out: Path,
    workers: int,
    storage: str | None = None,
    name: str = _DEFAULT_STUDY,
    checked: Sequence[Path] = (),
) -> "FitResult":
    from autopu_optuna.workers.runners import Pool, runner_count

    start, budget, threads = time.monotonic(), options.budget(), runner_count("--workers", workers)
    # The pool comes first, so that the runners load beside this process.
    with Pool(threads) as pool, ExitStack() as searching:
        from autopu_optuna import api
        from autopu_optuna.ensemble.resources import Resources
        from autopu_optuna.report.export import write_results
        from autopu_optuna.report.sheets import make_folder
        from autopu_optuna.storage.location import STUDY_FILE, locate
        from autopu_optuna.workers.submission import Submission

        resources = Resources(threads, budget or math.inf, start)
        request, location = options.request(), locate(storage or out / STUDY_FILE)
        dataset = read()
        submission = Submission(name, dataset, request, _read_checks(checked, dataset))
        make_folder(out)
        searching.callback(pool.close, keep=False)  # The final model needs their memory more.
        watcher = api.Watcher(
            submitted=lambda: _say_what_was_read(dataset),
            progress=searching.enter_context(display.progress_bar(resources)),
            searched=searching.close,
        )
        try:
            result = api.fit(submission, location, pool, resources, watcher)
            _show_results(*write_results(result, out), out)
        except KeyboardInterrupt:
            display.say("Interrupted. Finished trials are stored: the same command resumes.")
            raise
    return result


@grouped
def submit(
    data: Data,
    columns: Columns,
    storage: Storage,
    study: Annotated[str, Option(help="The study's name.")],
    search: SearchOptions,
    reading: Reading,
    checked: Checked = None,
) -> None:
    """Store a table and a search for workers to run, or give a study more trials."""
    from autopu_optuna import api
    from autopu_optuna.storage.location import locate
    from autopu_optuna.workers.submission import Submission

    request, budget, location = search.request(), search.budget(), locate(storage)
    dataset = columns.read(data, reading)
    submission = Submission(study, dataset, request, _read_checks(checked or (), dataset))
    status = api.submit(submission, location, budget)
    _say_what_was_read(submission.dataset)
    display.result([status_line(status)])


def export(
    storage: Storage,
    out: Out,
    study: Annotated[str | None, Option(help="Needed if the storage has several.")] = None,
    plugin: PluginModules = None,
) -> None:
    """Write a study's results so far, even while it runs."""
    from autopu_optuna import api
    from autopu_optuna.ensemble.resources import Resources
    from autopu_optuna.search.plugins import load_plugins
    from autopu_optuna.storage.location import locate
    from autopu_optuna.workers.runners import runner_count

    resources, plugins = Resources(runner_count("workers", -1)), load_plugins(plugin or ())
    _show_results(*api.export(locate(storage), study, plugins, resources, out), out)


def _read_checks(files: Sequence[Path], dataset: "Dataset") -> dict[str, dict[int, bool]]:
    """By the file's folder and name, under which it may later correct itself."""
    from autopu_optuna.tables.checks import read_checks

    if len(files) > 1:
        read_checks(files, dataset)  # It names the rows at which two files disagree.
    checked: dict[str, dict[int, bool]] = {}
    for file in files:
        if not (results := read_checks([file], dataset)):
            display.warn([f"{file} has no new result: fill in its result column with yes or no."])
        checked.setdefault(f"{file.resolve().parent.name}/{file.name}", {}).update(results)
    return checked


def _say_what_was_read(dataset: "Dataset") -> None:
    for note in dataset.notes:
        display.say(note)
    display.warn(dataset.warnings)


def _show_results(summary: dict[str, Any], warnings: list[str], out: Path) -> None:
    display.warn(warnings)
    display.result([*summary_lines(summary), f"Results are in {out}: open report.html there."])
