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

_MANY_TIES = 5
_SHOWN_ATTRS = ("precision", "recall", "auc", "reliable_negatives")


def summarise(study: Study, table: Dataset, outcome: Outcome) -> dict[str, Any]:
    status = describe(study)
    finished = [trial for trial in outcome.trials if trial.state.is_finished()]
    is_whole = len(finished) == status["trial_budget"]
    exemptions = [*status["exemptions"], *_own_exemptions(study, outcome, is_whole)]
    return {
        "version": __version__,
        "study": study.name,
        "rows": len(table.labelled),
        "labelled": int(table.labelled.sum()),
        "features": len(table.schema.names),
        "trials": len(finished),
        "failed_trials": sum(trial.value is None for trial in finished),
        "trial_budget": status["trial_budget"],
        "settings": status["settings"],
        "best": _described(outcome.best),
        "members": [_described(trial) | {"weight": weight} for trial, weight in outcome.members],
        "threshold": outcome.model.threshold,
        **outcome.findings,
        "limits": [*_size_limits(study, outcome), *outcome.notes, *_ties(table, outcome)],
        "reading": {"notes": list(table.notes), "warnings": list(table.warnings)},
        "reproducible": not exemptions,
        "exemptions": exemptions,
    }


def _own_exemptions(study: Study, outcome: Outcome, is_whole: bool) -> list[str]:
    """Why these results may differ from a rerun's, even if the study's trials do not."""
    versions = ", ".join(study.other_versions())
    reasons = {
        "the search has not run all its trials": not is_whole,
        "the time budget changed the model": outcome.notes,
        f"the model was refitted without the study's {versions}": versions,
    }
    return [reason for reason, applies in reasons.items() if applies]


def _ties(table: Dataset, outcome: Outcome) -> list[str]:
    scores = outcome.scores[~table.labelled]
    tied = int((scores == scores.max()).sum())
    order = "the table's" if outcome.tie_breaks is None else "plain logistic regression's"
    note = f"The shortlist's first {tied:,} rows have the same score, so their order is {order}."
    return [note] if tied >= _MANY_TIES else []


def _described(trial: StoredTrial) -> dict[str, Any]:
    shown = {key: trial.attrs[key] for key in _SHOWN_ATTRS if key in trial.attrs}
    return {"trial": trial.number, "score": trial.value, "params": trial.params, **shown}


def _size_limits(study: Study, outcome: Outcome) -> list[str]:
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
    in_trials = (trial.attrs.get("row_limited", ()) for trial in outcome.trials)
    limited = sorted(outcome.row_limited.union(*in_trials))
    notes += [f"{name} was fitted on at most {ROW_LIMITS[name]:,} rows." for name in limited]
    return notes + outcome.limits
