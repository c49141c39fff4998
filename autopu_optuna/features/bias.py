"""The bias and time columns as numbers that a model of labelling can use."""

import numpy as np
from scipy.special import ndtri

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.tables import BiasColumns


def bias_scores(bias: BiasColumns | None, labelled: Flags) -> Floats:
    """(rows, encoded columns), each with a spread of 1, and 0 for the average labelled row.

    They are normal scores of the ranks, so that a few much-cited rows do not set the scale.
    """
    if bias is None:
        return np.empty((len(labelled), 0))
    X = Preparer.fit(bias.schema, bias.values, labelled).transform(bias.values)
    # A blank, such as the effort at an unvisited site, may say more than any value.
    X = np.column_stack([X, np.isnan(bias.values[:, ~bias.schema.categorical])])
    for column in X.T:
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        column[:] = ndtri((counts.cumsum() - counts / 2) / len(column))[places]
    X = X[:, np.ptp(X, axis=0) > 0]
    return (X - X[labelled].mean(axis=0)) / X.std(axis=0)


def log_ages(times: Floats | None) -> Floats | None:
    """The log of each row's age at the table's end, as a share of the time that it spans."""
    if times is None or len(distinct := np.unique(times)) < 2:
        return None
    # The newest rows are, on average, half a step old.
    ages = distinct[-1] - times + np.median(np.diff(distinct)) / 2
    return np.log(ages / ages.max())
