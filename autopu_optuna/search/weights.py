"""Weights that make the unlabelled rows comparable with the labelled ones.

A row that nobody looked at says nothing by being unlabelled. So the search sees each unlabelled
row with a chance that follows its label rate, as ecologists take their background points from
visited sites.
"""

import numpy as np
from scipy.special import logit

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import FOLDS, draw_sample
from autopu_optuna.data.task import Task, labels_of
from autopu_optuna.features.bias import bias_scores, log_ages
from autopu_optuna.inference.exposure import Covariates, label_rates
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.tables import Dataset

# A row as likely to be labelled as this quantile of the labelled ones is always kept. A higher
# one would correct more of the bias, and lose more rows.
_FULL_WEIGHT_QUANTILE = 0.25
_FEWEST_KEPT = 10 * FOLDS
_CHUNK_ROWS = 20_000


def label_weights(dataset: Dataset, recipe: Recipe) -> Floats | None:
    """(rows,) from 0 to 1. None without bias or time columns."""
    if not dataset.explains_labels:
        return None
    task = Task.of(dataset)
    with one_blas_thread():
        rates = label_rates_by(dataset, _plain_scores(task, recipe))
    full = np.quantile(rates[task.labelled], _FULL_WEIGHT_QUANTILE)
    highest = np.sort(rates[task.unlabelled])[::-1]
    full = min(full, highest[min(_FEWEST_KEPT, len(highest)) - 1])
    return np.where(task.unlabelled, np.minimum(rates / full, 1), 1.0)


def label_rates_by(dataset: Dataset, scores: Floats) -> Floats:
    """(rows,): by the bias and time columns, given standardised held-out `scores`."""
    rows = Covariates(scores, bias_scores(dataset.bias, dataset.labelled), log_ages(dataset.times))
    return label_rates(rows, labels_of(dataset))


def _plain_scores(task: Task, recipe: Recipe) -> Floats:
    """The baseline's standardised log odds for every row, from a fit that did not see the row."""
    as_published = not recipe.settings.has_estimates
    sample = draw_sample(task, recipe.sampling, recipe.settings.seed, as_published=as_published)
    problem = Problem(task.take(sample.rows), sample.folds, recipe)
    scores = np.empty(len(task.labels))
    folds = np.arange(len(scores)) % FOLDS
    folds[sample.rows] = sample.folds
    for index in range(FOLDS):
        fold = problem.prepare(index, problem.encoding(recipe.baseline))
        predictor = learn(fold.training, recipe.baseline).predictor
        own = np.flatnonzero(folds == index)
        for rows in np.array_split(own, len(own) // _CHUNK_ROWS + 1):
            scores[rows] = predictor.probability(
                fold.encoder.encode(task.values[rows], task.contents)
            )
    scores = logit(scores.clip(0.01, 0.99))
    return (scores - scores.mean()) / (scores.std() or 1)
