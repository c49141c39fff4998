"""The contents of `summary.json`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from autopu_optuna import __version__
from autopu_optuna.classifiers import classifier_spec
from autopu_optuna.inference import estimates
from autopu_optuna.inference.held_out import held_out_figures
from autopu_optuna.metrics.intervals import LEVEL
from autopu_optuna.report.cautions import assumption, cautions
from autopu_optuna.report.checking import changes_summary, checks_summary
from autopu_optuna.report.links import links_sentences, links_summary
from autopu_optuna.report.methods import methods
from autopu_optuna.result import FitResult
from autopu_optuna.search.trials import StoredTrial

Summary = dict[str, Any]

_MANY_TIES = 5
_SHOWN_ATTRS = ("precision", "recall", "auc", "reliable_negatives")
_NO_SEARCH = (
    "With under five known positives at the start, there is no search: simple learners rank the "
    "rows."
)
_NO_LABEL_RATES = " So few cannot show the effect of a bias or time column, which is left out."


def summarise(result: FitResult, to_check_file: str | None = None) -> Summary:
    """`to_check_file` is the file that holds the rows to check, if one is written."""
    dataset, search, ensemble = result.dataset, result.search, result.ensemble
    finished = [trial for trial in search.trials if trial.state.is_finished()]
    exemptions = list(search.exemptions)
    if len(finished) < search.trial_budget:
        exemptions.append("the search has not run all its trials")
    if ensemble.budget_notes:
        exemptions.append("the time budget changed the model")
    summary = {
        "version": __version__,
        "study": search.name,
        "rows": len(dataset.labelled),
        "labelled": int(dataset.labelled.sum()),
        "features": dataset.schema.width,
        "trials": len(finished),
        "failed_trials": sum(trial.value is None for trial in finished),
        "trial_budget": search.trial_budget,
        "settings": asdict(search.recipe.settings),
        "best": result.best and _described(result.best),
        "members": [
            _described(search.trials[number]) | {"weight": weight}
            for number, weight in ensemble.members
        ],
        "threshold": result.threshold,
        **(_estimates(result) if result.has_estimates else {"hidden_positives": None}),
        "checks": checks_summary(result, to_check_file),
        "progress": asdict(result.progress(result.aims.target_recall)),
        "changes": changes_summary(result),
        "links": (links := links_summary(result)),
    }
    size_limits = _size_limits(result)
    summary |= {
        "cautions": cautions(result, summary),
        "limits": [
            *size_limits,
            *ensemble.budget_notes,
            *_ties(result),
            *links_sentences(links),
        ],
        "reading": {"notes": list(dataset.notes), "warnings": list(dataset.warnings)},
        "reproducible": not exemptions,
        "exemptions": exemptions,
    }
    return summary | {"methods": methods(result, summary, size_limits)}


def _estimates(result: FitResult) -> Summary:
    evidence, lengths, rows = result.evidence, result.lengths, result.search.final_sample.rows
    baseline = result.ensemble.baseline
    held_out = held_out_figures(
        evidence, rows, evidence.scores[rows] if baseline is None else baseline, lengths
    )
    unlabelled = len(result.shortlist) + len(result.checks)

    def count(draws: np.ndarray) -> dict[str, float] | None:
        return asdict(result.interval_of(draws).map(round)) if result.has_count else None

    def top(at: int) -> dict[str, Any]:
        recall, chance = held_out.recalls[at], lengths[at] / unlabelled
        return {
            "length": lengths[at],
            "recall": asdict(recall),
            "lift": asdict(recall.map(lambda share: share / chance)),
            "baseline_recall": asdict(held_out.baseline_recalls[at]),
            "hits": count(result.hidden_counts[:, at]),
        }

    hidden = result.hidden_counts[:, -1]
    shares = (evidence.known_positives + hidden) / evidence.population.sum()
    classes = dict.fromkeys(("share_of_positives", "precision", "recall", "f_measure"))
    if result.has_count:
        classes = {"share_of_positives": asdict(result.interval_of(shares))}
        classes |= asdict(_quality(result))
    return {
        "aims": asdict(result.aims),
        "signal": result.signal,
        "auc": asdict(held_out.auc),
        "top": [top(at) for at in range(len(lengths))],
        "hidden_positives": count(hidden),
        "assumption": assumption(result),
        "baseline": {"auc": asdict(held_out.baseline_auc), "auc_gain": asdict(held_out.auc_gain)},
        **classes,
        "interval_level": LEVEL,
    }


def _quality(result: FitResult) -> estimates.Quality:
    ensemble, called = result.ensemble, result.evidence.scores > result.calibration_and_cut[1]
    if ensemble.later is None or ensemble.scores is None:
        return estimates.quality(result.posterior, called)
    # Checks may have moved the scores, so the cut is carried over as a share of the rows.
    cut = np.quantile(ensemble.scores, 1 - called.mean())
    return estimates.later_quality(
        result.posterior, ~np.isnan(ensemble.later), ensemble.later > cut
    )


def _ties(result: FitResult) -> list[str]:
    scores = result.sort_values[result.shortlist]
    tied = int((scores == scores[:1]).sum())
    order = "the table's" if result.ensemble.tie_breaks is None else "plain logistic regression's"
    note = f"The shortlist's first {tied:,} rows have the same score, so their order is {order}."
    return [note] if tied >= _MANY_TIES else []


def _described(trial: StoredTrial) -> dict[str, Any]:
    shown = {key: trial.attrs[key] for key in _SHOWN_ATTRS if key in trial.attrs}
    return {"trial": trial.number, "score": trial.value, "params": trial.params, **shown}


def _size_limits(result: FitResult) -> list[str]:
    notes, search = [], result.search
    if not search.trial_budget:
        return [_NO_SEARCH + (_NO_LABEL_RATES if result.dataset.explains_labels else "")]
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
    for name in sorted(set(result.ensemble.row_limited).union(*in_trials)):
        notes.append(f"{name} was fitted on at most {classifier_spec(name).row_limit:,} rows.")
    return notes
