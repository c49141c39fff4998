"""Imputing, encoding and standardising, learned from one training fold."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.tables import NO_CONTENTS, Contents, Dataset, Schema
from autopu_optuna.tables.schema import FEW_CATEGORIES

Ints = NDArray[np.int64]

MAX_CATEGORIES = 32  # the commonest get a column each; the others are zero in all of them
_FARTHEST = 1e6  # standard deviations: beyond any training row, and safe to square in float32
_BLOCK_CELLS = 4_000_000
# A lone value this many times the range of all others beyond them would swamp the scale. The long
# tails of real columns, such as gene expression, reach about a third of that.
_SWAMPING_RANGES = 100
_FEWEST_FOR_A_RANGE = 20  # rows
_MOST_PLAIN_ROWS = 5_000
_TELLING_GAPS = 30  # Fewer gaps than this in a column can teach a learner little.
_NUMBER, _MISSING = -3, -2  # in `codes`, beside the categories' own


@dataclass(frozen=True, eq=False)
class Preparer:
    """Turns a dataset's values into finite, standardised model inputs.

    Each array has an entry for each output column: its column in the schema (`sources`), the
    category that it indicates (`codes`), and its stand-in for a missing value, mean and scale.
    `bounds` is (2, columns): the least and greatest value let through, or None if all are.
    """

    sources: Ints
    codes: Ints
    fills: Floats
    means: Floats
    scales: Floats
    screened: bool = False
    bounds: Floats | None = None

    @classmethod
    def fit(
        cls,
        schema: Schema,
        values: Floats,
        labelled: Flags,
        *,
        max_features: int | None = None,
    ) -> "Preparer":
        """Learn from training rows. Over `max_features`, keep the columns that separate best."""
        if max_features is not None and max_features < 1:
            raise ValueError("max_features must be at least 1")
        sources, codes = _plan(schema, values)
        labelled = np.asarray(labelled, dtype=bool)
        step = max(1, _BLOCK_CELLS // len(values))
        blocks = [
            _learn(_encode(values, sources[at : at + step], codes[at : at + step]), labelled)
            for at in range(0, len(sources), step)
        ]
        fills, means, scales, separation, *limits = np.concatenate(blocks, axis=1)
        kept = np.sort(np.argsort(-separation, kind="stable")[:max_features])
        screened = len(kept) < len(sources)
        bounds = np.array(limits)[:, kept]
        learned = sources[kept], codes[kept], fills[kept], means[kept], scales[kept]
        return cls(*learned, screened, bounds if np.isfinite(bounds).any() else None)

    @property
    def width(self) -> int:
        return len(self.sources)

    def transform(self, values: Floats) -> Floats:
        """A new C-ordered array, each row of which depends on its own input row alone."""
        out = _encode(values, self.sources, self.codes)
        np.copyto(out, self.fills, where=~np.isfinite(out))
        if self.bounds is not None:
            np.clip(out, self.bounds[0], self.bounds[1], out=out)
        with np.errstate(over="ignore"):  # clipped below
            out -= self.means
            out /= self.scales
        return np.clip(out, -_FARTHEST, _FARTHEST, out=out)

    def encode(self, values: Floats, contents: Contents = NO_CONTENTS) -> Floats:
        """As an `Encoder`. It reads no contents."""
        return self.transform(values)

    def to_state(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_state(cls, arrays: Mapping[str, NDArray[Any]], schema: Schema) -> "Preparer":
        """Rebuild from `to_state`, or raise ValueError."""
        _require(
            {field.name for field in fields(cls)} <= {*arrays, "bounds"}, "an array is missing"
        )
        sources, codes = (_vector(arrays[name], np.int64) for name in ("sources", "codes"))
        floats = [_vector(arrays[name], np.float64) for name in ("fills", "means", "scales")]
        fills, means, scales = floats
        screened = np.asarray(arrays["screened"])
        _require(screened.size == 1 and screened.dtype == bool, "'screened' is no flag")
        _require(all(len(a) == len(sources) for a in (codes, *floats)), "lengths differ")
        _require(np.isfinite(floats).all() and (scales > 0).all(), "a number is out of range")
        _require(sources.min() >= 0 and sources.max() < len(schema.names), "a column is unknown")
        counts = np.array([len(column.categories) for column in schema.columns])[sources]
        indicates = (codes == _MISSING) | ((codes >= 0) & (codes < counts))
        _require(np.where(counts > 0, indicates, codes == _NUMBER).all(), "a category is unknown")
        bounds = arrays.get("bounds")
        if bounds is not None:
            _require(bounds.shape == (2, len(sources)) and bounds.dtype == float, "lengths differ")
            _require((bounds[0] < bounds[1]).all(), "a number is out of range")
        return cls(sources, codes, fills, means, scales, bool(screened.item()), bounds)


def is_plain(dataset: Dataset) -> bool:
    """Whether a `Preparer` suits it: small, with only numbers, few gaps and few categories."""
    columns = dataset.schema.columns
    if len(dataset.labelled) > _MOST_PLAIN_ROWS:
        return False
    if not all(c.kind == "number" or 0 < len(c.categories) <= FEW_CATEGORIES for c in columns):
        return False
    gaps = np.isnan(dataset.values).sum(axis=0)[~dataset.schema.categorical]
    return not (gaps >= _TELLING_GAPS).any()


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(f"The stored preparation cannot be read: {fault}")


def _vector(stored: NDArray[Any], dtype: type) -> NDArray[Any]:
    array = np.asarray(stored)
    fits = array.ndim == 1 and array.size and array.dtype.kind == np.dtype(dtype).kind
    _require(fits, "an array has the wrong shape or type")
    return array.astype(dtype)


def _plan(schema: Schema, values: Floats) -> tuple[Ints, Ints]:
    """The source and code of every output column."""
    chosen = {at: _common_codes(values[:, at]) for at in np.flatnonzero(schema.categorical)}
    widths = (~schema.is_content).astype(np.int64)
    widths[schema.categorical] = [len(codes) for codes in chosen.values()]
    sources = np.repeat(np.arange(len(widths), dtype=np.int64), widths)
    codes = np.full(len(sources), _NUMBER, dtype=np.int64)
    if chosen:
        codes[schema.categorical[sources]] = np.concatenate(list(chosen.values()))
    return sources, codes


def _common_codes(column: Floats) -> Ints:
    counts = np.bincount(column[column >= 0].astype(np.int64))
    common = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))]
    needs_missing = np.isnan(column).any() or not len(common)
    return np.sort(np.append(common, _MISSING) if needs_missing else common)


def _encode(values: Floats, sources: Ints, codes: Ints) -> Floats:
    out = np.asarray(values, dtype=np.float64).take(sources, axis=1)
    for at in np.flatnonzero(codes != _NUMBER):
        out[:, at] = np.isnan(out[:, at]) if codes[at] == _MISSING else out[:, at] == codes[at]
    return out


def _learn(block: Floats, labelled: Flags) -> Floats:
    """Rows of fills, means, scales, separations and two bounds. The block is spoiled."""
    fills = _impute(block)
    low, high = block.min(axis=0), block.max(axis=0)
    bounds = _tame(block, low, high)
    low, high = np.maximum(low, bounds[0]), np.minimum(high, bounds[1])
    # Dividing by a power of two is exact, and keeps the squares of huge values finite.
    unit = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)
    block /= unit
    rows = len(block)
    mean = block.sum(axis=0) / rows
    block -= mean
    gap = np.abs(block[labelled].sum(axis=0))  # proportional to the gap between the two means
    drift = block.sum(axis=0)
    block *= block
    deviation = np.sqrt(np.maximum(block.sum(axis=0) - drift**2 / rows, 0) / rows)
    constant = deviation <= rows * np.abs(mean) * np.finfo(np.float64).eps  # rounding alone
    means = np.clip(mean * unit, low, high)
    scales = np.where(constant | (deviation * unit == 0), 1.0, deviation * unit)
    separation = np.divide(gap, deviation, out=np.full_like(gap, -1.0), where=~constant)
    return np.array([np.where(np.isnan(fills), means, fills), means, scales, separation, *bounds])


def _tame(block: Floats, low: Floats, high: Floats) -> Floats:
    """Move each swamping value to the nearest other, in place. Returns (2, columns) bounds."""
    bounds = np.tile([[-np.inf], [np.inf]], block.shape[1])
    if len(block) < _FEWEST_FOR_A_RANGE:
        return bounds
    with np.errstate(over="ignore"):
        # The first rows hold a range no wider than the others', which clears most columns cheaply.
        first = np.sort(block[:_FEWEST_FOR_A_RANGE], axis=0)
        suspects = np.flatnonzero(high - low > _SWAMPING_RANGES * (first[-2] - first[1]))
        others = block[:, suspects]
        others[others.argmin(axis=0), np.arange(len(suspects))] = np.nan
        others[np.nanargmax(others, axis=0), np.arange(len(suspects))] = np.nan
        least, most = np.fmin.reduce(others), np.fmax.reduce(others)
        reach = np.where(most > least, _SWAMPING_RANGES * (most - least), np.inf)
        bounds[0, suspects] = np.where(least - low[suspects] > reach, least, -np.inf)
        bounds[1, suspects] = np.where(high[suspects] - most > reach, most, np.inf)
    if np.isfinite(bounds).any():
        np.clip(block, bounds[0], bounds[1], out=block)
    return bounds


def _impute(block: Floats) -> Floats:
    """Fill the gaps in place with medians, and return those: NaN for a column without gaps."""
    fills = np.full(block.shape[1], np.nan)
    known = np.isfinite(block)
    for at in np.flatnonzero(~known.all(axis=0)):
        seen = np.sort(block[known[:, at], at])
        if not len(seen):
            fills[at] = 0.0
        elif seen[0] == seen[-1]:  # a column of ticks and blanks: the median would erase it
            fills[at] = 0.0 if seen[0] else -1.0
        else:
            fills[at] = seen[(len(seen) - 1) // 2] / 2 + seen[len(seen) // 2] / 2
        block[~known[:, at], at] = fills[at]
    return fills
