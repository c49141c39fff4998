"""Ridge logistic regression by L-BFGS. The last coefficient is the unpenalised intercept."""

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import (
    add_scaled,
    decay64,
    inner,
    vector_kernel,
    vector_step,
)

_MEMORY = 10


@vector_step
def _loss(
    X: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
    ridge: float,
    point: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The objective at `point`; its gradient is written to `gradient`."""
    n, d = X.shape
    errors, odds = np.empty(n), np.empty(n)
    np.dot(X, point[:d], errors)
    loss, total_error, intercept = 0.0, 0.0, point[d]
    for i in range(n):
        score = errors[i] + intercept
        odds[i] = decay64(abs(score))
        loss += shares[i] * ((score if score > 0.0 else 0.0) - targets[i] * score)
        errors[i] = shares[i] * ((1.0 if score > 0.0 else odds[i]) / (1.0 + odds[i]) - targets[i])
        total_error += errors[i]
    for i in range(n):
        loss += shares[i] * np.log(1.0 + odds[i])
    np.dot(errors, X, gradient[:d])
    gradient[d] = total_error
    for k in range(d):
        gradient[k] += ridge * point[k]
        loss += 0.5 * ridge * point[k] * point[k]
    return loss


@vector_step
def _descent(
    gradient: np.ndarray, moves: np.ndarray, changes: np.ndarray, count: int, out: np.ndarray
) -> None:
    """The two-loop recursion over the latest of `count` moves and their changes of gradient."""
    for k in range(len(out)):
        out[k] = -gradient[k]
    oldest = max(count - _MEMORY, 0)
    amounts, curvatures = np.empty(_MEMORY), np.empty(_MEMORY)
    for age in range(count - 1, oldest - 1, -1):
        slot = age % _MEMORY
        curvatures[slot] = inner(moves[slot], changes[slot])
        amounts[slot] = inner(moves[slot], out) / curvatures[slot]
        add_scaled(out, -amounts[slot], changes[slot])
    if count:
        slot = (count - 1) % _MEMORY
        scale = curvatures[slot] / inner(changes[slot], changes[slot])
    else:
        scale = 1.0 / np.sqrt(inner(gradient, gradient))
    for k in range(len(out)):
        out[k] *= scale
    for age in range(oldest, count):
        slot = age % _MEMORY
        add_scaled(out, amounts[slot] - inner(changes[slot], out) / curvatures[slot], moves[slot])


@vector_step
def _next_length(length: float, rise: float, slope: float, new_slope: float) -> float:
    """The minimum of the cubic through both ends of a step, or a longer step if it has none."""
    bend = slope + new_slope - 3.0 * rise / length
    root = np.sqrt(bend * bend - slope * new_slope)
    guess = length * (1.0 - (new_slope + root - bend) / (new_slope - slope + 2.0 * root))
    if rise < 0.0 and new_slope < 0.0:
        return 5.0 * length
    return guess if 0.0 < guess < length else 0.5 * length


@vector_kernel
def minimise(
    X: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
    ridge: float,
    tolerance: float,
    point: np.ndarray,
) -> None:
    """Move `point` for at most 100 steps, until no partial derivative exceeds `tolerance`."""
    size = len(point)
    moves, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    gradient, direction = np.empty(size), np.empty(size)
    trial, new_gradient = np.empty(size), np.empty(size)
    loss, count = _loss(X, targets, shares, ridge, point, gradient), np.int64(0)
    while count < 100:
        steepest = 0.0
        for k in range(size):
            steepest = max(steepest, abs(gradient[k]))
        if steepest <= tolerance:
            return
        _descent(gradient, moves, changes, count, direction)
        slope, length = inner(gradient, direction), 1.0
        for attempt in range(51):
            if attempt == 50:  # rounding hides any further gain
                return
            for k in range(size):
                trial[k] = point[k] + length * direction[k]
            rise = _loss(X, targets, shares, ridge, trial, new_gradient) - loss
            new_slope = inner(new_gradient, direction)
            if rise <= 1e-3 * length * slope and abs(new_slope) <= -0.9 * slope:
                break
            length = _next_length(length, rise, slope, new_slope)
        for k in range(size):
            moves[count % _MEMORY, k] = trial[k] - point[k]
            changes[count % _MEMORY, k] = new_gradient[k] - gradient[k]
            point[k], gradient[k] = trial[k], new_gradient[k]
        loss, count = loss + rise, count + 1
        if -rise <= 1e-14 * max(loss, 1.0):
            return
