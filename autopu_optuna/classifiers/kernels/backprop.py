"""The forward and backward passes of a perceptron, in single precision.

A layer's weights are a (units, inputs + 1) matrix, with the biases last. Its outputs are a
(units + 1, batch) matrix, with ones last, so that inner loops run along the batch and stay long
in narrow networks. The backward pass overwrites outputs with their error signals.
"""

from typing import NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.products import LANES, multiply, multiply_transposed
from autopu_optuna.classifiers.kernels.vector_math import ONE, TWO, ZERO, decay32, vector_step

ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_IDENTITY, _LOGISTIC, _TANH, _RELU = range(4)
# Smaller numbers become 0, because products of them would be slow denormals.
TINY = np.float32(1e-15)
_NO_FLOOR = np.float32(-np.inf)


class Net(NamedTuple):
    widths: np.ndarray  # from the features to the one output
    starts: np.ndarray  # of each layer in `weights`
    activation: int
    weights: np.ndarray
    gradient: np.ndarray
    outputs: np.ndarray  # a buffer for each width, and one more as scratch space


@vector_step
def _layer(net: Net, flat: np.ndarray, layer: int) -> np.ndarray:
    shape = (net.widths[layer + 1], net.widths[layer] + 1)
    return flat[net.starts[layer] : net.starts[layer + 1]].reshape(shape)


@vector_step
def buffer(net: Net, layer: int, height: int, size: int) -> np.ndarray:
    """A layer's outputs for a batch of `size` rows, padded to whole vectors."""
    padded = (size + LANES - 1) // LANES * LANES
    return net.outputs[layer][: height * padded].reshape((height, padded))


@vector_step
def _activate(values: np.ndarray, activation: int) -> None:
    """Apply a smooth activation. ReLU is the floor of the matrix product before it."""
    if activation == _LOGISTIC:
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
def forward(net: Net, size: int) -> np.ndarray:
    """The log odds of the batch in the first buffer."""
    last = len(net.widths) - 1
    for layer in range(last):
        inputs = buffer(net, layer, net.widths[layer] + 1, size)
        ones = inputs[-1]
        for i in range(len(ones)):
            ones[i] = ONE
        outputs, hidden = buffer(net, layer + 1, net.widths[layer + 1], size), layer + 1 < last
        floor = ZERO if hidden and net.activation == _RELU else _NO_FLOOR
        multiply(_layer(net, net.weights, layer), inputs, outputs, floor)
        if hidden:
            _activate(net.outputs[layer + 1][: outputs.size], net.activation)
    return net.outputs[last][:size]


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
def backward(net: Net, size: int) -> None:
    """Fill `net.gradient`, once the scores have been overwritten with the loss's derivatives."""
    last = len(net.widths) - 1
    for layer in range(last - 1, -1, -1):
        height = net.widths[layer] + 1
        errors = buffer(net, layer + 1, net.widths[layer + 1], size)
        inputs = buffer(net, layer, height, size)
        weights, gradient = _layer(net, net.weights, layer), _layer(net, net.gradient, layer)
        if layer + 1 == last:
            for i in range(size, errors.shape[1]):
                errors[0, i] = ZERO  # the padding teaches nothing
        if layer > 0 and layer + 1 == last:
            _back_from_output(errors[0], weights[0], inputs, net.activation, gradient[0])
            continue
        multiply_transposed(errors, inputs, gradient)
        if layer > 0:
            multiply(weights.T, errors, buffer(net, last + 1, height, size), _NO_FLOOR)
            signals, own, activation = net.outputs[last + 1], net.outputs[layer], net.activation
            for i in range(inputs.size):
                own[i] = _through(signals[i], own[i], activation)
