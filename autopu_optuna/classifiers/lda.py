"""Linear discriminant analysis: scikit-learn's svd solver or, with shrinkage, its lsqr solver."""

import warnings

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotrs

from autopu_optuna.classifiers.guards import reject_weights, require_moderate
from autopu_optuna.classifiers.linear import fitted_linear, from_stock
from autopu_optuna.classifiers.predictor import Flags, Floats, Predictor
from autopu_optuna.classifiers.registry import Classifier
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit, InputError

Shrinkage = float | str | None
_LEAST_EIGENVALUE = 1e-8  # the square of scikit-learn's cut on singular values


def _require_fittable(X: Floats, y: Flags, weights: Floats | None, shrinkage: Shrinkage) -> None:
    reject_weights("lda", weights)
    if shrinkage not in (None, "auto") and not (
        isinstance(shrinkage, int | float) and 0 <= shrinkage <= 1
    ):
        raise InputError(f"shrinkage must be None, 'auto' or from 0 to 1, not {shrinkage!r}")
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


def _ledoit_wolf(scaled: Floats) -> float:
    """The shrinkage of Ledoit and Wolf (2004) for centred rows."""
    n, d = scaled.shape
    norms = np.einsum("ij,ij->i", scaled, scaled)
    size = np.square(scaled.T @ scaled if n > d else scaled @ scaled.T).sum() / n**2
    distance = size - norms.mean() ** 2 / d
    noise = (np.square(norms).mean() - size) / n
    return float(np.clip(noise / distance, 0, 1)) if distance > 0 else 0.0


def _solve_shrunk(classes: list[Floats], gap: Floats, shrinkage: float | str) -> Floats:
    scatter, ridge = np.zeros((len(gap), len(gap))), np.zeros(len(gap))
    for centred in classes:
        centred[:, np.ptp(centred, axis=0) == 0] = 0.0  # a rounded mean is no spread
        spread = _spread(centred) if shrinkage == "auto" else np.ones(len(gap))
        scaled = centred / spread
        amount = _ledoit_wolf(scaled) if shrinkage == "auto" else float(shrinkage)
        scatter += (1 - amount) * (centred.T @ centred)
        ridge += amount * np.square(scaled).sum() / len(gap) * spread**2
    scatter[np.diag_indices(len(gap))] += ridge
    gap = gap * sum(map(len, classes))
    if ridge.min() > 1e-12 * scatter.trace():
        return dposv(scatter, gap)[1]
    return np.linalg.lstsq(scatter, gap)[0].astype(np.float64)


def _fit_fast(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, shrinkage: Shrinkage = None
) -> Predictor:
    _require_fittable(X, y, weights, shrinkage)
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
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, shrinkage: Shrinkage = None
) -> Predictor:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    _require_fittable(X, y, weights, shrinkage)
    estimator = LinearDiscriminantAnalysis("svd" if shrinkage is None else "lsqr", shrinkage)
    # Equal class means make the unused explained variance 0 / 0.
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.filterwarnings("ignore", "Only one sample available")
        return fit_stock(estimator, X, y, None, from_stock)


LDA = Classifier(_fit_fast, _fit_sklearn)
