"""The random forest that predicts the score of a genome from those of the archive."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.samplers.history import Archive


def predicted_scores(archive: Archive, genomes: Floats, rng: np.random.Generator) -> Floats:
    """Return the forest's mean prediction, on a scale that is good only for ranking."""
    return _predictions_by_tree(archive, genomes, rng).mean(axis=0)


def expected_improvements(archive: Archive, genomes: Floats, rng: np.random.Generator) -> Floats:
    """Return the expected gain over the archive's best, from the trees' mean and spread."""
    predictions = _predictions_by_tree(archive, genomes, rng)
    gain = predictions.mean(axis=0) - finite_targets(archive.scores).max()
    return expected_gain(gain, predictions.std(axis=0))


def expected_gain(mean: Floats, deviation: Floats) -> Floats:
    """Return the mean of max(x, 0) for a normally distributed x."""
    from scipy.stats import norm  # Slow to import, and only this option needs it.

    z = mean / np.where(deviation > 0, deviation, 1)
    return np.where(deviation > 0, mean * norm.cdf(z) + deviation * norm.pdf(z), mean.clip(min=0))


def finite_targets(scores: Floats) -> Floats:
    """Return scores scaled into [-1, 1], with NaN as the worst and infinities clipped."""
    finite = scores[np.isfinite(scores)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    if low == high:
        # Clipping would hide the only thing known: which trials did better or worse than that.
        return np.where(scores == low, 0.0, np.where(scores > low, 1.0, -1.0))
    targets = np.nan_to_num(scores, nan=low, neginf=low, posinf=high)
    # A power of two loses no digits, and keeps the trees' mean and spread from overflowing.
    return np.ldexp(targets, -np.frexp(max(-low, high))[1])


def _predictions_by_tree(archive: Archive, genomes: Floats, rng: np.random.Generator) -> Floats:
    # Imported here so that the genetic algorithm never loads numba.
    from autopu_optuna.classifiers.regression_forest import tree_predictions

    known, new = archive.layout.columns(archive.genomes), archive.layout.columns(genomes)
    seed = int(rng.integers(2**31))
    return tree_predictions(known, finite_targets(archive.scores), new, seed=seed)
