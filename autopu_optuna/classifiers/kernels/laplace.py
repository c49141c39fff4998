"""The mode of a Gaussian-process classifier's posterior, without factorising a matrix."""

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import (
    add_scaled,
    decay64,
    inner,
    vector_kernel,
    vector_step,
)

# Entries below this change no result, and their products would be slow denormals.
NEGLIGIBLE = 1e-10


@vector_step
def _multiply(kernel: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    single, product = np.empty(len(vector), np.float32), np.empty(len(vector), np.float32)
    for i in range(len(vector)):
        single[i] = vector[i]
    np.dot(kernel, single, product)
    for i in range(len(vector)):
        out[i] = product[i]


@vector_step
def _newton_step(
    kernel: np.ndarray, weight: np.ndarray, gap: np.ndarray, dual: np.ndarray, latent: np.ndarray
) -> None:
    """Solve (1/W + K) step = gap / W by conjugate gradients, preconditioned with the diagonal."""
    n = len(gap)
    residual, scaled, direction, image = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        residual[i] = gap[i] / weight[i]
        direction[i] = gap[i] / (1.0 + weight[i])
    size = inner(residual, direction)
    enough = 1e-3 * size  # the next Newton step mends what this one leaves
    for _ in range(n):
        _multiply(kernel, direction, image)
        curvature = 0.0
        for i in range(n):
            curvature += direction[i] * (image[i] + direction[i] / weight[i])
        length = size / curvature
        add_scaled(dual, length, direction)
        add_scaled(latent, length, image)
        for i in range(n):
            residual[i] -= length * (image[i] + direction[i] / weight[i])
            scaled[i] = residual[i] * weight[i] / (1.0 + weight[i])
        previous, size = size, inner(residual, scaled)
        if size <= enough:
            break
        for i in range(n):
            direction[i] = scaled[i] + size / previous * direction[i]


@vector_kernel
def find_mode(kernel: np.ndarray, y: np.ndarray, dual: np.ndarray, weight: np.ndarray) -> None:
    """From zeros, move `dual` to where it equals y - p, for p = sigmoid(kernel @ dual).

    `weight` receives p (1 - p).
    """
    n = len(y)
    latent, gap = np.empty(n), np.empty(n)
    for i in range(n):
        latent[i] = 0.0
    for _ in range(100):
        for i in range(n):
            odds = decay64(abs(latent[i]))
            gap[i] = y[i] - (1.0 if latent[i] > 0.0 else odds) / (1.0 + odds) - dual[i]
            weight[i] = odds / ((1.0 + odds) * (1.0 + odds))
        if inner(gap, gap) < 1e-12:
            break
        _newton_step(kernel, weight, gap, dual, latent)
