"""Sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin, 2005).

The unknowns are signed: `dual[t]` is y[t] * alpha[t], between `low[t]` and `high[t]`. A row whose
bounds are both 0 takes no part, yet its gradient is kept, and so its held-out score comes free.
"""

from typing import NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import (
    ZERO,
    decay32,
    vector_kernel,
    vector_step,
)

_TOLERANCE = 1e-3
_INDEX = (1 << 24) - 1
_NOBODY = -(1 << 63) + 1


class DistanceCache(NamedTuple):
    """Squared distances from some rows to all rows. The oldest line makes way for a new one."""

    columns: np.ndarray  # the table, transposed
    lines: np.ndarray
    line_of_row: np.ndarray  # -1 when absent
    row_of_line: np.ndarray  # -1 when free
    cursor: np.ndarray


@vector_step
def _kernel_row(cache: DistanceCache, row: int, gamma: float, out: np.ndarray) -> None:
    if cache.line_of_row[row] < 0:
        slot = cache.cursor[0]
        cache.cursor[0] = (slot + 1) % len(cache.lines)
        if cache.row_of_line[slot] >= 0:
            cache.line_of_row[cache.row_of_line[slot]] = -1
        cache.row_of_line[slot], cache.line_of_row[row] = row, slot
        line = cache.lines[slot]
        for t in range(len(line)):
            line[t] = ZERO
        for k in range(len(cache.columns)):
            column, own = cache.columns[k], cache.columns[k, row]
            for t in range(len(line)):
                line[t] += (column[t] - own) * (column[t] - own)
    line, rate = cache.lines[cache.line_of_row[row]], np.float32(gamma)
    for t in range(len(out)):
        out[t] = decay32(rate * line[t])


@vector_step
def _ranked(value: float, index: int) -> int:
    """An integer that sorts as `value` does and ends in `index`: its maximum vectorises."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((1 << 63) - 1) if bits < 0 else bits) & ~_INDEX) | index  # type: ignore[return-value]


@vector_step
def _steepest(gradient: np.ndarray, dual: np.ndarray, high: np.ndarray) -> int:
    best = _NOBODY
    for t in range(len(dual)):
        rank = _ranked(gradient[t], t)
        best = max(best, rank if dual[t] < high[t] else _NOBODY)
    return -1 if best == _NOBODY else best & _INDEX


@vector_step
def _partner(
    top: float, kernel: np.ndarray, gradient: np.ndarray, dual: np.ndarray, low: np.ndarray
) -> int:
    """The row whose fall gains most, or -1 when no pair breaks the tolerance."""
    best, violations = 0, 0
    for t in range(len(dual)):
        slope = top - gradient[t]
        slope = slope if (dual[t] > low[t]) & (slope > 0.0) else 0.0
        violations += slope >= _TOLERANCE
        gain = np.float64(slope * slope / (1.0 + 1e-12 - kernel[t]))
        best = max(best, (gain.view(np.int64) & ~_INDEX) | t)  # type: ignore[assignment]
    return best & _INDEX if violations else -1


@vector_step
def _intercept(gradient: np.ndarray, dual: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    total, free, floor, ceiling = 0.0, 0, -np.inf, np.inf
    for t in range(len(dual)):
        if low[t] < dual[t] < high[t]:
            total, free = total + gradient[t], free + 1
        elif dual[t] < high[t]:
            floor = max(floor, gradient[t])
        elif dual[t] > low[t]:
            ceiling = min(ceiling, gradient[t])
    return total / free if free else (floor + ceiling) / 2


@vector_step
def _make_feasible(dual: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Clip to the bounds, then shrink entries until they sum to 0, those off their bounds first."""
    excess = 0.0
    for t in range(len(dual)):
        dual[t] = min(max(dual[t], low[t]), high[t])
        excess += dual[t]
    for sweep in range(2):
        for t in range(len(dual)):
            if dual[t] * excess > 0.0 and (sweep == 1 or low[t] < dual[t] < high[t]):
                cut = dual[t] if abs(dual[t]) < abs(excess) else excess
                dual[t] -= cut
                excess -= cut


@vector_kernel
def solve(
    cache: DistanceCache,
    gamma: float,
    low: np.ndarray,
    high: np.ndarray,
    dual: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Optimise `dual` from where it stands, and return the intercept (NaN if it never settles).

    `gradient` comes in as the signs of the classes, and leaves as signs - kernel @ dual.
    """
    n = len(dual)
    rising, falling = np.empty(n, np.float32), np.empty(n, np.float32)
    _make_feasible(dual, low, high)
    for i in range(n):
        if dual[i] != 0.0:
            _kernel_row(cache, i, gamma, rising)
            amount = dual[i]
            for t in range(n):
                gradient[t] -= amount * rising[t]
    for _ in range(10_000_000):
        i, j = _steepest(gradient, dual, high), -1
        if i >= 0:
            _kernel_row(cache, i, gamma, rising)
            j = _partner(gradient[i], rising, gradient, dual, low)
        if j < 0:
            return _intercept(gradient, dual, low, high)
        _kernel_row(cache, j, gamma, falling)
        # A bound that rounding misses by a hair would make its row free, and move the intercept.
        room_i, room_j = high[i] - dual[i], dual[j] - low[j]
        step = (gradient[i] - gradient[j]) / max(2.0 - 2.0 * rising[j], 1e-12)
        step = min(step, min(room_i, room_j))
        dual[i] = high[i] if room_i - step <= 1e-12 * (high[i] - low[i]) else dual[i] + step
        dual[j] = low[j] if room_j - step <= 1e-12 * (high[j] - low[j]) else dual[j] - step
        for t in range(n):
            gradient[t] -= step * (rising[t] - falling[t])
    return np.nan
