"""Elementary functions that the compiler can vectorise, which it cannot do with libm's."""

import math
from functools import partial

import numpy as np
from numba import njit

from autopu_optuna.classifiers.kernels.caching import cached

# Sums may be reordered and fused, but infinity and NaN keep their meaning, so divergence shows.
_REORDER = {"reassoc", "contract", "nsz"}
vector_kernel = cached(nogil=True, fastmath=_REORDER, error_model="numpy")
# A call that is not inlined reaches one copy of a function in the process that compiled it, and a
# further optimised copy in those that load the cache. The two may add in different orders.
_inlined = partial(
    njit, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# For functions that only kernels call.
vector_step = _inlined(fastmath=_REORDER)
# For polynomials, whose order of evaluation matters.
_element = _inlined(fastmath={"contract"})

ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
_LOG2_E = 1 / math.log(2)
# Taylor series of 2**r, highest power first.
_EXP2 = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_EXP2_SINGLE = tuple(np.float32(term) for term in _EXP2[-7:])
_ATANH = tuple(np.float32(2 / k) for k in range(13, 0, -2))


@_element
def decay32(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0. It levels off at 2**-40, so that products stay clear of denormals."""
    power = x * np.float32(-_LOG2_E)
    power = np.float32(-40) if power < np.float32(-40) else power
    whole = np.floor(power + HALF)
    total = ZERO
    for term in _EXP2_SINGLE:
        total = total * (power - whole) + term
    return total * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@_element
def decay64(x: float) -> float:
    """exp(-x) for x >= 0. It levels off at 2**-400."""
    power = x * -_LOG2_E
    power = -400.0 if power < -400.0 else power
    whole = np.floor(power + 0.5)
    total = 0.0
    for term in _EXP2:
        total = total * (power - whole) + term
    return total * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@_element
def log1p32(x: np.float32) -> np.float32:
    """log(1 + x) for x from 0 to 1."""
    ratio = x / (TWO + x)
    total = ZERO
    for term in _ATANH:
        total = total * (ratio * ratio) + term
    return total * ratio


@vector_step
def inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vector_step
def add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]
