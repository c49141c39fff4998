"""Linear discriminant analysis: scikit-learn's svd solver or, with shrinkage, its lsqr solver."""

import warnings

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotrs

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.guards import require_moderate
from autopu_optuna.classifiers.linear import fitted_linear, from_stock
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, Range
from autopu_optuna.validation import share

_LEAST_EIGENVALUE = 1e-8  # the square of scikit-learn's cut on singular values


def _require_fittable(X: Floats, y: Flags, shrinkage: float | None) -> None:
    if shrinkage is not None:
        share("shrinkage", shrinkage)
    require_moderate("lda", X)
    if not any((np.abs(rows - rows[0]) > 1e-100).any() for rows in (X[mask] for mask in (y, ~y))):
        raise ImpossibleFit("lda needs a feature that varies within a class")


def _spread(centred: Floats) -> Floats:
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.where(spread > 0, spread, 1.0)


def _inverse(gram: Floats, power: int, vector: Floats) -> Floats:
    """Apply a power of the inverse, leaving out the directions of negligible eigenvalues."""
    if dpotrf(gram - _LEAST_EIGENVALUE * np.eye(len(gram)))[1] == 0:  # then there are none
        factor = dpotrf(gram)[0]
        for _ in range(power):
            vector = dpotrs(factor, vector)[0]
        return vector
    values, vectors = np.linalg.eigh(gram)
    kept = values > _LEAST_EIGENVALUE
    return vectors[:, kept] @ (vector @ vectors[:, kept] / values[kept] ** power)


def _solve_truncated(classes: list[Floats], gap: Floats) -> Floats:
    """Apply the pseudo-inverse of the within-class correlations, by the smaller Gram matrix."""
    scaled = np.concatenate(classes)
    spread = _spread(scaled)
    scaled /= spread * np.sqrt(len(scaled))
    if len(scaled) > len(gap) + 1:
        return _inverse(scaled.T @ scaled, 1, gap / spread) / spread
    gram, split = scaled @ scaled.T, len(classes[0])
    # Centring left one null direction for each class. Filling them in changes no solution.
    gram[:split, :split] += 1 / split
    gram[split:, split:] += 1 / (len(gram) - split)
    return _inverse(gram, 2, scaled @ (gap / spread)) @ scaled / spread


def _solve_shrunk(classes: list[Floats], gap: Floats, shrinkage: float) -> Floats:
    scatter, ridge = np.zeros((len(gap), len(gap))), 0.0
    for centred in classes:
        centred[:, np.ptp(centred, axis=0) == 0] = 0.0  # a rounded mean is no spread
        scatter += (1 - shrinkage) * (centred.T @ centred)
        ridge += shrinkage * np.square(centred).sum() / len(gap)
    scatter[np.diag_indices(len(gap))] += ridge
    gap = gap * sum(map(len, classes))
    if ridge > 1e-12 * scatter.trace():
        return dposv(scatter, gap)[1]
    return np.linalg.lstsq(scatter, gap)[0].astype(np.float64)


def _fit_fast(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, shrinkage: float | None = None
) -> Predictor:
    _require_fittable(X, y, shrinkage)
    negatives, positives = X[~y], X[y]
    low, high = negatives.mean(axis=0), positives.mean(axis=0)
    classes = [negatives - low, positives - high]
    if shrinkage is None:
        slopes = _solve_truncated(classes, high - low)
    else:
        slopes = _solve_shrunk(classes, high - low, shrinkage)
    log_odds = np.log(len(positives) / len(negatives))
    return fitted_linear("lda", slopes, log_odds - slopes @ (low + high) / 2)


def _fit_sklearn(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, shrinkage: float | None = None
) -> Predictor:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    _require_fittable(X, y, shrinkage)
    estimator = LinearDiscriminantAnalysis("svd" if shrinkage is None else "lsqr", shrinkage)
    # Equal class means make the unused explained variance 0 / 0.
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.filterwarnings("ignore", "Only one sample available")
        return fit_stock(estimator, X, y, None, from_stock)


LDA = ClassifierSpec(
    "linear discriminant analysis",
    _fit_fast,
    _fit_sklearn,
    (Gene("lda_shrinkage", Range(0.01, 0.9, log=True)),),
    lambda params, size: {"shrinkage": params["lda_shrinkage"]},
    {"lda_shrinkage": "shrinkage {:.2g}"},
    takes_weights=False,
)
