"""A generative PU learner: Gaussian mixtures for both classes, fitted by EM.

A labelled row belongs to a positive component. An unlabelled row belongs to a negative one, or to
a positive one at the rate that positives go unlabelled.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.guards import check_floats
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.learners.mean import Mean
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Training

_ROUNDS, _STARTS = 15, 3
_MOST_ROWS = 16_000  # More than the `wide` space ever has, and enough to place a few Gaussians.
_RIDGE = 1e-2  # Keeps a component from collapsing on a flag or on repeated rows.
_FAR = 1e6


@dataclass(frozen=True, eq=False)
class Mixture(Predictor):
    """The first half of the components is positive.

    A component's log density is `offset - |x @ whitener - centre|^2 / 2`. The log odds are divided
    by `temperature`, because with many features they would round to certainty.
    """

    kind: ClassVar[str] = "mixture"
    whiteners: Floats
    centres: Floats
    offsets: Floats
    temperature: float

    def log_densities(self, X: Floats) -> Floats:
        """(components, rows)."""
        densities = np.empty((len(self.offsets), len(X)))
        for density, whitener, centre in zip(densities, self.whiteners, self.centres, strict=True):
            whitened = X @ whitener
            whitened -= centre
            np.einsum("ij,ij->i", whitened, whitened, out=density)
        return self.offsets[:, None] - densities / 2

    def probability(self, X: Floats) -> Floats:
        return in_blocks(self._score, X)

    def _score(self, X: Floats) -> Floats:
        halves = np.split(self.log_densities(X.clip(-_FAR, _FAR)), 2)
        positive, negative = (np.logaddexp.reduce(half) for half in halves)
        return expit((positive - negative) / self.temperature)

    def check(self, n_features: int) -> None:
        count = len(self.offsets)
        check_floats("offsets", self.offsets, count)
        check_floats("centres", self.centres, count, n_features)
        check_floats("whiteners", self.whiteners, count, n_features, n_features)
        if not count or count % 2 or not self.temperature > 0:
            raise ValueError("a mixture needs components for both classes, and a temperature")


def fit_mixture(
    X: Floats, labelled: Flags, clusters: int, shrinkage: float, rng: np.random.Generator
) -> Mixture:
    """The overall covariance counts as `shrinkage` rows for each feature, in every component."""
    n_features = X.shape[1]
    centred = X - X.mean(axis=0)
    overall = centred.T @ centred / len(X) + _RIDGE * np.eye(n_features)
    shares = _first_shares(X, labelled, clusters, rng)
    for _ in range(_ROUNDS):
        mixture = _maximise(X, shares, overall, shrinkage * n_features)
        shares = _expect(mixture, X, labelled, labelled.sum() / shares[:clusters].sum())
    return _maximise(X, shares, overall, shrinkage * n_features)


def _first_shares(X: Floats, labelled: Flags, clusters: int, rng: np.random.Generator) -> Floats:
    """Each row goes to the nearest of some random rows with its own label."""
    shares = np.zeros((2 * clusters, len(X)))
    for first, rows in ((0, np.flatnonzero(labelled)), (clusters, np.flatnonzero(~labelled))):
        centres = X[rng.choice(rows, clusters, replace=len(rows) < clusters)]
        for _ in range(3):
            nearest = np.argmin((centres**2).sum(axis=1) - 2 * X[rows] @ centres.T, axis=1)
            members = nearest == np.arange(clusters)[:, None]
            centres = members @ X[rows] / np.maximum(members.sum(axis=1, keepdims=True), 1)
        shares[first + nearest, rows] = 1
    return shares


def _maximise(X: Floats, shares: Floats, overall: Floats, prior_rows: float) -> Mixture:
    sizes = shares.sum(axis=1)
    means = (shares @ X + X.mean(axis=0)) / (sizes[:, None] + 1)
    covariances = np.empty((len(shares), *overall.shape))
    for covariance, share, mean, size in zip(covariances, shares, means, sizes, strict=True):
        rows = np.flatnonzero(share > 1e-4)
        weighted = (X[rows] - mean) * np.sqrt(share[rows, None])
        covariance[:] = (weighted.T @ weighted + prior_rows * overall) / (size + prior_rows)
    factors = np.linalg.cholesky(covariances + _RIDGE * np.eye(len(overall)))
    whiteners = np.ascontiguousarray(np.linalg.inv(factors).transpose(0, 2, 1))
    log_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    centres = np.einsum("kj,kji->ki", means, whiteners)
    return Mixture(whiteners, centres, np.log(sizes + 1) - log_volumes, len(overall) ** 0.5)


def _expect(mixture: Mixture, X: Floats, labelled: Flags, label_rate: float) -> Floats:
    densities = mixture.log_densities(X)
    positive, negative = np.split(densities, 2)
    # Starting from "no hidden positives" would be a fixed point, so the rate stays below 1.
    positive[:, ~labelled] += np.log1p(-min(label_rate, 0.8))
    negative[:, labelled] = -np.inf
    shares = np.exp(densities - densities.max(axis=0))
    return shares / shares.sum(axis=0)


def _fit(training: Training, params: Params) -> Learned:
    """The mean of a few runs of EM, because each ends in another local optimum."""
    X, labelled = training.X, training.labelled
    if len(X) > _MOST_ROWS:
        rows = np.concatenate(training.some_rows(_MOST_ROWS, _MOST_ROWS))
        X, labelled = X[rows], labelled[rows]
    settings = (labelled, params["clusters"], params["mixture_shrinkage"])

    def run(start: int) -> Predictor:
        return training.defer(
            lambda: fit_mixture(X, *settings, training.rng("em", start)),
            ("mixture", *settings, training.seed_for("em", start)),
        )

    return Learned(Mean(tuple(map(run, range(_starts(params))))))


def _starts(params: Params) -> int:
    return 1 if params["clusters"] == 1 else _STARTS


def _cost(params: Params, size: Size) -> float:
    visits = (_ROUNDS + 1) * min(size.rows, _MOST_ROWS) + size.rows / 4
    visit = 4 * min(size.width, params["components"])
    return _starts(params) * 2 * params["clusters"] * visits * visit * 1e-9


def _describe(params: Params) -> str:
    return (
        f"a Gaussian mixture (clusters in each class: {params['clusters']}) in which an unlabelled "
        "row may belong to either class"
    )


_GENES = (
    Gene("clusters", Range(1, 8, whole=True)),
    Gene("mixture_shrinkage", Range(0.1, 10, log=True)),
)
# Its cost grows with the square of the features.
MIXTURE = LearnerSpec(_fit, _describe, _GENES, always_projected=True, cost=_cost)
