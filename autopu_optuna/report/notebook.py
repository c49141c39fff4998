"""A summary as a piece of HTML, which a notebook shows for a fitted estimator."""

from html import escape
from typing import Any

from autopu_optuna.report.advice import advice, new_rows_sentence


def notebook_summary(estimator: str, summary: dict[str, Any]) -> str:
    """`estimator` is its repr."""
    advised = advice(summary)
    paragraphs = [
        *(("Caution", text) for text in summary["cautions"].values()),
        *advised.paragraphs.items(),
        ("New rows", new_rows_sentence(summary)),
    ]
    body = "".join(f"<p><b>{head}.</b> {escape(text)}</p>" for head, text in paragraphs if text)
    return (
        f'<div style="max-width: 50em"><code>{escape(estimator)}</code>'
        f"<h3>{escape(advised.headline)}</h3>{body}</div>"
    )
