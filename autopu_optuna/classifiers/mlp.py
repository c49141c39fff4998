"""A multi-layer perceptron trained by Adam, on the log loss or the non-negative PU risk."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import guards
from autopu_optuna.classifiers.kernels.adam import Plan, WeightedRows, train
from autopu_optuna.classifiers.kernels.backprop import ACTIVATIONS, Net
from autopu_optuna.classifiers.kernels.products import LANES
from autopu_optuna.classifiers.network import Network
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec, FitSize
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.validation import check_choice, positive_number, whole_number

_BATCH = 200
_LOG_LOSS = -1.0  # in place of a prior


@dataclass
class _Settings:
    """MLPClassifier's parameters and defaults."""

    hidden_layer_sizes: Sequence[int] = (100,)
    activation: str = "relu"
    alpha: float = 1e-4
    learning_rate_init: float = 1e-3
    early_stopping: bool = False
    n_iter_no_change: int = 10
    batch_size: int | str = "auto"
    max_iter: int = 200
    tol: float = 1e-4
    validation_fraction: float = 0.1

    def __post_init__(self) -> None:
        if isinstance(self.hidden_layer_sizes, int):
            self.hidden_layer_sizes = (self.hidden_layer_sizes,)
        for width in self.hidden_layer_sizes:
            whole_number("hidden_layer_sizes", width)
        self.batch_size = _BATCH if self.batch_size == "auto" else self.batch_size
        whole_number("batch_size", self.batch_size)
        whole_number("max_iter", self.max_iter)
        whole_number("n_iter_no_change", self.n_iter_no_change)
        check_choice("activation", self.activation, ACTIVATIONS)
        positive_number("learning_rate_init", self.learning_rate_init)
        if not (self.alpha >= 0 and self.tol >= 0 and 0 <= self.validation_fraction < 1):
            raise InputError("alpha and tol must be at least 0, validation_fraction from 0 to 1")


def _count_held_out(X: Floats, y: Flags, settings: _Settings) -> int:
    """How many rows early stopping takes. Raises ImpossibleFit on data that cannot be fitted."""
    guards.require_moderate("mlp", X, guards.LARGEST_SINGLE)
    if not settings.early_stopping:
        return 0
    count = math.ceil(settings.validation_fraction * len(y))
    if min(count, len(y) - count, y.sum(), (~y).sum()) < 2:
        raise ImpossibleFit("mlp has too few rows to hold some out for early stopping")
    return count


def _held_out_last(y: Flags, count: int, seed: int) -> NDArray[np.int64]:
    """An order of the rows that ends in a stratified sample of `count`."""
    rng = np.random.default_rng(seed)
    positives, negatives = (rng.permutation(np.flatnonzero(mask)) for mask in (y, ~y))
    taken = round(count * len(positives) / len(y))
    rest = count - taken
    return np.concatenate(
        [positives[taken:], negatives[rest:], positives[:taken], negatives[:rest]]
    )


def _buffers(count: int, length: int) -> NDArray[np.float32]:
    """Zeros aligned to whole vectors, so that no load straddles two cache lines."""
    spare = np.zeros(count * length + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + count * length].reshape(count, length)


def _untrained(n_features: int, settings: _Settings, seed: int, capacity: int) -> Net:
    """Glorot's uniform weights: the very numbers that scikit-learn draws from this seed."""
    rng, widths = np.random.RandomState(seed), [n_features, *settings.hidden_layer_sizes, 1]
    gain, layers = 2 if settings.activation == "logistic" else 6, []
    for inputs, units in pairwise(widths):
        bound = math.sqrt(gain / (inputs + units))
        layers.append(rng.uniform(-bound, bound, (inputs + 1, units)).T.ravel())
    weights = np.concatenate(layers, dtype=np.float32)
    return Net(
        widths=np.array(widths, np.int64),
        starts=np.cumsum([0, *map(len, layers)]),
        activation=ACTIVATIONS.index(settings.activation),
        weights=weights,
        gradient=np.zeros_like(weights),
        outputs=_buffers(len(widths) + 1, (max(widths) + 1) * math.ceil(capacity / LANES) * LANES),
    )


def _layers(net: Net, flat: np.ndarray) -> list[np.ndarray]:
    """Views of each layer's (inputs + 1, units) matrix; the last row holds the biases."""
    spans = zip(pairwise(net.starts), net.widths[1:], strict=True)
    return [flat[start:end].reshape(units, -1).T for (start, end), units in spans]


def _rows(X: Floats, y: Flags, weights: Floats | None, order: NDArray[np.int64]) -> WeightedRows:
    weights = np.ones(len(y)) if weights is None else weights[order]
    return WeightedRows(
        *(part.astype(np.float32, order="C") for part in (X[order], y[order], weights))
    )


def _train(
    rows: WeightedRows, edges: NDArray[np.int64], settings: _Settings, seed: int, prior: float
) -> Network:
    capacity = int(np.diff(edges).sum(axis=0).max())
    net = _untrained(rows.X.shape[1], settings, seed, capacity)
    plan = Plan(
        edges=edges,
        capacity=capacity,
        seed=int(seed),
        rate=float(settings.learning_rate_init),
        epochs=int(settings.max_iter),
        patience=int(settings.n_iter_no_change),
        tolerance=float(settings.tol),
        prior=float(prior),
    )
    penalties, result = np.zeros_like(net.weights), np.zeros_like(net.weights)
    for layer in _layers(net, penalties):
        layer[:-1] = settings.alpha
    moments = np.zeros((2, len(result)), np.float32)
    train(net, rows, plan, penalties, moments, np.arange(len(rows.y)), result)
    guards.require_finite("mlp", net.weights, result)
    layers = [np.ascontiguousarray(layer, np.float64) for layer in _layers(net, result)]
    weights, biases = (tuple(layer[part] for layer in layers) for part in (slice(-1), -1))
    return Network(weights, biases, settings.activation)


def _fit_fast(X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any) -> Predictor:
    settings = _Settings(**params)
    held_out = _count_held_out(X, y, settings)
    order = _held_out_last(y, held_out, seed) if held_out else np.arange(len(y))
    n_training = len(y) - held_out
    edges = np.array([[*range(0, n_training, int(settings.batch_size)), n_training]])
    return _train(_rows(X, y, weights, order), edges, settings, seed, _LOG_LOSS)


def fit_nnpu(
    X: Floats,
    labelled: Flags,
    prior: float,
    seed: int,
    *,
    hidden_layer_sizes: Sequence[int] = (100,),
    alpha: float = 1e-4,
    learning_rate_init: float = 1e-3,
    max_iter: int = 200,
) -> Predictor:
    """Train on the non-negative PU risk of Kiryo et al. (2017), with beta 0 and gamma 1.

    `prior` is the share of positives among the unlabelled rows. The loss is logistic, so that
    the output estimates the probability that an unlabelled row is positive. Every batch holds
    both kinds of row, and all `max_iter` epochs run. No hidden layer gives a linear model.
    """
    settings = _Settings(
        hidden_layer_sizes,
        alpha=alpha,
        learning_rate_init=learning_rate_init,
        max_iter=max_iter,
        n_iter_no_change=max_iter,
    )
    if not 0 <= prior <= 1:
        raise InputError(f"prior must be from 0 to 1, not {prior!r}")
    if X.ndim != 2 or X.size == 0 or labelled.shape != (len(X),) or labelled.dtype != np.bool_:
        raise InputError("nnpu needs a matrix of features and one true or false label for each row")
    guards.require_moderate("nnpu", X, guards.LARGEST_SINGLE)
    n, positives = len(labelled), int(labelled.sum())
    batches = min(math.ceil(n / _BATCH), positives, n - positives)
    if batches == 0:
        raise ImpossibleFit("nnpu needs both labelled and unlabelled rows")
    steps = np.arange(batches + 1)
    edges = np.array([steps * positives // batches, positives + steps * (n - positives) // batches])
    rows = _rows(X, labelled, None, np.argsort(~labelled, kind="stable"))
    return _train(rows, edges, settings, seed, prior)


def _from_stock(estimator: Any) -> Predictor:
    return Network(tuple(estimator.coefs_), tuple(estimator.intercepts_), estimator.activation)


def _fit_sklearn(
    X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any
) -> Predictor:
    from sklearn.neural_network import MLPClassifier

    settings = _Settings(**params)
    n_training = len(y) - _count_held_out(X, y, settings)
    settings.batch_size = min(int(settings.batch_size), n_training)  # as it would, with a warning
    estimator = MLPClassifier(**asdict(settings), random_state=seed)
    return fit_stock(estimator, X, y, weights, _from_stock)


def _tuned(params: Params, size: FitSize) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": (params["network_width"],),
        "alpha": params["network_alpha"],
        "learning_rate_init": 0.01,
        # Many passes over a small table, and few over a large one.
        "max_iter": int(np.clip(40_000 // size.training_rows, 10, 100)),
    }


MLP = ClassifierSpec(
    "a neural network",
    _fit_fast,
    _fit_sklearn,
    (
        Gene("network_width", Range(8, 64, step=8, whole=True)),
        Gene("network_alpha", Range(0.01, 10, log=True)),
    ),
    _tuned,
    {"network_width": "{} units", "network_alpha": "penalty {:.2g}"},
)
