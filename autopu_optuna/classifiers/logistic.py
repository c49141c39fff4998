"""Logistic regression with an L2 penalty or, as liblinear has it, an L1 penalty."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.guards import require_moderate
from autopu_optuna.classifiers.kernels import lasso, lbfgs
from autopu_optuna.classifiers.linear import fitted_linear, from_stock
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.genes import FLAG, Gene, Range
from autopu_optuna.validation import check_choice, positive_number

_TOLERANCE = 1e-4


def _require_fittable(X: Floats, C: float, l1_ratio: float) -> None:
    positive_number("C", C)
    check_choice("l1_ratio", l1_ratio, (0, 1))
    require_moderate("logistic_regression", X, 1e30)  # liblinear's own limit


def _fit_fast(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, C: float = 1.0, l1_ratio: float = 0
) -> Predictor:
    _require_fittable(X, C, l1_ratio)
    costs = np.full(len(y), float(C)) if weights is None else C * weights
    point, targets = np.zeros(X.shape[1] + 1), y.astype(np.float64)
    if l1_ratio == 1:
        columns = np.ones((len(point), len(y)))
        columns[:-1] = X.T
        rarer_share = min(targets.mean(), 1 - targets.mean())
        lasso.minimise(columns, targets, costs, _TOLERANCE * rarer_share, point)
    else:
        lbfgs.minimise(X, targets, costs / costs.sum(), 1 / costs.sum(), _TOLERANCE, point)
    return fitted_linear("logistic_regression", point[:-1], point[-1])


def _fit_sklearn(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, C: float = 1.0, l1_ratio: float = 0
) -> Predictor:
    from sklearn.linear_model import LogisticRegression

    _require_fittable(X, C, l1_ratio)
    solver = "liblinear" if l1_ratio == 1 else "lbfgs"
    estimator = LogisticRegression(C=C, l1_ratio=l1_ratio, solver=solver, random_state=seed)
    return fit_stock(estimator, X, y, weights, from_stock)


LOGISTIC_REGRESSION = ClassifierSpec(
    "logistic regression",
    _fit_fast,
    _fit_sklearn,
    (Gene("logistic_c", Range(1e-3, 100, log=True)), Gene("logistic_l1", FLAG)),
    lambda params, size: {"C": params["logistic_c"], "l1_ratio": int(params["logistic_l1"])},
    {"logistic_c": "C = {:.2g}", "logistic_l1": "lasso"},
)
