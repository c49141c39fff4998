"""What to do with a result, in words that need no machine learning."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autopu_optuna.report.cells import spoken
from autopu_optuna.tables.remarks import counted, listing

Summary = dict[str, Any]

_USUAL_LENGTH = 50
# A count whose range spans more than this factor is given as "at least".
_UNBOUNDED_FACTOR = 4
_UNPROVEN = "It is too early to tell whether the ranking beats chance."
_EXPECT, _TRUST, _NEXT, _CHANGED = (
    "What to expect",
    "How far to trust it",
    "What to do next",
    "What changed",
)


@dataclass(frozen=True)
class Advice:
    """`lines` are its gist, for the terminal. `paragraphs` say all of it, by their headings.

    `top` is the summary's list length that they speak of.
    """

    headline: str
    lines: list[str]
    paragraphs: dict[str, str]
    top: dict[str, Any] | None


def advice(summary: Summary, folder: Path | None = None) -> Advice:
    """`folder` holds the results, as the user named it."""
    top = _usual_top(summary)
    expected = [*_expected(summary, top), *progress_sentences(summary)]
    changed, coming = [*_changes(summary)], [*_how_to_go_on(summary, folder)]
    paragraphs = {
        _CHANGED: changed,
        _EXPECT: expected,
        _TRUST: [*_trust(summary, top)],
        _NEXT: [*_next_round(summary), *coming],
    }
    joined = {heading: " ".join(own) for heading, own in paragraphs.items() if own}
    return Advice(_headline(summary), [*coming[:1], *expected, *changed], joined, top)


def _headline(summary: Summary) -> str:
    coming, progress = summary["checks"]["next"], summary["progress"]
    if not summary["checks"]["unchecked"]:
        return "No unlabelled row is left to check"
    if progress["can_stop"]:
        return f"You can stop: very likely {target(progress)} of the positives or more are found"
    if "signal" not in summary:
        return f"{summary['checks']['unchecked']:,} unlabelled rows, ranked by the best learner"
    if summary["signal"] is False:
        return "No signal: these features do not find the positives"
    if coming is None:
        return "Check the shortlist from the top down"
    rows = f"the {counted(coming['rows'], 'row')} in {coming.get('file', 'to_check_')}"
    purpose = "to narrow the count" if coming["check_for"] == "count" else "the top of the list"
    # If they are all the rows, the count of all says what to expect.
    if not has_figures(summary) or coming["rows"] == summary["checks"]["unchecked"]:
        return f"Check {rows}, {purpose}"
    return f"Check {rows}, {purpose}: expect {spoken(coming['hits'], ',.0f')} positives"


def has_figures(summary: Summary) -> bool:
    """Whether the count rests on evidence. Before a signal or a check, it is mostly assumed."""
    if not summary["hidden_positives"]:
        return False
    return bool(summary["signal"] or summary["checks"]["checked"] or summary["aims"]["prior"])


def is_unproven(summary: Summary) -> bool:
    """A run of hits has no misses to test the ranking against, but gives no cause to doubt it."""
    checks = summary["checks"]
    return summary["signal"] is None and checks["positives"] <= checks["checked"] / 2


def target(progress: dict[str, Any]) -> str:
    return f"{100 * progress['target_recall']:g}%"


def _usual_top(summary: Summary) -> dict[str, Any] | None:
    """A list length that does not depend on how well that list did."""
    wanted = max(_USUAL_LENGTH, summary["labelled"] / 2)
    return min(summary.get("top", ()), key=lambda top: abs(top["length"] - wanted), default=None)


def random_hit_rate(summary: Summary) -> float:
    """The chance that a row picked at random from the shortlist is positive."""
    return summary["hidden_positives"]["estimate"] / summary["checks"]["unchecked"]


def count_in_words(count: dict[str, float]) -> str:
    """Where the data do not bound it from above, its middle would only mislead."""
    if count["high"] > _UNBOUNDED_FACTOR * (count["low"] + 5):
        if not round(count["low"]):
            return f"perhaps none, and perhaps up to {count['high']:,.0f}"
        return f"at least {count['low']:,.0f}, and perhaps up to {count['high']:,.0f}"
    return f"about {spoken(count, ',.0f')}"


def _expected(summary: Summary, top: dict[str, Any] | None) -> Iterator[str]:
    hidden, unchecked = summary["hidden_positives"], summary["checks"]["unchecked"]
    if not unchecked or top is None:
        return
    if hidden is None:
        yield "Checking the top of the list should find no more than picking rows at random."
        return
    rows = f"all {unchecked:,} unchecked rows" if unchecked > 1 else "the one unchecked row"
    if not has_figures(summary):
        yield f"Positives among {rows}: unknown until some are checked."
        yield _UNPROVEN
        return
    count = count_in_words(hidden)
    if (prior := summary["aims"]["prior"]) is not None:
        count = f"{hidden['estimate']:,}, by the given prior of {prior:g}"
    yield f"Positives among {rows}: {count}."
    if top["length"] < unchecked:
        yield f"Among the top {top['length']:,}: {count_in_words(top['hits'])}."
    if is_unproven(summary):
        yield _UNPROVEN


def progress_sentences(summary: Summary) -> Iterator[str]:
    checks, progress = summary["checks"], summary["progress"]
    if not checks["checked"]:
        return
    so_far = f"Checked {checks['checked']:,} and found {checks['positives']:,}"
    if rounds := checks["rounds"]:
        last = rounds[-1]
        expected = spoken(last["expected"], ",.0f")
        so_far += f"; the last round found {last['found']:,}, where {expected} were expected"
    yield f"{so_far}."
    test = f"hypergeometric test for {target(progress)}: p = {progress['p_value']:.2g}"
    if progress["recall"]:
        yield f"Recall so far: {spoken(progress['recall'], '.0%')}; {test}."
    else:
        yield f"The {test}."


def _changes(summary: Summary) -> Iterator[str]:
    if (changes := summary["changes"]) is None:
        return
    parts = [
        f"{counted(changes[f'{noun}s_{verb}']['count'], noun)} {verb}"
        for noun in ("row", "label")
        for verb in ("added", "gone")
        if changes[f"{noun}s_{verb}"]["count"]
    ]
    for verb in ("added", "gone"):
        if names := changes[f"columns_{verb}"]:
            parts.append(f"columns {verb}: {listing(names, 3)}")
    if gone := summary["checks"]["rows_gone"]:
        parts.append(f"{counted(gone, 'check')} kept for rows not found")
    yield f"Since the last table: {'; '.join(parts) or 'the same rows, columns and labels'}."
    if top := changes["top"]:
        entered, left = (listing([*map(str, top[k])], 3) or "none" for k in ("entered", "left"))
        yield f"Entered the top {top['length']}: {entered}. Left it: {left}."


def _trust(summary: Summary, top: dict[str, Any] | None) -> Iterator[str]:
    if "signal" not in summary:
        best = summary["best"]
        yield (
            f"With their labels hidden, {best['recall']:.0%} of the known positives were called "
            f"positive, and {best['precision']:.0%} of the rows that were called positive were "
            "known ones. The others may be hidden positives or mistakes. The learner was chosen by "
            "that same test, which flatters both figures."
        )
        return
    if summary["signal"] is False:
        yield (
            "With its label hidden, a known positive outranks an unlabelled row "
            f"{spoken(summary['auc'], '.0%', ' of the time')}, where chance is 50%."
        )
        return
    # With no search, the known ones are too few. Once checks have found more, they fill the top.
    is_telling = summary["best"] and summary["checks"]["positives"] < summary["labelled"]
    if top and summary["signal"] and is_telling:
        yield (
            "As a test, each known positive was scored with its label hidden. They made the top "
            f"{top['length']:,} rows {top['lift']['estimate']:,.1f} times as often as by chance: "
            f"{spoken(top['recall'], '.0%', ' of them')}."
        )
    yield f"Ranges are {summary['interval_level']:.0%} intervals."
    yield summary["assumption"]


def _next_round(summary: Summary) -> Iterator[str]:
    coming = summary["checks"]["next"]
    if not coming or not summary["hidden_positives"] or summary["progress"]["can_stop"]:
        return
    if coming["check_for"] == "hits":
        yield f"The {counted(coming['rows'], 'row')} to check are the likeliest positives."
        return
    yield "The rows to check are spread over the list, where they tell most about the count."
    width = coming["count_if_biased"]["high"] - coming["count_if_biased"]["low"]
    if has_figures(summary) and coming["width_after"] < width:
        after = coming["width_after"]
        yield f"They should narrow its range from a width of {width:,} to {after:,} or less."


def _how_to_go_on(summary: Summary, folder: Path | None) -> Iterator[str]:
    coming = summary["checks"]["next"]
    if "signal" not in summary:
        yield "Check from the top down. To learn how many hits to expect, use the auto preset."
    elif summary["signal"] is False:
        yield "Add columns that bear on what makes a row positive, or label more positives."
    if not coming or summary["progress"]["can_stop"]:
        return
    if "file" in coming:
        path = shlex.quote(str(folder / coming["file"])) if folder else "and that file's path"
        yield f"Type yes or no under result, then repeat your fit or submit with --checked {path}."
        yield "Or mark the rows in the report, or work down the list with autopu review."
    else:
        yield "Then fit again, with the results as the argument checked."


def new_rows_sentence(summary: Summary) -> str | None:
    """How well the model's yes or no should do, if there is an estimate."""
    if not summary.get("signal") or "unknown_prevalence" in summary["cautions"]:
        return None
    return (
        f"A new row is called positive above a probability of {summary['threshold']:.2g} (goal: "
        f"{summary['aims']['goal']}). Among rows like "
        f"{'the unlabelled ones' if summary['aims']['case_control'] else 'the whole table'}, an "
        f"estimated {spoken(summary['precision'], '.0%')} of those calls are right (precision), "
        f"and they catch {spoken(summary['recall'], '.0%')} of the positives (recall)."
    )
