"""How likely a positive is to be labelled, where columns of the table explain it.

P(labelled) = e p. The chance of being positive, p, is a sigmoid of the score. The label rate, e,
is a sigmoid of the bias columns, times the share of labels that have arrived at the row's age,
for which delays are taken to be log-logistic. Only the ratios between rows' rates are used: their
level is left to `posterior.py`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.data.task import Label, Labels

# Weak priors, each a mean and a spread.
_LOG_SLOPE, _MIDPOINT, _LOG_ODDS_OF_RATE = (np.log(2.0), 0.9), (0.0, 3.0), (0.6, 1.3)
_BIAS_WEIGHT = (0.0, 2.5)
# The median delay is a share of the table's span of time.
_LOG_DELAY_SLOPE, _LOG_DELAY = (np.log(2.5), 0.6), (np.log(0.02), 1.5)
_CONVINCING_POSITIVES = 200  # No real table follows the curves exactly.
_MOST_STEPS, _SMALL_STEP = 60, 1e-3


@dataclass(frozen=True)
class Covariates:
    """`scores` is (rows,) and standardised, `bias` (rows, columns), and `log_ages` (rows,)."""

    scores: Floats
    bias: Floats
    log_ages: Floats | None

    def take(self, rows: np.ndarray) -> "Covariates":
        ages = None if self.log_ages is None else self.log_ages[rows]
        return Covariates(self.scores[rows], self.bias[rows], ages)

    def sigmoids(self, point: Floats) -> list[tuple[Floats, list[Floats]]]:
        """For p and each factor of e: its log odds, and their derivatives by its own parameters."""
        width = self.bias.shape[1]
        rate = point[2] + self.bias @ point[3 : 3 + width]
        factors = [_rising(self.scores, *point[:2]), (rate, [np.ones(len(rate)), *self.bias.T])]
        return factors if self.log_ages is None else [*factors, _rising(self.log_ages, *point[-2:])]


def _rising(values: Floats, log_slope: float, midpoint: float) -> tuple[Floats, list[Floats]]:
    slope = np.exp(log_slope)
    log_odds = slope * (values - midpoint)
    return log_odds, [log_odds, np.full(len(values), -slope)]


def label_rates(rows: Covariates, labels: Labels) -> Floats:
    """(rows,): the chance that a positive there would have been labelled."""
    counted = labels != Label.NEGATIVE
    point = _likeliest(rows.take(counted), labels[counted] == Label.POSITIVE)
    return np.exp(sum(log_expit(log_odds) for log_odds, _ in rows.sigmoids(point)[1:]))


def _likeliest(rows: Covariates, labelled: Flags) -> Floats:
    """By damped Fisher scoring. A search's sample hangs on its digits, so it never changes."""
    priors = [_LOG_SLOPE, _MIDPOINT, _LOG_ODDS_OF_RATE, *[_BIAS_WEIGHT] * rows.bias.shape[1]]
    priors += [] if rows.log_ages is None else [_LOG_DELAY_SLOPE, _LOG_DELAY]
    means, spreads = np.array(priors).T
    point, trust = means.copy(), min(1, _CONVINCING_POSITIVES / labelled.sum())
    point[1] = np.quantile(rows.scores, 1 - min(2 * labelled.mean(), 0.9))
    for _ in range(_MOST_STEPS):
        sigmoids = rows.sigmoids(point)
        chances = np.exp(sum(log_expit(log_odds) for log_odds, _ in sigmoids)).clip(max=1 - 1e-9)
        slopes = np.array([expit(-odds) * each for odds, own in sigmoids for each in own])
        gradient = trust * slopes @ ((labelled - chances) / (1 - chances))
        information = trust * (slopes * (chances / (1 - chances))) @ slopes.T
        information += np.diag(spreads**-2)
        step = np.linalg.solve(information, gradient + (means - point) / spreads**2)
        point += 0.7 * step / max(1, np.abs(step).max() / 0.5)
        if np.abs(step).max() < _SMALL_STEP:
            break
    return point
