"""L1 logistic regression: Newton steps found by coordinate descent (Yuan, Ho and Lin, 2012)."""

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import (
    add_scaled,
    decay64,
    inner,
    vector_kernel,
    vector_step,
)


@vector_step
def _violation(slope: float, coefficient: float) -> float:
    """How far a coefficient is from its optimality condition."""
    if coefficient == 0.0:
        return max(abs(slope) - 1.0, 0.0)
    return abs(slope + (1.0 if coefficient > 0.0 else -1.0))


@vector_step
def _descend(
    columns: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    enough: float,
    goal: np.ndarray,
    shift: np.ndarray,
) -> None:
    """Move `goal` to the minimum of the quadratic model; `shift` gets the change in scores."""
    active, curvatures, count = np.empty(len(goal), np.int64), np.empty(len(goal)), 0
    for k in range(len(goal)):
        if goal[k] != 0.0 or abs(slopes[k]) > 1.0:
            curvature = 1e-12
            for i in range(len(shift)):
                curvature += weights[i] * columns[k, i] * columns[k, i]
            active[count], curvatures[k], count = k, curvature, count + 1
    state = 1
    for _ in range(100):
        violation = 0.0
        for place in range(count):
            # Correlated columns converge far faster in a changing order than in a fixed one.
            state = state * 48271 % 2147483647
            other = place + state % (count - place)
            k = active[other]
            active[other], active[place] = active[place], k
            slope, column = slopes[k], columns[k]
            for i in range(len(shift)):
                slope += weights[i] * column[i] * shift[i]
            violation += _violation(slope, goal[k])
            free = goal[k] - slope / curvatures[k]
            shrunk = max(abs(free) - 1.0 / curvatures[k], 0.0) * (1.0 if free > 0.0 else -1.0)
            if shrunk != goal[k]:
                add_scaled(shift, shrunk - goal[k], column)
                goal[k] = shrunk
        if violation <= enough:
            return


@vector_kernel
def minimise(
    columns: np.ndarray, y: np.ndarray, costs: np.ndarray, tolerance: float, point: np.ndarray
) -> None:
    """From zeros, minimise |point|_1 + costs @ log loss, to `tolerance` of the first violation."""
    d, n = columns.shape
    scores, errors, weights, shift = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    slopes, goal = np.empty(d), np.empty(d)
    objective = 0.0
    for i in range(n):
        scores[i] = 0.0
        objective += costs[i] * np.log(2.0)
    for iteration in range(100):
        for i in range(n):
            odds = decay64(abs(scores[i]))
            errors[i] = costs[i] * ((1.0 if scores[i] > 0.0 else odds) / (1.0 + odds) - y[i])
            weights[i], shift[i] = costs[i] * odds / ((1.0 + odds) * (1.0 + odds)), 0.0
        violation = 0.0
        for k in range(d):
            slopes[k], goal[k] = inner(columns[k], errors), point[k]
            violation += _violation(slopes[k], point[k])
        if iteration == 0:
            tolerance *= violation
        if violation <= tolerance:
            return
        _descend(columns, weights, slopes, 0.2 * violation, goal, shift)
        length = 2.0
        reached = np.inf
        while not reached < objective:
            length, reached = length / 2, 0.0
            if length < 1e-6:
                return
            for k in range(d):
                reached += abs(point[k] + length * (goal[k] - point[k]))
            for i in range(n):
                score = scores[i] + length * shift[i]
                loss = max(score, 0.0) - y[i] * score + np.log(1.0 + np.exp(-abs(score)))
                reached += costs[i] * loss
        for k in range(d):
            point[k] += length * (goal[k] - point[k])
        add_scaled(scores, length, shift)
        objective = reached
