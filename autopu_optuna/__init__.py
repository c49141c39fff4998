"""AutoML for positive-unlabelled tables, as an Optuna service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autopu_optuna.errors import AutoPUError, InputError
    from autopu_optuna.estimator import AutoPUClassifier
    from autopu_optuna.learners.estimators import DFPUClassifier, SEMClassifier, TwoStepClassifier
    from autopu_optuna.learners.scorers import pu_scorer
    from autopu_optuna.project.project import Project
    from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler
    from autopu_optuna.workers.running import work

__version__ = "0.3.0"

__all__ = [
    "AutoPUClassifier",
    "AutoPUError",
    "BOSampler",
    "DFPUClassifier",
    "EBOSampler",
    "GASampler",
    "InputError",
    "Project",
    "SEMClassifier",
    "TwoStepClassifier",
    "pu_scorer",
    "work",
]

# Imported on first use, so that `autopu --help` loads no heavy library.
_HOMES = {
    "AutoPUClassifier": "estimator",
    "AutoPUError": "errors",
    "BOSampler": "samplers",
    "DFPUClassifier": "learners.estimators",
    "EBOSampler": "samplers",
    "GASampler": "samplers",
    "InputError": "errors",
    "Project": "project.project",
    "SEMClassifier": "learners.estimators",
    "TwoStepClassifier": "learners.estimators",
    "pu_scorer": "learners.scorers",
    "work": "workers.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
