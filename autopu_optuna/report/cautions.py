"""What a result rests on, and reasons to distrust it. Scripts read the codes of the cautions."""

from dataclasses import replace
from typing import Any

from autopu_optuna.errors import cure, option
from autopu_optuna.report.dated_labels import dated_labels
from autopu_optuna.result import FitResult
from autopu_optuna.tables.remarks import counted, listing, quote

_PRIOR_SLACK = 1.25
_IN_SAMPLE = (
    "This model gives no estimate of how many positives are hidden. As in the published systems, "
    "it does not test whether the features carry any signal, and its shortlist scores are "
    "in-sample: it scores rows that it was fitted on, so its probabilities are not calibrated. The "
    "auto preset gives held-out scores and estimates."
)
_NO_SIGNAL = (
    "The features do not tell the labelled positives from the other rows better than chance. The "
    "shortlist's order and probabilities mean little, and no count is given."
)
_ODD_PRIOR = (
    "The given prior lies far from what the data suggest. The count, hits and precision rest on "
    "it: check it, or run again without it to compare."
)
_LINK_COUNT = (
    "The number of links alone ranks the known positives about as well as the model. Much-studied "
    "rows have more links, so the list may favour them over true finds."
)
_NO_GAIN = (
    "A simple model may serve you as well. The search did not clearly beat class-weighted logistic "
    "regression."
)


def cautions(result: FitResult, summary: dict[str, Any]) -> dict[str, str]:
    """Those that apply, by code, the gravest first. `summary` has the estimates and the checks."""
    found = _marker_columns(result) | dated_labels(result.dataset)
    if not result.has_estimates:
        return found | {"in_sample": _IN_SAMPLE}
    if not result.has_count:
        return found | {"no_signal": _NO_SIGNAL}
    aims, rounds = result.aims, summary["checks"]["rounds"]
    if aims.random_labels and any(each["found"] > each["expected"]["high"] for each in rounds[:1]):
        found["biased_labels"] = (
            "The labels may not be random, as you said they are. The first checks found more "
            f"positives than they suggested: run again without {option('random_labels')}."
        )
    if aims.case_control and aims.prior is None and not result.checks:
        found["unknown_prevalence"] = (
            "Positives and a background sample barely show how common positives are. The ranges "
            "are wide and the probabilities only relative, but the order of the rows holds. Check "
            "some background rows" + cure("prior", ", or give their share of positives as {}") + "."
        )
    if any(each["link_count_explains"] for each in summary["links"]):
        found["link_count"] = _LINK_COUNT
    if _contradicts_prior(result):
        found["odd_prior"] = _ODD_PRIOR
    if result.signal and result.best and summary["baseline"]["auc_gain"]["low"] <= 0:
        found["no_gain"] = _NO_GAIN
    return found


def _marker_columns(result: FitResult) -> dict[str, str]:
    if not result.marker_columns:
        return {}
    names = listing([*map(quote, result.marker_columns)])
    return {
        "marker_column": f"{names}: set for most known positives, and almost no other row. The "
        "figures leave out the positives that it marks. If it was filled in because they are "
        f"known, {cure('drop', 'give it to {}', 'remove it')}, and the ranking will improve."
    }


def _contradicts_prior(result: FitResult) -> bool:
    """Case-control labels say too little of the share to dispute one."""
    aims, evidence = result.aims, result.evidence
    if aims.prior is None or (aims.case_control and not result.checks):
        return False
    free = result.with_aims(replace(aims, prior=None))
    count = free.interval_of(free.hidden_counts[:, -1])
    share = count.map(
        lambda hidden: (evidence.known_positives + hidden) / evidence.population.sum()
    )
    return not share.low / _PRIOR_SLACK <= aims.prior <= share.high * _PRIOR_SLACK


def assumption(result: FitResult) -> str:
    """In a few sentences."""
    dataset, aims = result.dataset, result.evidence.aims
    reasons = [] if dataset.bias is None else [*map(quote, dataset.bias.schema.names)]
    if dataset.times is not None:
        reasons.append("a delay before labels arrive")
    apart = f"apart from {listing(reasons)}, " if result.evidence.exposure is not None else ""
    if aims.random_labels:
        sentences = [
            f"The figures assume, as you said, that {apart}the known positives are a random "
            "sample of all positives."
        ]
    else:
        sentences = [
            "The ranges allow for the obvious positives having been labelled first. The single "
            f"figures assume that {apart}the known positives are about a random sample of all, "
            "unless the evidence is against that. Positives that are like no known one can only "
            "be found by checking."
        ]
    if result.checks:
        sentences.append(
            f"The figures rest on the {counted(len(result.checks), 'checked row')} too, and "
            "assume that those were chosen by rank or by chance, and not on a hunch."
        )
    sentences.append(
        "The AUC, the recall and the lift speak only of positives like the known ones."
    )
    if aims.prior is not None:
        sentences.append(
            f"The count is set by the given prior of {aims.prior:g}, and the hits and precision "
            "are held to it."
        )
    if dataset.bias is not None and result.evidence.exposure is not None:
        sentences.append(
            "A bias column must date from before the labels: if being known raised it, as with "
            "citations, the count and the precision are far too high."
        )
    if result.ensemble.later is not None:
        sentences.append(
            "Precision and recall for new rows were measured on the latest rows, with a model of "
            "the earlier ones, and assume that the coming period is like the last."
        )
    elif dataset.times is not None:
        sentences.append(
            "There were too few earlier or later positives to measure across time, so precision "
            "and recall for new rows assume that nothing changes."
        )
    return " ".join(sentences)
