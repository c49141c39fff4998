"""Reasons to distrust a result. Scripts read their codes, so those never change."""

from dataclasses import replace

import numpy as np

from autopu_optuna.data.task import Label
from autopu_optuna.errors import cure
from autopu_optuna.model.checking import RoundResult
from autopu_optuna.model.estimates import Estimates
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.remarks import quote

_WEAK_AUC = 0.8
_FEW_POSITIVES = 30
_MANY_REPEATS = 0.05
_PRIOR_SLACK = 1.25
# The top of the ranking is as long as half of the labelled rows. Above this labelled share of it,
# either few positives are hidden or the labels are biased.
_MOSTLY_LABELLED = 2 / 3

IN_SAMPLE = {
    "in_sample": "As in the published systems, this model gives no estimate of how many positives "
    "are hidden, and no check that the features carry any signal. Its shortlist scores are "
    "in-sample: it scores rows that it was fitted on, so its probabilities are not calibrated. The "
    "auto preset gives held-out scores and estimates."
}
NO_SIGNAL = {
    "no_signal": "The features do not tell the labelled positives from the other rows better than "
    "chance. The shortlist's order and probabilities mean little, and no count is given."
}
_WEAK = (
    "The features may separate the positives only weakly. The count, hits and precision can then "
    "be well off, either way: check some rows, or give the share of positives if you know it."
)
_WEAK_WITH_CHECKS = (
    "The features may separate the positives only weakly, so the count and the hits rest mostly on "
    "the rows checked so far. A lucky or unlucky round can put them all outside their ranges: "
    "check more rows before you plan by them."
)
_FEW = "With so few labelled positives, the estimates are rough: read the range, not its middle."
_ODD_PRIOR = (
    "The given prior lies far from what the data suggest, and the count, hits and precision rest "
    "on it. Check it, or run again without it to compare."
)
_NO_GAIN = (
    "The search did not clearly beat a simple model (class-weighted logistic regression), which "
    "may serve you as well."
)


def cautions(evidence: Evidence, estimates: Estimates, rounds: list[RoundResult]) -> dict[str, str]:
    """Those that apply to an ensemble, by code."""
    if not estimates.signal:
        return dict(NO_SIGNAL)
    aims, dataset = evidence.aims, evidence.dataset
    by_labels_alone = aims.prior is None and not evidence.checks_tell
    by_checks = aims.prior is None and evidence.checks_tell
    found = {
        "biased_labels": _more_found(rounds)
        if by_checks
        else by_labels_alone and _biased_labels(evidence),
        "unknown_prevalence": aims.case_control and by_labels_alone and _unknown_prevalence(),
        "weak_features": estimates.auc.low < _WEAK_AUC
        and aims.prior is None
        and (_WEAK_WITH_CHECKS if by_checks else _WEAK),
        "few_positives": dataset.labelled.sum() < _FEW_POSITIVES and _FEW,
        "odd_prior": _contradicts_prior(evidence) and _ODD_PRIOR,
        "repeated_rows": _repeats(dataset.take(evidence.sampled)),
        "no_gain": estimates.auc_gain.low <= 0 and _NO_GAIN,
    }
    return {code: text for code, text in found.items() if isinstance(text, str)}


def _biased_labels(evidence: Evidence) -> str | None:
    counted = evidence.labels != Label.NEGATIVE
    labelled, scores = evidence.dataset.labelled[counted], evidence.scores[counted]
    length = max(3, round(labelled.sum() / 2))
    top = labelled[scores >= np.sort(scores)[-length]]  # With every row that ties for a place.
    if evidence.aims.case_control or top.mean() <= _MOSTLY_LABELLED:
        return None
    return (
        f"Of the {len(top):,} highest-scoring rows, {top.sum():,} are labelled already. Either few "
        "positives are hidden, or the obvious ones were labelled first, and the labels cannot show "
        "which. So read the count as a floor, and the recall as a ceiling. Checking the proposed "
        "rows will tell."
    )


def _more_found(rounds: list[RoundResult]) -> str | None:
    if all(each.found <= each.expected.high for each in rounds[:1]):
        return None
    return (
        "The first checks found more positives than the labels suggested, as when the obvious "
        "ones were labelled first. The count and the threshold now allow for that, but the model "
        "may still rank other kinds of positive low."
    )


def _unknown_prevalence() -> str:
    return (
        "Positives and a background sample barely show how common positives are. The count, the "
        "hits, the precision and the size of the probabilities may be off many times over; the "
        "order of the rows is not affected. Check some background rows"
        + cure("prior", ", or give their share of positives as {}")
        + "."
    )


def _contradicts_prior(evidence: Evidence) -> bool:
    """Case-control labels say too little of the share to dispute one."""
    aims = evidence.aims
    if aims.prior is None or (aims.case_control and not evidence.rounds):
        return False
    free = replace(evidence, aims=replace(aims, prior=None)).posterior.share_of_positives()
    return not free.low / _PRIOR_SLACK <= aims.prior <= free.high * _PRIOR_SLACK


def _repeats(sample: Dataset) -> str | None:
    """A row counts if it is the first in its group with the features of another group's row."""
    groups = range(len(sample.values)) if sample.groups is None else sample.groups.tolist()
    firsts: dict[int, dict[int, int]] = {}  # By features, then by group.
    for row, (values, group) in enumerate(zip(sample.values, groups, strict=True)):
        firsts.setdefault(hash(values.tobytes()), {}).setdefault(group, row)
    alike = [list(rows.values()) for rows in firsts.values() if len(rows) > 1]
    share = sum(len(rows) - 1 for rows in alike) / len(sample.values)
    if share <= _MANY_REPEATS:
        return None
    pair = [quote(sample.ids[row]) for row in alike[0][:2]] if sample.ids else []
    example = f", as {pair[1]} does those of {pair[0]}" if pair else ""
    return (
        f"{share:.0%} of the rows repeat another row's features{example}. That is harmless if they "
        "are different cases. If they are copies of one case, held-out rows were not really unseen "
        "and every figure is too good: remove the copies, or group them."
    )
