"""Gaussian and Bernoulli naive Bayes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.guards import check_floats, check_numbers, require_moderate
from autopu_optuna.classifiers.linear import Linear
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit

_SMOOTHING = 1e-9


@dataclass(frozen=True, eq=False)
class GaussianBayes(Predictor):
    """`means` and `variances` have a row for the negatives, then one for the positives."""

    kind: ClassVar[str] = "gaussian_nb"
    means: Floats
    variances: Floats
    prior_log_odds: float

    def probability(self, X: Floats) -> Floats:
        return in_blocks(self._score, X)

    def _score(self, X: Floats) -> Floats:
        negative, positive = (
            np.einsum("ij,j->i", np.square(X - mean), 1 / variance) + np.log(variance).sum()
            for mean, variance in zip(self.means, self.variances, strict=True)
        )
        return expit((negative - positive) / 2 + self.prior_log_odds)

    def check(self, n_features: int) -> None:
        check_floats("means", self.means, 2, n_features)
        check_floats("variances", self.variances, 2, n_features)
        check_numbers(prior_log_odds=self.prior_log_odds)
        if self.variances.min() <= 0:
            raise ValueError("variances must be positive")


@dataclass(frozen=True, eq=False)
class BernoulliBayes(Linear):
    """The log odds are `(X > 0) @ slopes + intercept`."""

    kind: ClassVar[str] = "bernoulli_nb"

    def _score(self, X: Floats) -> Floats:
        return super()._score((X > 0).astype(np.float64))


def _variance_floor(X: Floats) -> float:
    require_moderate("gaussian_nb", X, 1e90)
    shifted = X - X[0]  # so that a constant column has no variance at all
    widest = (np.einsum("ij,ij->j", shifted, shifted) / len(X) - shifted.mean(axis=0) ** 2).max()
    if widest < 1e-90:
        raise ImpossibleFit("gaussian_nb needs a feature that varies")
    return _SMOOTHING * widest


def _fit_gaussian(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    floor = _variance_floor(X)
    weights = np.ones(len(y)) if weights is None else weights
    means, variances, totals = np.empty((2, X.shape[1])), np.empty((2, X.shape[1])), np.empty(2)
    for label, members in enumerate((~y, y)):
        rows, shares = X[members], weights[members]
        totals[label] = shares.sum()
        means[label] = shares @ rows / totals[label]
        rows -= means[label]
        variances[label] = shares @ np.square(rows, out=rows) / totals[label] + floor
    return GaussianBayes(means, variances, float(np.log(totals[1] / totals[0])))


def _gaussian_from_stock(estimator: Any) -> Predictor:
    negative, positive = estimator.class_prior_
    return GaussianBayes(estimator.theta_, estimator.var_, float(np.log(positive / negative)))


def _fit_gaussian_sklearn(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    from sklearn.naive_bayes import GaussianNB

    _variance_floor(X)
    return fit_stock(GaussianNB(), X, y, weights, _gaussian_from_stock)


def _bernoulli_from_counts(ones: Floats, totals: Floats) -> Predictor:
    chances = (ones + 1) / (totals[:, None] + 2)
    present, absent = np.log(chances[1] / chances[0]), np.log((1 - chances[1]) / (1 - chances[0]))
    return BernoulliBayes(present - absent, float(absent.sum() + np.log(totals[1] / totals[0])))


def _fit_bernoulli(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    members = np.array([~y, y]) * (1.0 if weights is None else weights)
    return _bernoulli_from_counts(members @ (X > 0).astype(np.float64), members.sum(axis=1))


def _bernoulli_from_stock(estimator: Any) -> Predictor:
    return _bernoulli_from_counts(estimator.feature_count_, estimator.class_count_)


def _fit_bernoulli_sklearn(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    from sklearn.naive_bayes import BernoulliNB

    return fit_stock(BernoulliNB(), X, y, weights, _bernoulli_from_stock)


GAUSSIAN_NB = ClassifierSpec("Gaussian naive Bayes", _fit_gaussian, _fit_gaussian_sklearn)
BERNOULLI_NB = ClassifierSpec(
    "Bernoulli naive Bayes", _fit_bernoulli, _fit_bernoulli_sklearn, in_auto=False
)
