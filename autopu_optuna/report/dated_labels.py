"""Find a date among the features that predicts the label, as it does when labels arrive late."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import option
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.schema import Column

_LATEST_SHARES = (0.03, 0.06, 0.12, 0.25, 0.5)
_YEARS = (1800, 2100)
_CHANCE = 2e-4  # For each share and direction, so about 1 in 500 for a date of no meaning.
_LEAST_RATIO = 1.3  # On a large table, a trifling difference is significant too.


def dated_labels(dataset: Dataset) -> dict[str, str]:
    """The caution by its code, or nothing."""
    dates = (
        at
        for at, column in enumerate(dataset.schema.columns)
        if _is_date(column, dataset.values[:, at])
    )
    for at in dates if dataset.times is None else ():
        if rates := _latest_and_earlier_rates(dataset.values[:, at], dataset.labelled):
            return {
                "dated_labels": f"The date {quote(dataset.schema.names[at])} predicts the label: "
                f"{rates[0]:.1%} of the latest rows are labelled, and {rates[1]:.1%} of the "
                "earlier ones. If labels arrive late, the model learns that recent rows are "
                "negative, and will miss new positives whatever the figures say. If it is when "
                f"the row arose, give it as {option('time')}."
            }
    return {}


def _is_date(column: Column, values: Floats) -> bool:
    """A column of whole numbers that could all be years counts too."""
    if column.kind != "number":
        return column.kind == "date"
    known = values[~np.isnan(values)]
    return bool(((known >= _YEARS[0]) & (known <= _YEARS[1]) & (known % 1 == 0)).all())


def _latest_and_earlier_rates(dates: Floats, labelled: Flags) -> tuple[float, float] | None:
    """The labelled shares on both sides of the first split where they differ beyond chance."""
    from scipy.stats import hypergeom  # Slow to import, and most tables have no date.

    dates, labelled = dates[~np.isnan(dates)], labelled[~np.isnan(dates)]
    for share in _LATEST_SHARES if len(dates) else ():
        latest = dates >= np.quantile(dates, 1 - share)
        if latest.all():
            continue
        count, draws = labelled[latest].sum(), (len(dates), labelled.sum(), latest.sum())
        rates = float(labelled[latest].mean()), float(labelled[~latest].mean())
        chance = min(hypergeom.cdf(count, *draws), hypergeom.sf(count - 1, *draws))
        if chance < _CHANCE and max(rates) > _LEAST_RATIO * min(rates):
            return rates
    return None
