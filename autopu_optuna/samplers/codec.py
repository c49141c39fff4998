"""Codecs, which hold the values of one Optuna distribution as floats, called codes.

A code is a choice's index, or the number itself. A codec also draws and mutates arrays of codes,
and turns `n` codes into the `(n, columns)` features that the surrogate is fitted on.
"""

import json
import math
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import InputError

# Single steps would take too many generations to cross a longer grid than this.
MOST_SINGLE_STEPS = 32
# The standard deviation of any other number's mutation, as a share of its range.
JUMP_SCALE = 0.1

_CONTAINERS = (tuple, list, dict)


def has_container_choices(distribution: BaseDistribution) -> bool:
    """Whether a storage may change the choices: it keeps them as JSON, so tuples become lists."""
    return isinstance(distribution, CategoricalDistribution) and any(
        isinstance(choice, _CONTAINERS) for choice in distribution.choices
    )


def _as_stored(choice: Any) -> str:
    return json.dumps(choice, skipkeys=True, default=repr)


class CategoricalCodec:
    """For choices: mutation draws again, and the surrogate gets one 0/1 column for each."""

    def __init__(self, distribution: CategoricalDistribution) -> None:
        self.distribution = distribution
        self.count = len(distribution.choices)

    def draw(self, uniform: Floats) -> Floats:
        """Turn uniform numbers in [0, 1) into uniformly random codes."""
        return np.floor(uniform * self.count)

    def mutate(self, codes: Floats, rng: np.random.Generator) -> Floats:
        return self.draw(rng.random(len(codes)))

    def columns(self, codes: Floats) -> Floats:
        return (codes[:, None] == np.arange(self.count)).astype(np.float64)

    def holds(self, value: Any) -> bool:
        return not math.isnan(self.encode(value))

    def encode(self, value: Any) -> float:
        """Return the value's code, or NaN if it is none of the choices."""
        try:
            return float(self.distribution.to_internal_repr(value))
        except ValueError:
            if not isinstance(value, _CONTAINERS):
                return math.nan
        stored = [_as_stored(choice) for choice in self.distribution.choices]
        return float(stored.index(_as_stored(value))) if _as_stored(value) in stored else math.nan

    def decode(self, code: float) -> Any:
        return self.distribution.to_external_repr(code)


class BooleanCodec(CategoricalCodec):
    """For False and True: mutation flips, and the surrogate gets one 0/1 column."""

    def mutate(self, codes: Floats, rng: np.random.Generator) -> Floats:
        return 1 - codes

    def columns(self, codes: Floats) -> Floats:
        return (codes[:, None] == self.encode(True)).astype(np.float64)


class NumberCodec:
    """For a continuous, log-scaled or finely stepped number: mutation is a Gaussian jump."""

    def __init__(self, distribution: FloatDistribution | IntDistribution) -> None:
        self.distribution = distribution
        self.low, self.high, self.step = distribution.low, distribution.high, distribution.step
        # Half a step of margin gives the two end values their full share of the draws.
        margin = (self.step or 0) / 2
        self._start, end = self._warp(np.array([self.low - margin, self.high + margin]))
        self._span = end - self._start

    def draw(self, uniform: Floats) -> Floats:
        """Turn uniform numbers in [0, 1) into codes that are uniform on the linear or log scale."""
        warped = self._start + uniform * self._span
        return self._snap(np.exp(warped) if self.distribution.log else warped)

    def mutate(self, codes: Floats, rng: np.random.Generator) -> Floats:
        jumps = rng.normal(scale=JUMP_SCALE, size=len(codes))
        reflected = 1 - np.abs(1 - np.abs(self._position(codes) + jumps))
        moved = self.draw(reflected)
        if self.step is None:
            return moved
        return np.where(moved == self._snap(codes), self._one_step(codes, jumps > 0), moved)

    def columns(self, codes: Floats) -> Floats:
        return self._position(codes)[:, None]

    def holds(self, value: Any) -> bool:
        if not isinstance(value, Real):
            return False
        return abs(self.encode(value) - float(value)) <= 1e-8 * (self.step or 0)

    def encode(self, value: Any) -> float:
        """Return the nearest code within the bounds, or NaN for what is not a number."""
        if not isinstance(value, Real) or math.isnan(value):
            return math.nan
        code = min(max(float(value), self.low), self.high)
        if self.step is None:
            return code
        return min(self.low + round((code - self.low) / self.step) * self.step, self.high)

    def decode(self, code: float) -> Any:
        if isinstance(self.distribution, IntDistribution):
            return round(code)
        if self.step is None:
            return float(code)
        # Decimal arithmetic gives 0.15 where floats give 0.15000000000000002.
        steps = round((code - self.low) / self.step)
        return min(float(Decimal(str(self.low)) + steps * Decimal(str(self.step))), self.high)

    def _warp(self, codes: Floats) -> Floats:
        return np.log(codes) if self.distribution.log else codes

    def _position(self, codes: Floats) -> Floats:
        return (self._warp(codes) - self._start) / (self._span or 1)

    def _snap(self, codes: Floats) -> Floats:
        if self.step is not None:
            codes = self.low + np.round((codes - self.low) / self.step) * self.step
        return np.clip(codes, self.low, self.high)

    def _one_step(self, codes: Floats, up: Flags) -> Floats:
        """Move each code one step up or down. A code at a bound moves inward."""
        step = self.step or 0
        up = (up | (codes < self.low + step / 2)) & (codes < self.high - step / 2)
        return self._snap(codes + np.where(up, step, -step))


class GridCodec(NumberCodec):
    """For a number with few, evenly spaced values: mutation moves it one step."""

    def mutate(self, codes: Floats, rng: np.random.Generator) -> Floats:
        return self._one_step(codes, rng.random(len(codes)) < 0.5)

    def columns(self, codes: Floats) -> Floats:
        return codes[:, None]


Codec: TypeAlias = CategoricalCodec | NumberCodec


def codec_for(name: str, distribution: BaseDistribution) -> Codec:
    if isinstance(distribution, CategoricalDistribution):
        choices = distribution.choices
        is_flag = len(choices) == 2 and all(isinstance(choice, bool) for choice in choices)
        return BooleanCodec(distribution) if is_flag else CategoricalCodec(distribution)
    if isinstance(distribution, FloatDistribution | IntDistribution):
        step, width = distribution.step, distribution.high - distribution.low
        if step is None or distribution.log or round(width / step) > MOST_SINGLE_STEPS:
            return NumberCodec(distribution)
        return GridCodec(distribution)
    raise InputError(
        f"The search space gives {distribution!r} for {name!r}: "
        "use Optuna's CategoricalDistribution, IntDistribution or FloatDistribution."
    )
