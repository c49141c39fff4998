"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import Workers
from autopu_optuna.errors import AutoPUError


def _names(text: str) -> Any:
    return Option(metavar="NAME", help=f"{text} Repeatable.")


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
    dataset: Annotated[list[str] | None, _names("Only this dataset, or group of them.")] = None,
    workers: Workers = 1,
    storage: Annotated[
        str | None,
        Option(metavar="URL", help="Keep the studies here, where workers can help, not in memory."),
    ] = None,
    timed: Annotated[
        bool, Option("--timed", help="Share no fit cache, and run again the rows that did.")
    ] = False,
    tpot_python: Annotated[str | None, _python_of("tpot")] = None,
    pulearn_python: Annotated[str | None, _python_of("pulearn")] = None,
) -> None:
    """Compare methods on labelled tables with positives hidden. Run it again to resume."""
    from autopu_optuna.evaluation.experiment import read_experiment
    from autopu_optuna.evaluation.running import Means, Run
    from autopu_optuna.service.location import locate
    from autopu_optuna.service.runners import runner_count

    experiment = read_experiment(file, data).select(method or (), skip or (), dataset or ())
    means = Means(
        runner_count("--workers", workers),
        None if storage is None else locate(storage),
        timed,
        {"tpot": tpot_python, "pulearn": pulearn_python},
    )
    failed = Run(experiment, means, display.say).finish()
    display.result([f"Results: {experiment.results}"])
    if failed:
        raise AutoPUError(f"{failed} rows failed: see the error column of {experiment.results}")
