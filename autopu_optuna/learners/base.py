"""What every scikit-learn estimator of the package shares: labels, input checks and tags."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import InputError
from autopu_optuna.tables import Dataset, Rows, Schema, rows_of
from autopu_optuna.validation import MAX_SEED, whole_number


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _is_reordered(X: Any, y: Any) -> bool:
    if not (_is_frame(X) and hasattr(X, "index") and hasattr(y, "iloc")):
        return False
    return not X.index.equals(y.index) and len(X) == len(y) and X.index.isin(y.index).all()


class PUEstimator(ClassifierMixin, BaseEstimator):
    """A subclass calls `_read` in `fit`, and implements `_probability`."""

    random_state: Any
    _schema: Schema
    threshold_: float

    def _probability(self, rows: Rows) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Two columns: the probability that a row is negative, and that it is positive."""
        positive = self._probability(self._rows(X))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """`classes_[1]` for each row that is predicted positive, else `classes_[0]`."""
        positive = self.predict_proba(X)[:, 1] > self.threshold_
        return self.classes_[positive.astype(int)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy against `y`, which counts a hidden positive that is found as an error.

        So do not choose settings by it: pass ``scoring=pu_scorer("auc")`` to a grid search.
        """
        labels = np.asarray(y).ravel()
        if not np.isin(labels.astype(object), self.classes_.astype(object)).all():  # Blanks.
            labels = self.classes_[labelled_rows(labels).astype(int)]
        return super().score(X, labels, sample_weight)

    def _rows(self, X: ArrayLike, gather: Any = None, links: Any = None) -> Rows:
        check_is_fitted(self, "classes_")
        if not _is_frame(X):
            X = self._checked_array(X, reset=False)
        return rows_of(self._schema, X, gather, links)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState | None):
            return int(check_random_state(self.random_state).randint(2**31))
        return whole_number("random_state", self.random_state, 0, MAX_SEED)

    def _checked_array(self, X: Any, *, reset: bool) -> NDArray[Any]:
        formats = self.__sklearn_tags__().input_tags.sparse and "csr"
        return validate_data(
            self, X, reset=reset, dtype=None, accept_sparse=formats, ensure_all_finite=False
        )

    def _read(self, X: Any, y: Any, groups: Any = None, **roles: Any) -> Dataset:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if _is_frame(X):
            self.n_features_in_ = X.shape[1]
            if all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.asarray(X.columns, dtype=object)
            elif hasattr(self, "feature_names_in_"):  # An earlier fit's.
                del self.feature_names_in_
        else:
            X = self._checked_array(X, reset=True)
        if _is_reordered(X, y):
            warnings.warn(
                "X and y have the same index in different orders, and rows are paired by "
                "position: pass y.loc[X.index].",
                stacklevel=3,
            )
        labels = np.asarray(y)
        if labels.ndim != 1:
            labels = column_or_1d(labels, warn=True)
        dataset = Dataset.from_arrays(X, _marks(labels), groups, **roles)
        for warning in dataset.warnings:
            warnings.warn(warning, stacklevel=3)
        return dataset

    def _warn_of_more(self, read: Dataset, used: Dataset) -> None:
        """Warn of what the learner left out of the table that `_read` gave."""
        for warning in used.warnings:
            if warning not in read.warnings:
                warnings.warn(warning, stacklevel=3)

    def _fitted_on(self, dataset: Dataset, y: Any) -> None:
        """Call last in `fit`, so that an estimator whose fit failed is not taken as fitted."""
        labels = np.asarray(y).ravel()
        examples = labels[[np.argmin(dataset.labelled), np.argmax(dataset.labelled)]]
        self._schema = dataset.schema
        # A blank is no class, and scikit-learn's metrics take the greater class as positive.
        is_plain = labels.dtype.kind in "biu" or _in_order(*examples.tolist())
        self.classes_ = examples if is_plain else np.array([0, 1])


def labelled_rows(y: ArrayLike) -> Flags:
    """Whether each label marks a positive, as `fit` reads it."""
    labels = _marks(np.asarray(y).ravel())
    return Dataset.from_arrays(np.linspace(0, 0.5, len(labels))[:, None], labels).labelled


def _in_order(unlabelled: Any, positive: Any) -> bool:
    return type(unlabelled) is type(positive) and unlabelled != "" and unlabelled < positive


def _marks(labels: NDArray[Any]) -> NDArray[Any]:
    """Of two numbers the greater is positive, as in scikit-learn. Other marks go by meaning."""
    if labels.dtype.kind not in "biuf":
        return labels
    present = labels[~np.isnan(labels)]
    if np.isinf(present).any():
        raise InputError("y contains infinity: mark positives with 1 and unlabelled rows with 0")
    if len(values := np.unique(present)) > 2:
        raise InputError(
            "Only binary classification is supported. The type of the target is "
            f"{type_of_target(present)}: mark positives with 1 and unlabelled rows with 0"
        )
    return labels == values[1] if len(values) == 2 else labels
