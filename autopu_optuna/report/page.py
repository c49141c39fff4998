"""Gather what the report shows, and fill in its template."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from autopu_optuna.learners.registry import describe
from autopu_optuna.model.result import FitResult
from autopu_optuna.recipes.portfolio import BASELINE
from autopu_optuna.report import features, figures
from autopu_optuna.report.advice import advice, headline_top, span, spoken
from autopu_optuna.report.influence import influence
from autopu_optuna.report.sheets import id_column
from autopu_optuna.search.trials import StoredTrial, best_first
from autopu_optuna.tables import atomic_path

REPORT_FILE = "report.html"

_LISTED, _LEADERS, _MEMBERS = 15, 8, 8
_LONGEST_NAME = 120
_OBJECTIVES = {"auc": "AUC", "f-measure": "F-measure"}


def write_report(path: Path, summary: dict[str, Any], result: FitResult) -> None:
    scored = [trial for trial in result.search.trials if trial.value is not None]
    html = _render(
        summary=summary,
        **_verdict(summary, result),
        **_explanations(result),
        objective=_OBJECTIVES[summary["settings"]["objective"]],
        leaders=_leaders(scored),
        weights={trial.number: weight for trial, weight in result.members},
        members=summary["members"][:_MEMBERS],
        rest=summary["members"][_MEMBERS:],
        baseline=BASELINE,
        figures=_figures(summary, result, scored),
    )
    with atomic_path(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="replace", newline="\n")


def _verdict(summary: dict[str, Any], result: FitResult) -> dict[str, Any]:
    return {
        "estimated": result.estimates is not None,
        "signal": bool(summary.get("signal") and summary["top"]),
        "advice": advice(summary),
        "top": headline_top(summary) if summary.get("top") else None,
    }


def _explanations(result: FitResult) -> dict[str, Any]:
    dataset, rows = result.dataset, result.shortlist[:_LISTED]
    found = influence(result.model, dataset, result.search.sample, rows)
    [id_name] = id_column(dataset.schema, dataset.ids, rows)
    return {
        "id_name": id_name,
        "listed": features.listed(result, rows, found),
        "important": features.important(dataset, found),
        "influence": found,
    }


def _leaders(scored: list[StoredTrial]) -> list[tuple[int, StoredTrial]]:
    """The best distinct trials and the plain baseline, each with its rank."""
    ranked = enumerate(best_first(scored), start=1)
    return [(rank, t) for rank, t in ranked if rank <= _LEADERS or t.params == BASELINE]


def _figures(
    summary: dict[str, Any], result: FitResult, scored: list[StoredTrial]
) -> dict[str, figures.Figure]:
    unlabelled = len(result.shortlist)
    scale = "Probability" if result.model.curves is None else "Score"
    drawn = {
        "scores": figures.distributions(result.scores, result.dataset.labelled, scale),
        "progress": figures.progress(scored, _OBJECTIVES[summary["settings"]["objective"]]),
    }
    if summary.get("top"):
        drawn["recall"] = figures.recall(summary["top"], unlabelled)
    if (hidden := summary["hidden_positives"]) and summary["top"]:
        drawn["hits"] = figures.hits(summary["top"], hidden["estimate"] / unlabelled)
    return drawn


def _render(**content: Any) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        span=span, spoken=spoken, describe=describe, formatted=format, name=_shortened
    )
    scripts = [get_plotlyjs(), _asset("draw.js")]
    # Only these two scripts may run. Plotly styles its drawings inline.
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_fingerprint, scripts))}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = environment.from_string(_asset("report.html.jinja"))
    return template.render(content, policy=policy, style=_asset("report.css"), scripts=scripts)


def _asset(name: str) -> str:
    return files("autopu_optuna.report").joinpath(name).read_text("utf-8")


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…"
