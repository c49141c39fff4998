"""What each forked process would otherwise spend seconds on loading."""

from importlib import import_module

from autopu_optuna.workers.jobs import warm_up

for module in (
    "autopu_optuna.cli.app",
    "autopu_optuna.report.export",
    "autopu_optuna.tables.assembly",
    "pydantic.type_adapter",
    "sklearn.model_selection",
    "tests.project.processes",
):
    import_module(module)
warm_up()
