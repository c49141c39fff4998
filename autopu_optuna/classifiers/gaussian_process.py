"""Gaussian-process classification with a unit RBF kernel, by the Laplace approximation.

See Rasmussen and Williams (2006), algorithms 3.1 and 3.2.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import strsm
from scipy.linalg.lapack import spotrf
from scipy.special import erf

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import guards, radial
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.kernels.laplace import NEGLIGIBLE, find_mode
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit

_GAMMA = 0.5
# The sigmoid as five error functions (Williams and Barber, 1998), with scikit-learn's constants.
_RATES = np.array([0.41, 0.4, 0.37, 0.44, 0.39])
_AMOUNTS = np.array([-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654])


def _factorise(kernel: NDArray[np.float32], noise: Floats) -> NDArray[np.float32]:
    """Overwrite the kernel with the lower Cholesky factor of kernel + diag(noise)."""
    kernel.flat[:: len(noise) + 1] += noise
    factor, failed = spotrf(kernel.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise ImpossibleFit("gaussian_process has a kernel that is not positive definite")
    return factor


@dataclass(frozen=True, eq=False)
class GaussianProcess(Predictor):
    """At the posterior's mode p, `dual` is y - p and `noise` is 1 / (p (1 - p)) for each row."""

    kind: ClassVar[str] = "gaussian_process"
    rows: Floats
    dual: Floats
    noise: Floats

    @cached_property
    def _factor(self) -> NDArray[np.float32]:
        # Derived, so that a saved model grows with the rows and not with their square.
        return _factorise(radial.among(self.rows, _GAMMA, NEGLIGIBLE), self.noise)

    def probability(self, X: Floats) -> Floats:
        return in_blocks(partial(self._score, radial.squared_norms(self.rows)), X, len(self.rows))

    def _score(self, norms: Floats, X: Floats) -> Floats:
        kernel = radial.between(X, self.rows, norms, _GAMMA)
        mean = kernel @ self.dual
        # The variance moves a probability little, so single precision is ample.
        single = kernel.clip(NEGLIGIBLE, 1.0, out=kernel).astype(np.float32)
        solved = strsm(1.0, self._factor, single.T, lower=True, overwrite_b=True)
        variance = np.maximum(1.0 - np.einsum("ij,ij->j", solved, solved).astype(np.float64), 0.0)
        steps = erf(mean[:, None] * _RATES / np.sqrt(1 + 2 * variance[:, None] * _RATES**2))
        return ((steps * _AMOUNTS).sum(axis=1) / 2 + _AMOUNTS.sum() / 2).clip(0.0, 1.0)

    def check(self, n_features: int) -> None:
        guards.check_rows(self.rows, n_features)
        guards.check_floats("dual", self.dual, len(self.rows))
        guards.check_floats("noise", self.noise, len(self.rows))
        if self.noise.min() < 1 or self.noise.max() > 1e30:
            raise ValueError("noise is out of range")


def _fit_fast(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    guards.require_moderate("gaussian_process", X)
    kernel, dual, curvature = radial.among(X, _GAMMA, NEGLIGIBLE), np.zeros(len(y)), np.ones(len(y))
    find_mode(kernel, y, dual, curvature)
    guards.require_finite("gaussian_process", dual)
    model = GaussianProcess(X.copy(), dual, 1 / curvature)
    vars(model)["_factor"] = _factorise(kernel, model.noise)  # while the kernel is at hand
    return model


def _from_stock(estimator: Any) -> Predictor:
    fitted = estimator.base_estimator_
    return GaussianProcess(fitted.X_train_, fitted.y_train_ - fitted.pi_, fitted.W_sr_**-2)


def _fit_sklearn(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    from sklearn.gaussian_process import GaussianProcessClassifier

    guards.require_moderate("gaussian_process", X)
    return fit_stock(GaussianProcessClassifier(random_state=seed), X, y, None, _from_stock)


GAUSSIAN_PROCESS = ClassifierSpec(
    "a Gaussian process",
    _fit_fast,
    _fit_sklearn,
    in_auto=False,
    takes_weights=False,
    row_limit=3_500,
)
