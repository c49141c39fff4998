"""The fitted form of a multi-layer perceptron."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.guards import check_floats
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.validation import check_choice

_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda values: values,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0.0, out=values),
}


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """Each layer is `inputs @ weights + biases`. The last has one unit: the log odds."""

    kind: ClassVar[str] = "network"
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: str

    def probability(self, X: Floats) -> Floats:
        return in_blocks(self._score, X, max(map(len, self.biases)))

    def _score(self, X: Floats) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            X = _FUNCTIONS[self.activation](X @ weights + biases)
        return expit(X @ self.weights[-1][:, 0] + self.biases[-1])

    def check(self, n_features: int) -> None:
        check_choice("activation", self.activation, tuple(_FUNCTIONS))
        if not (isinstance(self.weights, tuple) and isinstance(self.biases, tuple)):
            raise ValueError("weights and biases must be lists of layers")
        width = n_features
        for weights, biases in zip(self.weights, self.biases, strict=True):
            check_floats("weights", weights, width, None)
            width = weights.shape[1]
            check_floats("biases", biases, width)
        if not self.weights or width != 1:
            raise ValueError("the last layer must have one unit")
