"""Scores whose truth is known: positives and negatives are two normal curves."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from autopu_optuna.inference.aims import Aims
from autopu_optuna.inference.estimates import calibration_and_cut, hidden_counts
from autopu_optuna.inference.evidence import Evidence
from autopu_optuna.inference.posterior import Posterior
from autopu_optuna.inference.proposals import ranks_for_count
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import retrieval


def world(how="random", rows=2000, share=0.3, rate=0.5, gap=3.0, seed=0, **aims):
    """Evidence before any check, and the true classes. `rate` is the share that is labelled."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < share
    scores = rng.normal(size=rows) + gap * y
    rates = {
        "random": rate,
        "soft": expit(3 * (scores - gap + 0.2)),
        "hard": scores > np.quantile(scores[y], 1 - rate),
    }
    labelled = y & (rng.random(rows) < rates[how])
    return Evidence(scores, labelled.astype(np.int8), aims=Aims(**aims), seed=seed), y


def with_checks(evidence, y, rows=None, count=30):
    if rows is None:
        posterior = Posterior(evidence)
        listed = posterior.ranked(evidence.unchecked)
        rows = listed[ranks_for_count(posterior, listed, count)]
    rows = np.append(evidence.checked, rows)
    return replace(evidence, checked=rows, results=y[rows])


def hidden(evidence):
    posterior = Posterior(evidence)
    return Interval.of_draws(hidden_counts(posterior, [])[:, -1], posterior.weights)


def covers(figure, truth):
    return figure.low <= truth <= figure.high


def covers_count(evidence, y):
    return covers(hidden(evidence), y[evidence.unchecked].sum())


def cut(evidence):
    return calibration_and_cut(Posterior(evidence))[2]


def f_measure(evidence, y):
    return retrieval(y, evidence.scores > cut(evidence)).f_measure
