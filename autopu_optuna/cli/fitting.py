"""`autopu fit`, and its first and last steps on their own: `submit` and `export`."""

import math
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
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
    Update,
    Workers,
    grouped,
)
from autopu_optuna.cli.table_options import Columns, Data, Reading
from autopu_optuna.cli.wording import status_line, summary_lines

if TYPE_CHECKING:
    from autopu_optuna.result import FitResult
    from autopu_optuna.workers.submission import Submission

DEFAULT_STUDY = "autopu"


@grouped
def fit(
    data: Data,
    columns: Columns,
    *,
    out: Out = Path("autopu-out"),
    workers: Workers = -1,
    storage: OptionalStorage = None,
    study: Annotated[str, Option(help="The study's name.")] = DEFAULT_STUDY,
    checked: Checked = None,
    update: Update = False,
    search: SearchOptions,
    reading: Reading,
) -> None:
    """Search a table, and write a shortlist and a model. Run it again to resume."""
    inputs = _inputs(data, columns, checked)

    def submission() -> "Submission":
        from autopu_optuna.report.export import check_is_no_result

        for source in inputs:
            check_is_no_result(source, out)
        return _submission(study, data, columns, reading, search, checked, update)

    run_fit(submission, search, out, workers, storage, inputs)


def run_fit(
    read: Callable[[], "Submission"],
    options: SearchOptions,
    out: Path,
    workers: int,
    storage: str | None = None,
    inputs: Sequence[str | Path] = (),
) -> "FitResult":
    from autopu_optuna.workers.runners import Pool, runner_count

    start, budget, threads = time.monotonic(), options.budget(), runner_count("--workers", workers)
    # The pool comes first, so that the runners load beside this process.
    with Pool(threads) as pool, ExitStack() as searching:
        from autopu_optuna.ensemble.resources import Resources
        from autopu_optuna.project.project import Project
        from autopu_optuna.report.export import write_results
        from autopu_optuna.storage.location import STUDY_FILE, locate
        from autopu_optuna.written_files import make_folder

        resources = Resources(threads, budget or math.inf, start)
        location, submission = locate(storage or out / STUDY_FILE), read()
        project = Project.submit(
            location,
            submission,
            adopt_versions=True,
            inputs=inputs,
            before_opening=lambda: make_folder(out),
        )
        said = _say_what_was_read(submission)
        searching.callback(pool.close, keep=False)  # The final model needs their memory more.
        show = searching.enter_context(display.progress_bar(resources))
        try:
            with project.connected():
                result = project.fit(pool, resources, show, searched=searching.close)
                for note in result.dataset.notes[len(said) :]:  # Such as which rows are copies.
                    display.say(note)
                written = write_results(result, out, [*inputs, *project.files])
                _show_results(*written, out, holds_project=storage is None)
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
    update: Update = False,
) -> None:
    """Store a table and a search for workers to run, or give a study more trials or checks."""
    from autopu_optuna.project.project import Project
    from autopu_optuna.storage.location import locate
    from autopu_optuna.workers.status import describe

    budget, location = search.budget(), locate(storage)
    submission = _submission(study, data, columns, reading, search, checked, update, budget)
    project = Project.submit(location, submission, inputs=_inputs(data, columns, checked))
    _say_what_was_read(submission)
    with project.connected():
        display.result([status_line(describe(project.study()))])


def export(
    storage: Storage,
    out: Out,
    study: Annotated[str | None, Option(help="Needed if the storage has several.")] = None,
    plugin: PluginModules = None,
) -> None:
    """Write a study's results so far, even while it runs."""
    from autopu_optuna.project.project import Project
    from autopu_optuna.report.export import write_results
    from autopu_optuna.search.plugins import load_plugins
    from autopu_optuna.storage.database import Database
    from autopu_optuna.storage.location import locate
    from autopu_optuna.written_files import make_folder

    project = Project.open(Database(locate(storage)), study, load_plugins(plugin or ()))
    make_folder(out)
    with project.connected():
        _show_results(*write_results(project.result(is_final=True), out, project.files), out)


def _submission(
    name: str,
    data: str,
    columns: Columns,
    reading: Reading,
    search: SearchOptions,
    checked: Sequence[Path] | None,
    update: bool,
    time_budget: float | None = None,
) -> "Submission":
    from autopu_optuna.tables import read_rows
    from autopu_optuna.workers.submission import Submission

    request = search.request()
    read_as = partial(read_rows, data, reading=reading.options(), **columns.other_files())
    dataset = columns.read(data, reading)
    return Submission(name, dataset, request, checked or (), update, time_budget, read_as)


def _inputs(data: str, columns: Columns, checked: Sequence[Path] | None) -> list[str | Path]:
    known = [columns.known] if columns.known else []
    others = [path for paths in columns.other_files().values() for path in paths]
    return [data, *known, *others, *(checked or ())]


def _say_what_was_read(submission: "Submission") -> Sequence[str]:
    """Returns the notes."""
    dataset = submission.table_for(submission.request.recipe)
    for note in dataset.notes:
        display.say(note)
    display.warn(dataset.warnings)
    return dataset.notes


def _show_results(
    summary: dict[str, Any], warnings: list[str], out: Path, holds_project: bool = False
) -> None:
    from autopu_optuna.report.page import REPORT_FILE
    from autopu_optuna.written_files import written_name

    display.warn(warnings)
    last = f"Results are in {out}: open {written_name(out, REPORT_FILE)} there."
    if holds_project and summary["checks"]["next"]:
        last += f" To check rows in a browser: autopu review {shlex.quote(str(out))}"
    display.result([*summary_lines(summary, out), last])
