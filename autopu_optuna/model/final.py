"""The final models by name."""

from dataclasses import replace

from autopu_optuna.data.task import Task
from autopu_optuna.ensemble import winner
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import AutoPUError
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.model import ensemble, stack
from autopu_optuna.result import FitResult
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import SearchResult
from autopu_optuna.tables import Dataset

FINAL_MODELS = {
    "best": winner,
    "elite": winner,
    "calibrated": ensemble,
    "ensemble": ensemble,
    "stack": stack,
}


def build(search: SearchResult, dataset: Dataset, resources: Resources) -> FitResult:
    """The model from the search's trials."""
    if all(trial.value is None for trial in search.trials):
        raise AutoPUError(
            f"no trial of study {search.name!r} has completed, so there is no model yet: "
            "give the search more time"
        )
    task = Task.of(dataset.take(search.sample.rows))
    problem = Problem(task, search.sample.folds, search.recipe, search.plugins)
    with one_blas_thread():
        final_model = FINAL_MODELS[search.recipe.settings.final_model]
        result = final_model.build(search, dataset, problem, resources)
    return replace(result, model=replace(result.model, seen=ColumnStats.of(dataset)))
