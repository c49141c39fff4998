"""A perceptron's training loop: batches, losses, Adam and the stopping rules."""

from typing import NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.backprop import TINY, Net, backward, buffer, forward
from autopu_optuna.classifiers.kernels.vector_math import (
    ONE,
    ZERO,
    decay32,
    log1p32,
    vector_kernel,
    vector_step,
)

_MOST_LOSS = np.float32(36.04)  # scikit-learn clips probabilities at machine precision


class WeightedRows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray


class Plan(NamedTuple):
    """Batch k takes rows edges[g, k] to edges[g, k + 1] of each group g, shuffled within it.

    WeightedRows after the last group are held out for early stopping.
    """

    edges: np.ndarray
    capacity: int  # the largest batch
    seed: int
    rate: float
    epochs: int
    patience: int
    tolerance: float
    prior: float  # of the non-negative PU risk; negative for the log loss


@vector_step
def _log_loss(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The summed loss and weight. The scores are overwritten with the sum's derivatives."""
    loss, total = ZERO, ZERO
    for i in range(len(scores)):
        sign = ONE if y[i] > ZERO else -ONE
        margin = sign * scores[i]
        odds = decay32(abs(margin))
        own = log1p32(odds) - (ZERO if margin > ZERO else margin)
        loss += weights[i] * (_MOST_LOSS if own > _MOST_LOSS else own)
        total += weights[i]
        scores[i] = -sign * weights[i] * (odds if margin > ZERO else ONE) / (ONE + odds)
    return float(loss), float(total)


@vector_step
def _pu_risk(scores: np.ndarray, labelled: np.ndarray, prior: float) -> None:
    """Overwrite the scores with derivatives of the batch size times Kiryo et al.'s objective."""
    size, positives = len(scores), ZERO
    for i in range(size):
        positives += labelled[i]
    on_labelled = np.float32(prior * size / positives)
    on_unlabelled = np.float32(size / (size - positives))
    negative_risk = ZERO
    for i in range(size):
        odds = decay32(abs(scores[i]))
        loss = log1p32(odds) + (scores[i] if scores[i] > ZERO else ZERO)
        negative_risk += (-on_labelled if labelled[i] > ZERO else on_unlabelled) * loss
        scores[i] = (ONE if scores[i] > ZERO else odds) / (ONE + odds)
    for i in range(size):
        if negative_risk >= ZERO:
            scores[i] = -on_labelled if labelled[i] > ZERO else on_unlabelled * scores[i]
        else:  # a risk below zero is overfitting: climb back out
            scores[i] *= on_labelled if labelled[i] > ZERO else -on_unlabelled


@vector_step
def _update(
    net: Net, penalties: np.ndarray, moments: np.ndarray, total: float, rate: float
) -> float:
    """One Adam step on the penalised mean loss. Returns the summed penalty before the step."""
    weights, gradient, means, squares = net.weights, net.gradient, moments[0], moments[1]
    scale, length, penalty = np.float32(1.0 / total), np.float32(rate), ZERO
    for k in range(len(weights)):
        weight = weights[k]
        pull = penalties[k] * weight
        penalty += pull * weight
        slope = (gradient[k] + pull) * scale
        slope = ZERO if abs(slope) < TINY else slope
        mean = np.float32(0.9) * means[k] + np.float32(0.1) * slope
        square = np.float32(0.999) * squares[k] + np.float32(0.001) * (slope * slope + TINY * TINY)
        weight -= length * mean / (np.sqrt(square) + np.float32(1e-8))
        means[k], squares[k] = ZERO if abs(mean) < TINY else mean, square
        weights[k] = ZERO if abs(weight) < TINY else weight
    return 0.5 * float(penalty)


@vector_step
def _draw(edges: np.ndarray, k: int, order: np.ndarray, state: int, picked: np.ndarray) -> int:
    """Pick the rows of batch k, continuing a Fisher-Yates shuffle. Returns the random state."""
    size = 0
    for group in range(len(edges)):
        end = edges[group, -1]
        for place in range(edges[group, k], edges[group, k + 1]):
            state = state * 6364136223846793005 + 1442695040888963407
            other = place + ((((state >> 33) & 0x7FFFFFFF) * (end - place)) >> 31)
            picked[size] = order[other]
            order[other], order[place] = order[place], picked[size]
            size += 1
    return state


@vector_step
def _load(
    net: Net, rows: WeightedRows, picked: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> None:
    """Put the picked rows in the first buffer, and their labels and weights in y and weights."""
    X = rows.X
    inputs = buffer(net, net.starts[0], X.shape[1], len(picked))
    last = len(picked) - 1
    for quad in range(last // 4 + 1):  # four rows at once make one pass over the buffer do more
        i = 4 * quad
        a, b = X[picked[i]], X[picked[min(i + 1, last)]]
        c, d = X[picked[min(i + 2, last)]], X[picked[min(i + 3, last)]]
        for k in range(len(a)):
            inputs[k, i], inputs[k, i + 1], inputs[k, i + 2], inputs[k, i + 3] = (
                a[k],
                b[k],
                c[k],
                d[k],
            )
    for i in range(len(picked)):
        y[i], weights[i] = rows.y[picked[i]], rows.weights[picked[i]]


@vector_step
def _error_rate(
    net: Net, rows: WeightedRows, held_out: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> float:
    wrong, total = 0.0, 0.0
    for start in range(0, len(held_out), len(y)):
        picked = held_out[start : start + len(y)]
        _load(net, rows, picked, y, weights)
        scores = forward(net, len(picked))
        for i in range(len(scores)):
            total += weights[i]
            if (scores[i] > ZERO) != (y[i] > ZERO):
                wrong += weights[i]
    return wrong / total


@vector_kernel
def train(
    net: Net,
    rows: WeightedRows,
    plan: Plan,
    penalties: np.ndarray,
    moments: np.ndarray,
    order: np.ndarray,
    result: np.ndarray,
) -> None:
    """Write the trained weights to `result`. `order` counts the rows, from 0."""
    n_batches, n_training = plan.edges.shape[1] - 1, plan.edges[-1, -1]
    held_out = n_training < len(rows.y)
    picked = np.empty(plan.capacity, np.int64)
    y, weights = np.empty(plan.capacity, np.float32), np.empty(plan.capacity, np.float32)
    state, mean_bias, square_bias, best, stale = plan.seed, 1.0, 1.0, np.inf, 0
    for epoch in range(plan.epochs):
        loss = 0.0
        for k in range(n_batches):
            size = np.int64(0)
            for group in range(len(plan.edges)):
                size += plan.edges[group, k + 1] - plan.edges[group, k]
            if n_batches > 1 or held_out or epoch == 0:  # else the batch is still in place
                state = _draw(plan.edges, k, order, state, picked)
                _load(net, rows, picked[:size], y, weights)
            scores, summed, total = forward(net, size), 0.0, float(size)
            if plan.prior < 0.0:
                summed, total = _log_loss(scores, y, weights)
            else:
                _pu_risk(scores, y, plan.prior)
            backward(net, size)
            mean_bias, square_bias = mean_bias * 0.9, square_bias * 0.999
            mean_bias = mean_bias if mean_bias > 1e-20 else 0.0
            rate = plan.rate * np.sqrt(1.0 - square_bias) / (1.0 - mean_bias)
            summed += _update(net, penalties, moments, total, rate)
            loss += summed / total * size / n_training
        if held_out:
            loss = _error_rate(net, rows, order[n_training:], y, weights)
        stale = 0 if loss <= best - plan.tolerance else stale + 1
        finished = stale > plan.patience or epoch == plan.epochs - 1
        if loss < best if held_out else finished:
            for k in range(len(result)):
                result[k] = net.weights[k]
        if finished:
            return
        best = min(best, loss)
