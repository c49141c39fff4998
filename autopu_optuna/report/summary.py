"""The contents of `summary.json`."""

from dataclasses import asdict
from typing import Any

from autopu_optuna import __version__
from autopu_optuna.classifiers import classifier_spec
from autopu_optuna.metrics.intervals import LEVEL
from autopu_optuna.report.checking import checks_summary
from autopu_optuna.result import FitResult
from autopu_optuna.search.trials import StoredTrial

_MANY_TIES = 5
_SHOWN_ATTRS = ("precision", "recall", "auc", "reliable_negatives")


def summarise(result: FitResult) -> dict[str, Any]:
    dataset, search = result.dataset, result.search
    finished = [trial for trial in search.trials if trial.state.is_finished()]
    exemptions = list(search.exemptions)
    if len(finished) < search.trial_budget:
        exemptions.append("the search has not run all its trials")
    if result.budget_notes:
        exemptions.append("the time budget changed the model")
    return {
        "version": __version__,
        "study": search.name,
        "rows": len(dataset.labelled),
        "labelled": int(dataset.labelled.sum()),
        "features": dataset.schema.width,
        "trials": len(finished),
        "failed_trials": sum(trial.value is None for trial in finished),
        "trial_budget": search.trial_budget,
        "settings": asdict(search.recipe.settings),
        "best": _described(result.best),
        "members": [_described(trial) | {"weight": weight} for trial, weight in result.members],
        "threshold": result.model.threshold,
        **_estimates(result),
        "checks": checks_summary(result),
        "cautions": result.cautions,
        "limits": [*_size_limits(result), *result.budget_notes, *_ties(result)],
        "reading": {"notes": list(dataset.notes), "warnings": list(dataset.warnings)},
        "reproducible": not exemptions,
        "exemptions": exemptions,
    }


def _estimates(result: FitResult) -> dict[str, Any]:
    if result.estimates is None:
        return {"hidden_positives": None}
    figures = asdict(result.estimates)
    baseline = {"auc": figures.pop("baseline_auc"), "auc_gain": figures.pop("auc_gain")}
    quality = figures.pop("quality") or dict.fromkeys(("precision", "recall", "f_measure"))
    aims = asdict(result.search.aims)
    return {"aims": aims, **figures, "baseline": baseline, **quality, "interval_level": LEVEL}


def _ties(result: FitResult) -> list[str]:
    scores = result.keys[result.shortlist]
    tied = int((scores == scores[:1]).sum())
    order = "the table's" if result.tie_breaks is None else "plain logistic regression's"
    note = f"The shortlist's first {tied:,} rows have the same score, so their order is {order}."
    return [note] if tied >= _MANY_TIES else []


def _described(trial: StoredTrial) -> dict[str, Any]:
    shown = {key: trial.attrs[key] for key in _SHOWN_ATTRS if key in trial.attrs}
    return {"trial": trial.number, "score": trial.value, "params": trial.params, **shown}


def _size_limits(result: FitResult) -> list[str]:
    notes, search = [], result.search
    fitted = len(search.final_sample.rows)
    if (sampled := len(search.sample.rows)) < (rows := len(result.scores)):
        notes.append(
            f"Candidates were scored, and the model fitted, on a sample of {sampled:,} of the "
            f"{rows:,} rows. All rows were then scored in chunks."
            if fitted == sampled
            else f"Candidates were scored on a sample of {sampled:,} of the {rows:,} rows, and the "
            f"model was fitted on {'all' if fitted == rows else f'{fitted:,}'} of them."
        )
        if result.dataset.explains_labels:
            notes[-1] += " The sample favours unlabelled rows that could have been labelled."
    if any(each.screened for branch in result.model.branches for each in branch.encoders):
        notes.append(
            f"Each fit used the {search.recipe.sampling.features:,} columns that best separate its "
            "own labelled rows from its unlabelled ones."
        )
    in_trials = (trial.attrs.get("row_limited", ()) for trial in search.trials)
    for name in sorted(result.row_limited.union(*in_trials)):
        notes.append(f"{name} was fitted on at most {classifier_spec(name).row_limit:,} rows.")
    return notes + result.size_notes
