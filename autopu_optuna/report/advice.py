"""A summary's estimates in plain words, for the terminal and the report."""

import math
from collections.abc import Mapping
from typing import Any

_USUAL_LENGTH = 50


def span(figure: Mapping[str, float], form: str) -> str:
    """Percentages are rounded outward, so that 99.6% is not shown as a certain 100%."""
    low, high = figure["low"], figure["high"]
    if form == ".0%":
        low, high = math.floor(round(100 * low, 6)) / 100, math.ceil(round(100 * high, 6)) / 100
    return f"{low:{form}} to {high:{form}}"


def spoken(figure: Mapping[str, float], form: str, unit: str = "") -> str:
    return f"{figure['estimate']:{form}}{unit} ({span(figure, form)})"


def headline_top(summary: dict[str, Any]) -> dict[str, Any]:
    """The list length that the advice speaks of. It does not depend on how well that list did."""
    wanted = max(_USUAL_LENGTH, summary["labelled"] / 2)
    return min(summary["top"], key=lambda top: abs(top["length"] - wanted))


def advice(summary: dict[str, Any]) -> list[str]:
    """The estimates, of which what needs no prior comes first. None without signal."""
    if not summary.get("signal") or not summary["top"]:
        return []
    top, aims, hidden = headline_top(summary), summary["aims"], summary["hidden_positives"]
    count = f"An estimated {spoken(hidden, ',.0f')}"
    if aims["prior"] is not None:
        count = f"By the given prior of {aims['prior']:g}, {hidden['estimate']:,}"
    rows = (
        "the unlabelled ones" if aims["case_control"] else "the table's, known positives included"
    )
    return [
        f"{spoken(top['recall'], '.0%')} of the known positives, when held out, score as high as "
        f"the shortlist's top {top['length']:,}: {spoken(top['lift'], '.1f', ' times chance')}. "
        f"Plain logistic regression gets {top['baseline_recall']['estimate']:.0%}.",
        f"{count} of the {summary['checks']['unchecked']:,} unlabelled rows are positive, "
        f"with an estimated {spoken(top['hits'], ',.0f')} of them in the top {top['length']:,}.",
        f"Of new rows like {rows}, the model calls those above a probability of "
        f"{summary['threshold']:.2g} positive (goal: {aims['goal']}). Its estimated precision "
        f"there is {spoken(summary['precision'], '.0%')} and recall "
        f"{spoken(summary['recall'], '.0%')}.",
        f"Ranges are {summary['interval_level']:.0%} intervals. {summary['assumption']}",
    ]
