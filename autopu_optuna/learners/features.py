"""Other views of the features for a learner: compressed tails, a selection or a projection."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.classifiers.guards import check_floats
from autopu_optuna.genes import FLAG, Gene, OneOf, Params, Range, when
from autopu_optuna.learners.training import Training

_FLAT = 1e-9  # A spread below this is rounding: the inputs are standardised.


@dataclass(frozen=True, eq=False)
class View(Predictor):
    """A step in front of `inner`, which is set once a learner has been fitted on the view."""

    inner: Predictor | None = field(default=None, kw_only=True)

    @abstractmethod
    def view(self, X: Floats) -> Floats: ...

    @property
    def _predictor(self) -> Predictor:
        if not isinstance(self.inner, Predictor):
            raise ValueError(f"{self.kind} features have no predictor")
        return self.inner

    def probability(self, X: Floats) -> Floats:
        return self._predictor.probability(self.view(X))

    def plain(self) -> Predictor:
        return replace(self, inner=self._predictor.plain())


@dataclass(frozen=True, eq=False)
class Compressed(View):
    """Long tails are drawn in, by `asinh` around the median, and standardised again."""

    kind: ClassVar[str] = "compressed"
    medians: Floats
    spreads: Floats
    means: Floats
    scales: Floats

    @classmethod
    def fit(cls, X: Floats) -> "Compressed":
        low, medians, high = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
        spreads = np.where(high - low > _FLAT, high - low, 1.0)
        drawn_in = np.arcsinh((X - medians) / spreads)
        scales = drawn_in.std(axis=0)
        return cls(medians, spreads, drawn_in.mean(axis=0), np.where(scales > _FLAT, scales, 1.0))

    def view(self, X: Floats) -> Floats:
        return (np.arcsinh((X - self.medians) / self.spreads) - self.means) / self.scales

    def check(self, n_features: int) -> None:
        for name in ("medians", "spreads", "means", "scales"):
            check_floats(name, getattr(self, name), n_features)
        if not ((self.spreads > 0) & (self.scales > 0)).all():
            raise ValueError("a scale is not positive")
        self._predictor.check(n_features)


@dataclass(frozen=True, eq=False)
class Selected(View):
    """Only the columns whose means differ most between labelled and unlabelled rows."""

    kind: ClassVar[str] = "selected"
    columns: NDArray[np.int64]

    @classmethod
    def fit(cls, X: Floats, labelled: Flags, count: int) -> "Selected":
        gaps = np.abs(X[labelled].mean(axis=0) - X[~labelled].mean(axis=0))
        return cls(np.sort(np.argsort(-gaps, kind="stable")[:count]).astype(np.int64))

    def view(self, X: Floats) -> Floats:
        return X.take(self.columns, axis=1)

    def check(self, n_features: int) -> None:
        columns = self.columns
        is_list = columns.dtype == np.int64 and columns.ndim == 1 and columns.size > 0
        if not is_list or columns.min() < 0 or columns.max() >= n_features:
            raise ValueError("a selected column does not exist")
        self._predictor.check(len(columns))


@dataclass(frozen=True, eq=False)
class Projected(View):
    """The leading principal components of centred features, with a mean variance of 1."""

    kind: ClassVar[str] = "projected"
    axes: Floats

    @classmethod
    def fit(cls, X: Floats, count: int) -> "Projected":
        """Directions in which the rows do not vary are left out."""
        width = X.shape[1]
        leading = (max(0, width - count), width - 1)
        variances, axes = eigh(X.T @ X / len(X), subset_by_index=leading)
        kept = variances >= min(_FLAT, variances[-1])
        scale = np.sqrt(max(variances[kept].mean(), _FLAT))
        return cls(np.ascontiguousarray(axes[:, kept]) / scale)

    def view(self, X: Floats) -> Floats:
        return X @ self.axes

    def check(self, n_features: int) -> None:
        check_floats("axes", self.axes, n_features, self.axes.shape[-1])
        self._predictor.check(self.axes.shape[1])


def view_genes(free: Sequence[str], projected: Sequence[str]) -> list[Gene]:
    """For the families that may see any view, and those that always see a projection."""
    is_projected = when("family", *projected) + when("features", "projected")
    return [
        Gene("compress", FLAG),
        Gene("features", OneOf(("all", "selected", "projected")), when("family", *free)),
        Gene("selected_share", Range(0.03, 0.7, log=True), when("features", "selected")),
        Gene("components", Range(3, 96, log=True, whole=True), is_projected),
    ]


def fit_views(training: Training, params: Params) -> tuple[Training, list[View]]:
    """The training set as the learner sees it, and the steps that lead there."""
    views: list[View] = []
    if params.get("compress"):
        views.append(Compressed.fit(training.X))
        training = training.with_features(views[-1].view(training.X))
    if params.get("features") == "selected":
        count = math.ceil(params["selected_share"] * training.X.shape[1])
        views.append(Selected.fit(training.X, training.labelled, count))
    elif "components" in params:
        views.append(Projected.fit(training.X, params["components"]))
    else:
        return training, views
    return training.with_features(views[-1].view(training.X)), views


def describe_views(params: Params) -> str:
    """Empty where the learner sees the features as they are."""
    compressed = " with extreme values drawn in" if params.get("compress") else ""
    if params.get("features") == "selected":
        return f"the most telling {params['selected_share']:.0%} of the features{compressed}"
    if "components" in params:
        return f"up to {params['components']} principal components of the features{compressed}"
    return compressed and f"the features{compressed}"
