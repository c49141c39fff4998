"""The contents of `summary.json`."""

from typing import Any

from autopu_optuna import __version__
from autopu_optuna.learners.training import ROW_LIMITS
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.search.problem import MAX_FEATURES
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.status import describe
from autopu_optuna.service.study import Study
from autopu_optuna.tables import Dataset

_SHOWN_ATTRS = ("precision", "recall", "auc", "reliable_negatives")


def summarise(study: Study, table: Dataset, outcome: Outcome) -> dict[str, Any]:
    status, trials = describe(study), study.trials()
    return {
        "version": __version__,
        "study": study.name,
        "rows": len(table.labelled),
        "labelled": int(table.labelled.sum()),
        "features": len(table.schema.names),
        "trials": status["complete"] + status["failed"],
        "failed_trials": status["failed"],
        "trial_budget": status["budget"],
        "settings": status["settings"],
        "best": _described(outcome.best),
        "members": [_described(trial) | {"weight": weight} for trial, weight in outcome.members],
        "threshold": outcome.model.threshold,
        "hidden_positives": None,
        **outcome.findings,
        "limits": [*_size_limits(study, outcome, trials), *outcome.notes],
        "reading": {"notes": list(table.notes), "warnings": list(table.warnings)},
        "reproducible": status["reproducible"],
        "exemptions": status["exemptions"],
    }


def _described(trial: StoredTrial) -> dict[str, Any]:
    shown = {key: trial.attrs[key] for key in _SHOWN_ATTRS if key in trial.attrs}
    return {"trial": trial.number, "score": trial.value, "params": trial.params, **shown}


def _size_limits(study: Study, outcome: Outcome, trials: list[StoredTrial]) -> list[str]:
    notes, data = [], study.data
    if data["sample_rows"] < data["rows"]:
        notes.append(
            f"Candidates were scored, and the model fitted, on a sample of {data['sample_rows']:,} "
            f"of the {data['rows']:,} rows. All rows were then scored in chunks."
        )
    if any(branch.preparer.screened for branch in outcome.model.branches):
        notes.append(
            f"Each fit used the {MAX_FEATURES:,} columns that best separate its own labelled rows "
            "from its unlabelled ones."
        )
    limited = sorted({name for trial in trials for name in trial.attrs.get("row_limited", ())})
    notes += [f"{name} was fitted on at most {ROW_LIMITS[name]:,} rows." for name in limited]
    return notes
