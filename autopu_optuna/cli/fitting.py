"""`autopu fit`, and its first and last steps on their own: `submit` and `export`."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import (
    OptionalStorage,
    Out,
    Search,
    Storage,
    Workers,
    grouped,
)
from autopu_optuna.cli.table_options import Columns, Data, Reading

if TYPE_CHECKING:
    from autopu_optuna.results.effort import Effort
    from autopu_optuna.results.outcome import Outcome
    from autopu_optuna.service.study import Study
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
    search: Search,
    reading: Reading,
) -> None:
    """Search a table, and write a shortlist and a model. Run it again to resume."""
    run_fit(lambda: columns.read(data, reading), search, out, workers, storage, study)


def run_fit(
    read: Callable[[], "Dataset"],
    options: Search,
    out: Path,
    workers: int,
    storage: str | None = None,
    name: str = _DEFAULT_STUDY,
) -> "Outcome":
    from autopu_optuna.service.runners import Pool, runner_count

    start, budget, threads = time.monotonic(), options.budget(), runner_count("--workers", workers)
    with Pool(threads) as pool:  # First, so that the runners load beside this process.
        from autopu_optuna.results.conclusion import search
        from autopu_optuna.results.effort import Effort
        from autopu_optuna.results.sheets import make_folder
        from autopu_optuna.service.database import Database
        from autopu_optuna.service.location import STUDY_FILE, locate
        from autopu_optuna.service.submission import Submission

        effort = Effort(threads, budget or math.inf, start)
        request, location = options.request(), locate(storage or out / STUDY_FILE)
        submission = Submission(name, table := read(), request)
        make_folder(out)
        with Database(location, create=True) as database:
            study = submission.to(database)
            _say_what_was_read(table)
            try:
                with display.progress_bar(effort) as show:
                    search(study, pool, effort, show)
                pool.close(keep=False)  # The final model needs their memory more.
                return _write_results(study, table, effort, out)
            except KeyboardInterrupt:
                display.say("Interrupted. Finished trials are stored: the same command resumes.")
                raise


@grouped
def submit(
    data: Data,
    columns: Columns,
    storage: Storage,
    study: Annotated[str, Option(help="The study's name.")],
    search: Search,
    reading: Reading,
) -> None:
    """Store a table and a search for workers to run, or give a study more trials."""
    from autopu_optuna.cli.wording import status_line
    from autopu_optuna.service.database import Database
    from autopu_optuna.service.location import locate
    from autopu_optuna.service.status import describe
    from autopu_optuna.service.submission import Submission

    request, budget, location = search.request(), search.budget(), locate(storage)
    submission = Submission(study, columns.read(data, reading), request)
    with Database(location, create=True) as database:
        stored = submission.to(database, budget)
        _say_what_was_read(submission.dataset)
        display.result([status_line(describe(stored))])


def export(
    storage: Storage,
    out: Out,
    study: Annotated[str | None, Option(help="Needed if the storage has several.")] = None,
) -> None:
    """Write a study's results so far, even while it runs."""
    from autopu_optuna.results.effort import Effort
    from autopu_optuna.results.sheets import make_folder
    from autopu_optuna.service.database import Database
    from autopu_optuna.service.location import locate
    from autopu_optuna.service.runners import runner_count
    from autopu_optuna.service.study import Study

    with Database(locate(storage)) as database:
        stored = Study.named(database, study)
        make_folder(out)
        _write_results(stored, stored.table(), Effort(runner_count("workers", -1)), out)


def _say_what_was_read(table: "Dataset") -> None:
    for note in table.notes:
        display.say(note)
    display.warn(table.warnings)


def _write_results(study: "Study", table: "Dataset", effort: "Effort", out: Path) -> "Outcome":
    from autopu_optuna.cli.wording import summary_lines
    from autopu_optuna.results import conclusion, export

    outcome = conclusion.conclude(study, table, effort)
    summary, warnings = export.export(study, table, outcome, out)
    display.warn(warnings)
    display.result([*summary_lines(summary), f"Results are in {out}"])
    return outcome
