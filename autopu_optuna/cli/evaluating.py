"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import Workers
from autopu_optuna.errors import AutoPUError


def _values(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


def _names(text: str) -> Any:
    return _values("NAME", text)


def _python_of(package: str) -> Any:
    variable = f"AUTOPU_{package.upper()}_PYTHON"
    return Option(envvar=variable, metavar="FILE", help=f"A Python that has {package}.")


def evaluate(
    file: Annotated[Path, Argument(help="The experiment's TOML file.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The tables' folder. [default: data, beside FILE]")
    ] = None,
    method: Annotated[list[str] | None, _names("Only this method.")] = None,
    skip: Annotated[list[str] | None, _names("Not this method.")] = None,
    dataset: Annotated[list[str] | None, _names("Only this dataset or collection.")] = None,
    known: Annotated[list[int] | None, _values("N", "Only this count of known positives.")] = None,
    hidden: Annotated[list[float] | None, _values("SHARE", "Only this share hidden.")] = None,
    hiding: Annotated[list[str] | None, _names("Only this way of hiding.")] = None,
    seed: Annotated[list[int] | None, _values("N", "Only this seed.")] = None,
    workers: Workers = 1,
    storage: Annotated[
        str | None,
        Option(metavar="URL", help="Keep the studies here, where workers can help, not in memory."),
    ] = None,
    timed: Annotated[
        bool, Option("--timed", help="Share no fit cache, and run again the rows that did.")
    ] = False,
    published: Annotated[
        list[Path] | None, Option(metavar="CSV", help="Figures to show beside ours. Repeatable.")
    ] = None,
    report_only: Annotated[
        bool, Option("--report-only", help="Run nothing: report the results so far.")
    ] = False,
    tpot_python: Annotated[str | None, _python_of("tpot")] = None,
    pulearn_python: Annotated[str | None, _python_of("pulearn")] = None,
    rivals_python: Annotated[
        str | None,
        Option(
            envvar="AUTOPU_RIVALS_PYTHON",
            metavar="FILE",
            help="A Python that has lightgbm, flaml, elapid or asreview.",
        ),
    ] = None,
) -> None:
    """Compare methods on labelled tables with positives hidden. Run it again to resume."""
    from autopu_optuna.evaluation.experiment import read_experiment
    from autopu_optuna.evaluation.published import Published
    from autopu_optuna.evaluation.report import Report
    from autopu_optuna.evaluation.run_options import RunOptions
    from autopu_optuna.evaluation.running import Run
    from autopu_optuna.storage.location import locate
    from autopu_optuna.workers.runners import runner_count

    experiment = read_experiment(file, data).select(method or (), skip or (), dataset or ())
    experiment = experiment.select_labels(known or (), hidden or (), hiding or (), seed or ())
    options = RunOptions(
        runner_count("--workers", workers),
        None if storage is None else locate(storage),
        timed,
        {"tpot": tpot_python, "pulearn": pulearn_python, "rivals": rivals_python},
    )
    figures = Published(published or ())
    try:
        failed = 0 if report_only else Run(experiment, options, display.say).finish()
    except KeyboardInterrupt:
        display.say("Interrupted. Finished folds are stored: the same command resumes.")
        raise
    report = Report.of(experiment, figures)
    display.warn(report.warnings())
    # The report of a selection must not replace that of the whole experiment.
    is_part = any((method, skip, dataset, known, hidden, hiding, seed))
    written, notes = report.write(experiment.name + (".part" if is_part else ""))
    display.warn(notes)
    display.result([*report.headlines(), *(f"Wrote {path}" for path in written)])
    if failed:
        raise AutoPUError(f"{failed} of the rows failed: the report says why")
