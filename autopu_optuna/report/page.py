"""Gather what the report shows, and fill in its template."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from autopu_optuna.explain.influence import influence
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import describe
from autopu_optuna.report import figures, responses
from autopu_optuna.report.advice import advice, has_figures, new_rows_sentence, random_hit_rate
from autopu_optuna.report.cells import percent, span, spoken
from autopu_optuna.report.listing import listing, shortened
from autopu_optuna.result import FitResult
from autopu_optuna.search.trials import StoredTrial, best_first
from autopu_optuna.tables import atomic_path

REPORT_FILE = "report.html"

_LEADERS, _MEMBERS = 8, 8
_OBJECTIVES = {"auc": "AUC", "f-measure": "F-measure"}


def write_report(path: Path, summary: dict[str, Any], result: FitResult) -> None:
    scored = [trial for trial in result.search.trials if trial.value is not None]
    advised = advice(summary)
    explanations, drawn = _explanations(result), _figures(summary, result, scored)
    html = _render(
        summary=summary,
        source=result.dataset.source,
        estimated=result.has_estimates,
        signal=summary.get("signal", False) is not False,
        counted=has_figures(summary),
        before_checks=_before_checks(summary),
        advice=advised,
        listing=listing(result),
        new_rows=new_rows_sentence(summary),
        **explanations,
        objective=_OBJECTIVES[summary["settings"]["objective"]],
        leaders=_leaders(scored, result.search.recipe.baseline),
        weights=dict(result.ensemble.members),
        members=summary["members"][:_MEMBERS],
        rest=summary["members"][_MEMBERS:],
        baseline=result.search.recipe.baseline,
        figures=drawn,
        tables=_tables(drawn, explanations["important"], explanations["drawings"]),
    )
    with atomic_path(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="replace", newline="\n")


def _before_checks(summary: dict[str, Any]) -> int:
    """The unlabelled rows that there were before any was checked."""
    return summary["checks"]["unchecked"] + summary["checks"]["checked"]


def _explanations(result: FitResult) -> dict[str, Any]:
    schema = result.dataset.schema
    found = influence(result.probe, result.dataset, result.affordable_scorings // 3)
    return {
        "fewest_tries": result.reasons.fewest_tries,
        "important": responses.important(schema, found),
        "averaged_rows": found.averaged_rows,
        "drawings": responses.drawings(schema, found),
    }


def _leaders(scored: list[StoredTrial], baseline: Params) -> list[tuple[int, StoredTrial]]:
    """The best distinct trials and the plain baseline, each with its rank."""
    ranked = enumerate(best_first(scored), start=1)
    return [(rank, t) for rank, t in ranked if rank <= _LEADERS or t.params == baseline]


def _figures(
    summary: dict[str, Any], result: FitResult, scored: list[StoredTrial]
) -> dict[str, figures.Figure]:
    scale = "Probability" if result.model.calibration is None else "Score"
    held = ~np.isnan(result.scores)
    drawn = {
        "scores": figures.distributions(result.scores[held], result.dataset.labelled[held], scale),
    }
    if scored:
        drawn["progress"] = figures.progress(scored, _OBJECTIVES[summary["settings"]["objective"]])
    if summary.get("top"):
        drawn["recall"] = figures.recall(summary["top"], _before_checks(summary))
        if has_figures(summary):
            drawn["hits"] = figures.hits(summary["top"], random_hit_rate(summary))
    return drawn


def _tables(
    drawn: dict[str, figures.Figure],
    important: list[tuple[str, float]],
    drawings: list[responses.Drawing],
) -> dict[str, list[Any]]:
    """Each figure's data under a heading, by the name of its files."""
    tables = {name: figures.table(figure) for name, figure in drawn.items()}
    sizes = [[name, round(100 * size, 3)] for name, size in important]
    tables["importance"] = [["Feature", "Importance"], *sizes]
    for number, drawing in enumerate(drawings, start=1):
        points = zip(drawing.labels, np.round(drawing.heights, 5).tolist(), strict=True)
        tables[f"response-{number}"] = [[drawing.name, "Mean probability"], *map(list, points)]
    return tables


def _render(**content: Any) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        span=span,
        spoken=spoken,
        describe=describe,
        formatted=format,
        name=shortened,
        percent=percent,
    )
    scripts = [_asset("save.js"), _asset("shortlist.js"), get_plotlyjs(), _asset("draw.js")]
    # Only these scripts may run. Plotly styles its drawings inline.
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
