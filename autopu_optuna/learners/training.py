"""A training set, and the one way in which learners fit classifiers on it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers import Predictor, fit_classifier
from autopu_optuna.learners.memo import Memo, Scored, digest

WHOLE = -1  # In a seed, the number of the fold that holds nothing out.
# Classifiers whose cost is quadratic or cubic in the rows see at most this many.
ROW_LIMITS = {"gaussian_process": 3_500, "svm": 5_000, "knn": 10_000}


@dataclass(frozen=True)
class Choice:
    """A classifier's name, with the settings that differ from its defaults."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Tally:
    """CPU time that went into deferred fits, time that the memo saved, and the limits met."""

    fit_seconds: float = 0.0
    saved_fit_seconds: float = 0.0
    saved_predict_seconds: float = 0.0
    limited: set[str] = field(default_factory=set)


class Training:
    """Prepared rows with their observed labels. `seed` is the root of all randomness on them."""

    def __init__(
        self,
        X: Floats,
        labelled: Flags,
        *,
        seed: tuple[int, ...],
        engine: str = "fast",
        memo: Memo | None = None,
    ) -> None:
        self.X = X
        self.labelled = labelled
        self.positives: Indices = np.flatnonzero(labelled)
        self.unlabelled: Indices = np.flatnonzero(~labelled)
        self.seed = seed
        self.engine = engine
        self.memo = memo
        self.tally = Tally()

    @cached_property
    def key(self) -> bytes:
        return digest(self.X, self.engine)

    def with_features(self, X: Floats) -> "Training":
        """The same rows under other features."""
        other = Training(X, self.labelled, seed=self.seed, engine=self.engine, memo=self.memo)
        other.tally = self.tally
        return other

    def seed_for(self, *stage: object) -> int:
        """A seed from the stage's name alone, so that a cache cannot change a result."""
        return int.from_bytes(digest(self.seed, stage)[:4], "little")

    def rng(self, *stage: object) -> np.random.Generator:
        return np.random.default_rng(self.seed_for(*stage))

    def fit(
        self,
        choice: Choice,
        positives: Indices,
        negatives: Indices,
        *stage: object,
        weights: Floats | None = None,
    ) -> Predictor:
        """Fit on `positives` against `negatives`; `weights` lists them in that order."""
        rows = np.concatenate([positives, negatives])
        y = np.arange(len(rows)) < len(positives)
        limit = ROW_LIMITS.get(choice.name, len(rows))
        if len(rows) > limit:
            self.tally.limited.add(choice.name)
            kept = _thin(y, limit, self.rng("limit", *stage))
            if weights is not None:
                weights = _keep_class_balance(weights, y, kept)
            rows, y = rows[kept], y[kept]
        seed = self.seed_for(*stage)
        return self.defer(
            lambda: fit_classifier(
                choice.name,
                self.X[rows],
                y,
                seed=seed,
                engine=self.engine,
                params=choice.params,
                weights=weights,
            ),
            (choice, rows, y, weights, seed),
        )

    def defer(self, fit: Callable[[], Predictor], recipe: tuple[object, ...]) -> Predictor:
        """Any fit on these rows. `recipe` must hold all that it depends on, but the features."""
        return _Deferred(self, fit, recipe)


def _thin(y: Flags, limit: int, rng: np.random.Generator) -> Indices:
    """A sample of `limit` rows in which the rarer class gives way last."""
    rare, common = sorted((np.flatnonzero(y), np.flatnonzero(~y)), key=len)
    rare = rng.permutation(rare)[: limit // 2]
    return np.sort(np.concatenate([rare, rng.permutation(common)[: limit - len(rare)]]))


def _keep_class_balance(weights: Floats, y: Flags, kept: Indices) -> Floats:
    before, after = np.bincount(y, weights), np.bincount(y[kept], weights[kept])
    return weights[kept] * (before / after)[y[kept].astype(int)] * len(kept) / len(y)


class _Deferred(Predictor):
    """A fit that runs only if the memo lacks the scores that are asked of it."""

    def __init__(
        self, training: Training, fit: Callable[[], Predictor], recipe: tuple[object, ...]
    ) -> None:
        self._training = training
        self._recipe = recipe
        self._make = fit
        self._fitted: Predictor | None = None

    def _fit(self) -> Predictor:
        if self._fitted is None:
            self._fitted = self._make()
        return self._fitted

    def _score(self, X: Floats) -> Scored:
        start = time.thread_time()
        fitted = self._fit()
        middle = time.thread_time()
        probabilities = fitted.probability(X)
        probabilities.flags.writeable = False
        self._training.tally.fit_seconds += middle - start
        return Scored(probabilities, middle - start, time.thread_time() - middle)

    def probability(self, X: Floats) -> Floats:
        memo, tally = self._training.memo, self._training.tally
        if memo is None:
            return self._score(X).probabilities
        key = digest(self._training.key, *self._recipe, X)
        if scored := memo.get(key):
            tally.saved_fit_seconds += scored.fit_seconds
            tally.saved_predict_seconds += scored.predict_seconds
        else:
            memo.put(key, scored := self._score(X))
        return scored.probabilities

    def check(self, n_features: int) -> None:
        self._fit().check(n_features)

    def plain(self) -> Predictor:
        return self._fit().plain()
