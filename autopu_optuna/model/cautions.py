"""Reasons to distrust a result. Scripts read their codes, so those never change."""

from autopu_optuna.metrics.class_posterior import ClassPosterior
from autopu_optuna.model.estimates import Estimates
from autopu_optuna.recipes.settings import Aims
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.remarks import quote

_WEAK_AUC = 0.8
_FEW_POSITIVES = 30
_MANY_REPEATS = 0.05
_PRIOR_SLACK = 1.25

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
    "be well off, either way: trust the recall and lift, or give the share of positives if you "
    "know it."
)
_FEW = "With so few labelled positives, the estimates are rough: read the range, not its middle."
_ODD_PRIOR = (
    "The given prior lies far from what the data suggest, and the count, hits and precision rest "
    "on it. Check it, or run again without it to compare."
)
_NO_GAIN = "The search ranks no better than plain class-weighted logistic regression."


def cautions(
    sample: Dataset, posterior: ClassPosterior, aims: Aims, estimates: Estimates
) -> dict[str, str]:
    """Those that apply to an ensemble, by code."""
    if not estimates.signal:
        return dict(NO_SIGNAL)
    found = {
        "weak_features": estimates.auc.low < _WEAK_AUC and aims.prior is None and _WEAK,
        "few_positives": sample.labelled.sum() < _FEW_POSITIVES and _FEW,
        "odd_prior": aims.prior is not None and _contradicts_prior(posterior) and _ODD_PRIOR,
        "repeated_rows": _repeats(sample),
        "no_gain": estimates.auc_gain.low <= 0 and _NO_GAIN,
    }
    return {code: text for code, text in found.items() if isinstance(text, str)}


def _contradicts_prior(posterior: ClassPosterior) -> bool:
    given = posterior.share_of_positives().estimate
    free = posterior.without_prior().share_of_positives()
    return not free.low / _PRIOR_SLACK <= given <= free.high * _PRIOR_SLACK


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
