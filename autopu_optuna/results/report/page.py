"""Gather what the report shows, and fill in its template."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from autopu_optuna.results.answer import answer, headline_top, span, spoken
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.results.report import features, figures
from autopu_optuna.results.report.influence import influence
from autopu_optuna.results.report.sentences import describe
from autopu_optuna.results.sheets import id_column
from autopu_optuna.search.portfolio import BASELINE
from autopu_optuna.search.sample import Sample
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.tables import Dataset, atomic_path

REPORT_FILE = "report.html"

_LISTED, _LEADERS, _MEMBERS = 15, 8, 8
_LONGEST_NAME = 120
_OBJECTIVES = {"auc": "AUC", "f-measure": "F-measure"}


def write_report(
    path: Path, summary: dict[str, Any], table: Dataset, outcome: Outcome, sample: Sample
) -> None:
    scored = [trial for trial in outcome.trials if trial.value is not None]
    html = _render(
        summary=summary,
        **_verdict(summary),
        **_explanations(table, outcome, sample),
        objective=_OBJECTIVES[summary["settings"]["objective"]],
        leaders=_leaders(scored),
        weights={trial.number: weight for trial, weight in outcome.members},
        members=summary["members"][:_MEMBERS],
        rest=summary["members"][_MEMBERS:],
        baseline=BASELINE,
        figures=_figures(summary, table, outcome, scored),
    )
    with atomic_path(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="replace", newline="\n")


def _verdict(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "estimated": "signal" in summary,
        "signal": summary.get("signal", False),
        "answer": answer(summary),
        "top": headline_top(summary) if "top" in summary else None,
    }


def _explanations(table: Dataset, outcome: Outcome, sample: Sample) -> dict[str, Any]:
    rows = outcome.shortlist(table)[:_LISTED]
    found = influence(outcome.model, table, sample, rows)
    [id_name] = id_column(table.schema, table.ids, rows)
    return {
        "id_name": id_name,
        "listed": features.listed(table, outcome, rows, found),
        "important": features.important(table, found),
        "influence": found,
    }


def _leaders(scored: list[StoredTrial]) -> list[tuple[int, StoredTrial]]:
    """The best distinct trials and the plain baseline, each with its rank."""
    distinct = [trial for trial in scored if "repeat_of" not in trial.attrs]
    ranked = enumerate(sorted(distinct, key=lambda trial: -(trial.value or 0)), start=1)
    return [(rank, t) for rank, t in ranked if rank <= _LEADERS or t.params == BASELINE]


def _figures(
    summary: dict[str, Any], table: Dataset, outcome: Outcome, scored: list[StoredTrial]
) -> dict[str, figures.Figure]:
    unlabelled = summary["rows"] - summary["labelled"]
    scale = "Probability" if outcome.model.curves is None else "Score"
    drawn = {
        "scores": figures.distributions(outcome.scores, table.labelled, scale),
        "progress": figures.progress(scored, _OBJECTIVES[summary["settings"]["objective"]]),
    }
    if "top" in summary:
        drawn["recall"] = figures.recall(summary["top"], unlabelled)
    if hidden := summary["hidden_positives"]:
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
    return files("autopu_optuna.results.report").joinpath(name).read_text("utf-8")


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…"
