"""A status or a summary as lines for the terminal."""

from collections.abc import Iterator
from typing import Any

from autopu_optuna.search.settings import OBJECTIVES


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


def summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    from autopu_optuna.report.advice import advice, new_rows_sentence

    advised = advice(summary)
    yield f"{advised.headline}."
    yield from (f"Caution: {text}" for text in summary["cautions"].values())
    yield from (f"{heading}: {text}" for heading, text in advised.paragraphs.items())
    yield from filter(None, [new_rows_sentence(summary)])
    yield ""
    best, objective = summary["best"], OBJECTIVES[summary["settings"]["objective"]]
    failed = f" ({summary['failed_trials']} failed)" if summary["failed_trials"] else ""
    yield f"Ran {summary['trials']} of {summary['trial_budget']} trials{failed}."
    yield f"Best: trial {best['trial']}, scoring {best['score']:.4f} (cross-validated {objective})."
    if len(summary["members"]) == 1:
        yield "  " + ", ".join(f"{name}={value}" for name, value in best["params"].items())
    else:
        yield f"The model blends {len(summary['members'])} learners."
    yield from summary["limits"]
    yield from (f"A rerun may differ: {reason}." for reason in summary["exemptions"])
