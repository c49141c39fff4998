"""A status or a summary as lines for the terminal."""

from pathlib import Path
from typing import Any

_MOST_LINES = 11  # One more says where the results are.


def status_line(status: dict[str, Any]) -> str:
    if "error" in status:
        name, error = status["study"], status["error"]
        return error if repr(name) in error else f"{name}: {error}"
    finished = status["complete"] + status["failed"]
    parts = [status["state"], f"{finished}/{status['trial_budget']} trials"]
    parts += [f"{status[kind]} {kind}" for kind in ("running", "failed") if status[kind]]
    if best := status["best"]:
        parts.append(f"best score {best['score']:.4f} (trial {best['trial']})")
    parts += [f"not reproducible: {reason}" for reason in status["exemptions"]]
    if status["refusal"]:
        parts.append(f"a worker refused it: {status['refusal']}")
    return f"{status['study']}: {', '.join(parts)}"


def summary_lines(summary: dict[str, Any], folder: Path | None = None) -> list[str]:
    """At most `_MOST_LINES`, the most useful first. The report says the rest."""
    from autopu_optuna.report.advice import advice

    advised = advice(summary, folder)
    cautions = [
        f"Caution: {text.split('. ')[0].rstrip('.')}." for text in summary["cautions"].values()
    ]
    lines = [f"{advised.headline}.", *advised.lines[:1], *cautions, *advised.lines[1:]]
    lines += [f"A rerun may differ: {reason}." for reason in summary["exemptions"]]
    if summary["trial_budget"]:
        lines.append(_search_line(summary))
    return [*lines, *summary["limits"]][:_MOST_LINES]


def _search_line(summary: dict[str, Any]) -> str:
    ran = f"Ran {summary['trials']} of {summary['trial_budget']} trials"
    if summary["failed_trials"]:
        ran += f" ({summary['failed_trials']} failed)"
    if (best := summary["best"]) is None:
        return f"{ran}."
    return f"{ran}. Best: trial {best['trial']}, scoring {best['score']:.4f}."
