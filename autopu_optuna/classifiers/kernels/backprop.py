"""The forward and backward passes of a perceptron, in single precision.

A layer's weights are a (units, inputs + 1) matrix, with the biases last. Its outputs are a
(units + 1, batch) matrix, with ones last, so that inner loops run along the batch and stay long
in narrow networks. The backward pass overwrites outputs with their error signals.
"""

from typing import NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import ONE, TWO, ZERO, decay32, vector_step

ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_IDENTITY, _LOGISTIC, _TANH, _RELU = range(4)
# Smaller numbers become 0, because products of them would be slow denormals.
TINY = np.float32(1e-15)


class Net(NamedTuple):
    widths: np.ndarray  # from the features to the one output
    starts: np.ndarray  # of each layer in `weights`
    activation: int
    weights: np.ndarray
    gradient: np.ndarray
    outputs: np.ndarray  # a buffer for each width; the first is scratch space


@vector_step
def _matrix(buffer: np.ndarray, start: int, height: int, width: int) -> np.ndarray:
    return buffer[start : start + height * width].reshape((height, width))


@vector_step
def _activate(values: np.ndarray, activation: int) -> None:
    if activation == _RELU:
        for i in range(len(values)):
            values[i] = ZERO if values[i] < ZERO else values[i]
    elif activation == _LOGISTIC:
        for i in range(len(values)):
            odds = decay32(abs(values[i]))
            values[i] = (ONE if values[i] > ZERO else odds) / (ONE + odds)
    elif activation == _TANH:
        for i in range(len(values)):
            odds = decay32(TWO * abs(values[i]))
            values[i] = (ONE - odds if values[i] > ZERO else odds - ONE) / (ONE + odds)


@vector_step
def _through(signal: np.float32, output: np.float32, activation: int) -> np.float32:
    """An error signal times the activation's slope where it gave `output`."""
    slope = (output if activation == _LOGISTIC else ONE) - output * output
    slope = ONE if (activation == _IDENTITY) | (activation == _RELU) else slope
    signal *= slope
    return ZERO if (abs(signal) < TINY) | ((activation == _RELU) & (output <= ZERO)) else signal


@vector_step
def forward(net: Net, batch: np.ndarray) -> np.ndarray:
    """The log odds of a batch whose last column is ones."""
    widths, size, last, origin = net.widths, len(batch), len(net.widths) - 1, net.starts[0]
    first = _matrix(net.weights, origin, widths[1], widths[0] + 1)
    np.dot(first, batch.T, _matrix(net.outputs[1], origin, widths[1], size))
    scores = net.outputs[last][:size]
    for layer in range(1, last):
        width, above = widths[layer], widths[layer + 1]
        _activate(net.outputs[layer][: width * size], net.activation)
        outputs = _matrix(net.outputs[layer], origin, width + 1, size)
        for i in range(size):
            outputs[width, i] = ONE
        weights = _matrix(net.weights, net.starts[layer], above, width + 1)
        if layer + 1 < last:
            np.dot(weights, outputs, _matrix(net.outputs[layer + 1], origin, above, size))
        else:
            np.dot(weights[0], outputs, scores)
    return scores


@vector_step
def _back_from_output(
    errors: np.ndarray, weights: np.ndarray, outputs: np.ndarray, activation: int, out: np.ndarray
) -> None:
    """One fused pass does what would be two matrix products of rank one."""
    for unit in range(len(outputs)):
        line, weight, total = outputs[unit], weights[unit], ZERO
        if activation == _RELU:
            for i in range(len(line)):
                total += errors[i] * line[i]
                signal = weight * errors[i]
                line[i] = signal if line[i] > ZERO else ZERO
        else:
            for i in range(len(line)):
                total += errors[i] * line[i]
                line[i] = _through(weight * errors[i], line[i], activation)
        out[unit] = total


@vector_step
def backward(net: Net, batch: np.ndarray) -> None:
    """Fill `net.gradient`, once the scores have been overwritten with the loss's derivatives."""
    widths, size, last, origin = net.widths, len(batch), len(net.widths) - 1, net.starts[0]
    for layer in range(last - 1, 0, -1):
        width, above = widths[layer], widths[layer + 1]
        errors = _matrix(net.outputs[layer + 1], origin, above, size)
        outputs = _matrix(net.outputs[layer], origin, width + 1, size)
        weights = _matrix(net.weights, net.starts[layer], above, width + 1)
        gradient = _matrix(net.gradient, net.starts[layer], above, width + 1)
        if layer + 1 == last:
            _back_from_output(errors[0], weights[0], outputs, net.activation, gradient[0])
            continue
        signals, own = net.outputs[0], net.outputs[layer]
        np.dot(errors, outputs.T, gradient)
        np.dot(weights.T, errors, _matrix(signals, origin, width + 1, size))
        for i in range(width * size):
            own[i] = _through(signals[i], own[i], net.activation)
    errors = _matrix(net.outputs[1], origin, widths[1], size)
    np.dot(errors, batch, _matrix(net.gradient, origin, widths[1], widths[0] + 1))
