"""What to do with a result, in words that need no machine learning."""

from dataclasses import dataclass
from typing import Any

from autopu_optuna.report.cells import spoken
from autopu_optuna.report.checking import checking_sentences

Summary = dict[str, Any]

_USUAL_LENGTH = 50
_FALL_OFF = 0.5  # The advice stops where the lead over chance is under this share of the first.
_FEW_HITS, _POOR_RATE, _HOPELESS_RATE = 5, 0.1, 0.01
_UNLESS = ", unless the obvious positives were labelled first"
_EXPECT, _TRUST, _NEXT = "What to expect", "How far to trust it", "What to do next"


@dataclass(frozen=True)
class Advice:
    """`paragraphs` go by their headings. `top` is the summary's list length that they speak of."""

    headline: str
    paragraphs: dict[str, str]
    top: dict[str, Any] | None = None


def advice(summary: Summary) -> Advice:
    checked = checking_sentences(summary)
    if not summary["checks"]["unchecked"]:
        return Advice("No unlabelled row is left to check", _paragraphs({_EXPECT: checked}))
    if "signal" not in summary:
        return _without_estimates(summary, checked)
    if not summary["signal"]:
        return _without_signal(summary, checked)
    worth = _worth_checking(summary["top"], random_hit_rate(summary))
    if "unknown_prevalence" in summary["cautions"]:
        return _without_count(summary, checked)
    return _with_count(summary, worth, checked) if worth else _nothing_left(summary, checked)


def random_hit_rate(summary: Summary) -> float:
    """The chance that a row picked at random from the shortlist is positive."""
    return summary["hidden_positives"]["estimate"] / summary["checks"]["unchecked"]


def _worth_checking(tops: list[dict[str, Any]], chance: float) -> dict[str, Any] | None:
    """The first list that finds a few, lengthened while it goes on finding well. None if none."""
    hits = [top["hits"]["estimate"] for top in tops]
    is_thin = all(top["hits"]["estimate"] < _HOPELESS_RATE * top["length"] for top in tops)
    if hits[-1] < 1 or (is_thin and tops[-1]["hits"]["low"] == 0):
        return None
    at = next(at for at, found in enumerate(hits) if found >= min(_FEW_HITS, hits[-1] / 2))
    least_rate = chance + _FALL_OFF * (hits[at] / tops[at]["length"] - chance)
    for further in range(at + 1, len(tops)):
        if hits[further] - hits[at] < least_rate * (tops[further]["length"] - tops[at]["length"]):
            break
        at = further
    return tops[at]


def _with_count(summary: Summary, top: dict[str, Any], checked: list[str]) -> Advice:
    length, hits = top["length"], top["hits"]["estimate"]
    found = f"about {hits:,.0f} should be positive"
    headline = f"Check the top {length:,} rows: {found}"
    if hits <= _POOR_RATE * length:
        unless = _UNLESS * _may_be_more(summary)
        headline = f"Hits look scarce{unless}: of the top {length:,} rows, {found}"
    by_chance = length * random_hit_rate(summary)
    random = "under 1" if by_chance < 1 else f"{by_chance:,.0f}"
    expected = (
        f"The top {length:,} should hold {spoken(top['hits'], ',.0f')} new positives. Picking "
        f"{length:,} rows at random would find {random}."
    )
    paragraphs = {
        _EXPECT: [expected, _count(summary)],
        _TRUST: _trust(summary, top),
        _NEXT: [*checked, _next_round(summary)],
    }
    return Advice(headline, _paragraphs(paragraphs), top)


def _nothing_left(summary: Summary, checked: list[str]) -> Advice:
    longest = summary["top"][-1]
    expected = f"Even the top {longest['length']:,} should hold {spoken(longest['hits'], ',.0f')}."
    doubt = "You can stop here, unless there may be positives that are unlike the known ones."
    paragraphs = {
        _EXPECT: [_count(summary), expected],
        _TRUST: _trust(summary, _usual_top(summary)),
        _NEXT: [doubt, *checked, _next_round(summary)],
    }
    headline = "Nothing looks worth checking: no unlabelled row is likely to be positive"
    if _may_be_more(summary):
        headline = f"Nothing looks worth checking{_UNLESS}"
    return Advice(headline, _paragraphs(paragraphs))


def _without_count(summary: Summary, checked: list[str]) -> Advice:
    top = _usual_top(summary)
    expected = (
        "The order says which rows are most like the known positives. These data cannot say how "
        "many of them are positive, so read the probabilities as relative."
    )
    paragraphs = {
        _EXPECT: [expected],
        _TRUST: _trust(summary, top),
        _NEXT: [*checked, _next_round(summary)],
    }
    headline = f"Start with the top {top['length']:,} rows: they are most like the known positives"
    return Advice(headline, _paragraphs(paragraphs), top)


def _without_signal(summary: Summary, checked: list[str]) -> Advice:
    expected = (
        "Checking the top of the list should find no more than picking rows at random. With its "
        "label hidden, a known positive outranks an unlabelled row "
        f"{spoken(summary['auc'], '.0%', ' of the time')}, where chance is 50%."
    )
    cure = "Add columns that bear on what makes a row positive, or label more positives."
    paragraphs = _paragraphs({_EXPECT: [expected], _NEXT: [*checked, cure]})
    return Advice("No signal: these features do not find the positives", paragraphs)


def _without_estimates(summary: Summary, checked: list[str]) -> Advice:
    best = summary["best"]
    trust = (
        f"With their labels hidden, {best['recall']:.0%} of the known positives were called "
        f"positive, and {best['precision']:.0%} of the rows that were called positive were known "
        "ones. The others may be hidden positives or mistakes. The learner was chosen by that "
        "same test, which flatters both figures."
    )
    cure = "Check from the top down. To learn how many hits to expect, use the auto preset."
    headline = f"{summary['checks']['unchecked']:,} unlabelled rows, ranked by the best learner"
    return Advice(headline, _paragraphs({_TRUST: [trust], _NEXT: [*checked, cure]}))


def _usual_top(summary: Summary) -> dict[str, Any]:
    """A list length that does not depend on how well that list did."""
    wanted = max(_USUAL_LENGTH, summary["labelled"] / 2)
    return min(summary["top"], key=lambda top: abs(top["length"] - wanted))


def _may_be_more(summary: Summary) -> bool:
    return "biased_labels" in summary["cautions"] and not summary["checks"]["checked"]


def _count(summary: Summary) -> str:
    prior, hidden = summary["aims"]["prior"], summary["hidden_positives"]
    count = f"An estimated {spoken(hidden, ',.0f')}"
    if prior is not None:
        count = f"By the given prior of {prior:g}, {hidden['estimate']:,}"
    floor = ", and more if the obvious ones were labelled first" if _may_be_more(summary) else ""
    return f"{count} of all {summary['checks']['unchecked']:,} unlabelled rows are positive{floor}."


def _trust(summary: Summary, top: dict[str, Any]) -> list[str]:
    before = " before the checks" if summary["checks"]["checked"] else ""
    return [
        f"As a test, each known positive was scored with its label hidden. They made the top "
        f"{top['length']:,} rows{before} {top['lift']['estimate']:,.1f} times as often as by "
        f"chance: {spoken(top['recall'], '.0%', ' of them')}.",
        f"Ranges are {summary['interval_level']:.0%} intervals.",
        summary["assumption"],
    ]


def _next_round(summary: Summary) -> str:
    coming = summary["checks"]["next"] or {}
    if "file" in coming:
        return (
            f"Type yes or no in the result column of {coming['file']}, or mark rows in the report. "
            "Then run the same command with --checked and that file: the search is not repeated."
        )
    return "Then fit again, with the results as the argument checked." if coming else ""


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


def _paragraphs(sentences: dict[str, list[str]]) -> dict[str, str]:
    return {head: " ".join(filter(None, some)) for head, some in sentences.items() if any(some)}
