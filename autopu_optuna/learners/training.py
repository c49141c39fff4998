"""A training set, and the one way in which learners fit classifiers on it."""

import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers import Predictor, classifier_spec, fit_classifier
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.data.task import Label, Labels
from autopu_optuna.digests import digest
from autopu_optuna.learners.memo import Memo, Scored

WHOLE = -1  # In a seed, the number of the fold that holds nothing out.


@dataclass(frozen=True)
class Choice:
    """A classifier's name, with the settings that differ from its defaults."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Tally:
    """CPU time that went into deferred fits, time that the memo saved, and the limits met."""

    fit_seconds: float = 0.0
    saved_fit_seconds: float = 0.0
    saved_predict_seconds: float = 0.0
    limited: set[str] = field(default_factory=set)


class Training:
    """Prepared rows with their labels. `seed` is the root of all randomness on them.

    `positives`, `unlabelled` and `negatives` (the confirmed ones) index the rows of each label.
    `others` are all but the positives.
    """

    def __init__(
        self,
        X: Floats,
        labels: Labels | Flags,
        *,
        seed: tuple[int, ...],
        engine: str = "fast",
        memo: Memo | None = None,
        task_digest: bytes = b"",
        plugins: Plugins = NO_PLUGINS,
    ) -> None:
        self.X = X
        self.labelled: Flags = labels == Label.POSITIVE
        self.positives: Indices = np.flatnonzero(self.labelled)
        self.unlabelled: Indices = np.flatnonzero(labels == Label.UNLABELLED)
        self.negatives: Indices = np.flatnonzero(labels == Label.NEGATIVE)
        self.others: Indices = np.flatnonzero(~self.labelled)
        self.seed = seed
        self.engine = engine
        self.memo = memo
        self.tally = Tally()
        self._task_digest = task_digest
        self._plugins = plugins

    @cached_property
    def key(self) -> bytes:
        return digest(self._task_digest, self.X, self.labelled, self.engine)

    def with_features(self, X: Floats) -> "Training":
        """The same rows under other features."""
        other = copy(self)
        other.X = X
        vars(other).pop("key", None)
        return other

    def spec(self, classifier: str) -> ClassifierSpec:
        return classifier_spec(classifier, self._plugins)

    def seed_for(self, *stage: object) -> int:
        """A seed from the stage's name alone, so that a cache cannot change a result."""
        return int.from_bytes(digest(self.seed, stage)[:4], "little")

    def rng(self, *stage: object) -> np.random.Generator:
        return np.random.default_rng(self.seed_for(*stage))

    def some_rows(self, ratio: float, most: int, *stage: object) -> tuple[Indices, Indices]:
        """Positives, and up to `ratio` others for each, of about `most` rows in all.

        Confirmed negatives are the last of the others to be left out.
        """
        rng = self.rng("some rows", *stage)

        def drawn(rows: Indices, count: int) -> Indices:
            return rows if len(rows) <= count else np.sort(rng.choice(rows, count, replace=False))

        positives = drawn(self.positives, most // 3)
        room = max(2, round(min(ratio * len(positives), most - len(positives))))
        negatives = drawn(self.negatives, max(room // 2, room - len(self.unlabelled)))
        return positives, np.concatenate([negatives, drawn(self.unlabelled, room - len(negatives))])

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
        limit = self.spec(choice.name).row_limit or len(rows)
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
                settings=choice.settings,
                weights=weights,
                plugins=self._plugins,
            ),
            # A plugin's code can change under the same name, so nothing of it is cached.
            None if choice.name in self._plugins else (choice, rows, y, weights, seed),
        )

    def defer(self, fit: Callable[[], Predictor], inputs: tuple[object, ...] | None) -> Predictor:
        """Any fit on the rows. `inputs` hold all else that it depends on, or None for no cache."""
        return _Deferred(self, fit, inputs)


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
        self, training: Training, fit: Callable[[], Predictor], inputs: tuple[object, ...] | None
    ) -> None:
        self._training = training
        self._inputs = inputs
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
        if memo is None or self._inputs is None:
            return self._score(X).probabilities
        key = digest(self._training.key, *self._inputs, X)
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
